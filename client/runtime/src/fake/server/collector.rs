//! The garbage collector. Unlike the real one, it has finished by the time a call returns.

use serde_json::Value;

use super::{
    Store,
    delete::{self, FOREGROUND, ORPHAN, Propagation},
    kind_version::Key,
    metadata::{finalizers, is_deleting, is_removable, owners, uid},
};
use crate::fake::{items, set, text};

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
    let mut gone = Vec::new();
    let mut is_awaited = false;
    // An owner of a kind that the fake does not hold is taken to exist.
    for reference in owners(object).iter().filter(|owner| {
        store
            .by_type(&owner["apiVersion"], &owner["kind"])
            .is_some()
    }) {
        let owner = store
            .keys_by_uid
            .get(text(&reference["uid"]))
            .and_then(|key| store.get(key));
        let owner = owner.filter(|owner| {
            owner["metadata"]
                .get("namespace")
                .is_none_or(|own| own == namespace)
        });
        let is_waiting =
            owner.is_some_and(|owner| is_deleting(owner) && has_finalizer(owner, FOREGROUND));
        is_awaited |= is_waiting;
        let is_absent = owner.is_none() && !store.presumed_owners.contains(text(&reference["uid"]));
        if is_absent || is_waiting {
            gone.push(reference);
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
        let passes_it_on = is_awaited && store.dependents.contains_key(uid(object));
        delete::remove(
            store,
            key,
            passes_it_on.then_some(Propagation::Foreground),
            None,
        );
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
    set(
        &mut object["metadata"],
        list,
        Some(kept).filter(|kept| !kept.is_empty()).into(),
    );
    let remains = !is_removable(&object);
    store.commit(key, remains.then_some(object));
}
