//! Taking a provision forward: choosing the current attempt, and making it whole.

use std::time::Duration;

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::ResourceExt;
use provreq_api::{
    conditions::reasons,
    forecast::Counting,
    kueue::{Plan, PlannedPodSet},
    v1::ProvisioningRequest,
};

use super::{
    moves::{Aim, Mend, Move, Verdict},
    sameness::Vouched,
    situation::Situation,
    standing::{Standing, WorkloadState},
};
use crate::provision::{
    Outcome, ProvisionError,
    marks::{self, Digest},
    seen::Extent,
};

/// How long the quota controller gets to notice a deletion.
const QUOTA_RECOUNT: Duration = Duration::from_secs(1);
/// How many templates a glance reads, where the request vouches for the others.
const GLANCED_TEMPLATES: usize = 2;

impl<'a> Situation<'a> {
    pub(super) fn advance(&self, first: &Plan) -> Result<Move, ProvisionError> {
        let attempts = self.attempts();
        if attempts.len() > 1
            && let Some(read) =
                self.read_templates(attempts.iter().flat_map(|request| request.template_names()))
        {
            return Ok(read);
        }
        let established = attempts.iter().rfind(|request| {
            // A workload that has started is on the last attempt that was made whole, however that has fared.
            self.is_confirmed(request)
                && (self.is_live(request) || self.workload() == WorkloadState::Started)
        });
        let current = established.or(attempts.last()).copied();
        if let Some(next) = self.check_followed(current) {
            return Ok(next);
        }
        match (current, self.workload()) {
            (None, WorkloadState::Waiting) => self.begin(first, None),
            (None, WorkloadState::Started) => Ok(self.deleted()),
            (Some(current), WorkloadState::Waiting) => self.carry_on(current),
            (Some(current), WorkloadState::Started) => self.report(current),
        }
    }

    /// Ends a wait whose request is gone, unless another process has moved on to a later attempt.
    fn check_followed(&self, current: Option<&ProvisioningRequest>) -> Option<Move> {
        let Aim::Wait(followed) = self.aim else {
            return None;
        };
        if current.and_then(marks::attempt) > marks::attempt(&followed.request) {
            return None;
        }
        let name = followed.request.name_any();
        if let Some(read) = self.read_request(&name) {
            return Some(read);
        }
        match self.seen.request(&name) {
            Some(live) if live.uid() != followed.request.uid() => {
                let name = self.description.qualified(&self.description.workload.name);
                Some(Move::Finish(Verdict::GaveUp(
                    Outcome::Replaced { name },
                    None,
                )))
            }
            Some(live) if live.metadata.deletion_timestamp.is_none() => None,
            _ => Some(self.deleted()),
        }
    }

    fn deleted(&self) -> Move {
        let name = self.description.qualified(&self.description.workload.name);
        let has_started = self.workload() == WorkloadState::Started;
        Move::Finish(Verdict::GaveUp(
            Outcome::Deleted { name, has_started },
            None,
        ))
    }

    /// For a workload that has started, there is only reading.
    fn report(&self, current: &ProvisioningRequest) -> Result<Move, ProvisionError> {
        self.check_readable(current)?;
        if self.seen.extent != Extent::Whole {
            if let Some(read) = self.read_templates(current.template_names().take(1)) {
                return Ok(read);
            }
            if !self.is_confirmed(current) {
                return Ok(Move::Survey);
            }
            // The workload may be on a retry, made by somebody who was not allowed to delete this one.
            if matches!(
                Standing::of(current, WorkloadState::Waiting, self.now),
                Standing::Ended(..)
            ) && let Some(next) = self
                .description
                .plan(marks::number(current).saturating_add(1))?
                && let Some(read) = self.read_request(&next.request.name_any())
            {
                return Ok(read);
            }
        }
        self.verdict(current)
    }

    /// Makes an attempt that has no request of ours yet.
    pub(super) fn begin(
        &self,
        plan: &Plan,
        previous: Option<&ProvisioningRequest>,
    ) -> Result<Move, ProvisionError> {
        let attempt = marks::number(&plan.request);
        if self
            .description
            .plan_counting(attempt, Counting::Lacking)?
            .is_none()
        {
            return Ok(Move::Finish(Verdict::NothingToDo));
        }
        let as_begun = self.begun_as_written(plan)?;
        let plan = as_begun.as_ref().unwrap_or(plan);
        let name = plan.request.name_any();
        if let Some(read) = self.read_request(&name) {
            return Ok(read);
        }
        if let Some(by_hand) = self.seen.request(&name) {
            self.check_request(plan, by_hand)?;
            if let Some(read) = self.read_templates(plan.request.template_names()) {
                return Ok(read);
            }
            let check = self.check_templates(&plan.pod_sets, &name, Vouched::No)?;
            return Ok(check.unwrap_or_else(|| Move::Adopt(plan.request.clone().into())));
        }
        if let Some(tidy) = self.tidy_strays(Some(plan)) {
            return Ok(tidy);
        }
        if let Some(next) = self.give_way(plan) {
            return Ok(next);
        }
        if let Some(next) = self.check_templates(&plan.pod_sets, &name, Vouched::No)? {
            return Ok(next);
        }

        let is_missing = |wanted: &&PodTemplate| self.seen.template(&wanted.name_any()).is_none();
        let mut templates: Vec<_> = plan.templates().filter(is_missing).cloned().collect();
        if templates.is_empty() {
            return Ok(Move::CreateRequest(plan.request.clone().into()));
        }
        if let Some(previous) = previous {
            if self.seen.is_quota_behind {
                return Ok(Move::Finish(Verdict::Retrying(
                    previous.clone().into(),
                    QUOTA_RECOUNT,
                )));
            }
            for template in &mut templates {
                *template.owner_references_mut() =
                    vec![marks::reference_to(previous, &self.seen.api_version)];
            }
        }
        Ok(Move::CreateTemplates {
            request: plan.request.clone().into(),
            templates,
        })
    }

    /// The plan of an attempt of which only templates exist, if those are of format 1 or 2 and differ for it.
    fn begun_as_written(&self, plan: &Plan) -> Result<Option<Plan>, ProvisionError> {
        let existing = || {
            self.seen
                .templates
                .values()
                .flatten()
                .chain(&self.seen.labelled_templates)
        };
        if existing().next().is_none() {
            return Ok(None);
        }
        let is_in = |plan: &Plan, live: &PodTemplate| {
            plan.templates().any(|wanted| {
                wanted.name_any() == live.name_any() && Digest::Pods.matches(wanted, live)
            })
        };
        let as_written = self
            .description
            .plan_as_written(marks::number(&plan.request))?;
        Ok(as_written.filter(|as_written| {
            existing().any(|live| is_in(as_written, live) && !is_in(plan, live))
        }))
    }

    /// Makes the current attempt whole, clears away all else, and gives the verdict.
    fn carry_on(&self, current: &'a ProvisioningRequest) -> Result<Move, ProvisionError> {
        let Some(plan) = self.description.plan_of(current)? else {
            return Ok(Move::Finish(Verdict::NothingToDo));
        };
        // What we made for a name that another owner has taken would be in that owner's way, or buy nodes.
        let unconfirmed = self
            .attempts()
            .into_iter()
            .filter(|request| !self.is_confirmed(request));
        if self.description.has_other_owner(current)
            && let Some(tidy) = self.retire(unconfirmed).or_else(|| self.tidy_strays(None))
        {
            return Ok(tidy);
        }
        self.check_request(&plan, current)?;
        let mut sets: Vec<_> = self.sets_to_check(&plan, current).iter().collect();
        // A set that had no pods to place was left out.
        sets.retain(|set| {
            current
                .template_names()
                .any(|name| name == set.template.name_any())
        });
        if let Some(read) = self.read_templates(sets.iter().map(|set| set.template.name_any())) {
            return Ok(read);
        }
        if self.is_retry_of_nothing(current)
            && let Some(retire) = self.retire([current])
        {
            return Ok(retire);
        }
        if !self.is_live(current) {
            // A retry has deleted these, and a finalizer may keep them for long.
            sets.retain(|set| {
                self.seen
                    .template(&set.template.name_any())
                    .is_none_or(|live| live.metadata.deletion_timestamp.is_none())
            });
        }
        let vouched = if Digest::AllPods.matches(&plan.request, current) {
            Vouched::ByRequest
        } else {
            Vouched::No
        };
        if let Some(next) =
            self.check_templates(sets.iter().copied(), &current.name_any(), vouched)?
        {
            return Ok(next);
        }

        let rivals = || {
            self.attempts()
                .into_iter()
                .filter(|rival| rival.uid() != current.uid())
        };
        // Two live requests must never both hold their templates. The one before is still needed, as it holds ours.
        let holds_ours = |rival: &ProvisioningRequest| {
            current
                .template_names()
                .filter_map(|name| self.seen.template(name))
                .any(|ours| marks::holds(rival, ours))
        };
        if let Some(retire) =
            self.retire(rivals().filter(|rival| self.is_live(rival) && !holds_ours(rival)))
        {
            return Ok(retire);
        }
        if let Some(hand_over) = self.hand_over(&plan, &sets, current)? {
            return Ok(hand_over);
        }
        if let Some(retire) = self.retire(rivals()) {
            return Ok(retire);
        }

        // Another process may be making the next attempt.
        let next = if self.is_live(current) {
            None
        } else {
            self.next_attempt(current)?
        };
        if let Some(tidy) = self.tidy_strays(next.as_ref().map(|(plan, _)| plan)) {
            return Ok(tidy);
        }
        match self.aim {
            Aim::Submit => Ok(Move::Finish(Verdict::Submitted(current.clone().into()))),
            _ => self.verdict(current),
        }
    }

    fn sets_to_check<'p>(
        &self,
        plan: &'p Plan,
        current: &ProvisioningRequest,
    ) -> &'p [PlannedPodSet] {
        if self.seen.extent == Extent::Whole || !Digest::AllPods.matches(&plan.request, current) {
            return &plan.pod_sets;
        }
        &plan.pod_sets[plan.pod_sets.len().saturating_sub(GLANCED_TEMPLATES)..]
    }

    /// Whether this call has made a further attempt at a provision that was released meanwhile.
    fn is_retry_of_nothing(&self, current: &ProvisioningRequest) -> bool {
        let attempt = marks::attempt(current);
        self.seen.made.includes_request(&current.name_any())
            && attempt > Some(1)
            && !self.is_confirmed(current)
            // One that has ended in any other way has lost its templates to the next retry.
            && (self.is_live(current) || current.phase().reason == reasons::FAILED_TO_CREATE_PODS)
            && self.attempts().iter().all(|other| marks::attempt(other) >= attempt)
    }

    fn hand_over(
        &self,
        plan: &Plan,
        sets: &[&PlannedPodSet],
        current: &ProvisioningRequest,
    ) -> Result<Option<Move>, ProvisionError> {
        let is_the_request = |owner: &OwnerReference| {
            Some(&owner.uid) == current.metadata.uid.as_ref()
                && owner.api_version == self.seen.api_version
        };
        let mut templates = Vec::new();
        for wanted in sets.iter().map(|set| &set.template) {
            match self.seen.template(&wanted.name_any()) {
                Some(live) if marks::controller(live).is_some_and(is_the_request) => {}
                Some(live) => templates.push(Mend::Unheld(live.clone())),
                None if self.is_live(current) => {
                    self.check_replaceable_pods(plan, current)?;
                    templates.push(Mend::Missing(wanted.clone()));
                }
                // A request that has ended has no use for one.
                None => {}
            }
        }
        Ok((!templates.is_empty()).then(|| Move::HandOver {
            request: current.clone().into(),
            templates,
        }))
    }
}
