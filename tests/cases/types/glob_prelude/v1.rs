//! The layout that kopium writes, and globs from other crates.

mod prelude {
    pub use std::collections::BTreeMap;

    pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
    pub use kube::CustomResource;
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
}

use k8s_openapi::{api::core::v1::*, apimachinery::pkg::api::resource::*};

use self::prelude::*;

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "glob-prelude.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq", status = "ThingStatus")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    pub labels: BTreeMap<String, String>,
    pub env: Vec<EnvVar>,
    pub size: Quantity,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThingStatus {
    pub conditions: Option<Vec<Condition>>,
}
