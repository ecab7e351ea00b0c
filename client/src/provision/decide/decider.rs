//! The questions that every decision asks of what was read.

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt};
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::internal::Booking;

use super::action::{Aim, Move};
use crate::provision::{
    deletion::Kind,
    description::Description,
    marks,
    observed::{Existence, Seen},
};

pub(super) struct Situation<'a> {
    pub description: &'a Description,
    pub aim: &'a Aim,
    pub seen: &'a Seen,
    pub now: Timestamp,
}

/// Who controls a template.
pub(super) enum Holder<'a> {
    /// Nobody, or the provision's owner.
    NoRequest,
    Request(&'a ProvisioningRequest),
    /// A request that no longer exists.
    Gone,
    /// A request that has not been looked for.
    Unseen(&'a OwnerReference),
    Other,
}

impl<'a> Situation<'a> {
    /// The requests that bear this provision's marks, whoever owns them, in order of attempt.
    pub fn attempts(&self) -> Vec<&'a ProvisioningRequest> {
        let is_attempt = |request: &&ProvisioningRequest| {
            self.description.has_labelled(*request) && marks::attempt(request).is_some()
        };
        let mut attempts: Vec<_> = self.seen.all_requests().filter(is_attempt).collect();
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
            .filter_map(|name| self.seen.template(name));
        templates.any(|template| {
            marks::holds(request, template) && template.metadata.deletion_timestamp.is_none()
        })
    }

    pub fn holder(&self, template: &'a PodTemplate) -> Holder<'a> {
        let Some(owner) = marks::controller(template) else {
            return Holder::NoRequest;
        };
        if self.description.is_owner(owner) {
            return Holder::NoRequest;
        }
        let group = owner.api_version.split('/').next().unwrap_or_default();
        if owner.kind != Kind::Request.name() || group != ProvisioningRequest::group(&()) {
            return Holder::Other;
        }
        if let Some(request) = self.seen.request(&owner.name)
            && request.uid().as_ref() == Some(&owner.uid)
        {
            return Holder::Request(request);
        }
        match self.seen.holders.get(&owner.uid) {
            Some(Existence::Gone) => Holder::Gone,
            Some(Existence::Unknowable) => Holder::Other,
            None => Holder::Unseen(owner),
        }
    }

    /// The move that reads these templates, unless all have been read.
    pub fn read_templates(
        &self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Option<Move> {
        let is_unread = |name: &String| !name.is_empty() && !self.seen.templates.contains_key(name);
        let unread: Vec<_> = names
            .into_iter()
            .map(Into::into)
            .filter(is_unread)
            .collect();
        (!unread.is_empty()).then_some(Move::ReadTemplates(unread))
    }

    /// The move that reads this request, unless it has been read.
    pub fn read_request(&self, name: &str) -> Option<Move> {
        (!self.seen.requests.contains_key(name)).then(|| Move::ReadRequest(name.into()))
    }
}
