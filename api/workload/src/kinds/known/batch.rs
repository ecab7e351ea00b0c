//! Pods, Jobs, and sets of Jobs.

use std::{collections::HashMap, sync::Arc};

use kube::core::Selector;
use provreq_api::kueue::DEFAULT_POD_SET_NAME;
use serde_json::Value;

use super::apps::own_selector;
use crate::{
    inventory::{self, items, text},
    kinds::{
        error::WorkloadError,
        exclusive::{Exclusive, last_groups},
        field::Field,
        kind::{Changes, Kind, Slots, labelled},
        progress::{Goal, Life, reported, unsigned},
        slot::{Claim, Slot},
    },
};

/// The server gives a Job's pods its name under both.
pub(super) const JOB_NAME_LABELS: [&str; 2] = ["batch.kubernetes.io/job-name", "job-name"];
const SET_NAME_LABEL: &str = "jobset.sigs.k8s.io/jobset-name";
const JOB_KEY_LABEL: &str = "jobset.sigs.k8s.io/job-key";
const EXCLUSIVE_ANNOTATION: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";

pub(super) const POD: Kind = Kind {
    short_names: &["po"],
    can_be_held: |_| false,
    // A gated pod waits for its room.
    has_stopped: |pod| {
        !inventory::is_live(pod) || !items(&pod["spec"]["schedulingGates"]).is_empty()
    },
    changes: Changes::AreRefusedInSpec,
    slots: |_, root| {
        root.spec()?;
        Ok(vec![
            Slot::new(DEFAULT_POD_SET_NAME, 1, root).until(Goal::each_once(1, 0)),
        ])
    },
    stage: |_, pod| match text(&pod["status"]["phase"]) {
        "Succeeded" => Life::Finished,
        "Failed" => Life::failed(&pod["status"]),
        _ => Life::Active,
    },
    ..Kind::new("", "Pod")
};

pub(super) const JOB: Kind = Kind {
    label_prefixes: &["batch.kubernetes.io/", "controller-uid", "job-name"],
    tally: Some(("active", "ready")),
    slots: job,
    selectors: job_selectors,
    // The second of each pair is set at once, and the first only when the last pod has terminated.
    ..Kind::new("batch", "Job").ends_with(
        &["Complete", "SuccessCriteriaMet"],
        &["Failed", "FailureTarget"],
    )
};

/// Its pods are those of the next Job that it makes.
pub(super) const CRON_JOB: Kind = Kind {
    name: "CronJob",
    can_be_held: |_| false,
    tally: None,
    slots: |_, root| {
        let spec = root.descend("spec.jobTemplate.spec").object()?;
        let count = pods_of_job(&spec)?;
        Ok(vec![Slot::new(
            DEFAULT_POD_SET_NAME,
            count,
            &spec.get("template"),
        )])
    },
    selectors: |_, _| Vec::new(),
    ..JOB.outlives_booking()
};

pub(super) const JOB_SET: Kind = Kind {
    versions: &["v1alpha2"],
    label_prefixes: &[
        "jobset.sigs.k8s.io/",
        "batch.kubernetes.io/",
        "controller-uid",
        "job-name",
    ],
    slots: job_set,
    changes: Changes::AreMergedIntoJobs(SET_NAME_LABEL),
    ..Kind::new("jobset.x-k8s.io", "JobSet")
        .name_label(SET_NAME_LABEL)
        .set_label("jobset.sigs.k8s.io/replicatedjob-name")
        .makes_through(&[JOB.name])
        .ends_with(&["Completed"], &["Failed"])
};

fn job(_: &Kind, root: &Field) -> Slots {
    let spec = root.spec()?;
    let count = pods_of_job(&spec)?;
    let status = &root.value["status"];
    let succeeded = reported(&status["succeeded"]);
    let goal = match spec.get("completions").count()? {
        Some(completions) => Goal::Completions {
            total: unsigned(completions),
            succeeded,
            failed: count_indexes(text(&status["failedIndexes"])),
        },
        None => Goal::AnySuccess { succeeded },
    };
    let slot = Slot::new(DEFAULT_POD_SET_NAME, count, &spec.get("template")).until(goal);
    let is_labelled = spec.value["manualSelector"] != true;
    Ok(vec![if is_labelled {
        of_job(slot, inventory::name(root.value))
    } else {
        slot
    }])
}

pub(super) fn of_job(slot: Slot, name: &str) -> Slot {
    JOB_NAME_LABELS
        .into_iter()
        .fold(slot, |slot, key| slot.label(key, name))
}

fn pods_of_job(spec: &Field) -> Result<i32, WorkloadError> {
    let parallelism = spec.get("parallelism").count()?.unwrap_or(1);
    Ok(parallelism.min(spec.get("completions").count()?.unwrap_or(parallelism)))
}

/// How many indexes a list such as `1,3-5` has.
fn count_indexes(list: &str) -> usize {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<usize>()
            .ok()?
            .checked_sub(first.parse().ok()?)?
            .checked_add(1)
    };
    list.split(',')
        .filter_map(length)
        .fold(0, usize::saturating_add)
}

fn job_selectors(kind: &Kind, job: &Value) -> Vec<Selector> {
    if job["spec"]["manualSelector"] == true {
        return own_selector(kind, job);
    }
    Vec::from_iter(labelled(JOB_NAME_LABELS[1], &job["metadata"]["name"]))
}

fn job_set(_: &Kind, root: &Field) -> Slots {
    let statuses = items(&root.value["status"]["replicatedJobsStatus"]).iter();
    let succeeded_jobs: HashMap<_, _> = statuses
        .map(|status| (text(&status["name"]), reported(&status["succeeded"])))
        .collect();
    let mut claims = Vec::new();
    for policy in root.descend("spec.volumeClaimPolicies").items()? {
        let templates = Claim::of_templates(&policy.get("templates"))?;
        claims.extend(templates.into_iter().map(|claim| Claim {
            is_shared: true,
            ..claim
        }));
    }
    let claims: Arc<[Claim]> = claims.into();
    let set_name = inventory::name(root.value);
    let mut slots = Vec::new();
    for job in root.spec()?.get("replicatedJobs").items()? {
        let name: String = job.get("name").required()?;
        let spec = job.get("template").get("spec");
        let pods_in_each = pods_of_job(&spec)?;
        let count = job.get("replicas").times(pods_in_each)?;

        let jobs = unsigned(job.get("replicas").times(1)?);
        let goal = Goal::Jobs {
            jobs,
            finished: succeeded_jobs
                .get(name.as_str())
                .copied()
                .unwrap_or_default(),
            completions: unsigned(spec.get("completions").count()?.unwrap_or(pods_in_each)),
        };
        let mut slot = Slot::new(&name, count, &spec.get("template"))
            .until(goal)
            .label("jobset.sigs.k8s.io/replicatedjob-replicas", jobs)
            .label(
                "jobset.sigs.k8s.io/group-name",
                job.value["groupName"].as_str().unwrap_or("default"),
            );
        if jobs == 1 && !set_name.is_empty() {
            slot = of_job(slot, &format!("{set_name}-{name}-0"))
                .label("jobset.sigs.k8s.io/job-index", 0);
        }
        let mut owners = [&job.value["template"], root.value].into_iter();
        let topology = owners
            .find_map(|owner| owner["metadata"]["annotations"][EXCLUSIVE_ANNOTATION].as_str());
        slot.exclusive.extend(topology.map(|topology| Exclusive {
            topology: topology.into(),
            label: JOB_KEY_LABEL,
            is_across_namespaces: true,
            labels_all_pods: true,
            are_pods_alone: pods_in_each == 1,
            groups: last_groups((0..jobs).map(|index| (format!("{name}-{index}"), pods_in_each))),
        }));
        slot.starts_late = items(&job.value["dependsOn"])
            .iter()
            .any(|earlier| earlier["status"] == "Complete");
        slot.claims = claims.clone();
        slots.push(slot);
    }
    Ok(slots)
}
