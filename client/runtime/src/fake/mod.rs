//! An API server in memory, for unit tests.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use provreq_runtime::{Connection, Verb, fake::{FakeServer, Fault}};
//!
//! let server = FakeServer::new();
//! server.add_builtin::<ConfigMap>();
//! server.seed_manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")?;
//! server.inject(Fault::fail(500).on::<ConfigMap>().verb(Verb::Get));
//!
//! let maps = Connection::new(server.client()).namespaced::<ConfigMap>("default");
//! assert!(maps.get("settings").await.is_err());
//! assert!(maps.get("settings").await.is_ok());
//! assert_eq!(server.calls().len(), 2);
//! # Ok(()) }
//! ```

mod calls;
mod clock;
mod cluster;
mod faults;
mod fields;
mod rbac;
mod server;

pub use calls::LoggedCall;
pub use clock::now;
pub use cluster::{FakeServer, SetupError};
pub use faults::Fault;
