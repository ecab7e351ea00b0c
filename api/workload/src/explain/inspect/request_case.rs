//! What is known about one ProvisioningRequest.

use jiff::SignedDuration;
use kube::ResourceExt;
use provreq_api::{
    classes::CHECK_CAPACITY,
    conditions::{self, reasons},
    v1::ProvisioningRequest,
};
use serde_json::Value;

use super::{
    evidence::Evidence,
    format::reason_and_message,
    gke,
    parts::IncompleteProvision,
    report::{self, Report},
};
use crate::{
    diagnose::{Booking, last_processed},
    finding::{Code, Finding},
    inventory::{Entry, WORKLOAD},
};

/// The lint warnings that mean that a request can never get capacity.
pub(super) const FATAL_WARNINGS: [Code; 2] = [Code::UnschedulableTemplate, Code::SeveralNodeGroups];
/// The autoscaler's longest backoff is ten minutes by default, and it takes one request a loop.
const MAX_INACTIVITY: SignedDuration = SignedDuration::from_mins(15);
/// If a file shows no activity for longer than this, it is probably an old dump that was copied later.
const MAX_DUMP_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A request, with all that is known about it.
pub(super) struct RequestCase<'e, 'a> {
    pub evidence: &'e Evidence<'a>,
    pub object: &'a Value,
    pub request: ProvisioningRequest,
    pub booking: Booking,
    pub missing_templates: Vec<String>,
    /// The lint warnings about the request's templates and pod sets.
    pub warnings: Vec<Finding>,
    /// This is set if the request is explained as one part of a provision that is not fully booked.
    pub incomplete_provision: Option<IncompleteProvision<'a>>,
    /// The Workload that Kueue has made it for.
    pub kueue_workload: Option<&'a Value>,
}

impl<'e, 'a> RequestCase<'e, 'a> {
    /// Fails with the report that it cannot be decoded.
    pub fn new(evidence: &'e Evidence<'a>, entry: Entry<'a>) -> Result<Self, Box<Report>> {
        let request: ProvisioningRequest = report::decode(entry.object)?;
        let booking = Booking::of(&request, evidence.now);
        let missing = evidence.missing_templates(&request).into_iter();
        let mut warnings = Vec::new();
        if booking.is_blocking() {
            warnings = evidence.lint_warnings(entry, &FATAL_WARNINGS);
        }
        Ok(Self {
            evidence,
            object: entry.object,
            missing_templates: missing.map(Into::into).collect(),
            request,
            booking,
            warnings,
            incomplete_provision: None,
            kueue_workload: None,
        })
    }

    /// As [`new`](Self::new), for the part of the request's provision that is furthest behind.
    pub fn of_provision(evidence: &'e Evidence<'a>, entry: Entry<'a>) -> Result<Self, Box<Report>> {
        let incomplete_provision = evidence.provisions().incomplete(entry, evidence.now);
        let behind = incomplete_provision
            .and_then(|it| it.waiting)
            .unwrap_or(entry);
        Ok(Self {
            incomplete_provision,
            ..Self::new(evidence, behind)?
        })
    }

    /// Returns how long the autoscaler has processed no request at all, if that is longer than any backoff.
    pub fn inactivity(&self) -> Option<SignedDuration> {
        // A request that Cluster Autoscaler has never processed says nothing about its activity.
        last_processed(&self.request)?;
        let last_activity = self.evidence.last_processed()?;
        let inactivity = self.evidence.as_of().duration_since(last_activity);
        let is_an_old_file = self.evidence.dump.saved_at.is_some() && inactivity > MAX_DUMP_AGE;
        if inactivity <= MAX_INACTIVITY || is_an_old_file {
            return None;
        }
        Some(inactivity)
    }

    /// The reason for which it waits, or has ended.
    pub fn reason(&self) -> &str {
        let obstacle = conditions::obstacle(self.request.conditions());
        obstacle.map_or(self.request.phase().reason, |found| &found.reason)
    }

    pub fn lacks_a_template(&self) -> bool {
        [
            reasons::FAILED_TO_CREATE_PODS,
            reasons::FAILED_TO_BOOK_CAPACITY,
            gke::MISSING_POD_TEMPLATES,
        ]
        .contains(&self.reason())
    }

    pub fn found_no_capacity(&self) -> bool {
        [reasons::CAPACITY_IS_NOT_FOUND, reasons::EXPIRED].contains(&self.reason())
    }

    pub fn is_check_capacity(&self) -> bool {
        self.request.spec.provisioning_class_name == CHECK_CAPACITY
    }

    /// Whether Kueue created the request. Kueue also creates the templates and annotates the pods, and ignores
    /// requests that a user creates, so the advice differs.
    pub fn is_owned_by_kueue(&self) -> bool {
        let mut owners = self.request.owner_references().iter();
        owners.any(|owner| owner.kind == WORKLOAD.1 && owner.api_version.starts_with(WORKLOAD.0))
    }

    /// Returns the reason and message of the condition that blocks the request or has ended it.
    pub fn condition_text(&self) -> String {
        match conditions::obstacle(self.request.conditions()) {
            Some(obstacle) => reason_and_message(&obstacle.reason, &obstacle.message),
            None => reason_and_message(self.request.phase().reason, self.request.phase().message),
        }
    }
}
