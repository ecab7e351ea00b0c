//! An object to delete, with the preconditions of the delete.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ObjectKind {
    Request,
    Template,
}

/// An object to delete. The uid protects another object that has since taken its name.
#[derive(Debug)]
pub(super) struct Deletion {
    pub kind: ObjectKind,
    pub name: String,
    pub uid: String,
    /// If this is set, the delete fails once the object has changed.
    pub resource_version: Option<String>,
}

impl ObjectKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Request => "ProvisioningRequest",
            Self::Template => "PodTemplate",
        }
    }
}

impl Deletion {
    pub fn of_request(request: &ProvisioningRequest) -> Self {
        let uid = request.uid().unwrap_or_default();
        Self {
            kind: ObjectKind::Request,
            name: request.name_any(),
            uid,
            resource_version: None,
        }
    }

    /// Deletes the request only if it is still as it was read, so that one which was booked meanwhile stays.
    pub fn of_unchanged_request(request: &ProvisioningRequest) -> Self {
        Self {
            resource_version: request.resource_version(),
            ..Self::of_request(request)
        }
    }

    pub fn of_template(template: &PodTemplate) -> Self {
        let uid = template.uid().unwrap_or_default();
        Self {
            kind: ObjectKind::Template,
            name: template.name_any(),
            uid,
            resource_version: template.resource_version(),
        }
    }
}
