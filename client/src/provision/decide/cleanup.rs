//! What may be deleted: earlier attempts, stray templates, a whole provision, and a failed call's work.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::Resource;
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::Plan;

use super::{
    action::{Move, Verdict},
    decider::{Holder, Situation},
};
use crate::provision::{ProvisionError, deletion::Deletion, marks, observed::Extent, stored};

impl<'a> Situation<'a> {
    /// Deletes those of the requests that are ours. The templates go first, so that after a crash the
    /// request is still there to lead to them.
    pub(super) fn retire(
        &self,
        requests: impl IntoIterator<Item = &'a ProvisioningRequest>,
    ) -> Option<Move> {
        let mut deletions = Vec::new();
        for request in requests {
            if self.description.is_ours(request) && self.is_yet_to_delete(request) {
                deletions.extend(self.deletable_templates(request));
                deletions.push(Deletion::of_request(request));
            }
        }
        (!deletions.is_empty()).then_some(Move::Tidy(deletions))
    }

    /// Those of a request's templates that it holds, or that we made and were about to hand over to it.
    pub(super) fn deletable_templates(&self, request: &ProvisioningRequest) -> Vec<Deletion> {
        let is_the_requests =
            |template: &PodTemplate| marks::holds(request, template) || self.is_unused(template);
        let templates = request
            .template_names()
            .filter_map(|name| self.seen.template(name));
        templates
            .filter(|template| is_the_requests(template) && self.is_yet_to_delete(*template))
            .map(Deletion::of_template)
            .collect()
    }

    /// Deletes what calls that were killed have left, and neither a request nor the coming attempt can use.
    pub(super) fn tidy_strays(&self, coming: Option<&Plan>) -> Option<Move> {
        let mut strays = Vec::new();
        for template in &self.seen.labelled_templates {
            let is_our_owners =
                marks::controller(template).is_some_and(|owner| self.description.is_owner(owner));
            let has_use_for_it = |request: &ProvisioningRequest| {
                names(request, template)
                    && !(is_our_owners && self.description.has_other_owner(request))
            };
            let mut users = self
                .seen
                .all_requests()
                .chain(coming.map(|plan| &plan.request));
            if !self.is_yet_to_delete(template) || users.any(has_use_for_it) {
                continue;
            }
            match self.holder(template) {
                Holder::Unseen(reference) => return Some(Move::LookUp(reference.clone())),
                Holder::NoRequest | Holder::Gone => strays.push(Deletion::of_template(template)),
                Holder::Request(_) | Holder::Other => {}
            }
        }
        (!strays.is_empty()).then_some(Move::Tidy(strays))
    }

    /// Gives up our templates of an attempt when another owner has one of them, or each would block the other.
    pub(super) fn give_way(&self, plan: &Plan) -> Option<Move> {
        let existing = || {
            plan.request
                .template_names()
                .filter_map(|name| self.seen.template(name))
        };
        if !existing().any(|template| matches!(self.holder(template), Holder::Other)) {
            return None;
        }
        let ours = existing()
            .filter(|template| self.is_unused(template) && self.is_yet_to_delete(*template));
        let deletions: Vec<_> = ours.map(Deletion::of_template).collect();
        (!deletions.is_empty()).then_some(Move::Tidy(deletions))
    }

    /// The requests go first, so that the autoscaler does not fail them for a missing template.
    pub(super) fn release(&self) -> Result<Move, ProvisionError> {
        self.description.owner_reference()?;
        // A step may have added to what was deleted, so only a survey that finds nothing is the end.
        if self.seen.extent != Extent::Whole || self.seen.has_deleted_since_survey {
            return Ok(Move::Survey);
        }
        let is_doomed = |request: &ProvisioningRequest| self.description.is_ours(request);
        let mut deletions = Vec::new();
        for request in self.seen.all_requests() {
            if !is_doomed(request) || !self.is_yet_to_delete(request) {
                continue;
            }
            let unlisted = stored::unlabelled_templates(request, &self.seen.labelled_templates);
            if let Some(read) = self.read_templates(unlisted.iter().copied()) {
                return Ok(read);
            }
            deletions.push(Deletion::of_request(request));
            let templates = unlisted.iter().filter_map(|name| self.seen.template(name));
            deletions.extend(
                templates
                    .filter(|template| marks::holds(request, template))
                    .map(Deletion::of_template),
            );
        }
        for template in &self.seen.labelled_templates {
            let goes = match self.holder(template) {
                Holder::Unseen(reference) => return Ok(Move::LookUp(reference.clone())),
                Holder::NoRequest | Holder::Gone => true,
                Holder::Request(holder) => is_doomed(holder),
                Holder::Other => false,
            };
            if goes && self.is_yet_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        Ok(if deletions.is_empty() {
            Move::Finish(Verdict::NothingToDo)
        } else {
            Move::Delete(deletions)
        })
    }

    /// Takes back what this call created, unless another process has put it to use.
    pub(super) fn undo(&self) -> Move {
        let made = &self.seen.made;
        // The request is read last, since it may have been created at any time before.
        if let Some(read) = self
            .read_templates(&made.templates)
            .or_else(|| self.read_request(&made.attempt))
        {
            return read;
        }
        let request = self.seen.request(&made.attempt);
        let mut deletions = Vec::new();
        if let Some(request) = request
            && made.has_request
            && self.description.is_ours(request)
            && self.is_yet_to_delete(request)
            // The attempt before a later one may be gone already, and the count with it.
            && marks::attempt(request) == Some(1)
        {
            let last = request.template_names().last().unwrap_or_default();
            if let Some(read) = self.read_templates([last]) {
                return read;
            }
            let last = self.seen.template(last);
            if !last.is_some_and(|last| marks::holds(request, last)) {
                // With that template first, this fails if another process has just made the request whole.
                deletions.extend(
                    last.filter(|last| self.is_unused(last))
                        .map(Deletion::of_template),
                );
                deletions.push(Deletion::of_request(request));
                return Move::Delete(deletions);
            }
        }
        for template in made
            .templates
            .iter()
            .filter_map(|name| self.seen.template(name))
        {
            if request.is_some_and(|request| names(request, template)) {
                continue;
            }
            if let Holder::Unseen(reference) = self.holder(template) {
                return Move::LookUp(reference.clone());
            }
            if self.is_unused(template) && self.is_yet_to_delete(template) {
                deletions.push(Deletion::of_template(template));
            }
        }
        if deletions.is_empty() {
            Move::Finish(Verdict::NothingToDo)
        } else {
            Move::Delete(deletions)
        }
    }

    /// Whether the template is ours, and has not been handed over to a request that names it.
    fn is_unused(&self, template: &'a PodTemplate) -> bool {
        let is_unheld = match self.holder(template) {
            Holder::NoRequest | Holder::Gone => true,
            Holder::Request(holder) => self.description.is_ours(holder) && !names(holder, template),
            Holder::Unseen(_) | Holder::Other => false,
        };
        is_unheld && self.description.has_labelled(template)
    }

    fn is_yet_to_delete(&self, object: &impl Resource) -> bool {
        let meta = object.meta();
        meta.deletion_timestamp.is_none()
            && !meta
                .uid
                .as_ref()
                .is_some_and(|uid| self.seen.dealt_with.contains(uid))
    }
}

fn names(request: &ProvisioningRequest, template: &PodTemplate) -> bool {
    request
        .template_names()
        .any(|name| Some(name) == template.metadata.name.as_deref())
}
