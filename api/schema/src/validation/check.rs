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

/// Checks a value and all below it. As on the server, a value that an update leaves unchanged is
/// accepted even if it is invalid (validation ratcheting).
pub(super) fn values(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    path: Path,
    faults: &mut Vec<Fault>,
) {
    let before = faults.len();
    for reason in &node.unsupported {
        faults.push(path.fault(Unsupported, reason));
    }
    if check_type(node, value, path, faults) {
        check_keywords(node, value, path, faults);
        check_branches(node, value, path, faults);
        for_each_child(node, value, old, path, |node, value, old, path| {
            values(node, value, old, path, faults)
        });
    } else if value.is_null() && node.is_nullable && node.enum_values.is_some() {
        faults.push(path.fault(NotInEnum, "null is never one of an enum's values"));
    }
    if faults.len() > before && old.is_some_and(|old| is_unchanged(node, value, old)) {
        // An unsupported keyword may be a rule about the update itself.
        let mut ratcheted = faults.split_off(before);
        ratcheted.retain(|fault| fault.kind == Unsupported);
        faults.extend(ratcheted);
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
        let count = counts.entry(identity).or_insert(0);
        *count += 1;
        if *count == 2 {
            faults.push(Path::Index(&path, index).fault(Duplicate, message));
        }
    }
    for_each_child(node, value, None, path, |node, value, _, path| {
        duplicates(node, value, path, faults)
    });
}

/// Reports a value of the wrong type. Returns whether there is a value of the right type to check further.
fn check_type(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) -> bool {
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

fn check_keywords(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    let mut report = |kind, message: String| faults.push(path.fault(kind, message));
    if let Some(allowed) = &node.enum_values
        && !allowed.contains(value)
    {
        let allowed: Vec<_> = allowed.iter().map(Value::to_string).collect();
        let allowed = allowed.join(", ");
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
            check_size(
                node.length,
                text.chars().count(),
                "characters",
                TooLong,
                &mut report,
            );
            if let Some((regex, pattern)) = &node.pattern
                && !regex.is_match(text)
            {
                report(Invalid, format!("{} must match {pattern}", excerpt(value)));
            }
        }
        Value::Number(number) => check_range(node, number, &mut report),
        Value::Array(items) => {
            check_size(node.item_count, items.len(), "items", TooMany, &mut report)
        }
        Value::Object(map) => {
            check_size(
                node.property_count,
                map.len(),
                "entries",
                TooMany,
                &mut report,
            );
            for name in &node.required {
                if !map.contains_key(name) {
                    faults.push(Path::Field(&path, name).fault(Required, "is required"));
                }
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

fn check_size(
    limits: Size,
    found: usize,
    unit: &str,
    too_big: FaultKind,
    report: &mut impl FnMut(FaultKind, String),
) {
    if let Some(min) = limits.min
        && (found as u64) < min
    {
        report(
            Invalid,
            format!("has {found} {unit}, and needs at least {min}"),
        );
    }
    if let Some(max) = limits.max
        && (found as u64) > max
    {
        report(
            too_big,
            format!("has {found} {unit}, and may have at most {max}"),
        );
    }
}

fn check_range(node: &Node, number: &Number, report: &mut impl FnMut(FaultKind, String)) {
    let found = number.as_f64().unwrap_or_default();
    if let Some(Bound {
        value,
        is_exclusive,
    }) = node.minimum
    {
        if is_exclusive && found <= value {
            report(Invalid, format!("{number} must be more than {value}"));
        } else if found < value {
            report(Invalid, format!("{number} must be at least {value}"));
        }
    }
    if let Some(Bound {
        value,
        is_exclusive,
    }) = node.maximum
    {
        if is_exclusive && found >= value {
            report(Invalid, format!("{number} must be less than {value}"));
        } else if found > value {
            report(Invalid, format!("{number} must be at most {value}"));
        }
    }
    if let Some(factor) = node.multiple_of
        && let Some(integer) = number.as_i64()
        && integer % factor != 0
    {
        report(Invalid, format!("{number} must be a multiple of {factor}"));
    }
}

/// Checks `allOf`, `anyOf`, `oneOf` and `not`.
fn check_branches(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    for branch in &node.all_of {
        values(branch, value, None, path, faults);
    }
    let any_of = match_branches(&node.any_of, value, path, faults);
    let one_of = match_branches(&node.one_of, value, path, faults);
    let not = match &node.not {
        Some(branch) => match_branches(std::slice::from_ref(&**branch), value, path, faults),
        None => BranchCounts::default(),
    };
    if any_of.all_failed() {
        faults.push(path.fault(Invalid, "must match at least one schema of anyOf"));
    }
    if one_of.all_failed() || one_of.matched > 1 {
        faults.push(path.fault(Invalid, "must match exactly one schema of oneOf"));
    }
    if not.matched > 0 {
        faults.push(path.fault(Invalid, "must not match the schema of not"));
    }
}

/// How many of a keyword's branches had each outcome.
#[derive(Default)]
struct BranchCounts {
    matched: usize,
    failed: usize,
    /// These cannot be checked offline, and count neither way.
    unsupported: usize,
}

impl BranchCounts {
    fn all_failed(&self) -> bool {
        self.failed > 0 && self.matched == 0 && self.unsupported == 0
    }
}

/// Checks the value against each branch. Only a branch that cannot be checked offline adds to `faults`.
fn match_branches(
    branches: &[Node],
    value: &Value,
    path: Path,
    faults: &mut Vec<Fault>,
) -> BranchCounts {
    let mut counts = BranchCounts::default();
    for branch in branches {
        let mut found = Vec::new();
        values(branch, value, None, path, &mut found);
        if found.is_empty() {
            counts.matched += 1;
        } else if found.iter().all(|fault| fault.kind == Unsupported) {
            counts.unsupported += 1;
            faults.extend(found);
        } else {
            counts.failed += 1;
        }
    }
    counts
}

/// Checks the type and the metadata of each embedded resource. Ratcheting does not apply to these.
pub(super) fn embedded_resources(node: &Node, value: &Value, path: Path, faults: &mut Vec<Fault>) {
    if node.is_embedded_resource && value.is_object() {
        let mut found = Vec::new();
        metadata::check_embedded(value, &mut found);
        for fault in found {
            faults.push(Path::Field(&path, &fault.path).fault(fault.kind, fault.message));
        }
    }
    for_each_child(node, value, None, path, |node, value, _, path| {
        embedded_resources(node, value, path, faults)
    });
}
