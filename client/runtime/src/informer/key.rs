//! The keys of cached objects.

use std::sync::Arc;

use crate::Object;

/// `namespace/name`, so that a namespace is a range.
pub(super) type Key = Arc<str>;

pub(super) fn key(namespace: &str, name: &str) -> Key {
    [namespace, name].join("/").into()
}

pub(super) fn key_of<K: Object>(object: &K) -> Key {
    let meta = object.meta();
    key(
        meta.namespace.as_deref().unwrap_or_default(),
        meta.name.as_deref().unwrap_or_default(),
    )
}
