//! CEL rules. kube-cel evaluates them one node at a time; pairing and ratcheting are done here.

use kube_cel::{CompiledSchema, ErrorKind, ValidationError};
use serde_json::Value;

use super::{
    Fault, FaultKind,
    check::for_each_child,
    compare::{align, is_unchanged},
    fault::Path,
    schema::{Node, Type},
};

/// The rules of one node.
pub(super) struct Rules(CompiledSchema);

impl Rules {
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let mut compiled = kube_cel::compile_schema(schema);
        for rule in &compiled.validations {
            if rule.as_ref().map_err(ToString::to_string)?.rule.optional_old_self == Some(true) {
                return Err("optionalOldSelf is not supported".into());
            }
        }
        drop_nested_rules(&mut compiled);
        Ok(Self(compiled))
    }

    /// Whether `rule`, or with `None` every rule, compares with the old value.
    fn is_transition(&self, rule: Option<&str>) -> bool {
        let mut rules =
            self.0.validations.iter().flatten().filter(|found| rule.is_none_or(|r| found.rule.rule == r));
        rules.all(|found| found.is_transition_rule)
    }
}

/// The nested schemas stay, since they tell kube-cel the types of the values.
fn drop_nested_rules(schema: &mut CompiledSchema) {
    let elements = schema.items.iter_mut().chain(&mut schema.additional_properties).map(AsMut::as_mut);
    for child in schema.properties.values_mut().chain(elements) {
        child.validations.clear();
        drop_nested_rules(child);
    }
}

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
    if let Some(rules) =
        node.rules.as_ref().filter(|rules| !value.is_null() && (old.is_some() || !rules.is_transition(None)))
    {
        // Ratcheting can let a value of the wrong type get this far, and the server cannot evaluate it.
        if node.type_.zip(Type::of(value)).is_some_and(|(expected, found)| !expected.admits(found)) {
            return faults.push(
                path.fault(FaultKind::Invalid, "has the wrong type, so its rules cannot be evaluated"),
            );
        }
        let mut old = old.cloned();
        old.iter_mut().for_each(|old| align(node, value, old));
        let errors = kube_cel::validate_compiled(&rules.0, value, old.as_ref()).err().into_iter().flatten();
        let counts = |error: &ValidationError| !is_settled || rules.is_transition(Some(&error.rule));
        faults.extend(errors.filter(counts).map(|error| fault(&error, path)));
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
