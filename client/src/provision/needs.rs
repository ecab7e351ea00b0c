//! What a pod needs of a node.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{PodSpec, PodTemplate, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use provreq_api::kueue::v1beta2::ProvisioningRequestConfig;
use provreq_schema::quantity;
use serde_json::{Value, json};

/// Amounts by resource name, in billionths.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Amounts(BTreeMap<String, i128>);

impl Amounts {
    pub fn of(quantities: Option<&BTreeMap<String, Quantity>>) -> Self {
        let amount = |(name, text): (&String, &Quantity)| Some((name.clone(), quantity::nanos(&text.0)?));
        Self(quantities.into_iter().flatten().filter_map(amount).collect())
    }

    /// What the scheduler sets aside for a pod.
    pub fn requested_by(pod: &PodSpec) -> Self {
        let requests = |resources: &Option<ResourceRequirements>| {
            Self::of(resources.as_ref().and_then(|resources| resources.requests.as_ref()))
        };
        let mut running = Self::default();
        let mut peak = Self::default();
        for container in pod.init_containers.iter().flatten() {
            let with_it = running.clone().plus(&requests(&container.resources));
            peak = peak.at_least(&with_it);
            if container.restart_policy.as_deref() == Some("Always") {
                running = with_it;
            }
        }
        for container in &pod.containers {
            running = running.plus(&requests(&container.resources));
        }
        let mut whole = running.at_least(&peak);
        whole.0.extend(requests(&pod.resources).0);
        whole.plus(&Self::of(pod.overhead.as_ref()))
    }

    pub fn plus(self, other: &Self) -> Self {
        self.combine(other, i128::saturating_add)
    }

    pub fn fits_in(&self, room: &Self) -> bool {
        self.0.iter().all(|(name, amount)| amount <= room.0.get(name).unwrap_or(&0))
    }

    fn at_least(self, other: &Self) -> Self {
        self.combine(other, i128::max)
    }

    fn combine(mut self, other: &Self, combine: fn(i128, i128) -> i128) -> Self {
        for (name, amount) in &other.0 {
            let ours = self.0.entry(name.clone()).or_default();
            *ours = combine(*ours, *amount);
        }
        self
    }
}

/// All that decides on which nodes the template's pods fit. Attaching them does not change it.
///
/// Its hash is stored on requests, so its form has to stay.
pub(super) fn of_template(template: &PodTemplate, config: &ProvisioningRequestConfig) -> Value {
    let Some(pod) = template.template.as_ref().and_then(|template| template.spec.as_ref()) else {
        return Value::Null;
    };
    let mut node_selector = pod.node_selector.clone().unwrap_or_default();
    let updates = config.spec.iter().flat_map(|spec| &spec.pod_set_updates);
    for update in updates.flat_map(|updates| updates.node_selector.iter().flatten()) {
        node_selector.remove(&update.key);
    }
    let requests: BTreeMap<_, _> =
        Amounts::requested_by(pod).0.into_iter().map(|(name, amount)| (name, amount.to_string())).collect();
    json!([
        requests,
        node_selector,
        pod.affinity,
        pod.tolerations.as_deref().unwrap_or_default(),
        pod.resource_claims.as_deref().unwrap_or_default(),
        pod.runtime_class_name,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_needs_its_busiest_moment_and_its_overhead() {
        let cpu = |amount| json!({ "name": "c", "resources": { "requests": { "cpu": amount } } });
        let mut sidecar = cpu("1");
        sidecar["restartPolicy"] = "Always".into();
        for (pod, expected) in [
            (json!({ "containers": [cpu("1"), cpu("500m")] }), "1500m"),
            (json!({ "containers": [cpu("1")], "initContainers": [cpu("3"), cpu("2")] }), "3"),
            (json!({ "containers": [cpu("1")], "initContainers": [sidecar] }), "2"),
            (json!({ "containers": [cpu("1")], "initContainers": [sidecar, cpu("3")] }), "4"),
            (json!({ "containers": [cpu("1")], "initContainers": [cpu("3"), sidecar] }), "3"),
            (json!({ "containers": [cpu("1")], "overhead": { "cpu": "250m" } }), "1250m"),
            (json!({ "containers": [cpu("1")], "resources": { "requests": { "cpu": "5" } } }), "5"),
        ] {
            let needed = Amounts::requested_by(&serde_json::from_value(pod.clone()).unwrap());
            assert_eq!(
                needed,
                Amounts::of(Some(&[("cpu".into(), Quantity(expected.into()))].into())),
                "{pod}"
            );
        }
    }
}
