//! `plan`, beyond the field cases.

use std::fs;

use provreq_api::{classes::BEST_EFFORT_ATOMIC_SCALE_UP, manifest};
use serde_json::json;

use super::codes;
use crate::support::{
    case,
    program::{plugin, run},
    shared,
};

fn field(name: &str) -> String {
    fs::read_to_string(case(&format!("field/{name}.yaml"))).unwrap()
}

#[test]
fn with_a_class_any_known_workload_is_planned_and_not_printed() {
    let pod = json!({ "spec": { "containers": [{ "name": "c", "image": "i" }] } });
    let role = json!({ "template": pod });
    let ray = json!({ "headGroupSpec": role });
    for (api_version, kind, spec) in [
        ("v1", "Pod", pod["spec"].clone()),
        ("batch/v1", "Job", role.clone()),
        ("apps/v1", "Deployment", role.clone()),
        ("apps/v1", "StatefulSet", role.clone()),
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            json!({ "replicatedJobs": [{ "name": "a", "template": { "spec": role } }] }),
        ),
        ("ray.io/v1", "RayCluster", ray.clone()),
        ("ray.io/v1", "RayJob", json!({ "rayClusterSpec": ray })),
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            json!({ "pytorchReplicaSpecs": { "Worker": role } }),
        ),
        (
            "kubeflow.org/v2beta1",
            "MPIJob",
            json!({ "mpiReplicaSpecs": { "Launcher": role, "Worker": role } }),
        ),
    ] {
        let written = json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "w" }, "spec": spec });
        let planned = run(&mut plugin("plan --class atomic -f -"), written.to_string());
        assert_eq!(planned.stderr, "", "{kind}");
        let mut objects = planned.objects();
        let request = objects.pop().unwrap();
        assert_eq!(request["metadata"]["name"], "w-1");
        assert_eq!(
            request["spec"]["provisioningClassName"],
            BEST_EFFORT_ATOMIC_SCALE_UP
        );
        assert!(
            objects.iter().all(|object| object["kind"] == "PodTemplate"),
            "{kind}"
        );
        assert_eq!(
            run(&mut plugin("validate -f -"), planned.stdout).stderr,
            "",
            "{kind}"
        );
    }
}

#[test]
fn with_a_class_the_requests_are_those_that_run_would_make() {
    let mut mpi_job = crate::operators::workload("mpi-two-keys");
    let counts = |arguments: &str, workload: &serde_json::Value| {
        let planned = run(
            &mut plugin(&format!("plan -f - {arguments}")),
            workload.to_string(),
        );
        let mut requests = planned.objects();
        requests.retain(|object| object["kind"] == "ProvisioningRequest");
        let sets = requests
            .iter()
            .map(|request| request["spec"]["podSets"].as_array().unwrap());
        json!(
            sets.map(|sets| sets.iter().map(|set| &set["count"]).collect::<Vec<_>>())
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(counts("--class atomic", &mpi_job), json!([[4]]));
    assert_eq!(counts("--class check", &mpi_job), json!([[1, 4]]));
    assert_eq!(
        counts("--class check --managed-resource nvidia.com/gpu", &mpi_job),
        json!([[4]])
    );
    let workers = &mut mpi_job["spec"]["mpiReplicaSpecs"]["Worker"]["template"]["spec"];
    workers["containers"][0]["resources"] = json!({ "requests": { "cpu": "1" } });
    assert_eq!(counts("--class atomic", &mpi_job), json!([[1], [4]]));
}

#[test]
fn admitted_counts_are_used_and_what_is_missing_is_named() {
    let admitted = field("plan-ignores-admission")
        .replace("count: 2\n      flavors", "count: 1\n      flavors");
    assert_eq!(
        run(&mut plugin("plan -f -"), &admitted).objects()[1]["spec"]["podSets"][0]["count"],
        1
    );

    let named = field("plan-check-name");
    let documents = manifest::read("f", named.as_bytes()).unwrap();
    let other = |index: usize| {
        documents[index]
            .value()
            .to_string()
            .replace("nvidia", "google")
            .replace("gpu", "tpu")
    };
    let two_of_each = format!("{named}---\n{}\n---\n{}", other(0), other(1));
    let conflicting = admitted.replace(
        "restartPolicy: Never",
        "nodeSelector: {example.com/pool: small}",
    );
    for (arguments, input, code, expected) in [
        (
            "",
            admitted.replace("name: big", "name: other"),
            0,
            "unknown-reference",
        ),
        ("", conflicting, 1, "flavor-mismatch"),
        ("", format!("{named}---\n{}", other(0)), 0, ""),
        ("", two_of_each.clone(), 1, "missing-config"),
        ("--check tpu-capacity", two_of_each.clone(), 0, "no-request"),
        (
            "--check tpu-capacty",
            two_of_each,
            1,
            "unknown-reference missing-config",
        ),
        ("--check gpu-capacty", named.clone(), 0, "unknown-reference"),
        ("--check any-name", admitted.clone(), 0, ""),
        (
            "",
            named.replace("name: gpus}", "name: gpu}"),
            1,
            "missing-config",
        ),
        (
            "",
            field("check-names-no-config").replace("name: gpu}", "name: gpus}"),
            1,
            "no-objects",
        ),
        (
            "",
            field("parameter-on-pod-template"),
            0,
            "misplaced-annotation",
        ),
        (
            "--class check-capacity",
            field("plan-job"),
            0,
            "queued-with-request misspelt-class",
        ),
        (
            "",
            [field("plan-job"), field("consumer-none")].join("---\n"),
            1,
            "unplannable",
        ),
    ] {
        let found = run(&mut plugin(&format!("plan -f - {arguments}")), input);
        assert_eq!(
            (found.code, &*codes(&found.stderr)),
            (code, expected),
            "{}",
            found.stderr
        );
        assert!(code == 0 || found.stdout.is_empty());
    }
}

#[test]
fn a_workload_keeps_its_own_namespace_and_another_on_the_command_line_gets_a_warning() {
    for (namespace, expected) in [("lab", ""), ("prod", "other-namespace")] {
        let found = run(
            &mut plugin(&format!("plan -f - -n {namespace}")),
            field("plan-job"),
        );
        assert_eq!(
            (found.code, &*codes(&found.stderr)),
            (0, expected),
            "{}",
            found.stderr
        );
        assert_eq!(found.objects()[1]["metadata"]["namespace"], "lab");
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn kubectl_applies_the_plan() {
    let cluster = shared().cluster().await;
    let arguments = format!(
        "plan -f - --class queued-provisioning.gke.io -n {}",
        cluster.namespace
    );
    let planned = run(
        &mut plugin(&arguments),
        field("plan-job").replace("  namespace: lab\n", ""),
    );
    let applied = shared()
        .kubectl(&["apply", "-f", "-", "-o", "name"], &planned.stdout)
        .unwrap();
    assert_eq!(
        applied,
        "podtemplate/ppt-train-1-main\nprovisioningrequest.autoscaling.x-k8s.io/train-1\n"
    );
    assert_eq!(
        cluster
            .requests()
            .get("train-1")
            .await
            .unwrap()
            .parameter("maxRunDurationSeconds"),
        Some("7200")
    );
}
