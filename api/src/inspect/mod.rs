//! Explaining and listing requests, buffers and quotas from whatever objects are at hand.
//!
//! The objects may come from files, or from a cluster by way of `provreq_client::Clientset::gather`.
//!
//! ```
//! use provreq_api::{classes, explain::Cause, inspect::{Dump, Query}, v1::ProvisioningRequest};
//! use serde_json::json;
//!
//! let request = ProvisioningRequest::builder("train").provisioning_class(classes::CHECK_CAPACITY).pod_set("shape", 4);
//! let pod = json!({ "containers": [{ "name": "main", "resources": { "requests": { "cpu": "3" } } }] });
//! let dump = Dump::new([
//!     json!(request.build()),
//!     json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "shape" }, "template": { "spec": pod } }),
//!     json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "n" }, "status": { "allocatable": { "cpu": "8" } } }),
//! ]);
//!
//! let reports = dump.explain(&Query::default(), jiff::Timestamp::now());
//! assert!(reports[0].findings.iter().any(|finding| finding.cause == Cause::TooFewNodes));
//! ```

mod capacity;
mod events;
mod evidence;
mod fit;
mod query;
mod quotas;
mod report;
mod request;
mod table;
mod workload;

use evidence::Evidence;
use jiff::Timestamp;
pub use query::{Kind, Query, QueryError};
pub use report::Report;
use serde_json::Value;
pub use table::Table;

use crate::inventory::Inventory;

/// Objects of any kinds. Where there is none of a kind, nothing is concluded from that.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dump {
    /// The objects, each with its `apiVersion` and `kind`. They need not be valid.
    pub objects: Vec<Value>,
    /// Whether the requests' templates were looked for, so that one is missing even if there are no others.
    pub has_all_templates: bool,
    /// Whether the nodes were listed, so that there may really be none.
    pub has_all_nodes: bool,
    /// What could not be read and why, as in `nodes (forbidden)`. Each report repeats it.
    pub unread: Vec<String>,
}

impl Dump {
    /// A dump of these objects.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self { objects: objects.into_iter().collect(), ..Self::default() }
    }

    /// The objects that the query asks for. For a Job or a pod, that is its request.
    pub fn select(&self, query: &Query) -> Vec<&Value> {
        let all = Inventory::new(&self.objects);
        let found = match query.kind {
            Kind::Job | Kind::Pod => {
                workload::ties(&all, query).into_iter().filter_map(|tie| tie.request).collect()
            }
            _ => query.select(&all),
        };
        found.into_iter().map(|entry| entry.object).collect()
    }

    /// A report on each object that the query asks for, at the time `now`. One that cannot be decoded gets a
    /// report that says so.
    pub fn explain(&self, query: &Query, now: Timestamp) -> Vec<Report> {
        let evidence = Evidence::new(self, now);
        let explain = match query.kind {
            Kind::Job | Kind::Pod => return workload::explain(&evidence, query),
            Kind::Request => request::explain,
            Kind::Buffer => capacity::explain_buffer,
            Kind::Quota => capacity::explain_quota,
        };
        query.select(&evidence.all).into_iter().map(|entry| explain(&evidence, entry)).collect()
    }

    /// A row for each object that [`select`](Self::select) gives, at the time `now`.
    pub fn table(&self, query: &Query, now: Timestamp) -> Table {
        table::of(&Evidence::new(self, now), query.kind, &self.select(query))
    }
}
