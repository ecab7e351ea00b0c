#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod annotations;
mod builder;
pub mod classes;
pub mod conditions;
pub mod explain;
mod generated;
mod kinds;
pub mod kueue;
pub mod lint;
#[cfg(feature = "manifest")]
#[path = "../schema/src/manifest/mod.rs"]
pub mod manifest;
#[path = "../schema/src/names.rs"]
pub mod names;
mod request;
mod types;
#[cfg(feature = "validation")]
#[path = "../schema/src/validation/mod.rs"]
pub mod validation;

pub use builder::RequestBuilder;
pub use generated::crds;
pub use types::{v1, v1beta1};
