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

pub use objects::objects;
use provreq_api::{kueue::v1beta2::ProvisioningRequestConfig, v1::ProvisioningRequest};

pub use crate::finding::{Code, Finding, Severity};

/// The warnings that a request gives by itself. [`objects`] also looks at its templates.
pub fn request(request: &ProvisioningRequest) -> Vec<Finding> {
    let spec = &request.spec;
    let parameters = spec
        .parameters
        .iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value.as_str()));
    let class = &spec.provisioning_class_name;
    let mut warnings = class::check(class, parameters);
    warnings.extend(class::check_pod_sets(class, spec.pod_sets.len()));
    warnings
}

/// The warnings that every request made from this config would give.
pub fn config(config: &ProvisioningRequestConfig) -> Vec<Finding> {
    let Some(spec) = &config.spec else {
        return Vec::new();
    };
    let parameters = spec
        .parameters
        .iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value.as_str()));
    class::check(&spec.provisioning_class_name, parameters)
}
