//! Following the objects that a query asks for.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::core::NamespaceResourceScope;
use provreq_schema::internal::text::with_causes;
use provreq_workload::explain::inspect::{Dump, Kind, Query};
use serde_json::json;

use super::{
    read::{params, raw},
    templates::Templates,
};
use crate::{
    AllNamespaces, Clientset, Error, Object, TypedClient,
    informer::{Event, InformerConfig},
};

type Changes = BoxStream<'static, Result<Dump, Error>>;

/// What to do about a failure before the first list.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    KeepTrying,
    Fail,
}

/// As [`Clientset::follow`], but any failure of the first list ends it.
pub fn list_and_follow(clients: &Clientset, query: &Query) -> Changes {
    clients.follow_from(Start::Fail, query)
}

impl Clientset {
    /// The objects that a query asks for with their templates, and then the same for each object that changes. A deleted one comes
    /// once more, with a `deletionTimestamp` and no finalizers. An object's templates are read when it is first
    /// seen or its spec changes, so a change of status costs no call unless one is missing.
    ///
    /// A name has to be the object's own, and the query's kind a request, a buffer or a quota. The stream reconnects by
    /// itself, and meanwhile gives dumps that have only the reason in [`Dump::unread`]. It ends after an error that a retry will not fix.
    pub fn follow(&self, query: &Query) -> BoxStream<'static, Result<Dump, Error>> {
        self.follow_from(Start::KeepTrying, query)
    }

    fn follow_from(&self, start: Start, query: &Query) -> Changes {
        let ours = self.autoscaling();
        let changes = match query.kind {
            Kind::Request => self.changes_in(raw(&ours.all_provisioning_requests()), query, start),
            Kind::Buffer => self.changes_in(raw(&ours.all_capacity_buffers()), query, start),
            Kind::Quota => self.changes(&raw(&ours.capacity_quotas()), query, start),
            other => stream::iter([Err(Error::BadInput(format!(
                "a {other} cannot be followed; name its request"
            )))])
            .boxed(),
        };
        let known = Templates::new(self, query);
        stream::unfold((changes, known), async |(mut changes, mut known)| {
            let mut change = changes.next().await?;
            if let Ok(dump) = &mut change {
                known.add_to(dump).await;
            }
            Some((change, (changes, known)))
        })
        .boxed()
    }

    fn changes_in<K: Object<Scope = NamespaceResourceScope>>(
        &self,
        client: AllNamespaces<K>,
        query: &Query,
        start: Start,
    ) -> Changes {
        match &query.namespace {
            Some(namespace) => self.changes(&client.in_namespace(namespace), query, start),
            None => self.changes(&client, query, start),
        }
    }

    fn changes<K: Object, S>(
        &self,
        client: &TypedClient<K, S>,
        query: &Query,
        start: Start,
    ) -> Changes {
        let fields = params(query).field_selector.unwrap_or_default();
        let informer = client.informer_with(
            InformerConfig::default()
                .labels(query.selector())
                .fields(&fields),
        );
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
        stream::unfold(Some((informer, batches)), move |state| async move {
            let (informer, mut batches) = state?;
            tokio::select! {
                biased;
                batch = batches.next() => Some((Ok(Dump::new(batch?)), Some((informer, batches)))),
                error = informer.lasting_error() => Some((Err(error), None)),
                error = informer.next_error() => {
                    if start == Start::Fail && !informer.has_synced() {
                        return informer.wait_for_sync(Duration::ZERO).await.err().map(|error| (Err(error), None));
                    }
                    let mut trouble = Dump::default();
                    trouble.unread.push(format!("changes ({})", with_causes(&*error)));
                    Some((Ok(trouble), Some((informer, batches))))
                }
            }
        })
        .boxed()
    }
}
