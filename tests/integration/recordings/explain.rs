//! Explanations, held to what Cluster Autoscaler 1.36 did.

use jiff::{SignedDuration, Timestamp};
use provreq_api::classes;
use provreq_workload::explain::{
    Code::{self, *},
    inspect::{Dump, Query, Report},
};
use serde_json::{Value, from_value, json};

use super::rows;

/// A recording's request, templates and nodes as a cluster would give them.
fn dump(recording: &Value, name: &str, nodes: &Value, status: &Value) -> Dump {
    let metadata =
        json!({ "name": name, "namespace": "ml", "creationTimestamp": recording["created"] });
    let mut dump = Dump::new([json!({
        "apiVersion": "autoscaling.x-k8s.io/v1", "kind": "ProvisioningRequest",
        "metadata": metadata, "spec": recording["request"], "status": status,
    })]);
    for (name, template) in recording["templates"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, it)| !it.is_null())
    {
        dump.objects.push(json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": name }, "template": template }));
    }
    for node in nodes.as_array().unwrap() {
        dump.objects.push(json!({
            "apiVersion": "v1", "kind": "Node",
            "metadata": { "name": node["name"], "labels": node["labels"] },
            "spec": { "taints": node["taints"], "unschedulable": node["unschedulable"] },
            "status": { "allocatable": node["allocatable"] },
        }));
    }
    dump.has_all_templates = true;
    dump.has_all_nodes = true;
    dump
}

fn has(report: &Report, cause: Code) -> bool {
    report.findings.iter().any(|finding| finding.code == cause)
}

#[test]
#[ignore = "needs the recordings"]
fn nodes_are_too_few_only_where_the_autoscaler_found_no_room() {
    let mut limits = Vec::new();
    let mut undecided = Vec::new();
    for case in rows::<Value>("autoscaler/fit.jsonl") {
        let report = dump(&case, "r", &case["nodes"], &Value::Null)
            .explain(&Query::default(), Timestamp::now())
            .remove(0);
        assert!(
            case["fits"] == false
                || !(has(&report, TooFewNodes) || has(&report, UnschedulableTemplate)),
            "{}: {report}",
            case["name"]
        );
        if has(&report, TooFewNodes) {
            limits.push((case["name"].clone(), report.to_string()));
        } else if case["fits"] == false && !has(&report, UnschedulableTemplate) {
            undecided.push(case["name"].clone());
        }
    }
    println!("too few nodes in {} cases", limits.len());
    // Each of these takes a scheduler, other pods, or nodes that do not exist yet.
    let beyond_the_bound = [
        "anti-affinity-3",
        "missing-pvc",
        "existing-pod-2",
        "no-preemption",
        "earlier-booking-2",
        "new-nodes-daemonset-too-large",
    ];
    assert_eq!(undecided, beyond_the_bound);
    for (name, words) in [
        ("memory-4", "would hold 3, limited by memory"),
        ("max-pods-4", "limited by pods"),
        ("gpu-absent", "would hold 0, limited by nvidia.com/gpu"),
        ("taint-NoSchedule", "the taint "),
        ("cordoned", "node.kubernetes.io/unschedulable"),
        ("selector-5", "its selector "),
        ("affinity-not-in-5", "its node affinity rules out 1"),
    ] {
        let (_, text) = limits.iter().find(|(found, _)| found == name).unwrap();
        assert!(text.contains(words), "{text}");
    }
}

/// The likeliest cause, going by what the recording was set up to show.
fn expected(name: &str, trace: &Value, status: &Value, now: Timestamp) -> Code {
    let conditions = status["conditions"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default();
    let find = |type_: &str, status: &str| {
        conditions
            .iter()
            .find(|it| it["type"] == type_ && it["status"] == status)
    };
    let scenario = name.split('/').next().unwrap();
    let lacks_nodes = [
        "check-no-room",
        "check-room-later",
        "check-no-retry",
        "job-unsuspended-by-hand",
        "week-old",
    ]
    .contains(&scenario);
    if conditions.is_empty() {
        return match (
            scenario,
            trace["request"]["provisioningClassName"] == classes::CHECK_CAPACITY,
        ) {
            ("retired-class", _) => RetiredClass,
            ("processor-instance", true) => AutoscalerNotEnabled,
            ("missing-template", _) => MissingTemplate,
            _ if name == "two-sets-two-groups/w-1" => SeveralNodeGroups,
            _ if lacks_nodes && name != "week-old/p-1" => TooFewNodes,
            _ if now
                .duration_since(from_value(trace["created"].clone()).unwrap())
                .as_secs()
                < 30 =>
            {
                InProgress
            }
            _ => AutoscalerNotEnabled,
        };
    }
    if let Some(failed) = find("Failed", "True") {
        return match failed["reason"].as_str().unwrap() {
            "FailedToCreatePods" | "FailedToBookCapacity" => MissingTemplate,
            _ if lacks_nodes => TooFewNodes,
            _ => Failed,
        };
    }
    if let Some(booked) = find("Provisioned", "True") {
        let since: Timestamp = from_value(booked["lastTransitionTime"].clone()).unwrap();
        let is_over = find("BookingExpired", "True").is_some()
            || now.duration_since(since) > SignedDuration::from_mins(10);
        return if is_over { BookingExpired } else { Booked };
    }
    match (name, find("Provisioned", "False")) {
        ("two-sets-two-groups/w-1", _) => SeveralNodeGroups,
        ("week-old/p-1", None) => InProgress,
        _ if lacks_nodes => TooFewNodes,
        ("atomic-no-gpu/w-1", _) => NoCapacity,
        (_, Some(_)) => NoCapacity,
        (_, None) => InProgress,
    }
}

#[test]
#[ignore = "needs the recordings"]
fn every_recorded_status_is_explained_rightly() {
    let mut checked = 0;
    let mut wrong = Vec::new();
    for trace in rows::<Value>("autoscaler/traces.jsonl") {
        let name = trace["name"].as_str().unwrap();
        let request = name.split(['/', '#']).nth(1).unwrap();
        let created: Timestamp = from_value(trace["created"].clone()).unwrap();
        for moment in trace["statuses"].as_array().unwrap() {
            let seconds = moment["seconds"].as_f64().unwrap();
            let now = created + SignedDuration::from_secs_f64(seconds);
            let mut dump = dump(
                &trace,
                request,
                &trace["nodes"]["existing"],
                &moment["status"],
            );
            let events = trace["podEvents"].as_array().unwrap();
            for event in events {
                let pod = json!({ "kind": "Pod", "name": event["pod"], "uid": format!("ml/{}", event["pod"].as_str().unwrap()) });
                dump.objects.push(json!({ "apiVersion": "v1", "kind": "Event", "involvedObject": pod, "reason": event["reason"], "message": event["message"] }));
            }
            let report = dump.explain(&Query::default(), now).remove(0);
            let expected = expected(name, &trace, &moment["status"], now);
            if report.findings[0].code != expected {
                wrong.push(format!(
                    "{name} after {seconds} s: not {expected}: {report}"
                ));
            }
            if let (Booked | NoCapacity, Some(event)) = (expected, events.last()) {
                assert!(
                    report.findings[0]
                        .with_details()
                        .contains(event["message"].as_str().unwrap()),
                    "{name}: {report}"
                );
            }
            if report.phase == "Accepted" && seconds > 121.0 {
                assert!(
                    report
                        .summary
                        .contains(&format!("waiting for {}m", seconds as u64 / 60)),
                    "{report}"
                );
            }
            checked += 1;
        }
    }
    println!("{checked} statuses");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
