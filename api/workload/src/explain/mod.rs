//! Why a request is where it is, and what to do next.
//!
//! [`explain`] uses only the request. [`inspect`] also uses Events, nodes and quotas, and explains workloads.
//!
//! ```
//! use provreq_workload::explain::{Code, explain};
//! use provreq_api::v1::ProvisioningRequest;
//!
//! let request = ProvisioningRequest::builder("train").provisioning_class("atomic-scale-up.kubernetes.io").build();
//! let report = explain(&request, &[], jiff::Timestamp::now());
//! assert_eq!(report.findings[0].code, Code::RetiredClass);
//! println!("{report}");
//! ```

pub mod inspect;

pub use inspect::Report;
use jiff::Timestamp;
use provreq_api::v1::ProvisioningRequest;

pub use crate::finding::{Code, Finding};

/// Explains a request at the time `now`. `missing_templates` names those known not to exist.
pub fn explain(
    request: &ProvisioningRequest,
    missing_templates: &[&str],
    now: Timestamp,
) -> Report {
    inspect::request::explain_alone(request, missing_templates, &[], now)
}
