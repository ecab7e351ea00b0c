//! Waking a wait when its request changes. All waits in one namespace share one informer.

use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;
use provreq_schema::internal::text::{Plain, with_causes};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Error,
    informer::{Event, Informer},
    provision::clients::Clients,
};

/// How long the cache gets to catch up with what a poll has read, before the server is asked again.
const CACHE_SYNC_TIMEOUT: Duration = Duration::from_secs(1);
/// How many polls in a row may contradict the cache before the informer is told to list again.
const MAX_FALSE_WAKEUPS: u32 = 2;
const MAX_BACKOFF: Duration = Duration::from_secs(5);

pub(super) struct RequestWatch<'a> {
    clients: &'a Clients,
    informer: Option<Informer<ProvisioningRequest>>,
    /// The request as the last poll read it, if the cache then showed something else.
    read_before_wakeup: Option<ProvisioningRequest>,
    /// How many times in a row the cache has caused a poll that found nothing new.
    false_wakeups: u32,
}

impl<'a> RequestWatch<'a> {
    pub fn new(clients: &'a Clients) -> Self {
        Self {
            clients,
            informer: None,
            read_before_wakeup: None,
            false_wakeups: 0,
        }
    }

    /// The failure that the watch is recovering from.
    pub fn trouble(&self) -> Option<String> {
        let error = self.informer.as_ref()?.last_error()?;
        Some(Plain(with_causes(&*error)).to_string())
    }

    /// Returns once the cache shows something other than `read`, or else after `limit`.
    pub async fn until_changed(
        &mut self,
        read: &ProvisioningRequest,
        limit: Duration,
        mut on_error: impl FnMut(&Error),
    ) -> Result<(), Error> {
        // Getting the informer each time replaces one that has been shut down.
        let informer = self
            .informer
            .insert(self.clients.request_informer())
            .clone();
        let end = Instant::now() + limit;
        self.back_off_if_cache_is_stale(read, &informer, limit)
            .await;

        let mut events =
            informer.events_for(&read.namespace().unwrap_or_default(), &read.name_any());
        let caught_up_by = end.min(Instant::now() + CACHE_SYNC_TIMEOUT);
        let mut has_caught_up = false;
        loop {
            // A request that comes and goes while the watch is down causes no event, hence the timeouts.
            let deadline = if has_caught_up { end } else { caught_up_by };
            let event = tokio::select! {
                biased;
                event = timeout_at(deadline, events.next()) => event,
                error = informer.lasting_error() => return Err(error),
                error = informer.next_error() => {
                    on_error(&error);
                    continue;
                }
            };
            match event {
                Err(_) if has_caught_up => return Ok(()),
                Ok(Some(Event::Added(cached) | Event::Updated { new: cached, .. })) => {
                    if is_same_revision(&cached, read) {
                        has_caught_up = true;
                    } else if has_caught_up || revision(&cached) >= revision(read) {
                        break;
                    }
                }
                Err(_) | Ok(Some(Event::Deleted(_)) | None) => break,
            }
        }
        self.read_before_wakeup = Some(read.clone());
        Ok(())
    }

    /// Backs off, and eventually lists again, while polls find the request unchanged although the cache says
    /// otherwise.
    async fn back_off_if_cache_is_stale(
        &mut self,
        read: &ProvisioningRequest,
        informer: &Informer<ProvisioningRequest>,
        limit: Duration,
    ) {
        match self.read_before_wakeup.take() {
            Some(before) if is_same_revision(&before, read) => self.false_wakeups += 1,
            _ => self.false_wakeups = 0,
        }
        if self.false_wakeups > MAX_FALSE_WAKEUPS && informer.has_synced() {
            informer.relist();
        }
        if self.false_wakeups > 0 {
            let pause =
                Duration::from_millis(100).saturating_mul(2_u32.saturating_pow(self.false_wakeups));
            sleep(pause.min(MAX_BACKOFF).min(limit)).await;
        }
    }
}

fn revision(request: &ProvisioningRequest) -> Option<u64> {
    request.resource_version()?.parse().ok()
}

fn is_same_revision(one: &ProvisioningRequest, other: &ProvisioningRequest) -> bool {
    one.uid() == other.uid() && one.resource_version() == other.resource_version()
}
