//! The first thing in a workload's way, which of its pods are stranded, and whether its booking has been used.
//!
//! The cures act on the last two, so both claim only what the evidence proves.

use std::collections::HashMap;

use super::{
    booking::{Booking, Requests, booked},
    census::{Census, Expected, Ownership},
    excess::Excess,
    obstacle::Obstacle,
    pod::{Member, PodState},
    site::{Finding, Site},
};
use crate::{
    v1::ProvisioningRequest,
    workload::{
        Demand,
        progress::{Stage, unsigned},
    },
};

/// How a workload stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// All pods that it wants are ready.
    Running,
    Finished,
    Stopped(Obstacle),
}

/// All that is concluded about a workload's pods. Those that have failed or are being deleted are not counted.
pub struct Diagnosis<'a> {
    pub state: State,
    pub created: usize,
    pub scheduled: usize,
    pub ready: usize,
    /// How many more should exist.
    pub missing: usize,
    /// The pod without a node that the obstacle is about.
    pub(crate) unscheduled: Option<&'a Member>,
    /// The first pod that has a container in trouble, with its name and that trouble.
    pub trouble: Option<String>,
    /// The pods for which no node will come while they name their request.
    pub stranded: Vec<&'a Member>,
    /// The current request of each part, if its pods are bound and it has nothing left to hold.
    pub used: Vec<&'a ProvisioningRequest>,
}

impl Diagnosis<'_> {
    /// Adds what the same pods show beside another part's requests. A part with stranded pods gives the obstacle.
    #[must_use]
    pub fn with_part(self, other: Self) -> Self {
        let (mut first, second) = if self.stranded.is_empty() && !other.stranded.is_empty() {
            (other, self)
        } else {
            (self, other)
        };
        first.stranded.extend(second.stranded);
        first.used.extend(second.used);
        first
    }

    /// What a workload's own status shows, where its pods are not at hand. `None` if that does not tell.
    pub(crate) fn by_status(demand: &Demand) -> Option<Diagnosis<'static>> {
        static NONE: Requests = Requests::NONE;
        let census = Census::new([], Expected::Workload(demand), &NONE, jiff::Timestamp::MIN);
        let (live, ready) = match demand.stage {
            Stage::Finished | Stage::Failed(_) => (0, 0),
            Stage::Active | Stage::Suspended => {
                demand.tally.map(|tally| (tally.live, tally.ready))?
            }
        };
        let missing = census
            .shortfall(census.expected)
            .missing
            .saturating_sub(live);
        let stage = if live > 0 {
            demand.stage.clone()
        } else {
            census.stage()
        };
        let state = state(stage, None, missing, live.saturating_sub(ready));
        Some(Diagnosis {
            state,
            created: live.max(ready),
            scheduled: ready,
            ready,
            missing,
            unscheduled: None,
            trouble: None,
            stranded: Vec::new(),
            used: Vec::new(),
        })
    }
}

fn state(stage: Stage, of_unscheduled: Option<Obstacle>, missing: usize, unready: usize) -> State {
    match (stage, of_unscheduled) {
        (Stage::Finished, _) => State::Finished,
        (Stage::Failed(reason), _) => State::Stopped(Obstacle::WorkloadFailed { reason }),
        (_, Some(obstacle)) => State::Stopped(obstacle),
        _ if missing > 0 => State::Stopped(Obstacle::NotCreated),
        _ if unready > 0 => State::Stopped(Obstacle::NotReady),
        _ => State::Running,
    }
}

impl<'a> Census<'a> {
    /// `site` is what was read for the [inquiry](Self::inquiry), if anything.
    pub fn diagnose(&self, site: Option<Site>) -> Diagnosis<'a> {
        let stage = self.stage();
        let has_ended = matches!(stage, Stage::Finished | Stage::Failed(_));
        let shortfall = self.shortfall(self.expected);
        let live = self.live().count();
        let ready = self
            .live()
            .filter(|pod| pod.state == PodState::Ready)
            .count();

        let inquiry = self.inquiry();
        let of_nodes = inquiry
            .as_ref()
            .zip(site)
            .and_then(|(inquiry, site)| inquiry.finding(site));
        let sample = inquiry.map(|inquiry| inquiry.pod);
        let displaced = sample.zip(of_nodes.as_ref().map(|finding| finding.displaced));
        // No pod of a workload that has ended should be given a node.
        let stranded = if has_ended {
            Vec::new()
        } else {
            self.stranded(displaced)
        };

        let unscheduled = sample
            .or(stranded.first().copied())
            .or_else(|| self.live().find(|pod| pod.is_refused()))
            .or_else(|| self.live().find(|pod| pod.binding.is_none()));
        let obstacle = unscheduled.map(|pod| self.obstacle(pod, of_nodes));
        let state = state(stage, obstacle, shortfall.missing, live - ready);
        Diagnosis {
            used: Vec::from_iter(self.used(&state)),
            state,
            created: live + shortfall.filled,
            scheduled: self.live().filter_map(Member::node).count() + shortfall.filled,
            ready: ready + shortfall.filled,
            missing: if has_ended { 0 } else { shortfall.missing },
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

    fn obstacle(&self, pod: &Member, of_nodes: Option<Finding>) -> Obstacle {
        let (PodState::Refused(message) | PodState::Untried(message)) = &pod.state else {
            return Obstacle::NotReady;
        };
        let booked = self.requests.current().map_or(0, booked);
        let is_outgrown =
            self.names_current(pod) && Excess::in_pods(self.consumers().count(), booked) > 0;
        match of_nodes {
            _ if pod.is_refused() && is_outgrown => Obstacle::MorePodsThanBooked { booked },
            Some(finding) => finding.obstacle,
            None if self.has_lost_its_booking(pod) => Obstacle::BookingEnded,
            None => Obstacle::NotScheduled {
                message: message.clone(),
            },
        }
    }

    fn has_lost_its_booking(&self, pod: &Member) -> bool {
        pod.is_refused()
            && pod
                .request
                .as_ref()
                .is_some_and(|name| self.requests.is_over(name, self.now))
    }

    /// `displaced` is a pod, and how many like it have lost their room to others.
    fn stranded(&self, displaced: Option<(&Member, usize)>) -> Vec<&'a Member> {
        let mut stranded: Vec<_> = self
            .live()
            .filter(|pod| self.has_lost_its_booking(pod))
            .collect();
        if let Some((request, booking)) = self.current()
            && !booking.is_over()
        {
            stranded.extend(self.beyond_the_booking(request, displaced));
        }
        stranded
    }

    /// The newest of the refused pods for which a booking that is not over has no room.
    fn beyond_the_booking(
        &self,
        request: &ProvisioningRequest,
        displaced: Option<(&Member, usize)>,
    ) -> Vec<&'a Member> {
        let lost = displaced.map_or(0, |(_, count)| count);
        let consumers: Vec<_> = self.consumers().collect();
        let mut surplus = Excess::in_pods(consumers.len(), booked(request).saturating_sub(lost));

        // Among several pod sets, a pod is surely too many only if no set is as large as its like.
        let sets = &request.spec.pod_sets;
        let largest = sets
            .iter()
            .map(|set| unsigned(set.count))
            .max()
            .unwrap_or_default();
        let shape = |pod: &'a Member| {
            (
                pod.needs.resources.nanos().collect::<Vec<_>>(),
                &pod.needs.node_selector,
            )
        };
        let mut alike = HashMap::<_, usize>::new();
        for pod in &consumers {
            *alike.entry(shape(pod)).or_default() += 1;
        }
        let mut beyond = Vec::new();
        for pod in consumers.into_iter().rev().filter(|pod| pod.is_refused()) {
            let lost = displaced
                .filter(|(like, _)| like.needs == pod.needs)
                .map_or(0, |(_, count)| count);
            let alike = alike.entry(shape(pod)).or_default();
            if surplus > 0
                && (sets.len() == 1 || Excess::in_pods(*alike, largest.saturating_sub(lost)) > 0)
            {
                surplus -= 1;
                *alike -= 1;
                beyond.push(pod);
            }
        }
        beyond.reverse();
        beyond
    }

    fn used(&self, state: &State) -> Option<&'a ProvisioningRequest> {
        let (request, booking) = self
            .current()
            .filter(|(_, booking)| *booking != Booking::Waiting)?;
        let is_whole = matches!(self.expected, Expected::Workload(_));
        // A pod without the annotation may have been rescued, or be a stranger, or be of a set that was not booked.
        let is_its = |pod: &Member| match pod.request {
            Some(_) => self.names_current(pod),
            None => booking.is_over() || (is_whole && self.ownership(pod) == Ownership::Own),
        };
        let bound = self
            .members
            .iter()
            .filter(|pod| pod.binding.is_some() && !self.was_bound_earlier(pod) && is_its(pod));
        let bound = bound
            .filter(|pod| pod.is_live() || pod.state == PodState::Succeeded)
            .count();
        let needed = match (state, self.expected.demand()) {
            (State::Stopped(_), _) => return None,
            (State::Finished, _) => 1,
            (State::Running, None) => booked(request),
            (State::Running, Some(demand)) => {
                let wanted = self
                    .live()
                    .count()
                    .saturating_add(self.shortfall(Expected::Workload(demand)).missing);
                booked(request).min(wanted)
            }
        };
        (bound >= needed.max(1)).then_some(request)
    }
}
