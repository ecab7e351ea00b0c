//! Nulls in the defaults of a schema.

use serde_json::Value;

use super::json::items;

/// Removes each optional field that is null from a default, unless `keeps` is true for the field's schema.
pub fn drop_nulls(default: &mut Value, schema: &Value, keeps: fn(&Value) -> bool) {
    match default {
        Value::Array(items) => {
            for item in items {
                drop_nulls(item, &schema["items"], keeps);
            }
        }
        Value::Object(members) => members.retain(|name, member| {
            let property = schema["properties"].get(name);
            drop_nulls(
                member,
                property.unwrap_or(&schema["additionalProperties"]),
                keeps,
            );
            let is_required = items(&schema["required"])
                .iter()
                .any(|required| required == name);
            !member.is_null() || property.is_none_or(keeps) || is_required
        }),
        _ => {}
    }
}

/// The default with only the nulls that have an effect: those that stop a field's own default from applying.
pub fn essential_default(schema: &Value) -> Value {
    let mut default = schema["default"].clone();
    drop_nulls(&mut default, schema, |field| !field["default"].is_null());
    default
}
