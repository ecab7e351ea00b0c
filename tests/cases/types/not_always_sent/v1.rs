//! The schema requires what serde may leave out, and lacks a tag that it sends.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "not-always-sent.example.com", version = "v1", kind = "Thing", namespaced)]
pub struct ThingSpec {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing)]
    pub secret: String,
    pub inner: Inner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type")]
pub struct Inner {
    pub size: i32,
}
