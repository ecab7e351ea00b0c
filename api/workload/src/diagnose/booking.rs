//! Whether a request holds room for pods.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use provreq_api::{
    conditions::{self, Phase, reasons},
    internal::{booking_due, is_upstreams},
    v1::ProvisioningRequest,
};

use crate::kinds::progress::unsigned;

/// What a request's conditions mean at a given time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Booking {
    /// No room has been found yet.
    Waiting,
    Held {
        until: Timestamp,
    },
    /// Its pods were scheduled, and its ten minutes are still running. It holds no room for more.
    Consumed,
    Ended {
        how: Ending,
        at: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Failed,
    Revoked,
    /// Its ten minutes are over, whether or not the autoscaler has said so.
    Expired,
    /// It was consumed, and its ten minutes are over.
    Used,
}

impl Booking {
    pub fn of(request: &ProvisioningRequest, now: Timestamp) -> Self {
        let detail = request.phase();
        let due = booking_due(request);
        // A booking that has run out ended then, however much later the autoscaler says so.
        let changed_at = correct_clock_skew(request, detail.since.unwrap_or(now), now);
        let at = changed_at.min(due.unwrap_or(now));
        let expired_at = due.filter(|due| *due <= now);
        let is_consumed = detail.reason == reasons::CAPACITY_BOOKING_CONSUMED;
        match (detail.phase, expired_at) {
            (Phase::Failed, _) => Self::Ended {
                how: Ending::Failed,
                at,
            },
            (Phase::CapacityRevoked, _) => Self::Ended {
                how: Ending::Revoked,
                at,
            },
            (Phase::Provisioned, None) => Self::Held {
                until: due.unwrap_or(Timestamp::MAX),
            },
            (Phase::Provisioned, Some(at)) => Self::Ended {
                how: Ending::Expired,
                at,
            },
            (Phase::BookingExpired, _) if !is_consumed => Self::Ended {
                how: Ending::Expired,
                at,
            },
            (Phase::BookingExpired, None) => Self::Consumed,
            (Phase::BookingExpired, Some(at)) => Self::Ended {
                how: Ending::Used,
                at,
            },
            _ => Self::Waiting,
        }
    }

    /// The request's phase with its reason and message. The autoscaler says that a booking is over only in its next
    /// loop, or never if it is down.
    pub fn phase(self, request: &ProvisioningRequest) -> (Phase, &str, &str) {
        let detail = request.phase();
        if detail.phase == Phase::Provisioned && self.is_over() {
            return (
                Phase::BookingExpired,
                reasons::CAPACITY_RESERVATION_TIME_EXPIRED,
                "",
            );
        }
        (detail.phase, detail.reason, detail.message)
    }

    /// Whether a workload may start on it. One that was consumed a moment ago is the work of another process,
    /// which has just started the same pods.
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Held { .. } | Self::Consumed)
    }

    /// Whether a pod that names it, and has no node, will get none through it.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Consumed | Self::Ended { .. })
    }

    /// Whether it has given no room, or has taken it back.
    pub fn is_in_the_way(self) -> bool {
        matches!(
            self,
            Self::Waiting
                | Self::Ended {
                    how: Ending::Failed | Ending::Revoked,
                    ..
                }
        )
    }
}

/// Whether Cluster Autoscaler has found no room for it, and so leaves it alone for 1 to 10 minutes.
pub fn is_backing_off(request: &ProvisioningRequest) -> bool {
    is_upstreams(&request.spec.provisioning_class_name)
        && conditions::obstacle(request.conditions())
            .is_some_and(|found| found.type_ == conditions::PROVISIONED)
}

/// When Cluster Autoscaler last looked at the request. Each try rewrites the times of these conditions.
pub(crate) fn last_processed(request: &ProvisioningRequest) -> Option<Timestamp> {
    if !is_upstreams(&request.spec.provisioning_class_name) {
        return None;
    }
    [conditions::ACCEPTED, conditions::PROVISIONED]
        .into_iter()
        .filter_map(|type_| conditions::find(request.conditions(), type_))
        .map(|condition| condition.last_transition_time.0)
        .max()
}

/// Each retry rewrites the conditions' times, so they count only where a dump has left out the creation time.
pub(crate) fn waiting_since(request: &ProvisioningRequest) -> Option<Timestamp> {
    let stamps = request
        .conditions()
        .iter()
        .map(|condition| condition.last_transition_time.0);
    request
        .creation_timestamp()
        .map(|time| time.0)
        .or(stamps.min())
}

/// The condition that says when and how the request got its room.
pub(crate) fn provisioned(request: &ProvisioningRequest) -> Option<&Condition> {
    conditions::find(request.conditions(), conditions::PROVISIONED).filter(|it| it.status == "True")
}

/// What is known of the requests that pods name. Of a name that is in none of these, nothing is.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// The workload's own. The current one is last.
    pub own: Vec<ProvisioningRequest>,
    /// The names of its own that are not there.
    pub gone: BTreeSet<String>,
    /// The names of others' requests.
    pub foreign: BTreeSet<String>,
}

impl Requests {
    pub(super) const NONE: Self = Self {
        own: Vec::new(),
        gone: BTreeSet::new(),
        foreign: BTreeSet::new(),
    };

    pub fn current(&self) -> Option<&ProvisioningRequest> {
        self.own.last()
    }

    pub fn is_own(&self, name: &str) -> bool {
        self.gone.contains(name) || self.find(name).is_some()
    }

    /// Whether the name is of one of its own, which is gone or whose booking is over.
    pub(super) fn is_over(&self, name: &str, now: Timestamp) -> bool {
        self.gone.contains(name)
            || self
                .find(name)
                .is_some_and(|found| Booking::of(found, now).is_over())
    }

    fn find(&self, name: &str) -> Option<&ProvisioningRequest> {
        self.own
            .iter()
            .find(|request| request.metadata.name.as_deref() == Some(name))
    }
}

/// How many pods a request is for.
pub(super) fn pod_count(request: &ProvisioningRequest) -> usize {
    request
        .spec
        .pod_sets
        .iter()
        .map(|set| unsigned(set.count))
        .fold(0, usize::saturating_add)
}

/// The autoscaler stamps conditions by its own clock. If a stamp is in the future, the API server's
/// record of when the status was written is taken instead.
fn correct_clock_skew(
    request: &ProvisioningRequest,
    stamp: Timestamp,
    now: Timestamp,
) -> Timestamp {
    if stamp <= now {
        return stamp;
    }
    let writes = request
        .managed_fields()
        .iter()
        .filter(|entry| entry.subresource.as_deref() == Some("status"));
    let last_write = writes
        .filter_map(|entry| entry.time.as_ref())
        .map(|time| time.0)
        .max();
    let created = request.creation_timestamp().map(|time| time.0);
    last_write.or(created).unwrap_or(now).min(now)
}
