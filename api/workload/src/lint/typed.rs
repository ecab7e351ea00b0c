//! Warnings for a single typed request or config.

use std::collections::BTreeMap;

use provreq_api::{kueue::v1beta2::ProvisioningRequestConfig, v1::ProvisioningRequest};

use super::{Finding, class};

/// The warnings that a request gives by itself. [`objects`](super::objects()) also looks at its templates.
pub fn request(request: &ProvisioningRequest) -> Vec<Finding> {
    let spec = &request.spec;
    let class = &spec.provisioning_class_name;
    let mut warnings = check_class(class, &spec.parameters);
    warnings.extend(class::check_pod_sets(class, spec.pod_sets.len()));
    warnings
}

/// The warnings that every request made from this config would give.
pub fn config(config: &ProvisioningRequestConfig) -> Vec<Finding> {
    match &config.spec {
        Some(spec) => check_class(&spec.provisioning_class_name, &spec.parameters),
        None => Vec::new(),
    }
}

pub(super) fn check_class(
    class: &str,
    parameters: &Option<BTreeMap<String, String>>,
) -> Vec<Finding> {
    let parameters = parameters.iter().flatten();
    class::check(
        class,
        parameters.map(|(key, value)| (key.as_str(), value.as_str())),
    )
}
