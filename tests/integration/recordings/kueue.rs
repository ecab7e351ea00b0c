//! `explain`, held to situations that were recorded beside a real Kueue. Their true causes are model-labelled.

use std::fs;

use provreq_workload::{
    explain::inspect::{Dump, Query, Report, Retry},
    internal::{self, Reach},
};
use serde_json::{Value, json};

use crate::support::root;

/// The released causes that say that there is no capacity.
const NO_CAPACITY: [&str; 2] = ["scale-up-refused", "still-retrying"];
const FINAL: [&str; 3] = ["retries-exhausted", "deactivated", "failed-to-start"];

fn situations() -> Vec<Value> {
    let text = fs::read_to_string(root().join("../shared/kueue/situations.jsonl")).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn subject(situation: &Value) -> String {
    format!(
        "{}/{}",
        situation["kind"].as_str().unwrap(),
        situation["job"].as_str().unwrap()
    )
}

fn explain(situation: &Value, subject: &str, keeps: impl Fn(&Value) -> bool) -> Report {
    let dump = Dump::new(
        situation["objects"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| keeps(it))
            .cloned(),
    );
    let query: Query = subject.parse().unwrap();
    dump.explain(&query, situation["now"].as_str().unwrap().parse().unwrap())
        .remove(0)
}

fn lead(report: &Report) -> String {
    let cause = report.findings[0].cause.to_string();
    if NO_CAPACITY.contains(&&*cause) {
        "no-capacity".into()
    } else {
        cause
    }
}

#[test]
fn each_situation_leads_with_its_true_cause_and_names_what_it_should() {
    for situation in situations() {
        let report = explain(&situation, &subject(&situation), |_| true);
        let said = report.to_string();
        println!("{said}");
        assert_eq!(
            lead(&report),
            situation["truth"],
            "{}: {said}",
            situation["name"]
        );
        for word in situation["mention"].as_array().unwrap() {
            assert!(
                said.contains(word.as_str().unwrap()),
                "{word} is not in: {said}"
            );
        }
        for advice in [
            "new request",
            "annotate",
            "remove their annotation",
            "make the request",
        ] {
            assert!(!said.contains(advice), "{said}");
        }
        let is_final = FINAL.contains(&&*lead(&report));
        assert_eq!(
            internal::reach(&report) == Reach::Hopeless,
            is_final,
            "{said}"
        );
        assert_eq!(
            report
                .hold
                .as_ref()
                .is_some_and(|hold| hold.retry == Retry::Never),
            is_final,
            "{said}"
        );
        if let Some(hold) = &report.hold {
            assert_eq!(
                explain(&situation, &format!("workload/{}", hold.workload), |_| true).findings,
                report.findings
            );
        }
    }
}

#[test]
fn without_the_clusters_own_objects_only_what_they_alone_show_is_lost() {
    let mut changed = Vec::new();
    for situation in situations() {
        let report = explain(&situation, &subject(&situation), |object| {
            object["metadata"]["namespace"].is_string()
        });
        if lead(&report) != situation["truth"] {
            changed.push(format!(
                "{} {}",
                situation["name"].as_str().unwrap(),
                lead(&report)
            ));
        }
    }
    assert_eq!(
        changed,
        [
            "cluster-queue-held cluster-queue-inactive",
            "uncovered-gpu waiting-for-quota"
        ]
    );
}

#[test]
fn a_deployment_leads_to_its_pods_workloads_and_a_backoff_says_when_it_ends() {
    let named = |name| {
        situations()
            .into_iter()
            .find(|situation| situation["name"] == name)
            .unwrap()
    };
    assert_eq!(
        lead(&explain(
            &named("deployment-pod-no-capacity"),
            "deploy/vllm",
            |_| true
        )),
        "no-capacity"
    );
    let hold = json!(explain(&named("backoff-first"), "job/tft", |_| true).hold);
    assert_eq!(
        json!([hold["kind"], hold["name"], hold["retry"]]),
        json!(["AdmissionCheck", "forecast-cap", { "at": "2026-12-29T04:09:27Z" }])
    );
}
