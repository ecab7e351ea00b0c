use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "selectable-reordered.example.com",
    version = "v1beta1",
    storage = false,
    kind = "Thing",
    namespaced
)]
#[kube(derive = "PartialEq", selectable = ".spec.team", selectable = ".spec.queue")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub queue: String,
    pub team: String,
    pub size: i32,
}
