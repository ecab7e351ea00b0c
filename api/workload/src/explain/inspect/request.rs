//! The report on a request: which findings it gets, and in which order.

use jiff::Timestamp;
use kube::ResourceExt;
use provreq_api::{conditions::Phase, v1::ProvisioningRequest};
use serde_json::json;

use super::{
    backoff, capacity_quotas,
    dump::Dump,
    evidence::Evidence,
    fit,
    format::short_duration,
    no_scale_up::NoScaleUp,
    parts::IncompleteProvision,
    query::Query,
    report::{Readiness, Report},
    request_case::{FATAL_WARNINGS, RequestCase},
};
use crate::{
    diagnose::{Booking, Ending, waiting_since},
    finding::{Code, Finding},
    inventory::{self, Entry},
    lint, marks,
};

/// Explains one request that the query has selected.
pub(super) fn explain<'a>(evidence: &Evidence<'a>, query: &Query, entry: Entry<'a>) -> Report {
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
        case.incomplete_provision = evidence.provisions().incomplete(entry, evidence.now);
    }
    let readiness = match case.booking {
        Booking::Ended {
            how: Ending::Used, ..
        } => Readiness::Provisioned,
        // A later attempt has another name, so a request that was queried by its own name stays ended.
        Booking::Ended { .. } if is_by_its_own_name => Readiness::Failed,
        _ => case.readiness(),
    };
    Report {
        readiness,
        ..case.report()
    }
}

/// Explains a request without a dump. `warnings` are those about its plan, if the caller has any.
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

impl RequestCase<'_, '_> {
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
            readiness: self.readiness(),
            ..Report::on(self.object, &self.state(), &self.evidence.dump.unread)
        }
    }

    pub fn provision_progress(&self) -> Option<String> {
        let IncompleteProvision { booked, needed, .. } = self.incomplete_provision?;
        Some(format!(
            "only {booked} of its provision's {needed} requests booked"
        ))
    }

    pub fn readiness(&self) -> Readiness {
        let is_retried = self
            .request
            .annotations()
            .contains_key(marks::RETRIED_ANNOTATION);
        match self.booking {
            Booking::Held { .. } | Booking::Consumed if self.incomplete_provision.is_none() => {
                Readiness::Provisioned
            }
            Booking::Held { .. } | Booking::Consumed | Booking::Waiting => Readiness::Waiting,
            Booking::Ended { how, .. } if how != Ending::Revoked && is_retried => {
                Readiness::Waiting
            }
            Booking::Ended { .. } => Readiness::Failed,
        }
    }

    /// Returns the findings: first the certain causes, then what the status says, then the possible causes.
    pub fn findings(&self) -> Vec<Finding> {
        let spec_warnings = lint::request(&self.request);
        let mut findings = match self.booking {
            Booking::Waiting if self.request.conditions().is_empty() => {
                self.without_status(&spec_warnings)
            }
            Booking::Waiting
            | Booking::Ended {
                how: Ending::Failed,
                ..
            } => self.without_capacity(),
            Booking::Held { until } => {
                let mut findings = Vec::from_iter(self.missing_template());
                findings.push(self.booked(until));
                findings
            }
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
        for warning in &spec_warnings {
            if warning.code == Code::BadParameter {
                findings.push(warning.clone());
            }
        }
        for warning in &self.warnings {
            if !FATAL_WARNINGS.contains(&warning.code) && !spec_warnings.contains(warning) {
                findings.push(warning.clone());
            }
        }
        findings
    }

    fn without_status(&self, spec_warnings: &[Finding]) -> Vec<Finding> {
        let class_problem = spec_warnings
            .iter()
            .find(|it| matches!(it.code, Code::RetiredClass | Code::MisspeltClass));
        let mut findings = Vec::new();
        match class_problem {
            Some(finding) => findings.push(finding.clone()),
            None => findings.extend(self.not_processed()),
        }
        findings.extend(self.blockers());
        if findings.is_empty() {
            findings.push(self.just_created());
        }
        findings
    }

    fn without_capacity(&self) -> Vec<Finding> {
        let mut findings = self.blockers();
        if self.lacks_a_template() {
            return findings;
        }
        let is_waiting = self.booking == Booking::Waiting;
        let sets = self.evidence.pod_sets(&self.request);
        let pods: Vec<_> = sets.iter().map(|set| set.needs).collect();
        let no_scale_up = NoScaleUp::of(self.evidence, self.object, &pods);
        if no_scale_up.names_a_quota() {
            findings.extend(no_scale_up.finding());
        }
        if is_waiting && let Some(inactivity) = self.inactivity() {
            findings.push(self.autoscaler_inactive(inactivity));
        } else if is_waiting && backoff::has_idle_room(self.evidence, &self.request) {
            findings.push(self.backing_off());
            return findings;
        }
        // If the Events name a quota, the finding above has already quoted them.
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
            findings.extend(capacity_quotas::possibly_exceeded(self.evidence, &sets));
        }
        findings
    }

    /// Returns the problems that keep the request from getting capacity, whatever its status says.
    fn blockers(&self) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.missing_template());
        let fatal = self
            .warnings
            .iter()
            .filter(|it| FATAL_WARNINGS.contains(&it.code));
        findings.extend(fatal.cloned());
        // The autoscaler does not count cordoned nodes. If those would fit the pods, the cluster does not have too
        // few nodes.
        let is_due_to_cordon = self.found_no_capacity() && !self.cordoned_nodes().is_empty();
        if self.is_check_capacity()
            && !is_due_to_cordon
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
}
