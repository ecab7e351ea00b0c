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

mod backoff;
mod capacity;
mod case;
mod dump;
mod events;
mod evidence;
mod fit;
mod leads;
mod lineage;
mod pods;
mod pools;
mod query;
mod queue;
mod quotas;
mod refusal;
mod report;
mod request;
mod rerun;
mod table;
mod workload;

pub use dump::Dump;
use evidence::Evidence;
use jiff::Timestamp;
pub use leads::{Leads, QueueLeads};
pub use query::{Kind, Query, QueryError};
pub use queue::{Hold, Retry};
pub use report::{Reach, Report};
use serde_json::Value;
pub use table::Table;

use crate::diagnose::{Booking, Ending};

impl Dump {
    /// The objects that the query asks for. For a workload or a pod, that is its request.
    pub fn select(&self, query: &Query) -> Vec<&Value> {
        // Which objects they are does not depend on the time.
        let evidence = Evidence::new(self, Timestamp::MIN);
        let found = match query.kind {
            Kind::Request | Kind::Buffer | Kind::Quota => query.select(&evidence.all),
            Kind::Job | Kind::Pod | Kind::Workload(_) | Kind::KueueWorkload => evidence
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
            Kind::Job | Kind::Pod | Kind::Workload(_) | Kind::KueueWorkload => {
                return workload::explain(&evidence, query);
            }
            Kind::Request => request::explain,
            Kind::Buffer => capacity::explain_buffer,
            Kind::Quota => capacity::explain_quota,
        };
        let report = |entry| {
            let report = explain(&evidence, entry);
            let reach = match report.booking {
                Some(Booking::Ended {
                    how: Ending::Used, ..
                }) => Reach::Provisioned,
                // The request that was asked for by its own name does not come back.
                Some(Booking::Ended { .. }) if query.name.as_ref() == Some(&report.name) => {
                    Reach::Hopeless
                }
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

    #[doc(hidden)]
    pub fn leads(&self, query: &Query, now: Timestamp) -> Leads {
        leads::leads(&Evidence::new(self, now), query)
    }

    /// The nodes whose pods would show that there is room for a request by now. `None` if no nodes would.
    #[doc(hidden)]
    pub fn nodes_that_may_be_idle(&self, query: &Query, now: Timestamp) -> Option<Vec<String>> {
        backoff::nodes_to_search(&Evidence::new(self, now), query)
    }
}
