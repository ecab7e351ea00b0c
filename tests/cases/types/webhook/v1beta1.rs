use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "webhook.example.com", version = "v1beta1", storage = false, kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub roles: Vec<Role>,
    pub pools: BTreeMap<String, Role>,
    pub window: Window,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<i32>,
    pub template: PodTemplateSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub from: i32,
    pub length: i32,
    pub title: String,
}

impl From<Window> for super::v1::Window {
    fn from(window: Window) -> Self {
        Self { start: window.from, end: window.from + window.length, label: window.title }
    }
}

impl From<super::v1::Window> for Window {
    fn from(window: super::v1::Window) -> Self {
        Self { from: window.start, length: window.end - window.start, title: window.label }
    }
}

pub fn or_third(tier: Option<i32>) -> i32 {
    tier.unwrap_or(3)
}
