//! Telling a server that has just started from a right that is missing.

use std::time::Duration;

use tokio::time::Instant;

use crate::Error;

/// A server that has just started refuses users until it has read their roles, and an informer may take half a
/// minute to try again.
const LENGTH: Duration = Duration::from_secs(45);

/// Decides which failures long work puts up with.
#[derive(Default)]
pub struct Grace {
    /// Before that, a refusal is a mistake in the role, and is told at once.
    is_under_way: bool,
    refusals: Option<Spell>,
}

#[derive(Clone, Copy)]
struct Spell {
    first: Instant,
    last: Instant,
}

impl Grace {
    /// Notes that the server has allowed what the work needs.
    pub fn went_well(&mut self) {
        *self = Self {
            is_under_way: true,
            refusals: None,
        };
    }

    /// Whether to try again: after a transient error, and for 45 seconds after 401 or 403. An informer's
    /// [lasting error](crate::informer::Informer::lasting_error) has had that time already.
    pub fn may_pass(&mut self, error: &Error) -> bool {
        if error.is_transient() {
            // The server may be starting once more.
            self.went_well();
            return true;
        }
        let now = Instant::now();
        let is_recent = |time: Instant| now.duration_since(time) < LENGTH;
        let first = self
            .refusals
            .filter(|spell| is_recent(spell.last))
            .map_or(now, |spell| spell.first);
        self.refusals = Some(Spell { first, last: now });
        self.is_under_way && error.is_auth_failure() && is_recent(first)
    }
}
