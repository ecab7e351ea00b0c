//! Reading a cache.

use std::{fmt, sync::Arc};

use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};

use super::{
    cache::Cache,
    index::{ByOwner, Index},
    key::key,
    task::Task,
};
use crate::Object;

/// Reads an informer's cache, which is empty until the informer has synced.
///
/// Results are in order of `namespace/name`. A lister keeps its informer running.
#[derive(Clone)]
pub struct Lister<K> {
    pub(super) cache: Arc<Cache<K>>,
    pub(super) task: Arc<Task>,
}

impl<K: Object> Lister<K> {
    /// One object of a namespaced kind.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.cache
            .read()
            .objects
            .get(&key(namespace, name))
            .cloned()
    }

    /// One object of a cluster-scoped kind.
    pub fn get_cluster_scoped(&self, name: &str) -> Option<Arc<K>>
    where
        K: Object<Scope = kube::core::ClusterResourceScope>,
    {
        self.get("", name)
    }

    /// All objects.
    pub fn list(&self) -> Vec<Arc<K>> {
        self.cache.read().objects.values().cloned().collect()
    }

    /// The objects in one namespace.
    pub fn by_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let prefix = key(namespace, "");
        let state = self.cache.read();
        let within = state
            .objects
            .range(prefix.clone()..)
            .take_while(|(key, _)| key.starts_with(&*prefix));
        within.map(|(_, object)| object.clone()).collect()
    }

    /// The objects whose labels match. This scans the cache.
    pub fn by_labels(&self, selector: &Selector) -> Vec<Arc<K>> {
        self.cache
            .read()
            .objects
            .values()
            .filter(|object| selector.matches(object.labels()))
            .cloned()
            .collect()
    }

    /// The objects that have an owner with this uid.
    pub fn by_owner(&self, uid: &str) -> Vec<Arc<K>> {
        self.by_index::<ByOwner>(uid)
    }

    /// The objects for which the [`Index`] gives this value.
    pub fn by_index<I: Index<K>>(&self, value: &str) -> Vec<Arc<K>> {
        self.cache.by_index::<I>(value)
    }

    /// How many objects there are.
    pub fn len(&self) -> usize {
        self.cache.read().objects.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<K> fmt::Debug for Lister<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lister").field(&self.task.resource).finish()
    }
}
