use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use provreq_api::{annotations::CONSUME_REQUEST, v1::ProvisioningRequest};
use serde_json::{Value, json};

use super::{
    diagnose::{Census, Evidence},
    nodes,
};

/// So many minutes after the request was made and provisioned.
fn minute(minutes: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_mins(minutes)
}

fn decode<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// A request for two pods.
fn request(reason: &str) -> Option<ProvisioningRequest> {
    let provisioned = json!({ "type": "Provisioned", "status": "True", "reason": reason, "message": "", "lastTransitionTime": minute(0) });
    decode(json!({
        "metadata": { "name": "p-2", "creationTimestamp": minute(0) },
        "spec": { "provisioningClassName": "c", "podSets": [{ "count": 2, "podTemplateRef": { "name": "t" } }] },
        "status": { "conditions": [provisioned] },
    }))
}

fn pod(name: &str, created: i64, cpus: &str, more: Value) -> Pod {
    let mut pod = json!({
        "metadata": {
            "name": name,
            "namespace": "ml",
            "uid": name,
            "creationTimestamp": minute(created),
            "annotations": { CONSUME_REQUEST: "p-2" },
        },
        "spec": { "containers": [{ "name": "c", "resources": { "requests": { "cpu": cpus } } }] },
    });
    json_patch::merge(&mut pod, &more);
    decode(pod)
}

fn pending(name: &str, created: i64) -> Pod {
    let condition =
        json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no" });
    pod(name, created, "3", json!({ "status": { "conditions": [condition] } }))
}

fn consuming(request: Option<&str>, mut pod: Pod) -> Pod {
    pod.metadata.annotations = request.map(|request| [(CONSUME_REQUEST.into(), request.into())].into());
    pod
}

fn running(name: &str) -> Pod {
    let status = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
    pod(name, 1, "3", json!({ "spec": { "nodeName": "n1" }, "status": status }))
}

fn node(name: &str, joined: i64, ready: &str) -> Node {
    decode(json!({
        "metadata": { "name": name, "creationTimestamp": minute(joined), "labels": { "pool": "gpus" } },
        "status": { "allocatable": { "cpu": "4" }, "conditions": [{ "type": "Ready", "status": ready }] },
    }))
}

#[test]
fn pods_are_counted_by_how_far_they_have_come() {
    let ended =
        |phase: &str| pod("x", 1, "1", json!({ "spec": { "nodeName": "n1" }, "status": { "phase": phase } }));
    let leaving = pod("x", 1, "1", json!({ "metadata": { "deletionTimestamp": minute(2) } }));
    let starting = pod("x", 1, "1", json!({ "spec": { "nodeName": "n1" } }));
    for (pods, expected) in [
        (vec![running("a"), running("b")], "2 2 2 None"),
        (vec![running("a"), ended("Succeeded")], "2 2 2 None"),
        (vec![running("a"), ended("Failed"), leaving], "1 1 1 Some(NotCreated)"),
        (vec![running("a"), starting.clone()], "2 2 1 Some(NotReady)"),
        (vec![ended("Succeeded"), ended("Succeeded"), starting], "3 3 2 Some(NotReady)"),
        (vec![pod("a", 1, "1", json!({}))], r#"1 0 0 Some(NotScheduled { message: "" })"#),
        (vec![running("a"), running("b"), pending("c", 1)], r#"3 2 2 Some(NotScheduled { message: "no" })"#),
    ] {
        let report = Census::of(&pods, 2).report();
        assert_eq!(
            format!("{} {} {} {:?}", report.created, report.scheduled, report.ready, report.obstacle),
            expected
        );
    }
}

#[test]
fn each_obstacle_is_told_from_the_others() {
    let evidence = |reason, now, nodes: Option<&[Node]>| Evidence {
        request: request(reason),
        our_requests: ["p-1".into(), "p-2".into()].into(),
        unbooked: 0,
        nodes: nodes.map(Into::into),
        taken: None,
        now: minute(now),
    };
    let added = |now, nodes: &[Node]| evidence("CapacityIsProvisioned", now, Some(nodes));
    let found = |now, nodes: &[Node]| evidence("CapacityIsFound", now, Some(nodes));
    let unseen = |now| evidence("CapacityIsProvisioned", now, None);
    let n1 = || node("n1", 1, "True");
    let one_short = || vec![running("a"), pending("b", 1)];
    let two_more = || vec![pending("d", 3), pending("c", 2), pending("b", 1), running("a")];
    let taken = Some(super::Obstacle::NodesTaken { node: "n2".into(), by: vec!["ml/x".into()] });

    let unready = "the booked nodes have not become Ready: n2";
    let missing = "the booked nodes have not all come";
    let ended = "the booking has ended";
    let more = "there are more pods than the 2 booked";
    let unknown = r#"the scheduler says "no""#;
    for (case, pods, evidence, obstacle, stranded) in [
        ("a node boots", one_short(), added(2, &[n1(), node("n2", 1, "False")]), unready, ""),
        ("it never did", one_short(), added(11, &[n1(), node("n2", 1, "False")]), unready, "b"),
        ("it was counted on", one_short(), found(2, &[node("n2", -3, "False")]), unready, ""),
        ("it is long broken", one_short(), found(2, &[node("n2", -600, "Unknown")]), unknown, ""),
        ("none has joined", one_short(), added(2, &[node("old", -600, "True")]), missing, ""),
        ("only one has", one_short(), added(11, &[n1()]), missing, "b"),
        ("one is left empty", one_short(), added(2, &[n1(), node("n2", 1, "True")]), unknown, ""),
        (
            "one was taken",
            one_short(),
            Evidence { taken, ..added(2, &[n1()]) },
            "other pods took the room on n2",
            "b",
        ),
        ("nodes are hidden", one_short(), unseen(2), unknown, ""),
        ("hidden, and later", one_short(), unseen(11), ended, "b"),
        (
            "a node was lost",
            vec![running("a"), pending("b", 20)],
            added(21, &[node("n2", 1, "Unknown")]),
            ended,
            "b",
        ),
        ("the request is gone", one_short(), Evidence { request: None, ..unseen(2) }, ended, "b"),
        ("an earlier attempt's", vec![consuming(Some("p-1"), pending("a", 1))], unseen(2), ended, "a"),
        ("another provision's", vec![consuming(Some("q-1"), pending("a", 1))], unseen(11), unknown, ""),
        ("rescued already", vec![consuming(None, pending("a", 1))], unseen(11), unknown, ""),
        ("it has grown", two_more(), unseen(4), more, "c d"),
        ("grown, and later", two_more(), unseen(11), more, "b c d"),
        (
            "grown, and rescued",
            vec![running("a"), pending("b", 1), consuming(None, pending("c", 2))],
            unseen(4),
            more,
            "",
        ),
        ("some need no capacity", two_more(), Evidence { unbooked: 2, ..unseen(4) }, unknown, ""),
    ] {
        let census = Census::of(&pods, 2);
        let (found, names) = census.diagnose(census.unschedulable[0], &evidence);
        let found = found.unwrap().to_string();
        assert!(found.starts_with(obstacle), "{case}: {found}");
        assert_eq!(names.join(" "), stranded, "{case}");
    }
}

#[test]
fn a_node_counts_as_taken_only_if_newcomers_make_the_difference() {
    let other = |created, cpus| pod("x", created, cpus, json!({}));
    let scheduled_at = |minutes| {
        let condition =
            json!({ "type": "PodScheduled", "status": "True", "lastTransitionTime": minute(minutes) });
        json!({ "status": { "conditions": [condition] } })
    };
    let daemon = json!({ "metadata": { "ownerReferences": [{ "apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d" }] } });
    for (case, on_it, is_taken) in [
        ("a large newcomer", vec![other(1, "2")], true),
        ("one that waited for the node", vec![pod("x", -5, "2", scheduled_at(1))], true),
        ("a small newcomer", vec![other(1, "1")], false),
        ("a newcomer beside our own pod", vec![running("a"), other(1, "1")], false),
        ("an old resident", vec![other(-5, "2")], false),
        ("a daemon", vec![pod("x", 1, "2", daemon)], false),
        (
            "one that has finished",
            vec![pod("x", 1, "2", json!({ "status": { "phase": "Succeeded" } }))],
            false,
        ),
    ] {
        let taken = nodes::taken(
            &node("n1", 1, "True"),
            &on_it,
            &pending("b", 1),
            &BTreeSet::from(["a", "b"]),
            minute(0),
        );
        assert_eq!(taken.is_some(), is_taken, "{case}");
    }
}

#[test]
fn a_node_suits_a_pod_if_any_term_of_its_affinity_holds() {
    let term = |key: &str, operator: &str, value: &str| json!({ "matchExpressions": [{ "key": key, "operator": operator, "values": [value] }] });
    for (terms, suits) in [
        (json!([term("pool", "In", "gpus")]), true),
        (json!([term("pool", "In", "cpus")]), false),
        (json!([term("pool", "In", "cpus"), term("pool", "Exists", "")]), true),
        (json!([term("pool", "NotIn", "gpus")]), false),
        (json!([term("zone", "NotIn", "a")]), true),
        (json!([term("pool", "DoesNotExist", "")]), false),
    ] {
        let affinity =
            json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } });
        let pod = pod("a", 1, "1", json!({ "spec": { "affinity": { "nodeAffinity": affinity } } }));
        assert_eq!(nodes::suits(&node("n1", 1, "True"), &pod), suits, "{terms}");
    }
}
