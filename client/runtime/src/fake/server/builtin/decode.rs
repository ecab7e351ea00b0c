//! What decoding into Go's types does to an object.

use serde_json::{Value, json};

use super::strategies::Strategy;
use crate::json::{items, set};

/// Makes an object as it is after passing through Go's types.
pub(in crate::fake::server) fn decode(strategy: &Strategy, object: &mut Value) {
    if !strategy.is_free_form {
        drop_empty(object);
    }
    for field in ["annotations", "labels"] {
        if let Some(metadata) = object
            .get_mut("metadata")
            .filter(|metadata| metadata[field] == json!({}))
        {
            set(metadata, field, Value::Null);
        }
    }
    (strategy.fill_defaults)(object);
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                drop_empty(item);
            }
        }
        Value::Object(members) => members.retain(|_, member| {
            drop_empty(member);
            !member.is_null() && (!member.is_array() || !items(member).is_empty())
        }),
        _ => {}
    }
}
