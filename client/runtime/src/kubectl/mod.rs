//! Reaching the cluster that kubectl would reach, as the user that it would be.
//!
//! Everything here works around a behaviour of kube 5.3, which a comment names, and can go when kube changes.

mod credentials;
mod issuer;
mod kubeconfig;
mod plugin;
mod proxy;

pub(crate) use credentials::{Credentials, spawn_detached};
pub use kubeconfig::Flags;
