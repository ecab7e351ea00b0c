//! Whether pods have outgrown what was booked for them.

use std::collections::HashSet;

use provreq_api::{internal::Amounts, resources::Resources};

/// So many pods, each with these requests.
pub struct Group {
    pub count: usize,
    pub each: Resources,
}

/// How pods are too much. Amounts are in billionths.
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
    /// There are more of them, and no resource could be compared.
    MorePods { needed: usize, booked: usize },
}

/// Which of `needed` is too much, and how. One large pod may stand for several small ones, so sums are compared.
pub fn excess<'a>(needed: &'a [Group], booked: &[Group]) -> Option<(usize, Excess<'a>)> {
    let mut compared = HashSet::new();
    for (index, group) in needed
        .iter()
        .enumerate()
        .filter(|(_, group)| group.count > 0)
    {
        for (resource, one) in group.each.nanos() {
            let largest = booked
                .iter()
                .filter_map(|group| group.each.amount(resource))
                .max()
                .unwrap_or(0);
            // A template that names only its GPUs still gets nodes with CPUs and memory.
            if largest == 0 && !resource.contains('/') {
                continue;
            }
            if one > largest {
                return Some((
                    index,
                    Excess::LargerPod {
                        resource,
                        needed: one,
                        booked: largest,
                    },
                ));
            }
            if !compared.insert(resource) {
                continue;
            }
            let [needed, booked] = [needed, booked].map(|groups| total(groups, resource));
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
    let pods = |groups: &[Group]| {
        groups
            .iter()
            .map(|group| group.count)
            .fold(0, usize::saturating_add)
    };
    let [needed, booked] = [needed, booked].map(pods);
    (compared.is_empty() && needed > booked).then_some((0, Excess::MorePods { needed, booked }))
}

fn total(groups: &[Group], resource: &str) -> i128 {
    let of = |group: &Group| {
        group
            .each
            .amount(resource)
            .unwrap_or(0)
            .saturating_mul(group.count as i128)
    };
    groups.iter().map(of).fold(0, i128::saturating_add)
}
