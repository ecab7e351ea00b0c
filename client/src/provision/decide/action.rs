//! What a decision is asked for, and what it can answer.

use std::time::Duration;

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};

use provreq_api::v1::ProvisioningRequest;

use crate::provision::{Outcome, deletion::Deletion};

/// What a call is for.
#[derive(Clone, Debug)]
pub(in crate::provision) enum Goal {
    /// Make sure that the current attempt is whole.
    Submit,
    /// The same, and retry or give a verdict.
    Advance,
    /// The same for a provision that was seen to have a request. It makes no first attempt.
    Resume,
    /// Delete all of the provision's objects.
    Release,
    /// Delete what this call created, after a failure.
    Undo,
}

#[derive(Debug)]
pub(in crate::provision) enum Action {
    /// Read the request with this name.
    ReadRequest(String),
    /// Read the templates with these names.
    ReadTemplates(Vec<String>),
    /// List the provision's objects from the server's cache.
    ListCached,
    /// Forget what was read, and list the provision's objects as they are now.
    ListLatest,
    /// Find out whether the request that holds a template exists.
    ReadOwner(OwnerReference),
    /// Have the server say whether the stored template of this name is what it would make of this one.
    CompareByDryRun(Box<PodTemplate>),
    /// Create the templates for this request, the first before any other. If a name is taken, read that one and stop.
    CreateTemplates {
        request: Box<ProvisioningRequest>,
        templates: Vec<PodTemplate>,
    },
    /// Create the request, and list again to see whether it has a rival.
    CreateRequest(Box<ProvisioningRequest>),
    /// Copy these marks onto the equal request that somebody made by hand.
    Adopt(Box<ProvisioningRequest>),
    /// Make the request hold its templates, the last after all others.
    SetTemplateOwner {
        request: Box<ProvisioningRequest>,
        templates: Vec<TemplateFix>,
    },
    /// Delete these, in this order.
    Delete(Vec<Deletion>),
    /// The same, but the server's refusal is only logged, since it must not hold up the current attempt.
    TryDelete(Vec<Deletion>),
    Finish(Verdict),
}

/// A template that a request does not hold as it should.
#[derive(Debug)]
pub(in crate::provision) enum TemplateFix {
    Missing(PodTemplate),
    WrongOwner(PodTemplate),
}

/// Where a call ends.
#[derive(Debug)]
pub(in crate::provision) enum Verdict {
    /// No pod set needs capacity, or there is nothing more to delete.
    NothingToDo,
    /// The request that was to be resumed has been deleted.
    Gone,
    /// The attempt is whole. A step says this only while the autoscaler has not answered.
    Submitted(Box<ProvisioningRequest>),
    Ready(Box<ProvisioningRequest>),
    /// The attempt has ended, and the next is due after this long.
    Retrying(Box<ProvisioningRequest>, Duration),
    /// With the last request.
    GaveUp(Outcome, Box<ProvisioningRequest>),
}

impl Action {
    /// The request of the attempt that the move works on, if it is about just one.
    pub fn request(&self) -> Option<&ProvisioningRequest> {
        match self {
            Self::CreateTemplates { request, .. }
            | Self::CreateRequest(request)
            | Self::Adopt(request)
            | Self::SetTemplateOwner { request, .. } => Some(request),
            Self::Finish(verdict) => verdict.request(),
            _ => None,
        }
    }
}

impl TemplateFix {
    pub fn template(&self) -> &PodTemplate {
        let (Self::Missing(template) | Self::WrongOwner(template)) = self;
        template
    }
}

impl Verdict {
    /// The current attempt's request.
    pub fn request(&self) -> Option<&ProvisioningRequest> {
        match self {
            Self::NothingToDo | Self::Gone => None,
            Self::Submitted(request) | Self::Ready(request) | Self::Retrying(request, _) => {
                Some(request)
            }
            Self::GaveUp(_, last) => Some(last),
        }
    }
}
