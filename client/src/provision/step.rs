//! The calls that never wait.

use std::time::Duration;

use provreq_api::v1::ProvisioningRequest;

use super::{
    Capacity, Outcome, Provision, ProvisionError, WorkloadState,
    decide::{Aim, Verdict},
    driver::Driver,
};
use crate::Error;

/// How soon to look again when nothing is due. A watch on the request tells sooner.
pub(super) const RESYNC: Duration = Duration::from_secs(60);

/// What a reconciler should do next.
#[derive(Clone, Debug)]
#[must_use]
pub enum Step {
    /// Start the workload, or let it run on.
    Ready(Capacity),
    /// Call again after this long, or sooner if the request changes.
    LookAgain(Duration),
    /// There will be no capacity. Later calls give the same answer for as long as the last request stays,
    /// which is seven days. To make it last, store the outcome and pass it to [`Provision::gave_up`].
    GaveUp(Outcome),
}

impl Provision {
    /// Makes sure that the current attempt exists, and returns its request without waiting. `None` means
    /// that no pod set needs capacity.
    ///
    /// After a crash or a transient error, call it again. After any other error, what the call created is
    /// gone again, unless it is in use by then.
    ///
    /// # Errors
    ///
    /// If the description is invalid, if its names are taken, or if a call fails. [`ProvisionError`] has
    /// the cases.
    pub async fn submit(&self) -> Result<Option<ProvisioningRequest>, ProvisionError> {
        match self.driver().run(&Aim::Submit).await? {
            Verdict::Submitted(request) | Verdict::Ready(request) | Verdict::Retrying(request, _) => {
                Ok(Some(*request))
            }
            Verdict::GaveUp(outcome, _) => Err(outcome.into()),
            Verdict::NothingToDo => Ok(None),
        }
    }

    /// Submits, checks or retries as the cluster's state requires, and never waits. For reconcilers.
    ///
    /// Once the workload has [started](WorkloadState::Started) this only reads: an expired booking is then
    /// [`Step::Ready`], and nothing is retried or deleted.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub async fn step(&self, workload: WorkloadState) -> Result<Step, ProvisionError> {
        Ok(match self.driver().run(&Aim::Step(workload)).await? {
            Verdict::Ready(request) => Step::Ready(self.capacity(*request)?),
            Verdict::NothingToDo => Step::Ready(Capacity::NOT_NEEDED),
            Verdict::Submitted(_) => Step::LookAgain(RESYNC),
            Verdict::Retrying(_, left) => Step::LookAgain(left),
            Verdict::GaveUp(outcome, _) => Step::GaveUp(outcome),
        })
    }

    /// Deletes every request and template of this provision, in whatever state. Use it to cancel, or to
    /// start over after giving up.
    ///
    /// Only the namespace, the name and the owner matter. With an owner, what another owns is spared.
    ///
    /// # Errors
    ///
    /// [`Error::BadInput`] if the [owner](Self::owner) cannot be one, in which case nothing is deleted.
    /// After a call has failed, it is safe to release again.
    pub async fn release(&self) -> Result<(), Error> {
        match self.driver().run(&Aim::Release).await {
            Ok(_) => Ok(()),
            Err(ProvisionError::Client(error)) => Err(error),
            Err(error) => Err(Error::BadInput(format!("cannot release the provision: {error}"))),
        }
    }

    pub(super) fn driver(&self) -> Driver<'_> {
        Driver::new(&self.clients, &self.description)
    }

    pub(super) fn capacity(&self, request: ProvisioningRequest) -> Result<Capacity, ProvisionError> {
        // What pods need is the same in every attempt.
        Ok(match self.description.plan(1)? {
            Some(plan) => Capacity::new(&self.clients, &plan, request),
            None => Capacity::NOT_NEEDED,
        })
    }
}
