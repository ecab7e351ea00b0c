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

mod cluster;
mod faults;
mod fields;
mod rbac;
mod server;

pub use cluster::{FakeServer, LoggedCall, SetupError};
pub use faults::Fault;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use crate::fields::{items, text};

/// The time on the fake's clock, in whole seconds. It follows tokio's, so it stands still while that is
/// paused and jumps when that does.
pub fn now() -> Time {
    let now = crate::clock::now();
    Time(jiff::Timestamp::from_second(now.as_second()).unwrap_or(now))
}

/// Sets a member of an object, or with `null` removes it.
fn set(object: &mut Value, name: &str, value: Value) {
    let Some(map) = object.as_object_mut() else {
        return;
    };
    if value.is_null() {
        map.remove(name);
    } else {
        map.insert(name.into(), value);
    }
}
