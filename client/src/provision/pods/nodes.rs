//! What nodes, and the pods on them, show about a pod that has none. Nothing here does I/O.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use provreq_api::{resources::Resources, scheduling, v1::ProvisioningRequest};

use super::{
    Obstacle,
    diagnose::{condition, phase},
};

/// How long the autoscaler by default counts on a node that is yet to become Ready.
const LONGEST_BOOT: SignedDuration = SignedDuration::from_mins(15);

/// Whether the pod's required node affinity allows the node.
pub(super) fn suits(node: &Node, pod: &Pod) -> bool {
    pod.spec.as_ref().is_none_or(|spec| scheduling::affinity_allows(spec, node.labels()))
}

pub(super) fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|found| found.type_ == "Ready" && found.status == "True")
}

/// Whether the node is not Ready, and new enough for the autoscaler to have counted on it for the request.
pub(super) fn is_booting(node: &Node, request: &ProvisioningRequest) -> bool {
    let (Some(joined), Some(asked)) = (node.creation_timestamp(), request.creation_timestamp()) else {
        return false;
    };
    !is_ready(node) && asked.0.duration_since(joined.0) < LONGEST_BOOT
}

/// The obstacle, if `waiting` would fit on the node but for other pods that came to it since `booked_at`.
pub(super) fn taken(
    node: &Node,
    on_it: &[Pod],
    waiting: &Pod,
    our_uids: &BTreeSet<&str>,
    booked_at: Timestamp,
) -> Option<Obstacle> {
    let is_newcomer = |pod: &&Pod| {
        let scheduled = condition(pod, "PodScheduled").and_then(|found| found.last_transition_time.clone());
        // The autoscaler has left room for the pods that come with every node.
        let comes_with_it =
            pod.owner_references().iter().any(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
        let is_ours = pod.metadata.uid.as_deref().is_some_and(|uid| our_uids.contains(uid));
        !is_ours
            && !comes_with_it
            && scheduled.or(pod.creation_timestamp()).is_some_and(|at| at.0 >= booked_at)
    };
    let running = on_it.iter().filter(|pod| !matches!(phase(pod), "Succeeded" | "Failed"));
    let (newcomers, others): (Vec<_>, Vec<_>) = running.partition(is_newcomer);

    let room = Resources::parse(node.status.as_ref()?.allocatable.iter().flatten()).ok()?;
    let without_them = requested_by(&others).plus(&requested_by(&[waiting]));
    let with_them = requested_by(&newcomers).plus(&without_them);
    if !without_them.fits_in(&room) || with_them.fits_in(&room) {
        return None;
    }
    let qualified = |pod: &Pod| format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any());
    Some(Obstacle::NodesTaken { node: node.name_any(), by: newcomers.into_iter().map(qualified).collect() })
}

fn requested_by(pods: &[&Pod]) -> Resources {
    let each = pods.iter().filter_map(|pod| pod.spec.as_ref()).flat_map(Resources::of_pod);
    each.fold(Resources::default(), |sum, amounts| sum.plus(&amounts))
}
