//! The fake's clock.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

/// The time on the fake's clock, in whole seconds. It follows tokio's, so it stands still while that is
/// paused and jumps when that does.
pub fn now() -> Time {
    let now = crate::clock::now();
    Time(jiff::Timestamp::from_second(now.as_second()).unwrap_or(now))
}
