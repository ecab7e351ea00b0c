//! What the scripted autoscaler does with one request.

use std::time::Duration;

/// The steps that a request goes through, in order.
///
/// The conditions that each step sets depend on the request's class: GKE's for its queue, and upstream's
/// for the other two. Upstream sets Accepted=True again each time that it looks for room. GKE begins with
/// Accepted=False, and accepts a request before the first step that needs it. With no steps at all, a request
/// that has its templates is never touched.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Script(pub(super) Vec<Step>);

#[derive(Clone, Debug)]
pub(super) enum Step {
    Wait(Duration),
    Accept,
    NoCapacity,
    Detail(String, String),
    Provision,
    FindCapacity,
    PodEvents { reason: String, message: String },
    Reject { reason: String, message: String },
    Fail { reason: String, message: String },
    ExpireBooking,
    ConsumeBooking,
    Revoke,
    DeleteAfterAWeek,
}

impl Script {
    /// A script with no steps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets time pass.
    pub fn wait(self, duration: Duration) -> Self {
        self.then(Step::Wait(duration))
    }

    /// Sets Accepted=True.
    pub fn accept(self) -> Self {
        self.then(Step::Accept)
    }

    /// Sets Provisioned=False. A check-capacity request with `noRetry` fails instead, which ends the script.
    ///
    /// Repeat it to play upstream's retries, each of which rewrites the transition times.
    pub fn no_capacity(self) -> Self {
        self.then(Step::NoCapacity)
    }

    /// Adds a provisioning class detail.
    pub fn detail(self, key: &str, value: &str) -> Self {
        self.then(Step::Detail(key.into(), value.into()))
    }

    /// Sets Provisioned=True. For GKE's queue, also adds `ResizeRequestName` and `NodePoolName` if absent.
    ///
    /// For upstream's classes, a template that goes in the next ten minutes fails the request.
    pub fn provision(self) -> Self {
        self.then(Step::Provision)
    }

    /// As [`provision`](Self::provision), but the atomic class says that it has added no node.
    pub fn find_capacity(self) -> Self {
        self.then(Step::FindCapacity)
    }

    /// Records an Event on each pod that the autoscaler simulates, up to 100 in each pod set.
    ///
    /// That is where upstream says why there is no room, with the reason `NotTriggerScaleUp`, or which
    /// group it has grown, with `TriggeredScaleUp`. The pods do not exist, and are named
    /// `<request>-<pod set index>-<n>`. Only the atomic class has them, so for others this does nothing.
    pub fn pod_events(self, reason: &str, message: &str) -> Self {
        self.then(Step::PodEvents {
            reason: reason.into(),
            message: message.into(),
        })
    }

    /// Finds a fault in the request itself, which ends the script. For GKE's queue that is Accepted=False
    /// and two minutes later Failed=True; otherwise it is [`fail`](Self::fail).
    pub fn reject(self, reason: &str, message: &str) -> Self {
        self.then(Step::Reject {
            reason: reason.into(),
            message: message.into(),
        })
    }

    /// Sets Failed=True, which ends the script.
    pub fn fail(self, reason: &str, message: &str) -> Self {
        self.then(Step::Fail {
            reason: reason.into(),
            message: message.into(),
        })
    }

    /// Sets BookingExpired=True because the time ran out.
    pub fn expire_booking(self) -> Self {
        self.then(Step::ExpireBooking)
    }

    /// Sets BookingExpired=True because the pods were scheduled.
    pub fn consume_booking(self) -> Self {
        self.then(Step::ConsumeBooking)
    }

    /// Sets CapacityRevoked=True, and ends the booking if it has not. Only GKE does that, so for other
    /// classes this does nothing.
    pub fn revoke(self) -> Self {
        self.then(Step::Revoke)
    }

    /// Once the script is over, however it ended, deletes the request seven days after it was provisioned
    /// or failed. One that was neither stays.
    pub fn delete_after_a_week(self) -> Self {
        self.then(Step::DeleteAfterAWeek)
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }
}
