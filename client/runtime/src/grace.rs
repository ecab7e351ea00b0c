//! Telling a server that has just started from a permission that is missing.

use std::time::Duration;

use tokio::time::Instant;

use crate::Error;

/// A server that has just started refuses users until it has read their roles, and an informer may take half a
/// minute to try again.
const GRACE_PERIOD: Duration = Duration::from_secs(45);

/// Decides which errors a long-running operation retries.
#[derive(Default)]
pub struct Grace {
    /// Until the operation has started, a 401 or 403 means a mistake in the role, and is reported at once.
    has_started: bool,
    streak: Option<ErrorStreak>,
}

/// A run of errors that are not transient, each within the grace period of the one before.
#[derive(Clone, Copy)]
struct ErrorStreak {
    first: Instant,
    last: Instant,
}

impl Grace {
    /// Records that the server has allowed the operation's calls.
    pub fn record_success(&mut self) {
        *self = Self {
            has_started: true,
            streak: None,
        };
    }

    /// Whether to try again: after a transient error, and for 45 seconds after 401 or 403. An informer's
    /// [lasting error](crate::informer::Informer::lasting_error) has had that time already.
    pub fn should_retry(&mut self, error: &Error) -> bool {
        if error.is_transient() {
            // The server may be restarting.
            self.record_success();
            return true;
        }
        let now = Instant::now();
        let first = match self.streak {
            Some(streak) if now.duration_since(streak.last) < GRACE_PERIOD => streak.first,
            _ => now,
        };
        self.streak = Some(ErrorStreak { first, last: now });
        self.has_started && error.is_auth_failure() && now.duration_since(first) < GRACE_PERIOD
    }
}
