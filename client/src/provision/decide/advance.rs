//! Taking a provision forward: choosing the current attempt, and making it whole.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use provreq_api::{conditions::reasons, v1::ProvisioningRequest};
use provreq_workload::{Plan, PlannedPodSet};

use super::{
    action::{Action, Goal, TemplateFix, Verdict},
    conflicts::RequestDigest,
    decider::Decider,
};
use crate::provision::{
    ProvisionError,
    marks::{self, Digest},
    observed::ReadLevel,
    stored,
};

/// How many templates a glance reads, where the request vouches for the others.
const FAST_PATH_TEMPLATES: usize = 2;

impl<'a> Decider<'a> {
    pub(super) fn advance(&self, first: &Plan) -> Result<Action, ProvisionError> {
        let attempts = self.attempts();
        if attempts.len() > 1
            && let Some(read) =
                self.read_templates(attempts.iter().flat_map(|request| request.template_names()))
        {
            return Ok(read);
        }
        let established = attempts
            .iter()
            .rfind(|request| self.is_confirmed(request) && self.is_live(request));
        match established.or(attempts.last()) {
            None if matches!(self.goal, Goal::Resume) => Ok(Action::Finish(Verdict::Gone)),
            None => self.create_attempt(first, None),
            Some(current) => self.complete_attempt(current),
        }
    }

    /// Makes the current attempt whole, clears away all else, and gives the verdict.
    fn complete_attempt(&self, current: &'a ProvisioningRequest) -> Result<Action, ProvisionError> {
        let Some(plan) = stored::plan_of(self.description, current)? else {
            return Ok(Action::Finish(Verdict::NothingToDo));
        };
        // What we made for a name that another owner has taken would be in that owner's way, or buy nodes.
        let unconfirmed = self
            .attempts()
            .into_iter()
            .filter(|request| !self.is_confirmed(request));
        if self.description.has_other_owner(current)
            && let Some(delete) = self
                .delete_attempts(unconfirmed)
                .or_else(|| self.delete_orphaned_templates(None))
        {
            return Ok(delete);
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
        if self.is_retry_after_release(current)
            && let Some(delete) = self.delete_attempts([current])
        {
            return Ok(delete);
        }
        if !self.is_live(current) {
            // A retry has deleted these, and a finalizer may keep them for long.
            sets.retain(|set| {
                self.observed
                    .template(&set.template.name_any())
                    .is_none_or(|live| live.metadata.deletion_timestamp.is_none())
            });
        }
        let request_digest = if Digest::AllPods.matches(&plan.request, current) {
            RequestDigest::Matches
        } else {
            RequestDigest::Unconfirmed
        };
        if let Some(next) =
            self.check_templates(sets.iter().copied(), &current.name_any(), request_digest)?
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
                .filter_map(|name| self.observed.template(name))
                .any(|ours| marks::owns(rival, ours))
        };
        if let Some(delete) =
            self.delete_attempts(rivals().filter(|rival| self.is_live(rival) && !holds_ours(rival)))
        {
            return Ok(delete);
        }
        if let Some(set_template_owner) = self.set_template_owner(&plan, &sets, current)? {
            return Ok(set_template_owner);
        }
        if let Some(delete) = self.delete_attempts(rivals()) {
            return Ok(delete);
        }

        // Another process may be making the next attempt.
        let next = if self.is_live(current) {
            None
        } else {
            self.next_attempt(current)?
        };
        if let Some(delete) = self.delete_orphaned_templates(next.as_ref().map(|(plan, _)| plan)) {
            return Ok(delete);
        }
        match self.goal {
            Goal::Submit => Ok(Action::Finish(Verdict::Submitted(current.clone().into()))),
            _ => self.verdict(current),
        }
    }

    fn sets_to_check<'p>(
        &self,
        plan: &'p Plan,
        current: &ProvisioningRequest,
    ) -> &'p [PlannedPodSet] {
        if self.observed.read_level == ReadLevel::LatestList
            || !Digest::AllPods.matches(&plan.request, current)
        {
            return &plan.pod_sets;
        }
        &plan.pod_sets[plan.pod_sets.len().saturating_sub(FAST_PATH_TEMPLATES)..]
    }

    /// Whether this call has made a further attempt at a provision that was released meanwhile.
    fn is_retry_after_release(&self, current: &ProvisioningRequest) -> bool {
        let attempt = marks::attempt(current);
        self.observed.created.includes_request(&current.name_any())
            && attempt > Some(1)
            && !self.is_confirmed(current)
            // One that has ended in any other way has lost its templates to the next retry.
            && (self.is_live(current) || current.phase().reason == reasons::FAILED_TO_CREATE_PODS)
            && self.attempts().iter().all(|other| marks::attempt(other) >= attempt)
    }

    fn set_template_owner(
        &self,
        plan: &Plan,
        sets: &[&PlannedPodSet],
        current: &ProvisioningRequest,
    ) -> Result<Option<Action>, ProvisionError> {
        let is_the_request = |owner: &OwnerReference| {
            Some(&owner.uid) == current.metadata.uid.as_ref()
                && owner.api_version == self.observed.api_version
        };
        let mut templates = Vec::new();
        for wanted in sets.iter().map(|set| &set.template) {
            match self.observed.template(&wanted.name_any()) {
                Some(live) if marks::controller(live).is_some_and(is_the_request) => {}
                Some(live) => templates.push(TemplateFix::WrongOwner(live.clone())),
                None if self.is_live(current) => {
                    self.check_replaceable_pods(plan, current)?;
                    templates.push(TemplateFix::Missing(wanted.clone()));
                }
                // A request that has ended has no use for one.
                None => {}
            }
        }
        Ok((!templates.is_empty()).then(|| Action::SetTemplateOwner {
            request: current.clone().into(),
            templates,
        }))
    }
}
