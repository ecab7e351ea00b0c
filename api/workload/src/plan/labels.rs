//! The labels that pods get from the server and their controller, which rules between pods may go by.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::{PodSpec, PodTemplate},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use provreq_api::names;
use serde_json::Value;

use crate::{
    inventory,
    kinds::{Kind, slot::Slot},
};

type Labels = BTreeMap<String, String>;

/// Those that are the same for all pods of the set, and known before they exist.
pub(super) fn added(kind: &Kind, object: &Value, slot: &Slot) -> Labels {
    let of_kind = [
        (kind.name_label, inventory::name(object)),
        (kind.set_label, &slot.name),
    ];
    let mut labels: Labels = of_kind
        .into_iter()
        .filter_map(|(key, value)| Some((key?.into(), value.into())))
        .collect();
    labels.extend(slot.labels.clone());
    // A name that is yet to be generated is empty.
    labels.retain(|_, value| !value.is_empty() && names::check_label_value(value).is_ok());
    labels
}

/// Adds the labels on which all of the template's pod sets agree.
pub(super) fn add(template: &mut PodTemplate, of_sets: &[&Labels]) {
    let is_shared =
        |(key, value): &(&String, &String)| of_sets.iter().all(|set| set.get(*key) == Some(value));
    for (key, value) in of_sets.iter().take(1).copied().flatten().filter(is_shared) {
        let labels = &mut template
            .template
            .get_or_insert_default()
            .metadata
            .get_or_insert_default()
            .labels;
        labels
            .get_or_insert_default()
            .entry(key.clone())
            .or_insert_with(|| value.clone());
    }
}

/// The keys of the pod labels that the pod's required affinities, anti-affinities and spreading go by.
pub(crate) fn in_required_rules(pod: &PodSpec) -> BTreeSet<&String> {
    let affinity = pod.affinity.iter();
    let near = affinity
        .clone()
        .flat_map(|it| &it.pod_affinity)
        .flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
    let apart = affinity
        .flat_map(|it| &it.pod_anti_affinity)
        .flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
    let mut keys = BTreeSet::new();
    for term in near.chain(apart).flatten() {
        keys.extend(keys_of(&term.label_selector));
        keys.extend(
            term.match_label_keys
                .iter()
                .chain(&term.mismatch_label_keys)
                .flatten(),
        );
    }
    for rule in pod
        .topology_spread_constraints
        .iter()
        .flatten()
        .filter(|rule| rule.when_unsatisfiable == "DoNotSchedule")
    {
        keys.extend(keys_of(&rule.label_selector));
        keys.extend(rule.match_label_keys.iter().flatten());
    }
    keys
}

fn keys_of(selector: &Option<LabelSelector>) -> impl Iterator<Item = &String> {
    selector.iter().flat_map(|selector| {
        let of_expressions = selector
            .match_expressions
            .iter()
            .flatten()
            .map(|expression| &expression.key);
        selector
            .match_labels
            .iter()
            .flat_map(BTreeMap::keys)
            .chain(of_expressions)
    })
}
