//! From pods, and what is known of their request and nodes, to what holds them up. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod, PodCondition};
use kube::ResourceExt;
use provreq_api::{
    annotations,
    conditions::{self, Phase, reasons},
    v1::ProvisioningRequest,
};

use super::{Obstacle, PodReport, nodes, total};

/// A workload's pods, by how far they have come.
#[derive(Default)]
pub(super) struct Census<'a> {
    wanted: usize,
    succeeded: usize,
    ready: usize,
    /// Those that have neither ended nor been deleted.
    live: usize,
    unscheduled: Vec<&'a Pod>,
    /// Those for which the scheduler has found no node, oldest first.
    pub unschedulable: Vec<&'a Pod>,
    /// How many live pods each node has.
    pub per_node: BTreeMap<&'a str, usize>,
    /// The uids of all, in whatever state.
    pub uids: BTreeSet<&'a str>,
}

/// What has been read about pods that cannot be scheduled.
pub(super) struct Evidence {
    /// The request of the current attempt.
    pub request: Option<ProvisioningRequest>,
    /// Those of the requests in the pods' annotations that are, or were, this provision's.
    pub our_requests: BTreeSet<String>,
    /// How many of the workload's pods need no capacity.
    pub unbooked: usize,
    /// The nodes that the sample pod selects. `None` if they may not be listed.
    pub nodes: Option<Vec<Node>>,
    /// A [`Obstacle::NodesTaken`], if one was found.
    pub taken: Option<Obstacle>,
    pub now: Timestamp,
}

impl<'a> Census<'a> {
    pub fn of(pods: impl IntoIterator<Item = &'a Pod>, wanted: usize) -> Self {
        let mut census = Self { wanted, ..Self::default() };
        for pod in pods {
            census.uids.extend(pod.metadata.uid.as_deref());
            if phase(pod) == "Succeeded" {
                census.succeeded += 1;
            } else if phase(pod) != "Failed" && pod.metadata.deletion_timestamp.is_none() {
                census.count_live(pod);
            }
        }
        census.unschedulable.sort_by_key(|pod| (pod.creation_timestamp(), &pod.metadata.name));
        census
    }

    fn count_live(&mut self, pod: &'a Pod) {
        self.live += 1;
        if let Some(node) = node_name(pod) {
            *self.per_node.entry(node).or_default() += 1;
            self.ready += usize::from(condition(pod, "Ready").is_some_and(|ready| ready.status == "True"));
            return;
        }
        self.unscheduled.push(pod);
        if condition(pod, "PodScheduled").and_then(|found| found.reason.as_deref()) == Some("Unschedulable") {
            self.unschedulable.push(pod);
        }
    }

    /// What the pods alone show.
    pub fn report(&self) -> PodReport {
        let created = self.live + self.succeeded;
        let obstacle = if let Some(pod) = self.unschedulable.iter().chain(&self.unscheduled).next() {
            Some(not_scheduled(pod))
        } else if created < self.wanted {
            Some(Obstacle::NotCreated)
        } else if self.ready < self.live {
            Some(Obstacle::NotReady)
        } else {
            None
        };
        PodReport {
            wanted: self.wanted,
            created,
            scheduled: created - self.unscheduled.len(),
            ready: self.ready + self.succeeded,
            obstacle,
            stranded: Vec::new(),
            rescued: Vec::new(),
        }
    }

    /// Why the sample cannot be scheduled, and the names of the pods that are stranded.
    pub fn diagnose(&self, sample: &Pod, evidence: &Evidence) -> (Option<Obstacle>, Vec<String>) {
        let (ours, others): (Vec<&Pod>, Vec<&Pod>) =
            self.unschedulable.iter().partition(|pod| evidence.is_consumer(pod));
        let (mut booked, mut stranded): (Vec<&Pod>, Vec<&Pod>) =
            ours.into_iter().partition(|pod| evidence.has_booking(pod));
        let obstacle = self.obstacle(sample, evidence);
        // Pods without the annotation get their own nodes, and the rest are left the booked ones.
        let excess = match obstacle {
            Obstacle::NodesTaken { .. } => booked.len(),
            _ => self.excess(evidence).saturating_sub(others.len()),
        };
        stranded.extend(booked.split_off(booked.len().saturating_sub(excess)));
        (Some(obstacle), stranded.into_iter().map(ResourceExt::name_any).collect())
    }

    fn obstacle(&self, sample: &Pod, evidence: &Evidence) -> Obstacle {
        let has_lost_its_booking = evidence.is_consumer(sample) && !evidence.has_booking(sample);
        let otherwise = || if has_lost_its_booking { Obstacle::BookingEnded } else { not_scheduled(sample) };
        let Some(request) = &evidence.request else { return otherwise() };
        if self.excess(evidence) > 0 {
            return Obstacle::MorePodsThanBooked { booked: booked(request) };
        }
        if !is_concerned_by_the_nodes(sample, request) {
            return otherwise();
        }
        let Some(selected) = &evidence.nodes else { return otherwise() };
        let unready = selected.iter().filter(|node| nodes::is_booting(node, request));
        let unready: Vec<_> = unready.map(ResourceExt::name_any).collect();
        if !unready.is_empty() {
            return Obstacle::NodesMissing { unready };
        }
        if let Some(taken) = &evidence.taken {
            return taken.clone();
        }
        // A new node that the scheduler leaves empty shows that more of them would not help.
        let mut new =
            selected.iter().filter(|node| node.creation_timestamp() >= request.creation_timestamp());
        if has_added_nodes(request) && new.all(|node| self.per_node.contains_key(node.name_any().as_str())) {
            return Obstacle::NodesMissing { unready };
        }
        otherwise()
    }

    fn excess(&self, evidence: &Evidence) -> usize {
        let Some(request) = &evidence.request else { return 0 };
        self.live.saturating_sub(booked(request)).saturating_sub(evidence.unbooked)
    }
}

impl Evidence {
    fn is_consumer(&self, pod: &Pod) -> bool {
        annotations::request(pod).is_some_and(|name| self.our_requests.contains(name))
    }

    /// Whether the request that the pod names is booked, or may yet be.
    fn has_booking(&self, pod: &Pod) -> bool {
        let Some(request) = &self.request else { return false };
        let has_ended =
            matches!(request.phase().phase, Phase::Failed | Phase::CapacityRevoked | Phase::BookingExpired)
                || request.booking_end().is_some_and(|end| end <= self.now);
        !has_ended && annotations::request(pod) == request.metadata.name.as_deref()
    }
}

/// Whether the pod was there during the request's booking. What became of the nodes says nothing of a later one.
pub(super) fn is_concerned_by_the_nodes(pod: &Pod, request: &ProvisioningRequest) -> bool {
    let created = pod.creation_timestamp().map(|time| time.0);
    request.booking_end().is_some_and(|end| created < Some(end))
}

fn has_added_nodes(request: &ProvisioningRequest) -> bool {
    conditions::find(request.conditions(), conditions::PROVISIONED)
        .is_some_and(|provisioned| provisioned.reason != reasons::CAPACITY_IS_FOUND)
}

fn booked(request: &ProvisioningRequest) -> usize {
    total(request.spec.pod_sets.iter().map(|set| set.count))
}

fn not_scheduled(pod: &Pod) -> Obstacle {
    let message = condition(pod, "PodScheduled").and_then(|found| found.message.clone());
    Obstacle::NotScheduled { message: message.unwrap_or_default() }
}

pub(super) fn node_name(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref().filter(|name| !name.is_empty())
}

pub(super) fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

pub(super) fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|found| found.type_ == type_)
}
