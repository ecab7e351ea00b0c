//! Rescuing pods and releasing bookings, which have to rest on proof.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::Patch};
use provreq_api::{
    annotations::{self, CLASS_NAME, CONSUME_REQUEST, Spelling},
    classes::{CHECK_CAPACITY, GKE_QUEUED_PROVISIONING},
};
use provreq_client::{
    Verb,
    fake::Fault,
    provision::{Obstacle, PodReport, ProvisionError},
};
use serde_json::json;
use tokio::time::sleep;

use super::{
    objects,
    pods::{booked, described, expire, observed_fake},
};
use crate::support::{
    Cluster, PATIENCE,
    intercept::Fate,
    pods::{Is, SELECTOR, pod},
    request,
};

on_both!(
    fake = fake_with_pods;
    only_this_provisions_pending_pods_are_rescued,
    neither_cure_is_applied_unasked_or_to_other_classes,
    a_request_that_is_made_again_is_not_released_for_the_pods_of_the_last,
    a_pod_that_has_changed_since_the_list_is_left_alone,
);

async fn add_all(cluster: &Cluster, names: &[&str], state: Is) {
    for name in names {
        cluster.add_pod(pod(name, "train-1"), state).await;
    }
}

fn timed_out(result: Result<PodReport, ProvisionError>) -> PodReport {
    match result {
        Err(ProvisionError::PodsNotRunning(report)) => *report,
        other => panic!("{other:?}"),
    }
}

async fn only_this_provisions_pending_pods_are_rescued(cluster: Cluster) {
    let waiter = booked(&cluster, CHECK_CAPACITY)
        .await
        .pods(SELECTOR)
        .rescue_stranded();
    add_all(&cluster, &["a"], Is::Ready).await;
    let mut both: Pod = serde_json::from_value(pod("b", "")).unwrap();
    annotations::set(&mut both, "train-1", CHECK_CAPACITY, Spelling::Both);
    cluster.add_pod(json!(both), Is::Refused).await;
    // These have names that an attempt might. One is there, and one was of another class.
    cluster
        .create(request("train-2024").provisioning_class(GKE_QUEUED_PROVISIONING))
        .await;
    cluster
        .add_pod(pod("live", "train-2024"), Is::Refused)
        .await;
    let mut queued = pod("queued", "train-2023");
    queued["metadata"]["annotations"][CLASS_NAME] = GKE_QUEUED_PROVISIONING.into();
    cluster.add_pod(queued, Is::Refused).await;
    cluster
        .add_pod(pod("theirs", "train-1-1"), Is::Refused)
        .await;
    let report = waiter.check().await.unwrap();
    assert_eq!((report.created, report.rescued.len()), (2, 0));

    expire(&cluster).await;
    assert_eq!(waiter.check().await.unwrap().rescued, ["b"]);
    assert_eq!(
        cluster.pods().get("b").await.unwrap().annotations().len(),
        1
    );

    described(&cluster, CHECK_CAPACITY).release().await.unwrap();
    cluster.add_pod(pod("d", "train-7"), Is::Refused).await;
    assert_eq!(
        timed_out(waiter.wait(Duration::from_secs(1)).await).rescued,
        ["d"]
    );
    assert_eq!(cluster.annotated().await, ["a", "live", "queued", "theirs"]);
}

async fn neither_cure_is_applied_unasked_or_to_other_classes(cluster: Cluster) {
    for (class, asks) in [
        (CHECK_CAPACITY, false),
        (GKE_QUEUED_PROVISIONING, true),
        ("example.com", true),
    ] {
        let provision = booked(&cluster, class).await;
        add_all(&cluster, &["a", "b"], Is::Ready).await;
        let mut waiter = provision.pods(SELECTOR);
        if asks {
            waiter = waiter.rescue_stranded().release_when_running();
        }
        waiter.wait(PATIENCE).await.unwrap();
        assert_eq!(objects(&cluster).await.len(), 2, "{class}");

        add_all(&cluster, &["c"], Is::Refused).await;
        let report = waiter.check().await.unwrap();
        assert!(matches!(
            report.obstacle,
            Some(Obstacle::MorePodsThanBooked { booked: 2, .. })
        ));
        assert_eq!(
            (report.stranded, cluster.annotated().await.len()),
            (vec!["c".to_owned()], 3),
            "{class}"
        );
        for name in ["a", "b", "c"] {
            cluster
                .pods()
                .delete(name, &kube::api::DeleteParams::default().grace_period(0))
                .await
                .unwrap();
        }
        provision.release().await.unwrap();
    }
}

async fn a_request_that_is_made_again_is_not_released_for_the_pods_of_the_last(cluster: Cluster) {
    let waiter = booked(&cluster, CHECK_CAPACITY)
        .await
        .pods(SELECTOR)
        .release_when_running();
    add_all(&cluster, &["a", "b"], Is::Succeeded).await;
    described(&cluster, CHECK_CAPACITY).release().await.unwrap();
    drop(booked(&cluster, CHECK_CAPACITY).await);
    assert_eq!(
        waiter.check().await.unwrap().obstacle,
        Some(Obstacle::NotCreated)
    );

    add_all(&cluster, &["c", "d"], Is::Ready).await;
    assert!(waiter.check().await.unwrap().is_running());
    assert_eq!(objects(&cluster).await, [""; 0]);

    drop(booked(&cluster, CHECK_CAPACITY).await);
    assert!(waiter.check().await.unwrap().is_running());
    assert_eq!(objects(&cluster).await.len(), 2);
}

async fn a_pod_that_has_changed_since_the_list_is_left_alone(cluster: Cluster) {
    drop(booked(&cluster, CHECK_CAPACITY).await);
    add_all(&cluster, &["a"], Is::Refused).await;
    expire(&cluster).await;
    let rescue = async |slow: &Cluster| {
        described(slow, CHECK_CAPACITY)
            .pods(SELECTOR)
            .rescue_stranded()
            .check()
            .await
    };
    let retie = async || {
        let patch =
            Patch::Merge(json!({ "metadata": { "annotations": { CONSUME_REQUEST: "new" } } }));
        cluster
            .pods()
            .patch("a", &Default::default(), &patch)
            .await
            .unwrap();
        Fate::Send
    };
    let report = cluster
        .interleave(|call| call.is("PATCH", "/pods/"), rescue, retie)
        .await
        .unwrap();
    assert_eq!((report.rescued.len(), report.not_rescued.len()), (0, 0));
    assert_eq!(cluster.annotated().await, ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_rescues_a_pod_when_its_booking_runs_out_and_outlasts_failures() {
    let (fake, cluster) = observed_fake();
    let waiter = booked(&cluster, CHECK_CAPACITY)
        .await
        .pods(SELECTOR)
        .rescue_stranded();
    add_all(&cluster, &["a"], Is::Refused).await;
    fake.inject(Fault::fail(503).on::<Pod>().verb(Verb::List).times(3));
    fake.inject(Fault::disconnect().on::<Pod>().verb(Verb::Patch));
    let _waiting = tokio::spawn(async move { waiter.wait(Duration::from_hours(1)).await });
    sleep(Duration::from_mins(9)).await;
    assert_eq!(cluster.annotated().await, ["a"]);
    sleep(Duration::from_mins(2)).await;
    assert_eq!(cluster.annotated().await, [""; 0]);
}

/// A hundred stranded pods, and a view of them in which each patch takes a second and meets its fate.
async fn slow_to_patch(fate_of: fn(&str) -> Fate) -> (Cluster, Cluster) {
    let cluster = Cluster::fake_with_pods();
    for number in 0..100 {
        cluster
            .add_pod(pod(&format!("p{number:02}"), "train-1"), Is::Refused)
            .await;
    }
    let slow = cluster.through(move |call| async move {
        if !call.is("PATCH", "/pods/") {
            return call.send().await;
        }
        sleep(Duration::from_secs(1)).await;
        let fate = fate_of(call.head.uri.path().rsplit('/').next().unwrap());
        call.meet(fate).await
    });
    (cluster, slow)
}

#[tokio::test(start_paused = true)]
async fn pods_are_rescued_side_by_side_and_each_is_accounted_for() {
    let (cluster, slow) = slow_to_patch(|name| match name {
        "p00" => Fate::Refuse(403),
        "p01" => Fate::LoseReply,
        _ => Fate::Send,
    })
    .await;
    let waiter = described(&slow, CHECK_CAPACITY)
        .pods(SELECTOR)
        .rescue_stranded();
    let report = timed_out(waiter.wait(Duration::from_secs(8)).await);
    assert_eq!(cluster.annotated().await, ["p00"]);
    assert_eq!(
        (report.rescued.len(), report.rescued[0].as_str()),
        (99, "p01")
    );
    assert!(
        report
            .to_string()
            .contains("could not rescue p00 (forbidden to patch"),
        "{report}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_rescue_that_the_deadline_cuts_short_names_exactly_what_it_changed() {
    let (cluster, slow) = slow_to_patch(|_| Fate::Send).await;
    let waiter = described(&slow, CHECK_CAPACITY)
        .pods(SELECTOR)
        .rescue_stranded();
    let report = timed_out(waiter.wait(Duration::from_millis(2500)).await);
    let left = cluster.annotated().await;
    assert!(!left.is_empty() && left.iter().all(|name| !report.rescued.contains(name)));
    assert_eq!(report.rescued.len() + left.len(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_loses_sight_of_the_pods_still_names_those_it_rescued() {
    let (fake, cluster) = observed_fake();
    add_all(&cluster, &["a"], Is::Refused).await;
    let waiter = described(&cluster, CHECK_CAPACITY)
        .pods(SELECTOR)
        .rescue_stranded();
    let outage = async {
        sleep(Duration::from_secs(5)).await;
        fake.inject(Fault::disconnect().times(usize::MAX));
    };
    let error = tokio::join!(waiter.wait(Duration::from_mins(1)), outage)
        .0
        .unwrap_err();
    assert!(error.is_transient());
    assert_eq!(
        error.to_string(),
        "cannot tell whether the pods run, after removing the request's annotation from a"
    );
}
