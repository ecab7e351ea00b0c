//! The garbage collector. Unlike the real one, it has finished by the time a call returns.

use serde_json::Value;

use super::{
    delete::{self, FOREGROUND, ORPHAN, Propagation},
    kind_version::Key,
    metadata::{finalizers, is_deleting, is_removable, owners, uid},
    store::Store,
};
use crate::json::{items, set_list, text};

pub(super) fn collect(store: &mut Store) {
    while let Some(key) = store.dirty.pop_front() {
        let Some(object) = store.get(&key).cloned() else {
            continue;
        };
        if is_deleting(&object) {
            finalize(store, &key, &object)
        } else {
            check_owners(store, &key, &object)
        }
    }
}

fn finalize(store: &mut Store, key: &Key, object: &Value) {
    let refers_to_it = |owner: &Value| owner["uid"] == uid(object);
    if has_finalizer(object, ORPHAN) {
        let dependents: Vec<_> = store
            .dependents
            .get(uid(object))
            .into_iter()
            .flatten()
            .cloned()
            .collect();
        for dependent in &dependents {
            drop_from(store, dependent, "ownerReferences", refers_to_it);
        }
        drop_from(store, key, "finalizers", |found| found == ORPHAN);
    } else if has_finalizer(object, FOREGROUND) && !store.blockers.contains_key(uid(object)) {
        drop_from(store, key, "finalizers", |found| found == FOREGROUND);
    }
}

fn check_owners(store: &mut Store, key: &Key, object: &Value) {
    let namespace = &object["metadata"]["namespace"];
    // The references to owners that are gone, or that wait for this object to go first.
    let mut gone = Vec::new();
    let mut has_waiting_owner = false;
    for reference in owners(object) {
        // An owner of a kind that the fake does not serve is assumed to exist.
        if store
            .by_type(&reference["apiVersion"], &reference["kind"])
            .is_none()
        {
            continue;
        }
        let owner_uid = text(&reference["uid"]);
        match find_owner(store, owner_uid, namespace) {
            Some(owner) if is_deleting(owner) && has_finalizer(owner, FOREGROUND) => {
                has_waiting_owner = true;
                gone.push(reference);
            }
            None if !store.presumed_owners.contains(owner_uid) => gone.push(reference),
            _ => {}
        }
    }
    if gone.is_empty() {
        return;
    }
    if gone.len() < owners(object).len() {
        drop_from(store, key, "ownerReferences", |reference| {
            gone.contains(&reference)
        });
    } else {
        // A foreground deletion cascades to this object's own dependents.
        let is_foreground = has_waiting_owner && store.dependents.contains_key(uid(object));
        let propagation = is_foreground.then_some(Propagation::Foreground);
        delete::remove(store, key, propagation, None);
    }
}

/// An owner has to be cluster-scoped, or in the namespace of its dependent.
fn find_owner<'a>(store: &'a Store, uid: &str, namespace: &Value) -> Option<&'a Value> {
    let owner = store.get(store.keys_by_uid.get(uid)?)?;
    match owner["metadata"].get("namespace") {
        Some(other) if other != namespace => None,
        _ => Some(owner),
    }
}

fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    finalizers(object).iter().any(|found| found == finalizer)
}

/// Removes items from a list in the object's metadata.
fn drop_from(store: &mut Store, key: &Key, list: &str, is_dropped: impl Fn(&Value) -> bool) {
    let Some(mut object) = store.get(key).map(|stored| Value::clone(stored)) else {
        return;
    };
    let kept: Vec<_> = items(&object["metadata"][list])
        .iter()
        .filter(|item| !is_dropped(item))
        .cloned()
        .collect();
    set_list(&mut object["metadata"], list, kept);
    let remains = !is_removable(&object);
    store.commit(key, remains.then_some(object));
}
