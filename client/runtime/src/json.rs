//! Reading JSON values whose fields may be absent.

use serde_json::Value;

/// The items of an array. Any other value has no items.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The text of a string. Any other value gives the empty string.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Sets a member of an object, or removes it if the value is `null`.
#[cfg(feature = "fake")]
pub(crate) fn set(object: &mut Value, name: &str, value: Value) {
    let Some(map) = object.as_object_mut() else {
        return;
    };
    if value.is_null() {
        map.remove(name);
    } else {
        map.insert(name.into(), value);
    }
}

/// Sets a member of an object to a list, or removes it if the list is empty, like Go's `omitempty`.
#[cfg(feature = "fake")]
pub(crate) fn set_list(object: &mut Value, name: &str, list: Vec<Value>) {
    let value = if list.is_empty() {
        Value::Null
    } else {
        list.into()
    };
    set(object, name, value);
}
