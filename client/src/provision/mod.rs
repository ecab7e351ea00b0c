//! Starting a workload once there is room for all of its pods.
//!
//! ```no_run
//! # async fn example(clients: provreq_client::Clientset, job: k8s_openapi::api::batch::v1::Job) -> Result<(), Box<dyn std::error::Error>> {
//! use std::time::Duration;
//!
//! clients.provision("ml", "train").workload(&job).start(Duration::from_mins(30)).await?;
//! # Ok(()) }
//! ```
//!
//! A reconciler calls [`Provision::advance`] instead. Callers that make their own pods use
//! [`Provision::pod_set`], [`Provision::wait`] and the [`Capacity`] that it gives.

mod alternative;
mod booking;
mod builder;
pub(crate) mod calls;
mod capacity;
mod checkpoint;
mod clients;
mod conditions;
mod decide;
mod deletion;
mod description;
mod driver;
mod dry_run;
mod error;
mod lifecycle;
mod marks;
mod needs;
mod observed;
mod outcome;
mod status;
mod stored;
mod wait;
mod workload;

pub use alternative::Alternative;
pub use builder::Provision;
pub use capacity::Capacity;
use clients::Clients;
pub use dry_run::DryRun;
pub use error::{OccupiedReason, ProvisionError};
pub use marks::{ATTEMPT_ANNOTATION, PROVISION_LABEL};
pub use outcome::Outcome;
use provreq_workload::explain::Report;
#[doc(inline)]
pub use status::{Attempt, PodCounts, Stage, Status};
pub use wait::Until;

use crate::{Clientset, Error};

impl Clientset {
    /// Describes the capacity that a workload needs. The namespace and name identify it across restarts.
    pub fn provision(&self, namespace: &str, name: &str) -> Provision {
        Provision::new(Clients::new(self, namespace), namespace, name)
    }

    /// Reads a request and its templates, and explains its state.
    ///
    /// The name is a request's or, if there is no such request, a provision's, whose last attempt is explained.
    ///
    /// # Errors
    ///
    /// If there is neither, or the request cannot be read.
    pub async fn explain(&self, namespace: &str, name: &str) -> Result<Report, Error> {
        let clients = Clients::new(self, namespace);
        Ok(clients.explain(&clients.find(name).await?, &[]).await)
    }
}
