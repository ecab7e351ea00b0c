//! JSON patch as the server does it, which is looser than RFC 6902.

use serde_json::{Value, json};

use super::{ApiError, status};

pub(super) fn apply(object: &mut Value, patch: &Value) -> Result<(), ApiError> {
    let operations = patch
        .as_array()
        .filter(|operations| operations.iter().all(Value::is_object));
    for operation in operations
        .ok_or_else(|| status::failure(400, "a JSON patch must be a list of operations"))?
    {
        let Some(operation) = to_rfc_6902(object, operation.clone()) else {
            continue;
        };
        let refuse = |error: &dyn std::error::Error| {
            status::failure(422, format!("cannot apply {operation}: {error}"))
        };
        let operations =
            [serde_json::from_value(operation.clone()).map_err(|error| refuse(&error))?];
        ::json_patch::patch(object, &operations).map_err(|error| refuse(&error))?;
    }
    Ok(())
}

/// What the standard calls the operation that the server would carry out. `None` for a test that passes.
fn to_rfc_6902(object: &Value, mut operation: Value) -> Option<Value> {
    let path = operation["path"].as_str().unwrap_or_default().to_owned();
    let Some((parent_path, last)) = path.rsplit_once('/') else {
        return Some(operation);
    };
    let parent = object.pointer(parent_path).unwrap_or(&Value::Null);
    if let (Value::Array(items), Some(from_end)) = (
        parent,
        last.strip_prefix('-')
            .and_then(|it| it.parse::<usize>().ok()),
    ) {
        let index = (items.len() + usize::from(operation["op"] == "add")).checked_sub(from_end);
        operation["path"] = index
            .map_or(path.clone(), |index| format!("{parent_path}/{index}"))
            .into();
    }
    // An absent member counts as null.
    if parent.is_object() && object.pointer(&path).is_none() {
        if operation["op"] == "test" && operation["value"].is_null() {
            return None;
        } else if operation["op"] == "replace" {
            operation["op"] = json!("add");
        }
    }
    Some(operation)
}
