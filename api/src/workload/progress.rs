//! How far a workload has come, by its own status.
//!
//! A status is read leniently: a part that is missing or malformed counts as not reported.

use serde_json::Value;

use crate::inventory::{items, text};

/// Where a workload is in its life.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Active,
    Suspended,
    Finished,
    /// With its controller's reason and message.
    Failed(String),
}

/// When a pod set has done its work.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    /// Never: a pod that ends is replaced.
    Forever,
    /// Once `total` pods are done, of which `at_once` run together.
    Completions { at_once: usize, total: usize, done: usize },
    /// Once any pod has succeeded. The others then run to their end, and none is replaced.
    AnySuccess { succeeded: usize },
}

/// The counts of pods in a status.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub live: usize,
    pub ready: usize,
}

impl Stage {
    /// `endings` are the condition types that mean success, and `failures` those that mean failure.
    pub(super) fn by_conditions(
        object: &Value,
        endings: &[&str],
        failures: &[&str],
        suspend: &Value,
    ) -> Self {
        let find = |types: &[&str]| {
            let holds = |found: &&Value| types.contains(&text(&found["type"])) && found["status"] == "True";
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
        Self::Failed(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
    }

    pub(super) fn unless_suspended(suspend: &Value) -> Self {
        if *suspend == true { Self::Suspended } else { Self::Active }
    }
}

impl Goal {
    /// For pods that each run once.
    pub(super) fn each_once(count: i32, done: usize) -> Self {
        Self::Completions { at_once: unsigned(count), total: unsigned(count), done }
    }

    /// How many pods of a set of `count` should exist now. A status lags, so pods that were seen to have
    /// succeeded count too.
    pub fn wanted(self, count: usize, seen_succeeded: usize) -> usize {
        match self {
            _ if self.is_met(seen_succeeded) => 0,
            Self::Completions { at_once, total, done } => {
                at_once.min(total.saturating_sub(done.max(seen_succeeded)))
            }
            Self::Forever | Self::AnySuccess { .. } => count,
        }
    }

    pub fn is_met(self, seen_succeeded: usize) -> bool {
        match self {
            Self::Forever => false,
            Self::Completions { total, done, .. } => done.max(seen_succeeded) >= total,
            Self::AnySuccess { succeeded } => succeeded.max(seen_succeeded) > 0,
        }
    }
}

/// A count in a status, which leaves out zeros.
pub(super) fn reported(count: &Value) -> usize {
    count.as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default()
}

pub(crate) fn unsigned(count: i32) -> usize {
    count.try_into().unwrap_or_default()
}
