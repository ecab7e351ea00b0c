//! Uses the nodes to explain why a pod is unschedulable although its request is provisioned.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use provreq_api::{conditions::reasons, v1::ProvisioningRequest};

use super::{
    booking::provisioned,
    placement::{NodeInfo, Suitability},
    pod::{PodInfo, PodState},
    pod_inventory::PodInventory,
    problem::Problem,
};
use crate::plan::needs::Needs;

/// How long the autoscaler by default counts on a node that is yet to become Ready.
const MAX_NODE_PROVISION_TIME: SignedDuration = SignedDuration::from_mins(15);
/// The most nodes on which we look for pods that took the booked capacity. Each node costs one API call.
pub(crate) const MAX_SEARCHED_NODES: usize = 16;

/// The cluster's nodes, and the pods of any namespace that were listed on them.
#[derive(Clone, Copy)]
pub struct NodesAndPods<'a> {
    pub nodes: &'a [NodeInfo],
    pub pods: &'a [PodInfo],
}

/// An unschedulable pod whose request is provisioned.
pub struct UnschedulablePod<'c, 'a> {
    pod_inventory: &'c PodInventory<'a>,
    pub pod: &'a PodInfo,
    request: &'a ProvisioningRequest,
    booked_at: Timestamp,
    has_added_nodes: bool,
    /// Whether the pod was created after the booking ended. If so, only nodes that never became Ready can explain
    /// anything.
    is_created_after_booking: bool,
}

impl NodeInfo {
    /// Returns how many pods with these needs fit on the node, beside those of `pods` that are bound to it.
    pub(crate) fn pods_that_fit(&self, needs: &Needs, pods: &[PodInfo]) -> usize {
        if self.suitability(needs) != Suitability::Suits {
            return 0;
        }
        let on_node: Vec<_> = pods
            .iter()
            .filter(|pod| self.is_used_by(pod))
            .map(|pod| &pod.needs)
            .collect();
        self.pod_capacity(needs, &on_node)
            .map_or(0, |capacity| capacity.pods)
    }

    fn is_used_by(&self, pod: &PodInfo) -> bool {
        pod.node() == Some(&self.name)
            && !matches!(pod.state, PodState::Succeeded | PodState::Failed)
    }
}

impl<'a> PodInventory<'a> {
    /// Returns the oldest unschedulable pod of a provisioned request. If there is none, the nodes need not be read.
    pub fn unschedulable_pod(&self) -> Option<UnschedulablePod<'_, 'a>> {
        let request = self.requests.current()?;
        let booked = provisioned(request)?;
        let pod = self.consumers().find(|pod| pod.is_refused())?;
        Some(UnschedulablePod {
            pod_inventory: self,
            pod,
            request,
            booked_at: booked.last_transition_time.0,
            has_added_nodes: booked.reason != reasons::CAPACITY_IS_FOUND,
            is_created_after_booking: pod.created >= request.booking_end(),
        })
    }
}

impl UnschedulablePod<'_, '_> {
    /// Returns the nodes on which other pods may have taken the booked capacity, the most likely first.
    pub fn nodes_to_search<'n>(&self, nodes: &'n [NodeInfo]) -> Vec<&'n NodeInfo> {
        if self.is_created_after_booking
            || self.suitable_nodes(nodes).any(|node| self.is_booting(node))
        {
            return Vec::new();
        }
        // Where nodes were added, room on an older one may have come free only after the booking.
        let may_be_booked =
            |node: &&NodeInfo| node.is_ready && (self.is_new(node) || !self.has_added_nodes);
        let mut candidates: Vec<_> = self.suitable_nodes(nodes).filter(may_be_booked).collect();
        let own_pods = self.pods_per_node();
        // New nodes come first, then those with the fewest of our pods, then the youngest.
        candidates.sort_by_key(|node| {
            (
                !self.is_new(node),
                own_pods.get(&*node.name),
                Reverse(node.joined),
            )
        });
        candidates.truncate(MAX_SEARCHED_NODES);
        candidates
    }

    pub(super) fn node_problem(&self, cluster: NodesAndPods) -> Option<Problem> {
        let booting = self
            .suitable_nodes(cluster.nodes)
            .filter(|node| self.is_booting(node));
        let unready: Vec<_> = booting.map(|node| node.name.clone()).collect();
        if !unready.is_empty() {
            return Some(Problem::NodesMissing { unready });
        }
        if self.is_created_after_booking {
            return None;
        }

        let own_names: HashSet<_> = self
            .pod_inventory
            .pods
            .iter()
            .map(|pod| (&pod.namespace, &pod.name))
            .collect();
        for node in self.nodes_to_search(cluster.nodes) {
            if let Some(problem) = self.taken_by_others(node, cluster.pods, &own_names) {
                return Some(problem);
            }
        }
        let new: Vec<_> = self
            .suitable_nodes(cluster.nodes)
            .filter(|node| self.is_new(node))
            .collect();
        // The autoscaler may say CapacityIsFound of nodes that it has just added for this request.
        let is_on_new_nodes = self.has_added_nodes || !new.is_empty();
        // A new node that the scheduler leaves empty shows that more of them would not help.
        let own_pods = self.pods_per_node();
        if is_on_new_nodes && new.iter().all(|node| own_pods.contains_key(&*node.name)) {
            return Some(Problem::NodesMissing { unready });
        }
        None
    }

    /// Checks whether other workloads' pods, scheduled since the booking, keep our pod off the node.
    fn taken_by_others(
        &self,
        node: &NodeInfo,
        pods: &[PodInfo],
        own_names: &HashSet<(&String, &String)>,
    ) -> Option<Problem> {
        let mut newcomers = Vec::new();
        let mut needs_of_others = Vec::new();
        for pod in pods.iter().filter(|pod| node.is_used_by(pod)) {
            let is_own = own_names.contains(&(&pod.namespace, &pod.name));
            // The autoscaler has left room for DaemonSet pods and static pods.
            let comes_with_node = pod
                .owner
                .as_ref()
                .is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
            let bound_at = pod.binding.as_ref().and_then(|binding| binding.since);
            if pod.is_live() && !is_own && !comes_with_node && bound_at >= Some(self.booked_at) {
                newcomers.push(pod);
            } else {
                needs_of_others.push(&pod.needs);
            }
        }

        let before = node.pod_capacity(&self.pod.needs, &needs_of_others)?;
        needs_of_others.extend(newcomers.iter().map(|pod| &pod.needs));
        let after = node.pod_capacity(&self.pod.needs, &needs_of_others)?;
        if after.pods >= before.pods {
            return None;
        }
        Some(Problem::NodesTaken {
            node: node.name.clone(),
            by: newcomers
                .iter()
                .map(|pod| format!("{}/{}", pod.namespace, pod.name))
                .collect(),
        })
    }

    fn suitable_nodes<'n>(&self, nodes: &'n [NodeInfo]) -> impl Iterator<Item = &'n NodeInfo> {
        nodes
            .iter()
            .filter(|node| node.suitability(&self.pod.needs) == Suitability::Suits)
    }

    fn is_new(&self, node: &NodeInfo) -> bool {
        node.joined >= self.requested_at()
    }

    /// Whether the node is not Ready, and new enough for the autoscaler to have counted on it for the request.
    fn is_booting(&self, node: &NodeInfo) -> bool {
        if node.is_ready || (self.is_created_after_booking && node.is_unreachable) {
            return false;
        }
        let (Some(requested_at), Some(joined)) = (self.requested_at(), node.joined) else {
            return false;
        };
        requested_at.duration_since(joined) < MAX_NODE_PROVISION_TIME
    }

    fn requested_at(&self) -> Option<Timestamp> {
        self.request.creation_timestamp().map(|time| time.0)
    }

    fn pods_per_node(&self) -> HashMap<&str, usize> {
        let mut counts = HashMap::new();
        for node in self.pod_inventory.live().filter_map(PodInfo::node) {
            *counts.entry(node).or_default() += 1;
        }
        counts
    }
}
