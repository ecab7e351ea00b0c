//! A request that sleeps through the autoscaler's backoff, although there is room for it by now.

use provreq_api::v1::ProvisioningRequest;
use serde::Deserialize;

use super::{evidence::Evidence, query::Query};
use crate::diagnose::{MAX_SEARCHED_NODES, Room, is_backing_off};

/// The nodes whose pods would show it, if the query is for one such request. `None` if the nodes need not be read.
pub(super) fn nodes_to_search(evidence: &Evidence, query: &Query) -> Option<Vec<String>> {
    let [only] = evidence.select(query)[..] else {
        return None;
    };
    let request = ProvisioningRequest::deserialize(only)
        .ok()
        .filter(is_backing_off)?;
    let sets = evidence.pod_sets(&request);
    let suits = |node: &&Room| {
        node.is_ready
            && sets
                .iter()
                .any(|set| node.pods_that_fit(set.needs, &[]) > 0)
    };
    let nodes = evidence.nodes().unwrap_or_default().iter().filter(suits);
    (query.name.is_some() && !sets.is_empty()).then(|| {
        nodes
            .take(MAX_SEARCHED_NODES)
            .map(|node| node.name.clone())
            .collect()
    })
}

/// Whether the request is backing off, although no pod uses the room that it needs.
pub(super) fn has_idle_room(evidence: &Evidence, request: &ProvisioningRequest) -> bool {
    if evidence.dump.searched_nodes.is_empty() {
        return false;
    }
    let sets = evidence.pod_sets(request);
    let searched = evidence
        .nodes()
        .unwrap_or_default()
        .iter()
        .filter(|node| evidence.dump.searched_nodes.contains(&node.name));
    let searched: Vec<_> = searched.collect();
    let fits = |set: &super::evidence::PodSet| {
        let room = searched
            .iter()
            .map(|node| node.pods_that_fit(set.needs, evidence.members()) as i128);
        room.sum::<i128>() >= set.count
    };
    let has_room = sets.len() == request.spec.pod_sets.len() && sets.iter().all(fits);
    is_backing_off(request) && has_room && !searched.is_empty()
}
