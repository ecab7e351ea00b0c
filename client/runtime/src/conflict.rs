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

    /// Waits until it is time to try again, or gives the error back if that is not to be done.
    pub async fn wait_or_fail(&mut self, error: Error) -> Result<(), Error> {
        let (Error::Conflict { .. }, Some(delay)) = (&error, self.0.next()) else {
            return Err(error);
        };
        sleep(delay).await;
        Ok(())
    }
}
