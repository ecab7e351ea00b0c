//! Explaining and listing requests, buffers and quotas from whatever objects are at hand.
//!
//! The objects may come from files, or from a cluster by way of `provreq_client::Clientset::gather`.
//!
//! ```
//! use provreq_api::{classes, v1::ProvisioningRequest};
//! use provreq_workload::explain::{Cause, inspect::{Dump, Query}};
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

mod backoff;
mod capacity;
mod case;
mod dump;
mod events;
mod evidence;
mod fit;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod leads;
mod lineage;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod node_filter;
mod parts;
mod pods;
mod pools;
mod query;
mod queue;
mod quotas;
mod refusal;
#[allow(missing_docs, reason = "only `internal` exports some of it")]
pub(crate) mod report;
mod request;
mod table;
mod workload;

pub use dump::Dump;
use evidence::Evidence;
use jiff::Timestamp;
use leads::Leads;
pub use query::{Kind, Query, QueryError};
pub use queue::{Hold, Retry};
use report::Reach;
pub use report::Report;
use serde_json::Value;
pub use table::Table;

use crate::{
    diagnose::{Booking, Ending},
    inventory::{self, Entry},
};

impl Dump {
    /// The objects that the query asks for. For a workload or a pod, that is its request.
    pub fn select(&self, query: &Query) -> Vec<&Value> {
        // Which objects they are does not depend on the time.
        let evidence = Evidence::new(self, Timestamp::MIN);
        let found = match query.kind {
            Kind::Request | Kind::Buffer | Kind::Quota => query.select(&evidence.all),
            Kind::Workload(_) | Kind::KueueWorkload => evidence
                .ties(query)
                .into_iter()
                .filter_map(|tie| tie.request)
                .collect(),
        };
        found
            .into_iter()
            .map(|entry| &self.objects[entry.position])
            .collect()
    }

    /// A report on each object that the query asks for, at the time `now`. One that cannot be decoded gets a
    /// report that says so.
    pub fn explain(&self, query: &Query, now: Timestamp) -> Vec<Report> {
        let evidence = Evidence::new(self, now);
        let explain = match query.kind {
            Kind::Workload(_) | Kind::KueueWorkload => {
                return workload::explain(&evidence, query);
            }
            Kind::Request => request::explain,
            Kind::Buffer => capacity::explain_buffer,
            Kind::Quota => capacity::explain_quota,
        };
        let report = |entry: Entry| {
            let is_by_its_own_name = query.name.as_deref() == Some(inventory::name(entry.object));
            let report = match query.kind {
                Kind::Request if !is_by_its_own_name => parts::explain_whole(&evidence, entry),
                _ => explain(&evidence, entry),
            };
            let reach = match report.booking {
                Some(Booking::Ended {
                    how: Ending::Used, ..
                }) => Reach::Provisioned,
                // The request that was asked for by its own name does not come back.
                Some(Booking::Ended { .. }) if is_by_its_own_name => Reach::Hopeless,
                _ => report.reach,
            };
            Report { reach, ..report }
        };
        query
            .select(&evidence.all)
            .into_iter()
            .map(report)
            .collect()
    }

    /// A row for each object that [`select`](Self::select) gives, at the time `now`.
    pub fn table(&self, query: &Query, now: Timestamp) -> Table {
        table::of(&Evidence::new(self, now), query.kind, &self.select(query))
    }
}

/// What else there is to read about the workloads of a query.
pub(crate) fn leads(dump: &Dump, query: &Query, now: Timestamp) -> Leads {
    leads::leads(&Evidence::new(dump, now), query)
}

/// The nodes whose pods would show that there is room for a request by now. `None` if no nodes would.
pub(crate) fn nodes_that_may_be_idle(
    dump: &Dump,
    query: &Query,
    now: Timestamp,
) -> Option<Vec<String>> {
    backoff::nodes_to_search(&Evidence::new(dump, now), query)
}
