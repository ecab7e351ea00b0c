//! Choosing the current attempt, and completing it.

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

/// How many templates the fast path reads, if the digest on the request covers the others.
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
        let confirmed = attempts
            .iter()
            .rfind(|request| self.is_confirmed(request) && self.is_live(request));
        match confirmed.or(attempts.last()) {
            None if matches!(self.goal, Goal::Resume) => Ok(Action::Finish(Verdict::Gone)),
            None => self.create_attempt(first, None),
            Some(current) => self.complete_attempt(current),
        }
    }

    /// Completes the current attempt, deletes all other attempts, and gives the verdict.
    fn complete_attempt(&self, current: &'a ProvisioningRequest) -> Result<Action, ProvisionError> {
        let Some(plan) = stored::plan_of(self.description, current)? else {
            return Ok(Action::Finish(Verdict::NothingToDo));
        };
        if self.description.has_other_owner(current)
            && let Some(delete) = self.yield_to_other_owner()
        {
            return Ok(delete);
        }
        self.check_request(&plan, current)?;

        let mut sets: Vec<_> = self.sets_to_check(&plan, current).iter().collect();
        // The request leaves out a pod set that had no pods to schedule.
        sets.retain(|set| marks::refers_to(current, &set.template));
        if let Some(read) = self.read_templates(sets.iter().map(|set| set.template.name_any())) {
            return Ok(read);
        }
        if self.is_retry_after_release(current)
            && let Some(delete) = self.delete_attempts([current])
        {
            return Ok(delete);
        }
        if !self.is_live(current) {
            // A retry has deleted the old templates, and a finalizer may keep them for a long time.
            sets.retain(|set| !self.is_terminating(&set.template.name_any()));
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

        let mut others = self.attempts();
        others.retain(|other| other.uid() != current.uid());
        // Two live requests must never both own their templates, so live competitors are deleted first.
        // The previous attempt has to stay for as long as it owns our templates.
        let competitors = others
            .iter()
            .copied()
            .filter(|other| self.is_live(other) && !self.owns_template_of(other, current));
        if let Some(delete) = self.delete_attempts(competitors) {
            return Ok(delete);
        }
        if let Some(set_owner) = self.set_template_owner(&plan, &sets, current)? {
            return Ok(set_owner);
        }
        if let Some(delete) = self.delete_attempts(others) {
            return Ok(delete);
        }

        // Another process may be creating the next attempt, so that attempt's templates are not orphans.
        let retry = if self.is_live(current) {
            None
        } else {
            self.next_attempt(current)?
        };
        if let Some(delete) =
            self.delete_orphaned_templates(retry.as_ref().map(|retry| &retry.plan))
        {
            return Ok(delete);
        }
        match self.goal {
            Goal::Submit => Ok(Action::Finish(Verdict::Submitted(current.clone().into()))),
            _ => self.verdict(current),
        }
    }

    /// Deletes what we created under a name that another owner has taken. It would block that owner, or buy nodes.
    fn yield_to_other_owner(&self) -> Option<Action> {
        let mut unconfirmed = self.attempts();
        unconfirmed.retain(|request| !self.is_confirmed(request));
        self.delete_attempts(unconfirmed)
            .or_else(|| self.delete_orphaned_templates(None))
    }

    fn is_terminating(&self, template: &str) -> bool {
        self.observed
            .template(template)
            .is_some_and(|live| live.metadata.deletion_timestamp.is_some())
    }

    fn owns_template_of(&self, owner: &ProvisioningRequest, request: &ProvisioningRequest) -> bool {
        self.templates_of(request)
            .any(|template| marks::owns(owner, template))
    }

    /// All pod sets or, on the fast path, only the last few. Rule 1 of this module says why those are enough.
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

    /// Whether this call has created a retry for a provision that somebody released meanwhile.
    fn is_retry_after_release(&self, current: &ProvisioningRequest) -> bool {
        let attempt = marks::attempt(current);
        self.observed.created.includes_request(&current.name_any())
            && attempt > Some(1)
            && !self.is_confirmed(current)
            // A request that has ended in any other way has lost its templates to the next retry.
            && (self.is_live(current) || current.phase().reason == reasons::FAILED_TO_CREATE_PODS)
            && self.attempts().iter().all(|other| marks::attempt(other) >= attempt)
    }

    /// The action that makes the request own these sets' templates. `None` if it owns them already.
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
                // A request that has ended does not need its template.
                None => {}
            }
        }
        if templates.is_empty() {
            return Ok(None);
        }
        Ok(Some(Action::SetTemplateOwner {
            request: current.clone().into(),
            templates,
        }))
    }
}
