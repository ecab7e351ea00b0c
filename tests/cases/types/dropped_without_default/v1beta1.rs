use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "dropped-without-default.example.com", kind = "Thing", namespaced)]
#[kube(version = "v1beta1", storage = false, derive = "PartialEq")]
pub struct ThingSpec {
    pub name: String,
}
