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
mod managed_fields;
mod migrate;
mod objects;
mod replace;
mod rewrite;

use std::fmt::Display;

pub use install::{IfExists, Installed, install};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::{ApiResource, GroupVersionKind};
pub use migrate::{LeftObject, Migrate, Migration, migrate_storage};
use provreq_schema::internal::text::Plain;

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
    /// The CRD has objects, and these changes can break them or their clients. It is as it was.
    #[error(
        "the CRD {crd} is in use, and these changes are breaking; if you mean them, use IfExists::ForceReplace:{}",
        lines(changes)
    )]
    #[non_exhaustive]
    Breaking {
        /// The CRD's name.
        crd: String,
        /// Each with its version and field.
        changes: Vec<String>,
    },
    /// The CRD with this name has a conversion webhook, and the migration was not given [its handler](Migrate::with_handler).
    #[error(
        "the CRD {0} has a conversion webhook, so give its handler to the migration with `with_handler`"
    )]
    HandlerNeeded(String),
    /// Objects may be stored in a version that is not served, so nothing shows what rewriting them would lose.
    #[error(
        "objects of {crd} may be stored in {version}, which is not served; serve it until they are migrated"
    )]
    #[non_exhaustive]
    StoredVersionNotServed {
        /// The CRD's name.
        crd: String,
        /// The version's name.
        version: String,
    },
    /// Some objects were left as they are, and so is `storedVersions`.
    #[error("{} objects of {crd} were not rewritten; fix them and run the migration again:{}", left.len(), lines(left))]
    #[non_exhaustive]
    Incomplete {
        /// The CRD's name.
        crd: String,
        /// How far the migration got.
        progress: Migration,
        /// Each of them, and why.
        left: Vec<LeftObject>,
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
    Some(endpoint_in(connection, crd, &version.name))
}

fn endpoint_in(connection: &Connection, crd: &Crd, version: &str) -> Endpoint {
    let kind = GroupVersionKind::gvk(&crd.spec.group, version, &crd.spec.names.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, &crd.spec.names.plural);
    connection.endpoint(resource, None)
}

fn has_webhook(crd: &Crd) -> bool {
    let conversion = crd.spec.conversion.as_ref();
    conversion.is_some_and(|conversion| conversion.strategy != "None")
}

/// The first twenty, a line each.
fn lines(items: &[impl Display]) -> String {
    const SHOWN: usize = 20;
    let mut text = String::new();
    for item in items.iter().take(SHOWN) {
        text += &format!(
            "
  {}",
            Plain(item)
        );
    }
    if items.len() > SHOWN {
        text += &format!(
            "
  and {} more",
            items.len() - SHOWN
        );
    }
    text
}
