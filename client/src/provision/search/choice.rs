//! Which alternative a search is on, and what has to go first. Nothing here does I/O.
//!
//! Several processes may work on one search, and any call may be their last. These rules keep it in order:
//!
//! 1. A part's request has the same name under every alternative, so the server holds only one of them.
//! 2. A request is deleted only as it was read. So one that has been booked meanwhile stays, and wins.
//! 3. The bookmark moves on before a request is deleted, and goes only once all parts are booked, or an earlier
//!    alternative has won after all.
//! 4. Only the last alternative is retried, since a retry has a name of its own.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::Time};
use kube::ResourceExt;
use provreq_api::{
    diagnose::{Booking, Ending},
    kueue::v1beta2::RetryStrategy,
    v1::ProvisioningRequest,
};

use super::alternative::Alternative;
use crate::provision::{PROVISION_LABEL, WorkloadState, decide::Deletion, marks, place::Place};

/// What the caller has described.
pub(super) struct Course<'a> {
    pub alternatives: &'a [Alternative],
    pub strategy: RetryStrategy,
    /// The label of the first part that needs capacity.
    pub lead: &'a str,
}

/// What was read, the requests first.
#[derive(Default)]
pub(super) struct Sight {
    /// Those of all parts.
    pub requests: Vec<ProvisioningRequest>,
    pub bookmark: Option<PodTemplate>,
    /// Whether another owner has the bookmark's name.
    pub is_bookmark_taken: bool,
}

#[derive(Debug)]
pub(super) enum Move {
    Bookmark(Place),
    /// In this order, and no further than the first that has changed.
    Delete(Vec<Deletion>),
    Proceed(Position),
    GiveUp,
}

/// The alternative to step the parts of.
#[derive(Debug)]
pub(super) struct Position {
    /// Its index, which is 0 if there are none.
    pub rank: usize,
    pub place: Place,
    /// When it is dropped, if time can do that.
    pub deadline: Option<Timestamp>,
    /// The label of a part that has ended for good.
    pub lost_part: Option<String>,
}

impl Sight {
    /// The part's requests, the last attempt first.
    pub fn of_part(&self, label: &str) -> Vec<&ProvisioningRequest> {
        let mut found: Vec<_> = self
            .requests
            .iter()
            .filter(|request| part_of(request) == label)
            .collect();
        found.sort_by_key(|request| std::cmp::Reverse(marks::number(request)));
        found
    }

    /// The last attempt of each part.
    fn latest(&self) -> impl Iterator<Item = &ProvisioningRequest> {
        self.requests
            .iter()
            .filter(|request| std::ptr::eq(*request, self.of_part(part_of(request))[0]))
    }
}

impl Course<'_> {
    pub fn next_move(&self, sight: &Sight, workload: WorkloadState, now: Timestamp) -> Move {
        let rank_of = |request: &ProvisioningRequest| self.rank(&Place::of(request));
        let bookmarked = sight.bookmark.as_ref().map(Place::of_bookmark);
        let furthest_request = sight.requests.iter().map(rank_of).max();
        if workload == WorkloadState::Started {
            return Move::Proceed(self.position(furthest_request.unwrap_or(0), sight, None));
        }

        let lost = |rank| {
            sight
                .latest()
                .find(|request| rank_of(request) == rank && self.is_lost(request, now))
        };
        let leads = sight.of_part(self.lead).into_iter();
        let booked = leads
            .filter(|lead| Booking::of(lead, now).is_usable())
            .map(rank_of);
        let won = booked.filter(|rank| lost(*rank).is_none()).max();
        let furthest = furthest_request.max(bookmarked.as_ref().map(|place| self.rank(place)));
        let rank = won.or(furthest).unwrap_or(0);

        let mut others: Vec<_> = sight
            .requests
            .iter()
            .filter(|request| rank_of(request) != rank)
            .collect();
        // One that has ended is the proof that the other parts' bookings are of no use, so it goes last.
        others.sort_by_key(|request| {
            (
                matches!(Booking::of(request, now), Booking::Ended { .. }),
                part_of(request) != self.lead,
            )
        });
        let mut deletions: Vec<_> = others.into_iter().map(as_read).collect();
        let is_void = won.is_some()
            && bookmarked
                .as_ref()
                .is_some_and(|place| self.rank(place) != rank);
        deletions.extend(
            sight
                .bookmark
                .iter()
                .filter(|_| is_void)
                .map(Deletion::of_template),
        );
        if !deletions.is_empty() {
            return Move::Delete(deletions);
        }
        if rank > self.last() {
            return Move::GiveUp;
        }

        let mut position = self.position(rank, sight, bookmarked);
        let is_due = won.is_none() && position.deadline.is_some_and(|deadline| deadline <= now);
        let moves_on = match lost(rank) {
            Some(_) => rank < self.last(),
            None => is_due,
        };
        if moves_on {
            return Move::Bookmark(Place {
                alternative: self
                    .alternatives
                    .get(rank + 1)
                    .map(|next| next.name.clone()),
                is_over: rank == self.last(),
                since: Some(Time(now)),
                first_asked: position.place.first_asked,
                ..Place::default()
            });
        }
        position.lost_part = lost(rank).map(|request| part_of(request).into());
        position
            .deadline
            .take_if(|_| won.is_some() || position.lost_part.is_some());
        Move::Proceed(position)
    }

    /// The retries that are left to a request of this place, by its own number.
    pub fn retries(&self, place: &Place) -> RetryStrategy {
        let next_delay = self
            .strategy
            .delay_before(place.uncounted.saturating_add(2));
        let Some(delay) = next_delay.filter(|_| self.rank(place) == self.last()) else {
            return RetryStrategy {
                backoff_limit_count: Some(0),
                ..self.strategy
            };
        };
        let limit = self
            .strategy
            .backoff_limit_count
            .unwrap_or(provreq_api::kueue::DEFAULT_BACKOFF_LIMIT_COUNT);
        RetryStrategy {
            backoff_limit_count: Some(limit.saturating_sub_unsigned(place.uncounted)),
            backoff_base_seconds: Some(delay.as_secs().try_into().unwrap_or(i32::MAX)),
            ..self.strategy
        }
    }

    fn position(&self, rank: usize, sight: &Sight, bookmarked: Option<Place>) -> Position {
        let places = sight
            .of_part(self.lead)
            .into_iter()
            .chain(&sight.requests)
            .map(Place::of);
        let mut place = places
            .chain(bookmarked)
            .find(|place| self.rank(place) == rank)
            .unwrap_or_default();
        let alternative = self.alternatives.get(rank);
        place.alternative = alternative.map(|alternative| alternative.name.clone());
        let end = |patience: Duration| place.since.as_ref()?.0.checked_add(patience).ok();
        let deadline = alternative.and_then(|alternative| end(alternative.patience?));
        Position {
            rank,
            place,
            deadline,
            lost_part: None,
        }
    }

    /// An alternative that is no longer described counts as the first, which then finds its request outdated.
    fn rank(&self, place: &Place) -> usize {
        if place.is_over {
            return self.last() + 1;
        }
        let is_it =
            |alternative: &Alternative| Some(&alternative.name) == place.alternative.as_ref();
        self.alternatives.iter().position(is_it).unwrap_or(0)
    }

    fn last(&self) -> usize {
        self.alternatives.len().saturating_sub(1)
    }

    /// Whether the request has ended, and no attempt follows it.
    fn is_lost(&self, request: &ProvisioningRequest, now: Timestamp) -> bool {
        let Booking::Ended { how, .. } = Booking::of(request, now) else {
            return false;
        };
        let next = marks::number(request).saturating_add(1);
        how == Ending::Revoked
            || self
                .retries(&Place::of(request))
                .delay_before(next)
                .is_none()
    }
}

pub(super) fn as_read(request: &ProvisioningRequest) -> Deletion {
    Deletion {
        resource_version: request.resource_version(),
        ..Deletion::of_request(request)
    }
}

pub(super) fn part_of(request: &ProvisioningRequest) -> &str {
    request
        .labels()
        .get(PROVISION_LABEL)
        .map_or("", String::as_str)
}
