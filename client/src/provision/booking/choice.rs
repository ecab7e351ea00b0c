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
use crate::provision::{Alternative, checkpoint::Checkpoint, deletion::Deletion};

/// What the caller has described.
pub(super) struct Policy<'a> {
    pub alternatives: &'a [Alternative],
    pub strategy: RetryStrategy,
    /// The label of the first part that needs capacity.
    pub primary: String,
    /// Whether a booking that has run out is asked for again at once.
    pub renews_bookings: bool,
}

#[derive(Debug)]
pub(super) enum BookingAction<'a> {
    Bookmark(Checkpoint),
    /// In this order, and no further than the first that has changed.
    Delete(Vec<Deletion>),
    /// Every alternative has failed, and the next round is not due yet.
    Pause {
        ended: &'a ProvisioningRequest,
        until: Timestamp,
    },
    Proceed(Selection),
}

/// The alternative to step the parts of.
#[derive(Debug)]
pub(super) struct Selection {
    /// Its index, which is 0 if there are none.
    pub index: usize,
    pub checkpoint: Checkpoint,
}

impl Policy<'_> {
    pub fn next_action<'s>(&self, snapshot: &'s Snapshot, now: Timestamp) -> BookingAction<'s> {
        let primary = snapshot.latest(&self.primary);
        let won = primary
            .filter(|primary| Booking::of(primary, now).is_usable())
            .map(Checkpoint::of);
        let bookmarked = snapshot.bookmark.as_ref().map(Checkpoint::of_bookmark);
        // Of equal places the last is taken, and the lead's own has its counts.
        let checkpoints = bookmarked
            .iter()
            .cloned()
            .chain(snapshot.requests.iter().chain(primary).map(Checkpoint::of));
        let checkpoint = won
            .clone()
            .or(checkpoints.max_by_key(|checkpoint| self.sort_key(checkpoint)))
            .unwrap_or_default();

        let deletions = self.obsolete_objects(snapshot, &checkpoint, won.is_some(), now);
        if !deletions.is_empty() {
            return BookingAction::Delete(deletions);
        }
        match primary {
            Some(primary) => self.action_for_primary(primary, checkpoint, now),
            None => self.proceed(checkpoint),
        }
    }

    /// What belongs to another turn than `current`, or has run out.
    fn obsolete_objects(
        &self,
        snapshot: &Snapshot,
        current: &Checkpoint,
        has_won: bool,
        now: Timestamp,
    ) -> Vec<Deletion> {
        let is_leftover = |request: &&ProvisioningRequest| {
            let has_run_out = part_of(request) != self.primary && self.needs_renewal(request, now);
            has_run_out || self.sort_key(&Checkpoint::of(request)) != self.sort_key(current)
        };
        let mut requests: Vec<_> = snapshot.requests.iter().filter(is_leftover).collect();
        // If the lead has been booked meanwhile, the others stay too.
        requests.sort_by_key(|request| part_of(request) != self.primary);
        let mut deletions: Vec<_> = requests
            .into_iter()
            .map(Deletion::of_unchanged_request)
            .collect();

        if let Some(bookmark) = &snapshot.bookmark {
            let checkpoint = Checkpoint::of_bookmark(bookmark);
            let has_lost = has_won && self.sort_key(&checkpoint) > self.sort_key(current);
            // Its process is gone, and nobody has made a request in the time that it had.
            let is_orphan = snapshot.requests.is_empty()
                && (self.alternative_index(&checkpoint).is_none()
                    || self
                        .alternative_deadline(&checkpoint)
                        .is_some_and(|end| end < now - ORPHANED_AFTER));
            if has_lost || is_orphan {
                deletions.push(Deletion::of_template(bookmark));
            }
        }
        deletions
    }

    fn action_for_primary<'s>(
        &self,
        primary: &'s ProvisioningRequest,
        checkpoint: Checkpoint,
        now: Timestamp,
    ) -> BookingAction<'s> {
        let restarted = Checkpoint {
            since: Some(Time(now)),
            uncounted: 0,
            failures: 0,
            ..checkpoint.next_turn()
        };
        if self.needs_renewal(primary, now) {
            return BookingAction::Bookmark(restarted);
        }
        let (Some(index), [_, _, ..]) = (self.alternative_index(&checkpoint), self.alternatives)
        else {
            return self.proceed(checkpoint);
        };
        let next = &self.alternatives[(index + 1) % self.alternatives.len()];
        let next = Checkpoint {
            alternative: Some(next.name.clone()),
            ..restarted
        };
        match Booking::of(primary, now) {
            Booking::Waiting
                if self
                    .alternative_deadline(&checkpoint)
                    .is_some_and(|end| end <= now) =>
            {
                BookingAction::Bookmark(next)
            }
            Booking::Ended {
                how: Ending::Failed,
                at,
            } => {
                let failures = checkpoint.failures.saturating_add(1);
                let count = u32::try_from(self.alternatives.len()).unwrap_or(u32::MAX);
                if failures.is_multiple_of(count) {
                    // A round in which all have failed is retried as one request would be.
                    let Some(delay) = self.strategy.delay_before(failures / count + 1) else {
                        return self.proceed(checkpoint);
                    };
                    let until = at.checked_add(delay).unwrap_or(Timestamp::MAX);
                    if now < until {
                        return BookingAction::Pause {
                            ended: primary,
                            until,
                        };
                    }
                }
                BookingAction::Bookmark(Checkpoint { failures, ..next })
            }
            _ => self.proceed(checkpoint),
        }
    }

    /// An alternative that is no longer listed counts as the first, which then finds its request outdated.
    fn proceed<'s>(&self, mut checkpoint: Checkpoint) -> BookingAction<'s> {
        let index = self.alternative_index(&checkpoint).unwrap_or(0);
        checkpoint.alternative = self
            .alternatives
            .get(index)
            .map(|alternative| alternative.name.clone());
        BookingAction::Proceed(Selection { index, checkpoint })
    }

    /// When time alone moves the provision on from this request.
    pub fn deadline(&self, request: &ProvisioningRequest, now: Timestamp) -> Option<Timestamp> {
        let is_unanswered_primary =
            part_of(request) == self.primary && Booking::of(request, now) == Booking::Waiting;
        self.alternative_deadline(&Checkpoint::of(request))
            .filter(|_| is_unanswered_primary)
    }

    /// The retries that are left to a request of this part, by its own number.
    pub fn retries(&self, part: &str, checkpoint: &Checkpoint) -> RetryStrategy {
        let none = RetryStrategy {
            backoff_limit_count: Some(0),
            ..self.strategy
        };
        if part != self.primary {
            return self.strategy;
        }
        if self.alternatives.len() > 1 {
            return none;
        }
        let Some(delay) = self
            .strategy
            .delay_before(checkpoint.uncounted.saturating_add(2))
        else {
            return none;
        };
        let limit = self
            .strategy
            .backoff_limit_count
            .unwrap_or(DEFAULT_BACKOFF_LIMIT_COUNT);
        RetryStrategy {
            backoff_limit_count: Some(limit.saturating_sub_unsigned(checkpoint.uncounted)),
            backoff_base_seconds: Some(delay.as_secs().try_into().unwrap_or(i32::MAX)),
            ..self.strategy
        }
    }

    fn needs_renewal(&self, request: &ProvisioningRequest, now: Timestamp) -> bool {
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
    fn alternative_deadline(&self, checkpoint: &Checkpoint) -> Option<Timestamp> {
        let [_, _, ..] = self.alternatives else {
            return None;
        };
        let patience = self.alternatives[self.alternative_index(checkpoint)?].patience;
        checkpoint.since.as_ref()?.0.checked_add(patience).ok()
    }

    /// `None` if its alternative is not listed.
    fn alternative_index(&self, checkpoint: &Checkpoint) -> Option<usize> {
        match &checkpoint.alternative {
            Some(name) => self
                .alternatives
                .iter()
                .position(|alternative| alternative.name == *name),
            None => self.alternatives.is_empty().then_some(0),
        }
    }

    /// Later places are greater. Those that were stored without a turn differ only in their alternative.
    fn sort_key(&self, checkpoint: &Checkpoint) -> (u32, Option<usize>) {
        (checkpoint.turn, self.alternative_index(checkpoint))
    }
}

/// How long after its alternative's time a bookmark without a request is still followed.
const ORPHANED_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_mins(1);

/// The place in which a waiting request is made again. That uses up no attempt, and moves no deadline.
pub(super) fn checkpoint_for_recreation(request: &ProvisioningRequest) -> Checkpoint {
    let checkpoint = Checkpoint::of(request);
    Checkpoint {
        repeats: checkpoint.repeats.saturating_add(1),
        uncounted: checkpoint.attempt_of(request) - 1,
        ..checkpoint.next_turn()
    }
}
