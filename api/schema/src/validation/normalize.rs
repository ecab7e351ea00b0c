//! What the server does to an object as it decodes it: pruning, null handling and defaulting.

use serde_json::Value;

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
            map.retain(|name, member| {
                let is_standard = (node.is_embedded_resource || matches!(path, Path::Root))
                    && matches!(name.as_str(), "apiVersion" | "kind" | "metadata");
                let path = Path::Field(&path, name);
                match node.member(name) {
                    _ if is_standard && node.is_embedded_resource && name == "metadata" => {
                        metadata::normalize(member, path, unknown);
                        true
                    }
                    _ if is_standard => true,
                    Some(schema) => {
                        normalize(schema, member, defaults, path, unknown);
                        !member.is_null() || schema.is_nullable
                    }
                    None if node.keeps_unknown => true,
                    None => {
                        unknown
                            .push(path.fault(FaultKind::UnknownField, unknown_field(node, name)));
                        false
                    }
                }
            });
            for (name, schema) in node
                .properties
                .iter()
                .filter(|(_, schema)| schema.default.is_some())
            {
                if defaults == Defaults::Filled && !map.contains_key(name) {
                    let mut default = schema.default.clone().unwrap_or_default();
                    normalize(
                        schema,
                        &mut default,
                        defaults,
                        Path::Field(&path, name),
                        unknown,
                    );
                    map.insert(name.clone(), default);
                }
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
            if let Some(whole) = number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < 2_f64.powi(53))
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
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
