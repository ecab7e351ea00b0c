//! The mistakes that people have reported, in `tests/cases/field`.

use std::fs;

use super::{causes, codes};
use crate::support::{
    case,
    program::{example, plugin, run},
};

/// Each file, with the exit code, the codes or causes in order, and some of what is said.
#[rustfmt::skip]
const RESULTS: [(&str, i32, &str, &[&str]); 57] = [
    ("buffer-missing-target", 0, "missing-scalable", &["\"website\""]),
    ("check-controller-typo", 0, "misspelt-controller", &["kueue.x-k8s.io/provisioning-request"]),
    ("check-names-no-config", 0, "missing-config", &[":16: ", "\"gpu\""]),
    ("consumer-differs", 0, "pods-exceed-request", &["needs 8 of nvidia.com/gpu", "template 4"]),
    ("consumer-half-annotated", 0, "class-annotation", &["absent"]),
    ("consumer-none", 0, "unused-request", &["goes unused"]),
    ("consumer-other-pool", 0, "other-nodes", &["pool=l4", "a100"]),
    ("consumer-unknown-request", 0, "unknown-request", &["\"run-b\""]),
    ("control-parameter-on-deployment", 0, "", &[]),
    ("convert-half", 0, "not-converted not-converted", &["AdmissionCheck", "ClusterQueue", "kueue.x-k8s.io/v1beta2"]),
    ("explain-check-capacity", 0, "still-retrying", &["adds no nodes", "best-effort-atomic-scale-up", "noRetry"]),
    ("explain-failed-for-good", 0, "unschedulable-template failed", &["ephemeral volume", "would fail again", "selectors", "resources"]),
    ("explain-failed-pool", 0, "failed", &["pool is full", "raise its maximum, and only then"]),
    ("explain-gke-fresh", 0, "in-progress", &["; wait\n"]),
    ("explain-gke-missing-template", 0, "missing-template", &["create the templates first"]),
    ("explain-kueue-owned-advice", 0, "booking-expired", &["Kueue retries by itself"]),
    ("explain-misses-request", 0, "in-progress", &["jobset-ring-91d0c-prov-1"]),
    ("explain-named-quota", 0, "capacity-quota still-retrying", &["CapacityQuota batch-cap stops", "raise its limits"]),
    ("explain-one-undecodable", 1, "in-progress, undecodable", &["lab/fine", "lab/huge", "spec.podSets[0].count"]),
    ("explain-only-buffers", 0, "in-effect", &["shop/spare is Requested"]),
    ("explain-other-kinds", 0, "in-progress", &["jobset-ring-91d0c-prov-1"]),
    ("explain-pod-under-quota", 0, "capacity-quota not-scheduled", &["CapacityQuota batch-cap stops"]),
    ("explain-stuck-accepted", 0, "in-progress", &["auto-pool-1 in zone-a", "is gone", "ValidUntilSeconds"]),
    ("explain-unset-namespace", 0, "autoscaler-not-enabled", &[]),
    ("explain-workload-pending", 0, "no-request", &["it has quota", "a policy forbids this image"]),
    ("explain-workload-rejected", 0, "retries-exhausted", &["deactivated", "reached its largest size", "spec.active to true"]),
    ("gke-anti-affinity", 0, "ignored-anti-affinity", &["too few nodes"]),
    ("gke-unschedulable-template", 0, "unschedulable-template", &["ephemeral volume \"scratch\""]),
    ("karpenter-buffer-group", 0, "", &[]),
    ("karpenter-buffer-state", 0, "in-progress", &["Karpenter is adding nodes", "3/5"]),
    ("karpenter-unnoticed", 0, "autoscaler-not-enabled", &["check that Karpenter runs with the feature gate CapacityBuffer"]),
    ("parameter-annotation-value", 0, "bad-parameter", &["\"12h\""]),
    ("parameter-on-pod-template", 0, "misplaced-parameter", &["the JobSet itself"]),
    ("plan-bad-quantity", 1, "invalid", &["limits.memory", "\"16GB\" is not a quantity"]),
    ("plan-check-name", 0, "", &["name: train-gpu-capacity-1\n"]),
    ("plan-check-of-queue", 0, "", &["name: fit-tpu-check-1\n"]),
    ("plan-class-cpu-head", 0, "", &["count: 4"]),
    ("plan-deployment-under-kueue", 0, "admitted-in-parts", &["each pod by itself", "count: 1", "embed-3-prov-1"]),
    ("plan-flavor-of-queue", 0, "", &["example.com/pool: queued-h100", "key: cloud.google.com/gke-queued"]),
    ("plan-ignores-admission", 0, "", &["example.com/pool: big", "key: example.com/dedicated"]),
    ("plan-job", 0, "", &["count: 3", "maxRunDurationSeconds: \"7200\""]),
    ("plan-lws", 0, "outlives-booking", &["count: 3", "nvidia.com/gpu: \"8\"", "name: chat-1"]),
    ("plan-no-lints", 0, "multiple-pod-sets", &["podSetMergePolicy"]),
    ("plan-pod-group", 0, "", &["count: 3", "name: trio-prov-1\n"]),
    ("plan-rayservice", 0, "", &["count: 2"]),
    ("plan-skips-unknown-kind", 0, "skipped-workload", &["Bundle"]),
    ("plan-trainjob", 0, "", &["count: 4", "nvidia.com/gpu: \"8\""]),
    ("queue-label-missing", 0, "misplaced-queue-name", &["only from a label"]),
    ("queue-multikueue", 0, "conflicting-checks", &["inactive"]),
    ("queue-old-checks-field", 0, "old-checks-field", &["admissionChecksStrategy"]),
    ("queue-wiring", 0, "unknown-reference", &["\"prov-gpu\""]),
    ("quota-resource-name", 0, "unknown-resource", &["requests.cpu", "write cpu"]),
    ("run-duration", 0, "bad-parameter", &["seven days"]),
    ("template-malformed", 1, "unknown-field", &[":7: error[unknown-field]: spec: "]),
    ("template-order-gke", 0, "", &[]),
    ("unmanaged-accelerator", 0, "unmanaged-accelerator", &["google.com/tpu", "no request"]),
    ("wrong-group", 1, "unknown-kind", &["in the group autoscaling.x-k8s.io"]),
];

#[test]
fn each_gives_its_stated_result_from_the_plugin_and_from_the_example() {
    // The other two have tests of their own.
    assert_eq!(
        fs::read_dir(case("field")).unwrap().count(),
        RESULTS.len() + 2
    );
    for (name, code, expected, words) in RESULTS {
        let input = fs::read_to_string(case(&format!("field/{name}.yaml"))).unwrap();
        let input = input.replace("\"NOW\"", &format!("\"{:.0}\"", jiff::Timestamp::now()));
        let is_it = |command: &&str| {
            name.starts_with(command) || input.starts_with(&format!("# kubectl provreq {command}"))
        };
        let command = ["explain", "plan", "convert"]
            .into_iter()
            .find(is_it)
            .unwrap_or("validate");
        // The first line gives the command.
        let given = input.strip_prefix(&format!("# kubectl provreq {command}"));
        let subject = given
            .and_then(|rest| rest.split("-f ").next())
            .unwrap_or_default();
        let found = run(&mut plugin(&format!("{command} {subject} -f -")), &input);
        let said = format!("{}{}", found.stdout, found.stderr);

        let (listed, file_flag) = if command == "explain" {
            let reports = run(
                &mut plugin(&format!("explain {subject} -o json -f -")),
                &input,
            )
            .lines();
            (
                reports.iter().map(causes).collect::<Vec<_>>().join(", "),
                "--file",
            )
        } else {
            (codes(&found.stderr), "")
        };
        assert_eq!((found.code, &*listed), (code, expected), "{name}: {said}");
        for words in words {
            assert!(said.contains(words), "{name} lacks {words:?}: {said}");
        }

        // The examples plan only from a config, and explain a buffer only by its name.
        if subject.contains("--class") || name == "explain-only-buffers" {
            continue;
        }
        let from_example = run(
            &mut example(&format!("{command} {subject} {file_flag} -")),
            &input,
        );
        assert_eq!(
            (from_example.code, &from_example.stderr),
            (code, &found.stderr),
            "{name}"
        );
        // The first line may have an age in seconds.
        assert!(
            from_example
                .stdout
                .lines()
                .skip(1)
                .eq(found.stdout.lines().skip(1)),
            "{name}"
        );
    }
}

#[test]
fn get_shows_tpus_after_the_columns_that_it_always_has() {
    let table = run(&mut plugin("get -f tests/cases/field/get-tpus.yaml"), "").stdout;
    let last_cells: Vec<_> = table
        .lines()
        .map(|line| line.split_whitespace().rev().take(2).collect::<Vec<_>>())
        .collect();
    assert_eq!(last_cells, [["TPUS", "LEFT"], ["16", "-"]]);
}

#[test]
fn a_kustomization_in_a_folder_is_skipped_with_a_hint() {
    let found = run(
        &mut plugin("validate -f tests/cases/field/kustomize-folder"),
        "",
    );
    assert!(
        found.code == 0 && found.stderr.contains("kubectl kustomize"),
        "{}",
        found.stderr
    );
}
