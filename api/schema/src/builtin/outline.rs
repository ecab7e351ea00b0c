//! Adding to k8s-openapi's schemas what they lack.

use serde_json::Value;

use super::{special, table};

/// The parts of a type's schema that k8s-openapi's lacks: its extensions, and the defaults of list keys.
///
/// Only the last three parts of the name are used, as in `core.v1.Pod`. Returns `None` if there is nothing to add.
pub fn outline(type_name: &str) -> Option<Value> {
    let start = type_name
        .rmatch_indices('.')
        .nth(2)
        .map_or(0, |(dot, _)| dot + 1);
    table::outline(&type_name[start..], &mut Vec::new())
}

/// Adds to k8s-openapi's schema of a type. What is already there stays.
pub fn complete(schema: &mut Value, type_name: &str) {
    if let Some(outline) = outline(type_name) {
        add(schema, &outline);
    }
    if let Some(keywords) = schema.as_object_mut()
        && type_name.ends_with(special::ANY_JSON)
    {
        keywords.remove("type");
    }
}

fn add(schema: &mut Value, outline: &Value) {
    let (Value::Object(keywords), Value::Object(additions)) = (&mut *schema, outline) else {
        return;
    };
    let has_list_type = keywords.contains_key(LIST_TYPE);
    for (keyword, addition) in additions {
        match (keyword.as_str(), keywords.get_mut(keyword)) {
            ("properties", Some(Value::Object(properties))) => {
                for (name, property) in properties {
                    add(property, &addition[name]);
                }
            }
            ("items" | "additionalProperties", Some(element)) => add(element, addition),
            (LIST_KEYS, _) if has_list_type => {}
            // A CRD cannot have patch strategies.
            (_, None) if keyword.starts_with("x-kubernetes-patch-") => {}
            ("properties" | "items" | "additionalProperties", _) | (_, Some(_)) => {}
            (_, None) => {
                keywords.insert(keyword.clone(), addition.clone());
            }
        }
    }
    // The server merges a few of its own lists by keys that a CRD may not have.
    let is_refused = schema["type"] != "array" || !has_keys_in_every_item(schema);
    if is_refused
        && !has_list_type
        && let Some(keywords) = schema.as_object_mut()
    {
        keywords.remove(LIST_TYPE);
        keywords.remove(LIST_KEYS);
    }
}

const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

fn has_keys_in_every_item(list: &Value) -> bool {
    let item = &list["items"];
    list[LIST_KEYS].as_array().into_iter().flatten().all(|key| {
        let is_required = item["required"]
            .as_array()
            .is_some_and(|required| required.contains(key));
        is_required || !item["properties"][key.as_str().unwrap_or_default()]["default"].is_null()
    })
}
