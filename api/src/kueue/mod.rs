//! Kueue's ProvisioningRequestConfig, and the requests that follow from one.
//!
//! Kueue installs this CRD itself. Where it has, do not apply ours over it.
//!
//! ```
//! use k8s_openapi::api::core::v1::PodTemplateSpec;
//! use provreq_api::{classes, kueue::{self, PodSet, Workload, v1beta2::ProvisioningRequestConfig}};
//!
//! let config = ProvisioningRequestConfig::builder("gpus").provisioning_class(classes::CHECK_CAPACITY).build();
//! let workload = Workload::new("ml", "train").pod_set(PodSet::new("workers", 8, PodTemplateSpec::default()));
//!
//! let plan = kueue::plan(&config, &workload, "prov", 1)?.expect("a pod set needs capacity");
//! assert_eq!(plan.request.metadata.name.as_deref(), Some("train-prov-1"));
//! assert_eq!(plan.request.template_names().collect::<Vec<_>>(), ["ppt-train-prov-1-workers"]);
//! # Ok::<(), kueue::PlanError>(())
//! ```

mod builder;
mod merge;
mod plan;
mod retry;
mod updates;
pub(crate) mod views;
mod workload;

pub use builder::ConfigBuilder;
pub use plan::{Plan, PlanError, PlannedPodSet, plan};
#[doc(hidden)]
pub use updates::Placement;
pub use updates::{AttachError, PodUpdates};
pub use views::queue_name;
pub use workload::{PodSet, Workload};

pub use crate::types::kueue::{
    DEFAULT_BACKOFF_BASE_SECONDS, DEFAULT_BACKOFF_LIMIT_COUNT, DEFAULT_BACKOFF_MAX_SECONDS,
    v1beta1, v1beta2,
};

/// The `controllerName` of an AdmissionCheck that Kueue serves with ProvisioningRequests.
pub const CONTROLLER_NAME: &str = "kueue.x-k8s.io/provisioning-request";
/// A workload annotation with this prefix overrides the parameter that the rest of its key names.
pub const PARAMETER_ANNOTATION_PREFIX: &str = "provreq.kueue.x-k8s.io/";
/// The label, valued `true`, on what Kueue itself created. [`plan`] never sets it.
pub const MANAGED_LABEL: &str = "kueue.x-k8s.io/managed";
/// The label by which a workload names its LocalQueue, and so hands itself over to Kueue.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// The name of a Workload's pod set that gives none.
pub const DEFAULT_POD_SET_NAME: &str = "main";
