//! Finds the first problem that keeps a workload from running, and its stranded pods.

use std::collections::{BTreeMap, HashMap};

use provreq_api::{classes::GKE_QUEUED_PROVISIONING, v1::ProvisioningRequest};

use super::{
    booking::{Requests, pod_count},
    nodes::NodesAndPods,
    pod::{PodInfo, PodState},
    pod_inventory::{Expected, PodInventory},
    problem::Problem,
};
use crate::kinds::{
    Demand,
    progress::{Life, unsigned},
};

/// The label by which GKE ties a queued node to its request.
pub(crate) const GKE_REQUEST_LABEL: &str = "autoscaling.gke.io/provisioning-request";

/// The state of a workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// All pods that it wants are ready.
    Running,
    Finished,
    Stopped(Problem),
}

/// What a workload's pods show. Pods that have failed or are being deleted are not counted.
pub struct Diagnosis<'a> {
    pub state: State,
    pub created: usize,
    pub scheduled: usize,
    pub ready: usize,
    /// How many more pods should exist.
    pub missing: usize,
    /// How many pods are gated, or have not been tried by the scheduler yet.
    pub unseen: usize,
    /// The pod without a node that the problem is about.
    pub(crate) unscheduled: Option<&'a PodInfo>,
    /// The first container problem that was found, with the name of its pod.
    pub trouble: Option<String>,
    /// The pods that will get no new node for as long as they name their request.
    pub stranded: Vec<&'a PodInfo>,
}

impl Diagnosis<'_> {
    /// Diagnoses a workload from its status, for when its pods were not read. Returns `None` if the status has no pod
    /// counts.
    pub fn by_status(demand: &Demand) -> Option<Diagnosis<'static>> {
        static NONE: Requests = Requests::NONE;
        let pod_inventory =
            PodInventory::new([], Expected::Workload(demand), &NONE, jiff::Timestamp::MIN);
        let (live, ready) = match demand.stage {
            Life::Finished | Life::Failed(_) => (0, 0),
            Life::Active | Life::Suspended => {
                let status_counts = demand.status_counts?;
                (status_counts.live, status_counts.ready)
            }
        };
        let missing = pod_inventory.missing_pods().missing.saturating_sub(live);
        let stage = if live > 0 {
            demand.stage.clone()
        } else {
            pod_inventory.stage()
        };
        let state = state(stage, None, missing, live.saturating_sub(ready));
        Some(Diagnosis {
            state,
            created: live.max(ready),
            scheduled: ready,
            ready,
            missing,
            unseen: live.saturating_sub(ready),
            unscheduled: None,
            trouble: None,
            stranded: Vec::new(),
        })
    }
}

fn state(
    stage: Life,
    scheduling_problem: Option<Problem>,
    missing: usize,
    unready: usize,
) -> State {
    match (stage, scheduling_problem) {
        (Life::Finished, _) => State::Finished,
        (Life::Failed(reason), _) => State::Stopped(Problem::WorkloadFailed { reason }),
        (_, Some(problem)) => State::Stopped(problem),
        _ if missing > 0 => State::Stopped(Problem::NotCreated),
        _ if unready > 0 => State::Stopped(Problem::NotReady),
        _ => State::Running,
    }
}

impl<'a> PodInventory<'a> {
    /// Diagnoses the pods. `cluster` has the nodes and pods that were read to explain an [unschedulable
    /// pod](Self::unschedulable_pod), if any.
    pub fn diagnose(&self, cluster: Option<NodesAndPods>) -> Diagnosis<'a> {
        let stage = self.stage();
        let has_ended = matches!(stage, Life::Finished | Life::Failed(_));
        let missing_pods = self.missing_pods();
        let live = self.live().count();
        let ready = self
            .live()
            .filter(|pod| pod.state == PodState::Ready)
            .count();

        let consumer = self.unschedulable_pod();
        let node_problem = match (&consumer, cluster) {
            (Some(consumer), Some(cluster)) => consumer.node_problem(cluster),
            _ => None,
        };
        // No pod of a workload that has ended should be given a node.
        let stranded = if has_ended {
            Vec::new()
        } else {
            self.stranded()
        };

        // The problem is reported for one pod: the one whose cause is the most specific.
        let unscheduled = consumer
            .map(|consumer| consumer.pod)
            .or(stranded.first().copied())
            .or_else(|| self.live().find(|pod| pod.is_refused()))
            .or_else(|| self.live().find(|pod| pod.binding.is_none()));
        let problem = unscheduled.map(|pod| self.problem(pod, node_problem));
        let state = state(stage, problem, missing_pods.missing, live - ready);
        Diagnosis {
            state,
            created: live + missing_pods.succeeded_as_running,
            scheduled: self.live().filter_map(PodInfo::node).count()
                + missing_pods.succeeded_as_running,
            ready: ready + missing_pods.succeeded_as_running,
            missing: if has_ended { 0 } else { missing_pods.missing },
            unseen: self
                .live()
                .filter(|pod| matches!(pod.state, PodState::NotAttempted(_)))
                .count(),
            unscheduled,
            trouble: self.live().find_map(|pod| match &pod.state {
                PodState::Starting(Some(trouble)) => {
                    Some(format!("in the pod {}, {trouble}", pod.name))
                }
                _ => None,
            }),
            stranded,
        }
    }

    fn problem(&self, pod: &PodInfo, node_problem: Option<Problem>) -> Problem {
        let booked = self.requests.current().map_or(0, pod_count);
        let is_outgrown = self.names_current(pod) && self.surplus() > 0;
        if self.is_pinned_to_queued_nodes(pod) {
            Problem::PinnedToQueuedNodes
        } else if pod.is_refused() && is_outgrown {
            Problem::MorePodsThanBooked { booked }
        } else if let Some(problem) = node_problem {
            problem
        } else if self.has_lost_its_booking(pod) {
            Problem::BookingEnded
        } else {
            Problem::NotScheduled
        }
    }

    /// How many more pods name the current request than it is for.
    fn surplus(&self) -> usize {
        let booked = self.requests.current().map_or(0, pod_count);
        self.consumers().count().saturating_sub(booked)
    }

    /// GKE's webhook gives that selector to every pod that names a request and no class.
    fn is_pinned_to_queued_nodes(&self, pod: &PodInfo) -> bool {
        let has_other_class = self
            .requests
            .current()
            .is_some_and(|request| request.spec.provisioning_class_name != GKE_QUEUED_PROVISIONING);
        has_other_class
            && self.names_current(pod)
            && pod.class.is_none()
            && pod.needs.node_selector.contains_key(GKE_REQUEST_LABEL)
    }

    fn has_lost_its_booking(&self, pod: &PodInfo) -> bool {
        pod.is_refused()
            && pod
                .request
                .as_ref()
                .is_some_and(|name| self.requests.is_over(name, self.now))
    }

    fn stranded(&self) -> Vec<&'a PodInfo> {
        let mut stranded: Vec<_> = self
            .live()
            .filter(|pod| self.has_lost_its_booking(pod))
            .collect();
        if let Some((request, booking)) = self.current()
            && !booking.is_over()
        {
            stranded.extend(self.surplus_pods(request));
        }
        stranded
    }

    /// Returns the newest unschedulable pods that exceed the count of a booking which is still active.
    fn surplus_pods(&self, request: &ProvisioningRequest) -> Vec<&'a PodInfo> {
        let consumers: Vec<_> = self.consumers().collect();
        let mut surplus = self.surplus();

        // We cannot map pods to pod sets, so a pod is surplus only if the pods identical to it outnumber the largest set.
        let sets = &request.spec.pod_sets;
        let largest = sets
            .iter()
            .map(|set| unsigned(set.count))
            .max()
            .unwrap_or_default();

        let mut identical = HashMap::<_, usize>::new();
        for pod in &consumers {
            *identical.entry(scheduling_key(pod)).or_default() += 1;
        }
        let mut surplus_pods = Vec::new();
        for pod in consumers.into_iter().rev().filter(|pod| pod.is_refused()) {
            let copies = identical.entry(scheduling_key(pod)).or_default();
            if surplus > 0 && (sets.len() == 1 || *copies > largest) {
                surplus -= 1;
                *copies -= 1;
                surplus_pods.push(pod);
            }
        }
        surplus_pods.reverse();
        surplus_pods
    }
}

/// Two pods count as identical if they have the same resource requests and the same node selector.
fn scheduling_key(pod: &PodInfo) -> (Vec<(&str, i128)>, &BTreeMap<String, String>) {
    (
        pod.needs.resources.nanos().collect(),
        &pod.needs.node_selector,
    )
}
