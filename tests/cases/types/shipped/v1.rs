//! An API that has shipped with kube's CRD.

use k8s_openapi::{
    api::core::v1::Container,
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Condition},
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "shipped.example.com", version = "v1", kind = "Thing", namespaced, status = "ThingStatus")]
#[kube(derive = "PartialEq")]
pub struct ThingSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default)]
    pub containers: Vec<Container>,
    #[serde(default)]
    pub conditions: Vec<Condition>,
    pub size: Option<Quantity>,
    pub pages: Option<u32>,
    pub offset: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThingStatus {
    pub seen: i64,
}
