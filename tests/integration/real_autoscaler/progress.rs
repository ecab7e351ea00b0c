//! Jobs that make progress, or cannot.

use std::time::Duration;

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{ResourceExt, api::Patch};
use provreq_api::{
    explain::{Cause, Finding},
    inspect::Query,
};
use provreq_client::{
    fake,
    provision::{Obstacle, Pods, ProvisionError},
};
use provreq_examples::job_controller::{GAVE_UP_ANNOTATION, STRANDINGS_ANNOTATION};
use serde_json::json;

use super::world::{Boot, JOB, SELECTOR, World, phase};
use crate::support::{PATIENCE, eventually};

/// A suspended Job whose pods need a node each.
fn job(world: &World, parallelism: i32, completions: i32) -> Job {
    let mut job = world.job(parallelism, Some("3"));
    let spec = job.spec.as_mut().unwrap();
    (spec.completions, spec.suspend) = (Some(completions), Some(true));
    job
}

/// The manual's recipe, up to its last line.
async fn resume(world: &World) -> Pods {
    let mut job = world.jobs().get(JOB).await.unwrap();
    let provision = world.provision(&job);
    provision
        .wait(PATIENCE)
        .await
        .unwrap()
        .attach_workload(&mut job)
        .unwrap();
    job.spec.get_or_insert_default().suspend = Some(false);
    world
        .jobs()
        .modify(JOB, |live| live.spec = job.spec.clone())
        .await
        .unwrap();
    provision
        .pods(SELECTOR)
        .rescue_stranded()
        .release_when_running()
}

/// Waits until exactly so many pods are Running.
async fn running(world: &World, count: usize) -> Vec<Pod> {
    let now = async || {
        let runs =
            |pod: &Pod| phase(pod) == Some("Running") && pod.metadata.deletion_timestamp.is_none();
        world
            .job_pods()
            .await
            .into_iter()
            .filter(runs)
            .collect::<Vec<_>>()
    };
    eventually(&format!("{count} pods run"), async || {
        now().await.len() == count
    })
    .await;
    now().await
}

async fn end(world: &World, pods: &[Pod], phase: &str) {
    let patch = Patch::Merge(json!({ "status": { "phase": phase } }));
    for pod in pods {
        world
            .pods()
            .patch_status(&pod.name_any(), &Default::default(), &patch)
            .await
            .unwrap();
    }
}

async fn lead(world: &World) -> Finding {
    let mut query: Query = "job/train".parse().unwrap();
    query.namespace = Some(world.cluster.namespace.clone());
    let dump = world.cluster.clients.gather(&query).await.unwrap();
    dump.explain(&query, fake::now().0)
        .remove(0)
        .findings
        .remove(0)
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_of_several_waves_keeps_its_second_booking_until_its_new_pods_are_bound() {
    let world = World::new(Boot::Succeeds).await;
    world
        .jobs()
        .create(&Default::default(), &job(&world, 2, 6))
        .await
        .unwrap();
    let pods = resume(&world).await;
    pods.wait(PATIENCE).await.unwrap();
    end(&world, &running(&world, 2).await, "Succeeded").await;
    let second_wave = running(&world, 2).await;
    assert_eq!(
        pods.check().await.unwrap().to_string(),
        "2 of 2 pods are ready (2 created, 2 scheduled)"
    );

    world
        .jobs()
        .modify(JOB, |job| job.spec.as_mut().unwrap().suspend = Some(true))
        .await
        .unwrap();
    eventually("only the first wave is left", async || {
        world.job_pods().await.len() == 2
    })
    .await;
    for pod in second_wave {
        world
            .nodes()
            .delete(&pod.spec.unwrap().node_name.unwrap(), &Default::default())
            .await
            .unwrap();
    }
    let pods = resume(&world).await;
    let at_once = pods.check().await.unwrap();
    assert!(
        !at_once.is_running() && world.request().await.is_some(),
        "{at_once}"
    );
    assert_eq!(pods.wait(PATIENCE).await.unwrap().rescued, [""; 0]);
    assert_eq!((world.node_count().await, world.request().await), (2, None));
    assert_eq!(lead(&world).await.cause, Cause::Running);

    for _ in 0..2 {
        end(&world, &running(&world, 2).await, "Succeeded").await;
    }
    assert!(pods.wait(PATIENCE).await.unwrap().has_finished);
    assert_eq!(lead(&world).await.cause, Cause::Finished);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn the_controller_sees_a_nearly_done_job_through_three_lost_nodes() {
    let mut world = World::new(Boot::Succeeds).await;
    world.submit(job(&world, 2, 2)).await;
    end(&world, &running(&world, 2).await[..1], "Succeeded").await;
    let annotations = async || world.jobs().get(JOB).await.unwrap().annotations().clone();
    for _ in 0..3 {
        let last = running(&world, 1).await.remove(0);
        eventually("it is seen to run", async || {
            !annotations().await.contains_key(STRANDINGS_ANNOTATION)
        })
        .await;
        world.until_released().await;
        // The node that is left would take the pod.
        for node in world.group_nodes().await {
            world
                .nodes()
                .delete(&node.name_any(), &Default::default())
                .await
                .unwrap();
        }
        world
            .pods()
            .delete(&last.name_any(), &Default::default())
            .await
            .unwrap();
        eventually("it is stranded", async || {
            annotations().await.contains_key(STRANDINGS_ANNOTATION)
        })
        .await;
    }
    running(&world, 1).await;
    assert!(!annotations().await.contains_key(GAVE_UP_ANNOTATION));
    let report = world
        .provision(&world.jobs().get(JOB).await.unwrap())
        .pods(SELECTOR)
        .check()
        .await
        .unwrap();
    assert_eq!(
        report.to_string(),
        "1 of 1 pods are ready (1 created, 1 scheduled)"
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_that_a_quota_refuses_are_told_in_the_controllers_words() {
    let world = World::new(Boot::Succeeds).await;
    world.create(json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "few" }, "spec": { "hard": { "pods": "1" } } }));
    world
        .jobs()
        .create(&Default::default(), &job(&world, 3, 3))
        .await
        .unwrap();
    let pods = resume(&world).await;
    running(&world, 1).await;
    let Err(ProvisionError::PodsNotRunning(report)) = pods.wait(Duration::from_secs(2)).await
    else {
        panic!()
    };
    assert_eq!(
        (report.ready, report.wanted, report.obstacle),
        (1, 3, Some(Obstacle::NotCreated))
    );
    assert!(world.request().await.is_some());

    let lead = lead(&world).await;
    assert!(
        lead.cause == Cause::PodsNotCreated && lead.description.contains("exceeded quota: few"),
        "{lead}"
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_that_fails_ends_the_wait() {
    let world = World::new(Boot::Hangs).await;
    let mut job = job(&world, 2, 2);
    job.spec.as_mut().unwrap().active_deadline_seconds = Some(5);
    world
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    let error = resume(&world).await.wait(PATIENCE).await.unwrap_err();
    assert!(
        matches!(error, ProvisionError::WorkloadFailed(_)),
        "{error}"
    );
    assert!(error.to_string().contains("DeadlineExceeded"), "{error}");

    let lead = lead(&world).await;
    assert!(
        lead.cause == Cause::Failed && lead.description.contains("DeadlineExceeded"),
        "{lead}"
    );
}
