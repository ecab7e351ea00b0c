//! The calls that never wait.

use provreq_api::v1::ProvisioningRequest;

use super::{
    Provision, ProvisionError, Stage, Status,
    booking::{Booker, Caller, StatusUpdate},
    lifecycle::{self, Lifecycle},
};
use crate::Error;

impl Provision {
    /// Takes the steps of [`start`](Self::start) that are due, and never waits. For reconcilers.
    ///
    /// The stage is read from the [workload](Self::workload), so a copy from your cache will do. One that has
    /// been handed over costs no call.
    ///
    /// ```no_run
    /// # async fn example(clients: provreq_client::Clientset, job: k8s_openapi::api::batch::v1::Job) -> Result<(), Box<dyn std::error::Error>> {
    /// let status = clients.provision("ml", "train").workload(&job).advance().await?;
    /// println!("{status}; requeue after {:?}", status.look_again);
    /// # Ok(()) }
    /// ```
    ///
    /// With only [pod sets](Self::pod_set), it goes as far as [`Stage::Booked`]. Then make your pods, and stop calling it.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit), and if the server refuses the workload.
    pub async fn advance(&self) -> Result<Status, ProvisionError> {
        let update = match &self.workload {
            Some(workload) => {
                Lifecycle::new(self, workload, Caller::Reconciler)
                    .advance()
                    .await
            }
            None => Booker::new(self, None, Caller::Reconciler).advance().await,
        };
        // A request from before the workload got a queue would buy its nodes a second time, beside Kueue's.
        if let (Err(ProvisionError::Queued { .. }), Some(workload)) = (&update, &self.workload) {
            let booker = Booker::new(self, Some(workload), Caller::Reconciler);
            if workload.uid().is_some() && !booker.read_requests().await?.is_empty() {
                booker.release_if_unused().await?;
            }
        }
        Ok(update?.status)
    }

    /// Makes sure that a request exists, and returns it without waiting. `None` means that no pod needs capacity.
    ///
    /// After a crash or a transient error, call it again. After any other error, what the call created is
    /// gone again, unless it is in use by then.
    ///
    /// # Errors
    ///
    /// If the description is invalid, if its names are taken, if the server would refuse the pods, or if a call
    /// fails. [`ProvisionError`] has the cases.
    pub async fn submit(&self) -> Result<Option<ProvisioningRequest>, ProvisionError> {
        let StatusUpdate {
            status, request, ..
        } = lifecycle::book_only(self, Caller::Submitter).await?;
        match status.stage {
            Stage::GaveUp(outcome) => Err(outcome.into()),
            // The Job's old pods still exist, and `None` would say that it needs no request.
            Stage::Waiting if request.is_none() => {
                Err(Error::Contended("the Job, which has yet to stop".into()).into())
            }
            _ => Ok(request),
        }
    }

    /// Deletes every request and template of this provision, in whatever state. It leaves the workload as it is.
    ///
    /// Only the namespace, the name and the owner matter. Objects that have another owner are kept.
    ///
    /// # Errors
    ///
    /// [`Error::BadInput`] if the [owner](Self::owner) cannot be one, in which case nothing is deleted.
    /// After a call has failed, it is safe to release again.
    pub async fn release(&self) -> Result<(), Error> {
        // The stored workload may have become the owner of the requests that were created for its manifest.
        let stored = lifecycle::existing_workload(self).await?;
        let workload = stored.as_ref().or(self.workload.as_ref());
        Booker::new(self, workload, Caller::Reconciler)
            .release()
            .await
    }
}

/// Checks all that can be checked of a provision for a manifest without a call.
///
/// # Errors
///
/// As the first call would fail.
pub fn check(provision: &Provision) -> Result<(), ProvisionError> {
    let booker = Booker::new(provision, provision.workload.as_ref(), Caller::FirstPoll);
    booker.check_description()?;
    if let Some(workload) = &provision.workload {
        workload.check_usable(provision.change())?;
    }
    booker.check_plans()
}

/// As [`Provision::release`], unless pods run on nodes that belong to one of the requests.
///
/// # Errors
///
/// As [`Provision::release`].
pub async fn withdraw(provision: &Provision) -> Result<(), Error> {
    let stored = lifecycle::existing_workload(provision).await?;
    let workload = stored.as_ref().or(provision.workload.as_ref());
    Booker::new(provision, workload, Caller::Reconciler)
        .release_if_unused()
        .await
}
