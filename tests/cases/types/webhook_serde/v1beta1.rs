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

fn yes() -> bool {
    true
}

fn is_true(value: &bool) -> bool {
    *value
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "webhook-serde.example.com", version = "v1beta1", storage = false, kind = "Thing", namespaced)]
pub struct ThingSpec {
    #[serde(with = "seconds")]
    #[schemars(with = "String")]
    pub timeout: u32,
    pub endpoint: Endpoint,
    pub source: Source,
    pub switch: Switch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Endpoint {
    pub ip: IpAddr,
    pub port: i32,
    pub note: Option<String>,
}

impl From<Endpoint> for super::v1::Endpoint {
    fn from(Endpoint { ip, port, note }: Endpoint) -> Self {
        Self { host: ip, port, note }
    }
}

impl From<super::v1::Endpoint> for Endpoint {
    fn from(stored: super::v1::Endpoint) -> Self {
        Self { ip: stored.host, port: stored.port, note: stored.note }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Source {
    Bucket { bucket: String, path: String },
    Claim { claim: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Switch {
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub enabled: bool,
}
