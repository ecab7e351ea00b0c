//! The OpenAPI keywords, and uniqueness in lists.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::{
    Fault,
    FaultKind::{
        self, Duplicate, Invalid, NotInEnum, Required, TooLong, TooMany, Unsupported, WrongType,
    },
    compare::{identity, is_unchanged, pair_items},
    fault::{Path, excerpt},
    metadata,
    schema::{Bound, Node, Size, Type},
};

/// Calls `visit` for each member or item that has a schema, with its old counterpart.
pub(super) fn for_each_child(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    path: Path,
    mut visit: impl FnMut(&Node, &Value, Option<&Value>, Path),
) {
    match (value, &node.items) {
        (Value::Object(map), _) => {
            for (name, member) in map {
                if let Some(schema) = node.member(name) {
                    visit(
                        schema,
                        member,
                        old.and_then(|old| old.get(name)),
                        Path::Field(&path, name),
                    );
                }
            }
        }
        (Value::Array(items), Some(schema)) => {
            let counterpart = pair_items(node, old);
            for (index, item) in items.iter().enumerate() {
                visit(schema, item, counterpart(item), Path::Index(&path, index));
            }
        }
        _ => {}
    }
}

/// Checks a value and all below it. What an update leaves unchanged is let through.
pub(super) fn values(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    path: Path,
    faults: &mut Vec<Fault>,
) {
    let before = faults.len();
    faults.extend(
        node.unsupported
            .iter()
            .map(|reason| path.fault(Unsupported, reason)),
    );
    if has_type(node, value, path, faults) {
        keywords(node, value, path, faults);
        branches(node, value, path, faults);
        for_each_child(node, value, old, path, |node, value, old, path| {
            values(node, value, old, path, faults)
        });
    } else if value.is_null() && node.is_nullable && node.allowed.is_some() {
        faults.push(path.fault(NotInEnum, "null is never one of an enum's values"));
    }
    if faults.len() > before && old.is_some_and(|old| is_unchanged(node, value, old)) {
        // An unsupported keyword may be a rule about the update itself.
        let forgiven = faults.split_off(before);
        faults.extend(
            forgiven
                .into_iter()
                .filter(|fault| fault.kind == Unsupported),
        );
    }
}

/// Finds repeated items in sets and map lists.
pub(super) fn duplicates(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    let mut counts = HashMap::new();
    let items = match value {
        Value::Array(items) if items.len() > 1 => items.as_slice(),
        _ => &[],
    };
    for (index, item) in items.iter().enumerate() {
        let Some(identity) = identity(node, item) else {
            break;
        };
        let message = format!("{} appears more than once", excerpt(&identity));
        if *counts
            .entry(identity)
            .and_modify(|count| *count += 1)
            .or_insert(1)
            == 2
        {
            faults.push(Path::Index(&path, index).fault(Duplicate, message));
        }
    }
    for_each_child(node, value, None, path, |node, value, _, path| {
        duplicates(node, value, path, faults)
    });
}

/// Whether there is a value of the right type to check further.
fn has_type(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) -> bool {
    let (expected, found) = match (node.type_, Type::of(value)) {
        (None, _) => return !value.is_null(),
        (Some(_), None) if node.is_nullable => return false,
        (Some(expected), Some(found)) if expected.admits(found) => return true,
        // The server mistakes a list for bytes, and lets it pass for a string that has a format.
        (Some(Type::String), Some(Type::Array)) if node.format.is_some() => return false,
        (Some(expected), found) => (expected, found),
    };
    let hint = match (expected, found) {
        (Type::String, Some(Type::Boolean | Type::Integer | Type::Number)) => {
            "; in YAML, put it in quotes"
        }
        _ => "",
    };
    let found = found.map_or("null".into(), |found| {
        format!("the {} {}", found.name(), excerpt(value))
    });
    faults.push(path.fault(
        WrongType,
        format!("must be of type {}, but is {found}{hint}", expected.name()),
    ));
    false
}

fn keywords(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    let mut report = |kind, message: String| faults.push(path.fault(kind, message));
    if let Some(allowed) = node
        .allowed
        .as_ref()
        .filter(|allowed| !allowed.contains(value))
    {
        let allowed = allowed
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        report(
            NotInEnum,
            format!("{} is not one of {allowed}", excerpt(value)),
        );
    }
    if let Some(expected) = node.format.and_then(|format| format.expected(value)) {
        report(WrongType, format!("{} must be {expected}", excerpt(value)));
    }
    match value {
        Value::String(text) => {
            size(
                node.length,
                text.chars().count(),
                "characters",
                TooLong,
                &mut report,
            );
            if let Some((_, pattern)) = node
                .pattern
                .as_ref()
                .filter(|(regex, _)| !regex.is_match(text))
            {
                report(Invalid, format!("{} must match {pattern}", excerpt(value)));
            }
        }
        Value::Number(number) => range(node, number, &mut report),
        Value::Array(items) => size(node.item_count, items.len(), "items", TooMany, &mut report),
        Value::Object(map) => {
            size(
                node.property_count,
                map.len(),
                "entries",
                TooMany,
                &mut report,
            );
            let missing = node.required.iter().filter(|name| !map.contains_key(*name));
            faults.extend(
                missing.map(|name| Path::Field(&path, name).fault(Required, "is required")),
            );
        }
        Value::Null | Value::Bool(_) => {}
    }
}

fn size(
    limits: Size,
    found: usize,
    unit: &str,
    too_big: FaultKind,
    report: &mut impl FnMut(FaultKind, String),
) {
    if let Some(min) = limits.min.filter(|min| (found as u64) < *min) {
        report(
            Invalid,
            format!("has {found} {unit}, and needs at least {min}"),
        );
    }
    if let Some(max) = limits.max.filter(|max| (found as u64) > *max) {
        report(
            too_big,
            format!("has {found} {unit}, and may have at most {max}"),
        );
    }
}

fn range(node: &Node, number: &Number, report: &mut impl FnMut(FaultKind, String)) {
    let found = number.as_f64().unwrap_or_default();
    if let Some(Bound {
        value,
        is_exclusive,
    }) = node
        .minimum
        .filter(|b| found < b.value || (b.is_exclusive && found == b.value))
    {
        report(
            Invalid,
            format!(
                "{number} must be {} {value}",
                if is_exclusive {
                    "more than"
                } else {
                    "at least"
                }
            ),
        );
    }
    if let Some(Bound {
        value,
        is_exclusive,
    }) = node
        .maximum
        .filter(|b| found > b.value || (b.is_exclusive && found == b.value))
    {
        report(
            Invalid,
            format!(
                "{number} must be {} {value}",
                if is_exclusive { "less than" } else { "at most" }
            ),
        );
    }
    if let Some(factor) = node
        .multiple_of
        .filter(|factor| number.as_i64().is_some_and(|n| n % factor != 0))
    {
        report(Invalid, format!("{number} must be a multiple of {factor}"));
    }
}

fn branches(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    for branch in &node.all_of {
        values(branch, value, None, path, faults);
    }
    // `None` for a branch that cannot be judged. Its own fault says so, and it counts neither way.
    let mut verdicts = |branches: &[Node]| -> Vec<Option<bool>> {
        let verdict = |branch| {
            let mut found = Vec::new();
            values(branch, value, None, path, &mut found);
            if found.iter().any(|fault| fault.kind != Unsupported) {
                return Some(false);
            }
            let is_judged = found.is_empty();
            faults.extend(found);
            is_judged.then_some(true)
        };
        branches.iter().map(verdict).collect()
    };
    let all_fail = |verdicts: &[Option<bool>]| {
        !verdicts.is_empty() && verdicts.iter().all(|it| *it == Some(false))
    };
    let mut broken = Vec::new();
    if all_fail(&verdicts(&node.any_of)) {
        broken.push("must match at least one schema of anyOf");
    }
    let one_of = verdicts(&node.one_of);
    if all_fail(&one_of) || one_of.iter().filter(|it| **it == Some(true)).count() > 1 {
        broken.push("must match exactly one schema of oneOf");
    }
    if node
        .not
        .as_deref()
        .is_some_and(|not| verdicts(std::slice::from_ref(not)) == [Some(true)])
    {
        broken.push("must not match the schema of not");
    }
    faults.extend(broken.into_iter().map(|rule| path.fault(Invalid, rule)));
}

/// Checks the type and the metadata of each embedded resource. No update is forgiven these.
pub(super) fn embedded_resources(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    if node.is_embedded_resource && value.is_object() {
        let mut found = Vec::new();
        metadata::check_embedded(value, &mut found);
        faults.extend(
            found
                .into_iter()
                .map(|fault| Path::Field(&path, &fault.path).fault(fault.kind, fault.message)),
        );
    }
    for_each_child(node, value, None, path, |node, value, _, path| {
        embedded_resources(node, value, path, faults)
    });
}
