//! The objects, their indexes and their subscribers, which change together under one lock.

use std::{any::TypeId, collections::BTreeMap, sync::Arc};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{
    decode::Undecodable,
    event::{Event, transition},
    index::{Index, IndexTable},
    key::{Key, key, key_of},
    queue::Queue,
    subscribers::Subscribers,
};
use crate::Object;

pub(super) struct Cache<K>(RwLock<State<K>>);

pub(super) struct State<K> {
    pub objects: BTreeMap<Key, Arc<K>>,
    pub undecodable: BTreeMap<Key, Undecodable>,
    indexes: BTreeMap<TypeId, IndexTable<K>>,
    /// `None` once the informer has stopped.
    subscribers: Option<Subscribers<K>>,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self(RwLock::new(State {
            objects: BTreeMap::new(),
            undecodable: BTreeMap::new(),
            indexes: BTreeMap::new(),
            subscribers: Some(Subscribers::new()),
        }))
    }
}

impl<K> Cache<K> {
    pub fn read(&self) -> RwLockReadGuard<'_, State<K>> {
        self.0.read()
    }

    pub fn close(&self) {
        let subscribers = self.0.write().subscribers.take();
        if let Some(subscribers) = subscribers {
            subscribers.close();
        }
    }
}

impl<K: Object> Cache<K> {
    /// Returns the cached copy if it has the same revision, so that a relist does not hold everything twice.
    pub fn share(&self, object: K) -> Arc<K> {
        let state = self.read();
        // The first list has nothing to share, and so need not build a key for each object.
        if !state.objects.is_empty()
            && let Some(cached) = state.objects.get(&key_of(&object))
            && cached.meta().uid == object.meta().uid
            && cached.meta().resource_version == object.meta().resource_version
        {
            return cached.clone();
        }
        Arc::new(object)
    }

    /// Makes the cache hold exactly these objects.
    pub fn replace(&self, listed: impl Iterator<Item = Result<Arc<K>, Undecodable>>) {
        let mut state = self.0.write();
        let mut vanished = state.objects.clone();
        state.undecodable.clear();
        for object in listed {
            let key = state.put(object);
            vanished.remove(&key);
        }
        for (key, last) in vanished {
            state.remove(&key, Some(last));
        }
    }

    pub fn put(&self, object: Result<Arc<K>, Undecodable>) {
        self.0.write().put(object);
    }

    pub fn delete(&self, object: Result<K, Undecodable>) {
        let (key, last) = match object {
            Ok(object) => (key_of(&object), Some(Arc::new(object))),
            Err(bad) => (key(&bad.namespace, &bad.name), None),
        };
        self.0.write().remove(&key, last);
    }

    /// Looks up an index, which is built on first use.
    pub fn by_index<I: Index<K>>(&self, value: &str) -> Vec<Arc<K>> {
        if let Some(table) = self.read().indexes.get(&TypeId::of::<I>()) {
            return table.get(value);
        }
        let State {
            objects, indexes, ..
        } = &mut *self.0.write();
        indexes
            .entry(TypeId::of::<I>())
            .or_insert_with(|| IndexTable::build::<I>(objects))
            .get(value)
    }

    /// Sends later changes to `queue`. The returned guard shows the state just before the first of them.
    pub fn subscribe(
        &self,
        queue: &Arc<Queue<K>>,
        only: Option<Key>,
    ) -> RwLockReadGuard<'_, State<K>> {
        let mut state = self.0.write();
        match &mut state.subscribers {
            Some(subscribers) => subscribers.add(queue, only),
            None => queue.close(),
        }
        RwLockWriteGuard::downgrade(state)
    }
}

impl<K: Object> State<K> {
    fn put(&mut self, object: Result<Arc<K>, Undecodable>) -> Key {
        let new = match object {
            Ok(object) => object,
            Err(bad) => {
                tracing::warn!(
                    bad.namespace,
                    bad.name,
                    bad.problem,
                    "skipping an object that cannot be decoded"
                );
                // Keeping the last good revision would show a state that the server has left.
                let key = key(&bad.namespace, &bad.name);
                self.remove(&key, None);
                self.undecodable.insert(key.clone(), bad);
                return key;
            }
        };
        let key = key_of(&*new);
        self.undecodable.remove(&key);
        let old = self.objects.insert(key.clone(), new.clone());
        if !old.as_ref().is_some_and(|old| Arc::ptr_eq(old, &new)) {
            for table in self.indexes.values_mut() {
                table.update(&key, old.as_deref(), Some(&new));
            }
            for event in transition(old, new) {
                self.publish(&key, &event);
            }
        }
        key
    }

    fn remove(&mut self, key: &Key, last: Option<Arc<K>>) {
        self.undecodable.remove(key);
        if let Some(old) = self.objects.remove(key) {
            for table in self.indexes.values_mut() {
                table.update(key, Some(&old), None);
            }
            self.publish(key, &Event::Deleted(last.unwrap_or(old)));
        }
    }

    fn publish(&self, key: &Key, event: &Event<K>) {
        if let Some(subscribers) = &self.subscribers {
            subscribers.publish(key, event);
        }
    }
}
