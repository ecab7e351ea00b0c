//! The API server's verdict on an object, without a server.
//!
//! [`CrdValidator`] validates JSON against any structural CRD. It follows Kubernetes 1.34, with one deliberate
//! difference: an integer beyond its `int32` format is an error here. The server stores it, and then
//! neither Go nor Rust can read the object.

mod cel;
mod cel_values;
mod check;
mod compare;
pub(crate) mod definition;
mod fault;
mod formats;
pub(crate) mod metadata;
mod normalize;
mod pattern;
mod rules;
mod schema;
mod validator;

pub use fault::{Fault, FaultKind, Faults};
pub use validator::{CrdValidator, SchemaError};
