//! Versions that differ, with the same selectable fields in another order.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "selectable-reordered.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq", selectable = ".spec.queue", selectable = ".spec.team")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub queue: String,
    pub team: String,
    pub replicas: i32,
}
