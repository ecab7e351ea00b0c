//! Installing a CRD, and moving its stored objects to a new version. Both work for any CRD.
//!
//! ```no_run
//! # use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
//! # async fn example(connection: provreq_runtime::Connection, backups: Crd) -> Result<(), provreq_runtime::crd::CrdError> {
//! use provreq_runtime::crd::{self, IfExists};
//!
//! crd::install(&connection, &backups, IfExists::Replace).await?;
//! crd::migrate_storage(&connection, "backups.example.com", |progress| println!("{progress:?}")).await?;
//! # Ok(()) }
//! ```

mod install;
mod migrate;
mod owners;

pub use install::{IfExists, Installed, install};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::{ApiResource, GroupVersionKind};
pub use migrate::{Migration, migrate_storage, migrate_storage_with};

use crate::{Connection, Error, transport::Endpoint};

/// Why a CRD could not be installed or migrated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CrdError {
    /// A call failed.
    #[error(transparent)]
    Client(#[from] Error),
    /// The server took the CRD but did not start to serve it in time, or serves no version of it.
    #[error("the CRD {crd} is not established: {reason}")]
    #[non_exhaustive]
    NotEstablished {
        /// The CRD's name.
        crd: String,
        /// What its conditions say.
        reason: String,
    },
    /// Some objects could not be rewritten, so `storedVersions` is as it was.
    #[error("{} objects of {crd} could not be rewritten; mend them and run the migration again", progress.failed)]
    #[non_exhaustive]
    Incomplete {
        /// The CRD's name.
        crd: String,
        /// How far the migration got.
        progress: Migration,
        /// The first failure.
        source: Box<Error>,
    },
    /// The spec of the CRD with this name changed meanwhile, so `storedVersions` is as it was.
    #[error("the CRD {0} changed during the migration; run it again")]
    Changed(String),
}

/// The CRD's objects in all namespaces, in the storage version if that is served.
fn endpoint(connection: &Connection, crd: &Crd) -> Option<Endpoint> {
    let version = crd
        .spec
        .versions
        .iter()
        .filter(|version| version.served)
        .max_by_key(|version| version.storage)?;
    let kind = GroupVersionKind::gvk(&crd.spec.group, &version.name, &crd.spec.names.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, &crd.spec.names.plural);
    Some(connection.endpoint(resource, None))
}
