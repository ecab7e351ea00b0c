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
        object
            .owner_references()
            .iter()
            .map(|owner| owner.uid.clone())
            .collect()
    }
}

pub(super) struct IndexTable<K> {
    values: fn(&K) -> Vec<String>,
    buckets: HashMap<Box<str>, Bucket<K>>,
}

/// A lookup spends its time on CPU cache misses. Most values have one object, so that case is stored inline.
enum Bucket<K> {
    One(Key, Arc<K>),
    Many(BTreeMap<Key, Arc<K>>),
}

impl<K> IndexTable<K> {
    pub fn build<I: Index<K>>(objects: &BTreeMap<Key, Arc<K>>) -> Self {
        let mut table = Self {
            values: I::values,
            buckets: HashMap::new(),
        };
        for (key, object) in objects {
            table.update(key, None, Some(object));
        }
        table
    }

    pub fn get(&self, value: &str) -> Vec<Arc<K>> {
        match self.buckets.get(value) {
            None => Vec::new(),
            Some(Bucket::One(_, object)) => vec![object.clone()],
            Some(Bucket::Many(objects)) => objects.values().cloned().collect(),
        }
    }

    pub fn update(&mut self, key: &Key, old: Option<&K>, new: Option<&Arc<K>>) {
        for value in old.into_iter().flat_map(self.values) {
            self.remove(&value, key);
        }
        let Some(new) = new else { return };
        for value in (self.values)(new) {
            self.insert(value.into(), key.clone(), new.clone());
        }
    }

    fn remove(&mut self, value: &str, key: &Key) {
        let is_emptied = match self.buckets.get_mut(value) {
            None => false,
            Some(Bucket::One(only, _)) => only == key,
            Some(Bucket::Many(objects)) => objects.remove(key).is_some() && objects.is_empty(),
        };
        if is_emptied {
            self.buckets.remove(value);
        }
    }

    fn insert(&mut self, value: Box<str>, key: Key, object: Arc<K>) {
        let Some(bucket) = self.buckets.get_mut(&value) else {
            self.buckets.insert(value, Bucket::One(key, object));
            return;
        };
        match bucket {
            Bucket::One(first_key, first) => {
                *bucket = Bucket::Many([(first_key.clone(), first.clone()), (key, object)].into());
            }
            Bucket::Many(objects) => {
                objects.insert(key, object);
            }
        }
    }
}
