//! Kubeflow's TrainJob, whose templates are in a runtime. Trainer makes a JobSet of the two.

use serde_json::{Value, json};

use super::{
    batch::JOB_SET,
    runtime_patches::{MANAGER, OLDER_PATCHES, jobs_of},
};
use crate::{
    inventory::{self, items, members, text},
    kinds::{error::WorkloadError, field::Field, kind::Kind},
};

pub(crate) const GROUP: &str = "trainer.kubeflow.org";
const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The name of the training container, and under MPI also of the workers' replicated job.
const NODE: &str = "node";

pub(super) const TRAIN_JOB: Kind = Kind {
    versions: &["v1alpha1"],
    runs_as: Some(&JOB_SET),
    read_pod_sets: |_, root| Err(missing_runtime(root.value)),
    ..Kind::new(GROUP, "TrainJob").ends_with(&["Complete"], &["Failed"])
};

/// Whether this is the runtime that the TrainJob names.
pub fn is_runtime_of(train_job: &Value, runtime: &Value) -> bool {
    let (kind, name) = reference(train_job);
    inventory::type_of(runtime) == (GROUP, kind)
        && inventory::name(runtime) == name
        && inventory::is_in(runtime, inventory::namespace(train_job))
}

/// The kind and the name of its runtime.
pub(crate) fn reference(train_job: &Value) -> (&str, &str) {
    let reference = &train_job["spec"]["runtimeRef"];
    (
        reference["kind"]
            .as_str()
            .unwrap_or("ClusterTrainingRuntime"),
        text(&reference["name"]),
    )
}

fn missing_runtime(train_job: &Value) -> WorkloadError {
    let (kind, name) = reference(train_job);
    WorkloadError::NeedsRuntime {
        kind: kind.into(),
        name: name.into(),
    }
}

/// The JobSet that Trainer makes, as far as that decides which nodes its pods need.
///
/// # Errors
///
/// If the runtime is not the one that the TrainJob names, or either is malformed.
pub fn job_set_of(train_job: &Value, runtime: &Value) -> Result<Value, WorkloadError> {
    if !is_runtime_of(train_job, runtime) {
        return Err(missing_runtime(train_job));
    }
    let trainer = Field::root(train_job).descend("spec.trainer");
    let nodes = trainer.get("numNodes").count()?;
    let policy = &runtime["spec"]["mlPolicy"];
    let is_mpi = policy["mpi"].is_object();
    let launcher_is_node = policy["mpi"]["runLauncherAsNode"] == true;

    let mut spec = Field::root(runtime)
        .descend("spec.template.spec")
        .object()?
        .value
        .clone();
    for job in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
        Field::root(job)
            .descend("template.spec.template.spec")
            .object()?;
        let is_trainer = job["template"]["metadata"]["labels"][STEP_LABEL] == "trainer";
        let is_mpi_worker = is_mpi && job["name"] == NODE;
        let count = match nodes {
            Some(nodes) if is_mpi_worker && launcher_is_node => Some((nodes - 1).max(1).into()),
            Some(nodes) if is_mpi_worker || (is_trainer && !is_mpi) => Some(nodes.into()),
            _ if is_trainer && policy.is_object() => Some(policy["numNodes"].as_i64().unwrap_or(1)),
            _ => None,
        };
        if let Some(count) = count {
            merge(
                job,
                &json!({ "replicas": 1, "template": { "spec": { "parallelism": count, "completions": count } } }),
            );
        }
        let patches = patches_for(train_job, text(&job["name"]));
        let template = &mut job["template"]["spec"]["template"];
        for patch in &patches {
            merge(template, patch);
        }
        let containers = template["spec"]["containers"]
            .as_array_mut()
            .into_iter()
            .flatten();
        for container in containers.filter(|container| container["name"] == NODE) {
            if is_trainer || (is_mpi_worker && launcher_is_node) {
                merge(
                    container,
                    &json!({ "resources": trainer.value["resourcesPerNode"] }),
                );
            }
            if is_trainer {
                merge(container, &json!({ "image": trainer.value["image"] }));
            }
        }
    }
    spec["suspend"] = train_job["spec"]["suspend"].clone();
    let own = &train_job["metadata"];
    let metadata = json!({ "name": own["name"], "namespace": own["namespace"], "annotations": own["annotations"] });
    let mut job_set =
        json!({ "apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": JOB_SET.name, "spec": spec });
    merge(&mut job_set, &json!({ "metadata": metadata }));
    job_set["status"] = status_as_job_set(&train_job["status"]);
    Ok(job_set)
}

/// The TrainJob's status in a JobSet's terms. The real JobSet's would not do, since Trainer deletes it at the deadline.
fn status_as_job_set(status: &Value) -> Value {
    let mut conditions = items(&status["conditions"]).to_vec();
    for condition in &mut conditions {
        if condition["type"] == "Complete" {
            condition["type"] = json!("Completed");
        }
    }
    json!({ "conditions": conditions, "replicatedJobsStatus": status["jobsStatus"] })
}

/// The TrainJob's patches to the pod template of one replicated job, in the order in which they apply.
fn patches_for(train_job: &Value, job: &str) -> Vec<Value> {
    let spec = &train_job["spec"];
    let [spec_overrides, template_overrides] = OLDER_PATCHES;
    let mut patches = Vec::new();
    for pod in items(&spec[spec_overrides]) {
        if targets(pod, job) {
            patches.push(scheduling_patch(&Value::Null, pod));
        }
    }
    for template in items(&spec[template_overrides]) {
        if targets(template, job) {
            patches.push(scheduling_patch(
                &template["metadata"]["labels"],
                &template["spec"],
            ));
        }
    }
    for entry in items(&spec["runtimePatches"]) {
        // Attaching wrote this entry, and the pod sets have to be the same with or without it.
        if entry["manager"] == MANAGER {
            continue;
        }
        for job_patch in jobs_of(entry) {
            if job_patch["name"] == job {
                let template = &job_patch["template"]["spec"]["template"];
                patches.push(scheduling_patch(
                    &template["metadata"]["labels"],
                    &template["spec"],
                ));
            }
        }
    }
    patches
}

/// Whether one of the older overrides applies to this replicated job.
fn targets(pod_override: &Value, job: &str) -> bool {
    let targets = items(&pod_override["targetJobs"]);
    targets.iter().any(|target| target["name"] == job)
}

/// A patch with only the fields that decide which nodes a pod can use.
fn scheduling_patch(labels: &Value, pod: &Value) -> Value {
    json!({
        "metadata": { "labels": labels },
        "spec": {
            "nodeSelector": pod["nodeSelector"],
            "affinity": pod["affinity"],
            "tolerations": pod["tolerations"],
        },
    })
}

/// Unlike in a merge patch, a null changes nothing.
fn merge(into: &mut Value, patch: &Value) {
    for (key, value) in members(patch).filter(|(_, value)| !value.is_null()) {
        if !into.is_object() {
            *into = json!({});
        }
        match value {
            Value::Object(_) => merge(&mut into[key], value),
            _ => into[key] = value.clone(),
        }
    }
}
