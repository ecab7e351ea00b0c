//! Each `None` is sent as null.

use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn anything(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "option-null.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq", status = "ThingStatus")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub note: Option<String>,
    pub inner: Option<Inner>,
    pub present: Inner,
    pub list: Option<Vec<Option<String>>>,
    pub shade: Option<Shade>,
    pub port: Option<IntOrString>,
    pub selector: Option<LabelSelector>,
    #[schemars(schema_with = "anything")]
    pub extra: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inner {
    pub a: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Shade {
    Light,
    Dark,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThingStatus {
    pub ready: bool,
    pub message: Option<String>,
    pub last: Option<Inner>,
}
