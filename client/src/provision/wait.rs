//! Stepping until there is an outcome, woken by a shared watch.

use std::{fmt, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{FutureExt, StreamExt, channel::mpsc, stream, stream::BoxStream};
use kube::ResourceExt;
use provreq_api::{
    conditions::{self, Phase},
    explain::explain,
    v1::ProvisioningRequest,
};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Capacity, PROVISION_LABEL, Provision, ProvisionError, WorkloadState, marks,
    step::{RESYNC, State},
    submit::Created,
};
use crate::{
    Error,
    informer::{Event, Informer, InformerConfig},
};

/// After a failure, or a step that brought nothing new.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();

/// How long after the deadline the explanation may take to look for missing templates.
const EXPLAINING: Duration = Duration::from_secs(1);

/// How long a wait that is under way puts up with 401 and 403. A server that has just started refuses
/// users until it has read their roles, and the informer may take half a minute to try again.
const REFUSAL_GRACE: Duration = Duration::from_secs(45);

/// An item of [`Provision::progress`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Progress {
    /// The current attempt has changed.
    Update(Update),
    /// The current attempt has ended, and another follows after this long.
    RetryIn(Duration),
    /// The capacity is there. This is the last item.
    Ready(Capacity),
}

/// The state of an attempt. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Update {
    /// The request's name.
    pub request: String,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// The request's phase.
    pub phase: Phase,
    /// The reason for the phase or, while the request waits, for what holds it up.
    pub reason: String,
    /// The message that goes with the reason.
    pub message: String,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.request, self.phase)?;
        let mut words = [&self.reason, &self.message]
            .into_iter()
            .filter(|text| !text.is_empty() && *text != self.phase.as_str());
        words.try_for_each(|text| write!(f, ": {text}"))
    }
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

    /// As [`wait`](Self::wait), reporting each change. The stream ends with [`Progress::Ready`] or an error.
    pub fn progress(&self, deadline: Duration) -> BoxStream<'static, Result<Progress, ProvisionError>> {
        let (provision, (sender, receiver)) = (self.clone(), mpsc::unbounded());
        let work = async move {
            // Sending fails only when the receiver is gone, and then so is this future.
            let send = |item| drop(sender.unbounded_send(item));
            send(provision.run(deadline, &mut |progress| send(Ok(progress))).await.map(Progress::Ready));
        };
        stream::select(receiver, work.into_stream().filter_map(|()| std::future::ready(None))).boxed()
    }

    async fn run(
        &self,
        deadline: Duration,
        report: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Capacity, ProvisionError> {
        let mut waiter = Waiter {
            provision: self,
            report,
            followed: None,
            reported: None,
            retrying: None,
            refused_since: None,
        };
        if let Ok(result) = timeout(deadline, waiter.drive()).await {
            return result;
        }
        let mut explanation = None;
        if let Some(request) = &waiter.followed {
            let thorough = timeout(EXPLAINING, self.clients.explain(request)).await;
            explanation = Some(
                thorough.unwrap_or_else(|_| explain(request, &[], self.clients.connection.now())).into(),
            );
        }
        Err(ProvisionError::TimedOut { explanation, source: waiter.retrying.map(Box::new) })
    }
}

struct Waiter<'a> {
    provision: &'a Provision,
    report: &'a mut (dyn FnMut(Progress) + Send),
    followed: Option<ProvisioningRequest>,
    reported: Option<Update>,
    retrying: Option<Error>,
    refused_since: Option<Instant>,
}

impl Waiter<'_> {
    async fn drive(&mut self) -> Result<Capacity, ProvisionError> {
        let mut delays = BACKOFF.build();
        let (mut created, mut informer, mut announced) = (Created::default(), None, None);
        loop {
            let state =
                self.provision.advance(WorkloadState::Waiting, self.followed.as_ref(), &mut created).await;
            self.retrying = None;
            let was_woken = match state {
                Ok(State::Ready(capacity)) => {
                    capacity.request().into_iter().for_each(|request| self.follow(request.clone()));
                    return Ok(capacity);
                }
                Ok(State::GaveUp(outcome)) => return Err(outcome.into()),
                Ok(State::BackingOff(request, left)) => {
                    let is_news = announced.replace(request.uid()) != Some(request.uid());
                    self.follow(request);
                    if is_news {
                        (self.report)(Progress::RetryIn(left));
                    }
                    sleep(left.min(RESYNC)).await;
                    Ok(true)
                }
                Ok(State::Waiting(request)) => {
                    self.follow(request.clone());
                    let config = InformerConfig::default().labels(PROVISION_LABEL);
                    let informer =
                        informer.get_or_insert_with(|| self.provision.clients.requests.informer_with(config));
                    // A request that comes and goes while the watch is down causes no event, hence the timeout.
                    timeout(RESYNC, self.watch(informer, &request)).await.unwrap_or(Ok(true))
                }
                Err(ProvisionError::Client(error)) => Err(error),
                Err(error) => return Err(error),
            };
            match was_woken {
                Ok(true) => {
                    self.refused_since = None;
                    delays = BACKOFF.build();
                    continue;
                }
                Ok(false) => {}
                Err(error) if self.may_pass(&error) => self.retrying = Some(error),
                Err(error) => return Err(error.into()),
            }
            sleep(delays.next().unwrap_or_default()).await;
        }
    }

    fn may_pass(&mut self, error: &Error) -> bool {
        let cause = if let Error::NotSynced { source: Some(cause), .. } = error { cause } else { error };
        let is_refusal =
            self.followed.is_some() && cause.status().is_some_and(|status| matches!(status.code, 401 | 403));
        error.is_transient()
            || (is_refusal && self.refused_since.get_or_insert_with(Instant::now).elapsed() < REFUSAL_GRACE)
    }

    /// Reports changes until one calls for a step. False if the cache may merely be behind, or has stopped.
    async fn watch(
        &mut self,
        informer: &Informer<ProvisioningRequest>,
        request: &ProvisioningRequest,
    ) -> Result<bool, Error> {
        let mut events = informer.events_for(&request.namespace().unwrap_or_default(), &request.name_any());
        loop {
            let event = tokio::select! {
                biased;
                event = events.next() => event,
                error = informer.lasting_error() => return Err(error),
            };
            let version = |request: &ProvisioningRequest| request.resource_version()?.parse::<u64>().ok();
            match event {
                // The cache can be behind what the last step read.
                Some(event)
                    if version(event.object()) < version(request) && !matches!(event, Event::Deleted(_)) => {}
                Some(Event::Added(live) | Event::Updated { new: live, .. })
                    if live.uid() == request.uid() =>
                {
                    self.follow((*live).clone());
                    let is_waiting = matches!(live.phase().phase, Phase::Pending | Phase::Accepted);
                    if !is_waiting || live.metadata.deletion_timestamp.is_some() {
                        return Ok(true);
                    }
                }
                _ => return Ok(false),
            }
        }
    }

    fn follow(&mut self, request: ProvisioningRequest) {
        let detail = request.phase();
        let obstacle = conditions::obstacle(request.conditions());
        let (reason, message) =
            obstacle.map_or((detail.reason, detail.message), |found| (&found.reason, &found.message));
        let update = Update {
            request: request.name_any(),
            attempt: marks::attempt(&request).unwrap_or(1),
            phase: detail.phase,
            reason: reason.into(),
            message: message.into(),
        };
        if self.reported.replace(update.clone()).as_ref() != Some(&update) {
            (self.report)(Progress::Update(update));
        }
        self.followed = Some(request);
    }
}
