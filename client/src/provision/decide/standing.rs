//! What a booking means for a workload that waits, and for one that has started.

use jiff::Timestamp;
pub(super) use provreq_api::diagnose::Ending;
use provreq_api::{
    conditions::{Phase, reasons},
    diagnose::Booking,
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

impl Standing {
    pub fn of(request: &ProvisioningRequest, workload: WorkloadState, now: Timestamp) -> Self {
        match Booking::of(request, now) {
            Booking::Waiting => Self::Unanswered,
            booking if workload == WorkloadState::Started && !booking.is_in_the_way() => {
                Self::Usable
            }
            Booking::Held { .. } | Booking::Consumed => Self::Usable,
            Booking::Ended { how, at } => Self::Ended(how, at),
        }
    }
}

pub(super) fn outcome(ending: Ending, request: &ProvisioningRequest, now: Timestamp) -> Outcome {
    let mut explanation = Box::new(explain(request, &[], now));
    match ending {
        Ending::Failed => Outcome::Failed(explanation),
        Ending::Revoked => Outcome::Revoked(explanation),
        Ending::Expired | Ending::Used => {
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
