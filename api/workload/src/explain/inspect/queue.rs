//! The words for what Kueue holds a workload back for.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;
use serde_json::Value;

use super::evidence::Evidence;
use crate::{
    diagnose::{
        queue::{Block, Blocker},
        views::Queues,
    },
    finding::{Cause, Finding, finding},
    inventory::{self, ADMISSION_CHECK, text},
};

/// What Kueue holds a workload back for. The report's first finding says the same in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hold {
    /// The cause.
    pub cause: Cause,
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
    /// As soon as what is in the way has changed.
    OnChange,
    /// At this time.
    At(#[serde(serialize_with = "as_time")] Timestamp),
    /// Not unless somebody reactivates the Workload, or makes the workload again.
    Never,
}

fn as_time<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    Time(*time).serialize(serializer)
}

pub(super) fn hold<'a>(
    evidence: &Evidence<'a>,
    workload: &'a Value,
    blocker: &Blocker<'a>,
) -> (Hold, Finding) {
    let (cause, state, step) = words(blocker.block);
    let retry = match (blocker.block, blocker.until) {
        (Block::RetriesExhausted | Block::Deactivated | Block::FailedToStart, _) => Retry::Never,
        (Block::RetryBackoff | Block::PodsReadyTimeout, Some(time)) => Retry::At(time),
        _ => Retry::OnChange,
    };
    let mut messages: Vec<String> = blocker.said.iter().copied().map(Into::into).collect();
    if blocker.block == Block::TopologyPending {
        messages.extend(
            evidence
                .events()
                .newest(workload, "SecondPassFailed")
                .map(Into::into),
        );
    }

    let mut description = format!("the {} {:?} {state}", blocker.kind, blocker.name);
    description.extend(blocker.misfit.as_ref().map(|misfit| format!(": {misfit}")));
    description.extend(detail(evidence, workload, blocker));
    if !messages.is_empty() {
        description += &format!(", and Kueue says \"{}\"", messages.join("\" and \""));
    }
    let outlook = match retry {
        Retry::OnChange => "Kueue goes on by itself as soon as it can".into(),
        Retry::At(time) => format!("Kueue tries again by itself at {time}"),
        Retry::Never => "Kueue will not try again by itself".into(),
    };
    let hold = Hold {
        cause,
        workload: inventory::name(workload).into(),
        kind: blocker.kind.into(),
        name: blocker.name.into(),
        messages,
        retry,
    };
    (
        hold,
        finding(cause, description, format!("{outlook}: {step}")),
    )
}

fn detail<'a>(
    evidence: &Evidence<'a>,
    workload: &'a Value,
    blocker: &Blocker<'a>,
) -> Option<String> {
    match blocker.block {
        Block::WaitingForQuota if blocker.said.is_empty() => {
            let is_strict = Queues::of(&evidence.all, workload)?.cluster?.0["spec"]["queueingStrategy"]
                == "StrictFIFO";
            is_strict.then(|| {
                " (it is StrictFIFO, so an older workload that does not fit holds up all others)".into()
            })
        }
        Block::RetryBackoff => {
            let check = evidence
                .all
                .find(ADMISSION_CHECK, None, blocker.name)?
                .object;
            Some(format!(
                " (the delay is set in the config {:?})",
                text(&check["spec"]["parameters"]["name"])
            ))
        }
        _ => None,
    }
}

/// The cause, what is so of the object, and what to do.
fn words(block: Block) -> (Cause, &'static str, &'static str) {
    match block {
        Block::LocalQueueMissing => (
            Cause::LocalQueueMissing,
            "does not exist",
            "create it, or correct the label kueue.x-k8s.io/queue-name",
        ),
        Block::ClusterQueueMissing => (
            Cause::ClusterQueueMissing,
            "does not exist",
            "create it, or use a LocalQueue that leads to another",
        ),
        Block::ClusterQueueInactive => (
            Cause::ClusterQueueInactive,
            "admits nothing",
            "create or mend what its Active condition names",
        ),
        Block::QueueStopped => (
            Cause::QueueStopped,
            "is stopped",
            "set its spec.stopPolicy to None",
        ),
        Block::NamespaceNotAllowed => (
            Cause::NamespaceNotAllowed,
            "does not take this namespace",
            "change the ClusterQueue's spec.namespaceSelector, where {} takes all",
        ),
        Block::ExceedsQuota => (
            Cause::ExceedsQuota,
            "has too little quota even when empty",
            "raise the ClusterQueue's nominalQuota, or ask for less",
        ),
        Block::ResourceNotCovered => (
            Cause::ResourceNotCovered,
            "has no quota at all for a resource",
            "add that to the ClusterQueue's resourceGroups, or do not ask for it",
        ),
        Block::FlavorMismatch => (
            Cause::FlavorMismatch,
            "has no flavor that the pods can use",
            "change the pods' tolerations or selector, or the ResourceFlavor",
        ),
        Block::WaitingForQuota => (
            Cause::WaitingForQuota,
            "has yet to give it quota",
            "wait for other workloads to end, or raise the quota",
        ),
        Block::RetryBackoff => (
            Cause::RetryBackoff,
            "is between two attempts to get nodes",
            "meanwhile, mend what made the last one fail",
        ),
        Block::RetriesExhausted => (
            Cause::RetriesExhausted,
            "is deactivated, since its last attempt failed or a check rejected it",
            "mend the cause, and then set its spec.active to true",
        ),
        Block::Deactivated => (
            Cause::Deactivated,
            "is deactivated",
            "set its spec.active to true",
        ),
        Block::Preempted => (
            Cause::Preempted,
            "was preempted",
            "wait for quota, or give it a higher priority",
        ),
        Block::PodsReadyTimeout => (
            Cause::PodsReadyTimeout,
            "was evicted, since its pods were not ready in time",
            "find out why its nodes or pods did not start, or raise Kueue's waitForPodsReady.timeout",
        ),
        Block::OtherCheckPending => (
            Cause::OtherCheckPending,
            "has not passed it yet",
            "see that check's controller, since nodes that were bought may be idle",
        ),
        Block::TopologyPending => (
            Cause::TopologyPending,
            "has passed its checks, and has no place in its topology yet",
            "check that the new nodes are Ready, and have the labels of the flavor's Topology",
        ),
        Block::FailedToStart => (
            Cause::FailedToStart,
            "was admitted, and could not be started",
            "remove the request's annotations or whatever else conflicts from the pod template, and make the workload again",
        ),
    }
}
