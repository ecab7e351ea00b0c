//! The API server's verdict on an object, without a server.
//!
//! [`Validate`] serves our own typed kinds, and [`Validator`] serves JSON for any structural CRD. Both
//! follow Kubernetes 1.34, with one deliberate difference: an integer beyond its `int32` format is an
//! error here. The server stores it, and then neither Go nor Rust can read the object.
//!
//! ```
//! use provreq_api::{classes, v1::ProvisioningRequest, validation::Validate};
//!
//! let request = ProvisioningRequest::builder("train").provisioning_class(classes::CHECK_CAPACITY);
//! assert!(request.clone().pod_set("workers", 8).build().validate().is_ok());
//!
//! let faults = request.pod_set("workers", 0).build().validate().unwrap_err();
//! assert_eq!(faults[0].path, "spec.podSets[0].count");
//! ```

mod typed;
mod validator;

#[doc(inline)]
pub use provreq_schema::validation::{CrdValidator, Fault, FaultKind, Faults, SchemaError};
pub use typed::Validate;
pub use validator::Validator;
