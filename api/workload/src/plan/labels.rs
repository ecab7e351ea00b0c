//! The labels that pods get from the server and their controller, which affinity and spread rules may select.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::{PodSpec, PodTemplate},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use provreq_api::names;
use serde_json::Value;

use super::needs::Labels;
use crate::{
    inventory,
    kinds::{Kind, pod_set_info::PodSetInfo},
};

/// The added labels that are the same for all pods of the set, and known before the pods exist.
pub(super) fn added(kind: &Kind, object: &Value, info: &PodSetInfo) -> Labels {
    let mut labels = Labels::new();
    if let Some(key) = kind.name_label {
        labels.insert(key.into(), inventory::name(object).into());
    }
    if let Some(key) = kind.set_label {
        labels.insert(key.into(), info.name.clone());
    }
    labels.extend(info.labels.clone());
    // A name that is yet to be generated is empty.
    labels.retain(|_, value| !value.is_empty() && names::check_label_value(value).is_ok());
    labels
}

/// Adds the labels on which all of the template's pod sets agree.
pub(super) fn add(template: &mut PodTemplate, of_sets: &[&Labels]) {
    let Some((&first, others)) = of_sets.split_first() else {
        return;
    };
    for (key, value) in first {
        if others.iter().all(|labels| labels.get(key) == Some(value)) {
            let pods = template.template.get_or_insert_default();
            let metadata = pods.metadata.get_or_insert_default();
            let labels = metadata.labels.get_or_insert_default();
            labels.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// The keys of the pod labels that the pod's required affinities, anti-affinities and spread constraints select by.
pub(crate) fn in_required_rules(pod: &PodSpec) -> BTreeSet<&String> {
    let mut terms = Vec::new();
    if let Some(affinity) = &pod.affinity {
        if let Some(near) = &affinity.pod_affinity {
            terms.extend(&near.required_during_scheduling_ignored_during_execution);
        }
        if let Some(apart) = &affinity.pod_anti_affinity {
            terms.extend(&apart.required_during_scheduling_ignored_during_execution);
        }
    }
    let mut keys = BTreeSet::new();
    for term in terms.into_iter().flatten() {
        keys.extend(keys_of(&term.label_selector));
        keys.extend(term.match_label_keys.iter().flatten());
        keys.extend(term.mismatch_label_keys.iter().flatten());
    }
    for constraint in pod.topology_spread_constraints.iter().flatten() {
        if constraint.when_unsatisfiable == "DoNotSchedule" {
            keys.extend(keys_of(&constraint.label_selector));
            keys.extend(constraint.match_label_keys.iter().flatten());
        }
    }
    keys
}

fn keys_of(selector: &Option<LabelSelector>) -> Vec<&String> {
    let mut keys = Vec::new();
    if let Some(selector) = selector {
        keys.extend(selector.match_labels.iter().flat_map(BTreeMap::keys));
        for expression in selector.match_expressions.iter().flatten() {
            keys.push(&expression.key);
        }
    }
    keys
}
