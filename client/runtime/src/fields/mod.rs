//! The separately owned parts of an object, as server-side apply sees them.

#![cfg_attr(not(feature = "fake"), expect(dead_code, reason = "a migration needs only a part"))]

pub(crate) mod merge;
pub(crate) mod set;
mod shape;

use serde_json::Value;
pub(crate) use shape::Shape;

/// The items of a list, or none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The text of a string, or none for anything else.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
