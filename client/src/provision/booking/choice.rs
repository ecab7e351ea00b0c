//! Which alternative a provision is on, and what has to go first. Nothing here does I/O.
//!
//! Several processes may work on one provision, and any call may be their last. These rules keep it in order:
//!
//! 1. A part's request has the same name in every turn, so the server holds only one of them.
//! 2. A request is deleted only as it was read. So one that has been booked meanwhile stays, and wins.
//! 3. The bookmark moves on before a request is deleted, and goes only once all parts are booked, or an earlier
//!    turn has won after all.
//! 4. Only the first part moves the provision on. Once that is booked, its nodes are bought.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use provreq_api::{
    kueue::{DEFAULT_BACKOFF_LIMIT_COUNT, v1beta2::RetryStrategy},
    v1::ProvisioningRequest,
};
use provreq_workload::internal::{Booking, Ending};

use super::snapshot::{Snapshot, part_of};
use crate::provision::{Alternative, checkpoint::Place, deletion::Deletion};

/// What the caller has described.
pub(super) struct Rules<'a> {
    pub alternatives: &'a [Alternative],
    pub strategy: RetryStrategy,
    /// The label of the first part that needs capacity.
    pub lead: String,
    /// Whether a booking that has run out is asked for again at once.
    pub renews_bookings: bool,
}

#[derive(Debug)]
pub(super) enum Move<'a> {
    Bookmark(Place),
    /// In this order, and no further than the first that has changed.
    Delete(Vec<Deletion>),
    /// Every alternative has failed, and the next round is not due yet.
    Pause {
        ended: &'a ProvisioningRequest,
        until: Timestamp,
    },
    Proceed(Position),
}

/// The alternative to step the parts of.
#[derive(Debug)]
pub(super) struct Position {
    /// Its index, which is 0 if there are none.
    pub rank: usize,
    pub place: Place,
}

impl Rules<'_> {
    pub fn next_move<'s>(&self, snapshot: &'s Snapshot, now: Timestamp) -> Move<'s> {
        let lead = snapshot.latest(&self.lead);
        let won = lead
            .filter(|lead| Booking::of(lead, now).is_usable())
            .map(Place::of);
        let bookmarked = snapshot.bookmark.as_ref().map(Place::of_bookmark);
        // Of equal places the last is taken, and the lead's own has its counts.
        let places = bookmarked
            .iter()
            .cloned()
            .chain(snapshot.requests.iter().chain(lead).map(Place::of));
        let place = won
            .clone()
            .or(places.max_by_key(|place| self.order(place)))
            .unwrap_or_default();

        let deletions = self.leftovers(snapshot, &place, won.is_some(), now);
        if !deletions.is_empty() {
            return Move::Delete(deletions);
        }
        match lead {
            Some(lead) => self.after(lead, place, now),
            None => self.proceed(place),
        }
    }

    /// What belongs to another turn than `current`, or has run out.
    fn leftovers(
        &self,
        snapshot: &Snapshot,
        current: &Place,
        has_won: bool,
        now: Timestamp,
    ) -> Vec<Deletion> {
        let is_leftover = |request: &&ProvisioningRequest| {
            let has_run_out = part_of(request) != self.lead && self.is_renewed(request, now);
            has_run_out || self.order(&Place::of(request)) != self.order(current)
        };
        let mut requests: Vec<_> = snapshot.requests.iter().filter(is_leftover).collect();
        // If the lead has been booked meanwhile, the others stay too.
        requests.sort_by_key(|request| part_of(request) != self.lead);
        let mut deletions: Vec<_> = requests
            .into_iter()
            .map(Deletion::of_unchanged_request)
            .collect();

        if let Some(bookmark) = &snapshot.bookmark {
            let place = Place::of_bookmark(bookmark);
            let has_lost = has_won && self.order(&place) > self.order(current);
            // Its process is gone, and nobody has made a request in the time that it had.
            let is_orphan = snapshot.requests.is_empty()
                && (self.rank(&place).is_none()
                    || self
                        .end_of(&place)
                        .is_some_and(|end| end < now - ORPHANED_AFTER));
            if has_lost || is_orphan {
                deletions.push(Deletion::of_template(bookmark));
            }
        }
        deletions
    }

    fn after<'s>(&self, lead: &'s ProvisioningRequest, place: Place, now: Timestamp) -> Move<'s> {
        let restarted = Place {
            since: Some(Time(now)),
            uncounted: 0,
            failures: 0,
            ..place.next_turn()
        };
        if self.is_renewed(lead, now) {
            return Move::Bookmark(restarted);
        }
        let (Some(rank), [_, _, ..]) = (self.rank(&place), self.alternatives) else {
            return self.proceed(place);
        };
        let next = &self.alternatives[(rank + 1) % self.alternatives.len()];
        let next = Place {
            alternative: Some(next.name.clone()),
            ..restarted
        };
        match Booking::of(lead, now) {
            Booking::Waiting if self.end_of(&place).is_some_and(|end| end <= now) => {
                Move::Bookmark(next)
            }
            Booking::Ended {
                how: Ending::Failed,
                at,
            } => {
                let failures = place.failures.saturating_add(1);
                let count = u32::try_from(self.alternatives.len()).unwrap_or(u32::MAX);
                if failures.is_multiple_of(count) {
                    // A round in which all have failed is retried as one request would be.
                    let Some(delay) = self.strategy.delay_before(failures / count + 1) else {
                        return self.proceed(place);
                    };
                    let until = at.checked_add(delay).unwrap_or(Timestamp::MAX);
                    if now < until {
                        return Move::Pause { ended: lead, until };
                    }
                }
                Move::Bookmark(Place { failures, ..next })
            }
            _ => self.proceed(place),
        }
    }

    /// An alternative that is no longer listed counts as the first, which then finds its request outdated.
    fn proceed<'s>(&self, mut place: Place) -> Move<'s> {
        let rank = self.rank(&place).unwrap_or(0);
        place.alternative = self
            .alternatives
            .get(rank)
            .map(|alternative| alternative.name.clone());
        Move::Proceed(Position { rank, place })
    }

    /// When time alone moves the provision on from this request.
    pub fn deadline(&self, request: &ProvisioningRequest, now: Timestamp) -> Option<Timestamp> {
        let is_unanswered_lead =
            part_of(request) == self.lead && Booking::of(request, now) == Booking::Waiting;
        self.end_of(&Place::of(request))
            .filter(|_| is_unanswered_lead)
    }

    /// The retries that are left to a request of this part, by its own number.
    pub fn retries(&self, part: &str, place: &Place) -> RetryStrategy {
        let none = RetryStrategy {
            backoff_limit_count: Some(0),
            ..self.strategy
        };
        if part != self.lead {
            return self.strategy;
        }
        if self.alternatives.len() > 1 {
            return none;
        }
        let Some(delay) = self
            .strategy
            .delay_before(place.uncounted.saturating_add(2))
        else {
            return none;
        };
        let limit = self
            .strategy
            .backoff_limit_count
            .unwrap_or(DEFAULT_BACKOFF_LIMIT_COUNT);
        RetryStrategy {
            backoff_limit_count: Some(limit.saturating_sub_unsigned(place.uncounted)),
            backoff_base_seconds: Some(delay.as_secs().try_into().unwrap_or(i32::MAX)),
            ..self.strategy
        }
    }

    fn is_renewed(&self, request: &ProvisioningRequest, now: Timestamp) -> bool {
        let booking = Booking::of(request, now);
        self.renews_bookings
            && matches!(
                booking,
                Booking::Ended {
                    how: Ending::Expired | Ending::Used,
                    ..
                }
            )
    }

    /// When the time of the place's alternative is over. With no other to go on to, it never is.
    fn end_of(&self, place: &Place) -> Option<Timestamp> {
        let [_, _, ..] = self.alternatives else {
            return None;
        };
        let patience = self.alternatives[self.rank(place)?].patience;
        place.since.as_ref()?.0.checked_add(patience).ok()
    }

    /// `None` if its alternative is not listed.
    fn rank(&self, place: &Place) -> Option<usize> {
        match &place.alternative {
            Some(name) => self
                .alternatives
                .iter()
                .position(|alternative| alternative.name == *name),
            None => self.alternatives.is_empty().then_some(0),
        }
    }

    /// Later places are greater. Those that were stored without a turn differ only in their alternative.
    fn order(&self, place: &Place) -> (u32, Option<usize>) {
        (place.turn, self.rank(place))
    }
}

/// How long after its alternative's time a bookmark without a request is still followed.
const ORPHANED_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_mins(1);

/// The place in which a waiting request is made again. That uses up no attempt, and moves no deadline.
pub(super) fn asking_again(request: &ProvisioningRequest) -> Place {
    let place = Place::of(request);
    Place {
        repeats: place.repeats.saturating_add(1),
        uncounted: place.attempt_of(request) - 1,
        ..place.next_turn()
    }
}
