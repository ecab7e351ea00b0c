//! A request's conditions, and the phase they add up to.
//!
//! On a request, use [`set_condition`](crate::v1::ProvisioningRequest::set_condition), which refuses what would stop it on GKE.
//!
//! ```
//! use provreq_api::conditions::{self, Phase, reasons};
//!
//! let mut list = Vec::new();
//! conditions::set(&mut list, conditions::new(conditions::PROVISIONED, true, reasons::CAPACITY_IS_FOUND, ""));
//! conditions::set(&mut list, conditions::new(conditions::FAILED, false, "NotFailed", ""));
//! assert_eq!(conditions::phase(&list).phase, Phase::Provisioned);
//! ```

use std::{fmt, time::Duration};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

/// An autoscaler has picked the request for an attempt.
pub const ACCEPTED: &str = "Accepted";
/// True: the capacity is booked, though new nodes may not exist yet. False: not yet, and not final.
pub const PROVISIONED: &str = "Provisioned";
/// The autoscaler has stopped trying.
pub const FAILED: &str = "Failed";
/// The capacity is no longer held for the request's pods.
pub const BOOKING_EXPIRED: &str = "BookingExpired";
/// GKE has taken the nodes back at the end of their run duration.
pub const CAPACITY_REVOKED: &str = "CapacityRevoked";
pub(crate) const TYPES: [&str; 5] = [
    ACCEPTED,
    PROVISIONED,
    FAILED,
    BOOKING_EXPIRED,
    CAPACITY_REVOKED,
];

/// A condition that a request must not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "GKE would stop working on a request with the condition {type_:?}={status:?}; put it on an object of your own"
)]
#[non_exhaustive]
pub struct ForeignCondition {
    /// Its type.
    pub type_: String,
    /// Its status.
    pub status: String,
}

/// How long capacity stays booked after Provisioned turns True.
pub const BOOKING_DURATION: Duration = Duration::from_mins(10);

/// Reasons that autoscalers are known to give. There are others.
pub mod reasons {
    /// With Accepted=True.
    pub const ACCEPTED: &str = "Accepted";
    /// With Accepted=False on GKE: every request starts like this, and nothing is wrong.
    pub const NOT_ACCEPTED: &str = "NotAccepted";
    /// With Provisioned=True: no node had to be added. The room may be on nodes that are still booting.
    pub const CAPACITY_IS_FOUND: &str = "CapacityIsFound";
    /// With Provisioned=True: nodes were ordered. They are yet to boot, and may never.
    pub const CAPACITY_IS_PROVISIONED: &str = "CapacityIsProvisioned";
    /// With Provisioned=False, or with Failed=True under `noRetry`: there is no room.
    pub const CAPACITY_IS_NOT_FOUND: &str = "CapacityIsNotFound";
    /// With Provisioned=False: the check itself went wrong.
    pub const FAILED_TO_CHECK_CAPACITY: &str = "FailedToCheckCapacity";
    /// With Failed=True: a PodTemplate is missing.
    pub const FAILED_TO_CREATE_PODS: &str = "FailedToCreatePods";
    /// With Failed=True: a PodTemplate was deleted during the booking.
    pub const FAILED_TO_BOOK_CAPACITY: &str = "FailedToBookCapacity";
    /// With Failed=True: seven days passed without capacity.
    pub const EXPIRED: &str = "Expired";
    /// With Failed=True on GKE: `ValidUntilSeconds` ran out.
    pub const WAIT_TIME_EXCEEDED: &str = "WaitTimeExceeded";
    /// With BookingExpired=True: the time ran out. Autoscalers up to 1.36.1 also give this reason
    /// when the pods are running.
    pub const CAPACITY_RESERVATION_TIME_EXPIRED: &str = "CapacityReservationTimeExpired";
    /// With BookingExpired=True: the pods were scheduled, which is a success.
    pub const CAPACITY_BOOKING_CONSUMED: &str = "CapacityBookingConsumed";
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Phase {
    /// No condition is True.
    #[default]
    Pending,
    /// See [`ACCEPTED`].
    Accepted,
    /// See [`PROVISIONED`].
    Provisioned,
    /// See [`BOOKING_EXPIRED`].
    BookingExpired,
    /// See [`CAPACITY_REVOKED`].
    CapacityRevoked,
    /// See [`FAILED`].
    Failed,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A phase, with the reason and message of the condition that decided it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PhaseDetail<'a> {
    /// The phase.
    pub phase: Phase,
    /// The deciding condition's reason. Empty while pending.
    pub reason: &'a str,
    /// The deciding condition's message. Empty while pending.
    pub message: &'a str,
    /// When the deciding condition turned True.
    pub since: Option<Timestamp>,
}

/// The phase given by the first True one of Failed, CapacityRevoked, BookingExpired, Provisioned
/// and Accepted.
pub fn phase(conditions: &[Condition]) -> PhaseDetail<'_> {
    let by_precedence = [
        (FAILED, Phase::Failed),
        (CAPACITY_REVOKED, Phase::CapacityRevoked),
        (BOOKING_EXPIRED, Phase::BookingExpired),
        (PROVISIONED, Phase::Provisioned),
        (ACCEPTED, Phase::Accepted),
    ];
    for (type_, phase) in by_precedence {
        if let Some(condition) = find(conditions, type_)
            && condition.status == "True"
        {
            return PhaseDetail {
                phase,
                reason: &condition.reason,
                message: &condition.message,
                since: Some(condition.last_transition_time.0),
            };
        }
    }
    PhaseDetail::default()
}

/// The False condition that says what a waiting request is waiting for.
///
/// That is Accepted=False while pending, and Provisioned=False while pending or accepted.
pub fn obstacle(conditions: &[Condition]) -> Option<&Condition> {
    if !matches!(phase(conditions).phase, Phase::Pending | Phase::Accepted) {
        return None;
    }
    [ACCEPTED, PROVISIONED]
        .into_iter()
        .filter_map(|type_| find(conditions, type_))
        .find(|c| c.status == "False")
}

/// The condition of this type, whatever its status.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the condition of this type is present and True.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}

/// A condition whose transition time is now, in the whole seconds that the server stores.
pub fn new(type_: &str, status: bool, reason: &str, message: &str) -> Condition {
    let now = Timestamp::now();
    Condition {
        type_: type_.into(),
        status: if status { "True" } else { "False" }.into(),
        reason: reason.into(),
        message: message.into(),
        last_transition_time: Time(Timestamp::from_second(now.as_second()).unwrap_or(now)),
        observed_generation: None,
    }
}

/// Adds the condition or replaces the one of its type, and says whether anything changed.
///
/// The transition time moves only when the status does.
pub fn set(conditions: &mut Vec<Condition>, mut condition: Condition) -> bool {
    let Some(existing) = conditions
        .iter_mut()
        .find(|existing| existing.type_ == condition.type_)
    else {
        conditions.push(condition);
        return true;
    };
    if existing.status == condition.status {
        condition.last_transition_time = existing.last_transition_time.clone();
    }
    let changed = *existing != condition;
    *existing = condition;
    changed
}
