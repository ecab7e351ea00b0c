//! Defaults that hold a `None`, inside lists and maps.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn roles() -> Vec<Role> {
    vec![Role { name: "w".into(), count: None, limit: None }]
}

fn by_name() -> BTreeMap<String, Vec<Role>> {
    [("a".into(), roles())].into()
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "default-nested-list.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    #[serde(default = "roles")]
    pub roles: Vec<Role>,
    #[serde(default = "by_name")]
    pub by_name: BTreeMap<String, Vec<Role>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    pub name: String,
    pub count: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<i32>,
}
