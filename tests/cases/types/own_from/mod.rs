//! Some of the conversions are written already.

pub mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "own-from.example.com", version = "v1", kind = "Thing", namespaced)]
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
    #[kube(group = "own-from.example.com", version = "v1beta1", kind = "Thing", namespaced, storage = false)]
    #[kube(derive = "PartialEq")]
    pub struct ThingSpec {
        pub hz: i64,
    }
}

mod convert {
    use super::{v1::ThingSpec as New, v1beta1};

    impl From<v1beta1::ThingSpec> for New {
        fn from(from: v1beta1::ThingSpec) -> Self {
            Self { hz: from.hz }
        }
    }
}

impl From<v1::Thing> for v1beta1::Thing {
    fn from(from: v1::Thing) -> Self {
        Self { metadata: from.metadata, spec: v1beta1::ThingSpec { hz: from.spec.hz } }
    }
}
