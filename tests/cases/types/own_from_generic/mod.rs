//! Generic conversions are written already. One serves both ranges, and one only that whose argument stays.

pub mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "own-from-generic.example.com", version = "v1", kind = "Thing", namespaced)]
    #[kube(derive = "PartialEq")]
    pub struct ThingSpec {
        pub hz: Range<i64>,
        pub speed: Range<Speed>,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Range<T> {
        pub least: T,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub enum Speed {
        Slow,
    }
}

pub mod v1beta1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(group = "own-from-generic.example.com", version = "v1beta1", kind = "Thing", namespaced)]
    #[kube(derive = "PartialEq", storage = false)]
    pub struct ThingSpec {
        pub hz: Range<i64>,
        pub speed: Range<Speed>,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Range<T> {
        pub least: T,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub enum Speed {
        Slow,
    }
}

impl<T> From<v1beta1::Range<T>> for v1::Range<T> {
    fn from(from: v1beta1::Range<T>) -> Self {
        Self { least: from.least }
    }
}

impl<Old: From<New>, New> From<v1::Range<New>> for v1beta1::Range<Old> {
    fn from(from: v1::Range<New>) -> Self {
        Self { least: from.least.into() }
    }
}
