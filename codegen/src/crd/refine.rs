//! From kube's schema to one under which the server keeps all that the Rust types send.

use std::collections::BTreeMap;

use provreq_schema::builtin;
use serde_json::{Value, json};

use super::{Crd, Schema, walk, walk_schemas};
use crate::model::{Content, Nulls, Place};

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

/// What becomes of the lists in Kubernetes' own types.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Lists {
    #[default]
    AsInKubernetes,
    Atomic,
}

pub(super) fn refine(root: &mut Value, places: &[Place], lists: Lists) {
    for Place { at, content } in places.iter().filter(|place| !place.at.is_custom) {
        let Some(node) = root.pointer_mut(&at.pointer) else { continue };
        match content {
            Content::Conditions if node[LIST_TYPE].is_null() && lists == Lists::AsInKubernetes => {
                node[LIST_TYPE] = "map".into();
                node[LIST_KEYS] = json!(["type"]);
            }
            Content::Builtin(name) => complete_builtin(node, name, lists),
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
        for place in
            places.iter().filter(|place| matches!(&place.content, Content::Field(it) if *it == wanted))
        {
            if let Some(Value::Object(schema)) = root.pointer_mut(&place.at.pointer) {
                // Without `nullable` the server prunes a null, and refuses it in an apply.
                schema.insert("nullable".into(), (wanted == Nulls::Sent).into());
            }
        }
    }
    walk(root, "", &mut |schema, _| tidy(schema));
    add_standard_fields(root);
}

fn complete_builtin(node: &mut Value, name: &str, lists: Lists) {
    builtin::complete(node, name);
    walk(node, "", &mut |schema, path| {
        keep_unknown_if_bare(schema);
        if path.is_empty() {
            return;
        }
        // kube makes an optional int-or-string nullable, though k8s-openapi never sends a null.
        schema.remove("nullable");
        if lists == Lists::Atomic {
            schema.remove(LIST_TYPE);
            schema.remove(LIST_KEYS);
        }
    });
}

/// An object with no properties is how k8s-openapi describes free-form JSON, which the server would empty.
fn keep_unknown_if_bare(schema: &mut Schema) {
    let has_members = schema.contains_key("properties") || schema.contains_key("additionalProperties");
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
        drop_unset_fields(&mut default, &Value::Object(schema.clone()));
        schema.insert("default".into(), default);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = unwrap_lines(description);
    }
    // Under `true`, the server empties each value that is an object.
    if !schema.contains_key("properties")
        && let Some(values) = schema.get_mut("additionalProperties").filter(|values| **values == true)
    {
        *values = json!({ KEEPS_UNKNOWN: true, "nullable": true });
    }
    // kube empties these branches.
    if schema.get("x-kubernetes-int-or-string").is_some_and(|it| *it == true)
        && let Some(branches) = schema.get_mut("anyOf").filter(|branches| **branches == json!([{}, {}]))
    {
        *branches = json!([{ "type": "integer" }, { "type": "string" }]);
    }
}

/// A default has a null for each `None`, which its schema may not allow.
fn drop_unset_fields(default: &mut Value, schema: &Value) {
    match default {
        Value::Array(items) => {
            for item in items {
                drop_unset_fields(item, &schema["items"]);
            }
        }
        Value::Object(members) => members.retain(|name, member| {
            let property = schema["properties"].get(name);
            drop_unset_fields(member, property.unwrap_or(&schema["additionalProperties"]));
            let is_required = super::items(&schema["required"]).iter().any(|required| required == name);
            !member.is_null() || property.is_none() || is_required
        }),
        _ => {}
    }
}

/// Doc comments are wrapped for the source file, and `kubectl explain` wraps them again.
fn unwrap_lines(text: &str) -> String {
    let join = |paragraph: &str| {
        let is_prose =
            !paragraph.lines().any(|line| line.starts_with([' ', '-', '*', '|']) || line.starts_with("```"));
        if is_prose { paragraph.replace('\n', " ") } else { paragraph.into() }
    };
    text.trim().split("\n\n").map(join).collect::<Vec<_>>().join("\n\n")
}

fn add_standard_fields(root: &mut Value) {
    let text = |description| json!({ "type": "string", "description": description });
    let standard = [
        ("apiVersion", text("The group and version in which this object is written.")),
        ("kind", text("The kind of this object.")),
        ("metadata", json!({ "type": "object" })),
    ];
    for (name, schema) in standard {
        if root["properties"][name].is_null() {
            root["properties"][name] = schema;
        }
    }
}

/// The lists that took repeated items under `old`, and refuse them under `new`.
pub(crate) fn newly_keyed_lists(old: &Crd, new: &Crd) -> Vec<String> {
    let [old, new] = [old, new].map(|crd| {
        let mut lists = BTreeMap::new();
        walk_schemas(&mut json!(crd), &mut |schema, path| {
            lists.insert(path.to_owned(), schema.get(LIST_TYPE).is_some_and(|it| it != "atomic"));
        });
        lists
    });
    let is_new = |(path, is_keyed): &(String, bool)| *is_keyed && old.get(path) == Some(&false);
    new.into_iter().filter(is_new).map(|(path, _)| path).collect()
}
