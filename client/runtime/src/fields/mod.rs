//! The separately owned parts of an object, as server-side apply sees them.

#![cfg_attr(
    not(feature = "fake"),
    expect(dead_code, reason = "a migration needs only a part")
)]

pub(crate) mod merge;
pub(crate) mod set;
mod shape;

use serde_json::Value;
use set::{FieldSet, Path};
pub(crate) use shape::Shape;

/// The fields of one version, by their paths in another. `whole` and the first shape are of the former. As on the server,
/// `convert` gets only a part of the object.
pub(crate) fn translate(
    fields: &FieldSet,
    whole: &Value,
    [from, to]: [Shape; 2],
    convert: impl FnOnce(&Value) -> Result<Value, String>,
) -> Result<FieldSet, String> {
    let mut part = merge::keep(from, whole, fields, &mut Path::new());
    for field in ["apiVersion", "kind"] {
        part[field] = whole[field].clone();
    }
    part["metadata"]["name"] = whole["metadata"]["name"].clone();
    let mut translated = FieldSet::new();
    merge::claimed(to, &convert(&part)?, &mut Path::new(), &mut translated);
    translated.retain(is_ownable);
    Ok(translated)
}

/// What identifies an object, or is the server's, has no manager.
pub(crate) fn is_ownable(path: &Path) -> bool {
    const METADATA: [&str; 5] = [
        "f:annotations",
        "f:finalizers",
        "f:generateName",
        "f:labels",
        "f:ownerReferences",
    ];
    match path.as_slice() {
        [] => false,
        [first, rest @ ..] if first == "f:metadata" => rest
            .first()
            .is_some_and(|field| METADATA.contains(&field.as_str())),
        [first, ..] => first != "f:apiVersion" && first != "f:kind",
    }
}

/// The items of a list, or none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The text of a string, or none for anything else.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
