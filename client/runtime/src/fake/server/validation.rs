//! The checks that are the same for every built-in kind.

use provreq_schema::{internal, quantity};
use serde_json::{Value, json};

use super::{
    kinds::KindSpec,
    status::{self, ApiError},
};
use crate::json::{items, text};

/// The finalizers that need no domain.
const STANDARD_FINALIZERS: [&str; 3] = ["kubernetes", "orphan", "foregroundDeletion"];

/// Checks the object's own metadata, and the labels and annotations of its templates.
pub(super) fn check_metadata(kind: &KindSpec, object: &Value) -> Result<(), ApiError> {
    let metadata = &object["metadata"];
    let mut faults = internal::metadata_faults(metadata, "");
    if !kind.strategy.is_free_form {
        let mut nested = Vec::new();
        find_metadata(object, "", &mut nested);
        for (path, metadata) in nested.iter().filter(|(path, _)| !path.is_empty()) {
            let checked =
                json!({ "labels": metadata["labels"], "annotations": metadata["annotations"] });
            faults.extend(internal::metadata_faults(&checked, path));
        }
    }
    if !faults.is_empty() {
        return Err(status::from_faults(kind, text(&metadata["name"]), &faults));
    }
    // Of the groups that the fake can serve, only that of CRDs takes a finalizer without a domain.
    let mut finalizers = items(&metadata["finalizers"]).iter().map(text);
    match finalizers.find(|name| !name.contains('/') && !STANDARD_FINALIZERS.contains(name)) {
        Some(name) if kind.group != "apiextensions.k8s.io" => Err(status::invalid_field(
            "metadata.finalizers",
            &format!("{name:?} needs a domain, as in example.com/{name}"),
        )),
        _ => Ok(()),
    }
}

/// Finds each `metadata` field, with the path of its parent, which ends with a dot.
fn find_metadata<'a>(value: &'a Value, path: &str, found: &mut Vec<(String, &'a Value)>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        if name == "metadata" {
            found.push((path.into(), member));
        } else if let Value::Array(items) = member {
            for (index, item) in items.iter().enumerate() {
                find_metadata(item, &format!("{path}{name}[{index}]."), found);
            }
        } else {
            find_metadata(member, &format!("{path}{name}."), found);
        }
    }
}

/// k8s-openapi takes any text for a quantity. In the schema, one is an int-or-string with a pattern.
pub(super) fn check_quantities(value: &Value, schema: &Value) -> Result<(), String> {
    match value {
        _ if schema.is_null() => Ok(()),
        Value::String(text) if schema["anyOf"].is_array() && schema["pattern"].is_string() => {
            let amount = quantity::nanos(text.trim());
            amount
                .map(drop)
                .ok_or_else(|| format!("{text:?} is not a quantity"))
        }
        Value::Array(items) => items
            .iter()
            .try_for_each(|item| check_quantities(item, &schema["items"])),
        Value::Object(members) => members.iter().try_for_each(|(name, member)| {
            let schema = schema["properties"]
                .get(name)
                .unwrap_or(&schema["additionalProperties"]);
            check_quantities(member, schema).map_err(|problem| format!("{name}: {problem}"))
        }),
        _ => Ok(()),
    }
}
