//! The calls of a search that never wait.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use kube::{ResourceExt, api::ListParams};
use provreq_api::{diagnose::Booking, v1::ProvisioningRequest};
use serde_json::json;

use super::{
    Search, bookmark,
    choice::{Course, Move, Position, Sight, as_read, part_of},
};
use crate::{
    Error,
    provision::{
        Capacity, Coverage, OccupiedReason, Outcome, PROVISION_LABEL, Provision, ProvisionError,
        Status, Step, WorkloadState, clients::Deleted, decide::Deletion, marks,
        place::SEARCH_LABEL,
    },
};

/// How often one call reads again, beside three times for each alternative, before it calls the search contended.
const MOST_LOOKS: usize = 10;

/// An alternative's index, and the uids of the requests that led to it.
pub(super) type Basis = (usize, Vec<Option<String>>);

/// The parts of the current alternative, and what was read to choose it.
pub(super) struct Turn {
    pub sight: Sight,
    rank: usize,
    pub parts: Vec<Provision>,
    pub deadline: Option<Timestamp>,
    /// The alternative's patience, while it has no request to count from.
    patience: Option<Duration>,
    /// Whether its first part has ended for good.
    pub is_lost: bool,
}

impl Search {
    /// As [`Provision::reconcile`]. It is ready when all parts are, and until then has the status of the first that is not.
    ///
    /// Beside the steps of its parts, each call lists their requests and reads one template.
    ///
    /// # Errors
    ///
    /// As [`Provision::submit`], and [`ProvisionError::BadAlternative`].
    pub async fn reconcile(&self, workload: WorkloadState) -> Result<Status, ProvisionError> {
        let mut basis = None;
        loop {
            let turn = match self.turn(workload).await {
                Err(ProvisionError::Ended(outcome)) => return Ok(gave_up(outcome)),
                turn => turn?,
            };
            match self.step_parts(&turn, workload).await {
                Err(error) if turn.may_be_overtaken(&error, &mut basis) => {}
                // The request has ended since it was listed, and another alternative may follow.
                Ok(Status {
                    step: Step::GaveUp(_),
                    ..
                }) if workload == WorkloadState::Waiting
                    && !turn.is_lost
                    && turn.is_new(&mut basis) => {}
                result => return result,
            }
        }
    }

    /// Deletes every request and template of all parts, as [`Provision::release`] does. The search then starts over.
    ///
    /// # Errors
    ///
    /// As [`Provision::release`].
    pub async fn release(&self) -> Result<(), Error> {
        let Provision {
            clients,
            description,
        } = &self.provision;
        let requests = clients.raw_requests();
        // The workload may have had other pod sets.
        let listed = requests
            .list(&ListParams::default().labels(&format!("{SEARCH_LABEL}={}", description.label())))
            .await?;
        let mut names: BTreeSet<_> = listed
            .iter()
            .filter_map(|request| request.labels().get(PROVISION_LABEL).cloned())
            .collect();
        names.insert(description.label());
        for label in self.parts().iter().map(|part| part.description.label()) {
            // A part may have only templates as yet. Requests that were not listed are another provision's.
            if !names.contains(&label)
                && requests
                    .list(&marks::selection(&label))
                    .await?
                    .items
                    .is_empty()
            {
                names.insert(label);
            }
        }
        // A wait that found the bookmark would make its request again, and a step may write one meanwhile.
        self.release_bookmark().await?;
        for name in names.into_iter().rev() {
            let mut part = self.provision.clone();
            part.description.workload.name = name;
            part.release().await?;
        }
        self.release_bookmark().await
    }

    async fn release_bookmark(&self) -> Result<(), Error> {
        let Provision {
            clients,
            description,
        } = &self.provision;
        let found = clients
            .templates
            .get_opt(&bookmark::name(&description.label()))
            .await?;
        let is_ours =
            |found: &_| description.owner.is_none() || !description.has_other_owner(found);
        self.delete(
            found
                .filter(is_ours)
                .iter()
                .map(Deletion::of_template)
                .collect(),
        )
        .await
    }

    /// Once all parts are booked, the bookmark would only mislead a later search of the same name.
    pub(super) async fn finish(&self, turn: &Turn) -> Result<(), Error> {
        self.delete(
            turn.sight
                .bookmark
                .iter()
                .map(Deletion::of_template)
                .collect(),
        )
        .await
    }

    /// Makes the moves that come before any part is stepped. The search's own end is an error.
    pub(super) async fn turn(&self, workload: WorkloadState) -> Result<Turn, ProvisionError> {
        let Provision {
            clients,
            description,
        } = &self.provision;
        if let Some(record) = &description.gave_up {
            return Err(Outcome::Recorded(record.clone()).into());
        }
        let name = description.qualified(&description.workload.name);
        if workload == WorkloadState::Waiting {
            description.check_unqueued()?;
        }
        let lead = self.checked_lead()?.description;
        let course = Course {
            alternatives: &self.alternatives,
            strategy: description.strategy(),
            lead: &lead.label(),
        };
        for _ in 0..MOST_LOOKS + 3 * self.alternatives.len() {
            let sight = self.look(workload).await?;
            match course.next_move(&sight, workload, clients.connection.now()) {
                Move::Bookmark(_) if sight.is_bookmark_taken => {
                    return Err(ProvisionError::Occupied {
                        kind: "PodTemplate",
                        name: description.qualified(&bookmark::name(&description.label())),
                        reason: OccupiedReason::OtherOwner,
                        difference: "has another owner",
                        advice: "release that owner's search, or use another name".into(),
                    });
                }
                Move::Bookmark(place) => {
                    let model = lead
                        .plan(1)?
                        .and_then(|plan| plan.templates().next().cloned());
                    let wanted =
                        bookmark::like(&description.label(), model.unwrap_or_default(), &place);
                    bookmark::put(clients, &wanted, sight.bookmark.as_ref()).await?;
                }
                Move::Delete(deletions) => self.delete(deletions).await?,
                Move::GiveUp => return Err(Outcome::OutOfAlternatives { name }.into()),
                Move::Proceed(position) => {
                    let mut parts = self.parts_at(&course, &position, &sight);
                    // No other part may buy nodes for a workload that cannot start.
                    parts.sort_by_key(|part| Some(part.description.label()) != position.lost_part);
                    let Position {
                        rank,
                        place,
                        deadline,
                        lost_part,
                    } = position;
                    let patience = self
                        .alternatives
                        .get(rank)
                        .and_then(|it| it.patience)
                        .filter(|_| place.since.is_none());
                    return Ok(Turn {
                        sight,
                        rank,
                        parts,
                        deadline,
                        patience,
                        is_lost: lost_part.is_some(),
                    });
                }
            }
        }
        Err(Error::Contended(format!("the search {name}")).into())
    }

    async fn look(&self, workload: WorkloadState) -> Result<Sight, Error> {
        let Provision {
            clients,
            description,
        } = &self.provision;
        let labels: Vec<_> = self
            .parts()
            .iter()
            .map(|part| part.description.label())
            .collect();
        let selection =
            ListParams::default().labels(&format!("{PROVISION_LABEL} in ({})", labels.join(",")));
        let mut sight = Sight::default();
        for raw in clients.raw_requests().list(&selection).await? {
            // A part's own step reports what is left out here.
            let Ok(request) = serde_json::from_value::<ProvisioningRequest>(json!(raw)) else {
                continue;
            };
            // Another provision may have a part's name.
            let is_a_part = description.has_labelled(&request)
                || request.labels().get(SEARCH_LABEL) == Some(&description.label());
            let is_ours = is_a_part
                && (workload == WorkloadState::Started || !description.has_other_owner(&request));
            if is_ours
                && marks::attempt(&request).is_some()
                && request.metadata.deletion_timestamp.is_none()
            {
                sight.requests.push(request);
            }
        }
        if workload == WorkloadState::Waiting {
            let found = clients
                .templates
                .get_opt(&bookmark::name(&description.label()))
                .await?;
            sight.is_bookmark_taken = found
                .as_ref()
                .is_some_and(|found| description.has_other_owner(found));
            sight.bookmark = found.filter(|found| {
                !sight.is_bookmark_taken && found.metadata.deletion_timestamp.is_none()
            });
        }
        Ok(sight)
    }

    async fn step_parts(
        &self,
        turn: &Turn,
        workload: WorkloadState,
    ) -> Result<Status, ProvisionError> {
        let mut booked = Vec::new();
        for (position, part) in turn.parts.iter().enumerate() {
            let mut status = part.reconcile(workload).await?;
            match &mut status.step {
                Step::Ready(_) => {
                    booked.push(status);
                    continue;
                }
                // The booking of an earlier part may end first.
                Step::LookAgain(after) => {
                    let limits = booked
                        .iter()
                        .flat_map(|it| it.look_again)
                        .chain(self.time_to(turn.deadline))
                        .chain(turn.patience);
                    *after = limits.fold(*after, Duration::min);
                    status.look_again = Some(*after);
                }
                Step::GaveUp(_) => {}
            }
            if workload == WorkloadState::Waiting {
                self.withdraw(turn, position).await?;
            }
            return Ok(status);
        }
        self.finish(turn).await?;
        Ok(joined(booked))
    }

    /// Deletes the unanswered requests of the parts after one that has no booking, so that their nodes do not idle.
    pub(super) async fn withdraw(&self, turn: &Turn, unbooked: usize) -> Result<(), Error> {
        let now = self.provision.clients.connection.now();
        let is_later = |request: &&ProvisioningRequest| {
            turn.parts[unbooked + 1..]
                .iter()
                .any(|part| part.description.label() == part_of(request))
        };
        let later = turn.sight.requests.iter().filter(is_later);
        self.delete(
            later
                .filter(|request| Booking::of(request, now) == Booking::Waiting)
                .map(as_read)
                .collect(),
        )
        .await
    }

    async fn delete(&self, deletions: Vec<Deletion>) -> Result<(), Error> {
        for deletion in &deletions {
            if self.provision.clients.delete(deletion).await? == Deleted::NoLongerTheSame {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn time_to(&self, end: Option<Timestamp>) -> Option<Duration> {
        Some(
            end?.duration_since(self.provision.clients.connection.now())
                .try_into()
                .unwrap_or_default(),
        )
    }
}

impl Turn {
    /// Whether the error may only mean that another process has moved on to another alternative.
    pub fn may_be_overtaken(&self, error: &ProvisionError, before: &mut Option<Basis>) -> bool {
        matches!(
            error,
            ProvisionError::Occupied {
                reason: OccupiedReason::Outdated,
                ..
            }
        ) && self.is_new(before)
    }

    /// Whether it has another alternative or other requests than the turn that was last doubted.
    fn is_new(&self, before: &mut Option<Basis>) -> bool {
        let basis = (
            self.rank,
            self.sight.requests.iter().map(ResourceExt::uid).collect(),
        );
        before.replace(basis.clone()) != Some(basis)
    }
}

fn gave_up(outcome: Outcome) -> Status {
    let step = Step::GaveUp(outcome);
    Status {
        step,
        current: None,
        look_again: None,
        coverage: Coverage::NoRequest,
        warnings: Vec::new(),
    }
}

/// The status of parts that are all ready.
fn joined(parts: Vec<Status>) -> Status {
    let capacities = parts.iter().filter_map(|part| match &part.step {
        Step::Ready(capacity) => Some(capacity.clone()),
        Step::LookAgain(_) | Step::GaveUp(_) => None,
    });
    let uncovered = parts
        .iter()
        .map(|part| part.coverage.clone())
        .find(|found| *found != Coverage::Covered);
    Status {
        step: Step::Ready(Capacity::joined(capacities)),
        current: parts.iter().find_map(|part| part.current.clone()),
        look_again: parts.iter().filter_map(|part| part.look_again).min(),
        coverage: uncovered.unwrap_or(Coverage::Covered),
        warnings: parts.into_iter().flat_map(|part| part.warnings).collect(),
    }
}
