//! GKE's queue: its reasons, and what a user can do about each.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use provreq_api::{
    classes::{details, parameters::VALID_UNTIL_SECONDS},
    v1::ProvisioningRequest,
};

use super::{Cause, Finding, finding, waiting_since};

pub(super) const MISSING_POD_TEMPLATES: &str = "MissingPodTemplates";
/// With Provisioned=False: the request is queued, and nothing is known to be in its way.
pub(super) const NOT_PROVISIONED: &str = "NotProvisioned";

/// GKE queues or fails a request within two minutes, so by now it has not looked.
const LONGEST_START: SignedDuration = SignedDuration::from_mins(10);
const LONG_WAIT: SignedDuration = SignedDuration::from_hours(1);

/// Reasons, what they mean, and the step to take.
#[rustfmt::skip]
const ADVICE: [(&str, &str, &str); 21] = [
    ("NodepoolSizeReached", "the node pool is full",
        "wait for its old nodes to go, or raise its maximum"),
    ("ClusterNodeLimitExceeded", "the cluster has as many nodes as it may",
        "remove idle nodes, or ask for fewer pods"),
    ("OutOfResources", "the cluster is at its limit for a resource",
        "raise the cluster's autoscaling limit for that resource"),
    ("ProvisioningRequestNotSchedulableInNodepool", "the pods fit no queued node pool",
        "change the template's selectors, tolerations, resources or volumes to suit a pool"),
    ("ProvisioningRequestSingleZoneInfeasible", "the pods do not fit in one zone of one pool",
        "drop rules that spread them over zones, or split the request"),
    ("NoQueuedNodepoolAvailable", "no node pool has queued provisioning",
        "create a pool with --enable-queued-provisioning"),
    ("NodepoolInBackoff NodepoolNotReady", "the node pool cannot grow for now",
        "look at the pool's last errors, and let it recover"),
    ("MultiplePodSetsUnsupported", "this GKE version queues only one pod set",
        "merge the pod sets, as Kueue's podSetMergePolicy does, or make a request for each"),
    ("QuotaExceeded LimitExceeded", "the Google Cloud project is at a quota",
        "raise the quota that the message names, or ask for fewer pods"),
    ("ResourcePoolExhausted QueuingInfeasibleNoCapacity", "the zone has too few of these machines",
        "try another zone, another accelerator or fewer pods"),
    ("ZoneNotSupported", "the zone has no queue for these machines",
        "use a pool in another zone"),
    ("IPSpaceExhausted", "the network has no addresses left",
        "widen the subnet or the pod range, or lower the pool's pods per node"),
    ("WaitTimeExceeded", "no nodes came within ValidUntilSeconds",
        "raise ValidUntilSeconds, or try another zone or fewer pods"),
    ("AcceptedRequestTimedOut", "no nodes came in the time that GKE allows",
        "try another zone or fewer pods"),
    ("InvalidArgumentMaxRunDurationParseError", "the run duration cannot be read",
        "write maxRunDurationSeconds as a whole number from 600 to 604800"),
    ("InvalidArgument InvalidMachineType InvalidGPUType UnsupportedOperation", "Compute Engine refuses these nodes",
        "correct the parameter, or the pool's machine type or accelerator, that the message names"),
    ("PermissionDenied PermissionsError", "GKE may not create the nodes",
        "grant its service account the role that the message names"),
    ("ConditionNotMet VMExternalIPAccessPolicyConstraint", "an organization policy forbids the nodes",
        "change the pool to suit the policy, or have the policy changed"),
    ("InvalidReservation ReservationNotFound ReservationNotReady ReservationCapacityExceeded ReservationIncompatible",
        "the pool's reservation cannot be used", "correct or remove the pool's reservation affinity"),
    ("ObtainabilityStrategyAndZoneIncompatible", "the template selects a zone while the request leaves that to GKE",
        "remove the zone selector or capacitySearchStrategy"),
    ("ObtainabilityStrategyUnsupported CannotExecuteObtainabilityStrategy", "GKE cannot choose the zone here",
        "remove capacitySearchStrategy"),
];

/// What a reason means, and the step to take. `None` for one that a user cannot act on.
pub(super) fn advice(reason: &str) -> Option<(&'static str, &'static str)> {
    let found = ADVICE
        .iter()
        .find(|(reasons, ..)| reasons.split(' ').any(|known| known == reason));
    found.map(|(_, meaning, step)| (*meaning, *step))
}

/// For the Accepted=False with which every request starts.
pub(super) fn starting(start: &Condition, now: Timestamp) -> Finding {
    if now.duration_since(start.last_transition_time.0) > LONGEST_START {
        let description = "GKE has seen the request, and should have queued it by now";
        return finding(
            Cause::NotAccepted,
            description,
            "check the autoscaler's logs, and that a pool has queued provisioning",
        );
    }
    finding(
        Cause::InProgress,
        "GKE has seen the request and has yet to queue it, which is how each one starts",
        "wait",
    )
}

pub(super) fn queued(request: &ProvisioningRequest, now: Timestamp) -> Finding {
    let description = format!("it is queued{}", place(request));
    if waiting_since(request).is_none_or(|since| now.duration_since(since) < LONG_WAIT) {
        return finding(Cause::InProgress, description, "wait");
    }
    let mut next_step = String::from(
        "check that the pool still exists, since a request waits on if its pool is gone",
    );
    if request.parameter(VALID_UNTIL_SECONDS).is_none() {
        next_step +=
            &format!("; to limit such a wait, give the next request {VALID_UNTIL_SECONDS}");
    }
    finding(Cause::InProgress, description, next_step)
}

/// The pool and zone that GKE has chosen, as the end of a clause.
pub(super) fn place(request: &ProvisioningRequest) -> String {
    let pool = request
        .detail(details::NODE_POOL_NAME)
        .map(|pool| format!(" for the node pool {pool}"));
    let zone = request
        .detail(details::SELECTED_ZONE)
        .map(|zone| format!(" in {zone}"));
    pool.into_iter().chain(zone).collect()
}
