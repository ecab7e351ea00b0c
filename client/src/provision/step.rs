//! The calls that never wait.

use std::time::Duration;

use provreq_api::{forecast::Counting, lint::Warning, v1::ProvisioningRequest};

use super::{
    Capacity, Coverage, Outcome, Provision, ProvisionError, Update, WorkloadState,
    decide::{Aim, Verdict},
    driver::Driver,
    marks,
};
use crate::Error;

/// How soon to look again when nothing is due. A watch on the request tells sooner.
pub(super) const RESYNC: Duration = Duration::from_secs(60);

/// What a reconciler should do next.
#[derive(Clone, Debug)]
#[must_use]
pub enum Step {
    /// The capacity is booked: start the workload, or let it run on.
    Ready(Capacity),
    /// Call again after this long, or sooner if the request changes.
    LookAgain(Duration),
    /// There will be no capacity. Later calls give the same answer for as long as the last request stays,
    /// which is seven days. To make it last, store the outcome and pass it to [`Provision::gave_up`].
    GaveUp(Outcome),
}

/// A [`Step`], and the state of the provision that led to it. See [`Provision::reconcile`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Status {
    /// What to do next.
    pub step: Step,
    /// The current attempt's request, number, phase and reason. `None` if there is no request.
    pub current: Option<Update>,
    /// When time alone can change the answer: a retry is due, the booking of a waiting workload ends, or GKE
    /// takes the nodes back. `None` if only a change to the request or the workload can.
    pub look_again: Option<Duration>,
    /// Whether the request still covers the pod sets. For a workload that has started, `step` is `Ready`
    /// either way. One that is waiting gets [`Outdated`](super::OccupiedReason::Outdated) when it changes.
    pub coverage: Coverage,
    /// What will go wrong with the current request, as `kubectl provreq plan` would say. Only the call that makes the
    /// templates knows of a StorageClass that could not be read.
    pub warnings: Vec<Warning>,
}

impl Provision {
    /// Makes sure that the current attempt exists, and returns its request without waiting. `None` means
    /// that no pod set needs capacity.
    ///
    /// After a crash or a transient error, call it again. After any other error, what the call created is
    /// gone again, unless it is in use by then.
    ///
    /// # Errors
    ///
    /// If the description is invalid, if its names are taken, or if a call fails. [`ProvisionError`] has
    /// the cases.
    pub async fn submit(&self) -> Result<Option<ProvisioningRequest>, ProvisionError> {
        match self.driver().run(&Aim::Submit).await? {
            Verdict::Submitted(request)
            | Verdict::Ready(request)
            | Verdict::Retrying(request, _) => Ok(Some(*request)),
            Verdict::GaveUp(outcome, _) => Err(outcome.into()),
            Verdict::NothingToDo => Ok(None),
        }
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
        Ok(self.reconcile(workload).await?.step)
    }

    /// The same as [`step`](Self::step), at the same cost, with all that a reconciler needs for its status.
    ///
    /// ```no_run
    /// # async fn example(provision: provreq_client::provision::Provision) -> Result<(), Box<dyn std::error::Error>> {
    /// use provreq_client::provision::{Coverage, WorkloadState};
    ///
    /// let status = provision.reconcile(WorkloadState::Started).await?;
    /// if let Some(current) = &status.current {
    ///     println!("attempt {}, {}, is {}: {}", current.attempt, current.request, current.phase, current.reason);
    /// }
    /// if status.coverage != Coverage::Covered {
    ///     println!("{}", status.coverage);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub async fn reconcile(&self, workload: WorkloadState) -> Result<Status, ProvisionError> {
        let mut driver = self.driver();
        let verdict = driver.run(&Aim::Step(workload)).await?;
        let dry_run_failure = driver.new_dry_run_failure();
        let current = verdict.request().map(|request| Update {
            dry_run_failure,
            ..Update::of(request)
        });
        let coverage = self.coverage(&verdict)?;
        let warnings = verdict
            .request()
            .map(|request| driver.warnings(request))
            .unwrap_or_default();
        let step = match verdict {
            Verdict::Ready(request) => Step::Ready(self.capacity(*request)?),
            Verdict::NothingToDo => Step::Ready(Capacity::NOT_NEEDED),
            Verdict::Submitted(_) => Step::LookAgain(RESYNC),
            Verdict::Retrying(_, left) => Step::LookAgain(left),
            Verdict::GaveUp(outcome, _) => Step::GaveUp(outcome),
        };
        Ok(Status {
            look_again: self.look_again(&step, workload),
            step,
            current,
            coverage,
            warnings,
        })
    }

    fn coverage(&self, verdict: &Verdict) -> Result<Coverage, ProvisionError> {
        let request = match (verdict, verdict.request()) {
            (Verdict::NothingToDo, _) => return Ok(Coverage::Covered),
            (_, None) => return Ok(Coverage::NoRequest),
            (_, Some(request)) => request,
        };
        let plan = if marks::is_forecast(request) {
            self.description
                .plan_counting(marks::number(request), Counting::Wanted)?
        } else {
            self.description.plan_of(request)?
        };
        Ok(plan.map_or(Coverage::Covered, |plan| Coverage::of(&plan, request)))
    }

    fn look_again(&self, step: &Step, workload: WorkloadState) -> Option<Duration> {
        let end = match (step, workload) {
            (Step::LookAgain(after), _) => return Some(*after),
            (Step::GaveUp(_), _) => return None,
            (Step::Ready(capacity), WorkloadState::Waiting) => capacity.booking_end()?,
            (Step::Ready(capacity), WorkloadState::Started) => capacity.revocation_time()?,
        };
        // Once that time has passed, it is for the autoscaler to say more.
        let left = Duration::try_from(end.duration_since(self.clients.connection.now()));
        Some(left.ok().filter(|left| !left.is_zero()).unwrap_or(RESYNC))
    }

    /// Deletes every request and template of this provision, in whatever state. Use it to cancel, or to
    /// start over after giving up.
    ///
    /// Only the namespace, the name and the owner matter. With an owner, what another owns is spared.
    ///
    /// # Errors
    ///
    /// [`Error::BadInput`] if the [owner](Self::owner) cannot be one, in which case nothing is deleted.
    /// After a call has failed, it is safe to release again.
    pub async fn release(&self) -> Result<(), Error> {
        match self.driver().run(&Aim::Release).await {
            Ok(_) => Ok(()),
            Err(ProvisionError::Client(error)) => Err(error),
            Err(error) => Err(Error::BadInput(format!(
                "cannot release the provision: {error}"
            ))),
        }
    }

    pub(super) fn driver(&self) -> Driver<'_> {
        Driver::new(&self.clients, &self.description)
    }

    pub(super) fn capacity(
        &self,
        request: ProvisioningRequest,
    ) -> Result<Capacity, ProvisionError> {
        Ok(match self.description.plan_of(&request)? {
            Some(plan) => Capacity::new(&self.clients, &self.description, &plan, request),
            None => Capacity::NOT_NEEDED,
        })
    }
}
