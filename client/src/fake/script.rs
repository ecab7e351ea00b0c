//! What the scripted autoscaler does with one request.

use std::time::Duration;

/// The steps that a request goes through, in order.
///
/// The conditions that each step sets depend on the request's class: GKE's for its queue, and upstream's
/// for the other two. A request is accepted just before its first step that is not a wait, a detail or
/// a rejection. With no steps at all, it is never touched.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Script(pub(super) Vec<Cue>);

#[derive(Clone, Debug)]
pub(super) enum Cue {
    Wait(Duration),
    Accept,
    NoCapacity,
    Detail(String, String),
    Provision,
    Reject { reason: String, message: String },
    Fail { reason: String, message: String },
    ExpireBooking,
    ConsumeBooking,
    Revoke,
}

impl Script {
    /// A script with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets time pass.
    pub fn wait(self, duration: Duration) -> Self {
        self.then(Cue::Wait(duration))
    }

    /// Sets Accepted=True.
    pub fn accept(self) -> Self {
        self.then(Cue::Accept)
    }

    /// Sets Provisioned=False. A check-capacity request with `noRetry` fails instead, which ends the script.
    pub fn no_capacity(self) -> Self {
        self.then(Cue::NoCapacity)
    }

    /// Adds a provisioning class detail.
    pub fn detail(self, key: &str, value: &str) -> Self {
        self.then(Cue::Detail(key.into(), value.into()))
    }

    /// Sets Provisioned=True. For GKE's queue, also adds `ResizeRequestName` and `NodePoolName` if absent.
    pub fn provision(self) -> Self {
        self.then(Cue::Provision)
    }

    /// Finds a fault in the request itself, which ends the script. For GKE's queue that is Accepted=False
    /// and two minutes later Failed=True; otherwise it is [`fail`](Self::fail).
    pub fn reject(self, reason: &str, message: &str) -> Self {
        self.then(Cue::Reject { reason: reason.into(), message: message.into() })
    }

    /// Sets Failed=True, which ends the script.
    pub fn fail(self, reason: &str, message: &str) -> Self {
        self.then(Cue::Fail { reason: reason.into(), message: message.into() })
    }

    /// Sets BookingExpired=True because the time ran out.
    pub fn expire_booking(self) -> Self {
        self.then(Cue::ExpireBooking)
    }

    /// Sets BookingExpired=True because the pods were scheduled.
    pub fn consume_booking(self) -> Self {
        self.then(Cue::ConsumeBooking)
    }

    /// Sets CapacityRevoked=True. Only GKE does that, so for other classes this does nothing.
    pub fn revoke(self) -> Self {
        self.then(Cue::Revoke)
    }

    fn then(mut self, cue: Cue) -> Self {
        self.0.push(cue);
        self
    }
}
