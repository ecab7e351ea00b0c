//! Each condition can have its own manager.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "conditions.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq", status = "ThingStatus")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub n: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThingStatus {
    #[serde(default)]
    pub conditions: Vec<Condition>,
}
