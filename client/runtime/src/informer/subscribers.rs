//! Routing each event to the queues that subscribe to it.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use super::{event::Event, key::Key, queue::Queue};

type Queues<K> = Vec<Weak<Queue<K>>>;

/// Subscribers to a single object are found by its key, so events for other objects cost them nothing.
pub(super) struct Subscribers<K> {
    to_all: Queues<K>,
    by_key: HashMap<Key, Queues<K>>,
    /// How many more queues may be added before the dropped ones are removed. This amortizes the cost of a sweep.
    until_sweep: usize,
}

impl<K> Subscribers<K> {
    pub fn new() -> Self {
        Self {
            to_all: Vec::new(),
            by_key: HashMap::new(),
            until_sweep: 0,
        }
    }

    pub fn add(&mut self, queue: &Arc<Queue<K>>, only: Option<Key>) {
        if self.until_sweep == 0 {
            self.sweep();
        }
        self.until_sweep -= 1;
        let queues = match only {
            Some(key) => self.by_key.entry(key).or_default(),
            None => &mut self.to_all,
        };
        queues.push(Arc::downgrade(queue));
    }

    pub fn publish(&self, key: &Key, event: &Event<K>) {
        let queues = self
            .to_all
            .iter()
            .chain(self.by_key.get(key).into_iter().flatten());
        for queue in queues.filter_map(Weak::upgrade) {
            queue.push(key, event.clone());
        }
    }

    pub fn close(self) {
        let queues = self.to_all.iter().chain(self.by_key.values().flatten());
        for queue in queues.filter_map(Weak::upgrade) {
            queue.close();
        }
    }

    fn sweep(&mut self) {
        self.until_sweep = 1;
        for queues in self.by_key.values_mut().chain([&mut self.to_all]) {
            queues.retain(|queue| queue.strong_count() > 0);
            self.until_sweep += queues.len();
        }
        self.by_key.retain(|_, queues| !queues.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_who_have_left_take_no_room_for_long() {
        let mut subscribers = Subscribers::<()>::new();
        let stays = Arc::default();
        subscribers.add(&stays, Some("stays".into()));
        for number in 0..1000 {
            subscribers.add(&Arc::default(), Some(number.to_string().into()));
        }
        assert!(subscribers.by_key.len() <= 3 && subscribers.by_key.contains_key("stays"));
    }
}
