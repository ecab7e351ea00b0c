#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod apply;
mod clock;
mod conflict;
mod connection;
mod conversion;
pub mod crd;
mod error;
#[cfg(feature = "fake")]
pub mod fake;
mod fields;
mod fields_v1;
mod grace;
pub mod informer;
#[doc(hidden)]
pub mod internal;
mod kubectl;
mod object;
mod transport;
mod typed;

pub use connection::Connection;
pub use error::{Call, Error, FieldConflict, Verb};
pub use object::Object;
pub use typed::{AllNamespaces, ClusterScoped, Namespaced, TypedClient, scope};
