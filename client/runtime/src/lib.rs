#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod apply;
mod clock;
mod conflict;
mod connection;
pub mod conversion;
pub mod crd;
mod error;
#[cfg(feature = "fake")]
pub mod fake;
mod fields;
mod fields_v1;
mod grace;
pub mod informer;
mod kubectl;
mod object;
mod transport;
mod typed;

pub use connection::Connection;
pub use error::{Call, Error, FieldConflict, Verb};
#[doc(hidden)]
pub use grace::Grace;
#[doc(hidden)]
pub use kubectl::Flags;
pub use object::Object;
pub use typed::{AllNamespaces, ClusterScoped, Namespaced, TypedClient, scope};
