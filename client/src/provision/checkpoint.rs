//! How far a provision has come through its alternatives. Each of its requests says so, and between two
//! requests a bookmark does.

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::Time};
use kube::{Resource, ResourceExt};
use provreq_api::v1::ProvisioningRequest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::marks;

/// The annotation that holds a [`Place`], as JSON.
pub(super) const CHECKPOINT_ANNOTATION: &str = "provreq/place";

/// It is stored, so later releases have to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Checkpoint {
    /// How often the provision has deleted its requests in order to make others.
    pub turn: u32,
    pub alternative: Option<String>,
    /// When the alternative was begun. Without it, when the request was made.
    pub since: Option<Time>,
    /// When the provision was begun. Without it, when the request was made.
    pub first_asked: Option<Time>,
    /// How often it has asked again because room was freed.
    pub repeats: u32,
    /// The attempts that the request's own number does not count, since one that is made again is number 1.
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

    /// The attempt that a request in this place stands for.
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

/// The place on a request with this number, or on a bookmark.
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
