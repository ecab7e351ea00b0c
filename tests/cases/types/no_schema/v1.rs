//! As kopium writes by default: the CRD is somebody else's.

use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(group = "no-schema.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq", schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Source {
    S3 { bucket: String },
    Pvc { claim: String },
}
