//! serde sends what the schema lacks.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "not-in-schema.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
#[kube(selectable = ".spec.queue_name", printcolumn(name = "Size", type_ = "int", json_path = ".spec.size"))]
pub struct ThingSpec {
    #[schemars(skip)]
    pub secret: String,
    #[schemars(rename = "count")]
    pub size: i32,
    pub queue_name: String,
}
