//! Where a Workload stands with Kueue.
//!
//! Older releases give fewer reasons, so the phrases that have stayed in the messages are what tells them apart.

use jiff::Timestamp;
use serde_json::Value;

use super::{booking::Booking, quota::Misfit};
use crate::{
    diagnose::views::{Queues, condition, is_stopped, makes_requests},
    inventory::{
        self, ADMISSION_CHECK, CLUSTER_QUEUE, Inventory, LOCAL_QUEUE, WORKLOAD, items, text,
    },
};

/// The first phrase that a refusal holds decides. One flavor with quota in use outweighs others that do not suit.
const PHRASES: [(&str, Block); 9] = [
    ("namespace doesn't match", Block::NamespaceNotAllowed),
    ("insufficient unused quota", Block::WaitingForQuota),
    ("unavailable in ClusterQueue", Block::ResourceNotCovered),
    ("maximum capacity", Block::ExceedsQuota),
    ("insufficient quota", Block::ExceedsQuota),
    ("untolerated taint", Block::FlavorMismatch),
    ("node affinity", Block::FlavorMismatch),
    (
        "supports only TopologyAwareScheduling",
        Block::FlavorMismatch,
    ),
    (
        "does not support TopologyAwareScheduling",
        Block::FlavorMismatch,
    ),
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
    /// What the specs show, where Kueue has said nothing.
    pub misfit: Option<Misfit>,
    /// When it goes back to the queue.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Block {
    LocalQueueMissing,
    ClusterQueueMissing,
    ClusterQueueInactive,
    QueueStopped,
    NamespaceNotAllowed,
    ExceedsQuota,
    ResourceNotCovered,
    FlavorMismatch,
    WaitingForQuota,
    RetryBackoff,
    RetriesExhausted,
    Deactivated,
    Preempted,
    PodsReadyTimeout,
    OtherCheckPending,
    TopologyPending,
    FailedToStart,
}

impl<'a> Standing<'a> {
    /// `booking` is that of the Workload's last request.
    ///
    /// What is final comes first, and then what would block it even if the last eviction had never happened.
    pub fn of(all: &Inventory<'a>, workload: &'a Value, booking: Option<Booking>) -> Self {
        let case = Case { all, workload };
        if let Some(finished) = case.holds("Finished") {
            return match text(&finished["reason"]) {
                "FailedToStart" => Self::Blocked(case.own(Block::FailedToStart, [finished])),
                reason => Self::Finished {
                    has_failed: reason == "Failed",
                    said: text(&finished["message"]),
                },
            };
        }
        if let Some(blocker) = case.deactivation() {
            return Self::Blocked(blocker);
        }
        let is_reserved = case.holds("QuotaReserved").is_some()
            || (booking.is_some() && condition(workload, "QuotaReserved", false).is_none());
        match case.eviction() {
            eviction if !is_reserved => Self::Blocked(
                case.broken_queue()
                    .or(eviction)
                    .unwrap_or_else(|| case.refusal()),
            ),
            Some(eviction) => Self::Blocked(eviction),
            None if case.holds("Admitted").is_some() => Self::Admitted,
            None => case.checks(booking),
        }
    }
}

struct Case<'i, 'a> {
    all: &'i Inventory<'a>,
    workload: &'a Value,
}

impl<'a> Case<'_, 'a> {
    fn deactivation(&self) -> Option<Blocker<'a>> {
        let rejected = self.check_in("Rejected");
        if self.workload["spec"]["active"] != false && rejected.is_none() {
            return None;
        }
        let eviction = self.holds("Evicted");
        let reason = eviction.map_or("", |eviction| text(&eviction["reason"]));
        let is_exhausted = rejected.is_some()
            || reason.ends_with("DueToAdmissionCheck")
            || reason.contains("RequeuingLimit");
        let block = if is_exhausted {
            Block::RetriesExhausted
        } else {
            Block::Deactivated
        };
        Some(self.own(block, eviction.into_iter().chain(rejected)))
    }

    fn eviction(&self) -> Option<Blocker<'a>> {
        let eviction = self.holds("Evicted")?;
        let is_out_of_the_queue = self.holds("Requeued").is_none();
        let block = match text(&eviction["reason"]) {
            "Preempted" => Block::Preempted,
            "PodsReadyTimeout" if is_out_of_the_queue => Block::PodsReadyTimeout,
            "AdmissionCheck" if is_out_of_the_queue => Block::RetryBackoff,
            _ => return None,
        };
        let refusal =
            condition(self.workload, "QuotaReserved", false).filter(|_| !is_out_of_the_queue);
        Some(self.own(block, [eviction].into_iter().chain(refusal)))
    }

    fn checks(&self, booking: Option<Booking>) -> Standing<'a> {
        if let Some(check) = self.check_in("Retry") {
            return Standing::Blocked(self.of_check(Block::RetryBackoff, check));
        }
        let checks = items(&self.workload["status"]["admissionChecks"]);
        // Where a check cannot be read, it is another's if one that is Ready accounts for the booking.
        let is_served = booking.is_some_and(Booking::is_usable) && self.check_in("Ready").is_some();
        let is_ours = |check: &&'a Value| {
            makes_requests(self.all, text(&check["name"])).unwrap_or(!is_served)
        };
        let (ours, others): (Vec<_>, Vec<_>) = checks
            .iter()
            .filter(|check| check["state"] == "Pending")
            .partition(is_ours);
        let unadmitted = condition(self.workload, "Admitted", false);
        match (ours.first(), others.first(), unadmitted) {
            (Some(check), ..) => Standing::Reserved {
                check: text(&check["name"]),
                said: text(&check["message"]),
            },
            (None, Some(check), _) => {
                Standing::Blocked(self.of_check(Block::OtherCheckPending, check))
            }
            (None, None, Some(found)) if found["reason"] == "PendingDelayedTopologyRequests" => {
                Standing::Blocked(self.own(Block::TopologyPending, [found]))
            }
            (None, None, _) => Standing::Reserved {
                check: "",
                said: "",
            },
        }
    }

    /// The Workload says only that a queue is inactive, and the queue or its check says why.
    fn broken_queue(&self) -> Option<Blocker<'a>> {
        let queues = Queues::of(self.all, self.workload)?;
        let refusal = condition(self.workload, "QuotaReserved", false);
        let words: Vec<_> = refusal
            .map_or("", |refusal| text(&refusal["message"]))
            .split(' ')
            .collect();
        let (block, kind, name) = match words[..] {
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
        let queue = queues.cluster.filter(|_| kind == CLUSTER_QUEUE.1);
        let checks = queue.iter().flat_map(|queue| queue.checks());
        let checks =
            checks.filter_map(|rule| Some(self.all.find(ADMISSION_CHECK, None, rule.name)?.object));
        let inactive = queue
            .map(|queue| queue.0)
            .into_iter()
            .chain(checks)
            .filter_map(|it| condition(it, "Active", false));
        Some(Blocker {
            kind,
            name,
            ..self.own(block, refusal.into_iter().chain(inactive))
        })
    }

    fn refusal(&self) -> Blocker<'a> {
        let queues = Queues::of(self.all, self.workload);
        let refusal = condition(self.workload, "QuotaReserved", false);
        let [reason, message] =
            ["reason", "message"].map(|key| refusal.map_or("", |refusal| text(&refusal[key])));
        let by_words = PHRASES
            .iter()
            .find(|(phrase, _)| message.contains(phrase))
            .map(|(_, block)| *block);
        let by_words = by_words.or((reason == "NoMatchingFlavor").then_some(Block::FlavorMismatch));
        let queue = queues
            .and_then(|queues| queues.cluster)
            .filter(|_| by_words.is_none());
        let misfit = queue.and_then(|queue| Misfit::of(self.all, queue, self.workload));
        let block = by_words.unwrap_or(match misfit {
            Some(Misfit::NotCovered { .. }) => Block::ResourceNotCovered,
            Some(Misfit::ExceedsQuota { .. }) => Block::ExceedsQuota,
            Some(Misfit::NoFlavor { .. }) => Block::FlavorMismatch,
            None => Block::WaitingForQuota,
        });
        let own = Blocker {
            misfit,
            ..self.own(block, refusal)
        };
        match queues {
            Some(Queues {
                cluster_name: Some(name),
                ..
            }) => Blocker {
                kind: CLUSTER_QUEUE.1,
                name,
                ..own
            },
            Some(Queues {
                local_name: name, ..
            }) => Blocker {
                kind: LOCAL_QUEUE.1,
                name,
                ..own
            },
            None => own,
        }
    }

    fn holds(&self, type_: &str) -> Option<&'a Value> {
        condition(self.workload, type_, true)
    }

    fn check_in(&self, state: &str) -> Option<&'a Value> {
        items(&self.workload["status"]["admissionChecks"])
            .iter()
            .find(|check| check["state"] == state)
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
        let said = sources
            .into_iter()
            .map(|source| text(&source["message"]))
            .filter(|said| !said.is_empty());
        let until = text(&self.workload["status"]["requeueState"]["requeueAt"])
            .parse()
            .ok();
        let name = inventory::name(self.workload);
        Blocker {
            block,
            kind: WORKLOAD.1,
            name,
            said: said.collect(),
            misfit: None,
            until,
        }
    }
}
