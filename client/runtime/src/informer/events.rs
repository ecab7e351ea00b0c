//! Each consumer's own queue of changes.

use std::{
    collections::{BTreeMap, VecDeque},
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use futures::Stream;
use parking_lot::Mutex;

use super::{Informer, cache::Key};
use crate::Object;

/// How far a consumer may fall behind before changes to the same object are merged.
const EXACT_EVENTS: usize = 1024;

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
            Self::Added(object) | Self::Updated { new: object, .. } | Self::Deleted(object) => object,
        }
    }
}

impl<K> Clone for Event<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Added(object) => Self::Added(object.clone()),
            Self::Updated { old, new } => Self::Updated { old: old.clone(), new: new.clone() },
            Self::Deleted(object) => Self::Deleted(object.clone()),
        }
    }
}

/// The events that take a consumer from `old` to `new`.
pub(super) fn transition<K: Object>(old: Option<Arc<K>>, new: Arc<K>) -> impl Iterator<Item = Event<K>> {
    let (first, second) = match old {
        Some(old) if old.meta().uid == new.meta().uid => (None, Event::Updated { old, new }),
        old => (old.map(Event::Deleted), Event::Added(new)),
    };
    first.into_iter().chain([second])
}

/// A stream of an informer's changes, which ends when the informer is shut down.
///
/// A slow consumer holds up nobody else. Once it is 1,024 events behind, later changes to each object
/// are merged, so its backlog is bounded by the number of objects and it still gets each final state.
#[must_use = "streams do nothing unless polled"]
pub struct Events<K> {
    queue: Arc<Queue<K>>,
    informer: Informer<K>,
}

impl<K: Object> Events<K> {
    pub(super) fn new(informer: &Informer<K>, only: Option<Key>) -> Self {
        let (cached, events) = Self::after_snapshot(informer, only);
        for object in cached.into_iter().rev() {
            events.queue.0.lock().exact.push_front(Event::Added(object));
        }
        events
    }

    /// The cached objects, and the changes that follow them.
    pub(super) fn after_snapshot(informer: &Informer<K>, only: Option<Key>) -> (Vec<Arc<K>>, Self) {
        let queue = Arc::new(Queue::default());
        let state = informer.cache.subscribe(&queue, only.clone());
        let cached = match only {
            Some(key) => state.objects.get(&key).into_iter().cloned().collect(),
            None => state.objects.values().cloned().collect(),
        };
        (cached, Self { queue, informer: informer.clone() })
    }

    /// How many events are waiting, counting each merged object as one.
    pub fn backlog(&self) -> usize {
        let backlog = self.queue.0.lock();
        backlog.exact.len() + backlog.merged.len()
    }
}

impl<K: Object> Stream for Events<K> {
    type Item = Event<K>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event<K>>> {
        let backlog = &mut *self.queue.0.lock();
        if backlog.exact.is_empty() {
            for Merged { seen, latest } in std::mem::take(&mut backlog.merged).into_values() {
                match latest {
                    Event::Deleted(last) => {
                        let gone =
                            seen.map(|seen| if seen.meta().uid == last.meta().uid { last } else { seen });
                        backlog.exact.extend(gone.map(Event::Deleted));
                    }
                    latest => backlog.exact.extend(transition(seen, latest.object().clone())),
                }
            }
        }
        match backlog.exact.pop_front() {
            None if !backlog.is_closed => {
                backlog.waker = Some(context.waker().clone());
                Poll::Pending
            }
            event => Poll::Ready(event),
        }
    }
}

impl<K> fmt::Debug for Events<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Events").field(&self.informer).finish()
    }
}

pub(super) struct Queue<K>(Mutex<Backlog<K>>);

struct Backlog<K> {
    exact: VecDeque<Event<K>>,
    /// What came after `exact`.
    merged: BTreeMap<Key, Merged<K>>,
    is_closed: bool,
    waker: Option<Waker>,
}

struct Merged<K> {
    /// The object as the consumer knows it once it has read `exact`.
    seen: Option<Arc<K>>,
    latest: Event<K>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self(Mutex::new(Backlog {
            exact: VecDeque::new(),
            merged: BTreeMap::new(),
            is_closed: false,
            waker: None,
        }))
    }
}

impl<K> Queue<K> {
    pub fn push(&self, key: &Key, event: Event<K>) {
        self.change(|backlog| {
            if backlog.merged.is_empty() && backlog.exact.len() < EXACT_EVENTS {
                return backlog.exact.push_back(event);
            }
            let seen = match (backlog.merged.remove(key), &event) {
                (Some(earlier), _) => earlier.seen,
                (None, Event::Added(_)) => None,
                (None, Event::Updated { old, .. } | Event::Deleted(old)) => Some(old.clone()),
            };
            // An object that came and went unseen takes no room.
            if seen.is_some() || !matches!(event, Event::Deleted(_)) {
                backlog.merged.insert(key.clone(), Merged { seen, latest: event });
            }
        });
    }

    pub fn close(&self) {
        self.change(|backlog| backlog.is_closed = true);
    }

    fn change(&self, change: impl FnOnce(&mut Backlog<K>)) {
        let mut backlog = self.0.lock();
        change(&mut backlog);
        let waker = backlog.waker.take();
        drop(backlog);
        waker.into_iter().for_each(Waker::wake);
    }
}
