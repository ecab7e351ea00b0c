//! A rule names a field as Rust does.

use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, kube::KubeSchema)]
#[kube(group = "cel-typo.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
#[x_kube(validation = "self.min_replicas > 0")]
pub struct ThingSpec {
    pub min_replicas: i32,
}
