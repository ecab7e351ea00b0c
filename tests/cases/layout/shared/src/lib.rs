//! A crate of types that another crate of types uses.

#[cfg(feature = "generated")]
pub mod generated;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "shelves.example.com", version = "v1", kind = "Shelf", plural = "shelves", namespaced)]
#[kube(derive = "PartialEq")]
pub struct ShelfSpec {
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub room: String,
}
