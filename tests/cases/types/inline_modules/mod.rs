//! All versions in one file.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shared {
    pub size: Option<i32>,
}

pub mod v1 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "inline-modules.example.com", version = "v1", kind = "Thing", namespaced)]
    #[kube(derive = "PartialEq")]
    #[serde(rename_all = "camelCase")]
    pub struct ThingSpec {
        pub part: Part,
        pub shared: Shared,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Part {
        pub(crate) name: String,
    }
}

pub mod v1beta1 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "inline-modules.example.com",
        version = "v1beta1",
        storage = false,
        kind = "Thing",
        namespaced
    )]
    #[kube(derive = "PartialEq")]
    #[serde(rename_all = "camelCase")]
    pub struct ThingSpec {
        pub part: Part,
        pub shared: Shared,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Part {
        pub(crate) name: String,
    }
}
