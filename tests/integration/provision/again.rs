//! Asking again when room has been freed.

use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use kube::ResourceExt;
use provreq_api::{classes, conditions, v1::ProvisioningRequest};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    informer::Event,
    provision::{Outcome, Search, Step, WorkloadState},
};
use provreq_control_plane::User;
use provreq_examples::sample;
use tokio::{task::JoinSet, time::sleep};

use super::{book, fail, named, provision, retries};
use crate::support::{
    Cluster, eventually,
    intercept::{Fate, REQUESTS},
    program::{plugin, run},
    shared,
};

on_both!(
    asking_again_uses_no_attempt_and_gives_none_back,
    a_request_that_is_booked_meanwhile_stays
);

const HOUR: Duration = Duration::from_hours(1);

async fn ask_again(cluster: &Cluster) {
    cluster
        .clients
        .ask_again(Some(&cluster.namespace), stream::iter([()]))
        .await
        .unwrap();
}

async fn refuse(cluster: &Cluster, name: &str) -> ProvisioningRequest {
    let no_room = conditions::new(conditions::PROVISIONED, false, "CapacityIsNotFound", "");
    cluster
        .requests()
        .modify_status(name, |live| _ = live.set_condition(no_room.clone()))
        .await
        .unwrap()
}

/// Has the search's request deleted, and steps the search then. Returns the attempt and the request's name.
async fn withdraw_and_step(cluster: &Cluster, search: &Search, name: &str) -> (u32, String) {
    refuse(cluster, name).await;
    let step = async {
        eventually("it is deleted", async || {
            cluster.requests().get_opt(name).await.unwrap().is_none()
        })
        .await;
        search
            .reconcile(WorkloadState::Waiting)
            .await
            .unwrap()
            .current
            .unwrap()
    };
    // Another process, so that its cache is not behind.
    let other = Cluster::new(cluster.client.clone(), &cluster.namespace);
    let ((), current) = tokio::join!(ask_again(&other), step);
    (current.attempt, current.request)
}

async fn asking_again_uses_no_attempt_and_gives_none_back(cluster: Cluster) {
    keeps_count(
        &cluster,
        provision(&cluster).retry(retries(2, 0)).search(),
        "train",
    )
    .await;

    let mut elsewhere = sample::pod_template();
    elsewhere.spec.as_mut().unwrap().node_selector = Some([("pool".into(), "other".into())].into());
    let search = named(&cluster, "two")
        .pod_set("late", 1, elsewhere)
        .retry(retries(2, 0))
        .search()
        .in_parts();
    drop(search.reconcile(WorkloadState::Waiting).await.unwrap());
    book(&cluster, "two-1").await;
    keeps_count(&cluster, search, "two-late").await;
}

async fn keeps_count(cluster: &Cluster, search: Search, part: &str) {
    let [first, second] = [1, 2].map(|number| format!("{part}-{number}"));
    let step = async || search.reconcile(WorkloadState::Waiting).await.unwrap();
    drop(step().await);
    assert_eq!(
        withdraw_and_step(cluster, &search, &first).await,
        (1, first.clone())
    );
    fail(cluster, &first).await;
    assert_eq!(step().await.current.unwrap().attempt, 2);
    assert_eq!(
        withdraw_and_step(cluster, &search, &second).await,
        (2, first.clone())
    );
    fail(cluster, &first).await;
    assert_eq!(step().await.current.unwrap().attempt, 3);
    fail(cluster, &second).await;
    assert!(matches!(
        step().await.step,
        Step::GaveUp(Outcome::Failed(_))
    ));
}

async fn a_request_that_is_booked_meanwhile_stays(cluster: Cluster) {
    let search = provision(&cluster).search();
    drop(search.reconcile(WorkloadState::Waiting).await.unwrap());
    let refused = refuse(&cluster, "train-1").await;
    let just_in_time = async || {
        book(&cluster, "train-1").await;
        Fate::Send
    };
    cluster
        .interleave(
            |call| call.is("DELETE", REQUESTS),
            async |it| ask_again(it).await,
            just_in_time,
        )
        .await;
    assert_eq!(
        search.wait(HOUR).await.unwrap().request().unwrap().uid(),
        refused.uid()
    );
    super::assert_only(&cluster, "train-1").await;
}

#[tokio::test(start_paused = true)]
async fn the_oldest_go_first_and_none_goes_behind_one_that_needs_less_and_found_no_room() {
    let cluster = Cluster::fake();
    let none = || Script::new().wait(Duration::from_secs(2)).no_capacity();
    let at_first = (1..7).fold(ScriptedAutoscaler::new(none()), |autoscaler, _| {
        autoscaler.then(none())
    });
    let _autoscaler = cluster.autoscale(
        at_first
            .then(Script::new().wait(Duration::from_secs(2)).provision())
            .then(none()),
    );
    let mut waits = JoinSet::new();
    let atomic = classes::BEST_EFFORT_ATOMIC_SCALE_UP;
    for (name, class, count) in [
        ("gke", classes::GKE_QUEUED_PROVISIONING, 1),
        ("plain", atomic, 1),
        ("z-fits", atomic, 4),
        ("y-does-not", atomic, 4),
        ("x-larger", atomic, 5),
        ("w-smaller", atomic, 3),
        ("v-alike", atomic, 3),
    ] {
        let provision = cluster.clients.provision("ml", name).class(class).pod_set(
            "w",
            count,
            sample::pod_template(),
        );
        waits.spawn(async move {
            if name == "plain" {
                provision.wait(HOUR).await
            } else {
                provision.search().wait(HOUR).await
            }
        });
        sleep(Duration::from_secs(3)).await;
    }
    let mut events = cluster.requests().informer().events();
    let mut asked = async || {
        ask_again(&cluster).await;
        sleep(Duration::from_secs(10)).await;
        let all = std::iter::from_fn(|| events.next().now_or_never()?);
        all.filter(|event| matches!(event, Event::Deleted(_)))
            .map(|event| event.object().name_any())
            .collect::<Vec<_>>()
    };
    assert_eq!(asked().await, ["z-fits-1", "y-does-not-1", "w-smaller-1"]);
    // They keep their places, although their requests are the newest.
    assert_eq!(asked().await, ["y-does-not-1", "w-smaller-1"]);
    waits.try_join_next().unwrap().unwrap().unwrap();
    assert!(waits.try_join_next().is_none());
}

#[tokio::test(start_paused = true)]
async fn room_that_is_freed_all_the_time_makes_one_that_never_fits_ask_ever_less_often() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().no_capacity()));
    let search = provision(&cluster).search();
    let each_second = stream::repeat(()).then(|()| sleep(Duration::from_secs(1)));
    tokio::select! {
        result = search.wait(HOUR / 6) => assert!(result.unwrap_err().is_transient()),
        _ = cluster.clients.ask_again(None, each_second) => panic!("it ended"),
    }
    let bookmark = cluster
        .templates()
        .get("provreq-bookmark-train")
        .await
        .unwrap();
    let place: serde_json::Value =
        serde_json::from_str(&bookmark.annotations()["provreq/place"]).unwrap();
    assert!(
        (30..=40).contains(&place["repeats"].as_u64().unwrap()),
        "{place}"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn the_plugins_wait_follows_a_request_that_is_made_again() {
    let cluster = shared().cluster().await;
    let search = provision(&cluster).search();
    drop(search.reconcile(WorkloadState::Waiting).await.unwrap());
    let mut command = plugin(&format!(
        "wait train --timeout 60s -n {}",
        cluster.namespace
    ));
    command.env("KUBECONFIG", shared().kubeconfig(User::Admin));
    let waiting = tokio::task::spawn_blocking(move || run(&mut command, ""));
    sleep(Duration::from_secs(3)).await;
    withdraw_and_step(&cluster, &search, "train-1").await;
    sleep(Duration::from_secs(2)).await;
    book(&cluster, "train-1").await;
    let waited = waiting.await.unwrap();
    assert_eq!(waited.code, 0, "{}", waited.stderr);
}
