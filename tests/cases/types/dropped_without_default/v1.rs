//! Two fields that the older version lacks. Only one has a default, in another module.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "dropped-without-default.example.com", kind = "Thing", namespaced)]
#[kube(version = "v1", derive = "PartialEq")]
pub struct ThingSpec {
    pub name: String,
    pub finish: Finish,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finish {
    pub gloss: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shape {
    pub sides: i64,
}

mod defaults {
    impl Default for super::Shape {
        fn default() -> Self {
            Self { sides: 4 }
        }
    }
}
