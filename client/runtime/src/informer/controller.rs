//! Driving kube's controller from an informer.

use std::fmt::Debug;

use futures::{FutureExt, StreamExt, stream};
use kube::runtime::{Controller, reflector::store::Writer, watcher};

use super::{event::Event, events::Events, handle::Informer};
use crate::Object;

impl<K: Object + Debug> Informer<K> {
    /// A controller that reconciles this informer's objects, with no watch of its own.
    ///
    /// kube's controller reads its own kind from a `Store`, so that kind is held twice. Owned and
    /// watched kinds are not: pass their informers' [`touched_objects`](Self::touched_objects).
    ///
    /// ```no_run
    /// # fn example(connection: provreq_runtime::Connection) {
    /// use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
    ///
    /// let jobs = connection.all_namespaces::<Job>().informer();
    /// let pods = connection.all_namespaces::<Pod>().informer();
    /// let controller = jobs.controller().owns_shared_stream(pods.touched_objects());
    /// # }
    /// ```
    pub fn controller(&self) -> Controller<K> {
        let informer = self.clone();
        let mut writer = Writer::<K>::default();
        let store = writer.as_reader();
        let triggers = async move {
            informer.task.synced().await;
            // The store must not report ready before it holds the first list.
            let (cached, events) = Events::after_snapshot(&informer.cache, &informer.task, None);
            writer.apply_watcher_event(&watcher::Event::Init);
            for object in &cached {
                writer.apply_watcher_event(&watcher::Event::InitApply(K::clone(object)));
            }
            writer.apply_watcher_event(&watcher::Event::InitDone);
            stream::iter(cached).chain(events.filter_map(move |event| {
                let object = event.object().clone();
                let trigger = if matches!(event, Event::Deleted(_)) {
                    writer.apply_watcher_event(&watcher::Event::Delete(K::clone(&object)));
                    None
                } else {
                    writer.apply_watcher_event(&watcher::Event::Apply(K::clone(&object)));
                    Some(object)
                };
                std::future::ready(trigger)
            }))
        };
        Controller::for_shared_stream(triggers.flatten_stream(), store)
    }
}
