//! The example controller.

use k8s_openapi::api::{core::v1::Pod, events::v1::Event};
use kube::ResourceExt;
use provreq_api::annotations;
use provreq_examples::job_controller::GAVE_UP_ANNOTATION;

use super::world::{Boot, JOB, World};
use crate::support::eventually;

/// A Job of two pods, which run on a node each. Its request has been released.
async fn running() -> (World, Vec<Pod>) {
    let mut world = World::new(Boot::Succeeds).await;
    world.submit(world.job(2, Some("3"))).await;
    let pods = world.all_run(2).await;
    world.until_released().await;
    (world, pods)
}

/// Checks that all pods come to run on a second booking, with no node to spare.
async fn assert_runs_anew(world: &World, count: usize) {
    let second = world.bookings(2).await.remove(1);
    assert_eq!(usize::try_from(second.spec.pod_sets[0].count), Ok(count));
    for pod in world.all_run(count).await {
        assert_eq!(annotations::request(&pod), Some("train-1"));
        assert!(pod.creation_timestamp() >= second.creation_timestamp());
    }
    assert_eq!(
        (world.node_count().await, world.bookings(2).await.len()),
        (count, 2)
    );
}

async fn has_event(world: &World, reason: &str, words: &str) -> bool {
    let events = world
        .cluster
        .clients
        .connection()
        .namespaced::<Event>(&world.cluster.namespace);
    let is_it = |event: Event| {
        event.reason.as_deref() == Some(reason) && event.note.unwrap().contains(words)
    };
    events
        .list(&Default::default())
        .await
        .unwrap()
        .into_iter()
        .any(is_it)
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_plain_job_runs() {
    let (world, ..) = running().await;
    assert_eq!(world.node_count().await, 2);
    assert!(has_event(&world, "CapacityBooked", "train-1: Provisioned").await);
    eventually("it says so", async || {
        has_event(&world, "PodsRunning", "").await
    })
    .await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_that_loses_a_node_runs_again() {
    let (world, pods) = running().await;
    world.lose_node_of(&pods[0]).await;
    assert_runs_anew(&world, 2).await;
    assert!(has_event(&world, "CapacityLost", "the booking has ended").await);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_whose_parallelism_is_raised_runs_again() {
    let (world, _) = running().await;
    world
        .jobs()
        .modify(JOB, |job| job.spec.as_mut().unwrap().parallelism = Some(4))
        .await
        .unwrap();
    assert_runs_anew(&world, 4).await;
    assert!(has_event(&world, "CapacityLost", "the booking has ended").await);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_that_is_suspended_runs_again() {
    let (world, _) = running().await;
    world
        .jobs()
        .modify(JOB, |job| job.spec.as_mut().unwrap().suspend = Some(true))
        .await
        .unwrap();
    assert_runs_anew(&world, 2).await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_that_is_resumed_by_hand_after_expiry_and_the_loss_of_its_nodes_runs_again() {
    let mut world = World::new(Boot::Succeeds).await;
    let mut job = world.job(2, Some("3"));
    // As if the controller had started it, and were down while it is suspended and resumed.
    job.spec.as_mut().unwrap().suspend = Some(true);
    let mut job = world
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    world
        .provision(&job)
        .wait(crate::support::PATIENCE)
        .await
        .unwrap()
        .attach_workload(&mut job)
        .unwrap();
    let set_suspended = async |is_suspended| {
        let change = |live: &mut k8s_openapi::api::batch::v1::Job| {
            live.spec.clone_from(&job.spec);
            live.spec.as_mut().unwrap().suspend = Some(is_suspended);
        };
        world.jobs().modify(JOB, change).await.unwrap();
    };
    set_suspended(false).await;
    let pods = world.all_run(2).await;
    world.expire_booking().await;
    set_suspended(true).await;
    world.all_run(0).await;
    for pod in pods {
        world
            .nodes()
            .delete(&pod.spec.unwrap().node_name.unwrap(), &Default::default())
            .await
            .unwrap();
    }
    set_suspended(false).await;

    world.take_over().await;
    assert_runs_anew(&world, 2).await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn it_gives_up_on_nodes_that_never_become_ready_and_says_so() {
    let mut world = World::new(Boot::Hangs).await;
    world.submit(world.job(2, Some("3"))).await;
    for count in 1..=3 {
        world.bookings(count).await;
        eventually("the pods exist", async || world.job_pods().await.len() == 2).await;
        world.expire_booking().await;
    }
    eventually("it gives up", async || {
        has_event(&world, "GaveUp", "have not become Ready").await
    })
    .await;
    let job = world.jobs().get(JOB).await.unwrap();
    assert!(
        job.annotations()[GAVE_UP_ANNOTATION].contains("the booked nodes have not become Ready")
    );
    assert_eq!(
        (job.spec.unwrap().suspend, world.request().await),
        (Some(true), None)
    );
}
