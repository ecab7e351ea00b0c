//! Sharing informers, and their lifetime.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fmt,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::future;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{
    cache::Cache,
    config::InformerConfig,
    handle::Informer,
    reflector::{Reflector, Transform},
    task::{Health, Task},
};
use crate::{Error, Object, transport::Endpoint};

/// The running informers of a connection: one for each kind, scope and [`InformerConfig`].
///
/// Start or join one with [`TypedClient::informer`](crate::TypedClient::informer).
#[derive(Clone)]
pub struct InformerFactory(Arc<Mutex<HashMap<InformerId, Running>>>);

#[derive(PartialEq, Eq, Hash)]
struct InformerId {
    kind: TypeId,
    resource: String,
    namespace: Option<String>,
    versions: &'static [&'static str],
    config: InformerConfig,
    /// Transforms cannot be compared, so each gets a number of its own.
    transform: Option<u64>,
}

struct Running {
    cache: Weak<dyn Any + Send + Sync>,
    task: Weak<Task>,
}

impl Running {
    /// A new handle to the informer, unless it has been dropped or has stopped.
    fn upgrade<K: Object>(&self) -> Option<Informer<K>> {
        let task = self.task.upgrade()?;
        if task.abort.is_finished() {
            return None;
        }
        let cache = self.cache.upgrade()?.downcast().ok()?;
        Some(Informer { cache, task })
    }
}

impl InformerFactory {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Waits until every running informer has synced.
    ///
    /// # Errors
    ///
    /// [`Error::NotSynced`], with the informer's latest failure, if one has not synced within the timeout or
    /// has stopped.
    pub async fn wait_for_sync(&self, timeout: Duration) -> Result<(), Error> {
        let tasks: Vec<_> = self
            .0
            .lock()
            .values()
            .filter_map(|running| running.task.upgrade())
            .collect();
        future::try_join_all(tasks.iter().map(|task| task.wait_for_sync(timeout)))
            .await
            .map(drop)
    }

    /// Stops every running informer and waits until its watch is closed. Event streams end once they
    /// are drained, and listers keep what they last saw.
    pub async fn shutdown(&self) {
        let tasks: Vec<_> = self
            .0
            .lock()
            .drain()
            .filter_map(|(_, running)| running.task.upgrade())
            .collect();
        for task in &tasks {
            task.abort.abort();
        }
        for task in tasks {
            let mut health = task.health.clone();
            // The channel closes when the reflector is dropped.
            while health.changed().await.is_ok() {}
        }
    }

    pub(crate) fn get_or_start<K: Object>(
        &self,
        endpoint: &Endpoint,
        config: InformerConfig,
        transform: Option<Transform<K>>,
    ) -> Informer<K> {
        static TRANSFORMS: AtomicU64 = AtomicU64::new(0);
        let id = InformerId {
            kind: TypeId::of::<K>(),
            resource: endpoint.crd_name(),
            namespace: endpoint.namespace.clone(),
            versions: endpoint.candidates,
            config: config.clone(),
            transform: transform
                .as_ref()
                .map(|_| TRANSFORMS.fetch_add(1, Ordering::Relaxed)),
        };
        let mut all = self.0.lock();
        if let Some(informer) = all.get(&id).and_then(Running::upgrade) {
            return informer;
        }
        all.retain(|_, running| running.task.strong_count() > 0);

        let cache = Arc::new(Cache::default());
        let (health_sender, health) = watch::channel(Health::default());
        let relist = Arc::new(Notify::new());
        let stats = Arc::<Mutex<_>>::default();
        let reflector = Reflector {
            endpoint: endpoint.clone(),
            transform,
            stats: stats.clone(),
            config,
            cache: cache.clone(),
            health: health_sender,
            relist: relist.clone(),
        };
        let abort = tokio::spawn(reflector.run()).abort_handle();
        let task = Arc::new(Task {
            resource: endpoint.crd_name(),
            health,
            relist,
            stats,
            abort,
        });
        all.insert(
            id,
            Running {
                cache: Arc::downgrade(&cache) as _,
                task: Arc::downgrade(&task),
            },
        );
        Informer { cache, task }
    }
}

impl fmt::Debug for InformerFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InformerFactory").finish_non_exhaustive()
    }
}
