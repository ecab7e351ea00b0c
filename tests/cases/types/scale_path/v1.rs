//! Paths with names from Rust, and to the wrong type.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "scale-path.example.com", version = "v1", kind = "Thing", namespaced, status = "ThingStatus")]
#[kube(derive = "PartialEq")]
#[kube(scale(
    spec_replicas_path = ".spec.replica_count",
    status_replicas_path = ".status.ready",
    label_selector_path = ".status.racks"
))]
#[schemars(extend("x-kubernetes-validations" = [{ "rule": "self.replicaCount > 0", "fieldPath": ".replica_count" }]))]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub replica_count: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThingStatus {
    pub ready: i64,
    pub racks: Vec<Rack>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rack {
    pub name: String,
}
