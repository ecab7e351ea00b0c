//! A generic alias, and one with a default.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type ByName<T> = BTreeMap<String, T>;
pub type Roles<T = Role> = Vec<T>;

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "alias-generic.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub roles: ByName<Role>,
    pub spares: Roles,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    pub count: i32,
}
