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
mod error;
mod marks;
mod release;
mod step;
mod submit;
mod wait;

pub use builder::Provision;
pub use capacity::Capacity;
pub use error::{Outcome, ProvisionError};
use k8s_openapi::api::core::v1::PodTemplate;
pub use marks::{ATTEMPT_ANNOTATION, PROVISION_LABEL};
use provreq_api::{
    explain::{Explanation, explain},
    v1::ProvisioningRequest,
};
pub use step::{Step, WorkloadState};
pub use wait::{Progress, Update};

use crate::{Clientset, Connection, Error, Namespaced};

impl Clientset {
    /// Describes the capacity that a workload needs. The namespace and name identify it across restarts.
    pub fn provision(&self, namespace: &str, name: &str) -> Provision {
        Provision::new(Clients::new(self, namespace), namespace, name)
    }

    /// Reads a request and its templates, and explains its state.
    ///
    /// # Errors
    ///
    /// If the request does not exist or cannot be read.
    pub async fn explain(&self, namespace: &str, name: &str) -> Result<Explanation, Error> {
        let clients = Clients::new(self, namespace);
        Ok(clients.explain(&clients.requests.get(name).await?).await)
    }
}

/// The two kinds that a provision is made of, in its namespace.
#[derive(Clone, Debug)]
struct Clients {
    connection: Connection,
    requests: Namespaced<ProvisioningRequest>,
    templates: Namespaced<PodTemplate>,
}

impl Clients {
    fn new(clients: &Clientset, namespace: &str) -> Self {
        let requests = clients.autoscaling().provisioning_requests(namespace);
        let connection = clients.connection().clone();
        Self { requests, templates: connection.namespaced(namespace), connection }
    }

    /// A template that cannot be read is not reported as missing.
    async fn explain(&self, request: &ProvisioningRequest) -> Explanation {
        let mut missing = Vec::new();
        for name in request.template_names() {
            if !missing.contains(&name) && matches!(self.templates.get_opt(name).await, Ok(None)) {
                missing.push(name);
            }
        }
        explain(request, &missing, self.connection.now())
    }
}
