//! Stepping until there is an outcome, woken by a shared watch.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{FutureExt, StreamExt, channel::mpsc, stream, stream::BoxStream};
use kube::ResourceExt;
use provreq_api::{
    classes, diagnose::Booking, explain::explain, lint::Warning, v1::ProvisioningRequest,
};
use provreq_schema::text::{Plain, with_causes};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    Capacity, PROVISION_LABEL, Progress, Provision, ProvisionError, Update, WorkloadState,
    decide::{Aim, Followed, Verdict},
    step::RESYNC,
};
use crate::{
    Error, Grace,
    informer::{Event, Informer, InformerConfig},
};

/// After a failure, or a step that brought nothing new.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

/// How long the cache gets to show what a step has read, before the server is asked again.
const CATCHING_UP: Duration = Duration::from_secs(1);

/// How many steps in a row may contradict the cache before the informer is told to list again.
const TOLERATED_DOUBTS: u32 = 2;

/// How long after the deadline the explanation may take to look for missing templates.
const EXPLAINING: Duration = Duration::from_secs(1);

pub(super) type Reporter<'a> = dyn FnMut(Progress) + Send + 'a;

/// What a wait reports, and then its result.
pub(super) fn as_stream<F>(
    wait: impl FnOnce(Box<Reporter<'static>>) -> F,
) -> BoxStream<'static, Result<Progress, ProvisionError>>
where
    F: Future<Output = Result<Capacity, ProvisionError>> + Send + 'static,
{
    let (sender, receiver) = mpsc::unbounded();
    // Sending fails only when the receiver is gone, and then so is the wait.
    let send = move |item| drop(sender.unbounded_send(item));
    let send_last = send.clone();
    let work = wait(Box::new(move |progress| send(Ok(progress))))
        .map(move |result| send_last(result.map(Progress::Ready)));
    stream::select(
        receiver,
        work.into_stream().filter_map(|()| std::future::ready(None)),
    )
    .boxed()
}

impl Provision {
    /// Submits, waits by watching, and retries, until there is capacity or the deadline passes.
    ///
    /// Transient errors are retried, so it outlasts a restart of the server. Dropping the future leaves the
    /// request in place, and a later call takes it up again. All waits in one namespace share one watch.
    ///
    /// # Errors
    ///
    /// [`ProvisionError::Ended`] if the last attempt ends without capacity, [`ProvisionError::TimedOut`] at
    /// the deadline, and otherwise as [`submit`](Self::submit).
    pub async fn wait(&self, deadline: Duration) -> Result<Capacity, ProvisionError> {
        self.run(deadline, &mut |_| {}).await
    }

    /// Gets nodes for a workload that outlives any booking, such as a Deployment, and whose pods must therefore not
    /// name a request. It [waits](Self::wait) for the booking, and deletes the request at once.
    ///
    /// Create or scale the workload straight afterwards, as it was written. The autoscaler counts on the nodes while they
    /// boot, and its later pods get nodes in the ordinary way. For a workload that runs already, only the pods that it
    /// lacks are asked for, so give it with the replicas that it is about to have.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::apps::v1::Deployment;
    /// # async fn example(clients: provreq_client::Clientset, web: Deployment) -> Result<(), Box<dyn std::error::Error>> {
    /// # use std::time::Duration;
    /// # use provreq_client::api::classes;
    /// let provision = clients.provision("ml", "web").class(classes::BEST_EFFORT_ATOMIC_SCALE_UP).workload(&web);
    /// provision.make_room(Duration::from_mins(30)).await?;
    /// clients.connection().namespaced("ml").create(&Default::default(), &web).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ProvisionError::NodesNeedTheirRequest`] unless the class is one of Cluster Autoscaler's own two, and otherwise
    /// as [`wait`](Self::wait).
    pub async fn make_room(&self, deadline: Duration) -> Result<(), ProvisionError> {
        if let Some(class) = self
            .description
            .class_name()
            .filter(|class| !classes::is_upstreams(class))
        {
            return Err(ProvisionError::NodesNeedTheirRequest(class.into()));
        }
        let mut unattached = self.clone();
        unattached.description.forecast.unattached();
        Ok(unattached.wait(deadline).await?.release().await?)
    }

    /// As [`wait`](Self::wait), reporting each change. The stream ends with [`Progress::Ready`] or an error.
    pub fn progress(
        &self,
        deadline: Duration,
    ) -> BoxStream<'static, Result<Progress, ProvisionError>> {
        let provision = self.clone();
        as_stream(|mut report| async move { provision.run(deadline, &mut *report).await })
    }

    pub(super) async fn run(
        &self,
        deadline: Duration,
        report: &mut Reporter<'_>,
    ) -> Result<Capacity, ProvisionError> {
        let mut waiter = Waiter {
            provision: self,
            report,
            followed: None,
            reported: None,
            dry_run_failure: None,
            warnings: Vec::new(),
            informer: None,
            doubts: 0,
            retrying: None,
            trouble: None,
            grace: Grace::default(),
        };
        if let Ok(result) = timeout(deadline, waiter.drive()).await {
            return result;
        }
        let mut explanation = None;
        if let Some(Followed { request, .. }) = &waiter.followed {
            let thorough = timeout(EXPLAINING, self.clients.explain(request)).await;
            let mut found =
                thorough.unwrap_or_else(|_| explain(request, &[], self.clients.connection.now()));
            found.add_warnings(&waiter.warnings);
            explanation = Some(found.into());
        }
        Err(ProvisionError::TimedOut {
            explanation,
            source: waiter.retrying.map(Box::new),
        })
    }
}

struct Waiter<'a> {
    provision: &'a Provision,
    report: &'a mut (dyn FnMut(Progress) + Send),
    followed: Option<Followed>,
    reported: Option<Update>,
    /// It goes out with the next update.
    dry_run_failure: Option<String>,
    /// Those that have been reported.
    warnings: Vec<Warning>,
    informer: Option<Informer<ProvisioningRequest>>,
    /// How many times in a row the cache has called for a step that found nothing new.
    doubts: u32,
    /// The failure that is being retried.
    retrying: Option<Error>,
    /// The last one that was reported, until things go well again.
    trouble: Option<String>,
    grace: Grace,
}

/// Why it is time for the next step.
enum Wake {
    /// A delay is over, and the cache has had nothing to say against the last step.
    Due,
    /// The cache shows something other than this request, which the last step read.
    CacheDiffers(Box<ProvisioningRequest>),
}

impl Waiter<'_> {
    async fn drive(&mut self) -> Result<Capacity, ProvisionError> {
        let provision = self.provision;
        let mut driver = provision.driver();
        let mut delays = BACKOFF.build();
        let mut wake = Wake::Due;
        loop {
            let aim = self
                .followed
                .clone()
                .map_or(Aim::Step(WorkloadState::Waiting), Aim::Wait);
            let verdict = driver.run(&aim).await;
            self.retrying = None;
            if let Ok(verdict) = &verdict {
                self.grace.went_well();
                self.dry_run_failure = driver.new_dry_run_failure();
                let followed = self
                    .followed
                    .as_ref()
                    .map(|followed| followed.request.uid());
                if let Some(request) = verdict
                    .request()
                    .filter(|request| Some(request.uid()) != followed)
                {
                    self.warn(driver.warnings(request));
                }
            }
            let waited = match verdict {
                Ok(Verdict::NothingToDo) => return Ok(Capacity::NOT_NEEDED),
                Ok(Verdict::Ready(request)) => {
                    self.follow(&request);
                    return provision.capacity(*request);
                }
                Ok(Verdict::GaveUp(outcome, last)) => {
                    if let Some(request) = last {
                        self.follow(&request);
                    }
                    return Err(outcome.into());
                }
                Ok(Verdict::Retrying(request, left)) => Ok(self.back_off(&request, left).await),
                Ok(Verdict::Submitted(request)) => {
                    self.weigh_the_cache(&wake, &request);
                    self.follow(&request);
                    if self.doubts > 0 {
                        sleep(delays.next().unwrap_or_default()).await;
                    }
                    self.watch(request).await.map_err(ProvisionError::Client)
                }
                Err(error) => Err(error),
            };
            match waited {
                Ok(reason) => {
                    if self.doubts == 0 {
                        delays = BACKOFF.build();
                    }
                    if self
                        .informer
                        .as_ref()
                        .is_none_or(|informer| informer.last_error().is_none())
                    {
                        self.trouble = None;
                    }
                    wake = reason;
                }
                Err(error) => {
                    self.absorb(error)?;
                    sleep(delays.next().unwrap_or_default()).await;
                }
            }
        }
    }

    /// Each attempt has the same warnings, but for the names in them.
    fn warn(&mut self, warnings: Vec<Warning>) {
        let is_new = |new: &Warning| {
            self.warnings
                .iter()
                .all(|old| (old.code, &old.path) != (new.code, &new.path))
        };
        for warning in warnings.into_iter().filter(is_new).collect::<Vec<_>>() {
            (self.report)(Progress::Warning(warning.clone()));
            self.warnings.push(warning);
        }
    }

    async fn back_off(&mut self, ended: &ProvisioningRequest, left: Duration) -> Wake {
        self.doubts = 0;
        let now = self.provision.clients.connection.now();
        let followed = self.follow(ended);
        if followed.noticed_end.is_none() {
            followed.noticed_end = Some(now);
            (self.report)(Progress::RetryIn(left));
        }
        sleep(left.min(RESYNC)).await;
        Wake::Due
    }

    /// Counts a step that found the request as it was, although the cache had said otherwise.
    fn weigh_the_cache(&mut self, wake: &Wake, read: &ProvisioningRequest) {
        match wake {
            Wake::CacheDiffers(before) if is_same_revision(before, read) => self.doubts += 1,
            _ => self.doubts = 0,
        }
        if self.doubts > TOLERATED_DOUBTS
            && let Some(informer) = &self.informer
            && informer.has_synced()
        {
            informer.relist();
        }
    }

    /// Reports changes to a request that the autoscaler has not answered, until one calls for a step.
    async fn watch(&mut self, read: Box<ProvisioningRequest>) -> Result<Wake, Error> {
        // Asking each time replaces one that has been shut down.
        let informer = self
            .provision
            .clients
            .requests
            .informer_with(InformerConfig::default().labels(PROVISION_LABEL));
        self.informer = Some(informer.clone());
        let mut events =
            informer.events_for(&read.namespace().unwrap_or_default(), &read.name_any());
        let started = Instant::now();
        let mut has_caught_up = false;
        loop {
            // A request that comes and goes while the watch is down causes no event, hence the timeouts.
            let deadline = started + if has_caught_up { RESYNC } else { CATCHING_UP };
            let event = tokio::select! {
                biased;
                event = timeout_at(deadline, events.next()) => event,
                error = informer.lasting_error() => return Err(error),
                error = informer.next_error() => {
                    self.report_trouble(&error);
                    continue;
                }
            };
            let cached = match event {
                Ok(Some(Event::Added(cached) | Event::Updated { new: cached, .. })) => cached,
                Err(_) if has_caught_up => return Ok(Wake::Due),
                Err(_) | Ok(Some(Event::Deleted(_)) | None) => return Ok(Wake::CacheDiffers(read)),
            };
            if !has_caught_up && revision(&cached) < revision(&read) {
                continue;
            }
            has_caught_up |= is_same_revision(&cached, &read);
            if has_caught_up && cached.uid() == read.uid() {
                self.follow(&cached);
            }
            let is_unanswered =
                Booking::of(&cached, self.provision.clients.connection.now()) == Booking::Waiting;
            let is_there =
                cached.uid() == read.uid() && cached.metadata.deletion_timestamp.is_none();
            if !(has_caught_up && is_unanswered && is_there) {
                return Ok(Wake::CacheDiffers(read));
            }
        }
    }

    /// Gives the error back, unless it may pass.
    fn absorb(&mut self, error: ProvisionError) -> Result<(), ProvisionError> {
        let cause = match error {
            ProvisionError::Client(error) if self.grace.may_pass(&error) => error,
            ProvisionError::NoQuotaToRetry { source, .. } if self.grace.may_pass(&source) => {
                *source
            }
            error => return Err(error),
        };
        self.report_trouble(&cause);
        self.retrying = Some(cause);
        Ok(())
    }

    fn report_trouble(&mut self, error: &Error) {
        let text = Plain(with_causes(error)).to_string();
        if self.trouble.as_ref() != Some(&text) {
            self.trouble = Some(text.clone());
            (self.report)(Progress::Trouble(text));
        }
    }

    fn follow(&mut self, request: &ProvisioningRequest) -> &mut Followed {
        let update = Update::of(request);
        let dry_run_failure = self.dry_run_failure.take();
        if self.reported.as_ref() != Some(&update) || dry_run_failure.is_some() {
            self.reported = Some(update.clone());
            (self.report)(Progress::Update(Update {
                dry_run_failure,
                ..update
            }));
        }
        let earlier = self
            .followed
            .take()
            .filter(|earlier| earlier.request.uid() == request.uid());
        let noticed_end = earlier.and_then(|earlier| earlier.noticed_end);
        self.followed.insert(Followed {
            request: request.clone().into(),
            noticed_end,
        })
    }
}

fn revision(request: &ProvisioningRequest) -> Option<u64> {
    request.resource_version()?.parse().ok()
}

fn is_same_revision(one: &ProvisioningRequest, other: &ProvisioningRequest) -> bool {
    one.uid() == other.uid() && one.resource_version() == other.resource_version()
}
