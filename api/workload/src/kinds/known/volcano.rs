//! Volcano's Job, which cannot be suspended and whose templates never change.

use k8s_openapi::api::core::v1::{PersistentVolumeClaimVolumeSource, Volume};
use serde_json::Value;

use crate::{
    inventory::{self, items, text},
    kinds::{
        field::Field,
        kind::{Changes, Kind, PodSetInfos},
        pod_set_info::{Claim, PodSetInfo},
        progress::{Goal, Life, reported},
    },
};

pub(super) const JOB: Kind = Kind {
    versions: &["v1alpha1"],
    short_names: &["vcjob", "vj"],
    label_prefixes: &["volcano.sh/"],
    can_be_suspended: |_| false,
    has_stopped: |job| {
        let mut counts = ["pending", "running", "terminating"].into_iter();
        counts.all(|key| reported(&job["status"][key]) == 0)
    },
    changes: Changes::AreRefused,
    read_pod_sets: tasks,
    life,
    ..Kind::new("batch.volcano.sh", "Job")
        .name_label("volcano.sh/job-name")
        .set_label("volcano.sh/task-spec")
};

fn tasks(_: &Kind, root: &Field) -> PodSetInfos {
    let spec = root.spec()?;
    let mut infos = Vec::new();
    for (index, task) in spec.get("tasks").items()?.iter().enumerate() {
        let name: Option<String> = task.get("name").optional()?;
        let name = name
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| format!("default{index}"));
        let count = task.get("replicas").count()?.unwrap_or(0);
        let phases = &root.value["status"]["taskStatusCount"][&name]["phase"];
        let info = PodSetInfo::new(&name, count, &task.get("template"))
            .with_goal(Goal::each_once(count, reported(&phases["Succeeded"])))
            .label(
                "volcano.sh/queue-name",
                spec.value["queue"].as_str().unwrap_or("default"),
            )
            .label(
                "volcano.sh/job-namespace",
                inventory::namespace(root.value).unwrap_or_default(),
            );
        infos.push(PodSetInfo {
            priority_class: spec.get("priorityClassName").optional()?,
            volumes: named_claims(spec.value),
            claims: claims_to_make(spec.value).into(),
            ..info
        });
    }
    Ok(infos)
}

/// Every pod mounts the Job's volumes. Those that name a claim may restrict the pods to a zone.
fn named_claims(spec: &Value) -> Vec<Volume> {
    let mut volumes = Vec::new();
    for volume in items(&spec["volumes"]) {
        if volume["volumeClaim"].is_null()
            && let Some(claim) = volume["volumeClaimName"].as_str()
        {
            volumes.push(Volume {
                name: format!("volcano-job-{}", volumes.len()),
                persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource {
                    claim_name: claim.into(),
                    read_only: None,
                }),
                ..Volume::default()
            });
        }
    }
    volumes
}

/// The claims that Volcano makes with the Job.
fn claims_to_make(spec: &Value) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (index, volume) in items(&spec["volumes"]).iter().enumerate() {
        if volume["volumeClaim"].is_object() {
            let class = volume["volumeClaim"]["storageClassName"].as_str();
            claims.push(Claim {
                volume: format!("volcano-claim-{index}"),
                class: class.map(Into::into),
                // All pods do share this claim. But a shared claim counts only if the template mounts it, and Volcano
                // adds the mount itself.
                is_shared: false,
            });
        }
    }
    claims
}

/// An aborted Job counts as failed, because it makes no pods until its user resumes it with a command.
fn life(_: &Kind, job: &Value) -> Life {
    let state = &job["status"]["state"];
    match text(&state["phase"]) {
        "Completing" | "Completed" => Life::Finished,
        "Failed" | "Terminating" | "Terminated" | "Aborting" | "Aborted" => Life::failed(state),
        _ => Life::Active,
    }
}
