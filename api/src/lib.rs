// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod annotations;
pub mod buffer;
mod builder;
pub mod classes;
pub mod conditions;
mod generated;
#[doc(hidden)]
pub mod internal;
mod kinds;
pub mod kueue;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod quota;
mod request;
pub mod resources;
mod types;
#[cfg(feature = "validation")]
pub mod validation;

pub use builder::RequestBuilder;
pub use generated::crds;
#[doc(inline)]
pub use provreq_schema::names;
pub use types::{v1, v1beta1};
