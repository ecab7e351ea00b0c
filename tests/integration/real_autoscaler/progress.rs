//! Jobs that make progress, or cannot.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use provreq_client::{
    fake,
    provision::{ProvisionError, Stage, Status},
};
use provreq_workload::explain::{Code, Finding, inspect::Query};
use serde_json::json;

use super::world::{Boot, How, JOB, World};
use crate::support::PATIENCE;

/// A suspended Job whose pods need a node each.
fn job(world: &World, parallelism: i32, completions: i32) -> Job {
    let mut job = world.job(parallelism, Some("3"));
    let spec = job.spec.as_mut().unwrap();
    (spec.completions, spec.suspend) = (Some(completions), Some(true));
    job
}

/// Resumes the stored Job, and waits until it runs.
async fn run(world: &World, deadline: Duration) -> Result<Status, ProvisionError> {
    let job = world.jobs().get(JOB).await.unwrap();
    world.provision(&job).wait_until_running(deadline).await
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
async fn a_job_of_several_waves_is_booked_once_and_followed_to_its_end() {
    let world = World::new(Boot::Succeeds).await;
    world
        .jobs()
        .create(&Default::default(), &job(&world, 2, 5))
        .await
        .unwrap();
    run(&world, PATIENCE).await.unwrap();
    for wanted in [2, 2, 1] {
        let pods = world.running(wanted).await;
        let counts = run(&world, PATIENCE).await.unwrap().pods.unwrap();
        assert_eq!((counts.ready, counts.wanted), (wanted, wanted));
        assert_eq!(lead(&world).await.code, Code::Running);
        world.end(&pods, "Succeeded").await;
    }
    assert!(matches!(
        run(&world, PATIENCE).await.unwrap().stage,
        Stage::Finished
    ));
    assert_eq!(lead(&world).await.code, Code::Finished);
    assert_eq!(
        (world.node_count().await, world.bookings(1).await.len()),
        (2, 1)
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_that_a_quota_refuses_are_told_in_the_controllers_words() {
    let world = World::new(Boot::Succeeds).await;
    world.create(json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "few" }, "spec": { "hard": { "pods": "1" } } }));
    world.start(&world.gang(JOB, 3), How::Plain).await;
    world.running(1).await;
    let Err(ProvisionError::PodsNotRunning(status)) = run(&world, Duration::from_secs(3)).await
    else {
        panic!()
    };
    let pods = status.pods.unwrap();
    assert_eq!(
        (pods.ready, pods.wanted, pods.obstacle.map(|it| it.code)),
        (1, 3, Some(Code::PodsNotCreated))
    );

    let lead = lead(&world).await;
    assert!(
        lead.code == Code::PodsNotCreated && lead.with_details().contains("exceeded quota: few"),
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
    let error = run(&world, PATIENCE).await.unwrap_err();
    assert!(
        matches!(error, ProvisionError::WorkloadFailed(_)),
        "{error}"
    );
    assert!(error.to_string().contains("DeadlineExceeded"), "{error}");

    let lead = lead(&world).await;
    assert!(
        lead.code == Code::Failed && lead.with_details().contains("DeadlineExceeded"),
        "{lead}"
    );
}
