//! Why a request is where it is, and what to do next.
//!
//! This goes by the request alone. [`inspect`] also uses Events, nodes and quotas.
//!
//! ```
//! use provreq_workload::explain::{Cause, explain};
//! use provreq_api::v1::ProvisioningRequest;
//!
//! let request = ProvisioningRequest::builder("train").provisioning_class("atomic-scale-up.kubernetes.io").build();
//! let explanation = explain(&request, &[], jiff::Timestamp::now());
//! assert_eq!(explanation.findings[0].cause, Cause::RetiredClass);
//! println!("{explanation}");
//! ```

mod gke;
pub mod inspect;
mod state;

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use provreq_api::{classes::GKE_QUEUED_PROVISIONING, conditions::Phase, v1::ProvisioningRequest};
use provreq_schema::internal::text::Plain;
use state::{from_conditions, unnoticed};

pub use crate::finding::{Cause, Finding};
use crate::{
    finding::{Code, Warning, finding},
    inventory::WORKLOAD,
    lint,
};

/// A request's phase, with its likely causes. It displays as a summary and one line for each finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The request's namespace and name.
    pub request: String,
    /// Where the request stands.
    pub phase: Phase,
    /// The reason of the condition that decides the phase.
    pub reason: String,
    /// The message of that condition.
    pub message: String,
    /// One line that names the request and its state.
    pub summary: String,
    /// The likeliest first. There is at least one.
    pub findings: Vec<Finding>,
}

impl Explanation {
    /// Adds the warnings about a request's plan. Those for which it can never get room come first.
    pub(crate) fn add_warnings(&mut self, warnings: &[Warning]) {
        // `explain` has given those that the request shows by itself.
        let is_new = |warning: &&Warning| {
            self.findings
                .iter()
                .all(|found| found.description != warning.message)
        };
        let as_finding = |warning: &Warning| match Cause::of_obstacle(warning.code) {
            Some(cause) => finding(cause, &warning.message, &warning.fix),
            None => finding(
                Cause::PlanWarning,
                format!("{}: {}", warning.code, warning.message),
                &warning.fix,
            ),
        };
        let new = warnings.iter().filter(is_new).map(as_finding);
        let (others, obstacles): (Vec<_>, Vec<_>) =
            new.partition(|found| found.cause == Cause::PlanWarning);
        self.findings.splice(..0, obstacles);
        self.findings.extend(others);
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Plain(&self.summary))?;
        for finding in &self.findings {
            write!(f, "\n  {finding}")?;
        }
        Ok(())
    }
}

/// Explains a request at the time `now`. `missing_templates` names those known not to exist.
pub fn explain(
    request: &ProvisioningRequest,
    missing_templates: &[&str],
    now: Timestamp,
) -> Explanation {
    let is_awaited = request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING
        && request.phase().phase == Phase::Pending;
    let next_step = if is_awaited {
        "create it now, since GKE waits only 2 minutes for it"
    } else {
        "create it first and then a new request, since a missing template fails a request for good"
    };
    let missing = missing_templates.iter().map(|name| {
        finding(
            Cause::MissingTemplate,
            format!("PodTemplate {name:?} does not exist"),
            next_step,
        )
    });
    let mut findings = Vec::new();
    let mut lesser = Vec::new();
    for warning in lint::request(request) {
        let (list, cause) = match warning.code {
            Code::RetiredClass if request.conditions().is_empty() => {
                (&mut findings, Cause::RetiredClass)
            }
            Code::MisspeltClass if request.conditions().is_empty() => {
                (&mut findings, Cause::MisspeltClass)
            }
            Code::IgnoredParameter | Code::BadParameter => {
                (&mut lesser, Cause::IneffectiveParameter)
            }
            _ => continue,
        };
        list.push(finding(cause, warning.message, warning.fix));
    }
    if request.conditions().is_empty() {
        if findings.is_empty() {
            findings = unnoticed(request, now);
        }
        // Waiting is no advice for a request that is about to fail.
        let position = findings
            .iter()
            .take_while(|found| found.cause != Cause::InProgress)
            .count();
        findings.splice(position..position, missing);
    } else if matches!(
        request.phase().phase,
        Phase::BookingExpired | Phase::CapacityRevoked
    ) {
        findings.push(from_conditions(request, now));
    } else {
        findings.extend(missing);
        let from_conditions = from_conditions(request, now);
        if findings.is_empty() || from_conditions.cause != Cause::MissingTemplate {
            findings.push(from_conditions);
        }
    }
    findings.extend(lesser);
    let findings = findings
        .into_iter()
        .map(|found| advised_for(request, found))
        .collect();
    let name = request.namespace().map_or(request.name_any(), |namespace| {
        format!("{namespace}/{}", request.name_any())
    });
    let detail = request.phase();
    Explanation {
        summary: summary(request, &name, now),
        request: name,
        phase: detail.phase,
        reason: detail.reason.into(),
        message: detail.message.into(),
        findings,
    }
}

/// Kueue makes its requests, their templates and its pods' annotations itself, and would use none that a user made.
pub(crate) fn advised_for(request: &ProvisioningRequest, found: Finding) -> Finding {
    let next_step = match found.cause {
        _ if !is_kueues(request) => return found,
        Cause::Booked => "Kueue starts the pods once all of its checks have passed",
        Cause::BookingExpired | Cause::BookingConsumed => {
            "if the workload has not started, Kueue retries by itself, up to its config's limit"
        }
        Cause::Revoked => {
            "Kueue does not retry that, so raise maxRunDurationSeconds and submit the workload again"
        }
        Cause::MissingTemplate => {
            "Kueue makes the templates, and retries a request that fails; see its Workload's checks"
        }
        Cause::BackingOff => "wait for the autoscaler's next try",
        Cause::SeveralNodeGroups => {
            "narrow the config's managedResources, or have the pods use one node group"
        }
        Cause::Stranded => {
            "have Kueue ask again, by setting its Workload's spec.active to false and then to true"
        }
        _ => return found,
    };
    Finding {
        next_step: next_step.into(),
        ..found
    }
}

pub(crate) fn is_kueues(request: &ProvisioningRequest) -> bool {
    request
        .owner_references()
        .iter()
        .any(|owner| owner.kind == WORKLOAD.1 && owner.api_version.starts_with(WORKLOAD.0))
}

fn summary(request: &ProvisioningRequest, name: &str, now: Timestamp) -> String {
    let detail = request.phase();
    let age = |since: Option<Timestamp>| {
        since
            .map(|since| format!(" for {}", rounded(now.duration_since(since))))
            .unwrap_or_default()
    };
    let waited = age(waiting_since(request));
    let said = words(detail.reason, detail.message);
    match detail.phase {
        _ if request.conditions().is_empty() => {
            format!("{name} has had no status{waited}: no autoscaler has picked it up")
        }
        Phase::Pending => format!("{name} has been Pending{waited}"),
        Phase::Accepted => format!("{name} has been waiting{waited}, and is Accepted"),
        phase => format!("{name} has been {phase}{} ({said})", age(detail.since)),
    }
}

/// Each retry rewrites the conditions' times, so they count only where a dump has left out the creation time.
fn waiting_since(request: &ProvisioningRequest) -> Option<Timestamp> {
    let stamps = request
        .conditions()
        .iter()
        .map(|condition| condition.last_transition_time.0);
    request
        .creation_timestamp()
        .map(|time| time.0)
        .or(stamps.min())
}

pub(crate) fn words(reason: &str, message: &str) -> String {
    if message.is_empty() {
        reason.into()
    } else {
        format!("{reason}: {message}")
    }
}

pub(crate) fn rounded(duration: SignedDuration) -> String {
    let seconds = duration.as_secs();
    match seconds {
        ..120 => format!("{}s", seconds.max(0)),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
