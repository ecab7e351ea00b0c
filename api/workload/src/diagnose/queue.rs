//! Works out how far Kueue has got with admitting a Workload.

use jiff::{SignedDuration, Timestamp};
use provreq_api::v1::ProvisioningRequest;
use serde_json::Value;

use super::{
    booking::provisioned,
    kueue_objects::{MULTI_KUEUE, Queues, condition, is_stopped, makes_requests},
    quota::Inadmissible,
};
use crate::inventory::{
    self, ADMISSION_CHECK, CLUSTER_QUEUE, Inventory, LOCAL_QUEUE, WORKLOAD, items, text, time,
};

/// Kueue reacts to a change within a second or two.
pub(crate) const KUEUE_GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(20);

/// Older releases give only the reasons `Pending` and `Inadmissible`, so these phrases tell their refusals apart.
///
/// The first phrase that the message contains decides. So a flavor whose quota is in use takes precedence over
/// flavors that do not match.
const MESSAGE_PHRASES: [(&str, BlockReason); 12] = [
    ("namespace doesn't match", BlockReason::NamespaceNotAllowed),
    ("LimitRange", BlockReason::Invalid(Invalid::LimitRange)),
    (
        "is not mapped in DRA",
        BlockReason::Invalid(Invalid::DeviceClass),
    ),
    (
        "to be in PodsReady condition",
        BlockReason::AdmissionBlocked,
    ),
    ("insufficient unused quota", BlockReason::WaitingForQuota),
    (
        "unavailable in ClusterQueue",
        BlockReason::ResourceNotCovered,
    ),
    ("maximum capacity", BlockReason::ExceedsQuota),
    ("insufficient quota", BlockReason::ExceedsQuota),
    ("no topology domains", BlockReason::NoTopology),
    ("untolerated taint", BlockReason::FlavorMismatch),
    ("node affinity", BlockReason::FlavorMismatch),
    ("TopologyAwareScheduling", BlockReason::FlavorMismatch),
];

pub(crate) enum AdmissionState<'a> {
    Blocked(Blocker<'a>),
    /// The Workload has quota and waits for its request. The fields are the name and message of the pending check.
    Reserved {
        check: &'a str,
        message: &'a str,
    },
    Admitted,
    Finished {
        has_failed: bool,
        message: &'a str,
    },
}

pub(crate) struct Blocker<'a> {
    pub reason: BlockReason,
    /// The kind and name of the object that is in the way.
    pub kind: &'a str,
    pub name: &'a str,
    /// The messages that Kueue wrote.
    pub messages: Vec<&'a str>,
    /// When Kueue will put the Workload back in the queue.
    pub requeue_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BlockReason {
    LocalQueueMissing,
    ClusterQueueMissing,
    ClusterQueueInactive,
    /// Kueue has never written a status for a provisioning check.
    CheckWithoutStatus,
    QueueStopped,
    NamespaceNotAllowed,
    Invalid(Invalid),
    ExceedsQuota,
    ResourceNotCovered,
    FlavorMismatch,
    /// No existing nodes satisfy the Workload's topology request.
    NoTopology,
    WaitingForQuota,
    /// An earlier workload holds up a StrictFIFO queue.
    BehindAnother,
    AdmissionBlocked,
    /// A pod group has lost some of its pods.
    LacksPods,
    Preempted,
    RetryBackoff,
    PodsReadyTimeout,
    RetriesExhausted,
    /// The Workload has used up its maximum execution time.
    OutOfTime,
    Deactivated,
    NotRequeued,
    OtherCheckPending,
    NoWorkerCluster,
    /// The checks have passed, and Kueue's second scheduling pass has found no topology assignment.
    TopologyPending,
    FailedToStart,
    /// Kueue has to take the next step, and is not late yet.
    Due(KueueStep),
    Overdue(KueueStep),
    /// Kueue gives a reason that is not known here.
    Unrecognized,
    /// Kueue has not said why the Workload has no quota, and the ClusterQueue was not read.
    NotEvaluated,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Invalid {
    LimitRange,
    DeviceClass,
    Other,
}

/// What Kueue has to do next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KueueStep {
    Evaluate,
    Requeue,
    MakeRequest,
    PassCheck,
    Admit,
}

/// A Kueue Workload, with the other objects that affect its admission.
pub(crate) struct KueueWorkload<'i, 'a> {
    pub all: &'i Inventory<'a>,
    pub workload: &'a Value,
    /// The Workload's latest request.
    pub request: Option<&'i ProvisioningRequest>,
    /// Whether requests could be listed. If so, a request that is missing here does not exist.
    pub has_all_requests: bool,
    /// When these objects were read.
    pub as_of: Timestamp,
}

impl<'a> KueueWorkload<'_, 'a> {
    /// Returns the admission state. Final states are checked first, then problems that would block the Workload even
    /// without its last eviction.
    pub fn admission_state(&self) -> AdmissionState<'a> {
        if let Some(finished) = self.true_condition("Finished") {
            return match text(&finished["reason"]) {
                "FailedToStart" => {
                    AdmissionState::Blocked(self.blocker(BlockReason::FailedToStart, [finished]))
                }
                condition_reason => AdmissionState::Finished {
                    has_failed: condition_reason == "Failed",
                    message: text(&finished["message"]),
                },
            };
        }
        if let Some(blocker) = self.deactivation() {
            return AdmissionState::Blocked(blocker);
        }
        let is_reserved = self.true_condition("QuotaReserved").is_some()
            || (self.request.is_some() && self.quota_refusal().is_none());
        if !is_reserved {
            return AdmissionState::Blocked(self.without_quota());
        }
        match self.eviction() {
            Some(eviction) => AdmissionState::Blocked(eviction),
            None if self.true_condition("Admitted").is_some() => AdmissionState::Admitted,
            None => self.state_of_checks(),
        }
    }

    fn deactivation(&self) -> Option<Blocker<'a>> {
        let rejected = self.check_in_state("Rejected");
        let eviction = self.true_condition("Evicted");
        if self.workload["spec"]["active"] != false && rejected.is_none() {
            // Kueue requeues a reactivated Workload only if a person had deactivated it.
            let not_requeued = condition(self.workload, "Requeued", false)?;
            if text(&not_requeued["reason"]).starts_with("DeactivatedDueTo")
                && self.true_condition("QuotaReserved").is_none()
            {
                return Some(self.blocker(BlockReason::NotRequeued, [not_requeued]));
            }
            return None;
        }
        let condition_reason = eviction.map_or("", |eviction| text(&eviction["reason"]));
        let reason = match condition_reason.strip_prefix("DeactivatedDueTo") {
            _ if rejected.is_some() => BlockReason::RetriesExhausted,
            Some("AdmissionCheck" | "RequeuingLimitExceeded") => BlockReason::RetriesExhausted,
            Some("MaximumExecutionTimeExceeded") => BlockReason::OutOfTime,
            _ => BlockReason::Deactivated,
        };
        Some(self.blocker(reason, eviction.into_iter().chain(rejected)))
    }

    fn without_quota(&self) -> Blocker<'a> {
        if let Some(blocker) = self.broken_queue() {
            return blocker;
        }
        if let Some(waiting) = self.true_condition("WaitingForReplacementPods") {
            return self.blocker(BlockReason::LacksPods, [waiting]);
        }
        let quota_blocker = self.quota_blocker();
        // After an eviction these reasons are only its consequence, so the eviction is the better answer.
        let may_follow_from_eviction = matches!(
            quota_blocker.reason,
            BlockReason::WaitingForQuota
                | BlockReason::BehindAnother
                | BlockReason::Due(_)
                | BlockReason::Overdue(_)
                | BlockReason::Unrecognized
                | BlockReason::NotEvaluated
        );
        if may_follow_from_eviction && let Some(eviction) = self.eviction() {
            return eviction;
        }
        quota_blocker
    }

    fn eviction(&self) -> Option<Blocker<'a>> {
        let eviction = self.true_condition("Evicted")?;
        let is_out_of_the_queue = self.true_condition("Requeued").is_none();
        let reason = match text(&eviction["reason"]) {
            "Preempted" => BlockReason::Preempted,
            "PodsReadyTimeout" if is_out_of_the_queue => {
                self.unless_overdue(BlockReason::PodsReadyTimeout)
            }
            "AdmissionCheck" if is_out_of_the_queue => {
                self.unless_overdue(BlockReason::RetryBackoff)
            }
            _ => return None,
        };
        let mut sources = vec![eviction];
        if !is_out_of_the_queue {
            sources.extend(self.quota_refusal());
        }
        Some(self.blocker(reason, sources))
    }

    fn state_of_checks(&self) -> AdmissionState<'a> {
        if let Some(check) = self.check_in_state("Retry") {
            return AdmissionState::Blocked(
                self.check_blocker(self.unless_overdue(BlockReason::RetryBackoff), check),
            );
        }
        let checks = items(&self.workload["status"]["admissionChecks"]);
        let booked = self.request.and_then(provisioned);
        // If an AdmissionCheck was not read, we assume that it is a provisioning check, unless a Ready check already
        // accounts for the booking or MultiKueue has nominated clusters.
        let is_booking_accounted_for = booked.is_some() && self.check_in_state("Ready").is_some();
        let has_nominated_clusters = self.workload["status"]["nominatedClusterNames"].is_array();
        let pending = checks.iter().filter(|check| check["state"] == "Pending");
        let (provisioning_checks, other_checks): (Vec<_>, Vec<_>) = pending.partition(|check| {
            makes_requests(self.all, text(&check["name"]))
                .unwrap_or(!is_booking_accounted_for && !has_nominated_clusters)
        });
        if let Some(check) = provisioning_checks.first() {
            return self.provisioning_check(check);
        }
        if let Some(check) = other_checks.first() {
            let found = self.all.find(ADMISSION_CHECK, None, text(&check["name"]));
            let is_multi_kueue = match found {
                Some(found) => found.object["spec"]["controllerName"] == MULTI_KUEUE,
                None => has_nominated_clusters,
            };
            let reason = if is_multi_kueue {
                BlockReason::NoWorkerCluster
            } else {
                BlockReason::OtherCheckPending
            };
            return AdmissionState::Blocked(self.check_blocker(reason, check));
        }
        match condition(self.workload, "Admitted", false) {
            Some(found) if found["reason"] == "PendingDelayedTopologyRequests" => {
                AdmissionState::Blocked(self.blocker(BlockReason::TopologyPending, [found]))
            }
            _ if checks.is_empty() => AdmissionState::Reserved {
                check: "",
                message: "",
            },
            _ => {
                let passed = checks
                    .iter()
                    .filter_map(|check| time(&check["lastTransitionTime"]));
                let since = passed.max().max(booked.map(|it| it.last_transition_time.0));
                AdmissionState::Blocked(
                    self.blocker(self.pending_step(KueueStep::Admit, since), []),
                )
            }
        }
    }

    fn provisioning_check(&self, check: &'a Value) -> AdmissionState<'a> {
        let (name, message) = (text(&check["name"]), text(&check["message"]));
        let found = self.all.find(ADMISSION_CHECK, None, name);
        let inactive = found.and_then(|found| condition(found.object, "Active", false));
        if inactive.is_some() || message == "the check is not active" {
            let blocker = self.blocker(
                BlockReason::ClusterQueueInactive,
                [check].into_iter().chain(inactive),
            );
            return AdmissionState::Blocked(Blocker {
                kind: ADMISSION_CHECK.1,
                name,
                ..blocker
            });
        }
        let reserved = self.true_condition("QuotaReserved").unwrap_or(&Value::Null);
        let since = time(&check["lastTransitionTime"]).max(time(&reserved["lastTransitionTime"]));
        let reason = match self.request {
            Some(request) if let Some(booked) = provisioned(request) => self.pending_step(
                KueueStep::PassCheck,
                since.max(Some(booked.last_transition_time.0)),
            ),
            None if self.has_all_requests && found.is_some() && message.is_empty() => {
                self.pending_step(KueueStep::MakeRequest, since)
            }
            _ => {
                return AdmissionState::Reserved {
                    check: name,
                    message,
                };
            }
        };
        AdmissionState::Blocked(self.check_blocker(reason, check))
    }

    /// Looks for a queue that is missing, stopped or inactive. The Workload says only that a queue is inactive, so we
    /// take the reason from the queue or its checks.
    fn broken_queue(&self) -> Option<Blocker<'a>> {
        let queues = Queues::of(self.all, self.workload)?;
        let quota_refusal = self.current_quota_refusal();
        let message = quota_refusal.map_or("", |quota_refusal| text(&quota_refusal["message"]));
        let (reason, kind, name) = match blamed_queue(message) {
            Some(
                missing @ (BlockReason::LocalQueueMissing | BlockReason::ClusterQueueMissing, ..),
            ) => missing,
            _ if queues.local.is_some_and(is_stopped) => {
                (BlockReason::QueueStopped, LOCAL_QUEUE.1, queues.local_name)
            }
            _ if let Some(queue) = queues.cluster.filter(|queue| is_stopped(queue.0)) => {
                (BlockReason::QueueStopped, CLUSTER_QUEUE.1, queue.name())
            }
            Some(inactive) => inactive,
            _ if let Some(queue) = queues.cluster
                && condition(queue.0, "Active", false).is_some() =>
            {
                let reason = BlockReason::ClusterQueueInactive;
                (reason, CLUSTER_QUEUE.1, queue.name())
            }
            _ => return None,
        };
        let mut sources = Vec::from_iter(quota_refusal);
        if kind == CLUSTER_QUEUE.1
            && let Some(queue) = queues.cluster
        {
            sources.extend(condition(queue.0, "Active", false));
            for check in queue
                .checks()
                .filter_map(|rule| self.all.find(ADMISSION_CHECK, None, rule.name))
            {
                let name = inventory::name(check.object);
                let has_status = !items(&check.object["status"]["conditions"]).is_empty();
                if reason == BlockReason::ClusterQueueInactive
                    && !has_status
                    && makes_requests(self.all, name) == Some(true)
                {
                    let blocker = self.blocker(BlockReason::CheckWithoutStatus, sources);
                    return Some(Blocker {
                        kind: ADMISSION_CHECK.1,
                        name,
                        ..blocker
                    });
                }
                sources.extend(condition(check.object, "Active", false));
            }
        }
        Some(Blocker {
            kind,
            name,
            ..self.blocker(reason, sources)
        })
    }

    /// Returns why the ClusterQueue gives the Workload no quota.
    fn quota_blocker(&self) -> Blocker<'a> {
        let quota_refusal = self.current_quota_refusal().unwrap_or(&Value::Null);
        let message = text(&quota_refusal["message"]);
        let by_phrase = MESSAGE_PHRASES
            .iter()
            .find(|(phrase, _)| message.contains(phrase));
        let by_phrase = by_phrase.map(|(_, reason)| *reason);
        let reason = match (text(&quota_refusal["reason"]), by_phrase) {
            ("WaitingForQuota" | "WaitingForPreemptedWorkloads", _) => BlockReason::WaitingForQuota,
            ("WaitingForPodsReady", _) => BlockReason::AdmissionBlocked,
            ("ExceedsMaxQuota", _) => BlockReason::ExceedsQuota,
            ("TopologyPlacementFailed", _) => BlockReason::NoTopology,
            ("NoMatchingFlavor", Some(BlockReason::ResourceNotCovered)) => {
                BlockReason::ResourceNotCovered
            }
            ("NoMatchingFlavor", _) => BlockReason::FlavorMismatch,
            (
                "Misconfigured",
                Some(reason @ (BlockReason::NamespaceNotAllowed | BlockReason::Invalid(_))),
            ) => reason,
            ("Misconfigured", _) => BlockReason::Invalid(Invalid::Other),
            ("Pending" | "Inadmissible" | "Waiting" | "", Some(reason)) => reason,
            ("PendingEvaluation", _) => self.reason_from_specs(),
            ("", None) if message.is_empty() => self.reason_from_specs(),
            _ => BlockReason::Unrecognized,
        };
        let blocker = self.blocker(reason, [quota_refusal]);
        let Some(queues) = Queues::of(self.all, self.workload) else {
            return blocker;
        };
        let (kind, name) = match queues.cluster_name {
            Some(name) => (CLUSTER_QUEUE.1, name),
            None => (LOCAL_QUEUE.1, queues.local_name),
        };
        Blocker {
            kind,
            name,
            ..blocker
        }
    }

    /// Works out the reason from the specs, because Kueue sometimes fails to write it to the status.
    fn reason_from_specs(&self) -> BlockReason {
        let Some(queues) = Queues::of(self.all, self.workload) else {
            return BlockReason::NotEvaluated;
        };
        let Some(queue) = queues.cluster else {
            return BlockReason::NotEvaluated;
        };
        let refused = self
            .quota_refusal()
            .and_then(|it| time(&it["lastTransitionTime"]));
        let waiting_since = refused.or(inventory::created(self.workload));
        let pending_step = self.pending_step(
            KueueStep::Evaluate,
            waiting_since.max(queues.usable_since()),
        );
        let is_strict = queue.0["spec"]["queueingStrategy"] == "StrictFIFO";
        match Inadmissible::of(self.all, queue, self.workload) {
            Some(Inadmissible::NotCovered { .. }) => BlockReason::ResourceNotCovered,
            Some(Inadmissible::ExceedsQuota { .. }) => BlockReason::ExceedsQuota,
            Some(Inadmissible::NoFlavor { .. }) => BlockReason::FlavorMismatch,
            None if is_strict && queue.0["status"]["pendingWorkloads"].as_u64() > Some(1) => {
                BlockReason::BehindAnother
            }
            None => pending_step,
        }
    }

    fn pending_step(&self, step: KueueStep, since: Option<Timestamp>) -> BlockReason {
        match since {
            Some(since) if self.as_of.duration_since(since) > KUEUE_GRACE_PERIOD => {
                BlockReason::Overdue(step)
            }
            _ => BlockReason::Due(step),
        }
    }

    /// Returns `wait`, unless the time at which Kueue should have requeued the Workload is long past.
    fn unless_overdue(&self, wait: BlockReason) -> BlockReason {
        match self.pending_step(KueueStep::Requeue, self.requeue_time()) {
            overdue @ BlockReason::Overdue(_) => overdue,
            _ => wait,
        }
    }

    fn requeue_time(&self) -> Option<Timestamp> {
        time(&self.workload["status"]["requeueState"]["requeueAt"])
    }

    fn true_condition(&self, type_: &str) -> Option<&'a Value> {
        condition(self.workload, type_, true)
    }

    fn quota_refusal(&self) -> Option<&'a Value> {
        condition(self.workload, "QuotaReserved", false)
    }

    /// Returns the refusal, unless it blames a queue that has since been created or started. Kueue may be slow to
    /// rewrite it, or never do so.
    fn current_quota_refusal(&self) -> Option<&'a Value> {
        let refusal = self.quota_refusal()?;
        let Some(queues) = Queues::of(self.all, self.workload) else {
            return Some(refusal);
        };
        let blamed = blamed_queue(text(&refusal["message"]));
        let is_outdated = match blamed.map(|(reason, ..)| reason) {
            Some(BlockReason::LocalQueueMissing) => queues.local.is_some(),
            Some(BlockReason::ClusterQueueMissing) => queues.cluster.is_some(),
            Some(BlockReason::QueueStopped) => queues.local.is_some_and(|queue| !is_stopped(queue)),
            Some(BlockReason::ClusterQueueInactive) => queues
                .cluster
                .is_some_and(|queue| condition(queue.0, "Active", true).is_some()),
            _ => false,
        };
        (!is_outdated).then_some(refusal)
    }

    fn check_in_state(&self, state: &str) -> Option<&'a Value> {
        let mut checks = items(&self.workload["status"]["admissionChecks"]).iter();
        checks.find(|check| check["state"] == state)
    }

    fn check_blocker(&self, reason: BlockReason, check: &'a Value) -> Blocker<'a> {
        Blocker {
            kind: ADMISSION_CHECK.1,
            name: text(&check["name"]),
            ..self.blocker(reason, [check])
        }
    }

    /// Builds a blocker that points at the Workload itself, with the messages of the given conditions or checks.
    fn blocker(
        &self,
        reason: BlockReason,
        sources: impl IntoIterator<Item = &'a Value>,
    ) -> Blocker<'a> {
        let messages = sources.into_iter().map(|source| text(&source["message"]));
        Blocker {
            reason,
            kind: WORKLOAD.1,
            name: inventory::name(self.workload),
            messages: messages.filter(|message| !message.is_empty()).collect(),
            requeue_at: self.requeue_time(),
        }
    }
}

/// Returns what Kueue's message says is wrong with a queue, and that queue's kind and name.
fn blamed_queue(message: &str) -> Option<(BlockReason, &str, &str)> {
    let (kind, rest) = message.split_once(' ')?;
    let (name, problem) = rest.split_once(' ')?;
    let reason = match (kind, problem) {
        ("LocalQueue", "doesn't exist") => BlockReason::LocalQueueMissing,
        ("ClusterQueue", "doesn't exist") => BlockReason::ClusterQueueMissing,
        ("LocalQueue", "is inactive") => BlockReason::QueueStopped,
        ("ClusterQueue", "is inactive") => BlockReason::ClusterQueueInactive,
        _ => return None,
    };
    Some((reason, kind, name))
}
