//! Following the objects that a query asks for.

use std::sync::Arc;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::core::NamespaceResourceScope;
use provreq_api::inspect::{Dump, Kind, Query};
use provreq_schema::text::with_causes;
use serde_json::json;

use super::read::{params, raw};
use crate::{
    AllNamespaces, Clientset, Error, Object, TypedClient,
    informer::{Event, InformerConfig},
};

type Changes = BoxStream<'static, Result<Dump, Error>>;

impl Clientset {
    /// What [`look_up`](Self::look_up) gives, and then the same for each object that changes. A deleted one comes
    /// once more, with a `deletionTimestamp` and no finalizers.
    ///
    /// A name has to be the object's own, and the query's kind a request, a buffer or a quota. The stream reconnects by
    /// itself, and meanwhile gives dumps that have only the reason in [`Dump::unread`]. It ends after an error that trying again will not mend.
    pub fn follow(&self, query: &Query) -> BoxStream<'static, Result<Dump, Error>> {
        let ours = self.autoscaling();
        let changes = match query.kind {
            Kind::Request => self.changes_in(raw(&ours.all_provisioning_requests()), query),
            Kind::Buffer => self.changes_in(raw(&ours.all_capacity_buffers()), query),
            Kind::Quota => self.changes(&raw(&ours.capacity_quotas()), query),
            other => stream::iter([Err(Error::BadInput(format!(
                "a {other} cannot be followed; name its request"
            )))])
            .boxed(),
        };
        let clients = self.clone();
        let query = Arc::new(query.clone());
        let with_templates = move |dump: Result<Dump, Error>| {
            let clients = clients.clone();
            let query = query.clone();
            async move {
                let mut dump = dump?;
                clients.add_templates(&query, &mut dump).await;
                Ok(dump)
            }
        };
        changes.then(with_templates).boxed()
    }

    fn changes_in<K: Object<Scope = NamespaceResourceScope>>(
        &self,
        client: AllNamespaces<K>,
        query: &Query,
    ) -> Changes {
        match &query.namespace {
            Some(namespace) => self.changes(&client.in_namespace(namespace), query),
            None => self.changes(&client, query),
        }
    }

    fn changes<K: Object, S>(&self, client: &TypedClient<K, S>, query: &Query) -> Changes {
        let fields = params(query).field_selector.unwrap_or_default();
        let informer =
            client.informer_with(InformerConfig::default().labels(query.selector()).fields(&fields));
        let connection = self.connection().clone();
        let as_json = move |event: Event<K>| {
            let mut object = json!(**event.object());
            if let Event::Deleted(_) = event {
                object["metadata"]["deletionTimestamp"] = json!(connection.now());
                object["metadata"]["finalizers"] = json!([]);
            }
            object
        };
        let batches = informer.events().map(as_json).ready_chunks(10_000);
        stream::unfold(Some((informer, batches)), async |state| {
            let (informer, mut batches) = state?;
            tokio::select! {
                biased;
                batch = batches.next() => Some((Ok(Dump::new(batch?)), Some((informer, batches)))),
                error = informer.lasting_error() => Some((Err(error), None)),
                error = informer.next_error() => {
                    let mut trouble = Dump::default();
                    trouble.unread.push(format!("changes ({})", with_causes(&*error)));
                    Some((Ok(trouble), Some((informer, batches))))
                }
            }
        })
        .boxed()
    }
}
