//! `explain`, held to situations that were recorded beside a real Kueue. Their true causes are model-labelled.

use provreq_workload::{
    explain::inspect::{Dump, Query, Report, Retry},
    internal::{self, Readiness},
};
use serde_json::{Value, json};

use super::rows;

const FINAL: [&str; 4] = [
    "retries-exhausted",
    "deactivated",
    "not-requeued",
    "failed-to-start",
];

fn situations() -> Vec<Value> {
    [rows("kueue/situations.jsonl"), rows("kueue/misread.jsonl")].concat()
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
    report.findings[0].code.to_string()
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
        let is_short = |line: &str| line.len() <= 120 || line.trim_start().starts_with("kubectl ");
        assert!(said.lines().all(is_short), "{said}");
        assert!(
            said.starts_with(&format!("{} ", subject(&situation))),
            "{said}"
        );
        let is_final = FINAL.contains(&&*lead(&report));
        assert_eq!(
            internal::readiness(&report) == Readiness::Failed,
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
        // A pod's Workload does not lead back to the Deployment.
        if let Some(hold) = report
            .hold
            .as_ref()
            .filter(|_| situation["kind"] != "deployment")
        {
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
            "behind-strict-fifo-head unknown",
            "cluster-queue-held cluster-queue-inactive",
            "uncovered-gpu unknown",
            "booked-nodes-never-ready stranded",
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

#[test]
fn a_refusal_that_is_not_known_is_quoted_and_gets_no_advice() {
    let mut situation = situations()
        .into_iter()
        .find(|it| it["name"] == "quota-in-use")
        .unwrap();
    for object in situation["objects"].as_array_mut().unwrap() {
        if object["metadata"]["name"] == "job-sasrec-dd532" {
            let refusal = &mut object["status"]["conditions"][0];
            refusal["reason"] = json!("SomethingNew");
            refusal["message"] = json!("insufficient unused quota, or so");
        }
    }
    let report = explain(&situation, "job/sasrec", |_| true);
    let [finding] = &report.findings[..] else {
        panic!("{report}")
    };
    assert_eq!(
        (finding.code.as_str(), &*finding.fix, &finding.command),
        ("unknown", "", &None)
    );
    assert_eq!(
        finding.details,
        ["Kueue says \"insufficient unused quota, or so\""]
    );
}

#[test]
fn a_controller_is_overdue_only_as_of_when_the_objects_were_saved() {
    for (name, cause) in [
        ("running", "running"),
        ("no-capacity-group-too-small", "no-capacity"),
    ] {
        let situation = situations()
            .into_iter()
            .find(|it| it["name"] == name)
            .unwrap();
        let mut dump = Dump::new(situation["objects"].as_array().unwrap().clone());
        dump.saved_at = situation["now"].as_str().unwrap().parse().ok();
        let next_day = dump.saved_at.unwrap() + jiff::SignedDuration::from_hours(24);
        let reports = dump.explain(&subject(&situation).parse().unwrap(), next_day);
        assert_eq!(lead(&reports[0]), cause);
    }
}
