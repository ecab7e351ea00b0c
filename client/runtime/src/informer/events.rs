//! Reading an informer's changes.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures::Stream;

use super::{cache::Cache, event::Event, key::Key, queue::Queue, task::Task};
use crate::Object;

/// A stream of an informer's changes, which ends when the informer is shut down.
///
/// A slow consumer holds up nobody else. Once it is 1,024 events behind, later changes to each object
/// are merged, so its backlog is bounded by the number of objects and it still gets each final state.
#[must_use = "streams do nothing unless polled"]
pub struct Events<K> {
    queue: Arc<Queue<K>>,
    /// Keeps the informer running.
    task: Arc<Task>,
}

impl<K: Object> Events<K> {
    pub(super) fn new(cache: &Cache<K>, task: &Arc<Task>, only: Option<Key>) -> Self {
        let (cached, events) = Self::after_snapshot(cache, task, only);
        events.queue.start_with(cached);
        events
    }

    /// The cached objects, and the changes that follow them.
    pub(super) fn after_snapshot(
        cache: &Cache<K>,
        task: &Arc<Task>,
        only: Option<Key>,
    ) -> (Vec<Arc<K>>, Self) {
        let queue = Arc::new(Queue::default());
        let state = cache.subscribe(&queue, only.clone());
        let cached = match only {
            Some(key) => state.objects.get(&key).into_iter().cloned().collect(),
            None => state.objects.values().cloned().collect(),
        };
        (
            cached,
            Self {
                queue,
                task: task.clone(),
            },
        )
    }

    /// How many events are waiting, counting each merged object as one.
    pub fn backlog(&self) -> usize {
        self.queue.len()
    }
}

impl<K: Object> Stream for Events<K> {
    type Item = Event<K>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event<K>>> {
        self.queue.poll(context)
    }
}

impl<K> fmt::Debug for Events<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Events").field(&self.task.resource).finish()
    }
}
