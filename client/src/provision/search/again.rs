//! Cutting the autoscaler's backoff short.

use std::{collections::HashSet, pin::pin, time::Duration};

use futures::{FutureExt, Stream, StreamExt};
use k8s_openapi::api::core::v1::PodTemplate;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;
use tokio::time::{sleep, timeout};

use super::{
    bookmark,
    choice::{as_read, part_of},
    queue::{self, Next},
};
use crate::{
    Clientset, Error,
    informer::{Informer, InformerConfig},
    provision::{
        PROVISION_LABEL,
        clients::{Clients, Deleted},
        place::{Place, SEARCH_LABEL},
        step::RESYNC,
    },
};

/// How long a search gets to make its request again, before the next has its turn.
const TIME_TO_RETURN: Duration = Duration::from_secs(10);
/// After a request has turned out to have changed.
const PAUSE: Duration = Duration::from_secs(1);

impl Clientset {
    /// Has the [searches](super::Search) that found no room ask again, each time that `freed` says that there is more.
    /// Without a namespace, it acts in all.
    ///
    /// The autoscaler leaves a request that found no room alone for 1 to 10 minutes, and tries a new one at once. So this
    /// deletes such a request, and its search, which has to be waiting or reconciled, makes it again. That uses up no
    /// attempt, and moves no deadline. A request that has been booked meanwhile stays, and so does any of GKE's class.
    ///
    /// The oldest search goes first, and the next once the autoscaler has answered. Each goes at most once for each item
    /// of `freed`, and not at all behind an older one that needs no more and has again found no room, until that has been asked for ten times. One that was asked
    /// for again `n` times rests `n` seconds, up to a minute.
    ///
    /// It returns once `freed` has ended and all have had their turn. Any number of processes may run it.
    ///
    /// # Errors
    ///
    /// If the requests cannot be watched. One that cannot be deleted is logged, and passed over.
    pub async fn ask_again(
        &self,
        namespace: Option<&str>,
        freed: impl Stream<Item = ()>,
    ) -> Result<(), Error> {
        let config = InformerConfig::default().labels(PROVISION_LABEL);
        let all = self.autoscaling().all_provisioning_requests();
        let informer = match namespace {
            Some(namespace) => all.in_namespace(namespace).informer_with(config),
            None => all.informer_with(config),
        };
        tokio::select! {
            synced = informer.wait_for_sync(Duration::MAX) => synced?,
            error = informer.lasting_error() => return Err(error),
        }
        let mut changes = informer.events();
        let mut freed = pin!(freed.fuse());
        let mut due = HashSet::new();
        let mut is_freed = false;
        loop {
            while let Some(Some(_)) = changes.next().now_or_never() {}
            while let Some(Some(())) = freed.next().now_or_never() {
                is_freed = true;
            }
            let requests = informer.lister().list();
            if std::mem::take(&mut is_freed) {
                due = requests
                    .iter()
                    .filter_map(|request| request.uid())
                    .collect();
            }
            let pause = match queue::next(
                requests.iter().map(|request| &**request),
                &due,
                self.connection().now(),
            ) {
                Next::Ask(request) => match self.withdraw(request, &informer).await {
                    Ok(false) => Some(PAUSE),
                    result => {
                        if let Err(error) = result {
                            tracing::warn!(
                                request = request.name_any(),
                                "it is left to the autoscaler's backoff: {error}"
                            );
                        }
                        due.remove(&request.uid().unwrap_or_default());
                        continue;
                    }
                },
                Next::Wait(pause) => Some(pause),
                Next::Done if freed.is_done() => return Ok(()),
                Next::Done => None,
            };
            tokio::select! {
                error = informer.lasting_error() => return Err(error),
                item = freed.next(), if !freed.is_done() => is_freed = item.is_some(),
                Some(_) = changes.next(), if pause.is_some() => {}
                () = sleep(pause.unwrap_or(RESYNC)) => {}
            }
        }
    }

    /// Deletes the request as it was read, and waits for the next. Says whether it has had its turn.
    async fn withdraw(
        &self,
        request: &ProvisioningRequest,
        informer: &Informer<ProvisioningRequest>,
    ) -> Result<bool, Error> {
        let namespace = request.namespace().unwrap_or_default();
        let clients = Clients::new(self, &namespace);
        let search = &request.labels()[SEARCH_LABEL];
        let place = Place::of(request);
        let read = clients.templates.get_opt(&bookmark::name(search)).await?;
        let model = clients
            .templates
            .get_opt(request.template_names().next().unwrap_or_default())
            .await?;
        let is_in_the_way = |read: &PodTemplate| {
            Place::of_bookmark(read).alternative != place.alternative
                || read.owner_references() != request.owner_references()
        };
        let Some(mut model) = model.filter(|_| !read.as_ref().is_some_and(is_in_the_way)) else {
            return Ok(true);
        };
        model
            .metadata
            .owner_references
            .clone_from(&request.metadata.owner_references);

        // The cache may be behind, and a bookmark for a search that is over would stay.
        let live = clients.raw_requests().get_opt(&request.name_any()).await?;
        let wanted = bookmark::like(
            search,
            model,
            &Place {
                part: Some(part_of(request).into()),
                repeats: place.repeats.saturating_add(1),
                ..place
            },
        );
        let mut changes = informer.events();
        if live.is_none_or(|live| live.resource_version() != request.resource_version())
            || !bookmark::put(&clients, &wanted, read.as_ref()).await?
            || clients.delete(&as_read(request)).await? == Deleted::NoLongerTheSame
        {
            return Ok(false);
        }
        tracing::info!(
            namespace,
            request = request.name_any(),
            "deleted the request, for it to be made again"
        );
        let is_next = |other: &ProvisioningRequest| {
            other.namespace() == request.namespace()
                && part_of(other) == part_of(request)
                && other.uid() != request.uid()
        };
        let returned = changes
            .by_ref()
            .any(|event| std::future::ready(is_next(event.object())));
        _ = timeout(TIME_TO_RETURN, returned).await;
        Ok(true)
    }
}
