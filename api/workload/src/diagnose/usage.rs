//! Works out who is using a ClusterQueue's quota, from its status and from the other Workloads.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{
    kueue_objects::{ClusterQueue, FlavorQuota, ResourceGroup, condition},
    quota::AdmissionUnit,
};
use crate::inventory::{CLUSTER_QUEUE, Inventory, WORKLOAD, items, members, text};

/// The most ClusterQueues of one cohort that we look at.
const MAX_COHORT_QUEUES: usize = 256;

/// An index of the Workloads and ClusterQueues that were read.
#[derive(Default)]
pub(crate) struct Usage<'a> {
    /// By the name of each ClusterQueue, the Workloads that hold quota in it.
    holders: HashMap<&'a str, Vec<&'a Value>>,
    by_cohort: HashMap<&'a str, Vec<ClusterQueue<'a>>>,
    by_uid: HashMap<&'a str, &'a Value>,
    /// The admitted Workloads whose pods are not all ready.
    unready: Vec<&'a Value>,
}

/// Why a Workload that could fit has no quota.
pub(crate) enum Shortage<'a> {
    /// Other workloads of the same queue are using the quota, or we cannot tell who is.
    InUse,
    /// The Workload would fit in its queue's nominal quota, but other queues of the cohort have borrowed it.
    LentOut {
        /// The borrowing ClusterQueues, of those that were read.
        borrowers: Vec<&'a str>,
        /// Whether its queue's policy is never to take it back.
        is_never_reclaimed: bool,
    },
}

impl<'a> Usage<'a> {
    pub fn new(all: &Inventory<'a>) -> Self {
        let mut usage = Self::default();
        for workload in all.all(WORKLOAD).iter().map(|entry| entry.object) {
            usage
                .by_uid
                .insert(text(&workload["metadata"]["uid"]), workload);
            let Some(queue) = holding_queue(workload) else {
                continue;
            };
            usage.holders.entry(queue).or_default().push(workload);
            if condition(workload, "Admitted", true).is_some()
                && condition(workload, "PodsReady", true).is_none()
            {
                usage.unready.push(workload);
            }
        }
        for queue in all
            .all(CLUSTER_QUEUE)
            .iter()
            .map(|entry| ClusterQueue(entry.object))
        {
            if let Some(cohort) = queue.cohort() {
                usage.by_cohort.entry(cohort).or_default().push(queue);
            }
        }
        usage
    }

    pub fn holders(&self, queue: &str) -> &[&'a Value] {
        self.holders
            .get(queue)
            .map(Vec::as_slice)
            .unwrap_or_default()
    }

    pub fn workload(&self, uid: &str) -> Option<&'a Value> {
        self.by_uid.get(uid).copied()
    }

    pub fn unready(&self) -> &[&'a Value] {
        &self.unready
    }

    /// Finds out who has the quota, for a Workload that Kueue has refused for lack of unused quota.
    pub fn shortage(
        &self,
        all: &Inventory<'a>,
        queue: ClusterQueue<'a>,
        workload: &'a Value,
    ) -> Shortage<'a> {
        let unit = AdmissionUnit::of(all, workload);
        let totals = unit.totals(all);
        let mut free = Vec::new();
        for group in needed_groups(queue, &totals) {
            let flavors = free_flavors(all, queue, group, &unit);
            if flavors.is_empty() {
                return Shortage::InUse;
            }
            free.extend(flavors);
        }
        let Some(cohort) = queue.cohort() else {
            return Shortage::InUse;
        };
        if free.is_empty() {
            return Shortage::InUse;
        }
        // The queue's own workloads leave enough of its quota, so other queues must have borrowed it.
        let peers = self.by_cohort.get(cohort).into_iter().flatten();
        let mut borrowers = Vec::new();
        for peer in peers.take(MAX_COHORT_QUEUES) {
            if peer.name() == queue.name() {
                continue;
            }
            let has_borrowed = free.iter().any(|flavor| {
                totals
                    .keys()
                    .any(|resource| peer.borrows(flavor.name(), resource))
            });
            if has_borrowed {
                borrowers.push(peer.name());
            }
        }
        let policy = text(&queue.0["spec"]["preemption"]["reclaimWithinCohort"]);
        Shortage::LentOut {
            borrowers,
            is_never_reclaimed: matches!(policy, "" | "Never"),
        }
    }
}

/// The ClusterQueue in which a Workload holds quota.
pub fn holding_queue(workload: &Value) -> Option<&str> {
    if condition(workload, "Finished", true).is_some() {
        return None;
    }
    workload["status"]["admission"]["clusterQueue"].as_str()
}

/// The flavors that Kueue has chosen for a Workload, each once.
pub(crate) fn assigned_flavors(workload: &Value) -> Vec<&str> {
    let assignments = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    let flavors = assignments.flat_map(|set| members(&set["flavors"]));
    let mut names: Vec<_> = flavors.map(|(_, flavor)| text(flavor)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Returns a flavor that Kueue chose for the Workload, and another flavor that has enough unused quota now.
pub(crate) fn untried_flavor<'a>(
    all: &Inventory<'a>,
    queue: ClusterQueue<'a>,
    workload: &'a Value,
) -> Option<(&'a str, &'a str)> {
    let assigned = assigned_flavors(workload);
    let unit = AdmissionUnit::of(all, workload);
    queue.groups().find_map(|group| {
        let chosen = group.flavors().find(|it| assigned.contains(&it.name()))?;
        let mut free = free_flavors(all, queue, group, &unit).into_iter();
        let other = free.find(|it| !assigned.contains(&it.name()))?;
        Some((chosen.name(), other.name()))
    })
}

pub(crate) fn needed_groups<'a>(
    queue: ClusterQueue<'a>,
    totals: &BTreeMap<&str, i128>,
) -> Vec<ResourceGroup<'a>> {
    let is_needed = |group: &ResourceGroup| totals.keys().any(|resource| group.covers(resource));
    queue.groups().filter(is_needed).collect()
}

/// Returns the flavors that match the pods and have enough quota that the queue's own workloads are not using.
fn free_flavors<'a>(
    all: &Inventory<'a>,
    queue: ClusterQueue<'a>,
    group: ResourceGroup<'a>,
    unit: &AdmissionUnit,
) -> Vec<FlavorQuota<'a>> {
    let mut totals = unit.totals(all);
    totals.retain(|resource, _| group.covers(resource));
    let mut flavors = unit.flavors_in(all, group);
    flavors.retain(|flavor| {
        totals.iter().all(|(resource, needed)| {
            unused_quota(queue, *flavor, resource).is_some_and(|unused| unused >= *needed)
        })
    });
    flavors
}

fn unused_quota(queue: ClusterQueue, flavor: FlavorQuota, resource: &str) -> Option<i128> {
    let nominal = flavor.nominal(resource)?;
    let reserved = queue.reserved(flavor.name(), resource)?;
    Some(nominal.saturating_sub(reserved))
}
