//! On which nodes a pod may run.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, PodSpec, Taint};

/// Whether the pod's required node affinity allows a node with these labels. Field matches are taken to.
pub fn affinity_allows(pod: &PodSpec, labels: &BTreeMap<String, String>) -> bool {
    let affinity = pod.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
    let Some(required) =
        affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref())
    else {
        return true;
    };
    let holds = |requirement: &NodeSelectorRequirement| {
        let label = labels.get(&requirement.key);
        let values = requirement.values.as_deref().unwrap_or_default();
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = number(label).zip(number(values.first()));
        match requirement.operator.as_str() {
            "In" => label.is_some_and(|label| values.contains(label)),
            "NotIn" => label.is_none_or(|label| !values.contains(label)),
            "DoesNotExist" => label.is_none(),
            "Gt" => numbers.is_some_and(|(label, bound)| label > bound),
            "Lt" => numbers.is_some_and(|(label, bound)| label < bound),
            _ => label.is_some(),
        }
    };
    required.node_selector_terms.iter().any(|term| term.match_expressions.iter().flatten().all(holds))
}

/// A toleration that compares numbers is taken to hold.
pub(crate) fn tolerates(pod: &PodSpec, taint: &Taint) -> bool {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    pod.tolerations.iter().flatten().any(|toleration| {
        let [key, effect, operator] = [&toleration.key, &toleration.effect, &toleration.operator].map(text);
        let needs_value = operator.is_empty() || operator == "Equal";
        (key.is_empty() || key == taint.key)
            && (effect.is_empty() || effect == taint.effect)
            && (!needs_value || text(&toleration.value) == text(&taint.value))
    })
}
