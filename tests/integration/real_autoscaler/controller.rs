//! The example controller, each time beside a plain Job.

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::Patch};
use provreq_api::annotations::{self, Spelling};
use serde_json::json;

use super::world::{Boot, How, JOB, World, beside_plain, settle};
use crate::support::{PATIENCE, eventually, workloads::is_suspended};

async fn running(how: How, pods: i32) -> (World, Vec<Pod>) {
    let mut world = World::new(Boot::Succeeds).await;
    let job = world.job(pods, Some("3"));
    match how {
        How::Plain => world.start(&job, how).await,
        How::Provisioned => world.submit(job).await,
    }
    let pods = world.running(pods as usize).await;
    world.until_released().await;
    (world, pods)
}

fn survivors(before: &[Pod], after: &[Pod]) -> usize {
    before
        .iter()
        .filter(|old| after.iter().any(|pod| pod.uid() == old.uid()))
        .count()
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn an_eviction_and_raised_parallelism_stop_no_other_pod() {
    let results = beside_plain(async |how| {
        let (world, first) = running(how, 3).await;
        world
            .pods()
            .delete(&first[0].name_any(), &Default::default())
            .await
            .unwrap();
        eventually("it is replaced", async || {
            survivors(&first, &world.running(3).await) < 3
        })
        .await;
        let second = world.running(3).await;
        let raise = Patch::Merge(json!({ "spec": { "parallelism": 4 } }));
        world
            .jobs()
            .patch(JOB, &Default::default(), &raise)
            .await
            .unwrap();
        let third = world.running(4).await;
        (
            survivors(&first, &second),
            survivors(&second, &third),
            world.node_count().await,
        )
    });
    assert_eq!(results.await, [(2, 3, 4); 2]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_that_its_user_pauses_stays_paused_until_they_resume_it() {
    let results = beside_plain(async |how| {
        let (world, _) = running(how, 2).await;
        world.cluster.suspend_job(true).await;
        world.running(0).await;
        settle().await;
        let stayed = is_suspended(&world.cluster.job().await) && world.request().await.is_none();
        world.cluster.suspend_job(false).await;
        world.running(2).await;
        (stayed, world.node_count().await)
    });
    assert_eq!(results.await, [(true, 2); 2]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_with_an_annotated_template_gets_its_later_pods_rescued() {
    let mut world = World::new(Boot::Succeeds).await;
    let mut job = world.job(2, Some("3"));
    let capacity = world.provision(&job).wait(PATIENCE).await.unwrap();
    let class = &capacity.request().unwrap().spec.provisioning_class_name;
    annotations::set(
        &mut job.spec.as_mut().unwrap().template,
        "train-1",
        class,
        Spelling::Current,
    );
    world.start(&job, How::Plain).await;
    let pods = world.running(2).await;
    world.lose_node_of(&pods[0]).await;
    world.take_over().await;
    eventually("it is replaced", async || {
        survivors(&pods, &world.running(2).await) == 1
    })
    .await;
    assert_eq!(world.request().await, None);
}
