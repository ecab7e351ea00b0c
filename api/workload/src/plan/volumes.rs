//! Volumes whose claims come only with the pods. The autoscaler finds no room for a pod that lacks its claim, so they
//! are left out, and only the places where they can be are kept.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::{
    core::v1::{
        NodeSelectorRequirement, NodeSelectorTerm, PodSpec, PodTemplate, TopologySelectorTerm,
    },
    storage::v1::StorageClass,
};
use kube::ResourceExt;
use provreq_api::internal::all_containers;
use serde_json::json;

use crate::kinds::slot::{Claim, drop_mounts};

/// The annotation on a template that has each volume which was left out, with its StorageClass or null for the default.
const LEFT_OUT: &str = "provreq/left-out-volumes";
const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
/// Each class multiplies the terms of a node affinity by its own.
const MOST_TERMS: usize = 100;

pub(super) fn leave_out(template: &mut PodTemplate, of_controller: &[Claim]) {
    let Some(pod) = template
        .template
        .as_mut()
        .and_then(|template| template.spec.as_mut())
    else {
        return;
    };
    let mut left_out = BTreeMap::new();
    for volume in pod.volumes.iter().flatten() {
        if let Some(ephemeral) = &volume.ephemeral {
            let class = ephemeral
                .volume_claim_template
                .as_ref()
                .and_then(|claim| claim.spec.storage_class_name.clone());
            left_out.insert(volume.name.clone(), class);
        }
    }
    let mounted: BTreeSet<_> = mounted(pod).collect();
    let applies = |claim: &&Claim| !claim.is_shared || mounted.contains(&claim.volume);
    left_out.extend(
        of_controller
            .iter()
            .filter(applies)
            .map(|claim| (claim.volume.clone(), claim.class.clone())),
    );
    if left_out.is_empty() {
        return;
    }
    drop_mounts(pod, |name| left_out.contains_key(name));
    pod.volumes
        .get_or_insert_default()
        .retain(|volume| !left_out.contains_key(&volume.name));
    pod.volumes.take_if(|left| left.is_empty());
    template
        .annotations_mut()
        .insert(LEFT_OUT.into(), json!(left_out).to_string());
}

fn mounted(pod: &PodSpec) -> impl Iterator<Item = &String> {
    all_containers(pod)
        .flat_map(|container| container.volume_mounts.iter().flatten())
        .map(|mount| &mount.name)
}

/// The StorageClasses of the volumes that were left out of a planned template. `None` is the default class.
pub fn classes(template: &PodTemplate) -> BTreeSet<Option<String>> {
    let written = template.annotations().get(LEFT_OUT);
    let left_out: Option<BTreeMap<String, _>> =
        written.and_then(|text| serde_json::from_str(text).ok());
    left_out.unwrap_or_default().into_values().collect()
}

/// Holds a planned template's pods to the places that its [`classes`] allow. Returns the classes whose places are not `known`.
pub fn keep_places(template: &mut PodTemplate, known: &[StorageClass]) -> Vec<Option<String>> {
    let mut unknown = Vec::new();
    for name in classes(template) {
        let is_it = |class: &&StorageClass| match &name {
            Some(name) => class.metadata.name.as_ref() == Some(name),
            None => class
                .annotations()
                .get(DEFAULT_CLASS)
                .is_some_and(|value| value == "true"),
        };
        // Of several defaults, the server takes the newest.
        let class = known
            .iter()
            .filter(is_it)
            .max_by_key(|class| class.creation_timestamp());
        let pod = template
            .template
            .get_or_insert_default()
            .spec
            .get_or_insert_default();
        if class.is_some_and(|class| {
            restrict(pod, class.allowed_topologies.as_deref().unwrap_or_default())
        }) {
            continue;
        }
        unknown.push(name);
    }
    unknown
}

/// Says whether it could be done.
fn restrict(pod: &mut PodSpec, places: &[TopologySelectorTerm]) -> bool {
    if places.is_empty() {
        return true;
    }
    let affinity = pod
        .affinity
        .get_or_insert_default()
        .node_affinity
        .get_or_insert_default();
    let terms = &mut affinity
        .required_during_scheduling_ignored_during_execution
        .get_or_insert_default()
        .node_selector_terms;
    if terms.is_empty() {
        terms.push(NodeSelectorTerm::default());
    } else if terms.len().saturating_mul(places.len()) > MOST_TERMS {
        return false;
    }
    let both = |term: &NodeSelectorTerm, place: &TopologySelectorTerm| {
        let mut term = term.clone();
        for label in place.match_label_expressions.iter().flatten() {
            let (key, values) = (label.key.clone(), Some(label.values.clone()));
            term.match_expressions
                .get_or_insert_default()
                .push(NodeSelectorRequirement {
                    key,
                    operator: "In".into(),
                    values,
                });
        }
        term
    };
    *terms = terms
        .iter()
        .flat_map(|term| places.iter().map(|place| both(term, place)))
        .collect();
    true
}
