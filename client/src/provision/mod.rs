//! Asking for capacity in one call: submit, wait, retry, explain.
//!
//! ```no_run
//! # use k8s_openapi::api::core::v1::PodTemplateSpec;
//! # async fn example(clients: provreq_client::Clientset, mut template: PodTemplateSpec) -> Result<(), Box<dyn std::error::Error>> {
//! use std::time::Duration;
//! use provreq_client::api::classes;
//!
//! let capacity = clients
//!     .provision("ml", "train-llm")
//!     .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
//!     .pod_set("workers", 64, template.clone())
//!     .wait(Duration::from_mins(30))
//!     .await?;
//! capacity.attach("workers", &mut template)?;
//! # Ok(()) }
//! ```

mod builder;
mod capacity;
mod clients;
mod conditions;
mod coverage;
mod decide;
mod description;
mod driver;
mod dry_run;
mod error;
mod marks;
mod needs;
mod outcome;
mod place;
mod pods;
mod progress;
mod search;
mod seen;
mod step;
mod wait;

pub use builder::Provision;
pub use capacity::Capacity;
use clients::Clients;
pub use coverage::Coverage;
pub use decide::WorkloadState;
use description::Description;
pub use dry_run::DryRun;
pub use error::{OccupiedReason, ProvisionError};
pub use marks::{ATTEMPT_ANNOTATION, PROVISION_LABEL};
pub use outcome::Outcome;
pub use pods::{PodReport, Pods};
pub use progress::{Progress, Update};
#[doc(inline)]
pub use provreq_api::diagnose::Obstacle;
use provreq_api::explain::Explanation;
pub use search::{Alternative, Search};
pub use step::{Status, Step};

use crate::{Clientset, Error};

impl Clientset {
    /// Describes the capacity that a workload needs. The namespace and name identify it across restarts.
    pub fn provision(&self, namespace: &str, name: &str) -> Provision {
        Provision {
            clients: Clients::new(self, namespace),
            description: Description::new(namespace, name),
        }
    }

    /// Reads a request and its templates, and explains its state.
    ///
    /// The name is a request's or, if there is no such request, a provision's, whose last attempt is explained.
    ///
    /// # Errors
    ///
    /// If there is neither, or the request cannot be read.
    pub async fn explain(&self, namespace: &str, name: &str) -> Result<Explanation, Error> {
        let clients = Clients::new(self, namespace);
        Ok(clients.explain(&clients.find(name).await?).await)
    }
}
