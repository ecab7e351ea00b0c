//! Explaining and listing requests, buffers and quotas from whatever objects are at hand.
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
mod capacity;
mod capacity_quotas;
mod display;
mod dump;
mod events;
mod evidence;
mod fit;
mod fixes;
mod format;
mod gke;
mod hold;
mod kueue_findings;
mod kueue_quota_findings;
#[allow(missing_docs, reason = "only `internal` exports it")]
pub(crate) mod leads;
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
mod request_findings;
mod table;
mod workload;
mod workload_pods;
mod workload_summary;

pub use dump::Dump;
use evidence::Evidence;
pub use hold::{Hold, Retry};
use jiff::Timestamp;
use leads::Leads;
use parts::IncompleteProvision;
pub use query::{Kind, Query, QueryError};
use report::Reach;
pub use report::Report;
use request::RequestCase;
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
                .related_objects(query)
                .into_iter()
                .filter_map(|related| related.request)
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
        let selected = || query.select(&evidence.all).into_iter();
        match query.kind {
            Kind::Workload(_) | Kind::KueueWorkload => workload::explain(&evidence, query),
            Kind::Request => selected()
                .map(|entry| explain_request(&evidence, query, entry))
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
        table::of(&Evidence::new(self, now), query.kind, &self.select(query))
    }
}

fn explain_request<'a>(evidence: &Evidence<'a>, query: &Query, entry: Entry<'a>) -> Report {
    let is_by_its_own_name = query.name.as_deref() == Some(inventory::name(entry.object));
    let case = if query.name.is_some() && !is_by_its_own_name {
        RequestCase::of_provision(evidence, entry)
    } else {
        RequestCase::new(evidence, entry)
    };
    let mut case = match case {
        Ok(case) => case,
        Err(undecodable) => return *undecodable,
    };
    if query.name.is_none() {
        case.incomplete_provision = IncompleteProvision::of(evidence, entry);
    }
    let reach = match case.booking {
        Booking::Ended {
            how: Ending::Used, ..
        } => Reach::Provisioned,
        // The request that was asked for by its own name does not come back.
        Booking::Ended { .. } if is_by_its_own_name => Reach::Hopeless,
        _ => case.reach(),
    };
    Report {
        reach,
        ..case.report()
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
