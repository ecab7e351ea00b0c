//! One step of a booking: choose the alternative, and then run the driver for each part.

use provreq_api::{
    classes::parameters, internal::is_upstreams, kueue::v1beta2::RetryStrategy,
    v1::ProvisioningRequest,
};
use provreq_workload::{
    internal::{self, for_workload},
    lint::Finding,
};

use super::{
    booker::{Booking, Caller},
    choice::{self, Move, Position, Rules},
    freed_capacity,
    snapshot::Snapshot,
    update::{Report, waiting},
};
use crate::{
    Error,
    provision::{
        Attempt, Capacity, OccupiedReason, Outcome, ProvisionError, Stage, Status,
        checkpoint::Place,
        decide::{Aim, Verdict},
        description::Description,
        driver::Driver,
        status::{RESYNC, SETTLED},
        stored,
    },
};

/// How often one call reads again, beside three times for each alternative, before it calls the provision contended.
const MOST_LOOKS: usize = 10;

/// What came of stepping the parts of one alternative.
enum Stepped {
    Done(Box<Report>),
    /// The requests are of no use. Should they have to stay, this is the result.
    StartOver(Box<Result<Report, ProvisionError>>),
    LookAgain,
}

impl<'a> Booking<'a> {
    pub async fn advance(&self) -> Result<Report, ProvisionError> {
        if let Some(report) = self.look_quickly().await? {
            return Ok(report);
        }
        self.advance_from(self.read().await?).await
    }

    /// Answers from a few reads by name, if there is one request and nothing to do about it.
    pub async fn look_quickly(&self) -> Result<Option<Report>, ProvisionError> {
        self.check_description()?;
        let parts = self.parts(None);
        let ([part], []) = (&parts[..], self.alternatives) else {
            return Ok(None);
        };
        if self.caller == Caller::Submitter {
            return Ok(None);
        }
        let mut driver = Driver::new(self.clients, part);
        let verdict = driver.look_quickly().await?;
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
            let freed_capacity::Advice::LookAgain(after) =
                freed_capacity::advice(self.clients, &request)
            else {
                return Ok(None);
            };
            return Ok(Some(waiting(request, after, warnings)));
        }
        // After a later turn there is a bookmark to delete.
        if Place::of(&request).turn > 0 || self.is_spent(&request) {
            return Ok(None);
        }
        Ok(Some(
            self.booked(vec![self.capacity(part, request)?], warnings),
        ))
    }

    pub async fn advance_from(&self, mut snapshot: Snapshot) -> Result<Report, ProvisionError> {
        let name = self.description.qualified(&self.description.workload.name);
        let mut has_asked = snapshot.is_empty();
        if snapshot.is_empty() {
            self.check_plans()?;
            self.check_later_requests().await?;
        }
        let mut may_start_over = true;
        for _ in 0..MOST_LOOKS + 3 * self.alternatives.len() {
            // Between two requests there is a bookmark, so this is somebody's way to cancel.
            if snapshot.is_empty() && self.caller == Caller::Wait && !self.is_workload_held {
                return Ok(Status::at(Stage::GaveUp(Outcome::Deleted { name }), SETTLED).into());
            }
            let parts = self.parts(snapshot.latest(&self.description.label()));
            let lead = self.lead(&parts)?;
            let rules = self.rules(&lead, &snapshot).await?;
            let stepped = match rules.next_move(&snapshot, self.now()) {
                Move::Bookmark(place) => {
                    self.put_bookmark(&lead, &place, &snapshot).await?;
                    Stepped::LookAgain
                }
                Move::Delete(deletions) => {
                    self.clients.delete_in_order(&deletions).await?;
                    Stepped::LookAgain
                }
                Move::Pause { ended, until } => {
                    Stepped::Done(waiting(ended.clone(), self.time_to(until), Vec::new()).into())
                }
                Move::Proceed(position) => {
                    self.step_parts(parts, &rules, &position, &snapshot).await?
                }
            };
            match stepped {
                Stepped::Done(report) => {
                    return Ok(Report {
                        has_asked: has_asked || report.has_asked,
                        ..*report
                    });
                }
                Stepped::StartOver(result) => {
                    if !may_start_over || !self.start_over(&snapshot).await? {
                        return *result;
                    }
                    may_start_over = false;
                }
                Stepped::LookAgain => {}
            }
            has_asked = true;
            snapshot = self.read().await?;
        }
        Err(Error::Contended(format!("the provision {name}")).into())
    }

    async fn rules(
        &self,
        lead: &Description,
        snapshot: &Snapshot,
    ) -> Result<Rules<'a>, ProvisionError> {
        let is_waiting =
            self.is_workload_held || matches!(self.caller, Caller::NewWait | Caller::Wait);
        let given = self.description.given_strategy();
        // The user who limits the retries limits these too.
        let renews = is_waiting && (given.is_none() || self.alternatives.len() > 1);
        let has_ended =
            |request: &ProvisioningRequest| internal::Booking::of(request, self.now()).is_over();
        let renews_bookings =
            renews && snapshot.requests.iter().any(has_ended) && self.are_unused(snapshot).await?;
        Ok(Rules {
            alternatives: self.alternatives,
            strategy: given.unwrap_or(self.default_strategy(lead)?),
            lead: lead.label(),
            renews_bookings,
        })
    }

    /// A wait fails with its request. A reconciler has nobody to tell, so it goes on as a plain workload would.
    fn default_strategy(&self, lead: &Description) -> Result<RetryStrategy, ProvisionError> {
        let mut limit = 0;
        if self.caller == Caller::Reconciler && self.is_workload_held {
            let asks_for_an_end = lead.plan(1)?.is_some_and(|plan| {
                plan.request.parameter(parameters::NO_RETRY) == Some("true")
                    || plan
                        .request
                        .parameter(parameters::VALID_UNTIL_SECONDS)
                        .is_some()
            });
            limit = if asks_for_an_end { 0 } else { i32::MAX };
        }
        Ok(RetryStrategy {
            backoff_limit_count: Some(limit),
            ..RetryStrategy::default()
        })
    }

    /// Each part is asked for once those before it are booked.
    async fn step_parts(
        &self,
        parts: Vec<Description>,
        rules: &Rules<'_>,
        position: &Position,
        snapshot: &Snapshot,
    ) -> Result<Stepped, ProvisionError> {
        let parts = self.placed(parts, rules, position, snapshot);
        let mut booked = Vec::new();
        let mut warnings = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let aim = match (self.caller, snapshot.latest(&part.label())) {
                (Caller::Submitter, _) => Aim::Submit,
                (_, Some(_)) => Aim::Resume,
                (_, None) => Aim::Step,
            };
            let mut driver = Driver::new(self.clients, part);
            let verdict = match driver.run(&aim).await {
                Err(
                    error @ ProvisionError::Occupied {
                        reason: OccupiedReason::Outdated,
                        ..
                    },
                ) => {
                    return self.after_outdated(error, snapshot).await;
                }
                verdict => verdict?,
            };
            warnings.extend(
                verdict
                    .request()
                    .into_iter()
                    .flat_map(|request| driver.warnings(request)),
            );
            let is_listed = verdict
                .request()
                .is_none_or(|request| snapshot.has(request));
            let (request, mut look_again) = match verdict {
                Verdict::NothingToDo => continue,
                Verdict::Gone => return Ok(Stepped::LookAgain),
                Verdict::Ready(request) => {
                    let is_spent = is_listed && self.is_spent(&request);
                    booked.push(self.capacity(part, *request)?);
                    if is_spent {
                        return Ok(Stepped::StartOver(Ok(self.booked(booked, warnings)).into()));
                    }
                    continue;
                }
                // It has ended since it was listed, and another may follow it.
                Verdict::GaveUp(_, request) if !snapshot.has_as_it_is(&request) => {
                    return Ok(Stepped::LookAgain);
                }
                Verdict::GaveUp(outcome, request) => return Ok(self.gave_up(outcome, *request)),
                Verdict::Retrying(request, left) => (*request, left),
                Verdict::Submitted(request)
                    if part.label() != rules.lead || self.caller == Caller::Submitter =>
                {
                    (*request, RESYNC)
                }
                Verdict::Submitted(request) => match freed_capacity::advice(self.clients, &request)
                {
                    freed_capacity::Advice::LookAgain(after) => (*request, after),
                    freed_capacity::Advice::AskAgain => {
                        self.put_bookmark(part, &choice::asking_again(&request), snapshot)
                            .await?;
                        return Ok(Stepped::LookAgain);
                    }
                },
            };
            self.withdraw_later_parts(&parts[index + 1..], snapshot)
                .await?;
            let booking_ends = booked.iter().filter_map(Capacity::booking_end);
            if let Some(end) = booking_ends
                .chain(rules.deadline(&request, self.now()))
                .min()
            {
                look_again = look_again.min(self.time_to(end));
            }
            return Ok(Stepped::Done(
                Report {
                    has_asked: !is_listed,
                    ..waiting(request, look_again, warnings)
                }
                .into(),
            ));
        }
        self.delete_bookmark(snapshot).await?;
        Ok(Stepped::Done(self.booked(booked, warnings).into()))
    }

    async fn after_outdated(
        &self,
        error: ProvisionError,
        snapshot: &Snapshot,
    ) -> Result<Stepped, ProvisionError> {
        // Another process may only have moved on to another alternative.
        if !self.read().await?.has_same_requests(snapshot) {
            return Ok(Stepped::LookAgain);
        }
        // Two programs that want other pods under one name must not replace each other's request for ever.
        if self.caller == Caller::Wait
            && !(self.is_workload_held && self.description.owner.is_some())
        {
            return Err(error);
        }
        Ok(Stepped::StartOver(Err(error).into()))
    }

    fn gave_up(&self, outcome: Outcome, request: ProvisioningRequest) -> Stepped {
        let is_from_an_earlier_run = match outcome {
            Outcome::Revoked(_) if self.is_workload_held => true,
            _ => self.caller == Caller::NewWait,
        };
        let status = Status {
            current: Some(Attempt::of(&request)),
            ..Status::at(Stage::GaveUp(outcome), SETTLED)
        };
        let report = Report {
            status,
            request: Some(request),
            has_asked: false,
        };
        if is_from_an_earlier_run {
            Stepped::StartOver(Ok(report).into())
        } else {
            Stepped::Done(report.into())
        }
    }

    /// Whether pods that are not the caller's have used the booking.
    fn is_spent(&self, request: &ProvisioningRequest) -> bool {
        (self.is_workload_held || self.caller == Caller::NewWait)
            && internal::Booking::of(request, self.now()) == internal::Booking::Consumed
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
            part.own_kind,
            part.placements.clone(),
        );
        // An annotated pod never triggers a scale-up, so each pod that is created later would stay Pending.
        if is_upstreams(&request.spec.provisioning_class_name) {
            updates.annotations.clear();
        }
        Ok(Capacity::new(self.clients, request, updates))
    }

    fn booked(&self, parts: Vec<Capacity>, warnings: Vec<Finding>) -> Report {
        let capacity = Capacity::joined(parts);
        let request = capacity.request().cloned();
        // Once that time has passed, it is for the autoscaler to say more.
        let left = capacity.booking_end().map(|end| self.time_to(end));
        let look_again = left.map_or(SETTLED, |left| if left.is_zero() { RESYNC } else { left });
        let current = request.as_ref().map(Attempt::of);
        let status = Status {
            current,
            warnings,
            ..Status::at(Stage::Booked(capacity), look_again)
        };
        Report {
            status,
            request,
            has_asked: false,
        }
    }
}
