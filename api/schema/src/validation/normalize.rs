//! What the server does to an object as it decodes it: pruning, null handling and defaulting.

use serde_json::{Map, Value};

use super::{Fault, FaultKind, fault::Path, metadata, schema::Node};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Defaults {
    Filled,
    LeftOut,
}

/// Normalizes in place, and reports each field that was pruned as unknown.
pub(super) fn normalize(
    node: &Node,
    value: &mut Value,
    defaults: Defaults,
    path: Path,
    unknown: &mut Vec<Fault>,
) {
    match value {
        Value::Object(map) => {
            prune_members(node, map, defaults, path, unknown);
            if defaults == Defaults::Filled {
                fill_defaults(node, map, path, unknown);
            }
        }
        Value::Array(items) => {
            let Some(schema) = &node.items else { return };
            for (index, item) in items.iter_mut().enumerate() {
                normalize(schema, item, defaults, Path::Index(&path, index), unknown);
            }
        }
        Value::Null if !node.is_nullable && defaults == Defaults::Filled => {
            if let Some(default) = &node.default {
                value.clone_from(default);
                normalize(node, value, defaults, path, unknown);
            }
        }
        // The server takes `1.0` for an integer, and stores `1`.
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64()
                && whole.fract() == 0.0
                && whole.abs() < 2_f64.powi(53)
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// Normalizes each member, and removes unknown ones and nulls that the schema does not allow.
fn prune_members(
    node: &Node,
    members: &mut Map<String, Value>,
    defaults: Defaults,
    path: Path,
    unknown: &mut Vec<Fault>,
) {
    let is_resource = node.is_embedded_resource || matches!(path, Path::Root);
    members.retain(|name, member| {
        let path = Path::Field(&path, name);
        // Every resource has these fields, whatever its schema says.
        if is_resource && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
            if node.is_embedded_resource && name == "metadata" {
                metadata::normalize(member, path, unknown);
            }
            return true;
        }
        match node.member(name) {
            Some(schema) => {
                normalize(schema, member, defaults, path, unknown);
                !member.is_null() || schema.is_nullable
            }
            None if node.keeps_unknown => true,
            None => {
                unknown.push(path.fault(FaultKind::UnknownField, unknown_field(node, name)));
                false
            }
        }
    });
}

fn fill_defaults(
    node: &Node,
    members: &mut Map<String, Value>,
    path: Path,
    unknown: &mut Vec<Fault>,
) {
    for (name, schema) in &node.properties {
        if let Some(default) = &schema.default
            && !members.contains_key(name)
        {
            let mut default = default.clone();
            let path = Path::Field(&path, name);
            normalize(schema, &mut default, Defaults::Filled, path, unknown);
            members.insert(name.clone(), default);
        }
    }
}

fn unknown_field(node: &Node, name: &str) -> String {
    let is_near = |known: &&String| {
        known.len().abs_diff(name.len()) <= 4 && strsim::jaro_winkler(known, name) > 0.9
    };
    match node.properties.keys().find(is_near) {
        Some(known) => format!("unknown field; did you mean {known}?"),
        None => "unknown field".into(),
    }
}
