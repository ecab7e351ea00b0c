//! One look at the cluster, and the one move that follows from it.

use std::time::Duration;

use kube::ResourceExt;
use provreq_api::{
    conditions::{Phase, reasons},
    explain::explain,
    kueue::Plan,
    v1::ProvisioningRequest,
};

use super::{
    Capacity, Outcome, Provision, ProvisionError, marks,
    submit::{Created, REQUEST},
};

/// How soon to look again when nothing is due. A watch on the request tells sooner.
pub(super) const RESYNC: Duration = Duration::from_secs(60);
/// A backoff without a cap can be longer than a timer accepts.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

/// Whether the pods have been let go. Only the caller knows: a booking expires either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkloadState {
    /// They are waiting for capacity.
    Waiting,
    /// They have been created, or are free to be.
    Started,
}

/// What a reconciler should do next.
#[derive(Clone, Debug)]
#[must_use]
pub enum Step {
    /// Start the workload, or let it run on.
    Ready(Capacity),
    /// Call again after this long, or sooner if the request changes.
    LookAgain(Duration),
    /// There will be no capacity. The last request stays, so later calls give the same answer.
    GaveUp(Outcome),
}

/// A [`Step`], with what waiting needs to know besides.
pub(super) enum State {
    Ready(Capacity),
    Waiting(ProvisioningRequest),
    BackingOff(ProvisioningRequest, Duration),
    GaveUp(Outcome),
}

impl Provision {
    /// Makes sure that the current attempt exists, and returns its request without waiting. `None` means
    /// that no pod set needs capacity.
    ///
    /// After a crash or a transient error, call it again. After any other error, what the call created is
    /// gone again.
    ///
    /// # Errors
    ///
    /// If the description is invalid, if its names are taken, or if a call fails. [`ProvisionError`] has
    /// the cases.
    pub async fn submit(&self) -> Result<Option<ProvisioningRequest>, ProvisionError> {
        if self.plan(1)?.is_none() {
            return Ok(None);
        }
        let attempts = self.attempts().await?;
        Ok(self.current(attempts, &mut Created::default()).await?.map(|(_, request)| request))
    }

    /// Submits, checks or retries as the cluster's state requires, and never waits. For reconcilers.
    ///
    /// Once the workload has [started](WorkloadState::Started) this only reads: an expired booking is then
    /// [`Step::Ready`], and nothing is retried or deleted.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub async fn step(&self, workload: WorkloadState) -> Result<Step, ProvisionError> {
        Ok(match self.advance(workload, None, &mut Created::default()).await? {
            State::Ready(capacity) => Step::Ready(capacity),
            State::Waiting(_) => Step::LookAgain(RESYNC),
            State::BackingOff(_, left) => Step::LookAgain(left),
            State::GaveUp(outcome) => Step::GaveUp(outcome),
        })
    }

    /// `followed` is the request that the caller has been waiting on. If that is gone, it is not made again.
    pub(super) async fn advance(
        &self,
        workload: WorkloadState,
        followed: Option<&ProvisioningRequest>,
        created: &mut Created,
    ) -> Result<State, ProvisionError> {
        let Some(first_plan) = self.plan(1)? else { return Ok(State::Ready(Capacity::NOT_NEEDED)) };
        let mut attempts = match followed {
            Some(followed) => match self.look_up(followed).await? {
                Ok(attempts) => attempts,
                Err(outcome) => return Ok(State::GaveUp(outcome)),
            },
            None => self.attempts().await?,
        };
        let current = match (workload, attempts.pop()) {
            (WorkloadState::Started, Some(request)) if self.is_anothers(&request) => {
                return Err(self.occupied(REQUEST, &request, "has another owner"));
            }
            (WorkloadState::Started, Some(request)) => Some((first_plan, request)),
            (WorkloadState::Started, None) => {
                return Ok(State::GaveUp(Outcome::Deleted { name: self.qualified(&self.workload.name) }));
            }
            (WorkloadState::Waiting, latest) => {
                self.current(attempts.into_iter().chain(latest).collect(), created).await?
            }
        };
        let Some((plan, request)) = current else { return Ok(State::Ready(Capacity::NOT_NEEDED)) };

        let (detail, is_started) = (request.phase(), workload == WorkloadState::Started);
        let explanation = || Box::new(explain(&request, &[], self.clients.connection.now()));
        let outcome = match detail.phase {
            Phase::Failed => Outcome::Failed(explanation()),
            Phase::CapacityRevoked => return Ok(State::GaveUp(Outcome::Revoked(explanation()))),
            Phase::BookingExpired if !is_started && detail.reason != reasons::CAPACITY_BOOKING_CONSUMED => {
                Outcome::BookingExpired(explanation())
            }
            Phase::BookingExpired | Phase::Provisioned => {
                return Ok(State::Ready(Capacity::new(&self.clients, &plan, request)));
            }
            _ => return Ok(State::Waiting(request)),
        };
        let next =
            marks::attempt(&request).and_then(|attempt| attempt.checked_add(1)).filter(|_| !is_started);
        let Some((next, delay)) = next.and_then(|next| Some((next, self.strategy().delay_before(next)?)))
        else {
            return Ok(State::GaveUp(outcome));
        };
        let elapsed = detail
            .since
            .and_then(|since| self.clients.connection.now().duration_since(since).try_into().ok())
            .unwrap_or_default();
        if elapsed < delay {
            return Ok(State::BackingOff(request, (delay - elapsed).min(LONGEST_SLEEP)));
        }
        let Some(plan) = self.plan(next)? else { return Ok(State::Ready(Capacity::NOT_NEEDED)) };
        // The new attempt comes first, so that the count survives a crash in between.
        let new = self.ensure(&plan, None, created).await?;
        self.clients.retire(&request).await?;
        Ok(State::Waiting(new))
    }

    /// This provision's requests, in order of attempt.
    async fn attempts(&self) -> Result<Vec<ProvisioningRequest>, ProvisionError> {
        let mut requests = self.clients.requests.list(&marks::selection(&self.workload.name)).await?.items;
        requests.retain(|request| marks::attempt(request).is_some());
        requests.sort_by_key(marks::attempt);
        Ok(requests)
    }

    /// Completes the latest attempt, or makes the first, and clears away earlier ones.
    async fn current(
        &self,
        mut attempts: Vec<ProvisioningRequest>,
        created: &mut Created,
    ) -> Result<Option<(Plan, ProvisioningRequest)>, ProvisionError> {
        let latest = attempts.pop();
        let Some(plan) = self.plan(latest.as_ref().and_then(marks::attempt).unwrap_or(1))? else {
            return Ok(None);
        };
        let request = self.ensure(&plan, latest, created).await?;
        for earlier in &attempts {
            self.clients.retire(earlier).await?;
        }
        Ok(Some((plan, request)))
    }

    /// The attempts from the followed one on, or what became of it. A list makes the server read every
    /// request in the namespace, so there is one only if the followed request is gone.
    async fn look_up(
        &self,
        followed: &ProvisioningRequest,
    ) -> Result<Result<Vec<ProvisioningRequest>, Outcome>, ProvisionError> {
        let name = self.qualified(&self.workload.name);
        let outcome = match self.clients.requests.get_opt(&followed.name_any()).await? {
            Some(live) if live.uid() != followed.uid() => Outcome::Replaced { name },
            Some(live) if live.metadata.deletion_timestamp.is_none() => return Ok(Ok(vec![live])),
            _ => Outcome::Deleted { name },
        };
        // Another process may have moved on to a later attempt.
        let attempts = self.attempts().await?;
        Ok(if attempts.last().and_then(marks::attempt) > marks::attempt(followed) {
            Ok(attempts)
        } else {
            Err(outcome)
        })
    }
}
