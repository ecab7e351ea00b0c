//! One table of states, through every way of asking about them.

use futures::StreamExt;
use jiff::SignedDuration;
use provreq_api::{
    classes,
    conditions::{BOOKING_EXPIRED, FAILED, PROVISIONED, reasons},
};
use provreq_client::{
    fake,
    provision::{Provision, Stage, Until},
};
use provreq_control_plane::User;
use provreq_workload::explain::inspect::Query;
use serde_json::{Value, json};

use super::mark_at;
use crate::support::{
    Cluster, PATIENCE,
    pods::{Is, ended_as, pod_of},
    program::{plugin, run},
    shared,
};

#[derive(Clone, Copy, Debug)]
enum Booking {
    Waiting,
    Held,
    JustConsumed,
    ConsumedAnHourAgo,
    EndedUnmarked,
    Expired,
    Failed,
}

/// The status of a Job with 8 completions, all at once.
#[derive(Clone, Copy, Debug)]
enum Job {
    Active,
    OneLeft,
    Complete,
    Failed,
}

/// The booking, the Job, and how many pods it has in which state.
type State = (Booking, Job, usize, Is);

/// Each state, with what the flow says of the booking, its count of the pods, and the causes of `explain`.
#[rustfmt::skip]
const STATES: [(State, &str, &str, &str); 17] = {
    use {Booking::*, Is::*, Job::Active};
    [
        ((Waiting, Active, 0, Ready),             "wait",    "0 of 8 PodsNotCreated",   "pods-not-created in-progress"),
        ((Waiting, Active, 8, Refused),           "wait",    "0 of 8 NotScheduled",     "in-progress not-scheduled"),
        ((Held, Active, 8, Refused),              "start",   "0 of 8 NotScheduled",     "not-scheduled"),
        ((Held, Active, 10, Refused),             "start",   "0 of 10 NotScheduled",    "stranded not-scheduled"),
        ((Held, Active, 1, Ready),                "start",   "1 of 8 PodsNotCreated",   "pods-not-created"),
        ((Held, Active, 8, Unpulled),             "start",   "0 of 8 PodsNotReady",     "pods-not-ready"),
        ((Held, Active, 8, Ready),                "start",   "8 of 8 Running",          "running"),
        ((JustConsumed, Active, 8, Ready),        "start",   "8 of 8 Running",          "running"),
        ((ConsumedAnHourAgo, Active, 8, Refused), "give up", "0 of 8 NotScheduled",     "stranded not-scheduled"),
        ((ConsumedAnHourAgo, Active, 0, Ready),   "give up", "0 of 8 PodsNotCreated",   "pods-not-created"),
        ((EndedUnmarked, Active, 8, Refused),     "give up", "0 of 8 NotScheduled",     "stranded not-scheduled"),
        ((Expired, Active, 8, Gated),             "give up", "0 of 8 NotScheduled",     "not-scheduled"),
        ((Expired, Job::OneLeft, 1, Ready),       "give up", "1 of 1 Running",          "running"),
        ((Expired, Job::OneLeft, 1, Refused),     "give up", "0 of 1 NotScheduled",     "stranded not-scheduled"),
        ((Expired, Job::Complete, 8, Succeeded),  "give up", "Finished",                "finished"),
        ((Expired, Job::Failed, 0, Ready),        "give up", "Failed",                  "failed"),
        ((Failed, Active, 8, Refused),            "give up", "0 of 8 NotScheduled",     "failed stranded not-scheduled"),
    ]
};

#[tokio::test]
async fn the_flow_and_pods_and_explain_agree_on_the_fake() {
    for (state, step, pods, causes) in STATES {
        let cluster = Cluster::fake();
        let provision = bring_about(&cluster, state).await;
        assert_eq!(
            ask(&cluster, &provision).await,
            [step, pods, causes],
            "{state:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn they_and_the_plugin_agree_on_the_server() {
    for (state, step, pods, causes) in STATES {
        let cluster = shared().cluster().await;
        let provision = bring_about(&cluster, state).await;
        assert_eq!(
            ask(&cluster, &provision).await,
            [step, pods, causes],
            "{state:?}"
        );

        let mut wait = plugin(&format!(
            "wait job/train --timeout 0 -n {}",
            cluster.namespace
        ));
        let waited = run(wait.env("KUBECONFIG", shared().kubeconfig(User::Admin)), "");
        let advice = match waited.code {
            0 => "start",
            _ if waited.stderr.contains("timed out") => "wait",
            _ if waited.stderr.contains("has ended") => "give up",
            _ => &waited.stderr,
        };
        // Unlike one that is yet to start, a workload that runs has no more need of its booking.
        let is_past_it = matches!(causes, "running" | "finished");
        assert_eq!(advice, if is_past_it { "start" } else { step }, "{state:?}");

        let kinds = [
            "get",
            "jobs,pods,provreq,podtemplates",
            "-o=yaml",
            "-n",
            &cluster.namespace,
        ];
        let from_files = run(
            &mut plugin("explain job/train -o json -f -"),
            shared().kubectl(&kinds, "").unwrap(),
        );
        assert_eq!(causes_in(&from_files.lines()[0]), causes, "{state:?}");
    }
}

async fn bring_about(cluster: &Cluster, (booking, progress, count, pod_state): State) -> Provision {
    let job = cluster.add_job(8, 8).await;
    let provision = cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP);
    let template = job.spec.clone().unwrap().template;
    let provision = provision.pod_set("main", 8, template).owner(&job);
    provision.submit().await.unwrap();

    let booked = |minutes| (PROVISIONED, reasons::CAPACITY_IS_FOUND, minutes);
    let consumed = |minutes| (BOOKING_EXPIRED, reasons::CAPACITY_BOOKING_CONSUMED, minutes);
    let marks = match booking {
        Booking::Waiting => vec![],
        Booking::Held => vec![booked(0)],
        Booking::JustConsumed => vec![booked(2), consumed(1)],
        Booking::ConsumedAnHourAgo => vec![booked(61), consumed(60)],
        Booking::EndedUnmarked => vec![booked(11)],
        Booking::Expired => {
            vec![
                booked(11),
                (
                    BOOKING_EXPIRED,
                    reasons::CAPACITY_RESERVATION_TIME_EXPIRED,
                    1,
                ),
            ]
        }
        Booking::Failed => vec![(FAILED, "SomethingElse", 0)],
    };
    for (type_, reason, minutes_ago) in marks {
        mark_at(
            cluster,
            "train-1",
            type_,
            reason,
            fake::now().0 - SignedDuration::from_mins(minutes_ago),
        )
        .await;
    }

    for number in 0..count {
        cluster
            .add_pod(pod_of(&job, &format!("pod-{number}"), "train-1"), pod_state)
            .await;
    }
    let status = match progress {
        Job::Active => json!({}),
        Job::OneLeft => json!({ "succeeded": 7 }),
        Job::Complete => ended_as("Complete"),
        Job::Failed => ended_as("Failed"),
    };
    cluster.report_on_job(status).await;
    provision
}

async fn ask(cluster: &Cluster, provision: &Provision) -> [String; 3] {
    let step = match provision.advance().await.unwrap().stage {
        Stage::Waiting => "wait",
        Stage::Booked(_) => "start",
        Stage::GaveUp(_) => "give up",
        other => panic!("{other:?}"),
    };

    // Under another name, so that the request stays for `explain`.
    let follower = cluster.clients.provision(&cluster.namespace, "follower");
    let mut progress = follower
        .workload(&cluster.job().await)
        .progress(Until::Running, PATIENCE);
    let status = progress.next().await.unwrap().unwrap();
    let pods = match (status.stage, status.pods) {
        (Stage::Finished, _) => "Finished".into(),
        (Stage::Failed(_), _) => "Failed".into(),
        (stage, counts) => {
            let counts = counts.unwrap();
            let state = counts
                .obstacle
                .map_or(format!("{stage:?}"), |it| format!("{:?}", it.code));
            format!("{} of {} {state}", counts.ready, counts.wanted)
        }
    };

    let mut query: Query = "job/train".parse().unwrap();
    query.namespace = Some(cluster.namespace.clone());
    let reports = cluster
        .clients
        .gather(&query)
        .await
        .unwrap()
        .explain(&query, fake::now().0);
    [step.into(), pods, causes_in(&json!(reports[0]))]
}

fn causes_in(report: &Value) -> String {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|found| found["cause"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}
