//! The questions that every decision asks of what was read.

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt};
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::internal::Booking;

use super::action::{Action, Goal};
use crate::provision::{
    deletion::ObjectKind,
    description::Description,
    marks,
    observed::{Observed, OwnerLookup},
};

pub(super) struct Decider<'a> {
    pub description: &'a Description,
    pub goal: &'a Goal,
    pub observed: &'a Observed,
    pub now: Timestamp,
}

/// Who controls a template.
pub(super) enum TemplateOwner<'a> {
    /// Nobody, or the provision's owner.
    NoRequest,
    Request(&'a ProvisioningRequest),
    /// A request that no longer exists.
    Gone,
    /// A request that has not been looked for.
    NotRead(&'a OwnerReference),
    Other,
}

impl<'a> Decider<'a> {
    /// The requests that bear this provision's marks, whoever owns them, in order of attempt.
    pub fn attempts(&self) -> Vec<&'a ProvisioningRequest> {
        let is_attempt = |request: &&ProvisioningRequest| {
            self.description.has_our_labels(*request) && marks::attempt(request).is_some()
        };
        let mut attempts: Vec<_> = self.observed.all_requests().filter(is_attempt).collect();
        attempts.sort_by_key(|request| marks::attempt(request));
        attempts
    }

    /// Whether the request has or may yet get capacity.
    pub fn is_live(&self, request: &ProvisioningRequest) -> bool {
        request.metadata.deletion_timestamp.is_none()
            && !matches!(Booking::of(request, self.now), Booking::Ended { .. })
    }

    /// Whether somebody has seen the request without a rival, and begun to hand its templates over.
    pub fn is_confirmed(&self, request: &ProvisioningRequest) -> bool {
        let mut templates = request
            .template_names()
            .filter_map(|name| self.observed.template(name));
        templates.any(|template| {
            marks::owns(request, template) && template.metadata.deletion_timestamp.is_none()
        })
    }

    pub fn owner_of(&self, template: &'a PodTemplate) -> TemplateOwner<'a> {
        let Some(owner) = marks::controller(template) else {
            return TemplateOwner::NoRequest;
        };
        if self.description.is_owner(owner) {
            return TemplateOwner::NoRequest;
        }
        let group = owner.api_version.split('/').next().unwrap_or_default();
        if owner.kind != ObjectKind::Request.name() || group != ProvisioningRequest::group(&()) {
            return TemplateOwner::Other;
        }
        if let Some(request) = self.observed.request(&owner.name)
            && request.uid().as_ref() == Some(&owner.uid)
        {
            return TemplateOwner::Request(request);
        }
        match self.observed.owner_lookups.get(&owner.uid) {
            Some(OwnerLookup::Gone) => TemplateOwner::Gone,
            Some(OwnerLookup::Unreadable) => TemplateOwner::Other,
            None => TemplateOwner::NotRead(owner),
        }
    }

    /// The move that reads these templates, unless all have been read.
    pub fn read_templates(
        &self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Option<Action> {
        let is_unread =
            |name: &String| !name.is_empty() && !self.observed.templates.contains_key(name);
        let unread: Vec<_> = names
            .into_iter()
            .map(Into::into)
            .filter(is_unread)
            .collect();
        (!unread.is_empty()).then_some(Action::ReadTemplates(unread))
    }

    /// The move that reads this request, unless it has been read.
    pub fn read_request(&self, name: &str) -> Option<Action> {
        (!self.observed.requests.contains_key(name)).then(|| Action::ReadRequest(name.into()))
    }
}
