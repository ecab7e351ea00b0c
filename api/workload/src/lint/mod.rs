//! Warnings about what the server accepts although it can never work.
//!
//! ```
//! use provreq_workload::lint::{self, Code};
//! use provreq_api::v1::ProvisioningRequest;
//!
//! let request = ProvisioningRequest::builder("train").provisioning_class("check-capacity.kubernetes.io").build();
//! assert_eq!(lint::request(&request)[0].code, Code::RetiredClass);
//! ```

pub(crate) mod capacity;
mod class;
mod consumers;
pub(crate) mod forecast;
pub(crate) mod kueue;
mod objects;
mod pods;
mod queue_fields;
mod queued;
mod queues;
#[cfg(all(feature = "manifest", feature = "validation"))]
pub mod review;
pub(crate) mod spelling;
mod templates;
mod truncate;
mod typed;

pub use objects::objects;
pub use typed::{config, request};

pub use crate::finding::{Code, Finding, Severity};
