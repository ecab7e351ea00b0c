//! serde attributes that a webhook has to mind.

use std::net::IpAddr;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

mod seconds {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(seconds: &u32, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{seconds}s"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
        String::deserialize(deserializer)?.trim_end_matches('s').parse().map_err(D::Error::custom)
    }
}

fn minute() -> Option<i32> {
    Some(60)
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "webhook-serde.example.com", version = "v1", kind = "Thing", namespaced)]
pub struct ThingSpec {
    #[serde(with = "seconds")]
    #[schemars(with = "String")]
    pub timeout: u32,
    pub endpoint: Endpoint,
    pub source: Source,
    pub switch: Switch,
    #[serde(default = "minute")]
    pub ttl: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Endpoint {
    pub host: IpAddr,
    pub port: i32,
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Source {
    Bucket { bucket: String, key: String },
    Claim { claim: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Switch {
    pub enabled: bool,
}
