//! The handle through which an informer is used.

use std::{fmt, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};

use super::{
    cache::Cache,
    decode::Undecodable,
    event::Event,
    events::Events,
    key::key,
    lister::Lister,
    stats::Stats,
    task::{Health, Task},
};
use crate::{Error, Object};

/// One watch and its cache. It runs until its last clone, lister and event stream are dropped.
pub struct Informer<K> {
    pub(super) cache: Arc<Cache<K>>,
    pub(super) task: Arc<Task>,
}

impl<K: Object> Informer<K> {
    /// Waits until the cache holds a complete list.
    ///
    /// # Errors
    ///
    /// [`Error::NotSynced`], with the informer's latest failure, if the timeout passes or it stops first.
    pub async fn wait_for_sync(&self, timeout: Duration) -> Result<(), Error> {
        self.task.wait_for_sync(timeout).await
    }

    /// Whether the cache has held a complete list.
    pub fn has_synced(&self) -> bool {
        self.task.health.borrow().has_synced
    }

    /// The failure that the informer is recovering from, if any. A stopped informer always has one.
    pub fn last_error(&self) -> Option<Arc<Error>> {
        self.task.health.borrow().error.clone()
    }

    /// Resolves with the next failure, from which the informer may well recover. Use it in a `select!`, to report
    /// trouble as it happens.
    pub async fn next_error(&self) -> Arc<Error> {
        let mut health = self.task.health.clone();
        health.mark_unchanged();
        while health.changed().await.is_ok() {
            if let Some(error) = health.borrow().error.clone() {
                return error;
            }
        }
        std::future::pending().await
    }

    /// How many lists, events and errors there have been, and when the server was last heard from.
    pub fn stats(&self) -> Stats {
        *self.task.stats.lock()
    }

    /// The objects that are left out of the cache because they do not fit `K`.
    pub fn undecodable(&self) -> Vec<Undecodable> {
        self.cache.read().undecodable.values().cloned().collect()
    }

    /// Has the informer drop its watch and list again, from etcd. Consumers get the difference as events.
    ///
    /// Use it when a read from the server keeps contradicting the cache. After etcd is restored from a
    /// backup, a watch can stay open and silent, and the informer cannot tell by itself. Calls that come
    /// close together lead to one list.
    pub fn relist(&self) {
        self.task.relist.notify_one();
    }

    /// Reads the cache.
    pub fn lister(&self) -> Lister<K> {
        Lister {
            cache: self.cache.clone(),
            task: self.task.clone(),
        }
    }

    /// An [`Event::Added`] for each cached object, then every change.
    pub fn events(&self) -> Events<K> {
        Events::new(&self.cache, &self.task, None)
    }

    /// As [`events`](Self::events), for one object. `namespace` is empty for a cluster-scoped kind.
    pub fn events_for(&self, namespace: &str, name: &str) -> Events<K> {
        Events::new(&self.cache, &self.task, Some(key(namespace, name)))
    }

    /// The cached object behind each event, and for an update both the old and the new one.
    ///
    /// This is what kube's `Controller::owns_shared_stream` and `watches_shared_stream` take.
    pub fn touched_objects(&self) -> impl Stream<Item = Arc<K>> + Send + use<K> {
        self.events().flat_map(|event| {
            let (old, new) = match event {
                Event::Added(object) | Event::Deleted(object) => (None, object),
                Event::Updated { old, new } => (Some(old), new),
            };
            stream::iter(old.into_iter().chain([new]))
        })
    }

    /// Resolves with a failure that retrying will not fix, such as a missing permission. While the informer is
    /// healthy, this never resolves, so use it in a `select!` beside the events.
    ///
    /// A server that has just started refuses everybody, so once a watch has worked, 401 and 403 count only after 45 seconds.
    pub async fn lasting_error(&self) -> Error {
        let is_lasting = |health: &Health| health.error.is_some() && health.is_lasting;
        if self.task.health.clone().wait_for(is_lasting).await.is_err() {
            std::future::pending::<()>().await;
        }
        self.task.not_synced()
    }
}

impl<K> Clone for Informer<K> {
    fn clone(&self) -> Self {
        Self {
            cache: self.cache.clone(),
            task: self.task.clone(),
        }
    }
}

impl<K> fmt::Debug for Informer<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Informer")
            .field(&self.task.resource)
            .finish()
    }
}
