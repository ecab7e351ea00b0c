//! Decides which alternative a provision is on, and what has to be deleted first. Nothing here does I/O.
//!
//! Several processes may work on one provision, and any of them may crash. These rules keep it consistent:
//!
//! 1. A part's request has the same name in every turn, so only one of them can exist.
//! 2. A request is deleted with its `resourceVersion` as a precondition. So one that was booked meanwhile stays,
//!    and wins.
//! 3. The bookmark is advanced before a request is deleted. It is deleted only once all parts are booked, or once
//!    the request of an earlier turn has been booked after all.
//! 4. Only the primary part moves the provision to another alternative. Once it is booked, its nodes are bought.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use provreq_api::{
    kueue::{DEFAULT_BACKOFF_LIMIT_COUNT, v1beta2::RetryStrategy},
    v1::ProvisioningRequest,
};
use provreq_workload::internal::{Booking, Ending};

use super::snapshot::{Snapshot, part_of};
use crate::provision::{Alternative, checkpoint::Checkpoint, deletion::Deletion};

/// The caller's rules for alternatives and retries.
pub(super) struct Policy<'a> {
    pub alternatives: &'a [Alternative],
    pub strategy: RetryStrategy,
    /// The label of the first part that needs capacity.
    pub primary: String,
    /// Whether an expired booking is requested again at once.
    pub renews_bookings: bool,
}

#[derive(Debug)]
pub(super) enum BookingAction<'a> {
    /// Store this checkpoint in the bookmark, which starts the next turn.
    Bookmark(Checkpoint),
    /// Delete these in order, and stop at the first one that has changed.
    Delete(Vec<Deletion>),
    /// Every alternative has failed, and the next round is not due yet.
    Pause {
        ended: &'a ProvisioningRequest,
        until: Timestamp,
    },
    /// Run the driver for the parts, under this alternative.
    Proceed(Selection),
}

/// The alternative that the provision is on.
#[derive(Debug)]
pub(super) struct Selection {
    /// Its index, which is 0 if there are none.
    pub index: usize,
    pub checkpoint: Checkpoint,
}

impl Policy<'_> {
    pub fn next_action<'s>(&self, snapshot: &'s Snapshot, now: Timestamp) -> BookingAction<'s> {
        let primary = snapshot.latest(&self.primary);
        let booked = primary.filter(|primary| Booking::of(primary, now).is_usable());
        let checkpoint = match booked {
            Some(booked) => Checkpoint::of(booked),
            None => self.latest_checkpoint(snapshot, primary),
        };

        let deletions = self.obsolete_objects(snapshot, &checkpoint, booked.is_some(), now);
        if !deletions.is_empty() {
            return BookingAction::Delete(deletions);
        }
        match primary {
            Some(primary) => self.action_for_primary(primary, checkpoint, now),
            None => self.proceed(checkpoint),
        }
    }

    fn latest_checkpoint(
        &self,
        snapshot: &Snapshot,
        primary: Option<&ProvisioningRequest>,
    ) -> Checkpoint {
        let mut checkpoints = Vec::new();
        checkpoints.extend(snapshot.bookmark.as_ref().map(Checkpoint::of_bookmark));
        checkpoints.extend(snapshot.requests.iter().map(Checkpoint::of));
        // `max_by_key` takes the last of equal items. That has to be the primary's, which has the right counts.
        checkpoints.extend(primary.map(Checkpoint::of));
        checkpoints
            .into_iter()
            .max_by_key(|checkpoint| self.sort_key(checkpoint))
            .unwrap_or_default()
    }

    /// The objects that belong to another turn than `current`, or have expired. `is_booked` is about the primary part.
    fn obsolete_objects(
        &self,
        snapshot: &Snapshot,
        current: &Checkpoint,
        is_booked: bool,
        now: Timestamp,
    ) -> Vec<Deletion> {
        let is_obsolete = |request: &&ProvisioningRequest| {
            let has_expired = part_of(request) != self.primary && self.needs_renewal(request, now);
            has_expired || self.sort_key(&Checkpoint::of(request)) != self.sort_key(current)
        };
        let mut requests: Vec<_> = snapshot.requests.iter().filter(is_obsolete).collect();
        // The primary's request comes first. If it was booked meanwhile, its delete fails and the others stay
        // too.
        requests.sort_by_key(|request| part_of(request) != self.primary);
        let mut deletions: Vec<_> = requests
            .into_iter()
            .map(Deletion::of_unchanged_request)
            .collect();

        if let Some(bookmark) = &snapshot.bookmark {
            let checkpoint = Checkpoint::of_bookmark(bookmark);
            let is_overtaken = is_booked && self.sort_key(&checkpoint) > self.sort_key(current);
            // The process that wrote the bookmark is gone: nobody has created a request before the alternative's
            // timeout.
            let is_orphan = snapshot.requests.is_empty()
                && (self.alternative_index(&checkpoint).is_none()
                    || self
                        .alternative_deadline(&checkpoint)
                        .is_some_and(|end| end < now - ORPHANED_AFTER));
            if is_overtaken || is_orphan {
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
        if self.alternatives.len() < 2 {
            return self.proceed(checkpoint);
        }
        let Some(index) = self.alternative_index(&checkpoint) else {
            return self.proceed(checkpoint);
        };
        let next = &self.alternatives[(index + 1) % self.alternatives.len()];
        let next = Checkpoint {
            alternative: Some(next.name.clone()),
            ..restarted
        };
        match Booking::of(primary, now) {
            Booking::Waiting if self.has_timed_out(&checkpoint, now) => {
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

    /// When the provision gives up on this request and tries the next alternative.
    pub fn deadline(&self, request: &ProvisioningRequest, now: Timestamp) -> Option<Timestamp> {
        if part_of(request) != self.primary || Booking::of(request, now) != Booking::Waiting {
            return None;
        }
        self.alternative_deadline(&Checkpoint::of(request))
    }

    /// The retry strategy for this part's driver, which counts attempts by the request's own number.
    pub fn retries(&self, part: &str, checkpoint: &Checkpoint) -> RetryStrategy {
        let no_retries = RetryStrategy {
            backoff_limit_count: Some(0),
            ..self.strategy
        };
        if part != self.primary {
            return self.strategy;
        }
        if self.alternatives.len() > 1 {
            return no_retries;
        }
        let Some(delay) = self
            .strategy
            .delay_before(checkpoint.uncounted.saturating_add(2))
        else {
            return no_retries;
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

    fn has_timed_out(&self, checkpoint: &Checkpoint, now: Timestamp) -> bool {
        self.alternative_deadline(checkpoint)
            .is_some_and(|end| end <= now)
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

    /// When the checkpoint's alternative times out. A single alternative never does.
    fn alternative_deadline(&self, checkpoint: &Checkpoint) -> Option<Timestamp> {
        if self.alternatives.len() < 2 {
            return None;
        }
        let timeout = self.alternatives[self.alternative_index(checkpoint)?].patience;
        checkpoint.since.as_ref()?.0.checked_add(timeout).ok()
    }

    /// `None` if its alternative is not listed.
    fn alternative_index(&self, checkpoint: &Checkpoint) -> Option<usize> {
        match &checkpoint.alternative {
            Some(name) => self
                .alternatives
                .iter()
                .position(|alternative| alternative.name == *name),
            None if self.alternatives.is_empty() => Some(0),
            None => None,
        }
    }

    /// Later checkpoints sort higher. Those that were stored without a turn differ only in their alternative.
    fn sort_key(&self, checkpoint: &Checkpoint) -> (u32, Option<usize>) {
        (checkpoint.turn, self.alternative_index(checkpoint))
    }
}

/// How long after its alternative's timeout a bookmark without a request is still used.
const ORPHANED_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_mins(1);

/// The checkpoint for deleting a waiting request and creating it again. That uses up no attempt, and moves no
/// deadline.
pub(super) fn checkpoint_for_recreation(request: &ProvisioningRequest) -> Checkpoint {
    let checkpoint = Checkpoint::of(request);
    Checkpoint {
        repeats: checkpoint.repeats.saturating_add(1),
        uncounted: checkpoint.attempt_of(request) - 1,
        ..checkpoint.next_turn()
    }
}
