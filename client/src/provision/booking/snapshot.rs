//! A provision's requests and its bookmark, as they were read.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::{ResourceExt, api::ListParams};
use provreq_api::v1::ProvisioningRequest;
use serde_json::json;

use super::{Booking, bookmark};
use crate::{
    Error,
    provision::{PROVISION_LABEL, marks},
};

/// The requests are read first.
#[derive(Default)]
pub(in crate::provision) struct Snapshot {
    /// Those of all parts.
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
        attempts.max_by_key(|request| marks::number(request))
    }

    pub(super) fn has(&self, request: &ProvisioningRequest) -> bool {
        self.requests
            .iter()
            .any(|listed| listed.metadata.uid == request.metadata.uid)
    }

    pub(super) fn has_as_it_is(&self, request: &ProvisioningRequest) -> bool {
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

impl Booking<'_> {
    pub(in crate::provision) async fn read(&self) -> Result<Snapshot, Error> {
        let requests = self.read_requests().await?;
        let found = self
            .clients
            .templates
            .get_opt(&bookmark::name(&self.description.label()))
            .await?;
        let is_bookmark_taken = found
            .as_ref()
            .is_some_and(|found| self.description.has_other_owner(found));
        let bookmark =
            found.filter(|found| !is_bookmark_taken && found.metadata.deletion_timestamp.is_none());
        Ok(Snapshot {
            requests,
            bookmark,
            is_bookmark_taken,
        })
    }

    pub(in crate::provision) async fn read_requests(
        &self,
    ) -> Result<Vec<ProvisioningRequest>, Error> {
        let selector = format!(
            "{PROVISION_LABEL} in ({})",
            self.possible_labels().join(",")
        );
        let mut requests = Vec::new();
        for raw in self
            .clients
            .raw_requests()
            .list(&ListParams::default().labels(&selector))
            .await?
        {
            // The part's own driver reports what is left out here.
            let Ok(request) = serde_json::from_value::<ProvisioningRequest>(json!(raw)) else {
                continue;
            };
            // Another provision may have a part's name.
            let is_a_part = marks::whole_of(&request) == Some(&self.description.label());
            if is_a_part
                && !self.description.has_other_owner(&request)
                && marks::attempt(&request).is_some()
                && request.metadata.deletion_timestamp.is_none()
            {
                requests.push(request);
            }
        }
        Ok(requests)
    }
}
