//! What one run of the driver has read, and what it has done so far.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::PodTemplate;
use provreq_api::v1::ProvisioningRequest;

/// How much of the provision has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum ReadLevel {
    /// Only objects that were asked for by name.
    #[default]
    ByName,
    /// Also lists from the API server's watch cache, which may be behind.
    CachedList,
    /// Every request of the provision, as they all stood at one moment. Only this allows a write.
    LatestList,
    /// Somebody else has changed what was read.
    Stale,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Observed {
    pub read_level: ReadLevel,
    /// By name. `None` means that the name was read and does not exist.
    pub requests: BTreeMap<String, Option<ProvisioningRequest>>,
    /// The uids of requests that cannot be decoded, of which only the metadata is in `requests`.
    pub undecodable: BTreeSet<String>,
    /// The version in which the server gave the requests.
    pub api_version: String,
    /// The templates that were read by name. `None` means that the template does not exist.
    pub templates: BTreeMap<String, Option<PodTemplate>>,
    /// The templates with the provision's label. They are listed before the requests, so a template that no
    /// listed
    /// request refers to is not just newer than the list of requests.
    pub labelled_templates: Vec<PodTemplate>,
    /// By uid, the requests that own templates and could not be read.
    pub owner_lookups: BTreeMap<String, OwnerLookup>,
    /// By name, whether a template has the pods that were wanted, as a dry run showed.
    pub has_same_pods: BTreeMap<String, bool>,
    /// The uids that this call has deleted, or was not allowed to.
    pub deleted_or_refused: BTreeSet<String>,
    pub has_deleted_since_list: bool,
    /// Whether a template has been deleted since a quota last refused one.
    pub has_freed_quota: bool,
    /// A quota still counts templates that this call has deleted.
    pub is_quota_behind: bool,
    pub created: CreatedObjects,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OwnerLookup {
    Gone,
    /// The caller has no permission to read it, or its name is not valid.
    Unreadable,
}

/// What a call has created for one attempt, or may have where a reply was lost.
#[derive(Clone, Debug, Default)]
pub(super) struct CreatedObjects {
    /// The name of the attempt's request.
    pub attempt: String,
    pub templates: BTreeSet<String>,
    pub has_request: bool,
}

impl Observed {
    pub fn request(&self, name: &str) -> Option<&ProvisioningRequest> {
        self.requests.get(name)?.as_ref()
    }

    pub fn template(&self, name: &str) -> Option<&PodTemplate> {
        self.templates.get(name)?.as_ref()
    }

    pub fn all_requests(&self) -> impl Iterator<Item = &ProvisioningRequest> {
        self.requests.values().flatten()
    }
}

impl CreatedObjects {
    pub fn is_empty(&self) -> bool {
        self.templates.is_empty() && !self.has_request
    }

    pub fn includes_request(&self, name: &str) -> bool {
        self.has_request && self.attempt == name
    }
}
