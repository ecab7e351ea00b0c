#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod annotations;
pub mod buffer;
mod builder;
pub mod classes;
pub mod conditions;
#[doc(hidden)]
pub mod diagnose;
pub mod explain;
#[doc(hidden)]
pub mod forecast;
mod generated;
pub mod inspect;
mod inventory;
mod kinds;
pub mod kueue;
pub mod lint;
#[cfg(feature = "manifest")]
pub mod manifest;
#[doc(hidden)]
pub mod marks;
pub mod quota;
mod request;
pub mod resources;
#[cfg(all(feature = "manifest", feature = "validation"))]
pub mod review;
mod types;
#[cfg(feature = "validation")]
pub mod validation;
pub mod workload;

pub use builder::RequestBuilder;
pub use generated::crds;
#[doc(inline)]
pub use provreq_schema::names;
pub use types::{v1, v1beta1};
