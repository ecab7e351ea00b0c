//! Indexes over a cache.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::ResourceExt;

use super::key::Key;
use crate::Object;

/// A way to find cached objects by some value of theirs.
///
/// An index needs no registration. It is built at its first lookup, and kept up to date from then on.
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use provreq_runtime::informer::{Index, Lister};
///
/// struct ByNode;
///
/// impl Index<Pod> for ByNode {
///     fn values(pod: &Pod) -> Vec<String> {
///         pod.spec.iter().filter_map(|spec| spec.node_name.clone()).collect()
///     }
/// }
///
/// fn count_on(node: &str, lister: &Lister<Pod>) -> usize {
///     lister.by_index::<ByNode>(node).len()
/// }
/// ```
pub trait Index<K>: 'static {
    /// The values under which the object is found. This runs under the cache's lock, so it must depend
    /// on the object alone.
    fn values(object: &K) -> Vec<String>;
}

pub(super) enum ByOwner {}

impl<K: Object> Index<K> for ByOwner {
    fn values(object: &K) -> Vec<String> {
        object.owner_references().iter().map(|owner| owner.uid.clone()).collect()
    }
}

pub(super) struct IndexTable<K> {
    values: fn(&K) -> Vec<String>,
    buckets: HashMap<String, BTreeMap<Key, Arc<K>>>,
}

impl<K> IndexTable<K> {
    pub fn build<I: Index<K>>(objects: &BTreeMap<Key, Arc<K>>) -> Self {
        let mut table = Self { values: I::values, buckets: HashMap::new() };
        for (key, object) in objects {
            table.update(key, None, Some(object));
        }
        table
    }

    pub fn get(&self, value: &str) -> Vec<Arc<K>> {
        self.buckets.get(value).map(|bucket| bucket.values().cloned().collect()).unwrap_or_default()
    }

    pub fn update(&mut self, key: &Key, old: Option<&K>, new: Option<&Arc<K>>) {
        for value in old.into_iter().flat_map(self.values) {
            let Some(bucket) = self.buckets.get_mut(&value) else { continue };
            bucket.remove(key);
            if bucket.is_empty() {
                self.buckets.remove(&value);
            }
        }
        let Some(new) = new else { return };
        for value in (self.values)(new) {
            self.buckets.entry(value).or_default().insert(key.clone(), new.clone());
        }
    }
}
