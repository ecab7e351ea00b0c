//! A default that has `None` in a field with a default of its own.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "default-null.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
pub struct ThingSpec {
    #[serde(default)]
    pub retry: Retry,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    #[serde(default = "three")]
    pub limit: Option<i32>,
}

fn three() -> Option<i32> {
    Some(3)
}
