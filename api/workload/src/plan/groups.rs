//! Which pod sets share a request.
//!
//! One scale-up uses one node group. No node is looked at, so sets share a request only if their own specs show that
//! one group serves them all.

use std::cmp::Reverse;

use provreq_api::{
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, GKE_QUEUED_PROVISIONING},
    internal::Amounts,
};

use crate::{kinds::PodSet, plan::needs::Needs};

/// Partitions the sets by the node group that they can share, and returns their positions.
///
/// The sets with the most devices per pod come first, since their nodes are the likeliest to be scarce. Under a class
/// that adds no nodes, or one that we do not know, all sets stay together.
pub(crate) fn node_groups(class: &str, sets: &[&Needs]) -> Vec<Vec<usize>> {
    if sets.is_empty() {
        return Vec::new();
    }
    let mut positions: Vec<_> = (0..sets.len()).collect();
    if !uses_one_group(class) {
        return vec![positions];
    }
    positions.sort_by_key(|&position| Reverse(most_devices(sets[position])));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for position in positions {
        match groups
            .iter_mut()
            .find(|group| can_join(sets, group, position))
        {
            Some(group) => group.push(position),
            None => groups.push(vec![position]),
        }
    }
    for group in &mut groups {
        group.sort_unstable();
    }
    groups
}

/// The largest amount that a pod needs of any one device. `None` if it needs no device.
fn most_devices(needs: &Needs) -> Option<i128> {
    needs.resources.devices().map(|(_, amount)| amount).max()
}

fn has_devices(needs: &Needs) -> bool {
    most_devices(needs).is_some()
}

/// Sets can share a node group if one of them is the strictest, so that its nodes suit all the others.
fn can_join(sets: &[&Needs], group: &[usize], candidate: usize) -> bool {
    let mut members: Vec<_> = group.iter().map(|&position| sets[position]).collect();
    members.push(sets[candidate]);
    members.iter().any(|strictest| {
        members
            .iter()
            .all(|member| member.may_go_wherever(strictest))
    })
}

/// The names of the sets in each request.
///
/// If some sets need devices, a set that needs none is left out, unless it selects their node group or
/// `must_be_booked`. Its pods trigger an ordinary scale-up, and admission often keeps them off the devices' nodes.
pub fn requests_for(
    class: &str,
    sets: &[PodSet],
    must_be_booked: impl Fn(&str) -> bool,
) -> Vec<Vec<String>> {
    let needs: Vec<_> = sets.iter().map(Needs::of_set).collect();
    let may_leave_out = uses_one_group(class) && needs.iter().any(has_devices);

    let mut requests = Vec::new();
    for group in node_groups(class, &needs.iter().collect::<Vec<_>>()) {
        let group_has_devices = group.iter().any(|&position| has_devices(&needs[position]));
        let mut names = Vec::new();
        for position in group {
            let name = &sets[position].name;
            let needs = &needs[position];
            if !may_leave_out
                || has_devices(needs)
                || (group_has_devices && needs.selects_a_group())
                || must_be_booked(name)
            {
                names.push(name.clone());
            }
        }
        if !names.is_empty() {
            requests.push(names);
        }
    }
    requests
}

/// Whether a request of this class gets all of its nodes from one node group.
pub(super) fn uses_one_group(class: &str) -> bool {
    matches!(class, BEST_EFFORT_ATOMIC_SCALE_UP | GKE_QUEUED_PROVISIONING)
}
