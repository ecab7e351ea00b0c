//! What provreq's other crates use of this one. It may change in any release.

#[cfg(feature = "crd-diff")]
pub mod crd;
#[cfg(feature = "manifest")]
pub mod permissions;
pub mod selector;
pub mod text;

pub use crate::builtin::outline::{complete, outline};
#[cfg(feature = "validation")]
pub use crate::validation::{
    definition::{check_schema, oldest_server_for, rules_judge_alike},
    metadata::metadata_faults,
};

/// Prunes an object as the server does when it reads one, and fills in no defaults.
#[cfg(feature = "validation")]
pub fn prune(validator: &crate::validation::CrdValidator, object: &mut serde_json::Value) {
    validator.prune(object);
}
