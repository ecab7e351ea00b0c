//! Schemas for Kubernetes' own types inside a CRD, as Go's controller-gen writes them.
//!
//! k8s-openapi's schemas have no list types, no limits on a `Condition` and no pattern on a `Quantity`, and
//! let the server prune a `RawExtension` to `{}`. `provreq-codegen` mends that wherever it can read your
//! source. These functions do the same from an attribute: for types in another crate, or with kube's own `crd()`.
//!
//! ```
//! use k8s_openapi::{api::core::v1::PodTemplateSpec, apimachinery::pkg::apis::meta::v1::Condition};
//!
//! #[derive(schemars::JsonSchema)]
//! struct Trainer {
//!     #[schemars(schema_with = "provreq_schema::builtin::schema::<PodTemplateSpec>")]
//!     template: PodTemplateSpec,
//!     #[schemars(schema_with = "provreq_schema::builtin::conditions")]
//!     conditions: Vec<Condition>,
//! }
//!
//! let inline = schemars::generate::SchemaSettings::openapi3().with(|it| it.inline_subschemas = true);
//! let schema = inline.into_generator().into_root_schema_for::<Trainer>().to_value();
//! let pod = &schema["properties"]["template"]["properties"]["spec"]["properties"];
//! assert_eq!(pod["containers"]["x-kubernetes-list-map-keys"][0], "name");
//! assert_eq!(schema["properties"]["conditions"]["x-kubernetes-list-type"], "map");
//! ```

mod special;
mod table;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

/// The schema of a k8s-openapi type, such as `PodTemplateSpec`, `Quantity` or `RawExtension`.
///
/// Any other type keeps its own. schemars takes a field with `schema_with` to be required, so give an
/// optional one `#[serde(default)]`.
pub fn schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = T::json_schema(generator).to_value();
    complete(&mut schema, &T::schema_name());
    schema.try_into().unwrap_or_default()
}

/// The schema of a `Vec<Condition>`, in which each condition can have its own manager.
pub fn conditions(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": schema::<Condition>(generator),
    })
}

/// The parts of a type's schema that k8s-openapi's lacks: its extensions, and the defaults of list keys.
///
/// The last three parts of the name count, as in `core.v1.Pod`. It is `None` if there is nothing to add.
#[doc(hidden)]
pub fn outline(type_name: &str) -> Option<Value> {
    let start = type_name
        .rmatch_indices('.')
        .nth(2)
        .map_or(0, |(dot, _)| dot + 1);
    table::outline(&type_name[start..], &mut Vec::new())
}

/// Adds to k8s-openapi's schema of a type. What is already there stays.
#[doc(hidden)]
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
    if let Some(keywords) = schema
        .as_object_mut()
        .filter(|_| is_refused && !has_list_type)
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
