//! Caches that follow the server, with indexes and old-and-new events.
//!
//! ```no_run
//! # async fn example(connection: provreq_runtime::Connection) -> Result<(), provreq_runtime::Error> {
//! use std::time::Duration;
//! use futures::StreamExt;
//! use k8s_openapi::api::batch::v1::Job;
//! use provreq_runtime::informer::Event;
//!
//! let informer = connection.all_namespaces::<Job>().informer();
//! informer.wait_for_sync(Duration::from_secs(30)).await?;
//! println!("{} Jobs in ml", informer.lister().by_namespace("ml").len());
//!
//! let mut events = informer.events();
//! while let Some(event) = events.next().await {
//!     if let Event::Updated { old, new } = event {
//!         println!("{:?} -> {:?}", old.status, new.status);
//!     }
//! }
//! # Ok(()) }
//! ```

mod cache;
mod config;
#[cfg(feature = "unstable-runtime")]
mod controller;
mod decode;
mod events;
mod factory;
mod index;
mod lister;
mod reflector;
mod scan;

use std::{fmt, sync::Arc, time::Duration};

use cache::Cache;
pub use config::InformerConfig;
pub use decode::Undecodable;
pub use events::{Event, Events};
pub use factory::InformerFactory;
use factory::Task;
use futures::{Stream, StreamExt, stream};
pub use index::Index;
pub use lister::Lister;

use crate::{Error, Object};

/// One watch and its cache. It runs until its last clone, lister and event stream are dropped.
pub struct Informer<K> {
    cache: Arc<Cache<K>>,
    task: Arc<Task>,
}

impl<K: Object> Informer<K> {
    /// Waits until the cache holds a complete list. The error carries the informer's latest failure.
    pub async fn wait_for_sync(&self, deadline: Duration) -> Result<(), Error> {
        self.task.wait_for_sync(deadline).await
    }

    /// Whether the cache has held a complete list.
    pub fn has_synced(&self) -> bool {
        self.task.health.borrow().has_synced
    }

    /// The failure that the informer is recovering from, if any. A stopped informer always has one.
    pub fn last_error(&self) -> Option<Arc<Error>> {
        self.task.health.borrow().error.clone()
    }

    /// The objects that are left out of the cache because they do not fit `K`.
    pub fn undecodable(&self) -> Vec<Undecodable> {
        self.cache.read().undecodable.values().cloned().collect()
    }

    /// Reads the cache.
    pub fn lister(&self) -> Lister<K> {
        Lister(self.clone())
    }

    /// An [`Event::Added`] for each cached object, then every change.
    pub fn events(&self) -> Events<K> {
        Events::new(self, None)
    }

    /// As [`events`](Self::events), for one object. `namespace` is empty for a cluster-scoped kind.
    pub fn events_for(&self, namespace: &str, name: &str) -> Events<K> {
        Events::new(self, Some(cache::key(namespace, name)))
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

    /// Resolves with a failure that trying again will not mend, such as a missing right. While the informer is
    /// well, this never resolves, so use it in a `select!` beside the events.
    pub async fn lasting_error(&self) -> Error {
        let is_lasting =
            |health: &factory::Health| health.error.as_ref().is_some_and(|error| !error.is_transient());
        if self.task.health.clone().wait_for(is_lasting).await.is_err() {
            std::future::pending::<()>().await;
        }
        self.task.not_synced()
    }
}

impl<K> Clone for Informer<K> {
    fn clone(&self) -> Self {
        Self { cache: self.cache.clone(), task: self.task.clone() }
    }
}

impl<K> fmt::Debug for Informer<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Informer").field(&self.task.resource).finish()
    }
}
