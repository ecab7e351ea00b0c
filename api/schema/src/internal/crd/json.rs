//! A CRD as JSON, and walking its schemas.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde_json::{Map, Value, json};

/// The CRD as JSON with sorted keys, and with whole-number bounds as integers.
pub fn to_json(crd: &Crd) -> Value {
    let mut json = json!(crd);
    walk_schemas(&mut json, &mut |schema, _| {
        for keyword in ["minimum", "maximum"] {
            if let Some(bound) = schema.get_mut(keyword)
                && let Some(number) = bound.as_f64()
                && number.fract() == 0.0
                && number.abs() < 2_f64.powi(53)
            {
                *bound = (number as i64).into();
            }
        }
    });
    json.sort_all_objects();
    json
}

pub type Schema = Map<String, Value>;

/// Visits every schema node of every version, parents first, with a path such as `v1: .spec.items[*]`.
pub fn walk_schemas(crd: &mut Value, visit: &mut dyn FnMut(&mut Schema, &str)) {
    for version in versions_mut(crd) {
        let path = format!("{}: ", version["name"].as_str().unwrap_or_default());
        if let Some(schema) = version.pointer_mut("/schema/openAPIV3Schema") {
            walk(schema, &path, visit);
        }
    }
}

pub fn walk(node: &mut Value, path: &str, visit: &mut dyn FnMut(&mut Schema, &str)) {
    let Some(schema) = node.as_object_mut() else {
        return;
    };
    visit(schema, path);
    for (keyword, child) in schema {
        match (keyword.as_str(), child) {
            ("properties", Value::Object(properties)) => {
                for (name, child) in properties.iter_mut() {
                    walk(child, &format!("{path}.{name}"), visit);
                }
            }
            ("items" | "additionalProperties", child) => walk(child, &format!("{path}[*]"), visit),
            _ => {}
        }
    }
}

pub fn versions_mut(crd: &mut Value) -> impl Iterator<Item = &mut Value> {
    crd.pointer_mut("/spec/versions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// The values of an enum, which a nullable field has in `allOf`.
pub fn enum_of(schema: &Value) -> &Value {
    schema.get("enum").unwrap_or(&schema["allOf"][0]["enum"])
}

/// The items of a list, or none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The entries of a map, or none for anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
