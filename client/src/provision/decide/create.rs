//! Creating an attempt: first its templates, and then its request.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplate;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::{Plan, internal::Counting};

use super::{
    action::{Move, Verdict},
    conflicts::Vouched,
    decider::Situation,
};
use crate::provision::{ProvisionError, marks, stored};

/// How long the quota controller gets to notice a deletion.
const QUOTA_RECOUNT: Duration = Duration::from_secs(1);

impl Situation<'_> {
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
        let read = self.seen.templates.values().flatten();
        let existing: Vec<_> = read.chain(&self.seen.labelled_templates).collect();
        let as_begun = stored::plan_of_templates(self.description, plan, &existing)?;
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
}
