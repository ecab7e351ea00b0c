use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::WebhookClientConfig;
use provreq_codegen::{Generator, Kind, Version};

use super::{v1, v1beta1};

pub fn configure(generator: Generator) -> Generator {
    let webhook = WebhookClientConfig { url: Some("https://127.0.0.1:1/".into()), ..Default::default() };
    let older = Version::of::<v1beta1::Thing>("own_from_webhook::v1beta1");
    generator.kind(
        Kind::new().version(Version::of::<v1::Thing>("own_from_webhook::v1")).version(older).webhook(webhook),
    )
}
