//! Findings for GKE's queued provisioning: its condition reasons, and what a user can do about each.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use provreq_api::{
    classes::{details, parameters::VALID_UNTIL_SECONDS},
    v1::ProvisioningRequest,
};

use crate::{
    diagnose::waiting_since,
    finding::{Code, Finding},
};

pub(super) const MISSING_POD_TEMPLATES: &str = "MissingPodTemplates";
/// This reason, with Provisioned=False, means that the request is queued and has no known problem.
pub(super) const NOT_PROVISIONED: &str = "NotProvisioned";

/// GKE queues or fails a request within two minutes, so after this long it has not processed the request.
const ACCEPT_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
const LONG_WAIT: SignedDuration = SignedDuration::from_hours(1);

/// Each row has reasons separated by spaces, what they mean, and what to check.
#[rustfmt::skip]
const ADVICE: [(&str, &str, &str); 21] = [
    ("NodepoolSizeReached", "the node pool is full", "check whether its old nodes will go soon, or whether you can raise its maximum"),
    ("ClusterNodeLimitExceeded", "the cluster has as many nodes as it may", "check for idle nodes to remove"),
    ("OutOfResources", "the cluster is at its limit for a resource", "check the cluster's autoscaling limit for that resource"),
    ("ProvisioningRequestNotSchedulableInNodepool", "the pods fit no queued node pool", "check the template's selectors, tolerations, resources and volumes against the pools"),
    ("ProvisioningRequestSingleZoneInfeasible", "the pods do not fit in one zone of one pool", "check for rules that spread them over zones"),
    ("NoQueuedNodepoolAvailable", "no node pool has queued provisioning", "check that a pool was created with --enable-queued-provisioning"),
    ("NodepoolInBackoff NodepoolNotReady", "the node pool cannot grow for now", "check the pool's last errors"),
    ("MultiplePodSetsUnsupported", "this GKE version queues only one pod set", "check whether the pod sets can be merged, as by Kueue's podSetMergePolicy"),
    ("QuotaExceeded LimitExceeded", "the Google Cloud project is at a quota", "check the quota that the message names"),
    ("ResourcePoolExhausted QueuingInfeasibleNoCapacity", "the zone has too few of these machines", "check whether another zone, another accelerator or fewer pods would do"),
    ("ZoneNotSupported", "the zone has no queue for these machines", "check for a pool in another zone"),
    ("IPSpaceExhausted", "the network has no addresses left", "check the subnet, the pod range and the pool's pods per node"),
    ("WaitTimeExceeded", "no nodes came within ValidUntilSeconds", "check whether you can wait longer, or use another zone"),
    ("AcceptedRequestTimedOut", "no nodes came in the time that GKE allows", "check whether another zone or fewer pods would do"),
    ("InvalidArgumentMaxRunDurationParseError", "the run duration cannot be read", "check that maxRunDurationSeconds is a whole number from 600 to 604800"),
    ("InvalidArgument InvalidMachineType InvalidGPUType UnsupportedOperation", "Compute Engine refuses these nodes", "check the parameter, machine type or accelerator that the message names"),
    ("PermissionDenied PermissionsError", "GKE may not create the nodes", "check that its service account has the role that the message names"),
    ("ConditionNotMet VMExternalIPAccessPolicyConstraint", "an organization policy forbids the nodes", "check the pool against that policy"),
    ("InvalidReservation ReservationNotFound ReservationNotReady ReservationCapacityExceeded ReservationIncompatible", "the pool's reservation cannot be used", "check the pool's reservation affinity"),
    ("ObtainabilityStrategyAndZoneIncompatible", "the template selects a zone while the request leaves that to GKE", "check which you need, the zone selector or capacitySearchStrategy"),
    ("ObtainabilityStrategyUnsupported CannotExecuteObtainabilityStrategy", "GKE cannot choose the zone here", "check whether you can do without capacitySearchStrategy"),
];

/// Returns what a reason means and what to check, or `None` if a user cannot act on it.
pub(super) fn advice(reason: &str) -> Option<(&'static str, &'static str)> {
    let finding = ADVICE
        .iter()
        .find(|(reasons, ..)| reasons.split(' ').any(|known| known == reason));
    finding.map(|(_, meaning, step)| (*meaning, *step))
}

/// Explains the Accepted=False condition with which every request starts.
pub(super) fn starting(start: &Condition, now: Timestamp) -> Finding {
    if now.duration_since(start.last_transition_time.0) > ACCEPT_TIMEOUT {
        return Finding::new(
            Code::NotAccepted,
            "GKE has seen the request, and should have queued it by now",
        )
        .advise("check the autoscaler's logs, and that a pool has queued provisioning");
    }
    let message = "GKE has seen the request and has yet to queue it, which is how each one starts";
    Finding::new(Code::InProgress, message).advise("wait")
}

pub(super) fn queued(request: &ProvisioningRequest, now: Timestamp) -> Finding {
    let mut finding = Finding::new(
        Code::InProgress,
        format!("the request is queued{}", place(request)),
    );
    if waiting_since(request).is_none_or(|since| now.duration_since(since) < LONG_WAIT) {
        return finding.advise("wait");
    }
    if request.parameter(VALID_UNTIL_SECONDS).is_none() {
        finding = finding.detail(format!(
            "it has no {VALID_UNTIL_SECONDS}, which would limit the wait"
        ));
    }
    finding.advise("check that the pool still exists, since a request waits on if its pool is gone")
}

/// The pool and zone that GKE has chosen, as the end of a clause.
pub(super) fn place(request: &ProvisioningRequest) -> String {
    let mut place = String::new();
    if let Some(pool) = request.detail(details::NODE_POOL_NAME) {
        place += &format!(" for the node pool {pool}");
    }
    if let Some(zone) = request.detail(details::SELECTED_ZONE) {
        place += &format!(" in {zone}");
    }
    place
}
