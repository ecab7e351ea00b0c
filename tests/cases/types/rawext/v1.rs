//! Free-form JSON.

use std::collections::BTreeMap;

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::JSON, apimachinery::pkg::runtime::RawExtension,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "rawext.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub config: RawExtension,
    pub more: Vec<RawExtension>,
    pub by_name: BTreeMap<String, serde_json::Value>,
    pub any: JSON,
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub value: serde_json::Value,
}
