//! The bound on calls in flight.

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
const DEFAULT: usize = 32;

/// Calls take turns, in the order in which they come.
pub(crate) struct InFlightLimit {
    free: Arc<Semaphore>,
    answers: AtomicUsize,
}

impl Default for InFlightLimit {
    fn default() -> Self {
        Self {
            free: Semaphore::new(DEFAULT).into(),
            answers: AtomicUsize::default(),
        }
    }
}

impl InFlightLimit {
    pub fn new(most: NonZeroUsize) -> Self {
        Self {
            free: Semaphore::new(most.get().min(Semaphore::MAX_PERMITS)).into(),
            ..Self::default()
        }
    }

    /// A long queue is no failure, so this gives up only when no call has been answered for `patience`.
    pub(super) async fn take(&self, patience: Duration) -> Result<Permit, Elapsed> {
        let mut turn = pin!(self.free.clone().acquire_owned());
        loop {
            let answers = self.answers.load(Ordering::Relaxed);
            match timeout(patience, &mut turn).await {
                Err(_) if answers != self.answers.load(Ordering::Relaxed) => {}
                turn => {
                    return Ok(Permit {
                        free: self.free.clone(),
                        permit: Arc::new(Mutex::new(turn?.ok())),
                    });
                }
            }
        }
    }

    pub(super) fn record_response(&self) {
        self.answers.fetch_add(1, Ordering::Relaxed);
    }
}

/// One call's turn. Its request carries a clone, for the retries.
#[derive(Clone)]
pub(super) struct Permit {
    free: Arc<Semaphore>,
    permit: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl Permit {
    /// Lets other calls go first meanwhile.
    pub async fn sleep(&self, delay: Duration) {
        self.end();
        sleep(delay).await;
        let permit = self.free.clone().acquire_owned().await;
        *self.permit.lock() = permit.ok();
    }

    pub fn end(&self) {
        self.permit.lock().take();
    }
}
