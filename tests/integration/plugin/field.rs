//! The mistakes that people have reported, in `tests/cases/field`.

use std::fs;

use super::{causes, codes};
use crate::support::{
    case,
    program::{example, plugin, run},
};

/// Each file, with the exit code, the codes or causes in order, and some of what is said.
#[rustfmt::skip]
const RESULTS: [(&str, i32, &str, &[&str]); 85] = [
    ("atomic-without-class", 0, "workload-mismatch", &["GKE pins the pods", "provisioning-class-name: best-effort"]),
    ("blocked-by-unready-pods", 0, "admission-blocked", &["until the pods of another workload are ready"]),
    ("buffer-missing-target", 0, "unknown-reference", &["\"website\""]),
    ("check-controller-typo", 0, "bad-spec", &["kueue.x-k8s.io/provisioning-request"]),
    ("check-names-no-config", 0, "missing-config", &[":16: ", "\"gpu\""]),
    ("check-never-active", 0, "cluster-queue-inactive", &["no status for the AdmissionCheck prov", "install it; then restart Kueue"]),
    ("checks-strategy-misspelt", 0, "unknown-field", &[":31: ", "write admissionChecksStrategy"]),
    ("claims-are-unmanaged", 0, "unmanaged-accelerator", &["through a claim", "no request"]),
    ("consumer-differs", 0, "workload-mismatch", &["needs 8 of nvidia.com/gpu", "template 4"]),
    ("consumer-half-annotated", 0, "workload-mismatch", &["absent"]),
    ("consumer-none", 0, "workload-mismatch", &["goes unused"]),
    ("consumer-other-pool", 0, "workload-mismatch", &["pool=l4", "a100"]),
    ("consumer-unknown-request", 0, "unknown-request", &["\"run-b\""]),
    ("control-parameter-on-deployment", 0, "", &[]),
    ("convert-half", 0, "deprecated-version deprecated-version", &["AdmissionCheck", "ClusterQueue", "kueue.x-k8s.io/v1beta2"]),
    ("default-local-queue", 0, "queued-with-request", &["LocalQueue named default", "count: 4"]),
    ("device-class-not-mapped", 0, "workload-invalid", &["configuration lacks a DeviceClass", "gpu.example.com"]),
    ("excluded-resource", 0, "", &[]),
    ("explain-buffer-beside-quota", 0, "no-capacity in-effect", &["max node group size reached"]),
    ("explain-check-capacity", 0, "no-capacity", &["adds no nodes", "best-effort-atomic-scale-up", "noRetry"]),
    ("explain-failed-for-good", 0, "unschedulable-template failed", &["ephemeral volume", "would fail again", "selectors", "resources"]),
    ("explain-failed-pool", 0, "failed", &["pool is full", "raise its maximum", "would fail again"]),
    ("explain-gke-fresh", 0, "in-progress", &["Next   wait\n"]),
    ("explain-gke-missing-template", 0, "missing-template", &["create the templates first"]),
    ("explain-kueue-owned-advice", 0, "booking-expired", &["Kueue retries by itself"]),
    ("explain-misses-request", 0, "in-progress", &["jobset-ring-91d0c-prov-1"]),
    ("explain-named-quota", 0, "capacity-quota no-capacity", &["CapacityQuota batch-cap stops", "can raise its limits"]),
    ("explain-one-undecodable", 1, "in-progress, undecodable", &["lab/fine", "lab/huge", "spec.podSets[0].count"]),
    ("explain-only-buffers", 0, "in-effect", &["shop/spare is Requested"]),
    ("explain-other-kinds", 0, "in-progress", &["jobset-ring-91d0c-prov-1"]),
    ("explain-other-pools-quota", 0, "no-capacity", &["max node group size reached"]),
    ("explain-pod-beside-quota", 0, "no-capacity not-scheduled", &["max node group size reached"]),
    ("explain-pod-under-quota", 0, "capacity-quota not-scheduled", &["CapacityQuota batch-cap stops"]),
    ("explain-stuck-accepted", 0, "in-progress", &["auto-pool-1 in zone-a", "is gone", "ValidUntilSeconds"]),
    ("explain-unset-namespace", 0, "autoscaler-not-enabled", &[]),
    ("explain-workload-pending", 0, "no-request", &["it has quota", "a policy forbids this image"]),
    ("explain-workload-rejected", 0, "retries-exhausted", &["deactivated", "reached its largest size", "kubectl delete workload"]),
    ("flag-on-no-status", 0, "autoscaler-not-enabled", &["--enable-provisioning-requests", "1.33.6, 1.34.5 and 1.35.2", "--kube-api-content-type=application/json"]),
    ("gke-anti-affinity", 0, "unsupported-on-gke", &["too few nodes"]),
    ("gke-unschedulable-template", 0, "unschedulable-template", &["ephemeral volume \"scratch\""]),
    ("group-lacks-replacements", 0, "pods-not-created", &["waits for their replacements"]),
    ("half-booked", 0, "no-capacity", &["ml/train-launcher-1 has been waiting", "only 1 of its provision's 2"]),
    ("karpenter-buffer-group", 0, "", &[]),
    ("karpenter-buffer-state", 0, "in-progress", &["Karpenter is adding nodes", "3/5"]),
    ("karpenter-unnoticed", 0, "autoscaler-not-enabled", &["check that Karpenter runs with the feature gate CapacityBuffer"]),
    ("kueue-v1beta1-gone", 0, "deprecated-version deprecated-version deprecated-version deprecated-version deprecated-version", &["Kueue 0.20 no longer serves"]),
    ("lender-queue", 0, "", &[]),
    ("limit-range-uncovered", 0, "resource-not-covered", &["ephemeral-storage", "the LimitRange \"defaults\""]),
    ("multikueue-manager", 0, "other-check-pending", &["no worker cluster", "east, west", "its request are"]),
    ("on-flavors-typo", 0, "unknown-reference", &["onFlavors", "\"a100-flex\""]),
    ("only-one-flavor-fits", 0, "", &["pool: a100"]),
    ("parameter-annotation-value", 0, "bad-parameter", &["\"12h\""]),
    ("parameter-on-pod-template", 0, "misplaced-annotation", &["the JobSet itself"]),
    ("pinned-to-queued-nodes", 0, "workload-mismatch", &["selector for queued nodes", "make the pod again"]),
    ("plan-bad-quantity", 1, "invalid", &["limits.memory", "\"16GB\" is not a quantity"]),
    ("plan-check-name", 0, "", &["name: train-gpu-capacity-1\n"]),
    ("plan-check-of-queue", 0, "", &["name: fit-tpu-check-1\n"]),
    ("plan-class-cpu-head", 0, "", &["count: 4"]),
    ("plan-cronjob", 0, "", &["count: 4", "pool: a100", "name: train-prov-1\n"]),
    ("plan-deployment-under-kueue", 0, "depends-on-admission", &["each pod by itself", "count: 1", "embed-3-prov-1"]),
    ("plan-flavor-of-queue", 0, "", &["example.com/pool: queued-h100", "key: cloud.google.com/gke-queued"]),
    ("plan-ignores-admission", 0, "", &["example.com/pool: big", "key: example.com/dedicated"]),
    ("plan-job", 0, "", &["count: 3", "maxRunDurationSeconds: \"7200\""]),
    ("plan-lws", 0, "outlives-booking", &["count: 3", "nvidia.com/gpu: \"8\"", "name: chat-1"]),
    ("plan-no-lints", 0, "unsupported-on-gke", &["podSetMergePolicy"]),
    ("plan-pod-group", 0, "", &["count: 3", "name: trio-prov-1\n"]),
    ("plan-rayservice", 0, "", &["count: 2"]),
    ("plan-skips-unknown-kind", 0, "skipped-workload", &["Bundle"]),
    ("plan-trainjob", 0, "", &["count: 4", "nvidia.com/gpu: \"8\""]),
    ("plan-volcano", 0, "", &["count: 4", "name: ppt-train-1-worker"]),
    ("queue-label-missing", 0, "misplaced-annotation", &["only from a label"]),
    ("queue-label-on-pods", 0, "queued-with-request", &["may queue each pod", "a second time"]),
    ("queue-multikueue", 0, "bad-spec", &["inactive"]),
    ("queue-old-checks-field", 0, "unknown-field", &["admissionChecksStrategy"]),
    ("queue-wiring", 0, "unknown-reference", &["\"prov-gpu\""]),
    ("quota-resource-name", 0, "bad-spec", &["requests.cpu", "write cpu"]),
    ("ray-refused-by-kueue", 0, "workload-invalid", &["not marked as an elastic job"]),
    ("run-duration", 0, "bad-parameter", &["seven days"]),
    ("same-check-twice", 0, "", &["name: train-prov-1\n"]),
    ("shell-text", 0, "failed", &["kubectl describe 'podtemplate/ppt-a $(echo INJECTED) --all' -n ml"]),
    ("template-malformed", 1, "unknown-field", &[":7: error[unknown-field]: spec: "]),
    ("template-order-gke", 0, "", &[]),
    ("topology-has-no-nodes", 0, "topology-pending", &["no provisioning check, so nothing buys nodes"]),
    ("unmanaged-accelerator", 0, "unmanaged-accelerator", &["google.com/tpu", "no request"]),
    ("wrong-group", 1, "unknown-kind", &["in the group autoscaling.x-k8s.io"]),
];

#[test]
fn each_gives_its_stated_result_from_the_plugin_and_from_the_example() {
    // The other three have tests of their own.
    assert_eq!(
        fs::read_dir(case("field")).unwrap().count(),
        RESULTS.len() + 3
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
        let unwrapped = said.split_whitespace().collect::<Vec<_>>().join(" ");
        for words in words {
            assert!(
                said.contains(words) || unwrapped.contains(words),
                "{name} lacks {words:?}: {said}"
            );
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

/// Kueue may leave its message on a Workload after the queue has changed.
#[test]
fn what_the_queues_show_goes_before_an_older_message_on_the_workload() {
    let input = fs::read_to_string(case("field/check-never-active.yaml")).unwrap();
    let just_now = format!("{:.0}", jiff::Timestamp::now());
    let active_since = |time: &str| {
        let line = input.lines().find(|line| line.contains("{type: Active"));
        let active = format!("  - {{type: Active, status: 'True', lastTransitionTime: '{time}'}}");
        input.replace(line.unwrap(), &active)
    };
    for (queues, expected) in [
        (input.clone(), "cluster-queue-inactive"),
        (active_since(&just_now), "in-progress"),
        (active_since("2026-03-02T09:00:00Z"), "kueue-not-acting"),
    ] {
        for message in [
            "LocalQueue gpu doesn't exist",
            "LocalQueue gpu is inactive",
            "ClusterQueue gpus doesn't exist",
            "ClusterQueue gpus is inactive",
        ] {
            let dump = queues.replace("ClusterQueue gpus is inactive", message);
            let reports = run(&mut plugin("explain job/train -o json -f -"), dump).lines();
            assert_eq!(causes(&reports[0]), expected, "{message}");
        }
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

#[test]
fn get_does_not_show_a_booking_that_is_over_as_provisioned() {
    let table = run(
        &mut plugin("get -f tests/cases/field/booking-over-unmarked.yaml"),
        "",
    )
    .stdout;
    assert!(
        table.contains("BookingExpired") && !table.contains("Provisioned"),
        "{table}"
    );
}
