//! Kueue's pod groups: plain Pods that it admits together, as one Workload.

use std::collections::HashMap;

use provreq_api::internal::MAX_POD_SETS;
use serde_json::{Value, json};

use super::subject::Subject;
use crate::{
    finding::{Code, Finding},
    inventory::{self, POD, items},
    kinds::PodSet,
    lint::kueue::GROUP_SIZE_ANNOTATION,
};

const GROUP_KEY: &str = "kueue.x-k8s.io/pod-group-name";
const ROLE_ANNOTATION: &str = "kueue.x-k8s.io/role-hash";

/// Makes one subject of each pod group, as Kueue makes one Workload. Warns if a group has the wrong number of pods.
pub(super) fn join<'a>(
    subjects: Vec<Subject<'a>>,
    warnings: &mut Vec<Finding>,
) -> Vec<Subject<'a>> {
    let mut joined = Vec::new();
    let mut positions = HashMap::new();
    for mut subject in subjects {
        let Some(group) = group_name(subject.document.value()) else {
            joined.push(subject);
            continue;
        };
        let pods = std::mem::take(&mut subject.workload.pod_sets);
        let key = (subject.workload.namespace.clone(), group);
        let position = *positions.entry(key).or_insert(joined.len());
        if position == joined.len() {
            // The first pod of a group stands for the whole group.
            subject.workload.name = group.into();
            joined.push(subject);
        }
        for pod in pods {
            add_pod(&mut joined[position].workload.pod_sets, pod);
        }
    }
    warnings.extend(joined.iter().filter_map(check_size));
    joined
}

fn check_size(group: &Subject) -> Option<Finding> {
    group_name(group.document.value())?;
    let annotation = group.workload.annotations.get(GROUP_SIZE_ANNOTATION)?;
    let size: i32 = annotation.parse().ok()?;
    let found: i32 = group.workload.pod_sets.iter().map(|set| set.count).sum();
    if size == found {
        return None;
    }
    let message =
        format!("the pod group has {size} pods, and the plan is for the {found} that are here");
    Some(Finding::new(Code::DependsOnAdmission, message).at(group.document, ""))
}

/// `None` unless the object is a Pod that belongs to a group.
fn group_name(object: &Value) -> Option<&str> {
    if inventory::type_of(object) != POD {
        return None;
    }
    let metadata = &object["metadata"];
    let annotation = metadata["annotations"][GROUP_KEY].as_str();
    annotation.or(metadata["labels"][GROUP_KEY].as_str())
}

/// Counts the pod in the set that has its role, or adds a set for it.
fn add_pod(sets: &mut Vec<PodSet>, pod: PodSet) {
    let wanted = role(&pod);
    for set in sets.iter_mut().take(MAX_POD_SETS) {
        if role(set) == wanted {
            set.count += 1;
            return;
        }
    }
    // Kueue names a set by a hash, which a pod has only once Kueue has seen it.
    let name = match role_hash(&pod) {
        Some(hash) => hash.clone(),
        None => format!("role-{}", sets.len() + 1),
    };
    sets.push(PodSet { name, ..pod });
}

fn role_hash(pod: &PodSet) -> Option<&String> {
    let metadata = pod.template.metadata.as_ref()?;
    metadata.annotations.as_ref()?.get(ROLE_ANNOTATION)
}

/// The fields by which Kueue tells the roles in a pod group apart.
fn role(set: &PodSet) -> Value {
    let pod = json!(set.template.spec);
    let shapes = |key: &str| {
        items(&pod[key])
            .iter()
            .map(|it| json!([it["resources"], it["ports"]]))
            .collect::<Value>()
    };
    let keys = [
        "nodeSelector",
        "affinity",
        "tolerations",
        "runtimeClassName",
        "priority",
        "topologySpreadConstraints",
        "overhead",
        "resourceClaims",
    ];
    json!([
        shapes("containers"),
        shapes("initContainers"),
        keys.map(|key| &pod[key])
    ])
}
