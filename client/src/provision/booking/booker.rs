//! The provision that is being booked, and who is asking.

use std::time::Duration;

use jiff::Timestamp;

use crate::provision::{
    Alternative, Provision, clients::Clients, description::Description, workload::WorkloadObject,
};

/// Who asks. That says how much may be concluded from a request that has ended.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::provision) enum Caller {
    /// It does not know whether its own pods were made.
    Reconciler,
    Submitter,
    /// A wait that has seen no request yet. One that has ended is from an earlier run.
    FirstPoll,
    LaterPoll,
}

pub(in crate::provision) struct Booker<'a> {
    pub(super) clients: &'a Clients,
    /// All pod sets, before any alternative has changed them.
    pub(super) description: Description,
    pub(super) alternatives: &'a [Alternative],
    pub(super) caller: Caller,
    /// Whether the workload itself shows that it has not started.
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
