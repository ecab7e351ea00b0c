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
