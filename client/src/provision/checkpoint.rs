//! How far a provision has come through its alternatives. Each of its requests stores that, and between two
//! requests the bookmark does.

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::Time};
use kube::{Resource, ResourceExt};
use provreq_api::v1::ProvisioningRequest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::marks;

/// The annotation that holds a [`Checkpoint`], as JSON.
pub(super) const CHECKPOINT_ANNOTATION: &str = "provreq/place";

/// The field names are stored in the cluster, so they must not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Checkpoint {
    /// How often the provision has deleted its requests in order to make others.
    pub turn: u32,
    pub alternative: Option<String>,
    /// When the provision started on this alternative. The default is the request's creation time.
    pub since: Option<Time>,
    /// When the provision made its first request. The default is the request's creation time.
    pub first_asked: Option<Time>,
    /// How often the request was created again because capacity was freed.
    pub repeats: u32,
    /// The attempts that the request's own number leaves out, since a request that is created again is number 1.
    pub uncounted: u32,
    /// How many alternatives in a row have failed.
    pub failures: u32,
}

impl Checkpoint {
    pub fn of(request: &ProvisioningRequest) -> Self {
        let stored = parse(request, marks::attempt_or_first(request));
        Self {
            since: stored.since.or(request.creation_timestamp()),
            first_asked: stored.first_asked.or(request.creation_timestamp()),
            ..stored
        }
    }

    pub fn of_bookmark(bookmark: &PodTemplate) -> Self {
        parse(bookmark, 1)
    }

    /// The attempt that a request with this checkpoint stands for.
    pub fn attempt_of(&self, request: &ProvisioningRequest) -> u32 {
        self.uncounted
            .saturating_add(marks::attempt_or_first(request))
    }

    pub fn next_turn(&self) -> Self {
        Self {
            turn: self.turn.saturating_add(1),
            ..self.clone()
        }
    }

    pub fn write_to(&self, object: &mut impl Resource) {
        object
            .annotations_mut()
            .insert(CHECKPOINT_ANNOTATION.into(), json!(self).to_string());
    }
}

/// Reads the checkpoint of a request with this attempt number, or of a bookmark.
fn parse(object: &impl Resource, number: u32) -> Checkpoint {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Stored {
        #[serde(flatten)]
        checkpoint: Checkpoint,
        /// In format 3, the number of the request that this one was made in place of.
        read_from: u32,
    }
    let text = object.annotations().get(CHECKPOINT_ANNOTATION);
    let stored = text.and_then(|text| serde_json::from_str(text).ok());
    let Stored {
        checkpoint,
        read_from,
    } = stored.unwrap_or_default();
    Checkpoint {
        uncounted: checkpoint
            .uncounted
            .saturating_add(read_from.saturating_sub(number)),
        ..checkpoint
    }
}
