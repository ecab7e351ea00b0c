//! Caches that follow the server, with indexes and old-and-new events.
//!
//! ```no_run
//! # async fn example(clients: provreq_client::Clientset) -> Result<(), provreq_client::Error> {
//! use std::time::Duration;
//! use futures::StreamExt;
//! use provreq_client::{api::classes, informer::{ByClass, Event}};
//!
//! let informer = clients.autoscaling().all_provisioning_requests().informer();
//! informer.wait_for_sync(Duration::from_secs(30)).await?;
//! let checks = informer.lister().by_index::<ByClass>(classes::CHECK_CAPACITY);
//!
//! let mut events = informer.events();
//! while let Some(event) = events.next().await {
//!     if let Event::Updated { old, new } = event {
//!         println!("{} -> {}", old.phase().phase, new.phase().phase);
//!     }
//! }
//! # Ok(()) }
//! ```

use provreq_api::{v1, v1beta1};
#[doc(inline)]
pub use provreq_runtime::informer::*;

/// Finds requests by their provisioning class.
#[derive(Debug)]
pub enum ByClass {}

/// Finds requests by a PodTemplate that they refer to, given as `namespace/name`.
#[derive(Debug)]
pub enum ByPodTemplate {}

macro_rules! index_requests {
    ($($request:ty),*) => {$(
        impl Index<$request> for ByClass {
            fn values(request: &$request) -> Vec<String> {
                vec![request.spec.provisioning_class_name.clone()]
            }
        }

        impl Index<$request> for ByPodTemplate {
            fn values(request: &$request) -> Vec<String> {
                let namespace = request.metadata.namespace.as_deref().unwrap_or_default();
                request.spec.pod_sets.iter().map(|set| format!("{namespace}/{}", set.pod_template_ref.name)).collect()
            }
        }
    )*};
}

index_requests!(v1::ProvisioningRequest, v1beta1::ProvisioningRequest);
