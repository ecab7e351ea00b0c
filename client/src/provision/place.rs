//! How far a search has come. Each of its requests says so, and between two requests a bookmark does.

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::Time};
use kube::{Resource, ResourceExt};
pub(super) use provreq_api::marks::SEARCH_LABEL;
use provreq_api::v1::ProvisioningRequest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::marks;

/// The annotation that holds a [`Place`], as JSON.
pub(super) const PLACE_ANNOTATION: &str = "provreq/place";

/// It is stored, so later releases have to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Place {
    pub alternative: Option<String>,
    /// Whether the time of the last alternative has run out.
    pub is_over: bool,
    /// When the alternative was begun. Without it, when the request was made.
    pub since: Option<Time>,
    /// When the search was begun. Without it, when the request was made.
    pub first_asked: Option<Time>,
    /// The label of the part whose request was made again. The counts below are that part's.
    pub part: Option<String>,
    /// How often its request has been made again.
    pub repeats: u32,
    /// The attempts that the request's own number does not count, since one that is made again is number 1.
    pub uncounted: u32,
    /// The number of the request that this was read from. A lower one was made in its place.
    pub read_from: u32,
}

impl Place {
    /// A request that no search made is at the start.
    pub fn of(request: &ProvisioningRequest) -> Self {
        let stored = Self::stored_on(request).unwrap_or_default();
        let number = marks::number(request);
        Self {
            since: stored.since.clone().or(request.creation_timestamp()),
            first_asked: stored.first_asked.clone().or(request.creation_timestamp()),
            uncounted: stored
                .uncounted
                .saturating_add(stored.read_from.saturating_sub(number)),
            read_from: number,
            ..stored
        }
    }

    pub fn of_bookmark(bookmark: &PodTemplate) -> Self {
        Self::stored_on(bookmark).unwrap_or_default()
    }

    fn stored_on(object: &impl Resource) -> Option<Self> {
        serde_json::from_str(object.annotations().get(PLACE_ANNOTATION)?).ok()
    }

    /// The attempt that the request which this was read from stands for.
    pub fn attempt(&self) -> u32 {
        self.uncounted.saturating_add(self.read_from)
    }

    pub fn write_to(&self, object: &mut impl Resource) {
        object
            .annotations_mut()
            .insert(PLACE_ANNOTATION.into(), json!(self).to_string());
    }
}
