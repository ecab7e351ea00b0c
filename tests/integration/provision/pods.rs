//! Seeing pods through, with the test in the roles of scheduler and kubelet.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::Patch};
use provreq_api::{
    annotations::{self, Spelling},
    classes,
    conditions::{BOOKING_EXPIRED, reasons},
};
use provreq_client::{
    Namespaced, Verb,
    fake::{self, FakeCluster, Fault},
    provision::{Obstacle, Provision, ProvisionError},
};
use provreq_examples::sample;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{book, mark_at, objects};
use crate::support::{Cluster, PATIENCE};

on_both!(
    fake = fake_with_pods;
    a_wait_ends_when_all_pods_are_ready,
    only_this_provisions_pending_pods_are_rescued,
    neither_cure_is_applied_unasked_or_to_other_classes,
);

pub const SELECTOR: &str = "app=train";

fn pods(cluster: &Cluster) -> Namespaced<Pod> {
    cluster.clients.connection().namespaced(&cluster.namespace)
}

/// A provision of two pods.
pub fn described(cluster: &Cluster, class: &str) -> Provision {
    cluster.clients.provision(&cluster.namespace, "train").class(class).pod_set(
        "w",
        2,
        sample::pod_template(),
    )
}

pub async fn booked(cluster: &Cluster, class: &str) -> Provision {
    let provision = described(cluster, class);
    provision.submit().await.unwrap();
    book(cluster, "train-1").await;
    provision
}

pub async fn expire(cluster: &Cluster) {
    mark_at(cluster, "train-1", BOOKING_EXPIRED, reasons::CAPACITY_RESERVATION_TIME_EXPIRED, fake::now().0)
        .await;
}

async fn add_pod(cluster: &Cluster, name: &str, request: &str, node: Option<&str>, status: Value) {
    let metadata = json!({ "name": name, "labels": { "app": "train" }, "annotations": { "other": "kept" } });
    let mut pod: Pod =
        serde_json::from_value(json!({ "metadata": metadata, "spec": sample::pod_template().spec })).unwrap();
    pod.spec.as_mut().unwrap().node_name = node.map(Into::into);
    annotations::set(&mut pod, request, classes::CHECK_CAPACITY, Spelling::Both);
    pods(cluster).create(&Default::default(), &pod).await.unwrap();
    pods(cluster)
        .patch_status(name, &Default::default(), &Patch::Merge(json!({ "status": status })))
        .await
        .unwrap();
}

pub async fn add_running(cluster: &Cluster, name: &str) {
    let status = json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    add_pod(cluster, name, "train-1", Some("node"), status).await;
}

pub async fn add_pending(cluster: &Cluster, name: &str, request: &str) {
    let condition =
        json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room" });
    add_pod(cluster, name, request, None, json!({ "conditions": [condition] })).await;
}

async fn annotated(cluster: &Cluster) -> Vec<String> {
    let all = pods(cluster).list(&Default::default()).await.unwrap();
    assert!(all.iter().all(|pod| pod.annotations()["other"] == "kept"));
    all.iter().filter(|pod| pod.annotations().len() > 1).map(ResourceExt::name_any).collect()
}

async fn a_wait_ends_when_all_pods_are_ready(cluster: Cluster) {
    let waiter = booked(&cluster, classes::CHECK_CAPACITY).await.pods(SELECTOR).release_when_running();
    add_running(&cluster, "a").await;
    let error = waiter.wait(Duration::from_millis(300)).await.unwrap_err().to_string();
    assert!(
        error.contains("1 of 2 pods are ready (1 created, 1 scheduled): the others have not been created"),
        "{error}"
    );
    assert_eq!(objects(&cluster).await.len(), 2);
    assert!(
        described(&cluster, classes::CHECK_CAPACITY)
            .pods(SELECTOR)
            .expecting(1)
            .check()
            .await
            .unwrap()
            .is_running()
    );

    let second = async {
        sleep(Duration::from_millis(300)).await;
        add_running(&cluster, "b").await;
    };
    let (report, ()) = tokio::join!(waiter.wait(PATIENCE), second);
    assert_eq!(report.unwrap().to_string(), "2 of 2 pods are ready (2 created, 2 scheduled)");
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn only_this_provisions_pending_pods_are_rescued(cluster: Cluster) {
    let waiter = booked(&cluster, classes::CHECK_CAPACITY).await.pods(SELECTOR).rescue_stranded();
    add_running(&cluster, "a").await;
    add_pending(&cluster, "b", "train-1").await;
    assert_eq!(waiter.check().await.unwrap().rescued, [""; 0]);

    expire(&cluster).await;
    add_pending(&cluster, "c", "train-1-1").await;
    assert_eq!(waiter.check().await.unwrap().rescued, ["b"]);
    assert_eq!(annotated(&cluster).await, ["a", "c"]);

    described(&cluster, classes::CHECK_CAPACITY).release().await.unwrap();
    add_pending(&cluster, "d", "train-7").await;
    let Err(ProvisionError::PodsNotRunning(report)) = waiter.wait(Duration::from_secs(1)).await else {
        panic!()
    };
    assert_eq!(report.rescued, ["d"]);
    assert_eq!(annotated(&cluster).await, ["a", "c"]);
}

async fn neither_cure_is_applied_unasked_or_to_other_classes(cluster: Cluster) {
    add_running(&cluster, "a").await;
    add_running(&cluster, "b").await;
    for (class, asks) in
        [(classes::CHECK_CAPACITY, false), (classes::GKE_QUEUED_PROVISIONING, true), ("example.com", true)]
    {
        let provision = booked(&cluster, class).await;
        let mut waiter = provision.pods(SELECTOR);
        if asks {
            waiter = waiter.rescue_stranded().release_when_running();
        }
        waiter.wait(PATIENCE).await.unwrap();
        assert_eq!(objects(&cluster).await.len(), 2, "{class}");

        add_pending(&cluster, "c", "train-1").await;
        let report = waiter.check().await.unwrap();
        assert!(matches!(report.obstacle, Some(Obstacle::MorePodsThanBooked { booked: 2, .. })));
        assert_eq!((report.stranded, annotated(&cluster).await.len()), (vec!["c".to_owned()], 3), "{class}");
        pods(&cluster).delete("c", &Default::default()).await.unwrap();
        provision.release().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_rescues_a_pod_when_its_booking_runs_out_and_outlasts_failures() {
    let fake = FakeCluster::new();
    fake.add_builtin::<Pod>();
    let cluster = Cluster::new(fake.client(), "ml");
    let waiter = booked(&cluster, classes::CHECK_CAPACITY).await.pods(SELECTOR).rescue_stranded();
    add_pending(&cluster, "a", "train-1").await;
    fake.inject(Fault::fail(503).on::<Pod>().verb(Verb::List).times(3));
    fake.inject(Fault::disconnect().on::<Pod>().verb(Verb::Patch));
    let _waiting = tokio::spawn(async move { waiter.wait(Duration::from_hours(1)).await });
    sleep(Duration::from_mins(9)).await;
    assert_eq!(annotated(&cluster).await, ["a"]);
    sleep(Duration::from_mins(2)).await;
    assert_eq!(annotated(&cluster).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_cannot_work_fails_at_once() {
    let fake = FakeCluster::new();
    fake.add_builtin::<Pod>();
    let provision = described(&Cluster::new(fake.client(), "ml"), classes::CHECK_CAPACITY);
    let started = Instant::now();
    assert!(provision.pods("app in (").wait(Duration::from_hours(1)).await.is_err());
    fake.inject(Fault::fail(403).on::<Pod>().times(usize::MAX));
    let error = provision.pods(SELECTOR).wait(Duration::from_hours(1)).await.unwrap_err();
    assert!(error.to_string().starts_with("forbidden to list pods"), "{error}");
    assert!(started.elapsed() < Duration::from_mins(1));
}
