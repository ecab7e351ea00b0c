//! Only the server can tell what a rule costs.

use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, kube::KubeSchema)]
#[kube(group = "cel-cost.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    #[x_kube(validation = "self.all(a, self.exists_one(b, a == b))")]
    pub hosts: Vec<String>,
}
