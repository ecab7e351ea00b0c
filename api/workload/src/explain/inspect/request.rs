//! The report on a request: which findings it gets, and in which order.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use provreq_api::{
    classes::CHECK_CAPACITY,
    conditions::{self, Phase, reasons},
    v1::ProvisioningRequest,
};
use serde_json::{Value, json};

use super::{
    backoff, capacity_quotas,
    dump::Dump,
    evidence::Evidence,
    fit,
    format::{reason_and_message, short_duration},
    gke,
    no_scale_up::NoScaleUp,
    parts::IncompleteProvision,
    report::{self, Reach, Report},
};
use crate::{
    diagnose::{Booking, Ending, last_processed},
    finding::{Code, Finding},
    inventory::{Entry, WORKLOAD},
    lint, marks,
};

/// The warnings for which a request can never get room.
const FATAL_WARNINGS: [Code; 2] = [Code::UnschedulableTemplate, Code::SeveralNodeGroups];
/// The autoscaler's longest backoff is ten minutes by default, and it takes one request a loop.
const MAX_INACTIVITY: SignedDuration = SignedDuration::from_mins(15);
/// A file in which nothing has happened for longer is more likely an old dump that was copied since.
const MAX_DUMP_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A request, with all that is known about it.
pub(super) struct RequestCase<'e, 'a> {
    pub evidence: &'e Evidence<'a>,
    pub object: &'a Value,
    pub request: ProvisioningRequest,
    pub booking: Booking,
    pub missing_templates: Vec<String>,
    /// About its templates and pod sets.
    warnings: Vec<Finding>,
    /// `None` unless it is looked at as a part of its provision.
    pub incomplete_provision: Option<IncompleteProvision<'a>>,
    /// The Workload that Kueue has made it for.
    pub kueue_workload: Option<&'a Value>,
}

/// For a caller that has only the request, and perhaps the warnings about its plan.
pub(crate) fn explain_alone(
    request: &ProvisioningRequest,
    missing_templates: &[&str],
    warnings: &[Finding],
    now: Timestamp,
) -> Report {
    let dump = Dump::new([json!(request)]);
    let case = RequestCase {
        evidence: &Evidence::new(&dump, now),
        object: &dump.objects[0],
        request: request.clone(),
        booking: Booking::of(request, now),
        missing_templates: missing_templates.iter().map(ToString::to_string).collect(),
        warnings: warnings.to_vec(),
        incomplete_provision: None,
        kueue_workload: None,
    };
    case.report()
}

impl<'e, 'a> RequestCase<'e, 'a> {
    /// Fails with the report that it cannot be decoded.
    pub fn new(evidence: &'e Evidence<'a>, entry: Entry<'a>) -> Result<Self, Box<Report>> {
        let request: ProvisioningRequest = report::decode(entry.object)?;
        let booking = Booking::of(&request, evidence.now);
        let missing = evidence.missing_templates(&request).into_iter();
        let mut warnings = Vec::new();
        if booking.is_in_the_way() {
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
        let incomplete_provision = IncompleteProvision::of(evidence, entry);
        let behind = incomplete_provision
            .and_then(|it| it.waiting)
            .unwrap_or(entry);
        Ok(Self {
            incomplete_provision,
            ..Self::new(evidence, behind)?
        })
    }

    pub fn report(&self) -> Report {
        Report {
            findings: self.findings(),
            ..self.report_without_findings()
        }
    }

    /// The report without its findings.
    pub fn report_without_findings(&self) -> Report {
        let (phase, reason, message) = self.booking.phase(&self.request);
        Report {
            phase: phase.to_string(),
            reason: reason.into(),
            message: message.into(),
            chain: Vec::from_iter(self.provision_progress()),
            booking: Some(self.booking),
            reach: self.reach(),
            ..Report::on(self.object, &self.state(), &self.evidence.dump.unread)
        }
    }

    pub fn provision_progress(&self) -> Option<String> {
        let IncompleteProvision { booked, needed, .. } = self.incomplete_provision?;
        Some(format!(
            "only {booked} of its provision's {needed} requests booked"
        ))
    }

    pub fn reach(&self) -> Reach {
        let is_retried = self
            .request
            .annotations()
            .contains_key(marks::RETRIED_ANNOTATION);
        match self.booking {
            Booking::Held { .. } | Booking::Consumed if self.incomplete_provision.is_none() => {
                Reach::Provisioned
            }
            Booking::Held { .. } | Booking::Consumed | Booking::Waiting => Reach::Waiting,
            Booking::Ended { how, .. } if how != Ending::Revoked && is_retried => Reach::Waiting,
            Booking::Ended { .. } => Reach::Hopeless,
        }
    }

    /// What is certain comes first, then what its status says, then what may be so.
    pub fn findings(&self) -> Vec<Finding> {
        let own = lint::request(&self.request);
        let causes = match self.booking {
            Booking::Waiting if self.request.conditions().is_empty() => self.without_status(&own),
            Booking::Waiting
            | Booking::Ended {
                how: Ending::Failed,
                ..
            } => self.without_capacity(),
            Booking::Held { until } => self
                .missing_template()
                .into_iter()
                .chain([self.booked(until)])
                .collect(),
            Booking::Consumed => vec![self.consumed()],
            Booking::Ended {
                how: Ending::Used, ..
            } => vec![self.used()],
            Booking::Ended {
                how: Ending::Expired,
                at,
            } => vec![self.expired(at)],
            Booking::Ended {
                how: Ending::Revoked,
                ..
            } => vec![self.revoked()],
        };
        let of_parameters = own.iter().filter(|it| it.code == Code::BadParameter);
        let of_plan = self
            .warnings
            .iter()
            .filter(|it| !FATAL_WARNINGS.contains(&it.code) && !own.contains(it));
        causes
            .into_iter()
            .chain(of_parameters.chain(of_plan).cloned())
            .collect()
    }

    fn without_status(&self, own: &[Finding]) -> Vec<Finding> {
        let of_class = own
            .iter()
            .find(|it| matches!(it.code, Code::RetiredClass | Code::MisspeltClass));
        let unseen = of_class.cloned().or_else(|| self.unnoticed());
        let findings: Vec<_> = unseen.into_iter().chain(self.blockers()).collect();
        if findings.is_empty() {
            vec![self.just_made()]
        } else {
            findings
        }
    }

    fn without_capacity(&self) -> Vec<Finding> {
        let mut findings = self.blockers();
        if self.lacks_a_template() {
            return findings;
        }
        let is_waiting = self.booking == Booking::Waiting;
        let no_scale_up = self.evidence.events().no_scale_up(self.object);
        if no_scale_up.names_a_quota() {
            findings.extend(no_scale_up.finding());
        }
        if let Some(inactivity) = self.inactivity().filter(|_| is_waiting) {
            findings.push(self.abandoned(inactivity));
        } else if is_waiting && backoff::has_idle_room(self.evidence, &self.request) {
            findings.push(self.backing_off());
            return findings;
        }
        let unquoted = if no_scale_up.names_a_quota() {
            &NoScaleUp::default()
        } else {
            &no_scale_up
        };
        findings.push(if is_waiting {
            self.waiting(unquoted)
        } else {
            self.failed(unquoted)
        });
        if self.found_no_capacity() && !self.is_check_capacity() && !no_scale_up.names_a_quota() {
            let sets = self.evidence.pod_sets(&self.request);
            findings.extend(capacity_quotas::possibly_exceeded(self.evidence, &sets));
        }
        findings
    }

    /// What keeps it from getting room, whatever its status says.
    fn blockers(&self) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.missing_template());
        let fatal = self
            .warnings
            .iter()
            .filter(|it| FATAL_WARNINGS.contains(&it.code));
        findings.extend(fatal.cloned());
        // Cordoned nodes do not count as room, but they are not too few.
        let is_cordon = self.found_no_capacity() && !self.cordoned_nodes().is_empty();
        if self.is_check_capacity()
            && !is_cordon
            && let Some(node_index) = self.evidence.node_index()
        {
            let sets = self.evidence.pod_sets(&self.request);
            findings.extend(
                sets.iter()
                    .filter_map(|set| fit::too_few_nodes(node_index, set)),
            );
        }
        findings
    }

    /// How long the autoscaler has left it alone, if that is longer than any backoff and it has touched no other.
    pub fn inactivity(&self) -> Option<SignedDuration> {
        last_processed(&self.request)?;
        let inactivity = self
            .evidence
            .as_of()
            .duration_since(self.evidence.last_processed()?);
        let is_an_old_file = self.evidence.dump.saved_at.is_some() && inactivity > MAX_DUMP_AGE;
        (inactivity > MAX_INACTIVITY && !is_an_old_file).then_some(inactivity)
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

    /// Kueue makes its requests, their templates and its pods' annotations itself, and would use none that a user made.
    pub fn is_owned_by_kueue(&self) -> bool {
        let mut owners = self.request.owner_references().iter();
        owners.any(|owner| owner.kind == WORKLOAD.1 && owner.api_version.starts_with(WORKLOAD.0))
    }

    fn state(&self) -> String {
        let (phase, reason, _) = self.booking.phase(&self.request);
        let since = match self.booking {
            Booking::Waiting => waiting_since(&self.request),
            Booking::Ended { at, .. } => Some(at),
            Booking::Held { .. } | Booking::Consumed => self.request.phase().since,
        };
        let age = since.map(|since| {
            format!(
                " for {}",
                short_duration(self.evidence.now.duration_since(since))
            )
        });
        let age = age.unwrap_or_default();
        match phase {
            _ if self.request.conditions().is_empty() => format!("has had no status{age}"),
            Phase::Pending => format!("has been Pending{age}"),
            Phase::Accepted => format!("has been waiting{age}, and is Accepted"),
            phase => format!("has been {phase}{age} ({reason})"),
        }
    }

    /// The words of the condition that holds it up or has ended it.
    pub fn condition_text(&self) -> String {
        match conditions::obstacle(self.request.conditions()) {
            Some(obstacle) => reason_and_message(&obstacle.reason, &obstacle.message),
            None => reason_and_message(self.request.phase().reason, self.request.phase().message),
        }
    }
}

/// Each retry rewrites the conditions' times, so they count only where a dump has left out the creation time.
pub(super) fn waiting_since(request: &ProvisioningRequest) -> Option<Timestamp> {
    let stamps = request
        .conditions()
        .iter()
        .map(|condition| condition.last_transition_time.0);
    request
        .creation_timestamp()
        .map(|time| time.0)
        .or(stamps.min())
}
