//! Creating an attempt: first its templates, and then its request.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplate;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::{Plan, internal::Counting};

use super::{
    action::{Action, Verdict},
    conflicts::RequestDigest,
    decider::Decider,
};
use crate::provision::{ProvisionError, marks, stored};

/// How long the quota controller gets to notice a deletion.
const QUOTA_RECOUNT_DELAY: Duration = Duration::from_secs(1);

impl Decider<'_> {
    /// The next action for an attempt that has no request of ours yet. `previous` is the attempt that it
    /// retries.
    pub(super) fn create_attempt(
        &self,
        plan: &Plan,
        previous: Option<&ProvisioningRequest>,
    ) -> Result<Action, ProvisionError> {
        let attempt = marks::attempt_or_first(&plan.request);
        if self
            .description
            .plan_counting(attempt, Counting::Missing)?
            .is_none()
        {
            return Ok(Action::Finish(Verdict::NothingToDo));
        }
        let read = self.observed.templates.values().flatten();
        let existing: Vec<_> = read.chain(&self.observed.labelled_templates).collect();
        // Templates that were stored in an older format keep their plan.
        let older_plan = stored::plan_of_templates(self.description, plan, &existing)?;
        let plan = older_plan.as_ref().unwrap_or(plan);
        let name = plan.request.name_any();
        if let Some(read) = self.read_request(&name) {
            return Ok(read);
        }
        // A request that somebody created by hand is adopted if it equals ours.
        if let Some(unmarked) = self.observed.request(&name) {
            self.check_request(plan, unmarked)?;
            if let Some(read) = self.read_templates(plan.request.template_names()) {
                return Ok(read);
            }
            let check = self.check_templates(&plan.pod_sets, &name, RequestDigest::Unconfirmed)?;
            return Ok(check.unwrap_or_else(|| Action::Adopt(plan.request.clone().into())));
        }
        if let Some(delete) = self.delete_orphaned_templates(Some(plan)) {
            return Ok(delete);
        }
        if let Some(next) = self.delete_templates_on_conflict(plan) {
            return Ok(next);
        }
        if let Some(next) =
            self.check_templates(&plan.pod_sets, &name, RequestDigest::Unconfirmed)?
        {
            return Ok(next);
        }

        let is_missing =
            |wanted: &&PodTemplate| self.observed.template(&wanted.name_any()).is_none();
        let mut templates: Vec<_> = plan.templates().filter(is_missing).cloned().collect();
        if templates.is_empty() {
            return Ok(Action::CreateRequest(plan.request.clone().into()));
        }
        if let Some(previous) = previous {
            if self.observed.is_quota_behind {
                return Ok(Action::Finish(Verdict::Retrying(
                    previous.clone().into(),
                    QUOTA_RECOUNT_DELAY,
                )));
            }
            // The previous request owns the new templates until the new request does (rule 4).
            for template in &mut templates {
                *template.owner_references_mut() =
                    vec![marks::reference_to(previous, &self.observed.api_version)];
            }
        }
        Ok(Action::CreateTemplates {
            request: plan.request.clone().into(),
            templates,
        })
    }
}
