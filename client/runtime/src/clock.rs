//! The time of day, here and on the server.

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;

/// The wall clock, moved by as much as tokio's clock has been paused or advanced. Timestamps then agree
/// with sleeps in tests, and in production this is simply the wall clock.
pub(crate) fn now() -> Timestamp {
    let tokio = tokio::time::Instant::now().into_std();
    let real = std::time::Instant::now();
    let ahead = SignedDuration::try_from(tokio.saturating_duration_since(real));
    let behind = SignedDuration::try_from(real.saturating_duration_since(tokio));
    let offset = ahead.unwrap_or_default() - behind.unwrap_or_default();
    Timestamp::now()
        .checked_add(offset)
        .unwrap_or(Timestamp::MAX)
}

/// The server's clock, as far as the `Date` headers of its answers show it.
#[derive(Default)]
pub(crate) struct ServerClock {
    /// How far it is ahead of ours.
    skew: Mutex<SignedDuration>,
}

impl ServerClock {
    pub fn now(&self) -> Timestamp {
        now()
            .checked_add(*self.skew.lock())
            .unwrap_or(Timestamp::MAX)
    }

    /// Updates the skew from the `Date` of an answer to a call that was sent and answered at these times, by our clock.
    ///
    /// A date is in whole seconds, and was written at some moment in between. That allows a range of
    /// skews, and the estimate moves no further than it must. So clocks that agree keep a skew of zero.
    pub fn observe(&self, date: &[u8], sent: Timestamp, answered: Timestamp) {
        let Ok(date) = DateTimeParser::new().parse_timestamp(date) else {
            return;
        };
        let min_skew = date.duration_since(answered);
        let max_skew = date.duration_since(sent) + SignedDuration::from_secs(1);
        let mut skew = self.skew.lock();
        *skew = (*skew).min(max_skew).max(min_skew);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_skew_moves_only_as_far_as_a_date_requires() {
        let clock = ServerClock::default();
        let at = |time: &str| format!("2026-03-02T{time}Z").parse().unwrap();
        // The date, when the call was sent and answered, and the skew in milliseconds after it.
        for (date, sent, answered, skew) in [
            (
                "Mon, 02 Mar 2026 08:00:00 GMT",
                "08:00:00.7",
                "08:00:00.9",
                0,
            ),
            ("Mon, 02 Mar 2026 08:00:20 GMT", "08:00:00", "08:00:25", 0),
            (
                "Mon, 02 Mar 2026 09:00:00 GMT",
                "08:00:00",
                "08:00:00.1",
                3_599_900,
            ),
            (
                "Mon, 02 Mar 2026 09:00:01 GMT",
                "08:00:01",
                "08:00:09",
                3_599_900,
            ),
            ("yesterday", "08:00:00", "08:00:00", 3_599_900),
            (
                "Mon, 02 Mar 2026 07:00:00 GMT",
                "08:00:00.5",
                "08:00:00.6",
                -3_599_500,
            ),
        ] {
            clock.observe(date.as_bytes(), at(sent), at(answered));
            assert_eq!(clock.skew.lock().as_millis(), skew, "{date}");
        }
    }
}
