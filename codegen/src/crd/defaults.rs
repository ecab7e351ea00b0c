//! Nulls in defaults. A default has one for each `None`, and plain `kubectl apply` drops them all from a CRD.

use provreq_schema::internal::crd::{drop_nulls, essential_default, walk};
use serde_json::Value;

use crate::model::{Content, SchemaPart};

fn needs_a_null(schema: &Value) -> bool {
    let mut without = schema["default"].clone();
    drop_nulls(&mut without, schema, |_| false);
    without != essential_default(schema)
}

/// Where a default needs a null, this leaves it to serde, which gives the same for a field that is absent.
/// Returns a warning for each.
pub(super) fn leave_to_serde(root: &mut Value, parts: &[SchemaPart]) -> Vec<String> {
    let mut warnings = Vec::new();
    for SchemaPart { at, .. } in parts
        .iter()
        .filter(|part| matches!(part.content, Content::Defaulted))
    {
        if let Some(schema) = root.pointer_mut(&at.pointer)
            && needs_a_null(schema)
        {
            schema["default"] = Value::Null;
            warnings.push(format!(
                "the default of {} needs a null, which `kubectl apply` would drop, so the CRD leaves it to serde: \
                 clients in other languages will find the field absent",
                at.path
            ));
        }
    }
    warnings
}

/// A warning for each default that still needs a null.
pub(super) fn null_warnings(root: &mut Value) -> Vec<String> {
    let mut warnings = Vec::new();
    walk(root, "", &mut |schema, path| {
        if schema.contains_key("default") && needs_a_null(&Value::Object(schema.clone())) {
            warnings.push(format!(
                "the default of {path} has a null, which plain `kubectl apply` drops from the CRD, so that the field's own \
                 default takes its place: apply it with `--server-side`"
            ));
        }
    });
    warnings
}
