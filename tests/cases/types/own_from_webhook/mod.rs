//! Conversions that a webhook would pass over, or a `From` conflict with.

#[cfg(generate)]
pub mod generator;

pub mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "own-from-webhook.example.com", version = "v1", kind = "Thing", namespaced)]
    #[kube(derive = "PartialEq")]
    pub struct ThingSpec {
        pub hz: i64,
    }
}

pub mod v1beta1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "own-from-webhook.example.com",
        version = "v1beta1",
        kind = "Thing",
        namespaced,
        storage = false
    )]
    #[kube(derive = "PartialEq")]
    pub struct ThingSpec {
        pub hz: i64,
    }
}

impl From<v1beta1::ThingSpec> for v1::ThingSpec {
    fn from(from: v1beta1::ThingSpec) -> Self {
        Self { hz: from.hz * 1000 }
    }
}

impl TryFrom<v1::Thing> for v1beta1::Thing {
    type Error = ();

    fn try_from(_: v1::Thing) -> Result<Self, ()> {
        Err(())
    }
}
