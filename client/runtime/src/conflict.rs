//! Trying a read and a write again when somebody else wrote in between.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::sleep;

use crate::Error;

/// Nine retries make ten tries in all, over one to two seconds.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(250))
    .with_jitter()
    .with_max_times(9);

/// The tries that one write has left.
pub(crate) struct ConflictRetries(ExponentialBackoff);

impl ConflictRetries {
    pub fn new() -> Self {
        Self(BACKOFF.build())
    }

    /// After a conflict, waits until it is time to retry. Returns the error if it is of another kind,
    /// or if no retries are left.
    pub async fn wait_or_fail(&mut self, error: Error) -> Result<(), Error> {
        let (Error::Conflict { .. }, Some(delay)) = (&error, self.0.next()) else {
            return Err(error);
        };
        sleep(delay).await;
        Ok(())
    }
}
