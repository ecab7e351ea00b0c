//! The loop behind `start`, `wait`, `wait_until_running` and `progress`: poll, report the status, and sleep.

mod watch;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{
    FutureExt, StreamExt,
    channel::mpsc,
    stream::{self, BoxStream},
};
use provreq_api::v1::ProvisioningRequest;
use provreq_schema::internal::text::{Plain, with_causes};
use provreq_workload::internal::explain_planned;
use tokio::time::{self, Instant, sleep};
use watch::RequestWatch;

use super::{
    Capacity, Provision, ProvisionError, Stage, Status,
    booking::{Booker, Caller, StatusUpdate},
    lifecycle::{self, Lifecycle},
    workload::WorkloadObject,
};
use crate::{Error, internal::Grace};

/// The delays after a failure.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();
/// This keeps a deadline that is about to pass from causing a burst of calls.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long after the deadline the explanation may take to look for missing templates.
const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a wait that has failed tries to delete its request.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// What [`Provision::progress`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Until {
    /// As [`Provision::wait`].
    Booked,
    /// As [`Provision::start`].
    Started,
    /// As [`Provision::wait_until_running`].
    Running,
}

impl Provision {
    /// Gets room for the [workload](Self::workload), creates or resumes it, and returns once it is handed over.
    ///
    /// A manifest is created only once its room is booked. A workload that runs already, or has finished, is left as it is.
    /// Transient errors are retried, so this outlasts a restart of the server.
    ///
    /// When it fails, the request is deleted. When the future is dropped the request stays, and a later call resumes it.
    ///
    /// # Errors
    ///
    /// [`ProvisionError::TimedOut`] if there is no room within the timeout, [`ProvisionError::PodsNotRunning`] if the scheduler
    /// has not seen the pods by then, [`ProvisionError::Ended`] if the autoscaler gives up,
    /// [`ProvisionError::WorkloadFailed`], and otherwise as [`advance`](Self::advance).
    pub async fn start(&self, timeout: Duration) -> Result<Status, ProvisionError> {
        Wait::new(self, Until::Started, &mut |_| {})
            .run(timeout)
            .await
    }

    /// As [`start`](Self::start), and goes on until all pods are ready or the workload has finished.
    ///
    /// # Errors
    ///
    /// As [`start`](Self::start). [`ProvisionError::PodsNotRunning`] says what is in the pods' way.
    pub async fn wait_until_running(&self, timeout: Duration) -> Result<Status, ProvisionError> {
        Wait::new(self, Until::Running, &mut |_| {})
            .run(timeout)
            .await
    }

    /// Waits only for the booking, for a caller that makes its own pods. [Release](Capacity::release) it once the
    /// scheduler has seen them.
    ///
    /// When it fails, the request is deleted. When the future is dropped the request stays, and a later call resumes it.
    ///
    /// # Errors
    ///
    /// [`ProvisionError::Ended`] if the last attempt ends without capacity, [`ProvisionError::TimedOut`] at
    /// the deadline, and otherwise as [`submit`](Self::submit).
    pub async fn wait(&self, timeout: Duration) -> Result<Capacity, ProvisionError> {
        let status = Wait::new(self, Until::Booked, &mut |_| {})
            .run(timeout)
            .await?;
        Ok(match status.stage {
            Stage::Booked(capacity) => capacity,
            _ => Capacity::NOT_NEEDED,
        })
    }

    /// Runs a wait, and reports each change of its status. The stream ends with the goal, or with an error.
    pub fn progress(
        &self,
        until: Until,
        timeout: Duration,
    ) -> BoxStream<'static, Result<Status, ProvisionError>> {
        let provision = self.clone();
        let (sender, receiver) = mpsc::unbounded();
        let work = async move {
            // Sending fails only when the receiver is gone, and then so is the wait.
            let mut report = |status| drop(sender.unbounded_send(Ok(status)));
            let result = Wait::new(&provision, until, &mut report).run(timeout).await;
            drop(sender.unbounded_send(result));
        };
        // This stream yields nothing. Polling it runs the wait, which sends the items through the channel.
        let running = work.into_stream().filter_map(|()| std::future::ready(None));
        stream::select(receiver, running).boxed()
    }
}

struct Wait<'a> {
    provision: &'a Provision,
    until: Until,
    report: &'a mut (dyn FnMut(Status) + Send),
    started: Instant,
    /// The workload as it was last seen.
    workload: Option<WorkloadObject>,
    /// The last status, with all warnings so far.
    status: Option<Status>,
    /// The request that the last poll was about.
    request: Option<ProvisioningRequest>,
    /// The failure that is being retried.
    retrying: Option<Error>,
    grace: Grace,
    has_polled: bool,
}

impl<'a> Wait<'a> {
    fn new(
        provision: &'a Provision,
        until: Until,
        report: &'a mut (dyn FnMut(Status) + Send),
    ) -> Self {
        Self {
            provision,
            until,
            report,
            started: Instant::now(),
            workload: provision.workload.clone(),
            status: None,
            request: None,
            retrying: None,
            grace: Grace::default(),
            has_polled: false,
        }
    }

    async fn run(mut self, timeout: Duration) -> Result<Status, ProvisionError> {
        let error = match time::timeout(timeout, Box::pin(self.poll_until_done())).await {
            Ok(Ok(status)) => return Ok(status),
            Ok(Err(error)) => error,
            Err(_) => self.timed_out().await,
        };
        if self.should_release_after(&error) {
            self.release(matches!(error, ProvisionError::Ended(_)))
                .await;
        }
        Err(error)
    }

    async fn poll_until_done(&mut self) -> Result<Status, ProvisionError> {
        let mut watch = RequestWatch::new(&self.provision.clients);
        let mut delays = BACKOFF.build();
        loop {
            let status = match self.poll().await {
                Ok(status) => status,
                Err(error) => {
                    self.retry_or_fail(error)?;
                    sleep(delays.next().unwrap_or_default()).await;
                    continue;
                }
            };
            self.retrying = None;
            self.grace.record_success();
            let status = self.with_earlier_warnings(status);
            if self.is_goal(&status.stage) {
                return Ok(status);
            }
            self.publish(Status {
                trouble: watch.trouble(),
                ..status.clone()
            });
            match status.stage {
                Stage::GaveUp(outcome) => return Err(outcome.into()),
                Stage::Failed(_) | Stage::Deleted => {
                    return Err(ProvisionError::WorkloadFailed(status.into()));
                }
                _ => {}
            }

            let pause = status.look_again.max(MIN_POLL_INTERVAL);
            let waited = match (&status.stage, self.request.clone()) {
                (Stage::Waiting, Some(request)) => {
                    watch
                        .until_changed(&request, pause, |error| self.publish_error(error))
                        .await
                }
                _ => {
                    sleep(pause.min(self.pod_poll_interval())).await;
                    Ok(())
                }
            };
            match waited {
                Ok(()) => delays = BACKOFF.build(),
                Err(error) => {
                    self.retry_or_fail(error.into())?;
                    sleep(delays.next().unwrap_or_default()).await;
                }
            }
        }
    }

    async fn poll(&mut self) -> Result<Status, ProvisionError> {
        let caller = if self.has_polled {
            Caller::LaterPoll
        } else {
            Caller::FirstPoll
        };
        let StatusUpdate {
            status, request, ..
        } = match (self.until, &self.workload) {
            (Until::Booked, _) => lifecycle::book_only(self.provision, caller).await?,
            (_, None) => return Err(ProvisionError::NoWorkload),
            (until, Some(workload)) => {
                let mut lifecycle = Lifecycle::new(self.provision, workload, caller);
                let report = match until {
                    Until::Running => lifecycle.advance_and_count_pods().await,
                    _ => lifecycle.advance().await,
                };
                self.workload = Some(lifecycle.into_workload());
                report?
            }
        };
        self.request = request;
        self.has_polled = true;
        Ok(status)
    }

    fn is_goal(&self, stage: &Stage) -> bool {
        match stage {
            Stage::Booked(_) | Stage::Running | Stage::Finished => true,
            Stage::Started | Stage::Suspended | Stage::ManagedBy(_) => self.until != Until::Running,
            Stage::Waiting
            | Stage::Starting
            | Stage::Failed(_)
            | Stage::Deleted
            | Stage::GaveUp(_) => false,
        }
    }

    /// Nothing watches pods, so they are counted less often the longer they take.
    fn pod_poll_interval(&self) -> Duration {
        (self.started.elapsed() / 10).clamp(Duration::from_millis(500), Duration::from_secs(15))
    }

    /// Adds the warnings of earlier polls, because only the poll that creates the templates gives some of them.
    /// Warnings are compared by code and path, since their text names the attempt.
    fn with_earlier_warnings(&self, mut status: Status) -> Status {
        let mut all = match &self.status {
            Some(last) => last.warnings.clone(),
            None => Vec::new(),
        };
        for warning in status.warnings {
            let is_known = all
                .iter()
                .any(|known| known.code == warning.code && known.path == warning.path);
            if !is_known {
                all.push(warning);
            }
        }
        status.warnings = all;
        status
    }

    /// Stores the status, and reports it if it has changed.
    fn publish(&mut self, status: Status) {
        let is_unchanged = self.status.as_ref().is_some_and(|last| {
            last.to_string() == status.to_string()
                && last.trouble == status.trouble
                && last.warnings.len() == status.warnings.len()
        });
        if !is_unchanged {
            (self.report)(status.clone());
        }
        self.status = Some(status);
    }

    fn publish_error(&mut self, error: &Error) {
        let last = self
            .status
            .clone()
            .unwrap_or(Status::at(Stage::Waiting, MIN_POLL_INTERVAL));
        self.publish(Status {
            trouble: Some(Plain(with_causes(error)).to_string()),
            ..last
        });
    }

    /// Returns the error, unless a retry may succeed.
    fn retry_or_fail(&mut self, error: ProvisionError) -> Result<(), ProvisionError> {
        let cause = match error {
            ProvisionError::Client(error) if self.grace.should_retry(&error) => error,
            ProvisionError::NoQuotaToRetry { source, .. } if self.grace.should_retry(&source) => {
                *source
            }
            error => return Err(error),
        };
        self.publish_error(&cause);
        self.retrying = Some(cause);
        Ok(())
    }

    async fn timed_out(&mut self) -> ProvisionError {
        if let Some(status) = &self.status
            && !matches!(status.stage, Stage::Waiting)
        {
            return ProvisionError::PodsNotRunning(status.clone().into());
        }
        let clients = &self.provision.clients;
        let mut explanation = None;
        if let (Some(request), Some(status)) = (&self.request, &self.status) {
            let thorough =
                time::timeout(EXPLAIN_TIMEOUT, clients.explain(request, &status.warnings)).await;
            let found = thorough.unwrap_or_else(|_| {
                explain_planned(request, &[], &status.warnings, clients.connection.now())
            });
            explanation = Some(found.into());
        }
        ProvisionError::TimedOut {
            explanation,
            source: self.retrying.take().map(Box::new),
        }
    }

    fn should_release_after(&self, error: &ProvisionError) -> bool {
        let stage = self.status.as_ref().map(|status| &status.stage);
        match (error, stage) {
            // Somebody else is using this name.
            (ProvisionError::Occupied { .. }, _) => false,
            (_, Some(Stage::Waiting | Stage::Starting | Stage::GaveUp(_))) => true,
            // The workload has started, so a request that still exists has its nodes.
            (_, Some(_)) => false,
            (error, None) => !error.is_about_the_description(),
        }
    }

    /// Deletes the request of a wait that has failed. An error here is only logged, because the original one
    /// matters more.
    async fn release(&mut self, has_ended: bool) {
        let last = self.request.take();
        let booker = Booker::new(self.provision, self.workload.as_ref(), Caller::LaterPoll);
        let retrying = async {
            let mut delays = BACKOFF.build();
            loop {
                let released = match (has_ended, &last) {
                    (false, _) => booker.release_if_unused().await,
                    (true, Some(last)) => booker.release_ended(last).await,
                    (true, None) => Ok(()),
                };
                match released {
                    Err(error) if error.is_transient() => {
                        sleep(delays.next().unwrap_or_default()).await
                    }
                    result => return result,
                }
            }
        };
        match time::timeout(RELEASE_TIMEOUT, Box::pin(retrying)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("the request stays, and may still buy nodes: {error}"),
            Err(_) => tracing::warn!(
                "the request stays, and may still buy nodes: the server did not answer"
            ),
        }
    }
}
