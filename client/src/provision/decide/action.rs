//! The goals that a driver can be given, the actions that lead to them, and the results.

use std::time::Duration;

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};

use provreq_api::v1::ProvisioningRequest;

use crate::provision::{Outcome, deletion::Deletion};

/// What one run of the driver should achieve.
#[derive(Clone, Debug)]
pub(in crate::provision) enum Goal {
    /// Make sure that the current attempt is complete.
    Submit,
    /// As `Submit`, and then report the autoscaler's answer, or retry if the attempt has ended.
    Advance,
    /// As `Advance`, for a provision that was seen to have a request. It never creates a first attempt.
    Resume,
    /// Delete all of the provision's objects.
    Release,
    /// Delete what this call created, after a failure.
    Undo,
}

/// The driver's next step.
#[derive(Debug)]
pub(in crate::provision) enum Action {
    /// Read the request with this name.
    ReadRequest(String),
    /// Read the templates with these names.
    ReadTemplates(Vec<String>),
    /// List the provision's objects from the API server's watch cache.
    ListCached,
    /// Forget what was read, and list the provision's objects as they are now.
    ListLatest,
    /// Find out whether the request that owns a template exists.
    ReadOwner(OwnerReference),
    /// Find out by a dry run whether the server would turn this template into the stored one of that name.
    CompareByDryRun(Box<PodTemplate>),
    /// Create the templates for this request, the first before any other. If a name is taken, read that one and stop.
    CreateTemplates {
        request: Box<ProvisioningRequest>,
        templates: Vec<PodTemplate>,
    },
    /// Create the request, and list again to see whether another process has created a competing one.
    CreateRequest(Box<ProvisioningRequest>),
    /// Copy these labels, annotations and owners onto the equal request that somebody created by hand.
    Adopt(Box<ProvisioningRequest>),
    /// Make the request the owner of its templates. The last template is written after all others.
    SetTemplateOwner {
        request: Box<ProvisioningRequest>,
        templates: Vec<TemplateFix>,
    },
    /// Delete these, in this order.
    Delete(Vec<Deletion>),
    /// As `Delete`, but a refusal is only logged, because it must not block the current attempt.
    TryDelete(Vec<Deletion>),
    Finish(Verdict),
}

/// A template that is missing, or that its request does not own yet.
#[derive(Debug)]
pub(in crate::provision) enum TemplateFix {
    Missing(PodTemplate),
    WrongOwner(PodTemplate),
}

/// The result of one run of the driver.
#[derive(Debug)]
pub(in crate::provision) enum Verdict {
    /// No pod set needs capacity, or there is nothing more to delete.
    NothingToDo,
    /// The request that was to be resumed has been deleted.
    Gone,
    /// The attempt is complete. Except under `Goal::Submit`, this also means that the autoscaler has not
    /// answered.
    Submitted(Box<ProvisioningRequest>),
    /// The autoscaler has booked the capacity.
    Ready(Box<ProvisioningRequest>),
    /// The attempt has ended, and the next is due after this long.
    Retrying(Box<ProvisioningRequest>, Duration),
    /// The attempt has ended, and no other follows. This has its request.
    GaveUp(Outcome, Box<ProvisioningRequest>),
}

impl Action {
    /// The request that the action is about, if it is about just one.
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
