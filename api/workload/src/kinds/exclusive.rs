//! An operator's rule that keeps each group of pods in a topology domain of its own.

use provreq_api::internal::MAX_POD_SETS;

/// One rule, as it applies to the pods of one set.
#[derive(Clone, Debug)]
pub(crate) struct ExclusivePlacement {
    /// The node label whose values are the domains.
    pub topology: String,
    /// The pod label whose values are the groups.
    pub label: &'static str,
    pub is_across_namespaces: bool,
    /// Whether the pods in no group have the label too, and so are kept out of the groups' domains.
    pub labels_all_pods: bool,
    /// Whether each pod is a group by itself.
    pub are_pods_alone: bool,
    /// The last group first, since a workload grows at its end. It stops at one more than a request can hold.
    pub groups: Vec<ExclusiveGroup>,
}

#[derive(Clone, Debug)]
pub(crate) struct ExclusiveGroup {
    /// Unique within the workload. Another set may have pods in the same group.
    pub name: String,
    /// How many of the set's pods are in it.
    pub pods: i32,
}

/// Collects [`ExclusivePlacement::groups`] from each group's name and number of pods, in the workload's order.
pub(super) fn last_groups(
    groups: impl DoubleEndedIterator<Item = (String, i32)>,
) -> Vec<ExclusiveGroup> {
    let last = groups.rev().take(MAX_POD_SETS + 1);
    last.map(|(name, pods)| ExclusiveGroup { name, pods })
        .collect()
}
