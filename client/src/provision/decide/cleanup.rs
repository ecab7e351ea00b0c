//! What may be deleted: earlier attempts, orphaned templates, a whole provision, and a failed call's objects.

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
    /// Deletes those of the requests that are ours. No autoscaler should act on them any more, so the templates
    /// can go first: after a crash the request is then still there to lead to them.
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
        try_delete(deletions)
    }

    /// The request's templates that it owns, or that we created and had yet to make it the owner of.
    pub(super) fn deletable_templates(&self, request: &ProvisioningRequest) -> Vec<Deletion> {
        let mut deletions = Vec::new();
        for template in self.templates_of(request) {
            let belongs_to_request = marks::owns(request, template) || self.is_unused(template);
            if belongs_to_request && self.is_left_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        deletions
    }

    /// Deletes the templates that crashed processes have left, and that neither a request nor the next attempt
    /// needs.
    pub(super) fn delete_orphaned_templates(&self, next_attempt: Option<&Plan>) -> Option<Action> {
        let mut orphans = Vec::new();
        for template in &self.observed.labelled_templates {
            let belongs_to_our_owner =
                marks::controller(template).is_some_and(|owner| self.description.is_owner(owner));
            let needs_it = |request: &ProvisioningRequest| {
                marks::refers_to(request, template)
                    && !(belongs_to_our_owner && self.description.has_other_owner(request))
            };
            let mut users = self
                .observed
                .all_requests()
                .chain(next_attempt.map(|plan| &plan.request));
            if !self.is_left_to_delete(template) || users.any(needs_it) {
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
        try_delete(orphans)
    }

    /// Deletes our templates of an attempt if another owner has one of its templates. Otherwise each owner would
    /// block the other.
    pub(super) fn delete_templates_on_conflict(&self, plan: &Plan) -> Option<Action> {
        let has_conflict = self
            .templates_of(&plan.request)
            .any(|template| matches!(self.owner_of(template), TemplateOwner::Other));
        if !has_conflict {
            return None;
        }
        let mut deletions = Vec::new();
        for template in self.templates_of(&plan.request) {
            if self.is_unused(template) && self.is_left_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        try_delete(deletions)
    }

    /// Deletes all of the provision's objects. The requests go first, so that the autoscaler does not fail them
    /// for a missing template.
    pub(super) fn release(&self) -> Result<Action, ProvisionError> {
        self.description.owner_reference()?;
        // Another process may have created objects meanwhile, so the release ends only with a list that finds
        // nothing.
        if self.observed.read_level != ReadLevel::LatestList || self.observed.has_deleted_since_list
        {
            return Ok(Action::ListLatest);
        }

        let mut deletions = Vec::new();
        for request in self.observed.all_requests() {
            if !self.description.is_ours(request) || !self.is_left_to_delete(request) {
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
            let is_ours = match self.owner_of(template) {
                TemplateOwner::NotRead(reference) => {
                    return Ok(Action::ReadOwner(reference.clone()));
                }
                TemplateOwner::NoRequest | TemplateOwner::Gone => true,
                TemplateOwner::Request(owner) => self.description.is_ours(owner),
                TemplateOwner::Other => false,
            };
            if is_ours && self.is_left_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        Ok(delete_or_finish(deletions))
    }

    /// Deletes what this call created, unless another process has started to use it.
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
            // A retry is kept: the attempt before it may be gone already, so only it has the attempt count.
            && marks::attempt(request) == Some(1)
        {
            let last = request.template_names().last().unwrap_or_default();
            if let Some(read) = self.read_templates([last]) {
                return read;
            }
            let last = self.observed.template(last);
            if !last.is_some_and(|last| marks::owns(request, last)) {
                // The last template is deleted first. That fails if another process has just completed the
                // attempt.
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
            if request.is_some_and(|request| marks::refers_to(request, template)) {
                continue;
            }
            if let TemplateOwner::NotRead(reference) = self.owner_of(template) {
                return Action::ReadOwner(reference.clone());
            }
            if self.is_unused(template) && self.is_left_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        delete_or_finish(deletions)
    }

    /// Whether the template is ours, and is not owned by a request that refers to it.
    fn is_unused(&self, template: &'a PodTemplate) -> bool {
        let is_unclaimed = match self.owner_of(template) {
            TemplateOwner::NoRequest | TemplateOwner::Gone => true,
            TemplateOwner::Request(owner) => {
                self.description.is_ours(owner) && !marks::refers_to(owner, template)
            }
            TemplateOwner::NotRead(_) | TemplateOwner::Other => false,
        };
        is_unclaimed && self.description.has_our_labels(template)
    }

    /// Whether the object is not terminating, and this call has not tried to delete it.
    fn is_left_to_delete(&self, object: &impl Resource) -> bool {
        let meta = object.meta();
        meta.deletion_timestamp.is_none()
            && !meta
                .uid
                .as_ref()
                .is_some_and(|uid| self.observed.deleted_or_refused.contains(uid))
    }
}

fn try_delete(deletions: Vec<Deletion>) -> Option<Action> {
    if deletions.is_empty() {
        None
    } else {
        Some(Action::TryDelete(deletions))
    }
}

fn delete_or_finish(deletions: Vec<Deletion>) -> Action {
    if deletions.is_empty() {
        Action::Finish(Verdict::NothingToDo)
    } else {
        Action::Delete(deletions)
    }
}
