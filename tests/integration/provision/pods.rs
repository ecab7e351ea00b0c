//! Waiting for pods.

use std::time::Duration;

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use provreq_api::{
    classes,
    conditions::{BOOKING_EXPIRED, reasons},
};
use provreq_client::{
    Verb,
    fake::{self, FakeCluster, Fault},
    provision::{Obstacle, Provision, ProvisionError},
};
use provreq_examples::sample;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{book, mark_at, objects};
use crate::support::{
    Cluster, PATIENCE,
    pods::{Is, SELECTOR, ended_as, pod, pod_of},
};

on_both!(
    fake = fake_with_pods;
    a_wait_ends_when_all_pods_are_ready,
    a_wait_follows_the_job_however_that_was_described,
);

/// A provision of two pods.
pub fn described(cluster: &Cluster, class: &str) -> Provision {
    cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(class)
        .pod_set("w", 2, sample::pod_template())
}

pub async fn booked(cluster: &Cluster, class: &str) -> Provision {
    let provision = described(cluster, class);
    provision.submit().await.unwrap();
    book(cluster, "train-1").await;
    provision
}

pub async fn expire(cluster: &Cluster) {
    mark_at(
        cluster,
        "train-1",
        BOOKING_EXPIRED,
        reasons::CAPACITY_RESERVATION_TIME_EXPIRED,
        fake::now().0,
    )
    .await;
}

pub fn observed_fake() -> (FakeCluster, Cluster) {
    let fake = FakeCluster::new();
    fake.add_builtin::<Pod>();
    fake.add_builtin::<Job>();
    let cluster = Cluster::new(fake.client(), "ml");
    (fake, cluster)
}

async fn a_wait_ends_when_all_pods_are_ready(cluster: Cluster) {
    let provision = booked(&cluster, classes::CHECK_CAPACITY).await;
    let waiter = provision.pods(SELECTOR).release_when_running();
    cluster.add_pod(pod("a", "train-1"), Is::Ready).await;
    let error = waiter
        .wait(Duration::from_millis(300))
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(
            "1 of 2 pods are ready (1 created, 1 scheduled): the others have not been created"
        ),
        "{error}"
    );
    // The other pod that was booked may be yet to get its node.
    assert!(
        waiter
            .clone()
            .expecting(1)
            .check()
            .await
            .unwrap()
            .is_running()
    );
    assert_eq!(objects(&cluster).await.len(), 2);

    let second = async {
        sleep(Duration::from_millis(300)).await;
        cluster.add_pod(pod("b", "train-1"), Is::Ready).await;
    };
    let (report, ()) = tokio::join!(waiter.wait(PATIENCE), second);
    assert_eq!(
        report.unwrap().to_string(),
        "2 of 2 pods are ready (2 created, 2 scheduled)"
    );
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_wait_follows_the_job_however_that_was_described(cluster: Cluster) {
    let job = cluster.add_job(2, 8).await;
    let bare = described(&cluster, classes::CHECK_CAPACITY);
    let unowned = || {
        cluster
            .clients
            .provision(&cluster.namespace, "train")
            .class(classes::CHECK_CAPACITY)
    };
    let manifest = sample::job(&cluster.namespace, "train", 2, sample::pod_template());
    let descriptions = [
        unowned().workload(&job),
        unowned().workload(&manifest),
        bare.clone().owner(&job),
        bare,
    ];
    cluster
        .add_pod(pod_of(&job, "last", "train-1"), Is::Unpulled)
        .await;
    cluster.report_on_job(json!({ "succeeded": 7 })).await;
    for provision in &descriptions {
        assert_eq!(
            provision.pods(SELECTOR).check().await.unwrap().to_string(),
            "0 of 1 pods are ready (1 created, 1 scheduled): in the pod last, the container trainer is in ImagePullBackOff"
        );
    }

    let waits = descriptions
        .iter()
        .map(async |provision| provision.pods(SELECTOR).wait(PATIENCE).await);
    let fail = async {
        sleep(Duration::from_millis(300)).await;
        cluster.report_on_job(ended_as("Failed")).await;
    };
    for result in tokio::join!(futures::future::join_all(waits), fail).0 {
        let error = result.unwrap_err();
        assert!(
            matches!(error, ProvisionError::WorkloadFailed(_)) && !error.is_transient(),
            "{error:?}"
        );
        assert_eq!(
            error.to_string(),
            "the workload has failed (BackoffLimitExceeded)"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_job_ends_the_wait_as_soon_as_the_role_allows() {
    for (forbidden, seconds) in [
        (None, Some(3)),
        (Some(Verb::List), Some(10)),
        (Some(Verb::Get), None),
    ] {
        let (fake, cluster) = observed_fake();
        let admin = Cluster::new(fake.unobserved_client(), "ml");
        let job = cluster.add_job(2, 2).await;
        for verb in forbidden.into_iter().chain(forbidden.map(|_| Verb::List)) {
            fake.inject(Fault::fail(403).on::<Job>().verb(verb).times(usize::MAX));
        }
        let pods = cluster
            .clients
            .provision("ml", "train")
            .class(classes::CHECK_CAPACITY)
            .workload(&job)
            .pods(SELECTOR);
        let started = Instant::now();
        let finish = async {
            sleep(Duration::from_secs(3)).await;
            admin.report_on_job(ended_as("Complete")).await;
        };
        match tokio::join!(pods.wait(Duration::from_mins(1)), finish).0 {
            Ok(report) => {
                assert_eq!(
                    (report.has_finished, Some(started.elapsed().as_secs())),
                    (true, seconds)
                )
            }
            Err(ProvisionError::PodsNotRunning(report)) => {
                assert_eq!(
                    (report.obstacle, seconds),
                    (Some(Obstacle::NotCreated), None)
                )
            }
            Err(error) => panic!("{error}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_owner_that_does_not_make_the_pods_is_not_taken_for_their_workload() {
    let cluster = Cluster::fake_with_pods();
    let driver = super::create_job(&cluster, "driver").await;
    let provision = || {
        cluster
            .clients
            .provision("ml", "train")
            .class(classes::CHECK_CAPACITY)
            .pod_set("w", 1, sample::pod_template())
    };
    provision().owner(&driver).submit().await.unwrap();
    book(&cluster, "train-1").await;
    let start = async {
        sleep(Duration::from_secs(1)).await;
        cluster
            .add_pod(
                pod_of(&cluster.add_job(1, 1).await, "a", "train-1"),
                Is::Ready,
            )
            .await;
    };
    let pods = provision().owner(&driver).pods(SELECTOR);
    tokio::join!(pods.wait(Duration::from_secs(5)), start)
        .0
        .unwrap();

    // Nor does another process have to name that owner.
    provision()
        .pods(SELECTOR)
        .release_when_running()
        .check()
        .await
        .unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_cannot_work_fails_at_once() {
    let (fake, cluster) = observed_fake();
    let provision = described(&cluster, classes::CHECK_CAPACITY);
    let started = Instant::now();
    assert!(
        provision
            .pods("app in (")
            .wait(Duration::from_hours(1))
            .await
            .is_err()
    );
    fake.inject(Fault::fail(403).on::<Pod>().times(usize::MAX));
    let error = provision
        .pods(SELECTOR)
        .wait(Duration::from_hours(1))
        .await
        .unwrap_err();
    assert!(
        error.to_string().starts_with("forbidden to list pods"),
        "{error}"
    );
    assert!(started.elapsed() < Duration::from_mins(1));
}
