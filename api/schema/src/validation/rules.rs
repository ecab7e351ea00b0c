//! Which CEL rules run on which values. Pairing with old values and ratcheting are here.

use serde_json::Value;

use super::{
    Fault, FaultKind,
    cel::{Inputs, Verdict},
    cel_values,
    check::for_each_child,
    compare::{align, is_unchanged},
    fault::Path,
    schema::{Node, Type},
};

/// Runs the rules of a value and of all below it.
///
/// `is_ratcheted` says that an enclosing value is unchanged. Then only a transition rule can be broken.
pub(super) fn check(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    is_ratcheted: bool,
    path: Path,
    faults: &mut Vec<Fault>,
) {
    let old = old.filter(|old| !old.is_null());
    let is_container = value.is_object() || value.is_array();
    let is_ratcheted = is_ratcheted
        || old.is_some_and(|old| {
            (is_container || !node.rules.is_empty()) && is_unchanged(node, value, old)
        });
    let mut rules = node
        .rules
        .iter()
        .filter(|rule| old.is_some() || !rule.needs_old_value())
        .peekable();
    if rules.peek().is_some() && !value.is_null() {
        // Ratcheting can let a value of the wrong type get this far, and the server cannot evaluate it.
        if let Some(expected) = node.type_
            && let Some(found) = Type::of(value)
            && !expected.admits(found)
        {
            return faults.push(path.fault(
                FaultKind::Invalid,
                "has the wrong type, so its rules cannot be evaluated",
            ));
        }
        let mut old = old.cloned();
        if let Some(old) = &mut old {
            align(node, value, old);
        }
        let inputs = Inputs {
            value: cel_values::convert(node, value),
            old: old.map(|old| cel_values::convert(node, &old)),
        };
        for rule in rules {
            let field = if rule.field_path.is_empty() {
                path
            } else {
                Path::Field(&path, &rule.field_path)
            };
            match rule.evaluate(&inputs) {
                Verdict::Broken(..) if is_ratcheted && !rule.is_transition => {}
                Verdict::Broken(kind, message) => faults.push(field.fault(kind, message)),
                Verdict::Failed(message) => faults.push(path.fault(FaultKind::Invalid, message)),
                Verdict::Holds => {}
            }
        }
    }
    for_each_child(node, value, old, path, |node, value, old, path| {
        check(node, value, old, is_ratcheted, path, faults)
    });
}
