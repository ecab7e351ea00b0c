//! Which CEL rules run on which values. kube-cel takes one node at a time, so pairing and ratcheting are here.

use kube_cel::{ErrorKind, ValidationError};
use serde_json::Value;

use super::{
    Fault, FaultKind,
    check::for_each_child,
    compare::{align, is_unchanged},
    fault::Path,
    schema::{Node, Type},
};

/// `is_settled` says that an enclosing value is unchanged, which forgives all but transition rules.
pub(super) fn check(
    node: &Node,
    value: &Value,
    old: Option<&Value>,
    is_settled: bool,
    path: Path,
    faults: &mut Vec<Fault>,
) {
    let old = old.filter(|old| !old.is_null());
    let is_container = value.is_object() || value.is_array();
    let is_settled = is_settled
        || old.is_some_and(|old| (is_container || node.rules.is_some()) && is_unchanged(node, value, old));
    if let Some(rules) = &node.rules
        && !value.is_null()
        && (old.is_some() || !rules.are_all_transitions())
    {
        // Ratcheting can let a value of the wrong type get this far, and the server cannot evaluate it.
        if node.type_.zip(Type::of(value)).is_some_and(|(expected, found)| !expected.admits(found)) {
            return faults.push(
                path.fault(FaultKind::Invalid, "has the wrong type, so its rules cannot be evaluated"),
            );
        }
        let mut old = old.cloned();
        if let Some(old) = &mut old {
            align(node, value, old);
        }
        for error in rules.evaluate(value, old.as_ref()) {
            if !is_settled || rules.is_transition(&error.rule) {
                faults.push(fault(&error, path));
            }
        }
    }
    for_each_child(node, value, old, path, |node, value, old, path| {
        check(node, value, old, is_settled, path, faults)
    });
}

fn fault(error: &ValidationError, path: Path) -> Fault {
    let kind = match (&error.kind, error.reason.as_deref()) {
        (ErrorKind::ValidationFailure, Some("FieldValueForbidden")) => FaultKind::Forbidden,
        (ErrorKind::ValidationFailure, Some("FieldValueRequired")) => FaultKind::Required,
        (ErrorKind::ValidationFailure, Some("FieldValueDuplicate")) => FaultKind::Duplicate,
        (ErrorKind::ValidationFailure | ErrorKind::EvaluationError, _) => FaultKind::Invalid,
        _ => FaultKind::Unsupported,
    };
    match error.field_path.trim_start_matches('.') {
        "" => path.fault(kind, &error.message),
        field => Path::Field(&path, field).fault(kind, &error.message),
    }
}
