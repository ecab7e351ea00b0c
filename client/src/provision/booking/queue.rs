//! Whose turn it is to be asked for again. Nothing here does I/O.

use std::{collections::HashSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use provreq_api::{internal::is_upstreams, v1::ProvisioningRequest};
use provreq_workload::internal::{Booking, is_backing_off};

use super::snapshot::part_of;
use crate::provision::{checkpoint::Checkpoint, marks, stored};

/// A request rests a second for each time that it was made again, up to this. So one that never fits lets others by.
const MAX_BACKOFF_SECONDS: u32 = 60;
/// One that has been made again this often may never fit, and no longer holds up those that need as much.
const MAX_BLOCKING_REPEATS: u32 = 10;
/// How long a request that the autoscaler has not answered holds up younger ones.
const ANSWER_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, PartialEq)]
pub(super) enum Next<'a> {
    Recreate(&'a ProvisioningRequest),
    /// For this long, or until a request changes.
    Wait(Duration),
    Done,
}

/// Whether the request is one that may be made again, as a first part's is. Under GKE's class it would lose its place in a queue.
pub(super) fn may_be_recreated(request: &ProvisioningRequest, now: Timestamp) -> bool {
    marks::parent_label_of(request).is_some_and(|whole| whole == part_of(request))
        && is_upstreams(&request.spec.provisioning_class_name)
        && request.metadata.deletion_timestamp.is_none()
        && Booking::of(request, now) == Booking::Waiting
}

/// `due` has the uids of the requests that were there when room was last freed.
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
    let is_due = |request: &ProvisioningRequest| {
        request
            .metadata
            .uid
            .as_ref()
            .is_some_and(|uid| due.contains(uid))
    };
    queue.truncate(
        queue
            .iter()
            .rposition(|request| is_due(request))
            .map_or(0, |last| last + 1),
    );

    let mut passed: Vec<&ProvisioningRequest> = Vec::new();
    let mut shortest_rest = None::<Duration>;
    for request in queue {
        let age = now.duration_since(request.creation_timestamp().map_or(now, |made| made.0));
        if !is_backing_off(request) {
            if age < ANSWER_TIMEOUT {
                return Next::Wait((ANSWER_TIMEOUT - age).unsigned_abs());
            }
            continue;
        }
        // Where an older one has found no room, or has yet to try, this one is not to.
        if passed.iter().any(|older| needs_as_much(request, older)) {
            continue;
        }
        let repeats = Checkpoint::of(request).repeats;
        if is_due(request) {
            let rest = SignedDuration::from_secs(repeats.min(MAX_BACKOFF_SECONDS).into()) - age;
            if !rest.is_positive() {
                return Next::Recreate(request);
            }
            shortest_rest = shortest_rest.into_iter().chain([rest.unsigned_abs()]).min();
        }
        if repeats < MAX_BLOCKING_REPEATS {
            passed.push(request);
        }
    }
    shortest_rest.map_or(Next::Done, Next::Wait)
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

fn needs_as_much(request: &ProvisioningRequest, other: &ProvisioningRequest) -> bool {
    let has_as_many = |(position, set): (usize, &provreq_api::v1::PodSet)| {
        stored::needs(request, position) == stored::needs(other, position)
            && request
                .spec
                .pod_sets
                .get(position)
                .is_some_and(|own| own.count >= set.count)
    };
    request.spec.provisioning_class_name == other.spec.provisioning_class_name
        && other.spec.pod_sets.iter().enumerate().all(has_as_many)
}
