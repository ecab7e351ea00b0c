//! A column that stays empty, beside paths that are right.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "column-path.example.com", version = "v1", kind = "Thing", namespaced, status = "ThingStatus")]
#[kube(derive = "PartialEq")]
#[kube(scale(spec_replicas_path = ".spec.replicaCount", status_replicas_path = ".status.ready"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Rack", type_ = "string", json_path = ".status.racks[?(@.name=='a.b')].name"))]
#[kube(printcolumn(name = "Size", type_ = "integer", json_path = ".status.racks[0].size"))]
#[schemars(extend("x-kubernetes-validations" = [{ "rule": "self.replicaCount > 0", "fieldPath": ".replicaCount" }]))]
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
