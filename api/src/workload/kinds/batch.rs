//! Pods, Jobs, and sets of Jobs.

use std::collections::HashMap;

use kube::core::Selector;
use serde_json::Value;

use super::apps::own_selector;
use crate::{
    inventory::{items, text},
    kueue::DEFAULT_POD_SET_NAME,
    workload::{
        error::WorkloadError,
        field::Field,
        kind::{Kind, ParametersOn, Slots, labelled},
        progress::{Goal, Stage, reported, unsigned},
        slot::Slot,
    },
};

pub(super) const POD: Kind = Kind {
    group: "",
    name: "Pod",
    plural: "pods",
    versions: &["v1"],
    short_names: &["po"],
    parameters: ParametersOn::Top,
    makes_through: &[],
    set_labels: &[],
    tally: None,
    slots: |root| {
        root.spec()?;
        Ok(vec![Slot::new(DEFAULT_POD_SET_NAME, 1, root).until(Goal::each_once(1, 0))])
    },
    selectors: |_| Vec::new(),
    stage: |pod| match text(&pod["status"]["phase"]) {
        "Succeeded" => Stage::Finished,
        "Failed" => Stage::failed(&pod["status"]),
        _ => Stage::Active,
    },
};

pub(super) const JOB: Kind = Kind {
    group: "batch",
    name: "Job",
    plural: "jobs",
    versions: &["v1"],
    short_names: &[],
    parameters: ParametersOn::Top,
    makes_through: &[],
    set_labels: &[],
    tally: Some(("active", "ready")),
    slots: job,
    selectors: job_selectors,
    // The second of each pair is set at once, and the first only when the last pod has terminated.
    stage: |job| {
        let suspend = &job["spec"]["suspend"];
        Stage::by_conditions(job, &["Complete", "SuccessCriteriaMet"], &["Failed", "FailureTarget"], suspend)
    },
};

pub(super) const JOB_SET: Kind = Kind {
    group: "jobset.x-k8s.io",
    name: "JobSet",
    plural: "jobsets",
    versions: &["v1alpha2"],
    short_names: &[],
    parameters: ParametersOn::Top,
    makes_through: &[JOB.name],
    set_labels: &["jobset.sigs.k8s.io/replicatedjob-name"],
    tally: None,
    slots: job_set,
    selectors: |set| Vec::from_iter(labelled("jobset.sigs.k8s.io/jobset-name", &set["metadata"]["name"])),
    stage: |set| Stage::by_conditions(set, &["Completed"], &["Failed"], &set["spec"]["suspend"]),
};

fn job(root: &Field) -> Slots {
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
    Ok(vec![Slot::new(DEFAULT_POD_SET_NAME, count, &spec.get("template")).until(goal)])
}

fn pods_of_job(spec: &Field) -> Result<i32, WorkloadError> {
    let parallelism = spec.get("parallelism").count()?.unwrap_or(1);
    Ok(parallelism.min(spec.get("completions").count()?.unwrap_or(parallelism)))
}

/// How many indexes a list such as `1,3-5` has.
fn count_indexes(list: &str) -> usize {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    list.split(',').filter_map(length).fold(0, usize::saturating_add)
}

fn job_selectors(job: &Value) -> Vec<Selector> {
    if job["spec"]["manualSelector"] == true {
        return own_selector(job);
    }
    Vec::from_iter(labelled("job-name", &job["metadata"]["name"]))
}

fn job_set(root: &Field) -> Slots {
    let statuses = items(&root.value["status"]["replicatedJobsStatus"]).iter();
    let succeeded_jobs: HashMap<_, _> =
        statuses.map(|status| (text(&status["name"]), reported(&status["succeeded"]))).collect();
    let mut slots = Vec::new();
    for job in root.spec()?.get("replicatedJobs").items()? {
        let name: String = job.get("name").required()?;
        let spec = job.get("template").get("spec");
        let pods_in_each = pods_of_job(&spec)?;
        let count = job.get("replicas").times(pods_in_each)?;

        let goal = Goal::Jobs {
            jobs: unsigned(job.get("replicas").times(1)?),
            finished: succeeded_jobs.get(name.as_str()).copied().unwrap_or_default(),
            completions: unsigned(spec.get("completions").count()?.unwrap_or(pods_in_each)),
        };
        slots.push(Slot::new(&name, count, &spec.get("template")).until(goal));
    }
    Ok(slots)
}
