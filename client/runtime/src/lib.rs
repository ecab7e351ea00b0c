// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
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
mod json;
mod kubectl;
mod object;
mod transport;
mod typed;

pub use connection::Connection;
pub use error::{Call, Error, FieldConflict, Verb};
pub use object::Object;
pub use typed::{AllNamespaces, ClusterScoped, Namespaced, TypedClient, scope};
