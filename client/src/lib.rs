#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Generated code names this crate the same way here as in users' crates.
extern crate self as provreq_client;

#[path = "../runtime/src/apply/mod.rs"]
pub mod apply;
#[cfg(any(feature = "fake", feature = "provision"))]
#[path = "../runtime/src/clock.rs"]
mod clock;
#[path = "../runtime/src/connection.rs"]
mod connection;
#[path = "../runtime/src/conversion.rs"]
pub mod conversion;
#[path = "../runtime/src/crd/mod.rs"]
pub mod crd;
#[path = "../runtime/src/error.rs"]
mod error;
#[cfg(feature = "fake")]
#[path = "../runtime/src/fake/mod.rs"]
pub mod fake;
mod generated;
#[path = "../runtime/src/informer/mod.rs"]
pub mod informer;
#[cfg(feature = "provision")]
pub mod provision;
#[path = "../runtime/src/transport/mod.rs"]
mod transport;
#[path = "../runtime/src/typed/mod.rs"]
mod typed;

pub use connection::Connection;
pub use error::{Call, Error, FieldConflict, Verb};
pub use generated::clientset::{self, Clientset};
pub use provreq_api as api;
pub use typed::{AllNamespaces, ClusterScoped, Namespaced, Object, TypedClient, scope};
