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
        exclusive::{ExclusivePlacement, last_groups},
        field::Field,
        kind::{Changes, Kind, PodSetInfos, label_selector},
        pod_set_info::{Claim, PodSetInfo},
        progress::{Goal, Life, reported, unsigned},
    },
};

/// The server gives a Job's pods its name under both.
pub(super) const JOB_NAME_LABELS: [&str; 2] = ["batch.kubernetes.io/job-name", "job-name"];
const SET_NAME_LABEL: &str = "jobset.sigs.k8s.io/jobset-name";
const JOB_KEY_LABEL: &str = "jobset.sigs.k8s.io/job-key";
const EXCLUSIVE_ANNOTATION: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";

pub(super) const POD: Kind = Kind {
    short_names: &["po"],
    can_be_suspended: |_| false,
    // A pod with a scheduling gate has not started yet.
    has_stopped: |pod| {
        !inventory::is_live(pod) || !items(&pod["spec"]["schedulingGates"]).is_empty()
    },
    changes: Changes::AreRefusedInSpec,
    read_pod_sets: |_, root| {
        root.spec()?;
        Ok(vec![
            PodSetInfo::new(DEFAULT_POD_SET_NAME, 1, root).with_goal(Goal::each_once(1, 0)),
        ])
    },
    life: |_, pod| match text(&pod["status"]["phase"]) {
        "Succeeded" => Life::Finished,
        "Failed" => Life::failed(&pod["status"]),
        _ => Life::Active,
    },
    ..Kind::new("", "Pod")
};

pub(super) const JOB: Kind = Kind {
    label_prefixes: &["batch.kubernetes.io/", "controller-uid", "job-name"],
    status_counts: Some(("active", "ready")),
    read_pod_sets: job,
    selectors: job_selectors,
    // SuccessCriteriaMet and FailureTarget are set at once. Complete and Failed wait for the last pod to terminate.
    ..Kind::new("batch", "Job").ends_with(
        &["Complete", "SuccessCriteriaMet"],
        &["Failed", "FailureTarget"],
    )
};

/// Its pods are those of the next Job that it makes.
pub(super) const CRON_JOB: Kind = Kind {
    name: "CronJob",
    can_be_suspended: |_| false,
    status_counts: None,
    read_pod_sets: |_, root| {
        let spec = root.descend("spec.jobTemplate.spec").object()?;
        let count = pods_of_job(&spec)?;
        Ok(vec![PodSetInfo::new(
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
    read_pod_sets: job_set,
    changes: Changes::AreMergedIntoJobs(SET_NAME_LABEL),
    ..Kind::new("jobset.x-k8s.io", "JobSet")
        .name_label(SET_NAME_LABEL)
        .set_label("jobset.sigs.k8s.io/replicatedjob-name")
        .makes_through(&[JOB.name])
        .ends_with(&["Completed"], &["Failed"])
};

fn job(_: &Kind, root: &Field) -> PodSetInfos {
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
    let info = PodSetInfo::new(DEFAULT_POD_SET_NAME, count, &spec.get("template")).with_goal(goal);
    // With a manual selector, the server adds no labels to the template.
    if spec.value["manualSelector"] == true {
        return Ok(vec![info]);
    }
    Ok(vec![with_job_name_labels(
        info,
        inventory::name(root.value),
    )])
}

pub(super) fn with_job_name_labels(mut info: PodSetInfo, job_name: &str) -> PodSetInfo {
    for key in JOB_NAME_LABELS {
        info = info.label(key, job_name);
    }
    info
}

/// How many pods a Job with this spec runs at once.
fn pods_of_job(spec: &Field) -> Result<i32, WorkloadError> {
    let parallelism = spec.get("parallelism").count()?.unwrap_or(1);
    let completions = spec.get("completions").count()?.unwrap_or(parallelism);
    Ok(parallelism.min(completions))
}

/// How many indexes a list such as `1,3-5` has.
fn count_indexes(list: &str) -> usize {
    let lengths = list.split(',').filter_map(range_length);
    lengths.fold(0, usize::saturating_add)
}

/// 3 for `3-5`, and 1 for `7`. `None` if the range is malformed.
fn range_length(range: &str) -> Option<usize> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let first: usize = first.parse().ok()?;
    let last: usize = last.parse().ok()?;
    last.checked_sub(first)?.checked_add(1)
}

fn job_selectors(kind: &Kind, job: &Value) -> Vec<Selector> {
    if job["spec"]["manualSelector"] == true {
        return own_selector(kind, job);
    }
    Vec::from_iter(label_selector(JOB_NAME_LABELS[1], &job["metadata"]["name"]))
}

fn job_set(_: &Kind, root: &Field) -> PodSetInfos {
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
    let mut infos = Vec::new();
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
        let mut info = PodSetInfo::new(&name, count, &spec.get("template"))
            .with_goal(goal)
            .label("jobset.sigs.k8s.io/replicatedjob-replicas", jobs)
            .label(
                "jobset.sigs.k8s.io/group-name",
                job.value["groupName"].as_str().unwrap_or("default"),
            );
        if jobs == 1 && !set_name.is_empty() {
            info = with_job_name_labels(info, &format!("{set_name}-{name}-0"))
                .label("jobset.sigs.k8s.io/job-index", 0);
        }
        let job_topology =
            job.value["template"]["metadata"]["annotations"][EXCLUSIVE_ANNOTATION].as_str();
        let set_topology = root.value["metadata"]["annotations"][EXCLUSIVE_ANNOTATION].as_str();
        if let Some(topology) = job_topology.or(set_topology) {
            let groups = (0..jobs).map(|index| (format!("{name}-{index}"), pods_in_each));
            info.exclusive.push(ExclusivePlacement {
                topology: topology.into(),
                label: JOB_KEY_LABEL,
                is_across_namespaces: true,
                labels_all_pods: true,
                are_pods_alone: pods_in_each == 1,
                groups: last_groups(groups),
            });
        }
        info.starts_late = items(&job.value["dependsOn"])
            .iter()
            .any(|earlier| earlier["status"] == "Complete");
        info.claims = claims.clone();
        infos.push(info);
    }
    Ok(infos)
}
