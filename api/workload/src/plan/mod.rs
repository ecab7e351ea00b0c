//! Which pods to ask for, and in which requests.

mod error;
mod exclusive;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod forecast;
pub(crate) mod groups;
mod kueue;
pub(crate) mod labels;
mod merge;
pub(crate) mod needs;
pub(crate) mod volumes;

pub use error::PlanError;
pub use kueue::{Plan, PlannedPodSet, plan};
