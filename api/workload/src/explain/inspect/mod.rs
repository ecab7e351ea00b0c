//! Explains and lists requests, workloads, buffers and quotas from a set of objects.
//!
//! The objects may come from files, or from a cluster by way of `provreq_client::Clientset::gather`.
//!
//! ```
//! use provreq_api::{classes, v1::ProvisioningRequest};
//! use provreq_workload::explain::{Code, inspect::{Dump, Query}};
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
//! assert!(reports[0].findings.iter().any(|finding| finding.code == Code::TooFewNodes));
//! ```

mod backoff;
mod blocked_workload;
mod capacity;
mod capacity_quotas;
mod display;
mod dump;
mod events;
mod evidence;
mod fit;
mod fixes;
mod format;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod further_reads;
mod gke;
mod hold;
mod kueue_findings;
mod kueue_quota_findings;
mod missing_objects;
mod no_scale_up;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod node_filter;
mod node_index;
mod owners;
mod parts;
pub(crate) mod pods;
mod query;
#[allow(missing_docs, reason = "only `internal` exports some of it")]
pub(crate) mod report;
pub(crate) mod request;
mod request_case;
mod request_findings;
mod table;
mod workload;
mod workload_case;
mod workload_pods;
mod workload_summary;

pub use dump::Dump;
use evidence::Evidence;
use further_reads::FurtherReads;
pub use hold::{Hold, Retry};
use jiff::Timestamp;

pub use query::{Kind, Query, QueryError};

pub use report::Report;

use serde_json::Value;
pub use table::Table;

impl Dump {
    /// The objects that the query asks for. For a workload or a pod, that is its request.
    pub fn select(&self, query: &Query) -> Vec<&Value> {
        // The selection does not depend on the time.
        Evidence::new(self, Timestamp::MIN).select(query)
    }

    /// A report on each object that the query asks for, at the time `now`. One that cannot be decoded gets a
    /// report that says so.
    pub fn explain(&self, query: &Query, now: Timestamp) -> Vec<Report> {
        let evidence = Evidence::new(self, now);
        let selected = || query.select(&evidence.all).into_iter();
        match query.kind {
            Kind::Workload(_) | Kind::KueueWorkload => workload::explain(&evidence, query),
            Kind::Request => selected()
                .map(|entry| request::explain(&evidence, query, entry))
                .collect(),
            Kind::Buffer => selected()
                .map(|entry| capacity::explain_buffer(&evidence, entry))
                .collect(),
            Kind::Quota => selected()
                .map(|entry| capacity::explain_quota(&evidence, entry))
                .collect(),
        }
    }

    /// A row for each object that [`select`](Self::select) gives, at the time `now`.
    pub fn table(&self, query: &Query, now: Timestamp) -> Table {
        table::of(&Evidence::new(self, now), query)
    }
}

/// Returns what else should be read to explain the workloads of a query.
pub(crate) fn further_reads(dump: &Dump, query: &Query, now: Timestamp) -> FurtherReads {
    further_reads::further_reads(&Evidence::new(dump, now), query)
}

/// Returns the nodes whose pods would show whether a request that is backing off has capacity now, or `None` if no
/// nodes need to be read.
pub(crate) fn nodes_that_may_be_idle(
    dump: &Dump,
    query: &Query,
    now: Timestamp,
) -> Option<Vec<String>> {
    backoff::nodes_to_search(&Evidence::new(dump, now), query)
}
