//! Buffers as Karpenter and Cluster Autoscaler were recorded leaving them, beside what the nodes showed.

use std::fs;

use provreq_api::buffer::{SizeRule, v1beta1::CapacityBuffer};
use provreq_workload::explain::{
    Code,
    inspect::{Dump, Query, Report},
};
use serde_json::Value;

use crate::support::root;

const KARPENTER: &str = "statuses";
const CLUSTER_AUTOSCALER: &str = "statuses-cluster-autoscaler";

fn lines(file: &str) -> Vec<Value> {
    let text =
        fs::read_to_string(root().join(format!("../shared/karpenter/{file}.jsonl"))).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn explain(line: &Value) -> Report {
    let objects = line["objects"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&line["buffer"]])
        .cloned();
    let query: Query = format!(
        "buffer/{}",
        line["buffer"]["metadata"]["name"].as_str().unwrap()
    )
    .parse()
    .unwrap();
    Dump::new(objects)
        .explain(&query, jiff::Timestamp::now())
        .remove(0)
}

#[test]
fn no_line_is_read_with_a_false_claim() {
    for file in [KARPENTER, CLUSTER_AUTOSCALER] {
        for line in lines(file) {
            let report = explain(&line);
            let said = format!("{}: {report}", line["name"]);
            println!("{said}");
            let lead = &report.findings[0];
            let is_faulty = matches!(lead.code, Code::BadSpec | Code::MissingTemplate);
            assert_eq!(
                [is_faulty, report.phase == "NotReady"],
                [line["truth"] == "bad-spec"; 2],
                "{said}"
            );
            assert_eq!(report.phase == "Empty", line["truth"] == "empty", "{said}");
            assert!(
                lead.code != Code::InEffect
                    || report.phase == "Empty"
                    || lead.message.contains("does not mean that the room exists"),
                "{said}"
            );
            assert!(
                report
                    .findings
                    .iter()
                    .all(|found| found.to_string().len() < 700),
                "{said}"
            );
            if line["truth"] != "cannot-fit" {
                // Without nodes, nothing shows that room has come since Cluster Autoscaler's last refusal.
                let is_refused = report
                    .findings
                    .iter()
                    .any(|found| found.code == Code::NoCapacity);
                assert!(
                    !is_refused
                        || (file == CLUSTER_AUTOSCALER
                            && lead.fix.starts_with("unless room has been freed")),
                    "{said}"
                );
                assert!(
                    report.phase != "NoRoom" && lead.code != Code::UncountedAccelerator,
                    "{said}"
                );
            }
            if line["truth"] == "room-exists" {
                assert!(
                    report
                        .findings
                        .iter()
                        .all(|found| found.code != Code::BadSpec),
                    "{said}"
                );
            }
        }
    }
}

#[test]
fn what_can_be_told_is_told() {
    for (file, name, phase, present, absent) in [
        (
            KARPENTER,
            "needs-nodes",
            "Requested",
            "adding nodes",
            "cannot",
        ),
        (
            KARPENTER,
            "launching-says-fits",
            "Requested",
            "only launching",
            "--capacity",
        ),
        (
            KARPENTER,
            "resized-stale",
            "OutOfDate",
            "earlier version",
            "All 8",
        ),
        (
            KARPENTER,
            "consumed-at-limit",
            "NoRoom",
            "NodePool=steal-1",
            "twolim-1",
        ),
        (
            KARPENTER,
            "never-fits-cpu",
            "NoRoom",
            "no instance type has enough",
            "exceed limits",
        ),
        (
            KARPENTER,
            "resource-claims",
            "NoRoom",
            "Dynamic Resource Allocation",
            "Failed to",
        ),
        (
            KARPENTER,
            "freed",
            "Requested",
            "does not mean",
            "exceed limits",
        ),
        (
            KARPENTER,
            "gpu-in-limits-only",
            "Requested",
            "nvidia.com/gpu only under limits",
            "--capacity",
        ),
        (
            KARPENTER,
            "no-nodepool",
            "Resolved",
            "NodePool",
            "--capacity",
        ),
        (
            KARPENTER,
            "gate-off",
            "Unnoticed",
            "--capacity-buffer-controller-enabled, or that Karpenter",
            "cannot",
        ),
        (
            CLUSTER_AUTOSCALER,
            "never-fits-200",
            "Requested",
            "1 Insufficient cpu, 1 max node group size reached\"",
            "Karpenter",
        ),
        (
            CLUSTER_AUTOSCALER,
            "gpu-in-limits-only",
            "Requested",
            "scale-up: 1 Insufficient nvidia.com/gpu\"",
            "Karpenter",
        ),
    ] {
        let report = explain(
            &lines(file)
                .into_iter()
                .find(|line| line["name"] == name)
                .unwrap(),
        );
        let said = report.to_string();
        assert!(
            report.phase == phase && said.contains(present) && !said.contains(absent),
            "{name}: {said}"
        );
    }
}

#[test]
fn karpenters_size_rule_gives_each_size_that_it_wrote() {
    let mut compared = 0;
    for line in lines(KARPENTER)
        .iter()
        .filter(|line| line["truth"] != "bad-spec")
    {
        let buffer: CapacityBuffer = serde_json::from_value(line["buffer"].clone()).unwrap();
        let Some(size) = buffer.status.as_ref().and_then(|status| status.replicas) else {
            continue;
        };
        let spec = &line["buffer"]["spec"];
        let name = spec.get("podTemplateRef").unwrap_or(&spec["scalableRef"])["name"].clone();
        let source = line["objects"]
            .as_array()
            .unwrap()
            .iter()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap();
        let pod = serde_json::from_value(
            source
                .get("template")
                .unwrap_or(&source["spec"]["template"])["spec"]
                .clone(),
        )
        .unwrap();
        let replicas = serde_json::from_value(source["spec"]["replicas"].clone()).unwrap();
        assert_eq!(
            buffer.size(&pod, replicas, SizeRule::Karpenter),
            Ok(size),
            "{}",
            line["name"]
        );
        compared += 1;
    }
    assert!(compared > 40, "{compared}");
}
