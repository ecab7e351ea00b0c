//! Which fields a schema requires.

use serde_json::Value;

pub(super) fn is_required(parent: &Value, name: &str) -> bool {
    parent["required"]
        .as_array()
        .is_some_and(|required| required.iter().any(|it| it == name))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// A value may have to be made up for this schema.
    Required,
    Optional,
}

/// What `json::typed` needs of a schema to make up the required fields that a value lacks.
pub(super) fn requirements(schema: &Value, need: Need) -> Value {
    let mut kept = serde_json::json!({});
    let keywords: &[_] = match need {
        Need::Required => &["required", "type", "enum", "format", "minimum", "oneOf"],
        Need::Optional => &["required"],
    };
    for keyword in keywords {
        if let Some(value) = schema.get(keyword) {
            kept[keyword] = value.clone();
        }
    }
    // A made-up number starts from the minimum, and users' arithmetic would overflow on this one.
    if schema["minimum"].as_f64() == Some(i32::MIN.into())
        && let Some(kept) = kept.as_object_mut()
    {
        kept.remove("minimum");
    }
    let is_empty = |schema: &Value| schema.as_object().is_some_and(serde_json::Map::is_empty);
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let is_needed = is_required(schema, name) || kept.get("oneOf").is_some();
        let below = requirements(
            property,
            if is_needed {
                Need::Required
            } else {
                Need::Optional
            },
        );
        if !is_empty(&below) {
            kept["properties"][name] = below;
        }
    }
    for element in ["items", "additionalProperties"] {
        let below = schema
            .get(element)
            .map(|element| requirements(element, need));
        if let Some(below) = below.filter(|below| !is_empty(below)) {
            kept[element] = below;
        }
    }
    kept
}
