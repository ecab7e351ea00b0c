//! Indexes over a cache.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::ResourceExt;
use provreq_api::{v1, v1beta1};

use super::cache::Key;
use crate::Object;

/// A way to find cached objects by some value of theirs.
///
/// An index needs no registration. It is built at its first lookup, and kept up to date from then on.
///
/// ```
/// use provreq_client::{api::v1::ProvisioningRequest, informer::{Index, Lister}};
///
/// struct ByPhase;
///
/// impl Index<ProvisioningRequest> for ByPhase {
///     fn values(request: &ProvisioningRequest) -> Vec<String> {
///         vec![request.phase().phase.to_string()]
///     }
/// }
///
/// fn count_failed(lister: &Lister<ProvisioningRequest>) -> usize {
///     lister.by_index::<ByPhase>("Failed").len()
/// }
/// ```
pub trait Index<K>: 'static {
    /// The values under which the object is found. This runs under the cache's lock, so it must depend
    /// on the object alone.
    fn values(object: &K) -> Vec<String>;
}

/// Finds requests by their provisioning class.
#[derive(Debug)]
pub enum ByClass {}

/// Finds requests by a PodTemplate that they refer to, given as `namespace/name`.
#[derive(Debug)]
pub enum ByPodTemplate {}

macro_rules! index_requests {
    ($($request:ty),*) => {$(
        impl Index<$request> for ByClass {
            fn values(request: &$request) -> Vec<String> {
                vec![request.spec.provisioning_class_name.clone()]
            }
        }

        impl Index<$request> for ByPodTemplate {
            fn values(request: &$request) -> Vec<String> {
                let namespace = request.metadata.namespace.as_deref().unwrap_or_default();
                request.spec.pod_sets.iter().map(|set| format!("{namespace}/{}", set.pod_template_ref.name)).collect()
            }
        }
    )*};
}

index_requests!(v1::ProvisioningRequest, v1beta1::ProvisioningRequest);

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
        objects.iter().for_each(|(key, object)| table.update(key, None, Some(object)));
        table
    }

    pub fn get(&self, value: &str) -> Vec<Arc<K>> {
        self.buckets.get(value).map(|bucket| bucket.values().cloned().collect()).unwrap_or_default()
    }

    pub fn update(&mut self, key: &Key, old: Option<&K>, new: Option<&Arc<K>>) {
        for value in old.into_iter().flat_map(self.values) {
            if self
                .buckets
                .get_mut(&value)
                .is_some_and(|bucket| bucket.remove(key).is_some() && bucket.is_empty())
            {
                self.buckets.remove(&value);
            }
        }
        let Some(new) = new else { return };
        for value in (self.values)(new) {
            self.buckets.entry(value).or_default().insert(key.clone(), new.clone());
        }
    }
}
