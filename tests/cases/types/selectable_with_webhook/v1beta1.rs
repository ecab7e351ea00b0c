use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "selectable-with-webhook.example.com",
    version = "v1beta1",
    storage = false,
    kind = "Thing",
    namespaced
)]
#[kube(derive = "PartialEq", selectable = ".spec.queue", selectable = ".spec.team")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub queue: String,
    pub team: String,
    pub size: i32,
}
