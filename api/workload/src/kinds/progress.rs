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
pub(crate) struct Tally {
    pub live: usize,
    pub ready: usize,
}

impl Life {
    /// `endings` are the condition types that mean success, and `failures` those that mean failure.
    pub(super) fn by_conditions(
        object: &Value,
        endings: &[&str],
        failures: &[&str],
        suspend: &Value,
    ) -> Self {
        let find = |types: &[&str]| {
            let holds =
                |found: &&Value| types.contains(&text(&found["type"])) && found["status"] == "True";
            items(&object["status"]["conditions"]).iter().find(holds)
        };
        match (find(failures), find(endings)) {
            (Some(failure), _) => Self::failed(failure),
            (None, Some(_)) => Self::Finished,
            (None, None) => Self::unless_suspended(suspend),
        }
    }

    /// `account` has a `reason`, a `message`, both or neither.
    pub(super) fn failed(account: &Value) -> Self {
        let parts = [text(&account["reason"]), text(&account["message"])];
        Self::Failed(
            parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(": "),
        )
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

    /// How many pods of a set of `count` should exist now. A status lags, so the pods that were `seen` to have
    /// succeeded under each controller count too.
    pub fn wanted(self, count: usize, seen: &[usize]) -> usize {
        match self {
            Self::Forever => count,
            Self::AnySuccess { succeeded } if succeeded > 0 || !seen.is_empty() => 0,
            Self::AnySuccess { .. } => count,
            Self::Completions {
                total,
                succeeded,
                failed,
            } => count.min(
                total
                    .saturating_sub(failed)
                    .saturating_sub(succeeded.max(seen.iter().sum())),
            ),
            Self::Jobs {
                jobs,
                finished,
                completions,
            } => {
                let each = count.checked_div(jobs).unwrap_or_default();
                let (done, begun): (Vec<usize>, Vec<usize>) =
                    seen.iter().partition(|seen| **seen >= completions);
                let fresh = jobs
                    .saturating_sub(finished.max(done.len()))
                    .saturating_sub(begun.len());
                let of_begun = begun.iter().map(|seen| each.min(completions - seen));
                of_begun.fold(fresh * each, usize::saturating_add)
            }
        }
    }

    /// Whether no pod would be wanted, however many might run together.
    pub fn is_met(self, seen: &[usize]) -> bool {
        self.wanted(usize::MAX, seen) == 0
    }
}

/// Jobs, JobSets, TrainJobs and Kubeflow's jobs all count their pods under these names, at some depth.
pub(super) fn counts_pods(status: &Value) -> bool {
    let mut below = members(status).map(|(_, child)| child).chain(items(status));
    reported(&status["active"]) > 0
        || reported(&status["terminating"]) > 0
        || below.any(counts_pods)
}

/// Whether the status has a True condition of this type.
pub(super) fn holds(status: &Value, type_: &str) -> bool {
    let mut conditions = items(&status["conditions"]).iter();
    conditions.any(|found| found["type"] == type_ && found["status"] == "True")
}

/// A count in a status, which leaves out zeros.
pub(super) fn reported(count: &Value) -> usize {
    count
        .as_u64()
        .and_then(|count| count.try_into().ok())
        .unwrap_or_default()
}

pub(crate) fn unsigned(count: i32) -> usize {
    count.try_into().unwrap_or_default()
}
