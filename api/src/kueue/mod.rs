//! Kueue's ProvisioningRequestConfig.
//!
//! Kueue installs this CRD itself. Ours is for clusters without Kueue.

mod builder;
mod retry;

pub use builder::ConfigBuilder;

pub use crate::types::kueue::{
    DEFAULT_BACKOFF_BASE_SECONDS, DEFAULT_BACKOFF_LIMIT_COUNT, DEFAULT_BACKOFF_MAX_SECONDS,
    v1beta1, v1beta2,
};

/// The `controllerName` of an AdmissionCheck that Kueue serves with ProvisioningRequests.
pub const CONTROLLER_NAME: &str = "kueue.x-k8s.io/provisioning-request";
/// A workload annotation with this prefix overrides the parameter that the rest of its key names.
pub const PARAMETER_ANNOTATION_PREFIX: &str = "provreq.kueue.x-k8s.io/";
/// The label, valued `true`, on what Kueue itself created.
pub const MANAGED_LABEL: &str = "kueue.x-k8s.io/managed";
/// The label by which a workload names its LocalQueue, and so hands itself over to Kueue.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// The name of a Workload's pod set that gives none.
pub const DEFAULT_POD_SET_NAME: &str = "main";
