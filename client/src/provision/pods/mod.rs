//! Seeing a workload's pods through, from a booking until they run.
//!
//! This reads, watches and cures. What is true of the pods is decided in `provreq_api::diagnose`.

mod cure;
mod look;
pub(super) mod report;
mod settings;
mod wait;

use std::time::Duration;

use cure::Rescues;
use look::Reach;
pub use report::PodReport;
pub use settings::Pods;
use wait::Wait;

use super::error::ProvisionError;

impl Pods {
    /// Counts the pods and says what holds them up, without waiting. It rescues and releases if told to.
    ///
    /// It lists the pods and, where it may, reads their requests and their workload. If the scheduler has found
    /// no node for a booked pod, it also reads the nodes and the pods on a few of them.
    ///
    /// # Errors
    ///
    /// If the description is invalid, or a call fails. A rescue that fails is [in the report](PodReport::not_rescued).
    pub async fn check(&self) -> Result<PodReport, ProvisionError> {
        self.provision.description.plan(1)?;
        let look = self.look(self.list().await?, None, Reach::All).await?;
        Ok(self.cure(&look, &mut Rescues::default(), None).await?)
    }

    /// Watches the pods until they all run, or the workload has finished. It rescues and releases if told to,
    /// and retries transient errors.
    ///
    /// The end of the booking does not end it, since nodes can come, and room can free up, after that.
    ///
    /// # Errors
    ///
    /// [`ProvisionError::WorkloadFailed`] as soon as that is so, [`ProvisionError::PodsNotRunning`] at the
    /// deadline, with what is in the way, and otherwise as [`check`](Self::check). If the server does not answer
    /// at the deadline, or a call fails after pods were rescued, the error is [`ProvisionError::PodsUnseen`].
    pub async fn wait(&self, deadline: Duration) -> Result<PodReport, ProvisionError> {
        self.provision.description.plan(1)?;
        Wait::new(self).run(deadline).await
    }
}
