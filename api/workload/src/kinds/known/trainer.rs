//! Kubeflow's TrainJob, whose templates are in a runtime. Trainer makes a JobSet of the two.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::batch::JOB_SET;
use crate::{
    inventory::{self, items, members, text},
    kinds::{PodUpdates, attachment::RECORD, error::WorkloadError, field::Field, kind::Kind},
};

pub(crate) const GROUP: &str = "trainer.kubeflow.org";
const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The name of the training container, and under MPI also of the workers' replicated job.
const NODE: &str = "node";
/// The key of our entry among a TrainJob's `runtimePatches`.
const MANAGER: &str = "provreq/attached";
/// The key of the entry, and of its one annotation, that takes the place of ours in a TrainJob that exists. Trainer can
/// never again update a JobSet whose templates have lost all of their metadata.
const DETACHED: &str = "provreq/detached";
/// The records in our entry's templates. The second is for a TrainJob whose `runtimePatches` were an empty list.
const RECORDS: [&str; 2] = ["{}", r#"{"wasEmpty":true}"#];
const JOBS: &str = "/trainingRuntimeSpec/template/spec/replicatedJobs";
const ANNOTATIONS: &str = "/template/spec/template/metadata/annotations";
/// What `runtimePatches` has replaced.
const OLDER_PATCHES: [&str; 2] = ["podSpecOverrides", "podTemplateOverrides"];

pub(super) const TRAIN_JOB: Kind = Kind {
    versions: &["v1alpha1"],
    runs_as: Some(&JOB_SET),
    slots: |_, root| Err(missing_runtime(root.value)),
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

/// The TrainJob's own end counts, since at its deadline Trainer deletes the JobSet.
fn status_as_job_set(status: &Value) -> Value {
    let mut conditions = items(&status["conditions"]).to_vec();
    for condition in conditions.iter_mut().filter(|it| it["type"] == "Complete") {
        condition["type"] = json!("Completed");
    }
    json!({ "conditions": conditions, "replicatedJobsStatus": status["jobsStatus"] })
}

/// What the TrainJob changes in the pods of one replicated job, of the fields that choose their nodes.
fn patches_for(train_job: &Value, job: &str) -> Vec<Value> {
    let spec = &train_job["spec"];
    let is_for_it = |patch: &&Value| {
        items(&patch["targetJobs"])
            .iter()
            .any(|target| target["name"] == job)
    };
    let [of_specs, of_templates] =
        OLDER_PATCHES.map(|key| items(&spec[key]).iter().filter(is_for_it));
    let current = items(&spec["runtimePatches"])
        .iter()
        .filter(|patch| patch["manager"] != MANAGER);
    let current = current
        .flat_map(jobs_of)
        .filter(|patch| patch["name"] == job)
        .map(|patch| &patch["template"]["spec"]["template"]);

    let templates = of_templates
        .chain(current)
        .map(|template| (&template["metadata"]["labels"], &template["spec"]));
    let patch = |(labels, pod): (&Value, &Value)| {
        let pod = json!({ "nodeSelector": pod["nodeSelector"], "affinity": pod["affinity"], "tolerations": pod["tolerations"] });
        json!({ "metadata": { "labels": labels }, "spec": pod })
    };
    of_specs
        .map(|pod| (&Value::Null, pod))
        .chain(templates)
        .map(patch)
        .collect()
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

pub(in crate::kinds) fn attach(
    train_job: &mut Value,
    parts: &[PodUpdates],
) -> Result<(), WorkloadError> {
    let spec = Field::root(train_job).spec()?;
    let mut patches: Vec<Value> = spec.get("runtimePatches").optional()?.unwrap_or_default();
    let record = RECORDS[usize::from(spec.value["runtimePatches"] == json!([]))];
    let mut jobs = Vec::new();
    for updates in parts {
        for name in &updates.pod_sets {
            let mut pods = PodTemplateSpec::default();
            updates.attach(name, &mut pods)?;
            if pods == PodTemplateSpec::default() {
                continue;
            }
            let mut pods = json!(pods);
            pods["metadata"]["annotations"][RECORD] = json!(record);
            // A patch has no containers to give.
            pods.get_mut("spec")
                .and_then(Value::as_object_mut)
                .map(|pod| pod.remove("containers"));
            jobs.push(job_patch(name, pods));
        }
    }
    if jobs.is_empty() {
        return Ok(());
    }
    if let Some(older) = OLDER_PATCHES
        .into_iter()
        .map(|key| spec.get(key))
        .find(Field::is_set)
    {
        return Err(
            older.fault("is from before Trainer 2.2, and attaching takes its runtimePatches")
        );
    }
    patches.push(entry(MANAGER, jobs));
    train_job["spec"]["runtimePatches"] = patches.into();
    Ok(())
}

pub(in crate::kinds) fn detach(train_job: &mut Value) {
    let exists = inventory::is_live(train_job);
    let Some(Value::Object(spec)) = train_job.get_mut("spec") else {
        return;
    };
    let Some(Value::Array(patches)) = spec.get_mut("runtimePatches") else {
        return;
    };
    let Some(ours) = take(patches, MANAGER) else {
        return;
    };
    if exists {
        let earlier = take(patches, DETACHED).unwrap_or_default();
        let names = jobs_of(&ours).iter().chain(jobs_of(&earlier));
        let names: BTreeSet<_> = names.map(|job| text(&job["name"])).collect();
        let pods = json!({ "metadata": { "annotations": { DETACHED: "true" } } });
        let jobs = names.into_iter().map(|name| job_patch(name, pods.clone()));
        patches.push(entry(DETACHED, jobs.collect()));
    }
    let was_empty = jobs_of(&ours)
        .iter()
        .filter_map(|job| job.pointer(ANNOTATIONS))
        .any(|annotations| annotations[RECORD] == RECORDS[1]);
    if patches.is_empty() && !was_empty {
        spec.remove("runtimePatches");
    }
}

fn take(patches: &mut Vec<Value>, manager: &str) -> Option<Value> {
    let position = patches
        .iter()
        .position(|patch| patch["manager"] == manager)?;
    Some(patches.remove(position))
}

fn entry(manager: &str, jobs: Vec<Value>) -> Value {
    json!({ "manager": manager, "trainingRuntimeSpec": { "template": { "spec": { "replicatedJobs": jobs } } } })
}

fn jobs_of(entry: &Value) -> &[Value] {
    entry.pointer(JOBS).map_or(&[], items)
}

fn job_patch(name: &str, pods: Value) -> Value {
    json!({ "name": name, "template": { "spec": { "template": pods } } })
}

pub(in crate::kinds) fn is_attached(train_job: &Value) -> bool {
    items(&train_job["spec"]["runtimePatches"])
        .iter()
        .any(|patch| patch["manager"] == MANAGER)
}
