//! Each consumer's own queue of changes.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use parking_lot::Mutex;

use super::{
    event::{Event, transition},
    key::Key,
};
use crate::Object;

/// How far a consumer may fall behind before changes to the same object are merged.
const EXACT_EVENTS: usize = 1024;

pub(super) struct Queue<K>(Mutex<Backlog<K>>);

struct Backlog<K> {
    exact: VecDeque<Event<K>>,
    /// The changes that came after those in `exact`, merged into one for each object.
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
            // An object that was added and deleted before the consumer saw it needs no entry.
            if seen.is_some() || !matches!(event, Event::Deleted(_)) {
                backlog.merged.insert(
                    key.clone(),
                    Merged {
                        seen,
                        latest: event,
                    },
                );
            }
        });
    }

    /// Puts an `Added` for each object ahead of all that is queued.
    pub fn start_with(&self, objects: Vec<Arc<K>>) {
        let mut backlog = self.0.lock();
        for object in objects.into_iter().rev() {
            backlog.exact.push_front(Event::Added(object));
        }
    }

    pub fn len(&self) -> usize {
        let backlog = self.0.lock();
        backlog.exact.len() + backlog.merged.len()
    }

    pub fn close(&self) {
        self.change(|backlog| backlog.is_closed = true);
    }

    fn change(&self, change: impl FnOnce(&mut Backlog<K>)) {
        let mut backlog = self.0.lock();
        change(&mut backlog);
        let waker = backlog.waker.take();
        drop(backlog);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<K: Object> Queue<K> {
    pub fn poll(&self, context: &Context<'_>) -> Poll<Option<Event<K>>> {
        let mut backlog = self.0.lock();
        if backlog.exact.is_empty() {
            backlog.unmerge();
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

impl<K: Object> Backlog<K> {
    /// Turns each merged object into the events that lead to its final state.
    fn unmerge(&mut self) {
        for Merged { seen, latest } in std::mem::take(&mut self.merged).into_values() {
            match (seen, latest) {
                (None, Event::Deleted(_)) => {}
                (Some(seen), Event::Deleted(last)) => {
                    let gone = if seen.meta().uid == last.meta().uid {
                        last
                    } else {
                        seen
                    };
                    self.exact.push_back(Event::Deleted(gone));
                }
                (seen, latest) => self.exact.extend(transition(seen, latest.object().clone())),
            }
        }
    }
}
