// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
#![cfg_attr(feature = "client", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "client"), doc = "A real kube-apiserver for tests.")]
#![warn(clippy::missing_errors_doc)]

#[cfg(feature = "client")]
mod cluster;
#[cfg(feature = "client")]
mod leftovers;
#[doc(hidden)]
pub mod plane;

#[cfg(feature = "client")]
pub use cluster::{Error, TestCluster};
