//! Asking again when room may have been freed.

use std::{collections::BTreeMap, time::Duration};

use kube::ResourceExt;
use provreq_api::classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, GKE_QUEUED_PROVISIONING as GKE};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Provision, Stage},
};
use tokio::{task::JoinSet, time::sleep};

use super::{failing, named, objects, retries};
use crate::support::{
    Cluster, PATIENCE, eventually,
    pods::{Is, pod},
};

on_both!(a_wait_asks_again_when_a_pod_ends);

const MINUTE: Duration = Duration::from_mins(1);

fn full() -> Script {
    Script::new().no_capacity()
}

async fn uids(cluster: &Cluster) -> BTreeMap<String, String> {
    let requests = cluster.requests().list(&Default::default()).await.unwrap();
    requests
        .iter()
        .map(|request| (request.name_any(), request.uid().unwrap()))
        .collect()
}

async fn free_a_node(cluster: &Cluster) {
    cluster.add_pod(pod("other", ""), Is::Ready).await;
    sleep(Duration::from_millis(200)).await;
    cluster.delete_pods().await;
}

/// Calls as a reconciler that watches nothing would, until it is booked.
async fn reconcile(provision: Provision) {
    loop {
        let status = provision.advance().await.unwrap();
        if matches!(status.stage, Stage::Booked(_)) {
            return;
        }
        sleep(status.look_again.min(Duration::from_secs(10))).await;
    }
}

async fn a_wait_asks_again_when_a_pod_ends(cluster: Cluster) {
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(full()).then(Script::new().provision()));
    let provision = named(&cluster, "train");
    let freeing = eventually("never", async || {
        free_a_node(&cluster).await;
        false
    });
    let capacity = tokio::select! {
        capacity = provision.wait(PATIENCE) => capacity.unwrap(),
        () = freeing => unreachable!(),
    };
    capacity.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn it_asks_once_for_each_time_that_room_is_freed_and_never_on_gke() {
    for (class, asks_again) in [(ATOMIC, true), (GKE, false)] {
        let cluster = Cluster::fake();
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(full()));
        let mut tasks = JoinSet::new();
        tasks.spawn(reconcile(named(&cluster, "train").class(class)));
        sleep(MINUTE).await;
        let first = uids(&cluster).await;
        sleep(30 * MINUTE).await;
        assert_eq!(uids(&cluster).await, first);

        free_a_node(&cluster).await;
        sleep(MINUTE).await;
        let second = uids(&cluster).await;
        assert_eq!(second != first, asks_again);
        sleep(30 * MINUTE).await;
        assert_eq!(uids(&cluster).await, second);
    }
}

#[tokio::test(start_paused = true)]
async fn the_oldest_goes_first_and_one_as_large_waits_while_that_finds_no_room() {
    let cluster = Cluster::fake();
    let autoscaler = ScriptedAutoscaler::new(full())
        .then(full())
        .then(full())
        .then(Script::new().provision());
    let _autoscaler = cluster.autoscale(autoscaler);
    let mut tasks = JoinSet::new();
    for name in ["old", "new"] {
        tasks.spawn(reconcile(named(&cluster, name)));
        sleep(MINUTE).await;
    }
    let before = uids(&cluster).await;
    free_a_node(&cluster).await;
    sleep(MINUTE).await;
    let after = uids(&cluster).await;
    assert_ne!(after["old-1"], before["old-1"]);
    assert_eq!(after["new-1"], before["new-1"]);

    free_a_node(&cluster).await;
    tokio::time::timeout(MINUTE, tasks.join_all())
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_request_that_nobody_waits_for_stays_and_holds_up_no_other() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(
        ScriptedAutoscaler::new(full())
            .then(full())
            .then(Script::new().provision()),
    );
    let abandoned = named(&cluster, "abandoned")
        .submit()
        .await
        .unwrap()
        .unwrap();
    sleep(MINUTE).await;
    let provision = named(&cluster, "train");
    let freeing = async {
        sleep(MINUTE).await;
        free_a_node(&cluster).await;
    };
    tokio::join!(provision.wait(3 * MINUTE), freeing).0.unwrap();
    assert_eq!(
        uids(&cluster).await["abandoned-1"],
        abandoned.uid().unwrap()
    );
}

#[tokio::test(start_paused = true)]
async fn a_released_booking_frees_room_and_asking_again_uses_up_no_attempt() {
    let cluster = Cluster::fake();
    let booked = Script::new().provision();
    let _autoscaler = cluster.autoscale(
        ScriptedAutoscaler::new(booked.clone())
            .then(failing())
            .then(full())
            .then(booked),
    );
    let other = named(&cluster, "other").wait(MINUTE).await.unwrap();
    let provision = named(&cluster, "train").retry(retries(1, 1));
    let releasing = async {
        sleep(MINUTE).await;
        other.release().await.unwrap();
    };
    tokio::join!(provision.wait(2 * MINUTE), releasing)
        .0
        .unwrap();
    assert_eq!(
        provision.advance().await.unwrap().current.unwrap().attempt,
        2
    );
}
