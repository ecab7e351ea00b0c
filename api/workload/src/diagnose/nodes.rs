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
const LONGEST_BOOT: SignedDuration = SignedDuration::from_mins(15);
/// On how many nodes to look for pods that have taken the room. Each takes one call.
pub(crate) const SEARCHED_NODES: usize = 16;

/// The nodes, and those of any namespace's pods that were looked for on them.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub nodes: &'a [Room],
    pub residents: &'a [Member],
}

/// A pod that the scheduler refused, which the nodes may explain.
pub struct Inquiry<'c, 'a> {
    census: &'c Census<'a>,
    pub pod: &'a Member,
    request: &'a ProvisioningRequest,
    booked_at: Timestamp,
    has_added_nodes: bool,
    /// Whether the pod came after the booking. Then only nodes that never worked tell anything.
    is_late: bool,
}

impl Room {
    /// How many such pods it could take, beside those of `pods` that are on it.
    pub(crate) fn has_room_for(&self, needs: &Needs, pods: &[Member]) -> usize {
        let residents: Vec<_> = pods
            .iter()
            .filter(|pod| self.is_used_by(pod))
            .map(|pod| &pod.needs)
            .collect();
        let room = self
            .holds(needs, &residents)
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
    pub fn inquiry(&self) -> Option<Inquiry<'_, 'a>> {
        let request = self.requests.current()?;
        let booked = provisioned(request)?;
        let pod = self.consumers().find(|pod| pod.is_refused())?;
        Some(Inquiry {
            census: self,
            pod,
            request,
            booked_at: booked.last_transition_time.0,
            has_added_nodes: booked.reason != reasons::CAPACITY_IS_FOUND,
            is_late: pod.created >= request.booking_end(),
        })
    }
}

impl Inquiry<'_, '_> {
    /// The nodes on which other pods may have taken booked room, the likeliest first.
    pub fn nodes_to_search<'n>(&self, nodes: &'n [Room]) -> Vec<&'n Room> {
        if self.is_late || self.usable(nodes).any(|node| self.is_booting(node)) {
            return Vec::new();
        }
        // Where nodes were added, room on an older one may have come free only after the booking.
        let may_be_booked =
            |node: &&Room| node.is_ready && (self.is_new(node) || !self.has_added_nodes);
        let mut candidates: Vec<_> = self.usable(nodes).filter(may_be_booked).collect();
        let ours = self.pods_per_node();
        candidates.sort_by_key(|node| {
            (
                !self.is_new(node),
                ours.get(&*node.name),
                Reverse(node.joined),
            )
        });
        candidates.truncate(SEARCHED_NODES);
        candidates
    }

    pub(super) fn finding(&self, site: Site) -> Option<Problem> {
        let missing = |unready| Some(Problem::NodesMissing { unready });
        let booting = self.usable(site.nodes).filter(|node| self.is_booting(node));
        let unready: Vec<_> = booting.map(|node| node.name.clone()).collect();
        if !unready.is_empty() {
            return missing(unready);
        }
        if self.is_late {
            return None;
        }

        let members: HashSet<_> = self
            .census
            .members
            .iter()
            .map(|pod| (&pod.namespace, &pod.name))
            .collect();
        let is_member = |pod: &Member| members.contains(&(&pod.namespace, &pod.name));
        let mut searched = self.nodes_to_search(site.nodes).into_iter();
        if let Some(taken) = searched.find_map(|node| self.taken(node, site.residents, is_member)) {
            return Some(taken);
        }
        // A new node that the scheduler leaves empty shows that more of them would not help.
        let ours = self.pods_per_node();
        let mut new = self.usable(site.nodes).filter(|node| self.is_new(node));
        if self.has_added_nodes && new.all(|node| ours.contains_key(&*node.name)) {
            return missing(unready);
        }
        None
    }

    fn taken(
        &self,
        node: &Room,
        residents: &[Member],
        is_member: impl Fn(&Member) -> bool,
    ) -> Option<Problem> {
        let is_newcomer = |pod: &&Member| {
            // The autoscaler has left room for the pods that come with every node.
            let comes_with_it = pod
                .owner
                .as_ref()
                .is_some_and(|owner| matches!(&*owner.kind, "DaemonSet" | "Node"));
            let since = pod.binding.as_ref().and_then(|binding| binding.since);
            pod.is_live() && !is_member(pod) && !comes_with_it && since >= Some(self.booked_at)
        };
        let (newcomers, others): (Vec<_>, Vec<_>) = residents
            .iter()
            .filter(|pod| node.is_used_by(pod))
            .partition(is_newcomer);

        let holds_beside = |pods: &[&Member]| {
            let needs: Vec<_> = pods.iter().map(|pod| &pod.needs).collect();
            node.holds(&self.pod.needs, &needs).map(|(count, _)| count)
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

    fn usable<'n>(&self, nodes: &'n [Room]) -> impl Iterator<Item = &'n Room> {
        nodes
            .iter()
            .filter(|node| node.suitability(&self.pod.needs) == Suitability::Suits)
    }

    fn is_new(&self, node: &Room) -> bool {
        node.joined >= self.asked_at()
    }

    /// Whether the node is not Ready, and new enough for the autoscaler to have counted on it for the request.
    fn is_booting(&self, node: &Room) -> bool {
        let times = self.asked_at().zip(node.joined);
        let is_given_up = self.is_late && node.is_lost;
        !node.is_ready
            && !is_given_up
            && times.is_some_and(|(asked, joined)| asked.duration_since(joined) < LONGEST_BOOT)
    }

    fn asked_at(&self) -> Option<Timestamp> {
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
