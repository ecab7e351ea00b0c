//! The types of `provreq-api` and, with the feature `provision`, what `provreq-workload` says about workloads.

#[doc(inline)]
pub use provreq_api::*;
#[cfg(all(feature = "provision", feature = "manifest", feature = "validation"))]
#[doc(inline)]
pub use provreq_workload::lint::review;
#[cfg(feature = "provision")]
#[doc(inline)]
pub use provreq_workload::{self as workload, explain, explain::inspect, lint};

/// Kueue's ProvisioningRequestConfig, and the requests that follow from one.
#[cfg(feature = "provision")]
pub mod kueue {
    #[doc(inline)]
    pub use provreq_api::kueue::*;
    #[doc(inline)]
    pub use provreq_workload::{
        AttachError, Plan, PlanError, PlannedPodSet, PodSet, PodUpdates, Workload, plan,
    };
}
