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

/// The positions of the sets that share each node group. Those with the most devices to a pod come first, as the
/// likeliest to be scarce.
///
/// A class that adds no nodes, or of which nothing is known, has all in one.
pub(crate) fn node_groups(class: &str, sets: &[&Needs]) -> Vec<Vec<usize>> {
    let mut positions: Vec<_> = (0..sets.len()).collect();
    if !uses_one_group(class) {
        return Vec::from_iter((!sets.is_empty()).then_some(positions));
    }
    positions.sort_by_key(|position| {
        Reverse(
            sets[*position]
                .resources
                .devices()
                .map(|(_, amount)| amount)
                .max(),
        )
    });
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for position in positions {
        let can_join = |group: &&mut Vec<usize>| {
            let members: Vec<_> = group
                .iter()
                .chain([&position])
                .map(|member| sets[*member])
                .collect();
            members.iter().any(|strictest| {
                members
                    .iter()
                    .all(|member| member.may_go_wherever(strictest))
            })
        };
        match groups.iter_mut().find(can_join) {
            Some(group) => group.push(position),
            None => groups.push(vec![position]),
        }
    }
    for group in &mut groups {
        group.sort_unstable();
    }
    groups
}

/// The names of the sets in each request.
///
/// Beside sets with devices, one without any is left out unless it selects their group or `must_be_booked`. As an
/// ordinary pod it triggers its own scale-up, and admission often lets only the others onto the devices' nodes.
pub fn requests_for(
    class: &str,
    sets: &[PodSet],
    must_be_booked: impl Fn(&str) -> bool,
) -> Vec<Vec<String>> {
    let needs: Vec<_> = sets
        .iter()
        .map(|set| {
            set.template
                .spec
                .as_ref()
                .and_then(Needs::of)
                .unwrap_or_default()
        })
        .collect();
    let has_devices = |position: &usize| needs[*position].resources.devices().next().is_some();
    let leaves_out =
        uses_one_group(class) && (0..sets.len()).any(|position| has_devices(&position));

    let mut requests = Vec::new();
    for group in node_groups(class, &needs.iter().collect::<Vec<_>>()) {
        let is_scarce = group.iter().any(has_devices);
        let is_booked = |position: &usize| {
            !leaves_out
                || has_devices(position)
                || (is_scarce && needs[*position].selects_a_group())
                || must_be_booked(&sets[*position].name)
        };
        let names: Vec<_> = group
            .iter()
            .copied()
            .filter(is_booked)
            .map(|position| sets[position].name.clone())
            .collect();
        if !names.is_empty() {
            requests.push(names);
        }
    }
    requests
}

pub(super) fn uses_one_group(class: &str) -> bool {
    matches!(class, BEST_EFFORT_ATOMIC_SCALE_UP | GKE_QUEUED_PROVISIONING)
}
