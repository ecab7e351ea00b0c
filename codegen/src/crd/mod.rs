//! Working with finished CRDs: YAML, structural checks, comparison, and older servers.
//!
//! ```
//! use provreq_codegen::crd;
//!
//! let yaml = "
//! apiVersion: apiextensions.k8s.io/v1
//! kind: CustomResourceDefinition
//! metadata: {name: backups.example.com}
//! spec:
//!   group: example.com
//!   names: {kind: Backup, plural: backups}
//!   scope: Namespaced
//!   versions:
//!   - {name: v1, served: true, storage: true, deprecated: true, schema: {openAPIV3Schema: {type: object}}}
//! ";
//! let old = crd::from_yaml(yaml.as_bytes())?;
//! let new = crd::from_yaml(yaml.replace("Namespaced", "Cluster").as_bytes())?;
//! assert!(crd::diff(&old, &new)[0].is_breaking);
//!
//! let reduced = crd::for_kubernetes(&old[0], 18)?;
//! assert!(reduced.lost[0].contains("deprecated"));
//! print!("{}", crd::to_yaml(&reduced.crd)?);
//! # Ok::<(), provreq_codegen::Error>(())
//! ```

mod acceptance;
mod assemble;
mod defaults;
mod downgrade;
mod enums;
mod files;
mod findings;
mod paths;
mod refine;
pub(crate) mod size;
pub(crate) mod strictness;
mod structural;
mod yaml;

pub(crate) use assemble::{Assembled, Settings, assemble};
pub use downgrade::{Downgraded, for_kubernetes};
pub use files::read;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_schema::internal;
pub use provreq_schema::internal::crd::Change;
pub(crate) use size::Descriptions;
pub use structural::check_structural;
pub use yaml::{from_yaml, to_yaml};

pub use crate::error::Violation;

/// The changes from one set of CRDs to another, which are matched by name.
///
/// Descriptions, metadata and status are not compared.
pub fn diff(old: &[Crd], new: &[Crd]) -> Vec<Change> {
    internal::crd::diff(old, new, internal::rules_judge_alike)
}
