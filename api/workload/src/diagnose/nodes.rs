//! What became of the nodes that a booking was for.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use provreq_api::{conditions::reasons, v1::ProvisioningRequest};

use super::{
    booking::provisioned,
    census::Census,
    placement::{Room, Suitability},
    pod::{Member, PodState},
    problem::Problem,
};
use crate::plan::needs::Needs;

/// How long the autoscaler by default counts on a node that is yet to become Ready.
const MAX_NODE_PROVISION_TIME: SignedDuration = SignedDuration::from_mins(15);
/// On how many nodes to look for pods that have taken the room. Each takes one call.
pub(crate) const MAX_SEARCHED_NODES: usize = 16;

/// The nodes, and those of any namespace's pods that were looked for on them.
#[derive(Clone, Copy)]
pub struct NodesAndPods<'a> {
    pub nodes: &'a [Room],
    pub pods: &'a [Member],
}

/// A pod that the scheduler refused, which the nodes may explain.
pub struct UnschedulablePod<'c, 'a> {
    census: &'c Census<'a>,
    pub pod: &'a Member,
    request: &'a ProvisioningRequest,
    booked_at: Timestamp,
    has_added_nodes: bool,
    /// Whether the pod came after the booking. Then only nodes that never worked tell anything.
    is_created_after_booking: bool,
}

impl Room {
    /// How many such pods it could take, beside those of `pods` that are on it.
    pub(crate) fn pods_that_fit(&self, needs: &Needs, pods: &[Member]) -> usize {
        let pods: Vec<_> = pods
            .iter()
            .filter(|pod| self.is_used_by(pod))
            .map(|pod| &pod.needs)
            .collect();
        let room = self
            .pod_capacity(needs, &pods)
            .filter(|_| self.suitability(needs) == Suitability::Suits);
        room.map_or(0, |(count, _)| count)
    }

    fn is_used_by(&self, pod: &Member) -> bool {
        pod.node() == Some(&self.name)
            && !matches!(pod.state, PodState::Succeeded | PodState::Failed)
    }
}

impl<'a> Census<'a> {
    /// `None` if the nodes would tell nothing.
    pub fn unschedulable_pod(&self) -> Option<UnschedulablePod<'_, 'a>> {
        let request = self.requests.current()?;
        let booked = provisioned(request)?;
        let pod = self.consumers().find(|pod| pod.is_refused())?;
        Some(UnschedulablePod {
            census: self,
            pod,
            request,
            booked_at: booked.last_transition_time.0,
            has_added_nodes: booked.reason != reasons::CAPACITY_IS_FOUND,
            is_created_after_booking: pod.created >= request.booking_end(),
        })
    }
}

impl UnschedulablePod<'_, '_> {
    /// The nodes on which other pods may have taken booked room, the likeliest first.
    pub fn nodes_to_search<'n>(&self, nodes: &'n [Room]) -> Vec<&'n Room> {
        if self.is_created_after_booking
            || self.suitable_nodes(nodes).any(|node| self.is_booting(node))
        {
            return Vec::new();
        }
        // Where nodes were added, room on an older one may have come free only after the booking.
        let may_be_booked =
            |node: &&Room| node.is_ready && (self.is_new(node) || !self.has_added_nodes);
        let mut candidates: Vec<_> = self.suitable_nodes(nodes).filter(may_be_booked).collect();
        let own_pods = self.pods_per_node();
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
        let missing = |unready| Some(Problem::NodesMissing { unready });
        let booting = self
            .suitable_nodes(cluster.nodes)
            .filter(|node| self.is_booting(node));
        let unready: Vec<_> = booting.map(|node| node.name.clone()).collect();
        if !unready.is_empty() {
            return missing(unready);
        }
        if self.is_created_after_booking {
            return None;
        }

        let pods: HashSet<_> = self
            .census
            .pods
            .iter()
            .map(|pod| (&pod.namespace, &pod.name))
            .collect();
        let is_own = |pod: &Member| pods.contains(&(&pod.namespace, &pod.name));
        let mut searched = self.nodes_to_search(cluster.nodes).into_iter();
        if let Some(taken_by_others) =
            searched.find_map(|node| self.taken_by_others(node, cluster.pods, is_own))
        {
            return Some(taken_by_others);
        }
        // A new node that the scheduler leaves empty shows that more of them would not help.
        let own_pods = self.pods_per_node();
        let mut new = self
            .suitable_nodes(cluster.nodes)
            .filter(|node| self.is_new(node));
        if self.has_added_nodes && new.all(|node| own_pods.contains_key(&*node.name)) {
            return missing(unready);
        }
        None
    }

    fn taken_by_others(
        &self,
        node: &Room,
        pods: &[Member],
        is_own: impl Fn(&Member) -> bool,
    ) -> Option<Problem> {
        let is_newcomer = |pod: &&Member| {
            // The autoscaler has left room for the pods that come with every node.
            let comes_with_it = pod
                .owner
                .as_ref()
                .is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
            let since = pod.binding.as_ref().and_then(|binding| binding.since);
            pod.is_live() && !is_own(pod) && !comes_with_it && since >= Some(self.booked_at)
        };
        let (newcomers, others): (Vec<_>, Vec<_>) = pods
            .iter()
            .filter(|pod| node.is_used_by(pod))
            .partition(is_newcomer);

        let holds_beside = |pods: &[&Member]| {
            let needs: Vec<_> = pods.iter().map(|pod| &pod.needs).collect();
            node.pod_capacity(&self.pod.needs, &needs)
                .map(|(count, _)| count)
        };
        let displaced = holds_beside(&others)?
            .saturating_sub(holds_beside(&[&others[..], &newcomers].concat())?);
        let by = newcomers
            .iter()
            .map(|pod| format!("{}/{}", pod.namespace, pod.name))
            .collect();
        (displaced > 0).then(|| Problem::NodesTaken {
            node: node.name.clone(),
            by,
        })
    }

    fn suitable_nodes<'n>(&self, nodes: &'n [Room]) -> impl Iterator<Item = &'n Room> {
        nodes
            .iter()
            .filter(|node| node.suitability(&self.pod.needs) == Suitability::Suits)
    }

    fn is_new(&self, node: &Room) -> bool {
        node.joined >= self.requested_at()
    }

    /// Whether the node is not Ready, and new enough for the autoscaler to have counted on it for the request.
    fn is_booting(&self, node: &Room) -> bool {
        let times = self.requested_at().zip(node.joined);
        let is_given_up = self.is_created_after_booking && node.is_unreachable;
        !node.is_ready
            && !is_given_up
            && times.is_some_and(|(asked, joined)| {
                asked.duration_since(joined) < MAX_NODE_PROVISION_TIME
            })
    }

    fn requested_at(&self) -> Option<Timestamp> {
        self.request.creation_timestamp().map(|time| time.0)
    }

    fn pods_per_node(&self) -> HashMap<&str, usize> {
        let mut counts = HashMap::new();
        for node in self.census.live().filter_map(Member::node) {
            *counts.entry(node).or_default() += 1;
        }
        counts
    }
}
