//! An untagged enum of a number and a string.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "int-or-name.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
pub struct ThingSpec {
    pub target: Option<Target>,
    #[serde(default)]
    pub others: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Target {
    /// By number.
    Index(u16),
    Label(String),
}
