//! Reading and initializing an object's metadata.

use serde_json::{Value, json};

use crate::{
    fake::clock,
    json::{items, set, text},
};

pub(super) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(super) fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

pub(super) fn blocked_owners(object: &Value) -> impl Iterator<Item = &str> {
    owners(object)
        .iter()
        .filter(|owner| owner["blockOwnerDeletion"] == true)
        .map(|owner| text(&owner["uid"]))
}

/// Whether the object has been deleted, and neither a finalizer nor a grace period keeps it.
pub(super) fn is_removable(object: &Value) -> bool {
    let has_grace = object["metadata"]["deletionGracePeriodSeconds"].as_i64() > Some(0);
    is_deleting(object) && finalizers(object).is_empty() && !has_grace
}

pub(super) fn finalizers(object: &Value) -> &[Value] {
    items(&object["metadata"]["finalizers"])
}

pub(super) fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(super) fn bump_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"]["generation"].as_i64() {
        object["metadata"]["generation"] = generation.saturating_add(1).into();
    }
}

/// Gives an object the identity of a new one.
pub(super) fn init_metadata(object: &mut Value) {
    let hex = |digits: usize| {
        std::iter::repeat_with(|| fastrand::digit(16))
            .take(digits)
            .collect::<String>()
    };
    let metadata = &mut object["metadata"];
    set(metadata, "uid", [8, 4, 4, 4, 12].map(hex).join("-").into());
    set(metadata, "creationTimestamp", json!(clock::now()));
    for field in [
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "selfLink",
    ] {
        set(metadata, field, Value::Null);
    }
}
