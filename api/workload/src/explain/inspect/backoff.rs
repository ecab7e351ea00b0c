//! Detects a request that the autoscaler is backing off from, although there is capacity for it now.

use provreq_api::v1::ProvisioningRequest;
use serde::Deserialize;

use super::{evidence::Evidence, query::Query};
use crate::diagnose::{MAX_SEARCHED_NODES, is_backing_off};

/// Returns the nodes whose pods should be listed, if the query names one request that is backing off. Returns `None`
/// if the nodes need not be read.
pub(super) fn nodes_to_search(evidence: &Evidence, query: &Query) -> Option<Vec<String>> {
    let [only] = evidence.select(query)[..] else {
        return None;
    };
    let request = ProvisioningRequest::deserialize(only).ok()?;
    if query.name.is_none() || !is_backing_off(&request) {
        return None;
    }
    let sets = evidence.pod_sets(&request);
    if sets.is_empty() {
        return None;
    }
    let nodes = evidence.nodes().unwrap_or_default();
    let names = nodes
        .iter()
        .filter(|node| node.is_ready)
        .filter(|node| {
            sets.iter()
                .any(|set| node.pods_that_fit(set.needs, &[]) > 0)
        })
        .take(MAX_SEARCHED_NODES)
        .map(|node| node.name.clone());
    Some(names.collect())
}

/// Whether the request is backing off, although no pod uses the room that it needs.
pub(super) fn has_idle_room(evidence: &Evidence, request: &ProvisioningRequest) -> bool {
    let searched_names = &evidence.dump.searched_nodes;
    if searched_names.is_empty() || !is_backing_off(request) {
        return false;
    }
    let sets = evidence.pod_sets(request);
    let nodes = evidence.nodes().unwrap_or_default();
    let searched: Vec<_> = nodes
        .iter()
        .filter(|node| searched_names.contains(&node.name))
        .collect();
    if searched.is_empty() || sets.len() != request.spec.pod_sets.len() {
        return false;
    }
    sets.iter().all(|set| {
        let free: i128 = searched
            .iter()
            .map(|node| node.pods_that_fit(set.needs, evidence.all_pods()) as i128)
            .sum();
        free >= set.count
    })
}
