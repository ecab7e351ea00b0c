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
/// A watch that lasts this long shows that the server is healthy again.
const HEALTHY_WATCH: Duration = Duration::from_millis(900);

/// How many 401 or 403 answers a new informer tolerates, which takes under a second. One of several servers may be starting.
const EARLY_AUTH_FAILURES: u64 = 2;

pub(super) type Transform<K> = Box<dyn Fn(&mut K) + Send + Sync>;

pub(super) struct Reflector<K> {
    pub endpoint: Endpoint,
    pub config: InformerConfig,
    pub transform: Option<Transform<K>>,
    pub stats: Arc<Mutex<Stats>>,
    pub cache: Arc<Cache<K>>,
    pub health: watch::Sender<Health>,
    /// Notified when a consumer finds that the cache is wrong.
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

impl Next {
    /// What to do after this step has failed.
    fn after_error(self, error: &Error) -> Self {
        // 410: that version is too old. 504: the server has not reached it.
        let is_version_unavailable = error.is_api(410) || error.is_api(504);
        let has_timed_out = matches!(error, Error::Timeout { .. });
        match self {
            Self::Watch(version) if is_version_unavailable => Self::List(version),
            Self::List(_) if is_version_unavailable => Self::ListLatest,
            // A client that the user built may retry a 504 for longer than the connection waits.
            Self::List(version) if version != "0" && has_timed_out => Self::ListLatest,
            same => same,
        }
    }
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
            let result = self.step(&mut next, &mut grace).await;
            let has_failed = result.is_err();
            let has_lasted = started.elapsed() >= HEALTHY_WATCH;
            if was_watching && has_lasted && self.health.borrow().error.is_none() {
                delays = BACKOFF.build();
            }
            if let Err(error) = result {
                self.stats.lock().errors += 1;
                next = next.after_error(&error);
                // Watches expire all the time, and a new list fixes that, so it is not reported.
                let is_expired_watch = was_watching && error.is_api(410);
                if !is_expired_watch {
                    self.report(error, &mut grace);
                }
            }
            if has_failed || (was_watching && !has_lasted) {
                sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }

    /// Runs one list or one watch, and advances `next`.
    async fn step(&self, next: &mut Next, grace: &mut Grace) -> Result<(), Error> {
        match next {
            Next::List(version) => *next = Next::Watch(self.list(Some(version)).await?),
            Next::ListLatest => {
                // This list also satisfies a relist that has been requested meanwhile.
                self.relist.notified().now_or_never();
                *next = Next::Watch(self.list(None).await?);
            }
            Next::Watch(version) => tokio::select! {
                result = self.watch(version, grace) => result?,
                () = self.relist.notified() => *next = Next::ListLatest,
            },
        }
        Ok(())
    }

    fn report(&self, error: Error, grace: &mut Grace) {
        tracing::warn!(
            error = &error as &dyn std::error::Error,
            "informer will try again"
        );
        let is_early = error.is_auth_failure() && self.stats.lock().errors <= EARLY_AUTH_FAILURES;
        let is_lasting = !grace.should_retry(&error) && !is_early;
        self.health.send_modify(|health| {
            health.error = Some(error.into());
            health.is_lasting = is_lasting;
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
        let decoded = listed.into_iter().map(Ok);
        let skipped = undecodable.into_iter().map(Err);
        self.cache.replace(decoded.chain(skipped));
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
        grace.record_success();
        self.health
            .send_if_modified(|health| health.error.take().is_some());
        let mut decoder = Decoder::new(self.config.keep_managed_fields);
        let mut lines = pin!(reply.lines(|line, call| decoder.watch_line::<K>(line, call)));
        while let Some((new_version, line)) = lines.try_next().await? {
            {
                let mut stats = self.record_contact();
                if !matches!(line, WatchLine::Bookmark) {
                    stats.events += 1;
                }
            }
            match line {
                WatchLine::Put(object) => {
                    let object = object.map(|object| Arc::new(self.transformed(object)));
                    self.cache.put(object);
                }
                WatchLine::Delete(object) => {
                    let object = object.map(|object| self.transformed(object));
                    self.cache.delete(object);
                }
                WatchLine::Bookmark => {}
            }
            if let Some(new_version) = new_version {
                *version = new_version;
            }
        }
        Ok(())
    }

    fn record_contact(&self) -> MutexGuard<'_, Stats> {
        let mut stats = self.stats.lock();
        stats.last_contact = Some(clock::now());
        stats
    }

    /// Applies the user's transform, and then restores the fields by which the cache identifies
    /// an object and its revision.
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

/// This runs however the task ends, even if an index panics, so consumers can tell that the cache is frozen.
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
