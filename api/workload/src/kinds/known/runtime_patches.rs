//! Attaching a TrainJob. It has no templates, so the changes go into an entry of its `runtimePatches`.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use crate::{
    inventory::{self, items, text},
    kinds::{attachment::RECORD, error::WorkloadError, field::Field, updates::PodUpdates},
};

/// The key of our entry among a TrainJob's `runtimePatches`.
pub(super) const MANAGER: &str = "provreq/attached";
/// The key of the entry, and of its one annotation, that takes the place of ours in a TrainJob that exists. Trainer can
/// never again update a JobSet whose templates have lost all of their metadata.
const DETACHED: &str = "provreq/detached";
/// The record in our entry's templates.
const EMPTY_RECORD: &str = "{}";
/// The record if `runtimePatches` was an empty list, which detaching then has to keep.
const WAS_EMPTY_RECORD: &str = r#"{"wasEmpty":true}"#;
const JOBS: &str = "/trainingRuntimeSpec/template/spec/replicatedJobs";
const ANNOTATIONS: &str = "/template/spec/template/metadata/annotations";
/// The fields that `runtimePatches` replaced in Trainer 2.2.
pub(super) const OLDER_PATCHES: [&str; 2] = ["podSpecOverrides", "podTemplateOverrides"];

pub(in crate::kinds) fn attach(
    train_job: &mut Value,
    parts: &[PodUpdates],
) -> Result<(), WorkloadError> {
    let spec = Field::root(train_job).spec()?;
    let mut patches: Vec<Value> = spec.get("runtimePatches").optional()?.unwrap_or_default();
    let record = if spec.value["runtimePatches"] == json!([]) {
        WAS_EMPTY_RECORD
    } else {
        EMPTY_RECORD
    };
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
            // A `PodSpec` always serializes its containers, and the patch is not about those.
            if let Some(Value::Object(pod)) = pods.get_mut("spec") {
                pod.remove("containers");
            }
            jobs.push(job_patch(name, pods));
        }
    }
    if jobs.is_empty() {
        return Ok(());
    }
    for key in OLDER_PATCHES {
        let older = spec.get(key);
        if older.is_set() {
            return Err(
                older.fault("is from before Trainer 2.2, and attaching needs runtimePatches")
            );
        }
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
    let Some(ours) = remove_entry(patches, MANAGER) else {
        return;
    };
    if exists {
        let earlier = remove_entry(patches, DETACHED).unwrap_or_default();
        let names = jobs_of(&ours).iter().chain(jobs_of(&earlier));
        let names: BTreeSet<_> = names.map(|job| text(&job["name"])).collect();
        let pods = json!({ "metadata": { "annotations": { DETACHED: "true" } } });
        let jobs = names.into_iter().map(|name| job_patch(name, pods.clone()));
        patches.push(entry(DETACHED, jobs.collect()));
    }
    let was_empty = jobs_of(&ours)
        .iter()
        .filter_map(|job| job.pointer(ANNOTATIONS))
        .any(|annotations| annotations[RECORD] == WAS_EMPTY_RECORD);
    if patches.is_empty() && !was_empty {
        spec.remove("runtimePatches");
    }
}

fn remove_entry(patches: &mut Vec<Value>, manager: &str) -> Option<Value> {
    let position = patches
        .iter()
        .position(|patch| patch["manager"] == manager)?;
    Some(patches.remove(position))
}

fn entry(manager: &str, jobs: Vec<Value>) -> Value {
    json!({ "manager": manager, "trainingRuntimeSpec": { "template": { "spec": { "replicatedJobs": jobs } } } })
}

pub(super) fn jobs_of(entry: &Value) -> &[Value] {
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
