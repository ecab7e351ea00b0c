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

/// Translates field paths from the version with the shape `from` to the one with the shape `to`.
///
/// `whole` is the object in the first version. As on the server, `convert` gets only the part of it that `fields` names.
pub(crate) fn translate(
    fields: &FieldSet,
    whole: &Value,
    from: Shape,
    to: Shape,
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

/// Whether a manager can own the field. Those that identify an object, or that the server sets, have no manager.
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
