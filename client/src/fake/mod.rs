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

mod autoscaler;
mod cluster;
mod request_client;
mod runner;
mod script;

pub use autoscaler::{RunningAutoscaler, ScriptedAutoscaler};
pub use cluster::FakeCluster;
#[doc(inline)]
pub use provreq_runtime::fake::{FakeServer, Fault, LoggedCall, SetupError, now};
pub use script::Script;
