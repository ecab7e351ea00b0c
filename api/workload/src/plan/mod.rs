//! Which pods to ask for, and in which requests.

mod exclusive;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod forecast;
pub(crate) mod groups;
mod kueue;
pub(crate) mod labels;
mod merge;
pub(crate) mod needs;
pub(crate) mod volumes;

pub use kueue::{Plan, PlanError, PlannedPodSet, plan};
