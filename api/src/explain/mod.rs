//! Why a request is where it is, and what to do next.
//!
//! ```
//! use provreq_api::{explain::{Cause, explain}, v1::ProvisioningRequest};
//!
//! let request = ProvisioningRequest::builder("train").provisioning_class("atomic-scale-up.kubernetes.io").build();
//! let explanation = explain(&request, &[], jiff::Timestamp::now());
//! assert_eq!(explanation.findings[0].cause, Cause::RetiredClass);
//! println!("{explanation}");
//! ```

use std::fmt;

use jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    classes::{self, parameters},
    conditions::{self, Phase, reasons},
    lint::{self, Code},
    v1::ProvisioningRequest,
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

/// One likely cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The cause, for programs.
    pub cause: Cause,
    /// The cause, for people.
    pub description: String,
    /// What to do about it.
    pub next_step: String,
}

/// What accounts for a request's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// No autoscaler acts on the class any more.
    RetiredClass,
    /// The class is close to a known name.
    MisspeltClass,
    /// The class is a vendor's, and its controller has not acted.
    UnknownClass,
    /// The request is meant for a particular autoscaler instance, which has not acted.
    ProcessorInstance,
    /// No autoscaler with provisioning requests turned on has acted.
    AutoscalerNotEnabled,
    /// A PodTemplate does not exist.
    MissingTemplate,
    /// The autoscaler has the request and has reported no obstacle.
    InProgress,
    /// There is no capacity yet, and the autoscaler keeps trying.
    StillRetrying,
    /// Accepted is False for a fault, which on GKE is how a failure first shows.
    NotAccepted,
    /// The capacity is booked.
    Booked,
    /// The pods were scheduled.
    BookingConsumed,
    /// The booking ran out, whether or not the pods had started.
    BookingExpired,
    /// GKE took the nodes back.
    Revoked,
    /// The autoscaler has stopped trying.
    Failed,
    /// A parameter has no effect, or a value that the class cannot use.
    IneffectiveParameter,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        for finding in &self.findings {
            write!(f, "\n  {}; {}", finding.description, finding.next_step)?;
        }
        Ok(())
    }
}

/// Explains a request at the time `now`. `missing_templates` names those known not to exist.
pub fn explain(request: &ProvisioningRequest, missing_templates: &[&str], now: Timestamp) -> Explanation {
    let missing = missing_templates.iter().map(|name| {
        let next_step =
            "create it first and then a new request, since a missing template fails a request for good";
        finding(Cause::MissingTemplate, format!("PodTemplate {name:?} does not exist"), next_step)
    });
    let mut findings = Vec::new();
    let mut lesser = Vec::new();
    for warning in lint::request(request) {
        let (list, cause) = match warning.code {
            Code::RetiredClass if request.conditions().is_empty() => (&mut findings, Cause::RetiredClass),
            Code::MisspeltClass if request.conditions().is_empty() => (&mut findings, Cause::MisspeltClass),
            Code::IgnoredParameter | Code::BadParameter => (&mut lesser, Cause::IneffectiveParameter),
            _ => continue,
        };
        list.push(finding(cause, warning.message, warning.fix));
    }
    if request.conditions().is_empty() {
        if findings.is_empty() {
            findings = unnoticed(request);
        }
        findings.extend(missing);
    } else if matches!(request.phase().phase, Phase::BookingExpired | Phase::CapacityRevoked) {
        findings.push(from_conditions(request, now));
    } else {
        findings.extend(missing);
        let from_conditions = from_conditions(request, now);
        if findings.is_empty() || from_conditions.cause != Cause::MissingTemplate {
            findings.push(from_conditions);
        }
    }
    findings.extend(lesser);
    let name = request
        .namespace()
        .map_or(request.name_any(), |namespace| format!("{namespace}/{}", request.name_any()));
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

fn summary(request: &ProvisioningRequest, name: &str, now: Timestamp) -> String {
    let detail = request.phase();
    let since = detail.since.or(request.creation_timestamp().map(|time| time.0));
    let age = since
        .map(|since| format!(" for {}", rounded(now.duration_since(since).as_secs())))
        .unwrap_or_default();
    match detail.phase {
        _ if request.conditions().is_empty() => {
            format!("{name} has had no status{age}: no autoscaler has picked it up")
        }
        Phase::Pending => format!("{name} has been Pending{age}"),
        phase => format!("{name} has been {phase}{age} ({})", words(detail.reason, detail.message)),
    }
}

/// Why no autoscaler has acted on a class that is neither retired nor misspelt.
fn unnoticed(request: &ProvisioningRequest) -> Vec<Finding> {
    let class = request.spec.provisioning_class_name.as_str();
    let instance = request.parameter(parameters::PROCESSOR_INSTANCE).filter(|name| !name.is_empty());
    let particular = match class {
        classes::CHECK_CAPACITY => instance.map(|name| {
            let description =
                format!("only the autoscaler instance {name:?} takes it, and the default one ignores it");
            finding(
                Cause::ProcessorInstance,
                description,
                "check that it runs, or leave out processorInstance",
            )
        }),
        classes::BEST_EFFORT_ATOMIC_SCALE_UP => None,
        classes::GKE_QUEUED_PROVISIONING => {
            let next_step = "check that this is a GKE cluster with queued provisioning";
            return vec![finding(
                Cause::AutoscalerNotEnabled,
                format!("only GKE acts on {class}"),
                next_step,
            )];
        }
        _ => {
            let description = format!("class {class:?} is not one of Cluster Autoscaler's");
            Some(finding(Cause::UnknownClass, description, "check that its vendor's controller is running"))
        }
    };
    let flag = finding(
        Cause::AutoscalerNotEnabled,
        "Cluster Autoscaler ignores requests by default",
        "check that it is running with --enable-provisioning-requests",
    );
    particular.into_iter().chain([flag]).collect()
}

fn from_conditions(request: &ProvisioningRequest, now: Timestamp) -> Finding {
    const ANEW: &str = "make a new request";
    let detail = request.phase();
    match (detail.phase, detail.reason) {
        (Phase::Failed, reasons::FAILED_TO_CREATE_PODS | reasons::FAILED_TO_BOOK_CAPACITY) => finding(
            Cause::MissingTemplate,
            "a PodTemplate was missing",
            "create the templates and then a new request",
        ),
        (Phase::Failed, _) => finding(Cause::Failed, "the autoscaler will not try this request again", ANEW),
        (Phase::CapacityRevoked, _) => finding(
            Cause::Revoked,
            "the nodes' run duration is over",
            format!("{ANEW}, with a longer maxRunDurationSeconds"),
        ),
        (Phase::BookingExpired, reasons::CAPACITY_BOOKING_CONSUMED) => {
            finding(Cause::BookingConsumed, "the pods were scheduled", "nothing needs doing")
        }
        (Phase::BookingExpired, _) => finding(
            Cause::BookingExpired,
            "the booking ran out, as it also does while the pods are running",
            format!("if they never started, {ANEW}"),
        ),
        (Phase::Provisioned, _) if let Some(end) = request.booking_end().filter(|end| *end < now) => finding(
            Cause::BookingExpired,
            format!("the booking was due to end at {end}"),
            format!("if the pods never started, {ANEW}"),
        ),
        (Phase::Provisioned, _) => {
            let until = request.booking_end().map(|end| format!(" until {end}")).unwrap_or_default();
            finding(
                Cause::Booked,
                format!("the capacity is booked{until}"),
                "start pods that are annotated with the request",
            )
        }
        (Phase::Pending | Phase::Accepted, _) => match conditions::obstacle(request.conditions()) {
            Some(start) if start.reason == reasons::NOT_ACCEPTED => {
                finding(Cause::InProgress, "GKE has seen the request and has yet to queue it", "wait")
            }
            Some(refusal) if refusal.type_ == conditions::ACCEPTED => finding(
                Cause::NotAccepted,
                format!("it is not accepted ({})", words(&refusal.reason, &refusal.message)),
                format!("GKE fails such a request after 2 minutes, so mend the cause and {ANEW}"),
            ),
            Some(obstacle) => finding(
                Cause::StillRetrying,
                format!("there is no capacity yet ({})", words(&obstacle.reason, &obstacle.message)),
                "wait while the autoscaler keeps trying, or check quotas and node group limits",
            ),
            None => finding(Cause::InProgress, "the autoscaler has reported no obstacle", "wait"),
        },
    }
}

fn finding(cause: Cause, description: impl Into<String>, next_step: impl Into<String>) -> Finding {
    Finding { cause, description: description.into(), next_step: next_step.into() }
}

fn words(reason: &str, message: &str) -> String {
    if message.is_empty() { reason.into() } else { format!("{reason}: {message}") }
}

fn rounded(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{}s", seconds.max(0)),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
