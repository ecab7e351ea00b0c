//! Creating and updating.

use provreq_schema::validation::{FaultKind, Faults};
use serde_json::{Value, json};

use super::{
    ApiError, Context,
    builtin::{self, Generation},
    definitions,
    kind_version::{Key, KindVersion},
    kinds::KindSpec,
    metadata::{
        bump_generation, finalizers, init_metadata, is_deleting, is_removable, owners, uid,
    },
    status,
    store::{CRDS, Store},
};
use crate::fake::{
    fields::{self, Writer},
    set, text,
};

pub(super) fn create(store: &mut Store, context: &mut Context) -> Result<Value, ApiError> {
    let mut object = context.decode(context.request.json()?, 400)?;
    fields::track_update(&context.writer(), None, &mut object);
    insert(store, context, object)
}

/// The status code and the object.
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
        builtin::check_metadata(&kind.spec, &object)?;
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
    let defined = (key.kind == CRDS)
        .then(|| definitions::establish(store, &mut object))
        .transpose()?;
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
    match text(&object["metadata"]["resourceVersion"]) {
        "" if !kind.spec.strategy.put.needs_version => {}
        "" => {
            return Err(status::invalid_field(
                "metadata.resourceVersion",
                "must be specified for an update",
            ));
        }
        version if live["metadata"]["resourceVersion"] == version => {}
        _ => {
            return Err(status::conflict(
                &kind.spec,
                name,
                "the object has been modified; read it again and retry",
            ));
        }
    }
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
    let mut fields = object
        .as_object()
        .into_iter()
        .chain(live.as_object())
        .flatten()
        .map(|(name, _)| name);
    let is_changed = fields
        .any(|field| field != "metadata" && object.get(field) != live.get(field))
        || (kind.spec.strategy.generation == Generation::SpecAndAnnotations
            && object["metadata"]["annotations"] != live["metadata"]["annotations"]);
    if is_changed && !context.request.is_status() {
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

/// A write that would change only the times in `managedFields`, and with them their order, is no write.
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

/// Adds an object as it is, status included.
pub(in crate::fake) fn seed(store: &mut Store, given: Value) -> Result<(), ApiError> {
    let kind = store
        .by_type(&given["apiVersion"], &given["kind"])
        .ok_or_else(|| {
            let api_version = text(&given["apiVersion"]);
            let kind = text(&given["kind"]);
            status::unsupported(format!(
                "{api_version} {kind} until `add_builtin` or `add_crd` has registered it"
            ))
        })?;
    if kind.id == CRDS {
        let crd = serde_json::from_value(given)
            .map_err(|error| status::failure(400, error.to_string()))?;
        return definitions::add(store, &crd);
    }
    kind.check_convertible()?;
    let mut object = given.clone();
    if kind.spec.is_namespaced && text(&given["metadata"]["namespace"]).is_empty() {
        set(&mut object["metadata"], "namespace", "default".into());
    }
    if kind.is_builtin() {
        if let Some(unknown) = kind
            .prune(&mut object)
            .map_err(|problem| status::failure(400, problem))?
            .first()
        {
            return Err(status::failure(400, format!("unknown field {unknown:?}")));
        }
        builtin::decode(&kind.spec.strategy, &mut object);
        builtin::check_metadata(&kind.spec, &object)?;
    }
    object = admit(&kind, object)?;
    if kind.version().has_status && !given["status"].is_null() {
        let with_status = with_status(object.clone(), &given);
        object = match &kind.version().validator {
            Some(validator) => validated(
                &kind,
                text(&given["metadata"]["name"]),
                validator.update_status(with_status, &object),
            )?,
            None => with_status,
        };
    }
    for field in [
        "uid",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
    ] {
        if !given["metadata"][field].is_null() {
            object["metadata"][field] = given["metadata"][field].clone();
        }
    }
    let key = free_key(store, &kind, &object)?;
    // Its owners may be seeded next, or be left out of the test.
    store.presumed_owners.extend(
        owners(&object)
            .iter()
            .map(|owner| text(&owner["uid"]).to_owned()),
    );
    store.commit(&key, Some(kind.to_stored(object)?));
    store.dirty.clear();
    Ok(())
}

/// Validates a new object, and fills in what the server generates.
fn admit(kind: &KindVersion, mut object: Value) -> Result<Value, ApiError> {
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
            .record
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
        (kind.spec.strategy.generation != Generation::None)
            .then_some(1)
            .into(),
    );
    Ok(object)
}

fn check_builtin_update(kind: &KindSpec, new: &Value, old: &Value) -> Result<(), ApiError> {
    builtin::check_metadata(kind, new)?;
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
    let changed = (kind.strategy.changed_immutable_field)(new, old);
    changed.map_or(Ok(()), |field| {
        Err(status::invalid_field(field, "field is immutable"))
    })
}

fn free_key(store: &Store, kind: &KindVersion, object: &Value) -> Result<Key, ApiError> {
    let name = text(&object["metadata"]["name"]);
    let key = kind.key(text(&object["metadata"]["namespace"]), name);
    if store.get(&key).is_some() {
        Err(status::already_exists(&kind.spec, name))
    } else {
        Ok(key)
    }
}

fn validated(
    kind: &KindVersion,
    name: &str,
    verdict: Result<Value, Faults>,
) -> Result<Value, ApiError> {
    verdict.map_err(|faults| status::from_faults(&kind.spec, name, &faults))
}

fn with_status(mut object: Value, from: &Value) -> Value {
    set(&mut object, "status", from["status"].clone());
    object
}

impl Context<'_> {
    fn to_stored(&self, object: Value) -> Result<Value, ApiError> {
        let stored = self.kind.to_stored(object)?;
        // A conversion tidies the metadata.
        Ok(if self.kind.version == self.kind.spec.storage {
            self.with_empty_metadata(stored)
        } else {
            stored
        })
    }

    fn with_empty_metadata(&self, mut object: Value) -> Value {
        if !self.kind.is_builtin()
            && let Some(metadata) = object["metadata"].as_object_mut()
        {
            metadata.extend(self.empty_metadata.clone());
        }
        object
    }

    pub(super) fn writer(&self) -> Writer<'_> {
        let version = self.kind.version();
        Writer {
            manager: self.request.manager(),
            api_version: &version.api_version,
            subresource: self.request.call.subresource.as_deref().unwrap_or_default(),
            has_status: version.has_status,
            shape: version.shape(),
            versions: &self.kind,
        }
    }

    /// Prunes and defaults an object that was sent or patched. `code` is the answer if that fails.
    pub(super) fn decode(&mut self, mut object: Value, code: u16) -> Result<Value, ApiError> {
        let kind = self.kind.clone();
        let undecodable = |problem: String| {
            status::failure(
                code,
                format!("cannot decode the {}: {problem}", kind.spec.kind),
            )
        };
        let mut unknown = kind.prune(&mut object).map_err(undecodable)?;
        for fault in kind
            .version()
            .validator
            .iter()
            .flat_map(|validator| validator.normalize(&mut object))
        {
            if fault.kind != FaultKind::UnknownField {
                return Err(undecodable(fault.to_string()));
            }
            unknown.push(fault.path);
        }
        for text in unknown.iter().map(|path| format!("unknown field {path:?}")) {
            match self.request.param("fieldValidation") {
                "Strict" => return Err(undecodable(text)),
                "Ignore" => {}
                _ => self.warnings.push(text),
            }
        }
        if kind.is_builtin() {
            builtin::decode(&kind.spec.strategy, &mut object);
        }
        self.locate(object)
    }

    /// Checks that the object is the one that the URL names, and fills in its namespace.
    pub(super) fn locate(&self, mut object: Value) -> Result<Value, ApiError> {
        let metadata = object
            .get_mut("metadata")
            .filter(|metadata| metadata.is_object());
        let Some(metadata) = metadata else {
            return Err(status::invalid_field(
                "metadata.name",
                "name or generateName is required",
            ));
        };
        let namespace = text(&metadata["namespace"]);
        if self.kind.spec.is_namespaced && !namespace.is_empty() && namespace != self.namespace() {
            return Err(status::failure(
                400,
                "the namespace of the object does not match the namespace of the request",
            ));
        } else if text(&metadata["name"]) != self.name() {
            return Err(status::failure(
                400,
                "the name of the object does not match the name in the URL",
            ));
        }
        set(
            metadata,
            "namespace",
            self.request.call.namespace.clone().into(),
        );
        object["apiVersion"] = self.kind.version().api_version.as_str().into();
        object["kind"] = self.kind.spec.kind.as_str().into();
        Ok(object)
    }
}
