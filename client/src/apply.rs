//! Server-side apply with typed configurations, in which only what was set is sent.
//!
//! ```no_run
//! # async fn example(clients: provreq_client::Clientset) -> Result<(), Box<dyn std::error::Error>> {
//! use kube::api::PatchParams;
//! use provreq_client::apply::{ApplyConfiguration, autoscaling_v1::ProvisioningRequestApply};
//!
//! let requests = clients.autoscaling().provisioning_requests("ml");
//! let mine: ProvisioningRequestApply = requests.extract("train", "accounting").await?;
//! requests.apply(&PatchParams::apply("accounting"), &mine.with_label("team", "vision")).await?;
//! # Ok(()) }
//! ```

#[doc(inline)]
pub use provreq_runtime::apply::*;

pub use crate::generated::apply::*;
