//! Alternatives in turn.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Toleration;
use kube::ResourceExt;
use provreq_api::classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, CHECK_CAPACITY, parameters};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Alternative, Outcome, Provision, ProvisionError, Stage, Status, Until},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{book, fail, failing, objects, provision, retries};
use crate::support::{
    Cluster, PATIENCE,
    intercept::{Fate, REQUESTS, TEMPLATES},
};

on_both!(
    an_alternative_that_is_booked_at_the_last_moment_stays,
    a_crash_between_two_alternatives_loses_neither_the_place_nor_the_deadline,
    an_alternative_that_fails_during_a_step_is_not_the_end,
);

const MINUTE: Duration = Duration::from_mins(1);

fn on(gpu: &str) -> Alternative {
    Alternative::new(gpu).node_selector("gpu", gpu)
}

fn with(cluster: &Cluster, alternatives: impl IntoIterator<Item = Alternative>) -> Provision {
    alternatives
        .into_iter()
        .fold(provision(cluster), Provision::alternative)
}

/// The first has no time at all, and the second an hour.
fn impatient(cluster: &Cluster) -> Provision {
    with(
        cluster,
        [
            on("h100").patience(Duration::ZERO),
            on("a100").patience(60 * MINUTE),
            on("t4"),
        ],
    )
}

fn alternative(status: &Status) -> &str {
    status
        .current
        .as_ref()
        .unwrap()
        .alternative
        .as_deref()
        .unwrap()
}

async fn an_alternative_that_is_booked_at_the_last_moment_stays(cluster: Cluster) {
    impatient(&cluster).advance().await.unwrap();
    let booking = async || {
        book(&cluster, "train-1").await;
        Fate::Send
    };
    let slow = async |held: &Cluster| impatient(held).advance().await.unwrap();
    let status = cluster
        .interleave(|call| call.is("DELETE", REQUESTS), slow, booking)
        .await;
    assert!(matches!(status.stage, Stage::Booked(_)));
    assert_eq!(alternative(&status), "h100");
    assert!(
        objects(&cluster)
            .await
            .iter()
            .all(|name| !name.contains("bookmark"))
    );
}

async fn a_crash_between_two_alternatives_loses_neither_the_place_nor_the_deadline(
    cluster: Cluster,
) {
    impatient(&cluster).advance().await.unwrap();
    let is_of_the_next = |call: &crate::support::intercept::Call| {
        call.is("POST", TEMPLATES) && call.json()["metadata"]["name"] != "provreq-bookmark-train"
    };
    let slow = async |held: &Cluster| impatient(held).advance().await;
    cluster
        .interleave(is_of_the_next, slow, async || Fate::Disconnect)
        .await
        .unwrap_err();
    assert_eq!(cluster.requests().get_opt("train-1").await.unwrap(), None);

    let bookmark = cluster
        .templates()
        .get("provreq-bookmark-train")
        .await
        .unwrap();
    assert_eq!(
        alternative(&impatient(&cluster).advance().await.unwrap()),
        "a100"
    );
    let request = cluster.requests().get("train-1").await.unwrap();
    assert_eq!(
        request.annotations()["provreq/place"],
        bookmark.annotations()["provreq/place"]
    );
}

async fn an_alternative_that_fails_during_a_step_is_not_the_end(cluster: Cluster) {
    let both = |cluster: &Cluster| with(cluster, [on("h100"), on("a100")]);
    both(&cluster).advance().await.unwrap();
    let failure = async || {
        fail(&cluster, "train-1").await;
        Fate::Send
    };
    let slow = async |held: &Cluster| both(held).advance().await.unwrap();
    let status = cluster
        .interleave(|call| call.is("GET", "provreq-bookmark"), slow, failure)
        .await;
    assert_eq!(alternative(&status), "a100");
}

#[tokio::test(start_paused = true)]
async fn each_has_five_minutes_and_after_the_last_comes_the_first() {
    let cluster = Cluster::fake();
    let full = Script::new().no_capacity();
    let autoscaler = ScriptedAutoscaler::new(full.clone())
        .then(full)
        .then(Script::new().provision());
    let _autoscaler = cluster.autoscale(autoscaler);
    let start = Instant::now();
    let progress = with(&cluster, [on("h100"), on("a100")]).progress(Until::Booked, 60 * MINUTE);
    let statuses: Vec<_> = progress.try_collect().await.unwrap();
    let mut tried: Vec<_> = statuses.iter().map(alternative).collect();
    tried.dedup();
    assert_eq!(tried, ["h100", "a100", "h100"]);
    assert!(
        (9 * MINUTE..11 * MINUTE).contains(&start.elapsed()),
        "{:?}",
        start.elapsed()
    );
}

#[tokio::test(start_paused = true)]
async fn a_round_in_which_all_fail_is_retried_as_one_request_would_be() {
    for (limit, rounds) in [(0, 1), (2, 3)] {
        let cluster = Cluster::fake();
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(failing()));
        let provision = with(&cluster, [on("h100"), on("a100")]).retry(retries(limit, 60));
        let start = Instant::now();
        let mut tried = Vec::new();
        let note = |status: Status| {
            tried.push(alternative(&status).to_owned());
            std::future::ready(Ok(()))
        };
        let result = provision
            .progress(Until::Booked, 60 * MINUTE)
            .try_for_each(note)
            .await;
        assert!(matches!(
            result,
            Err(ProvisionError::Ended(Outcome::Failed(_)))
        ));
        tried.dedup();
        assert_eq!(tried, ["h100", "a100"].repeat(rounds));
        assert_eq!(start.elapsed() > 2 * MINUTE, limit > 0);
        assert_eq!(objects(&cluster).await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_newly_listed_alternative_gets_its_own_time() {
    let cluster = Cluster::fake();
    with(&cluster, [on("h100").patience(60 * MINUTE), on("t4")])
        .advance()
        .await
        .unwrap();
    sleep(30 * MINUTE).await;
    let edited = with(&cluster, [on("a100"), on("t4")]);
    for expected in ["a100", "a100", "t4"] {
        assert_eq!(alternative(&edited.advance().await.unwrap()), expected);
        sleep(3 * MINUTE).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_orphaned_bookmark_is_not_followed() {
    let cluster = Cluster::fake();
    let provision = with(&cluster, [on("h100"), on("a100"), on("t4")]);
    provision.advance().await.unwrap();
    sleep(6 * MINUTE).await;
    assert_eq!(alternative(&provision.advance().await.unwrap()), "a100");
    cluster
        .requests()
        .delete("train-1", &Default::default())
        .await
        .unwrap();
    sleep(60 * MINUTE).await;
    assert_eq!(alternative(&provision.advance().await.unwrap()), "h100");
}

#[tokio::test(start_paused = true)]
async fn the_winner_changes_the_class_the_parameters_and_the_pods_and_detaching_undoes_it() {
    let cluster = Cluster::fake_with_workloads();
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().provision()));
    let spot = Toleration {
        key: Some("spot".into()),
        operator: Some("Exists".into()),
        ..Default::default()
    };
    let written = cluster.manifest();
    let provision = cluster
        .clients
        .provision("ml", "train")
        .workload(&written)
        .alternative(
            Alternative::new("idle")
                .class(CHECK_CAPACITY)
                .parameter(parameters::NO_RETRY, "true"),
        )
        .alternative(on("a100").toleration(spot.clone()));
    let first = provision.submit().await.unwrap().unwrap();
    assert_eq!(first.spec.provisioning_class_name, CHECK_CAPACITY);
    assert_eq!(first.parameter(parameters::NO_RETRY), Some("true"));

    let capacity = provision.wait(PATIENCE).await.unwrap();
    assert_eq!(
        capacity.request().unwrap().spec.provisioning_class_name,
        ATOMIC
    );
    let mut job = written.clone();
    capacity.attach_workload(&mut job).unwrap();
    let pod = &json!(job)["spec"]["template"]["spec"];
    assert_eq!(
        (&pod["nodeSelector"], &pod["tolerations"]),
        (&json!({ "gpu": "a100" }), &json!([spot]))
    );
    provreq_workload::detach(&mut job).unwrap();
    assert_eq!(job, written);
}

#[tokio::test(start_paused = true)]
async fn a_mistake_in_a_later_alternative_does_not_wait_for_its_turn() {
    let cluster = Cluster::fake();
    for (second, cause) in [
        (on("h100"), "is given twice"),
        (
            on("a100").only_for("worker"),
            r#"the pod set "worker", which the workload lacks"#,
        ),
        (on("a100").class("No Class"), "provisioningClassName"),
    ] {
        let error = with(&cluster, [on("h100"), second])
            .wait(MINUTE)
            .await
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(objects(&cluster).await, [""; 0]);
    }
}
