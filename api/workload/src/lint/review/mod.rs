//! Validating, converting and planning from manifests, with each finding at its file and line.
//!
//! It needs the features `manifest` and `validation`.
//!
//! ```
//! use provreq_api::manifest;
//! use provreq_workload::lint::review;
//!
//! let text = "
//! apiVersion: autoscaling.x-k8s.io/v1
//! kind: ProvisioningRequest
//! metadata: {name: train}
//! spec:
//!   provisioningClassName: check-capacity.kubernetes.io
//!   podSets: [{count: 8, podTemplateRef: {name: workers}}]
//! ";
//! let review = review::validate(manifest::read_each("train.yaml", text.as_bytes()), None);
//! assert!(review.findings[0].to_string().starts_with("train.yaml:6: warning[retired-class]"));
//! ```

mod convert;
mod definitions;
mod kueue_config;
mod located;
mod plan;
mod pod_groups;
mod quantities;
mod route;
mod sources;
mod subject;
mod templates;
mod validate;

pub use convert::convert;
pub use plan::{PlanOptions, plan};
use serde_json::Value;
pub use validate::validate;

use crate::finding::{Finding, Severity};

/// What came of some manifests.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Review {
    /// The objects to print. Each function says which they are.
    pub objects: Vec<Value>,
    /// The errors and warnings.
    pub findings: Vec<Finding>,
}

impl Review {
    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }
}
