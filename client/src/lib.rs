#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Generated code names this crate the same way here as in users' crates.
extern crate self as provreq_client;

pub mod apply;
#[cfg(any(feature = "fake", feature = "provision"))]
mod clock;
mod connection;
pub mod conversion;
pub mod crd;
mod error;
#[cfg(feature = "fake")]
pub mod fake;
mod generated;
pub mod informer;
#[cfg(feature = "provision")]
pub mod provision;
mod transport;
mod typed;

pub use connection::Connection;
pub use error::{Call, Error, FieldConflict, Verb};
pub use generated::clientset::{self, Clientset};
pub use provreq_api as api;
pub use typed::{AllNamespaces, ClusterScoped, Namespaced, Object, TypedClient, scope};
