//! A running reflector, as its consumers see it.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::AbortHandle,
    time,
};

use super::stats::Stats;
use crate::Error;

#[derive(Default)]
pub(super) struct Health {
    pub has_synced: bool,
    pub error: Option<Arc<Error>>,
    /// Whether the error is one that retrying is not expected to fix.
    pub is_lasting: bool,
}

/// A reflector's task, which stops when this is dropped.
pub(super) struct Task {
    pub resource: String,
    pub health: watch::Receiver<Health>,
    pub relist: Arc<Notify>,
    pub stats: Arc<Mutex<Stats>>,
    pub abort: AbortHandle,
}

impl Task {
    pub async fn wait_for_sync(&self, timeout: Duration) -> Result<(), Error> {
        match time::timeout(timeout, self.synced()).await {
            Ok(true) => Ok(()),
            _ => Err(self.not_synced()),
        }
    }

    /// False if the informer stops first.
    pub async fn synced(&self) -> bool {
        self.health
            .clone()
            .wait_for(|health| health.has_synced)
            .await
            .is_ok()
    }

    pub fn not_synced(&self) -> Error {
        Error::NotSynced {
            resource: self.resource.clone(),
            source: self.health.borrow().error.clone(),
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.abort.abort();
    }
}
