// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

// Each of these uses only those before it: inventory, marks, kinds, plan, diagnose, finding, lint, explain.
#[allow(missing_docs, reason = "only `internal` exports it")]
mod diagnose;
pub mod explain;
mod finding;
#[doc(hidden)]
pub mod internal;
mod inventory;
mod kinds;
pub mod lint;
mod marks;
mod plan;

pub use kinds::{
    AttachError, Kind, PodSet, PodUpdates, TemplateAt, Workload, WorkloadError, attach, detach,
    read,
};
pub use plan::{Plan, PlanError, PlannedPodSet, plan};
