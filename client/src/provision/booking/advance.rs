//! One step of a booking: choose the alternative, and then run the driver for each part.

use provreq_api::{
    classes::parameters, internal::is_autoscaler_class, kueue::v1beta2::RetryStrategy,
    v1::ProvisioningRequest,
};
use provreq_workload::{
    internal::{Booking, for_workload},
    lint::Finding,
};

use super::{
    booker::{Booker, Caller},
    choice::{self, BookingAction, Policy, Selection},
    freed_capacity::{self, Advice},
    snapshot::Snapshot,
    update::{StatusUpdate, waiting},
};
use crate::{
    Error,
    provision::{
        Attempt, Capacity, OccupiedReason, Outcome, ProvisionError, Stage, Status,
        checkpoint::Checkpoint,
        decide::{Goal, Verdict},
        description::Description,
        driver::Driver,
        status::{IDLE_RESYNC, RESYNC},
        stored,
    },
};

/// How often one call reads and decides before it fails as contended. Each alternative allows three more passes.
const MAX_PASSES: usize = 10;

/// The result of one pass of reading, deciding and acting.
enum PassResult {
    Done(Box<StatusUpdate>),
    /// The requests are useless, and should be replaced. If they cannot be deleted, the call returns this
    /// result.
    StartOver(Box<Result<StatusUpdate, ProvisionError>>),
    ReadAgain,
}

impl<'a> Booker<'a> {
    pub async fn advance(&self) -> Result<StatusUpdate, ProvisionError> {
        if let Some(update) = self.try_fast_path().await? {
            return Ok(update);
        }
        self.advance_from(self.read().await?).await
    }

    /// Answers from a few reads by name, if there is one request and nothing to do about it.
    pub async fn try_fast_path(&self) -> Result<Option<StatusUpdate>, ProvisionError> {
        self.check_description()?;
        let parts = self.parts(None);
        let ([part], []) = (&parts[..], self.alternatives) else {
            return Ok(None);
        };
        if self.caller == Caller::Submitter {
            return Ok(None);
        }
        let mut driver = Driver::new(self.clients, part);
        let verdict = driver.try_fast_path().await?;
        let (request, is_booked) = match verdict {
            Some(Verdict::NothingToDo) => return Ok(Some(self.booked(Vec::new(), Vec::new()))),
            Some(Verdict::Submitted(request)) => (*request, false),
            Some(Verdict::Ready(request)) => (*request, true),
            _ => return Ok(None),
        };
        if stored::may_have_other_parts(&request) {
            return Ok(None);
        }
        let warnings = driver.warnings(&request);
        if !is_booked {
            let Advice::CheckAfter(after) = freed_capacity::advice(self.clients, &request) else {
                return Ok(None);
            };
            return Ok(Some(waiting(request, after, warnings)));
        }
        // A request that replaced an earlier one has a bookmark PodTemplate, which the slow path deletes.
        if Checkpoint::of(&request).turn > 0 || self.is_consumed_by_others(&request) {
            return Ok(None);
        }
        Ok(Some(
            self.booked(vec![self.capacity(part, request)?], warnings),
        ))
    }

    /// Decides and acts, starting from this snapshot, until there is a status to report.
    pub async fn advance_from(
        &self,
        mut snapshot: Snapshot,
    ) -> Result<StatusUpdate, ProvisionError> {
        let name = self.description.qualified(&self.description.workload.name);
        let mut may_have_created_request = snapshot.is_empty();
        if snapshot.is_empty() {
            self.check_plans()?;
            self.check_later_requests().await?;
        }
        let mut may_start_over = true;
        for _ in 0..MAX_PASSES + 3 * self.alternatives.len() {
            // A bookmark exists between two requests. With neither, somebody has deleted the request to cancel
            // the wait.
            if snapshot.is_empty() && self.caller == Caller::LaterPoll && !self.is_workload_waiting
            {
                return Ok(
                    Status::at(Stage::GaveUp(Outcome::Deleted { name }), IDLE_RESYNC).into(),
                );
            }
            let parts = self.parts(snapshot.latest(&self.description.label()));
            let primary = self.primary(&parts)?;
            let policy = self.policy(&primary, &snapshot).await?;
            let pass = match policy.next_action(&snapshot, self.now()) {
                BookingAction::Bookmark(checkpoint) => {
                    self.write_bookmark(&primary, &checkpoint, &snapshot)
                        .await?;
                    PassResult::ReadAgain
                }
                BookingAction::Delete(deletions) => {
                    self.clients.delete_in_order(&deletions).await?;
                    PassResult::ReadAgain
                }
                BookingAction::Pause { ended, until } => {
                    PassResult::Done(waiting(ended.clone(), self.time_to(until), Vec::new()).into())
                }
                BookingAction::Proceed(selection) => {
                    self.advance_parts(parts, &policy, &selection, &snapshot)
                        .await?
                }
            };
            match pass {
                PassResult::Done(update) => {
                    return Ok(StatusUpdate {
                        may_have_created_request: may_have_created_request
                            || update.may_have_created_request,
                        ..*update
                    });
                }
                PassResult::StartOver(result) => {
                    if !may_start_over || !self.delete_if_unused(&snapshot).await? {
                        return *result;
                    }
                    may_start_over = false;
                }
                PassResult::ReadAgain => {}
            }
            may_have_created_request = true;
            snapshot = self.read().await?;
        }
        Err(Error::Contended(format!("the provision {name}")).into())
    }

    async fn policy(
        &self,
        primary: &Description,
        snapshot: &Snapshot,
    ) -> Result<Policy<'a>, ProvisionError> {
        let is_waiting = self.is_workload_waiting
            || matches!(self.caller, Caller::FirstPoll | Caller::LaterPoll);
        let user_strategy = self.description.user_strategy();
        // An expired booking is renewed at once, unless the user has set the retries for a single alternative.
        let renews = is_waiting && (user_strategy.is_none() || self.alternatives.len() > 1);
        let has_ended = |request: &ProvisioningRequest| Booking::of(request, self.now()).is_over();
        let renews_bookings =
            renews && snapshot.requests.iter().any(has_ended) && self.are_unused(snapshot).await?;
        Ok(Policy {
            alternatives: self.alternatives,
            strategy: user_strategy.unwrap_or(self.default_strategy(primary)?),
            primary: primary.label(),
            renews_bookings,
        })
    }

    /// The retries if the user has set none. A wait fails when its request does. A reconciler has nobody to
    /// report to, so it retries for ever, unless a parameter asks for an end.
    fn default_strategy(&self, primary: &Description) -> Result<RetryStrategy, ProvisionError> {
        let mut limit = 0;
        if self.caller == Caller::Reconciler && self.is_workload_waiting {
            let has_end = primary
                .plan(1)?
                .is_some_and(|plan| disables_retries(&plan.request));
            limit = if has_end { 0 } else { i32::MAX };
        }
        Ok(RetryStrategy {
            backoff_limit_count: Some(limit),
            ..RetryStrategy::default()
        })
    }

    /// Runs the driver for each part in order, and stops at the first part that is not booked.
    async fn advance_parts(
        &self,
        parts: Vec<Description>,
        policy: &Policy<'_>,
        selection: &Selection,
        snapshot: &Snapshot,
    ) -> Result<PassResult, ProvisionError> {
        let parts = self.prepared(parts, policy, selection, snapshot);
        let mut booked = Vec::new();
        let mut warnings = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let goal = match (self.caller, snapshot.latest(&part.label())) {
                (Caller::Submitter, _) => Goal::Submit,
                (_, Some(_)) => Goal::Resume,
                (_, None) => Goal::Advance,
            };
            let mut driver = Driver::new(self.clients, part);
            let verdict = match driver.run(&goal).await {
                Err(
                    error @ ProvisionError::Occupied {
                        reason: OccupiedReason::Outdated,
                        ..
                    },
                ) => {
                    return self.handle_outdated_request(error, snapshot).await;
                }
                verdict => verdict?,
            };
            if let Some(request) = verdict.request() {
                warnings.extend(driver.warnings(request));
            }
            let is_listed = verdict
                .request()
                .is_none_or(|request| snapshot.has(request));
            let (request, mut look_again) = match verdict {
                Verdict::NothingToDo => continue,
                Verdict::Gone => return Ok(PassResult::ReadAgain),
                Verdict::Ready(request) => {
                    let is_consumed_by_others = is_listed && self.is_consumed_by_others(&request);
                    booked.push(self.capacity(part, *request)?);
                    if is_consumed_by_others {
                        return Ok(PassResult::StartOver(
                            Ok(self.booked(booked, warnings)).into(),
                        ));
                    }
                    continue;
                }
                // The request has ended since it was listed, so the policy has to decide again whether another
                // follows.
                Verdict::GaveUp(_, request) if !snapshot.has_same_version(&request) => {
                    return Ok(PassResult::ReadAgain);
                }
                Verdict::GaveUp(outcome, request) => return Ok(self.gave_up(outcome, *request)),
                Verdict::Retrying(request, left) => (*request, left),
                Verdict::Submitted(request)
                    if part.label() != policy.primary || self.caller == Caller::Submitter =>
                {
                    (*request, RESYNC)
                }
                Verdict::Submitted(request) => match freed_capacity::advice(self.clients, &request)
                {
                    Advice::CheckAfter(after) => (*request, after),
                    Advice::Recreate => {
                        // The next pass deletes the request, because the bookmark is then a turn ahead of it.
                        let next = choice::checkpoint_for_recreation(&request);
                        self.write_bookmark(part, &next, snapshot).await?;
                        return Ok(PassResult::ReadAgain);
                    }
                },
            };
            self.cancel_later_parts(&parts[index + 1..], snapshot)
                .await?;
            let booking_ends = booked.iter().filter_map(Capacity::booking_end);
            let deadlines = booking_ends.chain(policy.deadline(&request, self.now()));
            if let Some(earliest) = deadlines.min() {
                look_again = look_again.min(self.time_to(earliest));
            }
            let mut update = waiting(request, look_again, warnings);
            update.may_have_created_request = !is_listed;
            return Ok(PassResult::Done(update.into()));
        }
        self.delete_bookmark(snapshot).await?;
        Ok(PassResult::Done(self.booked(booked, warnings).into()))
    }

    async fn handle_outdated_request(
        &self,
        error: ProvisionError,
        snapshot: &Snapshot,
    ) -> Result<PassResult, ProvisionError> {
        // Another process may only have moved on to another alternative.
        if !self.read().await?.has_same_requests(snapshot) {
            return Ok(PassResult::ReadAgain);
        }
        // Two programs that want other pods under one name must not replace each other's request for ever.
        if self.caller == Caller::LaterPoll
            && !(self.is_workload_waiting && self.description.owner.is_some())
        {
            return Err(error);
        }
        Ok(PassResult::StartOver(Err(error).into()))
    }

    fn gave_up(&self, outcome: Outcome, request: ProvisioningRequest) -> PassResult {
        let is_from_an_earlier_run = match outcome {
            Outcome::Revoked(_) if self.is_workload_waiting => true,
            _ => self.caller == Caller::FirstPoll,
        };
        let status = Status {
            current: Some(Attempt::of(&request)),
            ..Status::at(Stage::GaveUp(outcome), IDLE_RESYNC)
        };
        let update = StatusUpdate {
            status,
            request: Some(request),
            may_have_created_request: false,
        };
        if is_from_an_earlier_run {
            PassResult::StartOver(Ok(update).into())
        } else {
            PassResult::Done(update.into())
        }
    }

    /// Whether pods that are not the caller's have used the booking.
    fn is_consumed_by_others(&self, request: &ProvisioningRequest) -> bool {
        (self.is_workload_waiting || self.caller == Caller::FirstPoll)
            && Booking::of(request, self.now()) == Booking::Consumed
    }

    fn capacity(
        &self,
        part: &Description,
        request: ProvisioningRequest,
    ) -> Result<Capacity, ProvisionError> {
        let Some(plan) = stored::plan_of(part, &request)? else {
            return Ok(Capacity::NOT_NEEDED);
        };
        let mut updates = for_workload(
            plan.pod_updates(&request),
            part.custom_kind,
            part.placements.clone(),
        );
        // A pod with the consume annotation never triggers a scale-up, so any later pod would stay Pending.
        if is_autoscaler_class(&request.spec.provisioning_class_name) {
            updates.annotations.clear();
        }
        Ok(Capacity::new(self.clients, request, updates))
    }

    fn booked(&self, parts: Vec<Capacity>, warnings: Vec<Finding>) -> StatusUpdate {
        let capacity = Capacity::joined(parts);
        let request = capacity.request().cloned();
        // After the booking's end, only the autoscaler can change the state, so the usual resync applies.
        let left = capacity.booking_end().map(|end| self.time_to(end));
        let look_again = match left {
            None => IDLE_RESYNC,
            Some(left) if left.is_zero() => RESYNC,
            Some(left) => left,
        };
        let current = request.as_ref().map(Attempt::of);
        let status = Status {
            current,
            warnings,
            ..Status::at(Stage::Booked(capacity), look_again)
        };
        StatusUpdate {
            status,
            request,
            may_have_created_request: false,
        }
    }
}

fn disables_retries(request: &ProvisioningRequest) -> bool {
    request.parameter(parameters::NO_RETRY) == Some("true")
        || request.parameter(parameters::VALID_UNTIL_SECONDS).is_some()
}
