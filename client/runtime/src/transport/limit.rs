//! Limiting how many calls are in flight at once.

use std::{
    num::NonZeroUsize,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{error::Elapsed, sleep, timeout},
};

/// With default settings, an API server runs 49 calls at once for all ordinary users together.
const DEFAULT_MAX_IN_FLIGHT: usize = 32;

/// Hands out a permit for each call, first come, first served.
pub(crate) struct InFlightLimit {
    semaphore: Arc<Semaphore>,
    /// How many responses have arrived. A waiting call reads this to tell a busy server from a dead one.
    responses: AtomicUsize,
}

impl Default for InFlightLimit {
    fn default() -> Self {
        Self {
            semaphore: Semaphore::new(DEFAULT_MAX_IN_FLIGHT).into(),
            responses: AtomicUsize::default(),
        }
    }
}

impl InFlightLimit {
    pub fn new(max: NonZeroUsize) -> Self {
        Self {
            semaphore: Semaphore::new(max.get().min(Semaphore::MAX_PERMITS)).into(),
            ..Self::default()
        }
    }

    /// Waits for a permit. A long queue is not a failure, so this times out only if the server
    /// has answered no call at all for `idle_timeout`.
    pub(super) async fn acquire(&self, idle_timeout: Duration) -> Result<Permit, Elapsed> {
        // The future outlives each timeout, so that the call keeps its place in the queue.
        let mut acquiring = pin!(self.semaphore.clone().acquire_owned());
        loop {
            let responses_before = self.responses.load(Ordering::Relaxed);
            match timeout(idle_timeout, &mut acquiring).await {
                Ok(permit) => {
                    return Ok(Permit {
                        semaphore: self.semaphore.clone(),
                        permit: Arc::new(Mutex::new(permit.ok())),
                    });
                }
                Err(elapsed) => {
                    if self.responses.load(Ordering::Relaxed) == responses_before {
                        return Err(elapsed);
                    }
                }
            }
        }
    }

    pub(super) fn record_response(&self) {
        self.responses.fetch_add(1, Ordering::Relaxed);
    }
}

/// Allows one call to be in flight. The request carries a clone, so that a retry can release it while it waits.
#[derive(Clone)]
pub(super) struct Permit {
    semaphore: Arc<Semaphore>,
    permit: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl Permit {
    /// Releases the permit, sleeps, and acquires it again.
    pub async fn sleep(&self, delay: Duration) {
        self.release();
        sleep(delay).await;
        let permit = self.semaphore.clone().acquire_owned().await;
        *self.permit.lock() = permit.ok();
    }

    pub fn release(&self) {
        self.permit.lock().take();
    }
}
