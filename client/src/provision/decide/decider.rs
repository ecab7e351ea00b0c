//! The inputs of every decision, and the queries on them that the decisions share.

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
    /// A request that has not been read yet.
    NotRead(&'a OwnerReference),
    /// An object of another kind, or a request that cannot be read.
    Other,
}

impl<'a> Decider<'a> {
    /// The requests that have this provision's labels and an attempt number, whoever owns them, sorted by
    /// attempt.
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

    /// Whether the request owns one of its templates. A process makes it the owner only after a list has shown
    /// no competing attempt.
    pub fn is_confirmed(&self, request: &ProvisioningRequest) -> bool {
        self.templates_of(request).any(|template| {
            marks::owns(request, template) && template.metadata.deletion_timestamp.is_none()
        })
    }

    /// The templates that the request refers to and that are known to exist.
    pub fn templates_of(
        &self,
        request: &ProvisioningRequest,
    ) -> impl Iterator<Item = &'a PodTemplate> {
        request
            .template_names()
            .filter_map(|name| self.observed.template(name))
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

    /// The action that reads these templates, unless all have been read.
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
        if unread.is_empty() {
            return None;
        }
        Some(Action::ReadTemplates(unread))
    }

    /// The action that reads this request, unless it has been read.
    pub fn read_request(&self, name: &str) -> Option<Action> {
        if self.observed.requests.contains_key(name) {
            return None;
        }
        Some(Action::ReadRequest(name.into()))
    }
}
