//! A Job's defaults, its selector, and what cannot change in it.

use serde_json::{Value, json};

use crate::json::set;

/// What may change in the template of a suspended Job that has not started.
const SCHEDULING: [(&str, &str); 6] = [
    ("/metadata", "annotations"),
    ("/metadata", "labels"),
    ("/spec", "nodeSelector"),
    ("/spec", "schedulingGates"),
    ("/spec", "tolerations"),
    ("/spec/affinity", "nodeAffinity"),
];

pub(super) fn fill_defaults(job: &mut Value) {
    if let Some(Value::Object(spec)) = job.get_mut("spec")
        && !spec.contains_key("parallelism")
    {
        spec.entry("completions").or_insert(1.into());
        spec.insert("parallelism".into(), 1.into());
    }
    inherit_labels(job);
}

fn inherit_labels(job: &mut Value) {
    let labels = job["spec"]["template"]["metadata"]["labels"].clone();
    if let Some(metadata) = job
        .get_mut("metadata")
        .filter(|metadata| metadata["labels"].is_null())
    {
        set(metadata, "labels", labels);
    }
}

pub(super) fn generate_selector(job: &mut Value) {
    let [name, uid] = ["name", "uid"].map(|field| job["metadata"][field].clone());
    let Some(spec) = job
        .get_mut("spec")
        .filter(|spec| spec["manualSelector"] != true)
    else {
        return;
    };
    if let Some(labels) = object_at(spec, &["template", "metadata", "labels"]) {
        for prefix in ["", "batch.kubernetes.io/"] {
            labels
                .entry(format!("{prefix}job-name"))
                .or_insert(name.clone());
            labels
                .entry(format!("{prefix}controller-uid"))
                .or_insert(uid.clone());
        }
    }
    if let Some(labels) = object_at(spec, &["selector", "matchLabels"]) {
        labels
            .entry("batch.kubernetes.io/controller-uid")
            .or_insert(uid);
    }
    inherit_labels(job);
}

fn object_at<'a>(
    mut value: &'a mut Value,
    path: &[&str],
) -> Option<&'a mut serde_json::Map<String, Value>> {
    for name in path {
        value = value.as_object_mut()?.entry(*name).or_insert(json!({}));
    }
    value.as_object_mut()
}

pub(super) fn changed_immutable_field(new: &Value, old: &Value) -> Option<&'static str> {
    let is_yet_to_start = old["spec"]["suspend"] == true && old["status"]["startTime"].is_null();
    let new_template = immutable_part_of_template(new, is_yet_to_start);
    let old_template = immutable_part_of_template(old, is_yet_to_start);
    let is_changed = |field: &str| new["spec"][field] != old["spec"][field];
    if is_changed("selector") {
        Some("spec.selector")
    } else if is_changed("completions") && old["spec"]["completionMode"] != "Indexed" {
        Some("spec.completions")
    } else {
        (new_template != old_template).then_some("spec.template")
    }
}

fn immutable_part_of_template(job: &Value, is_yet_to_start: bool) -> Value {
    let mut template = job["spec"]["template"].clone();
    if is_yet_to_start {
        for (parent, field) in SCHEDULING {
            if let Some(parent) = template.pointer_mut(parent) {
                set(parent, field, Value::Null);
            }
        }
    }
    without_empty_objects(template)
}

/// Go's types mostly cannot tell an empty object from an absent one.
fn without_empty_objects(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_empty_objects).collect(),
        Value::Object(members) => {
            let members = members
                .into_iter()
                .map(|(name, member)| (name, without_empty_objects(member)));
            members.filter(|(_, member)| *member != json!({})).collect()
        }
        other => other,
    }
}
