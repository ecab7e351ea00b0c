//! JSON patch as the server does it, which is looser than RFC 6902.

use serde_json::{Value, json};

use super::status::{self, ApiError};

pub(super) fn apply(object: &mut Value, patch: &Value) -> Result<(), ApiError> {
    let operations = match patch {
        Value::Array(operations) if operations.iter().all(Value::is_object) => operations,
        _ => {
            return Err(status::failure(
                400,
                "a JSON patch must be a list of operations",
            ));
        }
    };
    for operation in operations {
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

/// Rewrites an operation into the standard one that has the server's effect. `None` is a test that passes.
fn to_rfc_6902(object: &Value, mut operation: Value) -> Option<Value> {
    let path = operation["path"].as_str().unwrap_or_default().to_owned();
    let Some((parent_path, last)) = path.rsplit_once('/') else {
        return Some(operation);
    };
    let parent = object.pointer(parent_path).unwrap_or(&Value::Null);
    // A negative index counts from the end of the list.
    if let Value::Array(items) = parent
        && let Some(digits) = last.strip_prefix('-')
        && let Ok(from_end) = digits.parse::<usize>()
    {
        let end = if operation["op"] == "add" {
            items.len() + 1
        } else {
            items.len()
        };
        if let Some(index) = end.checked_sub(from_end) {
            operation["path"] = format!("{parent_path}/{index}").into();
        }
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
