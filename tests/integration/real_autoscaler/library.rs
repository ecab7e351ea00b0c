//! A program that asks for capacity, submits its Job, and waits for the pods.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use provreq_api::{annotations, conditions::Phase};
use provreq_client::provision::{
    Coverage, DryRun, Obstacle, PodReport, Provision, ProvisionError, WorkloadState,
};
use serde_json::json;

use super::world::{Boot, JOB, SELECTOR, World};
use crate::support::{PATIENCE, eventually};

async fn start(world: &World, mut job: Job, dry_run: DryRun) -> Provision {
    let provision = world.provision(&job).dry_run(dry_run);
    provision
        .wait(PATIENCE)
        .await
        .unwrap()
        .attach_workload(&mut job)
        .unwrap();
    world
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    provision
}

/// The first report of which this is true.
async fn report_when(provision: &Provision, holds: impl Fn(&PodReport) -> bool) -> PodReport {
    let pods = provision.pods(SELECTOR);
    eventually("the pods get that far", async || {
        holds(&pods.check().await.unwrap())
    })
    .await;
    pods.check().await.unwrap()
}

async fn failure(provision: &Provision) -> PodReport {
    match provision.pods(SELECTOR).wait(Duration::from_secs(5)).await {
        Err(ProvisionError::PodsNotRunning(report)) => *report,
        other => panic!("{other:?}"),
    }
}

async fn with_limit_range() -> (World, Job) {
    let world = World::new(Boot::Succeeds).await;
    let limits = json!([{ "type": "Container", "defaultRequest": { "cpu": "3" } }]);
    world.create(json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "l" }, "spec": { "limits": limits } }));
    let job = world.job(4, None);
    (world, job)
}

async fn with_overhead() -> (World, Job) {
    let world = World::new(Boot::Succeeds).await;
    world.create(json!({
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": { "name": world.group },
        "handler": "sandbox",
        "overhead": { "podFixed": { "cpu": "500m" } },
    }));
    let mut job = world.job(4, Some("1900m"));
    job.spec
        .as_mut()
        .unwrap()
        .template
        .spec
        .as_mut()
        .unwrap()
        .runtime_class_name = Some(world.group.clone());
    (world, job)
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_plain_job_runs_and_its_booking_is_released() {
    let world = World::new(Boot::Succeeds).await;
    let provision = start(&world, world.job(4, Some("3")), DryRun::Strict).await;
    let report = provision
        .pods(SELECTOR)
        .release_when_running()
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!((report.scheduled, report.ready), (4, 4));
    assert!(
        world
            .all_run(4)
            .await
            .iter()
            .all(|pod| annotations::request(pod) == Some("train-1"))
    );
    assert_eq!((world.node_count().await, world.request().await), (4, None));
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_under_a_limit_range_get_a_node_each() {
    let (world, job) = with_limit_range().await;
    start(&world, job, DryRun::default())
        .await
        .pods(SELECTOR)
        .wait(PATIENCE)
        .await
        .unwrap();
    world.all_run(4).await;
    assert_eq!(world.node_count().await, 4);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_with_overhead_get_a_node_each() {
    let (world, job) = with_overhead().await;
    start(&world, job, DryRun::default())
        .await
        .pods(SELECTOR)
        .wait(PATIENCE)
        .await
        .unwrap();
    world.all_run(4).await;
    assert_eq!(world.node_count().await, 4);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn without_the_dry_run_those_pods_get_too_few_nodes() {
    for ((world, job), nodes) in [(with_limit_range().await, 1), (with_overhead().await, 2)] {
        let provision = start(&world, job, DryRun::Off).await;
        report_when(&provision, |report| report.ready == nodes).await;
        let report = failure(&provision).await;
        let status = world.request().await.unwrap().status;
        assert!(
            report
                .to_string()
                .contains("need more than their template says"),
            "{report}\n{status:?}"
        );
        assert_eq!((report.ready, world.node_count().await), (nodes, nodes));
    }
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_pod_stranded_by_a_node_lost_after_expiry_is_rescued() {
    let world = World::new(Boot::Succeeds).await;
    let provision = start(&world, world.job(2, Some("3")), DryRun::default()).await;
    let pods = world.all_run(2).await;
    world.expire_booking().await;
    assert_eq!(
        world.request().await.unwrap().phase().phase,
        Phase::BookingExpired
    );
    world.lose_node_of(&pods[0]).await;

    report_when(&provision, |report| !report.stranded.is_empty()).await;
    let stuck = failure(&provision).await;
    assert_eq!(
        (stuck.obstacle, world.node_count().await),
        (Some(Obstacle::BookingEnded), 1)
    );

    let report = provision
        .pods(SELECTOR)
        .rescue_stranded()
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!(report.rescued, stuck.stranded);
    world.all_run(2).await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_stranded_by_raised_parallelism_are_rescued() {
    let world = World::new(Boot::Succeeds).await;
    let _before = start(&world, world.job(2, Some("3")), DryRun::default()).await;
    world.all_run(2).await;
    let grown = world
        .jobs()
        .modify(JOB, |job| job.spec.as_mut().unwrap().parallelism = Some(4))
        .await
        .unwrap();
    let provision = world.provision(&grown);
    let coverage = provision
        .reconcile(WorkloadState::Started)
        .await
        .unwrap()
        .coverage;
    assert!(
        matches!(
            coverage,
            Coverage::MorePods {
                wanted: 4,
                booked: 2,
                ..
            }
        ),
        "{coverage}"
    );

    let stuck = report_when(&provision, |report| report.stranded.len() == 2).await;
    assert!(
        matches!(
            stuck.obstacle,
            Some(Obstacle::MorePodsThanBooked { booked: 2, .. })
        ),
        "{stuck}"
    );
    let report = provision
        .pods(SELECTOR)
        .rescue_stranded()
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!(report.rescued, stuck.stranded);
    world.all_run(4).await;
    assert_eq!(world.node_count().await, 4);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn nodes_that_never_become_ready_end_in_an_error_that_says_so() {
    let world = World::new(Boot::Hangs).await;
    let provision = start(&world, world.job(2, Some("3")), DryRun::default()).await;
    report_when(&provision, |report| report.created == 2).await;
    let while_booked = failure(&provision).await;
    world.expire_booking().await;
    let afterwards = failure(&provision).await;
    for report in [&while_booked, &afterwards] {
        assert!(
            matches!(&report.obstacle, Some(Obstacle::NodesMissing { unready, .. }) if unready.len() == 2)
        );
        assert!(
            report
                .to_string()
                .contains("the booked nodes have not become Ready: group-"),
            "{report}"
        );
    }
    assert_eq!(
        (while_booked.stranded.len(), afterwards.stranded.len()),
        (0, 2)
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_whose_nodes_others_took_are_told_so_and_rescued() {
    let world = World::new(Boot::Succeeds).await;
    let mut job = world.job(2, Some("3"));
    let provision = world.provision(&job);
    provision
        .wait(PATIENCE)
        .await
        .unwrap()
        .attach_workload(&mut job)
        .unwrap();
    // Its annotation keeps it from getting a node of its own.
    let template = job.spec.clone().unwrap().template;
    let metadata =
        json!({ "name": "intruder", "annotations": { annotations::CONSUME_REQUEST: "other" } });
    world.create(
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.spec }),
    );
    let node_of_intruder = async || {
        world
            .pods()
            .get("intruder")
            .await
            .unwrap()
            .spec
            .unwrap()
            .node_name
    };
    eventually("the intruder has a node", async || {
        node_of_intruder().await.is_some()
    })
    .await;
    world
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();

    let stuck = report_when(&provision, |report| {
        report.ready == 1 && !report.stranded.is_empty()
    })
    .await;
    let Some(Obstacle::NodesTaken { node, by, .. }) = stuck.obstacle else {
        panic!("{stuck}")
    };
    assert_eq!(
        (Some(node), by),
        (
            node_of_intruder().await,
            vec![format!("{}/intruder", world.cluster.namespace)]
        )
    );
    provision
        .pods(SELECTOR)
        .rescue_stranded()
        .wait(PATIENCE)
        .await
        .unwrap();
    assert!(
        world
            .all_run(2)
            .await
            .iter()
            .any(|pod| pod.name_any() == stuck.stranded[0])
    );
}
