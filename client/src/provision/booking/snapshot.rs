//! A provision's requests and its bookmark, as they were read.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;

use crate::provision::{PROVISION_LABEL, marks};

/// The requests were read before the bookmark.
#[derive(Default)]
pub(in crate::provision) struct Snapshot {
    /// The requests of all parts.
    pub requests: Vec<ProvisioningRequest>,
    pub(super) bookmark: Option<PodTemplate>,
    /// Whether another owner has the bookmark's name.
    pub(super) is_bookmark_taken: bool,
}

impl Snapshot {
    /// Whether nothing has been asked for.
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.bookmark.is_none()
    }

    /// The last attempt of the part with this label.
    pub(super) fn latest(&self, part: &str) -> Option<&ProvisioningRequest> {
        let attempts = self
            .requests
            .iter()
            .filter(|request| part_of(request) == part);
        attempts.max_by_key(|request| marks::attempt_or_first(request))
    }

    pub(super) fn has(&self, request: &ProvisioningRequest) -> bool {
        self.requests
            .iter()
            .any(|listed| listed.metadata.uid == request.metadata.uid)
    }

    pub(super) fn has_same_version(&self, request: &ProvisioningRequest) -> bool {
        self.requests
            .iter()
            .any(|listed| listed.metadata.resource_version == request.metadata.resource_version)
    }

    pub(super) fn has_same_requests(&self, other: &Self) -> bool {
        self.requests.len() == other.requests.len()
            && other.requests.iter().all(|request| self.has(request))
    }
}

/// The label of the request's part.
pub(super) fn part_of(request: &ProvisioningRequest) -> &str {
    request
        .labels()
        .get(PROVISION_LABEL)
        .map_or("", String::as_str)
}
