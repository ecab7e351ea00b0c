//! How far a workload has come, by its own status.
//!
//! A status is read leniently: a part that is missing or malformed counts as not reported.

use serde_json::Value;

use crate::inventory::{items, members, text};

/// Where a workload is in its life.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Life {
    /// It makes pods, or is free to.
    #[default]
    Active,
    /// It makes no pods until it is resumed.
    Suspended,
    /// It has done its work.
    Finished,
    /// With its controller's reason and message.
    Failed(String),
}

/// When a pod set has done its work.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    /// Never: a pod that ends is replaced.
    Forever,
    /// Once `total` pods have succeeded, or have failed for good.
    Completions {
        total: usize,
        succeeded: usize,
        failed: usize,
    },
    /// Once each of `jobs` Jobs has had its completions.
    Jobs {
        jobs: usize,
        finished: usize,
        completions: usize,
    },
    /// Once any pod has succeeded. The others then run to their end, and none is replaced.
    AnySuccess { succeeded: usize },
}

/// The counts of pods in a status.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StatusCounts {
    pub live: usize,
    pub ready: usize,
}

impl Life {
    /// `successes` and `failures` are the types of the conditions that end the workload.
    pub(super) fn by_conditions(
        object: &Value,
        successes: &[&str],
        failures: &[&str],
        suspend: &Value,
    ) -> Self {
        let status = &object["status"];
        if let Some(failure) = find_true_condition(status, failures) {
            Self::failed(failure)
        } else if find_true_condition(status, successes).is_some() {
            Self::Finished
        } else {
            Self::unless_suspended(suspend)
        }
    }

    /// `cause` is a condition or a status, which may have a `reason` and a `message`.
    pub(super) fn failed(cause: &Value) -> Self {
        let mut parts = vec![text(&cause["reason"]), text(&cause["message"])];
        parts.retain(|part| !part.is_empty());
        Self::Failed(parts.join(": "))
    }

    pub(crate) fn is_over(&self) -> bool {
        matches!(self, Self::Finished | Self::Failed(_))
    }

    pub(super) fn unless_suspended(suspend: &Value) -> Self {
        if *suspend == true {
            Self::Suspended
        } else {
            Self::Active
        }
    }
}

impl Goal {
    /// For pods that each run once.
    pub(super) fn each_once(count: i32, succeeded: usize) -> Self {
        Self::Completions {
            total: unsigned(count),
            succeeded,
            failed: 0,
        }
    }

    /// How many pods of a set of `count` should exist now.
    ///
    /// A workload's status lags behind its pods. So `seen` has the number of pods that were seen to have succeeded
    /// under each controller, and those count too.
    pub fn wanted(self, count: usize, seen: &[usize]) -> usize {
        match self {
            Self::Forever => count,
            Self::AnySuccess { succeeded } if succeeded > 0 || !seen.is_empty() => 0,
            Self::AnySuccess { .. } => count,
            Self::Completions {
                total,
                succeeded,
                failed,
            } => {
                let succeeded = succeeded.max(seen.iter().sum());
                let remaining = total.saturating_sub(failed).saturating_sub(succeeded);
                count.min(remaining)
            }
            Self::Jobs {
                jobs,
                finished,
                completions,
            } => {
                let pods_per_job = count.checked_div(jobs).unwrap_or_default();
                let (complete, started): (Vec<usize>, Vec<usize>) = seen
                    .iter()
                    .partition(|succeeded| **succeeded >= completions);
                let finished = finished.max(complete.len());
                let not_started = jobs.saturating_sub(finished).saturating_sub(started.len());
                let mut wanted = not_started * pods_per_job;
                for succeeded in started {
                    wanted = wanted.saturating_add(pods_per_job.min(completions - succeeded));
                }
                wanted
            }
        }
    }

    /// Whether no pod would be wanted, however many might run together.
    pub fn is_met(self, seen: &[usize]) -> bool {
        self.wanted(usize::MAX, seen) == 0
    }
}

/// Whether the status counts any pod as `active` or `terminating`, at any depth. Jobs, JobSets, TrainJobs and
/// Kubeflow's jobs all use these names.
pub(super) fn has_active_pods(status: &Value) -> bool {
    let mut below = members(status).map(|(_, child)| child).chain(items(status));
    reported(&status["active"]) > 0
        || reported(&status["terminating"]) > 0
        || below.any(has_active_pods)
}

/// Whether the status has a True condition of this type.
pub(super) fn is_condition_true(status: &Value, type_: &str) -> bool {
    find_true_condition(status, &[type_]).is_some()
}

/// The first True condition that has one of these types.
fn find_true_condition<'a>(status: &'a Value, types: &[&str]) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|condition| {
        types.contains(&text(&condition["type"])) && condition["status"] == "True"
    })
}

/// A count in a status. An absent count is 0, since controllers omit zeros.
pub(super) fn reported(count: &Value) -> usize {
    count
        .as_u64()
        .and_then(|count| count.try_into().ok())
        .unwrap_or_default()
}

pub(crate) fn unsigned(count: i32) -> usize {
    count.try_into().unwrap_or_default()
}
