//! What the server checks of a CRD itself: its defaults, patterns and rules.

mod availability;
mod expression;
mod location;
mod rule_change;
mod rule_check;

pub use availability::oldest_server_for;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use location::Location;
pub use rule_change::rules_judge_alike;
use serde_json::{Value, json};

use super::{
    Fault, FaultKind, check,
    fault::{Path, excerpt},
    normalize::{Defaults, normalize},
    pattern, rules,
    schema::Node,
};

/// The defaults, patterns and CEL rules for which the server would refuse a structural schema.
///
/// A path has `[*]` for the items of a list and the values of a map. A fault of the kind
/// [`Unsupported`](FaultKind::Unsupported) is something that only a server can check, such as a rule's cost.
///
/// ```
/// use provreq_schema::internal::check_schema;
///
/// let schema = serde_json::from_value(serde_json::json!({
///     "type": "object",
///     "properties": { "copies": { "type": "integer", "minimum": 1, "default": 0 } },
/// }))?;
/// assert_eq!(check_schema(&schema)[0].to_string(), "copies: the default 0 is invalid: 0 must be at least 1");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn check_schema(schema: &JSONSchemaProps) -> Vec<Fault> {
    let mut faults = Vec::new();
    visit(
        &json!(schema),
        &Location {
            path: String::new(),
            has_old_value: true,
        },
        &mut faults,
    );
    faults
}

fn visit(schema: &Value, location: &Location, faults: &mut Vec<Fault>) {
    check_default(schema, location, faults);
    check_pattern(schema, location, faults);
    for rule in schema["x-kubernetes-validations"]
        .as_array()
        .into_iter()
        .flatten()
    {
        faults.extend(rule_check::check(rule, schema, location));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        visit(property, &location.below(&format!(".{name}")), faults);
    }
    if let Some(value) = schema.get("additionalProperties") {
        visit(value, &location.below("[*]"), faults);
    }
    if let Some(item) = schema.get("items") {
        let has_old_value = location.has_old_value && schema["x-kubernetes-list-type"] == "map";
        visit(
            item,
            &Location {
                has_old_value,
                ..location.below("[*]")
            },
            faults,
        );
    }
}

/// The server validates a default as it is written, without the defaults of its fields.
fn check_default(schema: &Value, location: &Location, faults: &mut Vec<Fault>) {
    let Some(default) = schema.get("default").filter(|default| !default.is_null()) else {
        return;
    };
    let node = Node::compile(schema);
    let mut found = Vec::new();
    normalize(
        &node,
        &mut default.clone(),
        Defaults::LeftOut,
        Path::Root,
        &mut found,
    );
    check::values(&node, default, None, Path::Root, &mut found);
    found.retain(|fault| fault.kind != FaultKind::Unsupported);
    if found.is_empty() {
        rules::check(&node, default, None, false, Path::Root, &mut found);
    }
    for fault in found
        .into_iter()
        .filter(|fault| fault.kind != FaultKind::Unsupported)
    {
        faults.push(location.fault(
            fault.kind,
            format!("the default {} is invalid: {fault}", excerpt(default)),
        ));
    }
}

fn check_pattern(schema: &Value, location: &Location, faults: &mut Vec<Fault>) {
    const LOOKAROUNDS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];
    let Some(text) = schema["pattern"].as_str() else {
        return;
    };
    if pattern::compile(text).is_ok() {
        return;
    }
    if LOOKAROUNDS.iter().any(|start| text.contains(start)) {
        let message = format!("the pattern {text:?} looks ahead or behind, which RE2 cannot");
        faults.push(location.fault(FaultKind::Invalid, message));
    } else {
        let message = format!("the pattern {text:?} may not be valid RE2");
        faults.push(location.fault(FaultKind::Unsupported, message));
    }
}
