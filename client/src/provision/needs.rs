//! What a pod needs of a node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplate;
use provreq_api::{kueue::v1beta2::ProvisioningRequestConfig, resources::Resources};
use serde_json::{Value, json};

/// All that decides on which nodes the template's pods fit. Attaching them does not change it.
///
/// Its hash is stored on requests, so its form has to stay.
pub(super) fn of_template(template: &PodTemplate, config: &ProvisioningRequestConfig) -> Value {
    let Some(pod) = template
        .template
        .as_ref()
        .and_then(|template| template.spec.as_ref())
    else {
        return Value::Null;
    };
    let mut node_selector = pod.node_selector.clone().unwrap_or_default();
    let updates = config.spec.iter().flat_map(|spec| &spec.pod_set_updates);
    for update in updates.flat_map(|updates| updates.node_selector.iter().flatten()) {
        node_selector.remove(&update.key);
    }
    // The server refuses a template with a malformed quantity, and says more about it.
    let requests = Resources::of_pod(pod).unwrap_or_default();
    let requests: BTreeMap<_, _> = requests
        .nanos()
        .map(|(name, amount)| (name, amount.to_string()))
        .collect();
    json!([
        requests,
        node_selector,
        pod.affinity,
        pod.tolerations.as_deref().unwrap_or_default(),
        pod.resource_claims.as_deref().unwrap_or_default(),
        pod.runtime_class_name,
    ])
}
