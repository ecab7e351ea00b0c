//! The first error advises `.by_hand` for a type, and for one that it holds.

#[cfg(generate)]
pub mod generator;

pub mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "by-hand-advice.example.com", version = "v1", kind = "Thing", namespaced)]
    #[kube(derive = "PartialEq")]
    pub struct ThingSpec {
        pub speed: Speed,
        serial: String,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub enum Speed {
        Slow,
        Fast,
    }

    impl ThingSpec {
        pub fn slow() -> Self {
            Self { speed: Speed::Slow, serial: String::new() }
        }
    }
}

pub mod v1beta1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "by-hand-advice.example.com",
        version = "v1beta1",
        kind = "Thing",
        namespaced,
        storage = false
    )]
    #[kube(derive = "PartialEq")]
    pub struct ThingSpec {
        pub speed: Speed,
        serial: String,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub enum Speed {
        Slow,
    }

    impl ThingSpec {
        pub fn slow() -> Self {
            Self { speed: Speed::Slow, serial: String::new() }
        }
    }
}

impl From<v1::ThingSpec> for v1beta1::ThingSpec {
    fn from(_: v1::ThingSpec) -> Self {
        Self::slow()
    }
}

impl From<v1beta1::ThingSpec> for v1::ThingSpec {
    fn from(_: v1beta1::ThingSpec) -> Self {
        Self::slow()
    }
}
