//! Waiting for each part in turn, until something calls for another look at the whole.

use std::time::Duration;

use futures::{FutureExt, stream::BoxStream};
use provreq_api::diagnose::Booking;
use provreq_schema::text::{Plain, with_causes};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Search,
    step::{Basis, Turn},
};
use crate::{
    Grace,
    provision::{
        Capacity, Outcome, Progress, ProvisionError, Step, WorkloadState,
        step::RESYNC,
        wait::{Reporter, as_stream},
    },
};

/// After a transient error.
const PAUSE: Duration = Duration::from_secs(1);
/// So that a deadline which is about to pass causes no rush of calls.
const LEAST_WAIT: Duration = Duration::from_millis(100);

impl Search {
    /// As [`Provision::wait`](crate::provision::Provision::wait), until all parts of one alternative are booked.
    ///
    /// # Errors
    ///
    /// As that, and [`Outcome::OutOfAlternatives`] when the patience of the last alternative has run out.
    pub async fn wait(&self, deadline: Duration) -> Result<Capacity, ProvisionError> {
        self.run(deadline, &mut |_| {}).await
    }

    /// As [`wait`](Self::wait), reporting each change. The stream ends with [`Progress::Ready`] or an error.
    pub fn progress(
        &self,
        deadline: Duration,
    ) -> BoxStream<'static, Result<Progress, ProvisionError>> {
        let search = self.clone();
        as_stream(|mut report| async move { search.run(deadline, &mut *report).await })
    }

    async fn run(
        &self,
        deadline: Duration,
        report: &mut Reporter<'_>,
    ) -> Result<Capacity, ProvisionError> {
        let mut said = Said::default();
        let mut report = |progress| {
            if said.is_news(&progress) {
                report(progress);
            }
        };
        let mut wait = Wait {
            search: self,
            report: &mut report,
            start: Instant::now(),
            deadline,
            grace: Grace::default(),
            deleted: None,
            outdated: None,
        };
        let (mut explanation, mut source) = (None, None);
        while !wait.left().is_zero() {
            match wait.round().await {
                Ok(Some(capacity)) => return Ok(capacity),
                Ok(None) => {
                    source = None;
                    wait.grace.went_well();
                }
                Err(ProvisionError::TimedOut {
                    explanation: later,
                    source: cause,
                }) => {
                    explanation = later.or(explanation);
                    source = cause.or(source);
                    wait.grace.went_well();
                }
                Err(ProvisionError::Client(error)) if wait.grace.may_pass(&error) => {
                    (wait.report)(Progress::Trouble(Plain(with_causes(&error)).to_string()));
                    source = Some(error.into());
                    sleep(PAUSE.min(wait.left())).await;
                }
                Err(error) => return Err(error),
            }
        }
        Err(ProvisionError::TimedOut {
            explanation,
            source,
        })
    }
}

struct Wait<'a> {
    search: &'a Search,
    report: &'a mut Reporter<'a>,
    start: Instant,
    deadline: Duration,
    grace: Grace,
    /// That the request which was waited for has gone. The next look tells whether the search did that.
    deleted: Option<Outcome>,
    outdated: Option<Basis>,
}

impl Wait<'_> {
    /// `None` if it is time for another look.
    async fn round(&mut self) -> Result<Option<Capacity>, ProvisionError> {
        let turn = self
            .in_time(self.search.turn(WorkloadState::Waiting))
            .await?;
        let has_nothing = turn.sight.requests.is_empty() && turn.sight.bookmark.is_none();
        if let Some(outcome) = self.deleted.take().filter(|_| has_nothing) {
            return Err(outcome.into());
        }
        match self.wait_for_parts(&turn).await {
            Err(ProvisionError::Ended(outcome))
                if !turn.is_lost || matches!(outcome, Outcome::Deleted { .. }) =>
            {
                self.deleted = matches!(outcome, Outcome::Deleted { .. }).then_some(outcome);
                Ok(None)
            }
            Err(error) if turn.may_be_overtaken(&error, &mut self.outdated) => Ok(None),
            result => result,
        }
    }

    async fn wait_for_parts(&mut self, turn: &Turn) -> Result<Option<Capacity>, ProvisionError> {
        let now = self.search.provision.clients.connection.now();
        let mut booked: Vec<Capacity> = Vec::new();
        for (position, part) in turn.parts.iter().enumerate() {
            let requests = turn.sight.of_part(&part.description.label());
            let was_booked = requests
                .iter()
                .any(|request| Booking::of(request, now).is_usable());
            let capacity = if requests.is_empty() {
                // Making a request may take longer than the alternative has left.
                let status = self.in_time(part.reconcile(WorkloadState::Waiting)).await?;
                let news = status
                    .warnings
                    .into_iter()
                    .map(Progress::Warning)
                    .chain(status.current.map(Progress::Update));
                news.for_each(&mut self.report);
                let Step::Ready(capacity) = status.step else {
                    return Ok(None);
                };
                capacity
            } else {
                if !was_booked {
                    self.search.withdraw(turn, position).await?;
                }
                let end = booked
                    .iter()
                    .filter_map(Capacity::booking_end)
                    .chain(turn.deadline)
                    .min();
                let until_look = self
                    .search
                    .time_to(end)
                    .unwrap_or(RESYNC)
                    .clamp(LEAST_WAIT, RESYNC);
                part.run(until_look.min(self.left()), self.report).await?
            };
            // While it waited, the earlier parts may have lost their bookings.
            if !was_booked && capacity.request().is_some() {
                return Ok(None);
            }
            booked.push(capacity);
        }
        self.search.finish(turn).await?;
        Ok(Some(Capacity::joined(booked)))
    }

    fn in_time<T, F>(&self, call: F) -> impl Future<Output = Result<T, ProvisionError>> + use<T, F>
    where
        F: Future<Output = Result<T, ProvisionError>>,
    {
        timeout(self.left(), call).map(|result| {
            result.unwrap_or(Err(ProvisionError::TimedOut {
                explanation: None,
                source: None,
            }))
        })
    }

    fn left(&self) -> Duration {
        self.deadline.saturating_sub(self.start.elapsed())
    }
}

/// What has been reported. Each wait for a part starts afresh, and would say it again.
#[derive(Default)]
struct Said(Vec<(String, String)>);

impl Said {
    fn is_news(&mut self, progress: &Progress) -> bool {
        let (subject, text) = match progress {
            Progress::Update(update) => (
                update.request.clone(),
                format!("{:?} {update}", update.alternative),
            ),
            Progress::Warning(warning) => {
                (format!("{} {}", warning.code, warning.path), String::new())
            }
            Progress::Trouble(text) => ("trouble ".into(), text.clone()),
            Progress::RetryIn(_) | Progress::Ready(_) => return true,
        };
        let earlier = self
            .0
            .iter()
            .position(|(earlier, _)| *earlier == subject)
            .map(|at| self.0.remove(at));
        self.0.push((subject, text.clone()));
        earlier.is_none_or(|(_, earlier)| earlier != text)
    }
}
