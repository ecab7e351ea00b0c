//! What a booking means for a workload that waits.

use jiff::Timestamp;
use provreq_api::v1::ProvisioningRequest;
pub(super) use provreq_workload::internal::Ending;
use provreq_workload::{explain::explain, internal::Booking};

use crate::provision::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Unanswered,
    Usable,
    Ended(Ending, Timestamp),
}

impl Standing {
    pub fn of(request: &ProvisioningRequest, now: Timestamp) -> Self {
        match Booking::of(request, now) {
            Booking::Waiting => Self::Unanswered,
            Booking::Held { .. } | Booking::Consumed => Self::Usable,
            Booking::Ended { how, at } => Self::Ended(how, at),
        }
    }
}

pub(super) fn outcome(ending: Ending, request: &ProvisioningRequest, now: Timestamp) -> Outcome {
    let explanation = Box::new(explain(request, &[], now));
    match ending {
        Ending::Failed => Outcome::Failed(explanation),
        Ending::Revoked => Outcome::Revoked(explanation),
        Ending::Expired | Ending::Used => Outcome::BookingExpired(explanation),
    }
}
