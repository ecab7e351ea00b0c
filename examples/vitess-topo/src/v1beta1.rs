//! `topo.vitess.io/v1beta1`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The fields at the root of a node. kube calls them `spec` in Rust, but the wire has no such level.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "topo.vitess.io",
    version = "v1beta1",
    kind = "VitessTopoNode",
    namespaced,
    no_spec,
    derive = "PartialEq",
    doc = "One key and value of a Vitess topology.",
    printcolumn(name = "Key", type_ = "string", json_path = ".data.key")
)]
pub struct VitessTopoNodeBody {
    /// What the node holds.
    pub data: Data,
}

/// A key and its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Data {
    /// An absolute path with no trailing slash.
    #[schemars(pattern(r"^\/.+[^\/]$"))]
    pub key: String,

    /// Padded standard base64, or empty. Vitess gzips the bytes before it encodes them.
    #[schemars(pattern(r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"))]
    pub value: String,

    /// True for lock and election nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ephemeral: Option<bool>,
}
