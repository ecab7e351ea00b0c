//! When the next attempt is due.

use std::time::Duration;

use super::{
    DEFAULT_BACKOFF_BASE_SECONDS, DEFAULT_BACKOFF_LIMIT_COUNT, DEFAULT_BACKOFF_MAX_SECONDS,
    v1beta2::RetryStrategy,
};

impl RetryStrategy {
    /// How long after the previous attempt ended this one starts. `None` means give up.
    ///
    /// Attempt 1 starts at once. Absent fields take their defaults, negative ones act as 0, and a delay
    /// without a cap saturates. Kueue adds up to 0.01 % of jitter, which this leaves out.
    ///
    /// ```
    /// use provreq_api::kueue::v1beta2::RetryStrategy;
    ///
    /// let seconds = |attempt| RetryStrategy::default().delay_before(attempt).map(|d| d.as_secs());
    /// assert_eq!([1, 2, 3, 4, 5].map(seconds), [Some(0), Some(60), Some(120), Some(240), None]);
    /// ```
    pub fn delay_before(&self, attempt: u32) -> Option<Duration> {
        let base = setting(self.backoff_base_seconds, DEFAULT_BACKOFF_BASE_SECONDS);
        let cap = setting(self.backoff_max_seconds, DEFAULT_BACKOFF_MAX_SECONDS);
        let limit = setting(self.backoff_limit_count, DEFAULT_BACKOFF_LIMIT_COUNT);
        let retry = attempt.saturating_sub(1);
        if u64::from(retry) > limit {
            return None;
        }
        let seconds = match retry {
            0 => 0,
            1 => base,
            _ => {
                let doubled = base.saturating_mul(2_u64.saturating_pow(retry - 1));
                if cap == 0 { doubled } else { doubled.min(cap) }
            }
        };
        Some(Duration::from_secs(seconds))
    }
}

/// A field's value or its default. A negative value counts as 0.
fn setting(value: Option<i32>, default: i32) -> u64 {
    u64::try_from(value.unwrap_or(default)).unwrap_or(0)
}
