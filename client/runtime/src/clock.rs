//! The time of day, as tokio sees it.

use jiff::{SignedDuration, Timestamp};

/// The wall clock, moved by as much as tokio's clock has been paused or advanced. Timestamps then agree
/// with sleeps in tests, and in production this is simply the wall clock.
pub(crate) fn now() -> Timestamp {
    let tokio = tokio::time::Instant::now().into_std();
    let real = std::time::Instant::now();
    let signed = |duration| SignedDuration::try_from(duration).unwrap_or_default();
    let offset =
        signed(tokio.saturating_duration_since(real)) - signed(real.saturating_duration_since(tokio));
    Timestamp::now().checked_add(offset).unwrap_or(Timestamp::MAX)
}
