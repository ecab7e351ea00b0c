//! Why Kueue has not admitted a workload, as data.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;
use serde_json::Value;

use crate::{
    diagnose::queue::{BlockReason, Blocker},
    finding::Code,
    inventory,
};

/// Why Kueue has not admitted a workload. The report's first finding says the same in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hold {
    /// The cause.
    pub cause: Code,
    /// The name of Kueue's Workload.
    pub workload: String,
    /// The kind of the object that is in the way, such as `ClusterQueue`.
    pub kind: String,
    /// That object's name.
    pub name: String,
    /// Kueue's own messages.
    pub messages: Vec<String>,
    /// Whether Kueue tries again by itself.
    pub retry: Retry,
}

/// Whether and when Kueue tries to admit a workload again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Retry {
    /// Kueue tries again as soon as the blocking object changes.
    OnChange,
    /// Kueue tries again at this time.
    At(#[serde(serialize_with = "as_time")] Timestamp),
    /// Kueue does not try again unless somebody acts.
    Never,
}

fn as_time<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    Time(*time).serialize(serializer)
}

impl Hold {
    pub(super) fn new(workload: &Value, blocker: &Blocker, cause: Code) -> Self {
        let retry = match (blocker.reason, blocker.requeue_at) {
            (
                BlockReason::RetriesExhausted
                | BlockReason::OutOfTime
                | BlockReason::Deactivated
                | BlockReason::NotRequeued
                | BlockReason::FailedToStart,
                _,
            ) => Retry::Never,
            (BlockReason::RetryBackoff | BlockReason::PodsReadyTimeout, Some(time)) => {
                Retry::At(time)
            }
            _ => Retry::OnChange,
        };
        Self {
            cause,
            workload: inventory::name(workload).into(),
            kind: blocker.kind.into(),
            name: blocker.name.into(),
            messages: blocker.messages.iter().map(ToString::to_string).collect(),
            retry,
        }
    }
}
