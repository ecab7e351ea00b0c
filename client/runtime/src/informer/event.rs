//! One change to a cache.

use std::sync::Arc;

use crate::Object;

/// A change to the cache.
#[derive(Debug)]
pub enum Event<K> {
    /// The object is new, or has entered the informer's filter.
    Added(Arc<K>),
    /// The object has changed. One that was recreated under the same name is deleted and added instead.
    Updated {
        /// The object as this consumer last saw it.
        old: Arc<K>,
        /// The object now.
        new: Arc<K>,
    },
    /// The object is gone, has left the filter, or can no longer be decoded. This is its last known state.
    Deleted(Arc<K>),
}

impl<K> Event<K> {
    /// The latest known state of the object.
    pub fn object(&self) -> &Arc<K> {
        match self {
            Self::Added(object) | Self::Updated { new: object, .. } | Self::Deleted(object) => {
                object
            }
        }
    }
}

impl<K> Clone for Event<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Added(object) => Self::Added(object.clone()),
            Self::Updated { old, new } => Self::Updated {
                old: old.clone(),
                new: new.clone(),
            },
            Self::Deleted(object) => Self::Deleted(object.clone()),
        }
    }
}

/// The events that take a consumer from `old` to `new`.
pub(super) fn transition<K: Object>(
    old: Option<Arc<K>>,
    new: Arc<K>,
) -> impl Iterator<Item = Event<K>> {
    let (first, second) = match old {
        Some(old) if old.meta().uid == new.meta().uid => (None, Event::Updated { old, new }),
        old => (old.map(Event::Deleted), Event::Added(new)),
    };
    first.into_iter().chain([second])
}
