//! Works out which pods belong to a workload and to its booking, and how many are missing.

use std::collections::HashMap;

use jiff::Timestamp;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;

use super::{
    booking::{Booking, Requests},
    pod::{PodInfo, PodState},
};
use crate::kinds::{
    Demand,
    progress::{Goal, Life},
};

/// Which pods there should be.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    /// A plain number of pods, where nothing else is known about the workload. A pod that has succeeded counts as
    /// running.
    Count(usize),
    /// What the workload wants.
    Workload(&'a Demand),
}

/// Whether a pod is a workload's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    Own,
    /// Something else controls it.
    Foreign,
    /// It has no owner.
    Unknown,
}

/// A workload's pods, with what it wants and what was booked for it.
pub struct PodInventory<'a> {
    /// The pods in any state, oldest first.
    pub(super) pods: Vec<&'a PodInfo>,
    pub(super) expected: Expected<'a>,
    pub(super) requests: &'a Requests,
    pub(super) now: Timestamp,
}

/// How the pods compare with those that are wanted.
#[derive(Clone, Copy)]
pub(super) struct MissingPods {
    /// How many succeeded pods are counted as running.
    pub succeeded_as_running: usize,
    pub missing: usize,
}

impl<'a> Expected<'a> {
    pub(super) fn demand(self) -> Option<&'a Demand> {
        match self {
            Self::Count(_) => None,
            Self::Workload(demand) => Some(demand),
        }
    }
}

impl Ownership {
    pub fn of(pod: &PodInfo, workload: &Demand) -> Self {
        if is_workload(workload, "Pod", &pod.name, pod.uid.as_ref()) {
            return Self::Own;
        }
        let Some(owner) = &pod.owner else {
            return Self::Unknown;
        };
        if is_workload(workload, &owner.kind, &owner.name, Some(&owner.uid))
            || workload.makes_through(owner, &pod.labels)
        {
            Self::Own
        } else {
            Self::Foreign
        }
    }
}

/// Whether the kind, name and uid identify the workload. A manifest has no uid, and then any uid matches.
fn is_workload(workload: &Demand, kind: &str, name: &str, uid: Option<&String>) -> bool {
    kind == workload.kind.name
        && name == workload.name
        && (workload.uid.is_none() || workload.uid.as_ref() == uid)
}

impl<'a> PodInventory<'a> {
    /// Keeps all of `pods` except those that are known to belong to another workload.
    pub fn new(
        pods: impl IntoIterator<Item = &'a PodInfo>,
        expected: Expected<'a>,
        requests: &'a Requests,
        now: Timestamp,
    ) -> Self {
        let mut pod_inventory = Self {
            pods: Vec::new(),
            expected,
            requests,
            now,
        };
        for pod in pods {
            let is_included = match (pod_inventory.ownership(pod), &pod.request) {
                (Ownership::Own, _) | (Ownership::Unknown, None) => true,
                (Ownership::Unknown, Some(request)) => !requests.foreign.contains(request),
                (Ownership::Foreign, _) => false,
            };
            if is_included {
                pod_inventory.pods.push(pod);
            }
        }
        pod_inventory
            .pods
            .sort_by_key(|pod| (pod.created, &pod.name));
        pod_inventory
    }

    pub(super) fn ownership(&self, pod: &PodInfo) -> Ownership {
        self.expected
            .demand()
            .map_or(Ownership::Unknown, |demand| Ownership::of(pod, demand))
    }

    pub(super) fn live(&self) -> impl Iterator<Item = &'a PodInfo> {
        self.pods.iter().copied().filter(|pod| pod.is_live())
    }

    pub(super) fn current(&self) -> Option<(&'a ProvisioningRequest, Booking)> {
        self.requests
            .current()
            .map(|request| (request, Booking::of(request, self.now)))
    }

    /// Returns the live pods that got their node through the current request, or that wait for it.
    pub(super) fn consumers(&self) -> impl Iterator<Item = &'a PodInfo> {
        self.live()
            .filter(|pod| self.names_current(pod) && !self.was_bound_earlier(pod))
    }

    pub(super) fn names_current(&self, pod: &PodInfo) -> bool {
        self.requests
            .current()
            .is_some_and(|request| request.metadata.name == pod.request)
    }

    /// Whether the pod had its node before the current request was made. Its annotation does not tell, since
    /// a request that is made again has the same name.
    pub(super) fn was_bound_earlier(&self, pod: &PodInfo) -> bool {
        let (Some(binding), Some((request, booking))) = (&pod.binding, self.current()) else {
            return false;
        };
        let (Some(bound), Some(asked)) = (binding.since, request.creation_timestamp()) else {
            return false;
        };
        if bound != asked.0 {
            return bound < asked.0;
        }
        // Timestamps have whole seconds, so within one second we compare resource versions instead.
        match (
            resource_version(pod.resource_version.as_deref()),
            resource_version(request.metadata.resource_version.as_deref()),
        ) {
            (Some(of_pod), Some(of_request)) => !booking.is_over() && of_pod < of_request,
            _ => false,
        }
    }

    /// Returns the workload's stage. If the pods show that it has ended and its status lags behind, the pods decide.
    pub(super) fn stage(&self) -> Life {
        let Some(demand) = self.expected.demand() else {
            return Life::Active;
        };
        let (sets, _) = self.count_by_pod_set(demand);
        let is_done = demand
            .sets
            .iter()
            .zip(sets)
            .all(|(set, counts)| set.goal.is_met(&counts.successes()));
        let has_work = demand.sets.iter().any(|set| set.count > 0);
        if demand.stage != Life::Active || !has_work || !is_done || self.live().next().is_some() {
            return demand.stage.clone();
        }
        if demand
            .sets
            .iter()
            .any(|set| matches!(set.goal, Goal::Completions { failed: 1.., .. }))
        {
            return Life::Failed("some of its indexes have failed".into());
        }
        Life::Finished
    }

    /// Compares the pods with those that are expected.
    pub(super) fn missing_pods(&self) -> MissingPods {
        match self.expected {
            Expected::Count(count) => self.missing_from_count(count),
            Expected::Workload(demand) => self.missing_from_workload(demand),
        }
    }

    fn missing_from_count(&self, count: usize) -> MissingPods {
        let gap = count.saturating_sub(self.live().count());
        // A workload that ran before has not resumed until it has pods on the current request.
        let has_resumed = self
            .pods
            .iter()
            .any(|pod| pod.binding.is_some() && !self.was_bound_earlier(pod));
        let succeeded = self
            .pods
            .iter()
            .filter(|pod| pod.state == PodState::Succeeded)
            .count();
        let succeeded_as_running = if has_resumed { succeeded.min(gap) } else { 0 };
        MissingPods {
            succeeded_as_running,
            missing: gap - succeeded_as_running,
        }
    }

    fn missing_from_workload(&self, demand: &Demand) -> MissingPods {
        let (by_set, unassigned) = self.count_by_pod_set(demand);
        let mut missing = 0_usize;
        for (set, counts) in demand.sets.iter().zip(by_set) {
            let wanted = set.goal.wanted(set.count, &counts.successes());
            missing = missing.saturating_add(wanted.saturating_sub(counts.live));
        }
        // A pod whose labels name no pod set may belong to any of them.
        MissingPods {
            succeeded_as_running: 0,
            missing: missing.saturating_sub(unassigned.live),
        }
    }

    /// Counts the pods of each pod set. The second count is of the pods whose labels name no pod set.
    fn count_by_pod_set(&self, demand: &Demand) -> (Vec<ShapeCounts<'a>>, ShapeCounts<'a>) {
        let positions: HashMap<_, _> = demand
            .sets
            .iter()
            .enumerate()
            .map(|(at, set)| (&set.name, at))
            .collect();
        let mut sets = vec![ShapeCounts::default(); demand.sets.len()];
        let mut unassigned = ShapeCounts::default();
        for pod in &self.pods {
            let mut keys = demand
                .kind
                .set_label
                .iter()
                .chain(demand.kind.other_set_labels);
            let position = keys.find_map(|key| {
                let name = pod.labels.get(*key)?.to_lowercase();
                positions.get(&name).copied()
            });
            let counts = match position {
                Some(position) => &mut sets[position],
                None if sets.len() == 1 => &mut sets[0],
                None => &mut unassigned,
            };
            if pod.is_live() {
                counts.live += 1;
            }
            if pod.state == PodState::Succeeded && self.ownership(pod) == Ownership::Own {
                let controller = pod.owner.as_ref().map(|owner| owner.uid.as_str());
                *counts.succeeded.entry(controller).or_default() += 1;
            }
        }
        (sets, unassigned)
    }
}

#[derive(Clone, Default)]
struct ShapeCounts<'a> {
    live: usize,
    /// The number of succeeded pods, by the uid of their controller.
    succeeded: HashMap<Option<&'a str>, usize>,
}

impl ShapeCounts<'_> {
    fn successes(&self) -> Vec<usize> {
        self.succeeded.values().copied().collect()
    }
}

fn resource_version(text: Option<&str>) -> Option<u64> {
    text?.parse().ok()
}
