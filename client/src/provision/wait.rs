//! The one loop of all waits.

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
use tokio::time::{Instant, sleep, timeout};
use watch::RequestWatch;

use super::{
    Capacity, Provision, ProvisionError, Stage, Status,
    booking::{Booker, Caller, StatusUpdate},
    lifecycle::{self, Lifecycle},
    workload::WorkloadObject,
};
use crate::{Error, internal::Grace};

/// After a failure, or a look that brought nothing new.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(5))
    .with_jitter()
    .without_max_times();
/// So that a deadline which is about to pass causes no rush of calls.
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
    /// [`ProvisionError::TimedOut`] if there is no room by the deadline, [`ProvisionError::PodsNotRunning`] if the scheduler
    /// has not seen the pods by then, [`ProvisionError::Ended`] if the autoscaler gives up,
    /// [`ProvisionError::WorkloadFailed`], and otherwise as [`advance`](Self::advance).
    pub async fn start(&self, deadline: Duration) -> Result<Status, ProvisionError> {
        Wait::new(self, Until::Started, &mut |_| {})
            .run(deadline)
            .await
    }

    /// As [`start`](Self::start), and goes on until all pods are ready or the workload has finished.
    ///
    /// # Errors
    ///
    /// As [`start`](Self::start). [`ProvisionError::PodsNotRunning`] says what is in the pods' way.
    pub async fn wait_until_running(&self, deadline: Duration) -> Result<Status, ProvisionError> {
        Wait::new(self, Until::Running, &mut |_| {})
            .run(deadline)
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
    pub async fn wait(&self, deadline: Duration) -> Result<Capacity, ProvisionError> {
        let status = Wait::new(self, Until::Booked, &mut |_| {})
            .run(deadline)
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
        deadline: Duration,
    ) -> BoxStream<'static, Result<Status, ProvisionError>> {
        let provision = self.clone();
        let (sender, receiver) = mpsc::unbounded();
        let work = async move {
            // Sending fails only when the receiver is gone, and then so is the wait.
            let mut report = |status| drop(sender.unbounded_send(Ok(status)));
            let result = Wait::new(&provision, until, &mut report)
                .run(deadline)
                .await;
            drop(sender.unbounded_send(result));
        };
        let nothing = work.into_stream().filter_map(|()| std::future::ready(None));
        stream::select(receiver, nothing).boxed()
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
    /// The request that the last look was about.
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

    async fn run(mut self, deadline: Duration) -> Result<Status, ProvisionError> {
        let error = match timeout(deadline, Box::pin(self.poll_until_done())).await {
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
            self.grace.went_well();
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

    /// Only the look that makes the templates gives some of the warnings. Each attempt has the same ones, but for their names.
    fn with_earlier_warnings(&self, mut status: Status) -> Status {
        let mut all = self
            .status
            .as_ref()
            .map(|last| last.warnings.clone())
            .unwrap_or_default();
        for warning in status.warnings {
            if all
                .iter()
                .all(|known| (known.code, &known.path) != (warning.code, &warning.path))
            {
                all.push(warning);
            }
        }
        status.warnings = all;
        status
    }

    /// Keeps the status, and reports it if it is news.
    fn publish(&mut self, status: Status) {
        let words = |status: &Status| {
            (
                status.to_string(),
                status.trouble.clone(),
                status.warnings.len(),
            )
        };
        if self.status.as_ref().map(words) != Some(words(&status)) {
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

    /// Gives the error back, unless it may pass.
    fn retry_or_fail(&mut self, error: ProvisionError) -> Result<(), ProvisionError> {
        let cause = match error {
            ProvisionError::Client(error) if self.grace.may_pass(&error) => error,
            ProvisionError::NoQuotaToRetry { source, .. } if self.grace.may_pass(&source) => {
                *source
            }
            error => return Err(error),
        };
        self.publish_error(&cause);
        self.retrying = Some(cause);
        Ok(())
    }

    async fn timed_out(&mut self) -> ProvisionError {
        let status = self.status.clone();
        if let Some(status) = status.filter(|status| !matches!(status.stage, Stage::Waiting)) {
            return ProvisionError::PodsNotRunning(status.into());
        }
        let clients = &self.provision.clients;
        let mut explanation = None;
        if let (Some(request), Some(status)) = (&self.request, &self.status) {
            let thorough =
                timeout(EXPLAIN_TIMEOUT, clients.explain(request, &status.warnings)).await;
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
            // Somebody else is at work under this name.
            (ProvisionError::Occupied { .. }, _) => false,
            (_, Some(Stage::Waiting | Stage::Starting | Stage::GaveUp(_))) => true,
            // A request that is still there has the nodes of a workload that has started.
            (_, Some(_)) => false,
            (error, None) => !error.is_about_the_description(),
        }
    }

    /// The failure that led here matters more to the caller than one of this.
    async fn release(&mut self, has_ended: bool) {
        let last = self.request.take();
        let booker = Booker::new(self.provision, self.workload.as_ref(), Caller::LaterPoll);
        let retrying = async {
            let mut delays = BACKOFF.build();
            loop {
                let withdrawn = match (has_ended, &last) {
                    (false, _) => booker.release_if_unused().await,
                    (true, Some(last)) => booker.release_ended(last).await,
                    (true, None) => Ok(()),
                };
                match withdrawn {
                    Err(error) if error.is_transient() => {
                        sleep(delays.next().unwrap_or_default()).await
                    }
                    result => return result,
                }
            }
        };
        match timeout(RELEASE_TIMEOUT, Box::pin(retrying)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("the request stays, and may still buy nodes: {error}"),
            Err(_) => tracing::warn!(
                "the request stays, and may still buy nodes: the server did not answer"
            ),
        }
    }
}
