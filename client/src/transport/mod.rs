//! Sending requests, whatever the kind.

mod discovery;
mod endpoint;
mod reply;
mod warnings;
mod wrapped;

use std::time::Duration;

pub(crate) use discovery::NegotiatedVersions;
pub(crate) use endpoint::Endpoint;
pub(crate) use reply::Reply;
pub(crate) use warnings::Warnings;

/// Delays that double up to a cap, each shortened at random so that clients fall out of step.
pub(crate) struct Backoff {
    first: Duration,
    next: Duration,
    cap: Duration,
}

impl Backoff {
    pub fn new(first: Duration, cap: Duration) -> Self {
        Self { first, next: first, cap }
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.next = self.cap.min(self.next * 2);
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}
