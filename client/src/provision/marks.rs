//! What a provision writes on its objects in order to find them again.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::{ResourceExt, api::ListParams};
use provreq_api::{names, v1::ProvisioningRequest};

/// The label on every request and template of a provision. Its value is the provision's name or, if that
/// cannot be a label value, the name's SHA-1.
pub const PROVISION_LABEL: &str = "provreq/provision";
/// The annotation that holds a request's attempt number, which a shortened name loses.
pub const ATTEMPT_ANNOTATION: &str = "provreq/attempt";
/// The SHA-1 of a template as it was sent, before the server added its defaults.
pub(super) const DIGEST_ANNOTATION: &str = "provreq/template-digest";

pub(super) fn label_value(name: &str) -> String {
    if names::check_label_value(name).is_ok() { name.into() } else { sha1(name) }
}

pub(super) fn selection(name: &str) -> ListParams {
    ListParams::default().labels(&format!("{PROVISION_LABEL}={}", label_value(name)))
}

pub(super) fn attempt(request: &ProvisioningRequest) -> Option<u32> {
    request.annotations().get(ATTEMPT_ANNOTATION)?.parse().ok().filter(|attempt| *attempt > 0)
}

pub(super) fn digest(template: &PodTemplate) -> String {
    sha1(&serde_json::json!(template.template).to_string())
}

fn sha1(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()
}
