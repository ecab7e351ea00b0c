//! The task that keeps a cache equal to the server.

use std::{pin::pin, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{FutureExt, TryStreamExt};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep},
};

use super::{
    cache::Cache,
    config::InformerConfig,
    decode::{Decoder, WatchLine},
    stats::Stats,
    task::Health,
};
use crate::{Error, Object, clock, grace::Grace, transport::Endpoint};

/// After a failure. With jitter, which can double a delay, that is 0.1 to 30 seconds.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(15))
    .with_jitter()
    .without_max_times();
/// A watch that lasts this long shows that the server is well again.
const HEALTHY_WATCH: Duration = Duration::from_millis(900);

/// How many refusals a new informer puts up with, which takes under a second. One of several servers may be starting.
const EARLY_AUTH_FAILURES: u64 = 2;

pub(super) type Transform<K> = Box<dyn Fn(&mut K) + Send + Sync>;

pub(super) struct Reflector<K> {
    pub endpoint: Endpoint,
    pub config: InformerConfig,
    pub transform: Option<Transform<K>>,
    pub stats: Arc<Mutex<Stats>>,
    pub cache: Arc<Cache<K>>,
    pub health: watch::Sender<Health>,
    /// A consumer has found the cache wrong.
    pub relist: Arc<Notify>,
}

/// What to do next.
enum Next {
    /// List at this resource version or later, which the server can answer from its own cache.
    List(String),
    /// List the present state, from etcd.
    ListLatest,
    Watch(String),
}

impl<K: Object> Reflector<K> {
    pub async fn run(self) {
        let mut delays = BACKOFF.build();
        let mut grace = Grace::default();
        let mut next = if self.config.is_first_list_consistent {
            Next::ListLatest
        } else {
            Next::List("0".into())
        };
        loop {
            let started = Instant::now();
            let was_watching = matches!(next, Next::Watch(_));
            let result = match &mut next {
                Next::List(version) => self
                    .list(Some(version))
                    .await
                    .map(|version| next = Next::Watch(version)),
                Next::ListLatest => {
                    // This list also answers whoever has asked for one since.
                    self.relist.notified().now_or_never();
                    self.list(None)
                        .await
                        .map(|version| next = Next::Watch(version))
                }
                Next::Watch(version) => tokio::select! {
                    result = self.watch(version, &mut grace) => result,
                    () = self.relist.notified() => {
                        next = Next::ListLatest;
                        Ok(())
                    }
                },
            };
            let has_failed = result.is_err();
            let has_lasted = started.elapsed() >= HEALTHY_WATCH;
            if was_watching && has_lasted && self.health.borrow().error.is_none() {
                delays = BACKOFF.build();
            }
            if let Err(error) = result {
                // Watches expire all the time, and a list mends that.
                let is_routine = was_watching && error.is_api(410);
                self.stats.lock().errors += 1;
                // 410: that version is too old. 504: the server has not reached it.
                let is_out_of_reach = error.is_api(410) || error.is_api(504);
                next = match next {
                    Next::Watch(version) if is_out_of_reach => Next::List(version),
                    Next::List(_) if is_out_of_reach => Next::ListLatest,
                    // A client that the user built may retry a 504 for longer than the connection waits.
                    Next::List(version)
                        if version != "0" && matches!(error, Error::Timeout { .. }) =>
                    {
                        Next::ListLatest
                    }
                    same => same,
                };
                if !is_routine {
                    self.report(error, &mut grace);
                }
            }
            if has_failed || (was_watching && !has_lasted) {
                sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }

    fn report(&self, error: Error, grace: &mut Grace) {
        tracing::warn!(
            error = &error as &dyn std::error::Error,
            "informer will try again"
        );
        let is_early = error.is_auth_failure() && self.stats.lock().errors <= EARLY_AUTH_FAILURES;
        let is_lasting = !grace.may_pass(&error) && !is_early;
        self.health.send_modify(|health| {
            *health = Health {
                error: Some(error.into()),
                is_lasting,
                ..*health
            }
        });
    }

    /// The cache changes only once the whole list is in, so one that is cut off leaves no trace.
    async fn list(&self, not_older_than: Option<&str>) -> Result<String, Error> {
        let mut params = self.config.list_params();
        params.resource_version = not_older_than.map(Into::into);
        let reply = self.endpoint.list(&params).await?;
        let mut listed = Vec::new();
        let mut undecodable = Vec::new();
        let on_item = |item| match item {
            Ok(object) => listed.push(self.cache.share(self.transformed(object))),
            Err(bad) => undecodable.push(bad),
        };
        let version = Decoder::new(self.config.keep_managed_fields)
            .list(reply, on_item)
            .await?;
        self.cache.replace(
            listed
                .into_iter()
                .map(Ok)
                .chain(undecodable.into_iter().map(Err)),
        );
        self.record_contact().lists += 1;
        self.health.send_modify(|health| health.has_synced = true);
        Ok(version)
    }

    async fn watch(&self, version: &mut String, grace: &mut Grace) -> Result<(), Error> {
        let reply = self
            .endpoint
            .watch(&self.config.watch_params(), version)
            .await?;
        drop(self.record_contact());
        grace.went_well();
        self.health
            .send_if_modified(|health| health.error.take().is_some());
        let mut decoder = Decoder::new(self.config.keep_managed_fields);
        let mut lines = pin!(reply.lines(|line, call| decoder.watch_line::<K>(line, call)));
        while let Some((reached, line)) = lines.try_next().await? {
            self.record_contact().events += u64::from(!matches!(line, WatchLine::Bookmark));
            match line {
                WatchLine::Put(object) => self
                    .cache
                    .put(object.map(|object| self.transformed(object).into())),
                WatchLine::Delete(object) => self
                    .cache
                    .delete(object.map(|object| self.transformed(object))),
                WatchLine::Bookmark => {}
            }
            if let Some(reached) = reached {
                *version = reached;
            }
        }
        Ok(())
    }

    fn record_contact(&self) -> MutexGuard<'_, Stats> {
        let mut stats = self.stats.lock();
        stats.last_contact = Some(clock::now());
        stats
    }

    /// The cache tells objects and their revisions apart by what this puts back.
    fn transformed(&self, mut object: K) -> K {
        let Some(transform) = &self.transform else {
            return object;
        };
        let meta = object.meta();
        let identity = [
            &meta.namespace,
            &meta.name,
            &meta.uid,
            &meta.resource_version,
        ]
        .map(Clone::clone);
        transform(&mut object);
        let meta = object.meta_mut();
        [meta.namespace, meta.name, meta.uid, meta.resource_version] = identity;
        object
    }
}

/// However the task ends, a panic in an index included, consumers can tell that the cache is frozen.
impl<K> Drop for Reflector<K> {
    fn drop(&mut self) {
        self.cache.close();
        let stopped = Error::NotSynced {
            resource: self.endpoint.crd_name(),
            source: None,
        };
        self.health.send_modify(|health| {
            health.is_lasting &= health.error.is_some();
            health.error.get_or_insert(stopped.into());
        });
    }
}
