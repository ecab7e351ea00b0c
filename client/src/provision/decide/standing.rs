//! What a request's conditions mean for a workload, at a given time.

use jiff::Timestamp;
use kube::ResourceExt;
use provreq_api::{
    conditions::{self, BOOKING_DURATION, Phase, reasons},
    explain::explain,
    v1::ProvisioningRequest,
};

use crate::provision::Outcome;

/// Whether the pods have been let go. Only the caller knows: a booking expires either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkloadState {
    /// They are waiting for capacity.
    Waiting,
    /// They have been created, or are free to be.
    Started,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Unanswered,
    Usable,
    Ended(Ending, Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Failed,
    Expired,
    Revoked,
}

impl Standing {
    pub fn of(request: &ProvisioningRequest, workload: WorkloadState, now: Timestamp) -> Self {
        let detail = request.phase();
        let stamp = detail.since.unwrap_or(now);
        let due = booking_due(request);
        // A booking that has run out ended then, however much later the autoscaler says so.
        let ended = |ending| Self::Ended(ending, believable(request, stamp, now).min(due.unwrap_or(now)));
        match detail.phase {
            Phase::Failed => ended(Ending::Failed),
            Phase::CapacityRevoked => ended(Ending::Revoked),
            Phase::Provisioned | Phase::BookingExpired if workload == WorkloadState::Started => Self::Usable,
            Phase::BookingExpired if detail.reason != reasons::CAPACITY_BOOKING_CONSUMED => {
                ended(Ending::Expired)
            }
            // A booking that was consumed a moment ago is the work of a replica that has just started the pods.
            Phase::Provisioned | Phase::BookingExpired => match due {
                Some(due) if due <= now => Self::Ended(Ending::Expired, due),
                _ => Self::Usable,
            },
            _ => Self::Unanswered,
        }
    }
}

impl Ending {
    pub fn outcome(self, request: &ProvisioningRequest, now: Timestamp) -> Outcome {
        let mut explanation = Box::new(explain(request, &[], now));
        match self {
            Self::Failed => Outcome::Failed(explanation),
            Self::Revoked => Outcome::Revoked(explanation),
            Self::Expired => {
                if explanation.phase == Phase::Provisioned {
                    // The autoscaler has not marked it yet.
                    explanation.phase = Phase::BookingExpired;
                    explanation.reason = reasons::CAPACITY_RESERVATION_TIME_EXPIRED.into();
                    explanation.message.clear();
                }
                Outcome::BookingExpired(explanation)
            }
        }
    }
}

/// When the booking's ten minutes are over. `None` if there never was one.
fn booking_due(request: &ProvisioningRequest) -> Option<Timestamp> {
    let shows_a_booking =
        |type_: &str| [conditions::PROVISIONED, conditions::BOOKING_EXPIRED].contains(&type_);
    let stamps =
        request.conditions().iter().filter(|found| found.status == "True" && shows_a_booking(&found.type_));
    stamps.map(|found| found.last_transition_time.0).min()?.checked_add(BOOKING_DURATION).ok()
}

/// The autoscaler stamps conditions by its own clock. If a stamp is in the future, the API server's
/// record of when the status was written is taken instead.
fn believable(request: &ProvisioningRequest, stamp: Timestamp, now: Timestamp) -> Timestamp {
    if stamp <= now {
        return stamp;
    }
    let writes =
        request.managed_fields().iter().filter(|entry| entry.subresource.as_deref() == Some("status"));
    writes.filter_map(|entry| Some(entry.time.as_ref()?.0)).max().unwrap_or(now).min(now)
}
