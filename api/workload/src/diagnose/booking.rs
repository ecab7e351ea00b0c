//! Whether a request has capacity booked for pods.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use provreq_api::{
    conditions::{self, Phase, reasons},
    internal::{booking_due, is_autoscaler_class},
    v1::ProvisioningRequest,
};

use crate::kinds::progress::unsigned;

/// What a request's conditions mean at a given time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Booking {
    /// No capacity has been found yet.
    Waiting,
    Held {
        until: Timestamp,
    },
    /// The pods were scheduled before the booking's ten minutes ran out. No capacity is held for more pods.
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
    /// The booking's ten minutes are over, whether or not the autoscaler has reported that.
    Expired,
    /// The booking was consumed, and its ten minutes are over.
    Used,
}

impl Booking {
    pub fn of(request: &ProvisioningRequest, now: Timestamp) -> Self {
        let detail = request.phase();
        let due = booking_due(request);
        // A booking ends when it is due, even if the autoscaler reports that much later.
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

    /// Returns the request's phase, reason and message. An expired booking is reported as such even if the status
    /// lags, because the autoscaler updates the status only in its next loop, or never if it is down.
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

    /// Whether a workload may start on this booking. A consumed booking counts, because it means that another process
    /// has just started the same pods.
    pub fn is_usable(self) -> bool {
        matches!(self, Self::Held { .. } | Self::Consumed)
    }

    /// Whether the booking will provide no more nodes for the pending pods that name the request.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Consumed | Self::Ended { .. })
    }

    /// Whether the request is still waiting, has failed or was revoked.
    pub fn is_blocking(self) -> bool {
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

/// Whether Cluster Autoscaler found no capacity for the request, and so skips it for 1 to 10 minutes.
pub fn is_backing_off(request: &ProvisioningRequest) -> bool {
    is_autoscaler_class(&request.spec.provisioning_class_name)
        && conditions::obstacle(request.conditions())
            .is_some_and(|found| found.type_ == conditions::PROVISIONED)
}

/// Returns when Cluster Autoscaler last processed the request. Each try rewrites the times of these conditions.
pub(crate) fn last_processed(request: &ProvisioningRequest) -> Option<Timestamp> {
    if !is_autoscaler_class(&request.spec.provisioning_class_name) {
        return None;
    }
    [conditions::ACCEPTED, conditions::PROVISIONED]
        .into_iter()
        .filter_map(|type_| conditions::find(request.conditions(), type_))
        .map(|condition| condition.last_transition_time.0)
        .max()
}

/// Returns when the request began to wait. Each retry rewrites the conditions' times, so we use those only if the
/// dump has no creation time.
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

/// Returns the Provisioned condition if it is true.
pub(crate) fn provisioned(request: &ProvisioningRequest) -> Option<&Condition> {
    conditions::find(request.conditions(), conditions::PROVISIONED).filter(|it| it.status == "True")
}

/// The requests that pods name. Nothing is known about a name that is in none of these fields.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// The workload's own requests. The current one is last.
    pub own: Vec<ProvisioningRequest>,
    /// The names of the workload's own requests that no longer exist.
    pub gone: BTreeSet<String>,
    /// The names of other workloads' requests.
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

    /// Whether the workload has a request of this name that was deleted or whose booking is over.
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
