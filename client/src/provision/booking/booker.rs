//! The provision that is being booked, and who is asking.

use std::time::Duration;

use jiff::Timestamp;

use crate::provision::{
    Alternative, Provision, clients::Clients, description::Description, workload::WorkloadObject,
};

/// Which public call is asking. That decides what a request that has ended means.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::provision) enum Caller {
    /// `Provision::advance`. It does not know whether the caller's own pods were created.
    Reconciler,
    /// `Provision::submit`.
    Submitter,
    /// A wait, until its first poll has succeeded. A request that has ended is from an earlier run.
    FirstPoll,
    /// A wait, after its first poll.
    LaterPoll,
}

/// Books and releases the capacity of one provision. It keeps no state between calls.
pub(in crate::provision) struct Booker<'a> {
    pub(super) clients: &'a Clients,
    /// All pod sets, before any alternative has changed them.
    pub(super) description: Description,
    pub(super) alternatives: &'a [Alternative],
    pub(super) caller: Caller,
    /// Whether the workload itself shows that it has not started: it is suspended, or does not exist yet.
    pub(super) is_workload_waiting: bool,
}

impl<'a> Booker<'a> {
    pub fn new(
        provision: &'a Provision,
        workload: Option<&WorkloadObject>,
        caller: Caller,
    ) -> Self {
        let mut description = provision.description.clone();
        if let Some(workload) = workload {
            workload.add_to(&mut description);
        }
        Self {
            clients: &provision.clients,
            description,
            alternatives: &provision.alternatives,
            caller,
            is_workload_waiting: false,
        }
    }

    pub fn for_waiting_workload(self) -> Self {
        Self {
            is_workload_waiting: true,
            ..self
        }
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn now(&self) -> Timestamp {
        self.clients.connection.now()
    }

    pub(super) fn time_to(&self, end: Timestamp) -> Duration {
        end.duration_since(self.now())
            .try_into()
            .unwrap_or_default()
    }
}
