//! The flow and the scripted autoscaler, held to what Cluster Autoscaler 1.36 was recorded doing.

mod capacity;
mod explain;
mod karpenter;
mod kueue;

use std::{fs, time::Duration};

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    api::core::v1::{Event, PodTemplateSpec},
    apimachinery::pkg::apis::meta::v1::Condition,
};
use provreq_api::v1::{ProvisioningRequestSpec, ProvisioningRequestStatus};
use provreq_client::{
    fake::{self, Script, ScriptedAutoscaler},
    provision::{Outcome, Provision, Stage},
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::sleep;

use crate::support::{Cluster, root};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    name: String,
    request: ProvisioningRequestSpec,
    created: Timestamp,
    statuses: Vec<Moment>,
    pod_events: Vec<PodEvent>,
}

#[derive(Deserialize)]
struct Moment {
    seconds: f64,
    status: Option<ProvisioningRequestStatus>,
}

#[derive(Deserialize)]
struct PodEvent {
    pod: String,
    reason: String,
}

fn rows<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let text = fs::read_to_string(root().join("../shared").join(file)).unwrap();
    let rows: Vec<_> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(!rows.is_empty());
    rows
}

fn traces() -> Vec<Trace> {
    rows("autoscaler/traces.jsonl")
}

impl Trace {
    fn provision(&self, cluster: &Cluster) -> Provision {
        let mut provision = cluster
            .clients
            .provision("ml", "p")
            .class(&self.request.provisioning_class_name);
        for (index, set) in self.request.pod_sets.iter().enumerate() {
            provision = provision.pod_set(
                format!("set-{index}"),
                set.count,
                PodTemplateSpec::default(),
            );
        }
        for (key, value) in self.request.parameters.iter().flatten() {
            provision = provision.parameter(key, value);
        }
        provision
    }
}

impl Moment {
    fn conditions(&self) -> &[Condition] {
        self.status
            .as_ref()
            .and_then(|status| status.conditions.as_deref())
            .unwrap_or_default()
    }

    /// The right step, and the reason to report.
    fn meaning(&self, now: Timestamp) -> (&str, &str) {
        let find = |type_: &str, status: &str| {
            self.conditions()
                .iter()
                .find(|found| found.type_ == type_ && found.status == status)
        };
        if let Some(failed) = find("Failed", "True") {
            ("failed", &failed.reason)
        } else if let Some(expired) = find("BookingExpired", "True") {
            ("expired", &expired.reason)
        } else if let Some(booked) = find("Provisioned", "True") {
            let is_fresh =
                now.duration_since(booked.last_transition_time.0) < SignedDuration::from_mins(10);
            (if is_fresh { "ready" } else { "expired" }, &booked.reason)
        } else {
            let last = find("Provisioned", "False").or(find("Accepted", "True"));
            ("look again", last.map_or("", |last| &last.reason))
        }
    }
}

fn word(step: &Stage) -> &'static str {
    match step {
        Stage::Booked(_) => "ready",
        Stage::Waiting => "look again",
        Stage::GaveUp(Outcome::Failed(_)) => "failed",
        Stage::GaveUp(Outcome::BookingExpired(_)) => "expired",
        _ => "something else",
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the recordings"]
async fn every_recorded_status_gives_the_right_step() {
    let mut checked = 0;
    for trace in traces() {
        let cluster = Cluster::fake();
        let provision = trace.provision(&cluster);
        provision.submit().await.unwrap();
        for moment in &trace.statuses {
            // The status is moved in time, so that it is as old now as it was when it was seen.
            let seen = trace.created + SignedDuration::from_secs_f64(moment.seconds);
            let mut status = moment.status.clone();
            for condition in status
                .iter_mut()
                .flat_map(|status| status.conditions.iter_mut().flatten())
            {
                let age = seen.as_second() - condition.last_transition_time.0.as_second();
                condition.last_transition_time.0 = fake::now().0 - SignedDuration::from_secs(age);
            }
            cluster
                .requests()
                .modify_status("p-1", |live| live.status = status.clone())
                .await
                .unwrap();

            let waiting = provision.advance().await.unwrap();

            let found = (word(&waiting.stage), &*waiting.current.unwrap().reason);
            assert_eq!(
                found,
                moment.meaning(seen),
                "{} after {} s",
                trace.name,
                moment.seconds
            );
            checked += 1;
        }
    }
    println!("{checked} statuses");
}

/// Each write that changed a condition, if only in its transition time.
fn writes<'a>(statuses: impl IntoIterator<Item = &'a [Condition]>) -> Vec<Condition> {
    let mut writes = Vec::new();
    let mut known: &[Condition] = &[];
    for conditions in statuses {
        writes.extend(
            conditions
                .iter()
                .filter(|condition| !known.contains(condition))
                .cloned(),
        );
        known = conditions;
    }
    writes
}

fn describe(writes: &[Condition]) -> Vec<String> {
    let mut lines: Vec<_> = writes
        .iter()
        .map(|it| {
            format!(
                "{}={} {} of {:?}",
                it.type_, it.status, it.reason, it.observed_generation
            )
        })
        .collect();
    // The autoscaler picks a request twice when its first write has met a conflict.
    lines.dedup();
    lines
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the recordings"]
async fn a_script_can_play_every_recording() {
    // Left out: what the recorder's own backdating, or a second autoscaler, wrote.
    let is_plain = |trace: &Trace| {
        !trace.name.starts_with("week-old") && trace.name != "processor-instance/w-1"
    };
    for trace in traces().into_iter().filter(is_plain) {
        let recorded = writes(trace.statuses.iter().map(Moment::conditions));
        let cluster = Cluster::fake();
        trace.provision(&cluster).submit().await.unwrap();
        let lose_a_template = async || {
            cluster
                .templates()
                .delete("ppt-p-1-set-0", &Default::default())
                .await
                .unwrap()
        };

        let mut script = Script::new();
        for condition in &recorded {
            script = match (&*condition.reason, &*condition.status) {
                ("CapacityIsNotFound", _) => script.no_capacity().wait(Duration::from_mins(1)),
                ("CapacityIsFound", "True") => script.find_capacity(),
                ("CapacityIsProvisioned", "True") => script.provision(),
                ("CapacityReservationTimeExpired", "True") => {
                    script.wait(Duration::from_mins(10)).expire_booking()
                }
                ("FailedToCreatePods", "True") => {
                    lose_a_template().await;
                    script.provision()
                }
                ("Accepted" | "FailedToBookCapacity", "True") => script,
                other => panic!("{}: {other:?}", trace.name),
            };
        }
        if let Some(event) = trace.pod_events.first() {
            script = script.pod_events(&event.reason, "");
        }
        // Upstream leaves GKE's class alone, and the scripted autoscaler plays GKE.
        if trace.name.starts_with("gke-class") {
            assert!(recorded.is_empty());
            continue;
        }

        let events = cluster
            .requests()
            .informer()
            .events()
            .take_until(sleep(Duration::from_mins(30)));
        let history = tokio::spawn(
            events
                .map(|event| event.object().clone())
                .collect::<Vec<_>>(),
        );
        sleep(Duration::from_secs(1)).await;
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
        sleep(Duration::from_secs(30)).await;
        if recorded
            .iter()
            .any(|condition| condition.reason == "FailedToBookCapacity")
        {
            lose_a_template().await;
        }
        let history = history.await.unwrap();
        let played = writes(history.iter().map(|request| request.conditions()));
        assert_eq!(describe(&played), describe(&recorded), "{}", trace.name);
        assert_pod_events(&cluster, &trace).await;
    }
}

async fn assert_pod_events(cluster: &Cluster, trace: &Trace) {
    let events = cluster
        .clients
        .connection()
        .namespaced::<Event>("ml")
        .list(&Default::default())
        .await
        .unwrap();
    let place = |pod: &str| {
        pod.rsplitn(3, '-')
            .take(2)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let played: Vec<_> = events
        .iter()
        .map(|event| place(event.involved_object.name.as_ref().unwrap()))
        .collect();
    for recorded in &trace.pod_events {
        assert!(
            played.contains(&place(&recorded.pod)),
            "{}: no Event on {}",
            trace.name,
            recorded.pod
        );
    }
}
