//! What provreq's client and plugin use of this crate. It may change in any release.

use std::collections::BTreeMap;

use jiff::Timestamp;
use provreq_api::v1::ProvisioningRequest;

use crate::{
    Kind, Plan, PlanError, PodUpdates,
    explain::inspect::{self, Dump, Query, Report},
    lint::{Code, Finding},
};
pub use crate::{
    diagnose::{
        Booking, Diagnosis, Ending, Expected, KARPENTER_POOL_LABEL, NodeInfo, Ownership, PodInfo,
        PodInventory, Problem, Requests, State, is_backing_off,
        kueue_objects::{DEFAULT_QUEUE, queue_name},
        usage::holding_queue,
    },
    explain::inspect::{
        further_reads::{FurtherReads, QueueReads},
        node_filter::NodeFilter,
        pods::obstacle,
        report::{PodSummary, Readiness},
    },
    kinds::{
        Demand, NewerFields, Placement,
        control::{
            Change, RunState, check_change, check_own_controller, remove_annotations,
            set_suspended, suspend_field,
        },
        known::{
            apps::LEADER_WORKER_SET_LABEL,
            kind_of,
            trainer::{is_runtime_of, job_set_of},
        },
        progress::Life,
        read_as,
    },
    lint::forecast::volumes_left_out,
    plan::{
        forecast::{Counting, Forecast},
        groups::requests_for,
    },
};

pub mod child_jobs {
    pub use crate::kinds::child_jobs::{is_stale, miss_additions, selector};
}

pub mod marks {
    pub use crate::marks::*;
}

pub mod volumes {
    pub use crate::plan::volumes::{classes, restrict_to_allowed_topologies};
}

/// Where the objects of a kind of workload, and those that it makes, are in a cluster.
pub trait KindExt {
    fn group(&self) -> &'static str;
    fn name(&self) -> &'static str;
    fn plural(&self) -> String;
    /// The API versions in use, with the preferred one first.
    fn versions(&self) -> &'static [&'static str];
    /// The kinds of the objects that it makes, and that in turn make its pods.
    fn child_kinds(&self) -> &'static [&'static str];
    /// If this kind has no pod templates, the kind of the same-named object that has them: JobSet for a TrainJob.
    fn runs_as(&self) -> Option<&'static Kind>;
}

impl KindExt for Kind {
    fn group(&self) -> &'static str {
        self.group
    }

    fn name(&self) -> &'static str {
        self.name
    }

    fn plural(&self) -> String {
        self.plural()
    }

    fn versions(&self) -> &'static [&'static str] {
        self.versions
    }

    fn child_kinds(&self) -> &'static [&'static str] {
        self.makes_through
    }

    fn runs_as(&self) -> Option<&'static Kind> {
        self.runs_as
    }
}

/// The updates for a workload of this kind, whose pod sets were asked for with these placements.
pub fn for_workload(
    updates: PodUpdates,
    kind: Option<&'static Kind>,
    placements: BTreeMap<String, Placement>,
) -> PodUpdates {
    PodUpdates {
        kind,
        placements,
        ..updates
    }
}

/// Why the plan's request would not get the pods the nodes that they need.
pub fn plan_error(plan: Plan) -> Option<PlanError> {
    plan.plan_error
}

/// As [`explain`](crate::explain::explain), with the warnings about the request's plan.
pub fn explain_planned(
    request: &ProvisioningRequest,
    missing_templates: &[&str],
    warnings: &[Finding],
    now: Timestamp,
) -> Report {
    inspect::request::explain_alone(request, missing_templates, warnings, now)
}

pub fn further_reads(dump: &Dump, query: &Query, now: Timestamp) -> FurtherReads {
    inspect::further_reads(dump, query, now)
}

pub fn nodes_that_may_be_idle(dump: &Dump, query: &Query, now: Timestamp) -> Option<Vec<String>> {
    inspect::nodes_that_may_be_idle(dump, query, now)
}

pub fn readiness(report: &Report) -> Readiness {
    report.readiness
}

pub fn pod_tally(report: &Report) -> Option<PodSummary> {
    report.pods
}

pub fn is_on_a_request(report: &Report) -> bool {
    report.booking.is_some()
}

pub fn not_checked(what: &str, message: String, fix: &str) -> Finding {
    Finding::in_field(Code::NotChecked, what, message, fix)
}
