//! Folding equal pod sets into one.

use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use provreq_api::{internal::MAX_POD_SETS, kueue::v1beta2::PodSetMergePolicy};
use provreq_schema::quantity;
use serde_json::{Value, json};

use super::error::PlanError;
use crate::kinds::PodSet;

/// Pod sets of the workload that become one pod set of the request.
pub(super) struct MergedSet<'a> {
    /// The set that gives the name and the template.
    pub first: &'a PodSet,
    pub members: Vec<String>,
    pub count: i32,
    /// What the policy compares. `None` if nothing is merged.
    key: Option<Value>,
}

/// Merges each set into the first earlier one that it matches.
pub(super) fn merge<'a>(
    sets: Vec<&'a PodSet>,
    policy: Option<&PodSetMergePolicy>,
) -> Result<Vec<MergedSet<'a>>, PlanError> {
    let mut all = Vec::<MergedSet>::new();
    for set in sets {
        let key = policy.and_then(|policy| key(&set.template, policy));
        let matching = all.iter_mut().find(|merged| {
            key.is_some() && merged.key == key && merged.first.newer_fields == set.newer_fields
        });
        if let Some(merged) = matching {
            let Some(count) = merged.count.checked_add(set.count) else {
                return Err(PlanError::CountOverflow(merged.first.name.clone()));
            };
            merged.count = count;
            merged.members.push(set.name.clone());
        } else if all.len() == MAX_POD_SETS {
            return Err(PlanError::TooManyPodSets);
        } else {
            all.push(MergedSet {
                first: set,
                members: vec![set.name.clone()],
                count: set.count,
                key,
            });
        }
    }
    Ok(all)
}

/// What `policy` compares, in a form that is equal exactly when Kueue finds it so.
fn key(template: &PodTemplateSpec, policy: &PodSetMergePolicy) -> Option<Value> {
    let mut key = match policy {
        PodSetMergePolicy::IdenticalPodTemplates => json!(template),
        PodSetMergePolicy::IdenticalWorkloadSchedulingRequirements => {
            scheduling_requirements(template.spec.as_ref().unwrap_or(&PodSpec::default()))
        }
        _ => return None,
    };
    normalize(&mut key, "");
    Some(key)
}

fn scheduling_requirements(pod: &PodSpec) -> Value {
    let requests = |container: &Container| json!({ "requests": container.resources.as_ref().map(|r| &r.requests) });
    json!({ "spec": {
        "containers": pod.containers.iter().map(requests).collect::<Value>(),
        "initContainers": pod.init_containers.iter().flatten().map(requests).collect::<Value>(),
        "resources": pod.resources,
        "nodeSelector": pod.node_selector,
        "tolerations": pod.tolerations,
        "affinity": pod.affinity,
        "resourceClaims": pod.resource_claims,
    }})
}

/// Maps whose keys the user chooses. Such a key must not be mistaken for a field's name.
const TEXT_MAPS: &[&str] = &[
    "annotations",
    "labels",
    "matchLabels",
    "nodeSelector",
    "options",
    "volumeAttributes",
];
const QUANTITY_MAPS: &[&str] = &["limits", "overhead", "requests"];
const QUANTITIES: &[&str] = &["divisor", "sizeLimit"];

/// Spells every quantity one way, and drops each field that Go cannot tell from an absent one.
fn normalize(value: &mut Value, field: &str) {
    match value {
        Value::Object(_) if TEXT_MAPS.contains(&field) => {}
        Value::Object(map) if QUANTITY_MAPS.contains(&field) => {
            for quantity in map.values_mut() {
                normalize_quantity(quantity);
            }
        }
        Value::Object(map) => map.retain(|name, child| {
            normalize(child, name);
            !is_zero_value(child, name, field)
        }),
        Value::Array(items) => {
            for item in items.iter_mut() {
                normalize(item, field);
            }
        }
        _ if QUANTITIES.contains(&field) => normalize_quantity(value),
        _ => {}
    }
}

fn normalize_quantity(value: &mut Value) {
    if let Some(nanos) = value.as_str().and_then(quantity::nanos) {
        *value = format!("{nanos}n").into();
    }
}

/// Go keeps `{}`, `false` and `0` apart from absent only where the field is a pointer. That matters: an
/// empty label selector matches every pod, and an absent one none.
fn is_zero_value(value: &Value, field: &str, parent: &str) -> bool {
    const PLAIN_BOOLS: &[&str] = &[
        "hostIPC",
        "hostNetwork",
        "hostPID",
        "readOnly",
        "stdin",
        "stdinOnce",
        "tty",
    ];
    const PLAIN_INTEGERS: &[&str] = &[
        "failureThreshold",
        "hostPort",
        "initialDelaySeconds",
        "partition",
        "periodSeconds",
        "successThreshold",
        "timeoutSeconds",
    ];
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Bool(set) => !set && PLAIN_BOOLS.contains(&field),
        Value::Number(number) => number.as_i64() == Some(0) && PLAIN_INTEGERS.contains(&field),
        Value::String(text) if field == "divisor" => text == "0n",
        Value::String(text) => text.is_empty() && field != "storageClassName",
        Value::Object(map) => {
            let plain_struct =
                matches!(field, "metadata" | "spec") || (field == "resources" && parent != "spec");
            map.is_empty()
                && (plain_struct || TEXT_MAPS.contains(&field) || QUANTITY_MAPS.contains(&field))
        }
    }
}
