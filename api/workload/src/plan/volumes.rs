//! Volumes whose claims are created only with the pods.
//!
//! The autoscaler finds no room for a pod whose claim is missing. So the planned template leaves such volumes out, and
//! gets a node affinity for the `allowedTopologies` of their StorageClasses instead.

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

use crate::kinds::pod_set_info::{Claim, drop_mounts};

/// The annotation that maps each volume that was left out to its StorageClass, or to null for the default class.
const LEFT_OUT: &str = "provreq/left-out-volumes";
const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
/// Limits the size of the node affinity, since each class multiplies its terms by the number of allowed topologies.
const MAX_TERMS: usize = 100;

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
    for claim in of_controller {
        if !claim.is_shared || mounted.contains(&claim.volume) {
            left_out.insert(claim.volume.clone(), claim.class.clone());
        }
    }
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

/// Restricts a planned template's pods to the topologies that its [`classes`] allow.
///
/// Returns the classes for which that failed, because they are not among the `known` ones or allow too many topologies.
pub fn restrict_to_allowed_topologies(
    template: &mut PodTemplate,
    known: &[StorageClass],
) -> Vec<Option<String>> {
    let mut failed = Vec::new();
    for name in classes(template) {
        let pods = template.template.get_or_insert_default();
        let pod = pods.spec.get_or_insert_default();
        let Some(class) = find_class(known, name.as_ref()) else {
            failed.push(name);
            continue;
        };
        let topologies = class.allowed_topologies.as_deref().unwrap_or_default();
        if !try_restrict(pod, topologies) {
            failed.push(name);
        }
    }
    failed
}

/// The class with this name, or the default class.
fn find_class<'a>(known: &'a [StorageClass], name: Option<&String>) -> Option<&'a StorageClass> {
    let candidates = known.iter().filter(|class| match name {
        Some(name) => class.metadata.name.as_ref() == Some(name),
        None => class
            .annotations()
            .get(DEFAULT_CLASS)
            .is_some_and(|value| value == "true"),
    });
    // If several classes are marked as the default, the server takes the newest.
    candidates.max_by_key(|class| class.creation_timestamp())
}

/// Adds the topologies to the pod's node affinity. Returns false if that would take too many terms.
fn try_restrict(pod: &mut PodSpec, topologies: &[TopologySelectorTerm]) -> bool {
    if topologies.is_empty() {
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
    } else if terms.len().saturating_mul(topologies.len()) > MAX_TERMS {
        return false;
    }
    // A node has to match one of the terms and one of the topologies, so each pair becomes a term.
    let mut combined = Vec::new();
    for term in terms.iter() {
        for topology in topologies {
            combined.push(with_topology(term.clone(), topology));
        }
    }
    *terms = combined;
    true
}

fn with_topology(mut term: NodeSelectorTerm, topology: &TopologySelectorTerm) -> NodeSelectorTerm {
    for label in topology.match_label_expressions.iter().flatten() {
        let expressions = term.match_expressions.get_or_insert_default();
        expressions.push(NodeSelectorRequirement {
            key: label.key.clone(),
            operator: "In".into(),
            values: Some(label.values.clone()),
        });
    }
    term
}
