//! Where a Workload stands with Kueue.

use jiff::{SignedDuration, Timestamp};
use provreq_api::v1::ProvisioningRequest;
use serde_json::Value;

use super::{
    booking::provisioned,
    quota::Misfit,
    views::{MULTI_KUEUE, Queues, condition, is_stopped, makes_requests},
};
use crate::inventory::{
    self, ADMISSION_CHECK, CLUSTER_QUEUE, Inventory, LOCAL_QUEUE, WORKLOAD, items, text, time,
};

/// Kueue reacts to a change within a second or two.
pub(crate) const TIME_TO_ACT: SignedDuration = SignedDuration::from_secs(20);

/// Older releases give only the reasons `Pending` and `Inadmissible`, so these phrases tell their refusals apart.
///
/// The first that a message holds decides. One flavor with quota in use outweighs others that do not suit.
const PHRASES: [(&str, Block); 12] = [
    ("namespace doesn't match", Block::NamespaceNotAllowed),
    ("LimitRange", Block::Invalid(Invalid::LimitRange)),
    ("is not mapped in DRA", Block::Invalid(Invalid::DeviceClass)),
    ("to be in PodsReady condition", Block::AdmissionBlocked),
    ("insufficient unused quota", Block::WaitingForQuota),
    ("unavailable in ClusterQueue", Block::ResourceNotCovered),
    ("maximum capacity", Block::ExceedsQuota),
    ("insufficient quota", Block::ExceedsQuota),
    ("no topology domains", Block::NoTopology),
    ("untolerated taint", Block::FlavorMismatch),
    ("node affinity", Block::FlavorMismatch),
    ("TopologyAwareScheduling", Block::FlavorMismatch),
];

pub(crate) enum Standing<'a> {
    Blocked(Blocker<'a>),
    /// It has quota, and the rest is up to its request. With the name and the message of the check that waits.
    Reserved {
        check: &'a str,
        said: &'a str,
    },
    Admitted,
    Finished {
        has_failed: bool,
        said: &'a str,
    },
}

pub(crate) struct Blocker<'a> {
    pub block: Block,
    /// The kind and name of the object that is in the way.
    pub kind: &'a str,
    pub name: &'a str,
    /// Kueue's own words.
    pub said: Vec<&'a str>,
    /// When it goes back to the queue.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Block {
    LocalQueueMissing,
    ClusterQueueMissing,
    ClusterQueueInactive,
    /// Kueue has never written a status for a provisioning check.
    CheckUnserved,
    QueueStopped,
    NamespaceNotAllowed,
    Invalid(Invalid),
    ExceedsQuota,
    ResourceNotCovered,
    FlavorMismatch,
    /// No nodes that exist give it a place in its topology.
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
    /// It has used up its maximum execution time.
    OutOfTime,
    Deactivated,
    NotRequeued,
    OtherCheckPending,
    NoWorkerCluster,
    /// Its checks have passed, and the second pass has found it no place.
    TopologyPending,
    FailedToStart,
    /// The next step is Kueue's, and has just come due.
    Due(Step),
    Overdue(Step),
    /// Kueue gives a reason that is not known here.
    Unrecognized,
    /// Kueue has written no verdict, and its ClusterQueue is not at hand.
    NoVerdict,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Invalid {
    LimitRange,
    DeviceClass,
    Other,
}

/// What Kueue has to do next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    Evaluate,
    Requeue,
    MakeRequest,
    PassCheck,
    Admit,
}

/// A Workload, with what else bears on it.
pub(crate) struct Queued<'i, 'a> {
    pub all: &'i Inventory<'a>,
    pub workload: &'a Value,
    /// Its last request.
    pub request: Option<&'i ProvisioningRequest>,
    /// Whether a request that is not here does not exist.
    pub has_all_requests: bool,
    /// When these objects were read.
    pub as_of: Timestamp,
}

impl<'a> Queued<'_, 'a> {
    /// What is final comes first, and then what would block it even if the last eviction had never happened.
    pub fn standing(&self) -> Standing<'a> {
        if let Some(finished) = self.holds("Finished") {
            return match text(&finished["reason"]) {
                "FailedToStart" => Standing::Blocked(self.own(Block::FailedToStart, [finished])),
                reason => Standing::Finished {
                    has_failed: reason == "Failed",
                    said: text(&finished["message"]),
                },
            };
        }
        if let Some(blocker) = self.deactivation() {
            return Standing::Blocked(blocker);
        }
        let is_reserved = self.holds("QuotaReserved").is_some()
            || (self.request.is_some() && self.refusal().is_none());
        if !is_reserved {
            return Standing::Blocked(self.without_quota());
        }
        match self.eviction() {
            Some(eviction) => Standing::Blocked(eviction),
            None if self.holds("Admitted").is_some() => Standing::Admitted,
            None => self.checks(),
        }
    }

    fn deactivation(&self) -> Option<Blocker<'a>> {
        let rejected = self.check_in("Rejected");
        let eviction = self.holds("Evicted");
        if self.workload["spec"]["active"] != false && rejected.is_none() {
            // Kueue requeues a reactivated Workload only if a person had deactivated it.
            let left_out = condition(self.workload, "Requeued", false)?;
            let was_kueues_doing = text(&left_out["reason"]).starts_with("DeactivatedDueTo");
            let is_left_out = was_kueues_doing && self.holds("QuotaReserved").is_none();
            return is_left_out.then(|| self.own(Block::NotRequeued, [left_out]));
        }
        let reason = eviction.map_or("", |eviction| text(&eviction["reason"]));
        let block = match reason.strip_prefix("DeactivatedDueTo") {
            _ if rejected.is_some() => Block::RetriesExhausted,
            Some("AdmissionCheck" | "RequeuingLimitExceeded") => Block::RetriesExhausted,
            Some("MaximumExecutionTimeExceeded") => Block::OutOfTime,
            _ => Block::Deactivated,
        };
        Some(self.own(block, eviction.into_iter().chain(rejected)))
    }

    fn without_quota(&self) -> Blocker<'a> {
        if let Some(blocker) = self.broken_queue() {
            return blocker;
        }
        if let Some(waiting) = self.holds("WaitingForReplacementPods") {
            return self.own(Block::LacksPods, [waiting]);
        }
        let verdict = self.verdict();
        let may_be_for_the_eviction = matches!(
            verdict.block,
            Block::WaitingForQuota
                | Block::BehindAnother
                | Block::Due(_)
                | Block::Overdue(_)
                | Block::Unrecognized
                | Block::NoVerdict
        );
        self.eviction()
            .filter(|_| may_be_for_the_eviction)
            .unwrap_or(verdict)
    }

    fn eviction(&self) -> Option<Blocker<'a>> {
        let eviction = self.holds("Evicted")?;
        let is_out_of_the_queue = self.holds("Requeued").is_none();
        let block = match text(&eviction["reason"]) {
            "Preempted" => Block::Preempted,
            "PodsReadyTimeout" if is_out_of_the_queue => {
                self.unless_overdue(Block::PodsReadyTimeout)
            }
            "AdmissionCheck" if is_out_of_the_queue => self.unless_overdue(Block::RetryBackoff),
            _ => return None,
        };
        let refusal = self.refusal().filter(|_| !is_out_of_the_queue);
        Some(self.own(block, [eviction].into_iter().chain(refusal)))
    }

    fn checks(&self) -> Standing<'a> {
        if let Some(check) = self.check_in("Retry") {
            return Standing::Blocked(
                self.of_check(self.unless_overdue(Block::RetryBackoff), check),
            );
        }
        let checks = items(&self.workload["status"]["admissionChecks"]);
        let booked = self.request.and_then(provisioned);
        // Where a check cannot be read, it is another's if one that is Ready accounts for the booking.
        let is_served = booked.is_some() && self.check_in("Ready").is_some();
        let is_for_workers = self.workload["status"]["nominatedClusterNames"].is_array();
        let is_ours = |check: &&'a Value| {
            makes_requests(self.all, text(&check["name"])).unwrap_or(!is_served && !is_for_workers)
        };
        let pending = checks.iter().filter(|check| check["state"] == "Pending");
        let (ours, others): (Vec<_>, Vec<_>) = pending.partition(is_ours);
        if let Some(check) = ours.first() {
            return self.provisioning_check(check);
        }
        if let Some(check) = others.first() {
            let found = self.all.find(ADMISSION_CHECK, None, text(&check["name"]));
            let is_multi_kueue = found.map_or(is_for_workers, |it| {
                it.object["spec"]["controllerName"] == MULTI_KUEUE
            });
            let block = if is_multi_kueue {
                Block::NoWorkerCluster
            } else {
                Block::OtherCheckPending
            };
            return Standing::Blocked(self.of_check(block, check));
        }
        match condition(self.workload, "Admitted", false) {
            Some(found) if found["reason"] == "PendingDelayedTopologyRequests" => {
                Standing::Blocked(self.own(Block::TopologyPending, [found]))
            }
            _ if checks.is_empty() => Standing::Reserved {
                check: "",
                said: "",
            },
            _ => {
                let passed = checks
                    .iter()
                    .filter_map(|check| time(&check["lastTransitionTime"]));
                let since = passed.max().max(booked.map(|it| it.last_transition_time.0));
                Standing::Blocked(self.own(self.due(Step::Admit, since), []))
            }
        }
    }

    fn provisioning_check(&self, check: &'a Value) -> Standing<'a> {
        let (name, said) = (text(&check["name"]), text(&check["message"]));
        let found = self.all.find(ADMISSION_CHECK, None, name);
        let inactive = found.and_then(|found| condition(found.object, "Active", false));
        if inactive.is_some() || said == "the check is not active" {
            let blocker = self.own(
                Block::ClusterQueueInactive,
                [check].into_iter().chain(inactive),
            );
            return Standing::Blocked(Blocker {
                kind: ADMISSION_CHECK.1,
                name,
                ..blocker
            });
        }
        let reserved = self.holds("QuotaReserved").unwrap_or(&Value::Null);
        let since = time(&check["lastTransitionTime"]).max(time(&reserved["lastTransitionTime"]));
        let block = match self.request {
            Some(request) if let Some(booked) = provisioned(request) => self.due(
                Step::PassCheck,
                since.max(Some(booked.last_transition_time.0)),
            ),
            None if self.has_all_requests && found.is_some() && said.is_empty() => {
                self.due(Step::MakeRequest, since)
            }
            _ => return Standing::Reserved { check: name, said },
        };
        Standing::Blocked(self.of_check(block, check))
    }

    /// The Workload says only that a queue is inactive, and the queue or its check says why.
    fn broken_queue(&self) -> Option<Blocker<'a>> {
        let queues = Queues::of(self.all, self.workload)?;
        let refusal = self.refusal();
        let message = refusal.map_or("", |refusal| text(&refusal["message"]));
        let (block, kind, name) = match message.split(' ').collect::<Vec<_>>()[..] {
            [kind @ "LocalQueue", name, "doesn't", "exist"] => {
                (Block::LocalQueueMissing, kind, name)
            }
            [kind @ "ClusterQueue", name, "doesn't", "exist"] => {
                (Block::ClusterQueueMissing, kind, name)
            }
            _ if queues.local.is_some_and(is_stopped) => {
                (Block::QueueStopped, LOCAL_QUEUE.1, queues.local_name)
            }
            _ if let Some(queue) = queues.cluster.filter(|queue| is_stopped(queue.0)) => {
                (Block::QueueStopped, CLUSTER_QUEUE.1, queue.name())
            }
            [kind @ "LocalQueue", name, "is", "inactive"] => (Block::QueueStopped, kind, name),
            [kind @ "ClusterQueue", name, "is", "inactive"] => {
                (Block::ClusterQueueInactive, kind, name)
            }
            _ => return None,
        };
        let mut sources = Vec::from_iter(refusal);
        if let Some(queue) = queues.cluster.filter(|_| kind == CLUSTER_QUEUE.1) {
            sources.extend(condition(queue.0, "Active", false));
            for check in queue
                .checks()
                .filter_map(|rule| self.all.find(ADMISSION_CHECK, None, rule.name))
            {
                let name = inventory::name(check.object);
                let has_status = !items(&check.object["status"]["conditions"]).is_empty();
                if block == Block::ClusterQueueInactive
                    && !has_status
                    && makes_requests(self.all, name) == Some(true)
                {
                    let blocker = self.own(Block::CheckUnserved, sources);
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
            ..self.own(block, sources)
        })
    }

    /// Why its ClusterQueue gives it no quota.
    fn verdict(&self) -> Blocker<'a> {
        let refusal = self.refusal().unwrap_or(&Value::Null);
        let message = text(&refusal["message"]);
        let by_phrase = PHRASES.iter().find(|(phrase, _)| message.contains(phrase));
        let by_phrase = by_phrase.map(|(_, block)| *block);
        let block = match (text(&refusal["reason"]), by_phrase) {
            ("WaitingForQuota" | "WaitingForPreemptedWorkloads", _) => Block::WaitingForQuota,
            ("WaitingForPodsReady", _) => Block::AdmissionBlocked,
            ("ExceedsMaxQuota", _) => Block::ExceedsQuota,
            ("TopologyPlacementFailed", _) => Block::NoTopology,
            ("NoMatchingFlavor", Some(Block::ResourceNotCovered)) => Block::ResourceNotCovered,
            ("NoMatchingFlavor", _) => Block::FlavorMismatch,
            ("Misconfigured", Some(block @ (Block::NamespaceNotAllowed | Block::Invalid(_)))) => {
                block
            }
            ("Misconfigured", _) => Block::Invalid(Invalid::Other),
            ("Pending" | "Inadmissible" | "Waiting" | "", Some(block)) => block,
            ("PendingEvaluation", _) => self.without_verdict(),
            ("", None) if message.is_empty() => self.without_verdict(),
            _ => Block::Unrecognized,
        };
        let blocker = self.own(block, [refusal]);
        match Queues::of(self.all, self.workload) {
            Some(Queues {
                cluster_name: Some(name),
                ..
            }) => Blocker {
                kind: CLUSTER_QUEUE.1,
                name,
                ..blocker
            },
            Some(Queues {
                local_name: name, ..
            }) => Blocker {
                kind: LOCAL_QUEUE.1,
                name,
                ..blocker
            },
            None => blocker,
        }
    }

    /// Kueue sometimes fails to write its verdict, and then only the specs show it.
    fn without_verdict(&self) -> Block {
        let changed = self
            .refusal()
            .and_then(|it| time(&it["lastTransitionTime"]));
        let due = self.due(
            Step::Evaluate,
            changed.or(inventory::created(self.workload)),
        );
        let Some(queue) = Queues::of(self.all, self.workload).and_then(|queues| queues.cluster)
        else {
            return Block::NoVerdict;
        };
        let is_strict = queue.0["spec"]["queueingStrategy"] == "StrictFIFO";
        match Misfit::of(self.all, queue, self.workload) {
            Some(Misfit::NotCovered { .. }) => Block::ResourceNotCovered,
            Some(Misfit::ExceedsQuota { .. }) => Block::ExceedsQuota,
            Some(Misfit::NoFlavor { .. }) => Block::FlavorMismatch,
            None if is_strict && queue.0["status"]["pendingWorkloads"].as_u64() > Some(1) => {
                Block::BehindAnother
            }
            None => due,
        }
    }

    fn due(&self, step: Step, since: Option<Timestamp>) -> Block {
        match since {
            Some(since) if self.as_of.duration_since(since) > TIME_TO_ACT => Block::Overdue(step),
            _ => Block::Due(step),
        }
    }

    /// For a wait that Kueue ends at a given time.
    fn unless_overdue(&self, wait: Block) -> Block {
        match self.due(Step::Requeue, self.requeue_time()) {
            overdue @ Block::Overdue(_) => overdue,
            _ => wait,
        }
    }

    fn requeue_time(&self) -> Option<Timestamp> {
        time(&self.workload["status"]["requeueState"]["requeueAt"])
    }

    fn holds(&self, type_: &str) -> Option<&'a Value> {
        condition(self.workload, type_, true)
    }

    fn refusal(&self) -> Option<&'a Value> {
        condition(self.workload, "QuotaReserved", false)
    }

    fn check_in(&self, state: &str) -> Option<&'a Value> {
        let mut checks = items(&self.workload["status"]["admissionChecks"]).iter();
        checks.find(|check| check["state"] == state)
    }

    fn of_check(&self, block: Block, check: &'a Value) -> Blocker<'a> {
        Blocker {
            kind: ADMISSION_CHECK.1,
            name: text(&check["name"]),
            ..self.own(block, [check])
        }
    }

    /// One that is about the Workload itself, with the messages of these conditions or checks.
    fn own(&self, block: Block, sources: impl IntoIterator<Item = &'a Value>) -> Blocker<'a> {
        let said = sources.into_iter().map(|source| text(&source["message"]));
        Blocker {
            block,
            kind: WORKLOAD.1,
            name: inventory::name(self.workload),
            said: said.filter(|said| !said.is_empty()).collect(),
            until: self.requeue_time(),
        }
    }
}
