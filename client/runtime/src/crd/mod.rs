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

mod definition;
mod error;
mod install;
mod managed_fields;
mod migrate;
mod objects;
mod outcome;
mod replace;
mod rewrite;

pub use error::CrdError;
pub use install::{IfExists, Installed, install};
pub use migrate::{Migrate, migrate_storage};
pub use outcome::{LeftObject, Migration};
