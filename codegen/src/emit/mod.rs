//! Generated Rust: one file per generator, and the module tree they share.

mod apply;
mod clientset;
mod conversions;
mod crates;
mod crds;
mod markers;
mod module;
mod tokens;
mod webhooks;

pub(crate) use apply::apply;
pub(crate) use clientset::clientset;
pub(crate) use conversions::conversions;
pub(crate) use crates::Crates;
pub(crate) use crds::crds;
pub(crate) use markers::markers;
pub(crate) use module::{Module, RustFile};
pub(crate) use webhooks::webhooks;
