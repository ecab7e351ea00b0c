//! What may be deleted: earlier attempts, stray templates, a whole provision, and a failed call's work.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::Resource;
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::Plan;

use super::{
    action::{Action, Verdict},
    decider::{Decider, TemplateOwner},
};
use crate::provision::{ProvisionError, deletion::Deletion, marks, observed::ReadLevel, stored};

impl<'a> Decider<'a> {
    /// Deletes those of the requests that are ours. The templates go first, so that after a crash the
    /// request is still there to lead to them.
    pub(super) fn delete_attempts(
        &self,
        requests: impl IntoIterator<Item = &'a ProvisioningRequest>,
    ) -> Option<Action> {
        let mut deletions = Vec::new();
        for request in requests {
            if self.description.is_ours(request) && self.is_left_to_delete(request) {
                deletions.extend(self.deletable_templates(request));
                deletions.push(Deletion::of_request(request));
            }
        }
        (!deletions.is_empty()).then_some(Action::TryDelete(deletions))
    }

    /// Those of a request's templates that it holds, or that we made and were about to hand over to it.
    pub(super) fn deletable_templates(&self, request: &ProvisioningRequest) -> Vec<Deletion> {
        let is_the_requests =
            |template: &PodTemplate| marks::owns(request, template) || self.is_unused(template);
        let templates = request
            .template_names()
            .filter_map(|name| self.observed.template(name));
        templates
            .filter(|template| is_the_requests(template) && self.is_left_to_delete(*template))
            .map(Deletion::of_template)
            .collect()
    }

    /// Deletes what calls that were killed have left, and neither a request nor the coming attempt can use.
    pub(super) fn delete_orphaned_templates(&self, coming: Option<&Plan>) -> Option<Action> {
        let mut orphans = Vec::new();
        for template in &self.observed.labelled_templates {
            let is_our_owners =
                marks::controller(template).is_some_and(|owner| self.description.is_owner(owner));
            let has_use_for_it = |request: &ProvisioningRequest| {
                refers_to(request, template)
                    && !(is_our_owners && self.description.has_other_owner(request))
            };
            let mut users = self
                .observed
                .all_requests()
                .chain(coming.map(|plan| &plan.request));
            if !self.is_left_to_delete(template) || users.any(has_use_for_it) {
                continue;
            }
            match self.owner_of(template) {
                TemplateOwner::NotRead(reference) => {
                    return Some(Action::ReadOwner(reference.clone()));
                }
                TemplateOwner::NoRequest | TemplateOwner::Gone => {
                    orphans.push(Deletion::of_template(template))
                }
                TemplateOwner::Request(_) | TemplateOwner::Other => {}
            }
        }
        (!orphans.is_empty()).then_some(Action::TryDelete(orphans))
    }

    /// Gives up our templates of an attempt when another owner has one of them, or each would block the other.
    pub(super) fn delete_templates_on_conflict(&self, plan: &Plan) -> Option<Action> {
        let existing = || {
            plan.request
                .template_names()
                .filter_map(|name| self.observed.template(name))
        };
        if !existing().any(|template| matches!(self.owner_of(template), TemplateOwner::Other)) {
            return None;
        }
        let ours = existing()
            .filter(|template| self.is_unused(template) && self.is_left_to_delete(*template));
        let deletions: Vec<_> = ours.map(Deletion::of_template).collect();
        (!deletions.is_empty()).then_some(Action::TryDelete(deletions))
    }

    /// The requests go first, so that the autoscaler does not fail them for a missing template.
    pub(super) fn release(&self) -> Result<Action, ProvisionError> {
        self.description.owner_reference()?;
        // A step may have added to what was deleted, so only a survey that finds nothing is the end.
        if self.observed.read_level != ReadLevel::LatestList || self.observed.has_deleted_since_list
        {
            return Ok(Action::ListLatest);
        }
        let is_ours = |request: &ProvisioningRequest| self.description.is_ours(request);
        let mut deletions = Vec::new();
        for request in self.observed.all_requests() {
            if !is_ours(request) || !self.is_left_to_delete(request) {
                continue;
            }
            let unlisted = stored::unlabelled_templates(request, &self.observed.labelled_templates);
            if let Some(read) = self.read_templates(unlisted.iter().copied()) {
                return Ok(read);
            }
            deletions.push(Deletion::of_request(request));
            let templates = unlisted
                .iter()
                .filter_map(|name| self.observed.template(name));
            deletions.extend(
                templates
                    .filter(|template| marks::owns(request, template))
                    .map(Deletion::of_template),
            );
        }
        for template in &self.observed.labelled_templates {
            let goes = match self.owner_of(template) {
                TemplateOwner::NotRead(reference) => {
                    return Ok(Action::ReadOwner(reference.clone()));
                }
                TemplateOwner::NoRequest | TemplateOwner::Gone => true,
                TemplateOwner::Request(owner) => is_ours(owner),
                TemplateOwner::Other => false,
            };
            if goes && self.is_left_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        Ok(if deletions.is_empty() {
            Action::Finish(Verdict::NothingToDo)
        } else {
            Action::Delete(deletions)
        })
    }

    /// Takes back what this call created, unless another process has put it to use.
    pub(super) fn undo(&self) -> Action {
        let created = &self.observed.created;
        // The request is read last, since it may have been created at any time before.
        if let Some(read) = self
            .read_templates(&created.templates)
            .or_else(|| self.read_request(&created.attempt))
        {
            return read;
        }
        let request = self.observed.request(&created.attempt);
        let mut deletions = Vec::new();
        if let Some(request) = request
            && created.has_request
            && self.description.is_ours(request)
            && self.is_left_to_delete(request)
            // The attempt before a later one may be gone already, and the count with it.
            && marks::attempt(request) == Some(1)
        {
            let last = request.template_names().last().unwrap_or_default();
            if let Some(read) = self.read_templates([last]) {
                return read;
            }
            let last = self.observed.template(last);
            if !last.is_some_and(|last| marks::owns(request, last)) {
                // With that template first, this fails if another process has just made the request whole.
                deletions.extend(
                    last.filter(|last| self.is_unused(last))
                        .map(Deletion::of_template),
                );
                deletions.push(Deletion::of_request(request));
                return Action::Delete(deletions);
            }
        }
        for template in created
            .templates
            .iter()
            .filter_map(|name| self.observed.template(name))
        {
            if request.is_some_and(|request| refers_to(request, template)) {
                continue;
            }
            if let TemplateOwner::NotRead(reference) = self.owner_of(template) {
                return Action::ReadOwner(reference.clone());
            }
            if self.is_unused(template) && self.is_left_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        if deletions.is_empty() {
            Action::Finish(Verdict::NothingToDo)
        } else {
            Action::Delete(deletions)
        }
    }

    /// Whether the template is ours, and has not been handed over to a request that names it.
    fn is_unused(&self, template: &'a PodTemplate) -> bool {
        let is_unclaimed = match self.owner_of(template) {
            TemplateOwner::NoRequest | TemplateOwner::Gone => true,
            TemplateOwner::Request(owner) => {
                self.description.is_ours(owner) && !refers_to(owner, template)
            }
            TemplateOwner::NotRead(_) | TemplateOwner::Other => false,
        };
        is_unclaimed && self.description.has_our_labels(template)
    }

    fn is_left_to_delete(&self, object: &impl Resource) -> bool {
        let meta = object.meta();
        meta.deletion_timestamp.is_none()
            && !meta
                .uid
                .as_ref()
                .is_some_and(|uid| self.observed.deleted_or_refused.contains(uid))
    }
}

fn refers_to(request: &ProvisioningRequest, template: &PodTemplate) -> bool {
    request
        .template_names()
        .any(|name| Some(name) == template.metadata.name.as_deref())
}
