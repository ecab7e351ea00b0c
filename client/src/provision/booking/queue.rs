//! Decides which waiting request is created again next, after capacity was freed. Nothing here does I/O.

use std::{collections::HashSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use provreq_api::{internal::is_autoscaler_class, v1::ProvisioningRequest};
use provreq_workload::internal::{Booking, is_backing_off};

use super::snapshot::part_of;
use crate::provision::{checkpoint::Checkpoint, marks, stored};

/// A request backs off one second for each time that it was created again, up to this limit. So one that never
/// fits lets others go first.
const MAX_BACKOFF_SECONDS: u32 = 60;
/// A request that was created again this often may never fit, and no longer blocks those that are at least as
/// large.
const MAX_BLOCKING_REPEATS: u32 = 10;
/// How long a request that the autoscaler has not answered holds up younger ones.
const ANSWER_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, PartialEq)]
pub(super) enum Next<'a> {
    Recreate(&'a ProvisioningRequest),
    /// Wait for this long, or until a request changes.
    Wait(Duration),
    Done,
}

/// Whether the request may be deleted and created again. Only a first part's may, and not under GKE's class,
/// where it would lose its position in the queue.
pub(super) fn may_be_recreated(request: &ProvisioningRequest, now: Timestamp) -> bool {
    marks::parent_label_of(request).is_some_and(|whole| whole == part_of(request))
        && is_autoscaler_class(&request.spec.provisioning_class_name)
        && request.metadata.deletion_timestamp.is_none()
        && Booking::of(request, now) == Booking::Waiting
}

/// Chooses the request to create again. `due` has the uids of the requests that existed when capacity was last
/// freed.
///
/// The autoscaler takes new requests in no set order, so only one is made at a time.
pub(super) fn next<'a>(
    requests: impl IntoIterator<Item = &'a ProvisioningRequest>,
    due: &HashSet<String>,
    now: Timestamp,
) -> Next<'a> {
    let mut queue: Vec<_> = requests
        .into_iter()
        .filter(|request| may_be_recreated(request, now))
        .collect();
    queue.sort_by_cached_key(|request| queue_order(request));
    // Requests that are younger than the last due one do not matter.
    while queue.last().is_some_and(|last| !is_due(last, due)) {
        queue.pop();
    }

    let mut blockers: Vec<&ProvisioningRequest> = Vec::new();
    let mut shortest_backoff = None::<Duration>;
    for request in queue {
        let age = now.duration_since(request.creation_timestamp().map_or(now, |made| made.0));
        if !is_backing_off(request) {
            if age < ANSWER_TIMEOUT {
                return Next::Wait((ANSWER_TIMEOUT - age).unsigned_abs());
            }
            continue;
        }
        // A request is skipped if an older one, no larger, has just failed to get capacity or has yet to try.
        if blockers.iter().any(|older| needs_as_much(request, older)) {
            continue;
        }
        let repeats = Checkpoint::of(request).repeats;
        if is_due(request, due) {
            let backoff = SignedDuration::from_secs(repeats.min(MAX_BACKOFF_SECONDS).into());
            let left = backoff - age;
            if !left.is_positive() {
                return Next::Recreate(request);
            }
            let left = left.unsigned_abs();
            if shortest_backoff.is_none_or(|shortest| left < shortest) {
                shortest_backoff = Some(left);
            }
        }
        if repeats < MAX_BLOCKING_REPEATS {
            blockers.push(request);
        }
    }
    shortest_backoff.map_or(Next::Done, Next::Wait)
}

fn is_due(request: &ProvisioningRequest, due: &HashSet<String>) -> bool {
    request
        .metadata
        .uid
        .as_ref()
        .is_some_and(|uid| due.contains(uid))
}

/// How many older requests that need no more than this one are waiting too.
pub(super) fn ahead_of(
    request: &ProvisioningRequest,
    all: &[&ProvisioningRequest],
    now: Timestamp,
) -> usize {
    let own = queue_order(request);
    let is_ahead = |other: &&&ProvisioningRequest| {
        may_be_recreated(other, now) && needs_as_much(request, other) && queue_order(other) < own
    };
    all.iter().filter(is_ahead).count()
}

fn queue_order(request: &ProvisioningRequest) -> (Option<Time>, String) {
    (Checkpoint::of(request).first_asked, request.name_any())
}

/// Whether `request` has the class of `other`, and at least as many of the same pods in each of its pod sets.
fn needs_as_much(request: &ProvisioningRequest, other: &ProvisioningRequest) -> bool {
    if request.spec.provisioning_class_name != other.spec.provisioning_class_name {
        return false;
    }
    for (index, other_set) in other.spec.pod_sets.iter().enumerate() {
        let Some(set) = request.spec.pod_sets.get(index) else {
            return false;
        };
        if set.count < other_set.count
            || stored::needs(request, index) != stored::needs(other, index)
        {
            return false;
        }
    }
    true
}
