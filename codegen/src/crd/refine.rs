//! From kube's schema to one under which the server keeps all that the Rust types send.

use provreq_schema::internal::{
    self,
    crd::{Schema, drop_nulls, entries, items, walk},
};
use serde_json::{Value, json};

use crate::model::{Content, Nulls, SchemaPart};

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

/// Fixes the parts of kube's schema that every server refuses. No shipped CRD has those, so this breaks nobody.
pub(super) fn repair(root: &mut Value, parts: &[SchemaPart]) {
    for SchemaPart { at, .. } in parts
        .iter()
        .filter(|it| matches!(it.content, Content::IntOrString) && !it.at.is_custom)
    {
        if let Some(Value::Object(schema)) = root.pointer_mut(&at.pointer) {
            make_int_or_string(schema);
        }
    }
}

/// Adds what the Rust source tells and kube's schema lacks: list keys, built-in types' schemas, nulls and bounds.
pub(super) fn refine(root: &mut Value, parts: &[SchemaPart]) {
    for SchemaPart { at, content } in parts.iter().filter(|part| !part.at.is_custom) {
        let Some(node) = root.pointer_mut(&at.pointer) else {
            continue;
        };
        match content {
            Content::Conditions if node[LIST_TYPE].is_null() => {
                node[LIST_TYPE] = "map".into();
                node[LIST_KEYS] = json!(["type"]);
            }
            Content::Builtin(name) => complete_builtin(node, name),
            Content::Optional { name } => {
                if let Some(Value::Array(required)) = node.get_mut("required") {
                    required.retain(|it| it != name);
                }
            }
            Content::Unread => walk(node, "", &mut |schema, _| keep_unknown_if_bare(schema)),
            _ => {}
        }
    }
    // The variants of an untagged enum may share a property. It is nullable if any of them needs that.
    for wanted in [Nulls::NotSent, Nulls::Sent] {
        for part in parts
            .iter()
            .filter(|part| matches!(&part.content, Content::Field(it) if *it == wanted))
        {
            if let Some(Value::Object(schema)) = root.pointer_mut(&part.at.pointer) {
                // Without `nullable` the server prunes a null, and refuses it in an apply.
                schema.insert("nullable".into(), (wanted == Nulls::Sent).into());
            }
        }
    }
    walk(root, "", &mut |schema, _| {
        let format = schema.get("format").cloned().unwrap_or_default();
        add_integer_bounds(schema, &format);
    });
}

/// Gives the schema the form that controller-gen writes. That makes it no stricter.
pub(super) fn finish(root: &mut Value) {
    walk(root, "", &mut |schema, _| tidy(schema));
    add_standard_fields(root);
}

/// The server takes any integer of 64 bits, whatever the format. A tighter bound stays.
fn add_integer_bounds(schema: &mut Schema, format: &Value) {
    // schemars bounds the smaller ones.
    let (least, most): (i64, i64) = match format.as_str() {
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint32") => (0, u32::MAX.into()),
        _ => return,
    };
    let of = |keyword| schema.get(keyword).and_then(Value::as_f64);
    let lacks_minimum = of("minimum").is_none_or(|minimum| minimum < least as f64);
    let lacks_maximum = of("maximum").is_none_or(|maximum| maximum > most as f64);
    if lacks_minimum {
        schema.insert("minimum".into(), least.into());
    }
    if lacks_maximum {
        schema.insert("maximum".into(), most.into());
    }
}

/// kube leaves the limits of each variant in a branch that has no type. A limit applies only to values of its own type.
fn make_int_or_string(schema: &mut Schema) {
    let mut pending = Vec::from_iter(schema.remove("anyOf"));
    let mut format = Value::Null;
    while let Some(branches) = pending.pop() {
        for (keyword, value) in items(&branches).iter().flat_map(entries) {
            match keyword.as_str() {
                "anyOf" => pending.push(value.clone()),
                "minimum" | "maximum" | "minLength" | "maxLength" | "pattern" => {
                    schema.insert(keyword.clone(), value.clone());
                }
                "format" => format = value.clone(),
                _ => {}
            }
        }
    }
    add_integer_bounds(schema, &format);
    schema.insert(INT_OR_STRING.into(), true.into());
    schema.insert(
        "anyOf".into(),
        json!([{ "type": "integer" }, { "type": "string" }]),
    );
}

fn complete_builtin(node: &mut Value, name: &str) {
    internal::complete(node, name);
    walk(node, "", &mut |schema, path| {
        keep_unknown_if_bare(schema);
        // An `IntOrString` holds an `i32`. A quantity is the one that has a pattern.
        if schema.contains_key(INT_OR_STRING) && !schema.contains_key("pattern") {
            add_integer_bounds(schema, &"int32".into());
        }
        if path.is_empty() {
            return;
        }
        // kube makes an optional int-or-string nullable, though k8s-openapi never sends a null.
        schema.remove("nullable");
    });
}

/// An object with no properties is how k8s-openapi describes free-form JSON, which the server would empty.
fn keep_unknown_if_bare(schema: &mut Schema) {
    let has_members =
        schema.contains_key("properties") || schema.contains_key("additionalProperties");
    if schema.get("type").is_some_and(|it| it == "object") && !has_members {
        schema.insert(KEEPS_UNKNOWN.into(), true.into());
    }
}

fn tidy(schema: &mut Schema) {
    schema.remove("title");
    schema.retain(|keyword, value| !value.is_null() && (keyword != "nullable" || *value == true));
    schema.retain(|keyword, value| keyword != "required" || *value != json!([]));
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    // The server refuses a null under `enum`, even one that is listed. It does not look into `allOf` for one.
    if schema.contains_key("nullable")
        && let Some(values) = schema.remove("enum")
        && let Value::Array(branches) = schema.entry("allOf").or_insert(json!([]))
    {
        branches.push(json!({ "enum": values }));
    }
    if let Some(mut default) = schema.remove("default") {
        drop_nulls(&mut default, &Value::Object(schema.clone()), |field| {
            field["nullable"] == true
        });
        schema.insert("default".into(), default);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = unwrap_lines(description);
    }
    // Under `true`, the server empties each value that is an object.
    if !schema.contains_key("properties")
        && let Some(values) = schema
            .get_mut("additionalProperties")
            .filter(|values| **values == true)
    {
        *values = json!({ KEEPS_UNKNOWN: true, "nullable": true });
    }
    // kube empties these branches.
    if schema.get(INT_OR_STRING).is_some_and(|it| *it == true)
        && let Some(branches) = schema
            .get_mut("anyOf")
            .filter(|branches| **branches == json!([{}, {}]))
    {
        *branches = json!([{ "type": "integer" }, { "type": "string" }]);
    }
}

/// Doc comments are wrapped for the source file, and `kubectl explain` wraps them again.
fn unwrap_lines(text: &str) -> String {
    let join = |paragraph: &str| {
        let is_prose = !paragraph
            .lines()
            .any(|line| line.starts_with([' ', '-', '*', '|']) || line.starts_with("```"));
        if is_prose {
            paragraph.replace('\n', " ")
        } else {
            paragraph.into()
        }
    };
    text.trim()
        .split("\n\n")
        .map(join)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn add_standard_fields(root: &mut Value) {
    let text = |description| json!({ "type": "string", "description": description });
    let standard = [
        (
            "apiVersion",
            text("The group and version in which this object is written."),
        ),
        ("kind", text("The kind of this object.")),
        ("metadata", json!({ "type": "object" })),
    ];
    for (name, schema) in standard {
        if root["properties"][name].is_null() {
            root["properties"][name] = schema;
        }
    }
}
