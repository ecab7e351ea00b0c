//! What a request's own status says.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use provreq_api::{
    classes::{self, parameters},
    conditions::{self, reasons},
    v1::ProvisioningRequest,
};

use super::{Cause, Finding, finding, gke, is_kueues, words};
use crate::diagnose::{Booking, Ending};

/// Three of the autoscaler's loops.
const TIME_TO_NOTICE: SignedDuration = SignedDuration::from_secs(30);

/// Why no autoscaler has acted on a class that is neither retired nor misspelt.
pub(super) fn unnoticed(request: &ProvisioningRequest, now: Timestamp) -> Vec<Finding> {
    let class = request.spec.provisioning_class_name.as_str();
    let instance = request
        .parameter(parameters::PROCESSOR_INSTANCE)
        .filter(|name| !name.is_empty());
    let particular = match class {
        classes::CHECK_CAPACITY => instance.map(|name| {
            let description = format!(
                "only the autoscaler instance {name:?} takes it, and the default one ignores it"
            );
            finding(
                Cause::ProcessorInstance,
                description,
                "check that it runs, or leave out processorInstance",
            )
        }),
        classes::BEST_EFFORT_ATOMIC_SCALE_UP | classes::GKE_QUEUED_PROVISIONING => None,
        _ => {
            let description = format!("class {class:?} is not one of Cluster Autoscaler's");
            Some(finding(
                Cause::UnknownClass,
                description,
                "check that its vendor's controller is running",
            ))
        }
    };
    let created = request.metadata.creation_timestamp.as_ref();
    let general = if created.is_some_and(|created| now.duration_since(created.0) < TIME_TO_NOTICE) {
        finding(
            Cause::InProgress,
            "it is new, and an autoscaler takes some seconds to look",
            "wait",
        )
    } else if class == classes::GKE_QUEUED_PROVISIONING {
        let next_step = "check that this is a GKE cluster with queued provisioning";
        finding(
            Cause::AutoscalerNotEnabled,
            format!("only GKE acts on {class}"),
            next_step,
        )
    } else {
        let next_step = "check that it is running with --enable-provisioning-requests; Karpenter never acts on one";
        finding(
            Cause::AutoscalerNotEnabled,
            "Cluster Autoscaler ignores requests by default",
            next_step,
        )
    };
    particular.into_iter().chain([general]).collect()
}

pub(super) fn from_conditions(request: &ProvisioningRequest, now: Timestamp) -> Finding {
    let anew = anew(request);
    match Booking::of(request, now) {
        Booking::Ended {
            how: Ending::Failed,
            ..
        } => failed(request, request.phase().reason),
        Booking::Ended {
            how: Ending::Revoked,
            ..
        } => finding(
            Cause::Revoked,
            "the nodes' run duration is over",
            format!("{anew}, with a longer maxRunDurationSeconds"),
        ),
        Booking::Consumed => finding(
            Cause::BookingConsumed,
            "the pods were scheduled",
            "nothing needs doing",
        ),
        Booking::Ended {
            how: Ending::Used, ..
        } => finding(
            Cause::BookingConsumed,
            "the pods were scheduled, and the booking is over",
            format!("for any other pods, {anew}"),
        ),
        Booking::Ended {
            how: Ending::Expired,
            at,
        } => finding(
            Cause::BookingExpired,
            format!("the booking ran out at {at}, as it also does while the pods are running"),
            format!("if they never started, {anew}"),
        ),
        Booking::Held { until } => finding(
            Cause::Booked,
            format!("the capacity is booked until {until}"),
            "start pods that are annotated with the request",
        ),
        Booking::Waiting => match conditions::obstacle(request.conditions()) {
            Some(start) if start.reason == reasons::NOT_ACCEPTED => gke::starting(start, now),
            Some(obstacle) if obstacle.reason != gke::NOT_PROVISIONED => held_up(request, obstacle),
            _ if request.spec.provisioning_class_name == classes::GKE_QUEUED_PROVISIONING => {
                gke::queued(request, now)
            }
            _ => finding(
                Cause::InProgress,
                "the autoscaler has reported no obstacle",
                "wait",
            ),
        },
    }
}

fn failed(request: &ProvisioningRequest, reason: &str) -> Finding {
    let anew = anew(request);
    let again = if is_kueues(request) {
        anew
    } else {
        "ask again"
    };
    const FINAL: &str = "the autoscaler will not try this request again";
    match reason {
        reasons::FAILED_TO_CREATE_PODS
        | reasons::FAILED_TO_BOOK_CAPACITY
        | gke::MISSING_POD_TEMPLATES => finding(
            Cause::MissingTemplate,
            "a PodTemplate was missing",
            "create the templates first, and then a new request",
        ),
        _ if lacks_room_to_check(request, reason) => finding(
            Cause::Failed,
            "there was no room, and this class adds no nodes",
            format!(
                "free some room before the next attempt, or use {:?}, which adds them",
                classes::BEST_EFFORT_ATOMIC_SCALE_UP
            ),
        ),
        reasons::EXPIRED => finding(
            Cause::Failed,
            "no capacity was found in seven days",
            format!("check the node groups' maximums and the cloud's quotas, and only then {anew}"),
        ),
        _ => match gke::advice(reason) {
            Some((meaning, step)) => finding(
                Cause::Failed,
                format!(
                    "{meaning}{}, and while that holds an equal request would fail again",
                    gke::place(request)
                ),
                format!("{step}, and only then {again}"),
            ),
            None => finding(
                Cause::Failed,
                FINAL,
                format!("mend what its message names, and then {anew}"),
            ),
        },
    }
}

fn held_up(request: &ProvisioningRequest, obstacle: &Condition) -> Finding {
    let anew = anew(request);
    let said = words(&obstacle.reason, &obstacle.message);
    let step = gke::advice(&obstacle.reason).map(|(_, step)| step);
    if obstacle.reason == gke::MISSING_POD_TEMPLATES {
        let next_step = "create it now, since GKE waits only 2 minutes for it";
        return finding(
            Cause::MissingTemplate,
            format!("a PodTemplate is missing ({said})"),
            next_step,
        );
    }
    if obstacle.type_ == conditions::ACCEPTED {
        let step = step.unwrap_or("mend the cause");
        let next_step =
            format!("GKE fails such a request after 2 minutes, so {step}, and then {anew}");
        return finding(
            Cause::NotAccepted,
            format!("it is not accepted ({said})"),
            next_step,
        );
    }
    let backoff = if crate::diagnose::is_backing_off(request) {
        ", and it is backing off: the autoscaler tries again after 1 to 10 minutes, however much room is freed"
    } else {
        ""
    };
    if lacks_room_to_check(request, &obstacle.reason) {
        return finding(
            Cause::StillRetrying,
            format!("there is no room yet, and this class adds no nodes ({said}){backoff}"),
            format!(
                "wait while the autoscaler keeps trying, use {:?} to add nodes, or set {} to fail at once",
                classes::BEST_EFFORT_ATOMIC_SCALE_UP,
                parameters::NO_RETRY
            ),
        );
    }
    let step = step.unwrap_or("check quotas and node group limits");
    finding(
        Cause::StillRetrying,
        format!(
            "there is no capacity yet{} ({said}){backoff}",
            gke::place(request)
        ),
        format!("wait while the autoscaler keeps trying, or {step}"),
    )
}

fn anew(request: &ProvisioningRequest) -> &'static str {
    if is_kueues(request) {
        "let Kueue retry, which it does up to its config's limit"
    } else {
        "make a new request"
    }
}

fn lacks_room_to_check(request: &ProvisioningRequest, reason: &str) -> bool {
    request.spec.provisioning_class_name == classes::CHECK_CAPACITY
        && reason == reasons::CAPACITY_IS_NOT_FOUND
}
