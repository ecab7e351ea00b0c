//! What a workload is: one record for each kind, its pod sets, and changes to its templates.

mod attachment;
pub(crate) mod child_jobs;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod control;
#[allow(missing_docs, reason = "only `internal` exports it")]
mod demand;
mod error;
pub(crate) mod exclusive;
mod field;
mod kind;
pub(crate) mod known;
mod newer_fields;
mod operations;
mod pod_set;
pub(crate) mod pod_set_info;
pub(crate) mod progress;
pub(crate) mod templates;
mod updates;

pub use demand::Demand;
pub use error::{AttachError, WorkloadError};
pub(crate) use kind::ParametersOn;
pub use kind::{Kind, TemplateAt};
pub use newer_fields::NewerFields;
pub use operations::{attach, detach, read, read_as};
pub use pod_set::{PodSet, Workload};
pub use updates::{Placement, PodUpdates};
