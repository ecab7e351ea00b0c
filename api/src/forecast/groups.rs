//! Which pod sets need the same nodes.

use std::cmp::Reverse;

use crate::{diagnose::Needs, kueue::PodSet};

/// The names of the sets in each group. Those with the most devices to a pod come first, as the likeliest to be scarce.
///
/// No node is looked at: pods that choose their nodes differently are taken to need different ones.
pub fn node_groups(sets: &[PodSet]) -> Vec<Vec<String>> {
    let mut groups: Vec<(Needs, Vec<String>)> = Vec::new();
    for set in sets {
        let needs = set
            .template
            .spec
            .as_ref()
            .and_then(Needs::of)
            .unwrap_or_default();
        match groups
            .iter_mut()
            .find(|(first, _)| first.has_same_nodes_as(&needs))
        {
            Some((_, names)) => names.push(set.name.clone()),
            None => groups.push((needs, vec![set.name.clone()])),
        }
    }
    groups.sort_by_key(|(needs, _)| {
        Reverse(needs.resources.devices().map(|(_, amount)| amount).max())
    });
    groups.into_iter().map(|(_, names)| names).collect()
}
