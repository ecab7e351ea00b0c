//! An in-memory cluster for unit tests, and a scripted autoscaler to go with it.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use provreq_client::{Verb, api::{classes, v1::ProvisioningRequest}, fake::{FakeCluster, Fault}};
//!
//! let cluster = FakeCluster::new();
//! cluster.inject(Fault::fail(503).on::<ProvisioningRequest>().verb(Verb::Create));
//!
//! let requests = cluster.clientset().autoscaling_v1().provisioning_requests("ml");
//! let request = ProvisioningRequest::builder("train").provisioning_class(classes::CHECK_CAPACITY).pod_set("w", 8).build();
//! assert!(requests.create(&Default::default(), &request).await.is_err());
//! assert!(requests.create(&Default::default(), &request).await.is_ok());
//! assert_eq!(cluster.calls().len(), 2);
//! # Ok(()) }
//! ```

#[path = "../../../src/fake/autoscaler.rs"]
mod autoscaler;
mod cluster;
mod faults;
mod fields;
#[path = "../../../src/fake/script.rs"]
mod script;
mod server;

pub use autoscaler::{RunningAutoscaler, ScriptedAutoscaler};
pub use cluster::{FakeCluster, LoggedCall, SetupError};
pub use faults::Fault;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
pub use script::Script;
use serde_json::Value;

/// The time on the fake's clock, in whole seconds. It follows tokio's, so it stands still while that is
/// paused and jumps when that does.
pub fn now() -> Time {
    let now = crate::clock::now();
    Time(jiff::Timestamp::from_second(now.as_second()).unwrap_or(now))
}

/// The items of a list, or none for anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The text of a string, or none for anything else.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Sets a member of an object, or with `null` removes it.
fn set(object: &mut Value, name: &str, value: Value) {
    match object.as_object_mut() {
        Some(map) if value.is_null() => drop(map.remove(name)),
        Some(map) => drop(map.insert(name.into(), value)),
        None => {}
    }
}
