//! Whether pods need more than was booked for them.

use std::collections::HashSet;

use provreq_api::{internal::Amounts, resources::Resources};

/// A number of pods that have the same resource requests.
pub struct Group {
    pub count: usize,
    pub each: Resources,
}

/// The way in which pods exceed a booking. Amounts are in billionths of a unit.
pub enum Excess<'a> {
    /// One pod is larger than any that was booked.
    LargerPod {
        resource: &'a str,
        needed: i128,
        booked: i128,
    },
    MoreInAll {
        resource: &'a str,
        needed: i128,
        booked: i128,
    },
    /// There are more pods than were booked, and no resource could be compared.
    MorePods { needed: usize, booked: usize },
}

/// Returns the index of the first group in `needed` that exceeds the booking, and how it does. One large booked pod
/// may stand for several small ones, so we compare sums and not counts.
pub fn excess<'a>(needed: &'a [Group], booked: &[Group]) -> Option<(usize, Excess<'a>)> {
    let mut compared = HashSet::new();
    for (index, group) in needed
        .iter()
        .enumerate()
        .filter(|(_, group)| group.count > 0)
    {
        for (resource, per_pod) in group.each.nanos() {
            let largest = booked
                .iter()
                .filter_map(|group| group.each.amount(resource))
                .max()
                .unwrap_or(0);
            // A template that names only its GPUs still gets nodes with CPUs and memory.
            if largest == 0 && !resource.contains('/') {
                continue;
            }
            if per_pod > largest {
                return Some((
                    index,
                    Excess::LargerPod {
                        resource,
                        needed: per_pod,
                        booked: largest,
                    },
                ));
            }
            if !compared.insert(resource) {
                continue;
            }
            let needed = total(needed, resource);
            let booked = total(booked, resource);
            if needed > booked {
                return Some((
                    index,
                    Excess::MoreInAll {
                        resource,
                        needed,
                        booked,
                    },
                ));
            }
        }
    }
    let needed = pod_count(needed);
    let booked = pod_count(booked);
    if compared.is_empty() && needed > booked {
        return Some((0, Excess::MorePods { needed, booked }));
    }
    None
}

fn total(groups: &[Group], resource: &str) -> i128 {
    let mut total = 0_i128;
    for group in groups {
        let each = group.each.amount(resource).unwrap_or(0);
        total = total.saturating_add(each.saturating_mul(group.count as i128));
    }
    total
}

fn pod_count(groups: &[Group]) -> usize {
    groups
        .iter()
        .map(|group| group.count)
        .fold(0, usize::saturating_add)
}
