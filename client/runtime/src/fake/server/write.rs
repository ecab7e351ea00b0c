//! Creating and updating.

use provreq_schema::validation::Faults;
use serde_json::{Value, json};

use super::{
    builtin::Generation,
    context::Context,
    definitions,
    kind_version::{Key, KindVersion},
    kinds::KindSpec,
    metadata::{bump_generation, finalizers, init_metadata, is_deleting, is_removable, uid},
    status::{self, ApiError},
    store::{CRDS, Store},
    validation,
};
use crate::{
    fake::fields,
    json::{set, text},
};

pub(super) fn create(store: &mut Store, context: &mut Context) -> Result<Value, ApiError> {
    let mut object = context.decode(context.request.json()?, 400)?;
    fields::track_update(&context.writer(), None, &mut object);
    insert(store, context, object)
}

/// Returns the status code and the object.
pub(super) fn replace(store: &mut Store, context: &mut Context) -> Result<(u16, Value), ApiError> {
    let mut object = context.decode(context.request.json()?, 400)?;
    let may_create = context.kind.spec.strategy.put.creates && !context.request.is_status();
    let live = match context.live(store) {
        Err(error) if error.code == 404 && may_create => None,
        live => Some(live?),
    };
    if !uid(&object).is_empty() && Some(uid(&object)) != live.as_ref().map(uid) {
        return Err(status::conflict(
            &context.kind.spec,
            context.name(),
            "the uid precondition failed",
        ));
    }
    fields::track_update(&context.writer(), live.as_ref(), &mut object);
    let Some(live) = live else {
        set(&mut object["metadata"], "resourceVersion", Value::Null);
        return Ok((201, insert(store, context, object)?));
    };
    Ok((200, update(store, context, &live, object)?))
}

/// Stores a new, decoded object.
pub(super) fn insert(
    store: &mut Store,
    context: &Context,
    object: Value,
) -> Result<Value, ApiError> {
    let kind = &context.kind;
    let mut object = admit(kind, object)?;
    if kind.is_builtin() {
        (kind.spec.strategy.prepare)(&mut object);
        validation::check_metadata(&kind.spec, &object)?;
    }
    if !text(&object["metadata"]["resourceVersion"]).is_empty() && !context.request.is_dry_run() {
        return Err(status::unclassified(
            "resourceVersion should not be set on objects to be created",
        ));
    }
    let key = free_key(store, kind, &object)?;
    save(store, context, &key, object)
}

/// Stores an object unless it is unchanged or this is a dry run, and gives it as it is read back.
fn save(
    store: &mut Store,
    context: &Context,
    key: &Key,
    mut object: Value,
) -> Result<Value, ApiError> {
    let defined = if key.kind == CRDS {
        Some(definitions::establish(store, &mut object)?)
    } else {
        None
    };
    let stored = context.to_stored(object)?;
    if context.request.is_dry_run() {
        return context.kind.to_response(&stored);
    }
    if store.get(key).is_none_or(|old| {
        without_managed_fields_times(old) != without_managed_fields_times(&stored)
    }) {
        store.commit(key, Some(stored));
    }
    if let Some(spec) = defined {
        store.register(spec);
    }
    context
        .kind
        .to_response(store.get(key).map_or(&Value::Null, AsRef::as_ref))
}

/// Replaces `live` with a decoded object.
pub(super) fn update(
    store: &mut Store,
    context: &Context,
    live: &Value,
    mut object: Value,
) -> Result<Value, ApiError> {
    let kind = &context.kind;
    let name = context.name();
    check_resource_version(context, live, &object)?;
    let managed_fields = object["metadata"]["managedFields"].clone();
    object = match (&kind.version().validator, context.request.is_status()) {
        (Some(validator), true) => validated(kind, name, validator.update_status(object, live))?,
        (Some(validator), false) => validated(kind, name, validator.update(object, live))?,
        (None, _) if ![uid(live), ""].contains(&uid(&object)) => {
            return Err(status::invalid_field("metadata.uid", "cannot be changed"));
        }
        (None, true) => with_status(live.clone(), &object),
        (None, false) if kind.version().has_status => with_status(object, live),
        (None, false) => object,
    };
    if kind.is_builtin() {
        check_builtin_update(&kind.spec, &object, live)?;
    }
    let metadata = &mut object["metadata"];
    set(metadata, "managedFields", managed_fields);
    for field in [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
    ] {
        set(metadata, field, live["metadata"][field].clone());
    }
    if !context.request.is_status() && needs_new_generation(&kind.spec, &object, live) {
        bump_generation(&mut object);
    }

    let key = kind.key(context.namespace(), name);
    if !is_removable(&object) {
        return save(store, context, &key, object);
    }
    if !context.request.is_dry_run() {
        store.commit(&key, None);
    }
    Ok(context.with_empty_metadata(object))
}

fn check_resource_version(context: &Context, live: &Value, object: &Value) -> Result<(), ApiError> {
    let spec = &context.kind.spec;
    let version = text(&object["metadata"]["resourceVersion"]);
    if version.is_empty() {
        if spec.strategy.put.needs_version {
            return Err(status::invalid_field(
                "metadata.resourceVersion",
                "must be specified for an update",
            ));
        }
    } else if live["metadata"]["resourceVersion"] != version {
        return Err(status::conflict(
            spec,
            context.name(),
            "the object has been modified; read it again and retry",
        ));
    }
    Ok(())
}

fn needs_new_generation(kind: &KindSpec, new: &Value, old: &Value) -> bool {
    for object in [new, old] {
        for (field, _) in object.as_object().into_iter().flatten() {
            if field != "metadata" && new.get(field) != old.get(field) {
                return true;
            }
        }
    }
    kind.strategy.generation == Generation::SpecAndAnnotations
        && new["metadata"]["annotations"] != old["metadata"]["annotations"]
}

/// The server skips a write that would change only the times in `managedFields`, and with them their order.
fn without_managed_fields_times(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Array(entries)) = object["metadata"].get_mut("managedFields") {
        for entry in entries.iter_mut() {
            set(entry, "time", Value::Null);
        }
        entries.sort_by_cached_key(Value::to_string);
    }
    object
}

/// Validates a new object, and fills in what the server generates.
pub(super) fn admit(kind: &KindVersion, mut object: Value) -> Result<Value, ApiError> {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let prefix = text(&object["metadata"]["generateName"]);
    if text(&object["metadata"]["name"]).is_empty() && !prefix.is_empty() {
        let suffix: String = (0..5)
            .map(|_| char::from(LETTERS[fastrand::usize(..LETTERS.len())]))
            .collect();
        object["metadata"]["name"] =
            format!("{}{suffix}", &prefix[..prefix.floor_char_boundary(58)]).into();
    }
    let name = text(&object["metadata"]["name"]).to_owned();
    if kind.is_builtin() {
        kind.spec
            .strategy
            .name
            .check(&name)
            .map_err(|rule| status::invalid_field("metadata.name", &format!("{name:?} {rule}")))?;
    }
    object = match &kind.version().validator {
        Some(validator) => validated(kind, &name, validator.create(object))?,
        None if name.is_empty() => {
            return Err(status::invalid_field(
                "metadata.name",
                "name or generateName is required",
            ));
        }
        None if kind.version().has_status => with_status(object, &json!({ "status": {} })),
        None => object,
    };
    init_metadata(&mut object);
    set(
        &mut object["metadata"],
        "generation",
        if kind.spec.strategy.generation == Generation::None {
            Value::Null
        } else {
            json!(1)
        },
    );
    Ok(object)
}

fn check_builtin_update(kind: &KindSpec, new: &Value, old: &Value) -> Result<(), ApiError> {
    validation::check_metadata(kind, new)?;
    if is_deleting(old)
        && finalizers(new)
            .iter()
            .any(|finalizer| !finalizers(old).contains(finalizer))
    {
        return Err(status::invalid_field(
            "metadata.finalizers",
            "none can be added while the object is being deleted",
        ));
    }
    match (kind.strategy.changed_immutable_field)(new, old) {
        Some(field) => Err(status::invalid_field(field, "field is immutable")),
        None => Ok(()),
    }
}

pub(super) fn free_key(store: &Store, kind: &KindVersion, object: &Value) -> Result<Key, ApiError> {
    let name = text(&object["metadata"]["name"]);
    let key = kind.key(text(&object["metadata"]["namespace"]), name);
    if store.get(&key).is_some() {
        Err(status::already_exists(&kind.spec, name))
    } else {
        Ok(key)
    }
}

pub(super) fn validated(
    kind: &KindVersion,
    name: &str,
    verdict: Result<Value, Faults>,
) -> Result<Value, ApiError> {
    verdict.map_err(|faults| status::from_faults(&kind.spec, name, &faults))
}

pub(super) fn with_status(mut object: Value, from: &Value) -> Value {
    set(&mut object, "status", from["status"].clone());
    object
}
