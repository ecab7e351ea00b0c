//! Patches of each type, and server-side apply.

use provreq_schema::manifest;
use serde_json::Value;

use super::{
    context::Context,
    json_patch,
    metadata::uid,
    request::Request,
    status::{self, ApiError},
    store::Store,
    strategic, write,
};
use crate::{
    fake::fields::{self, ApplyError},
    json::{items, set},
};

/// Returns the status code and the object.
pub(super) fn patch(store: &mut Store, context: &mut Context) -> Result<(u16, Value), ApiError> {
    if context.request.is_apply() {
        return apply(store, context);
    }
    patch_type(context)?;
    let live = context.live(store)?;
    let mut object = context.decode(patched(context, &live)?, 422)?;
    fields::track_update(&context.writer(), Some(&live), &mut object);
    Ok((200, write::update(store, context, &live, object)?))
}

enum PatchType {
    Json,
    Merge,
    Strategic,
}

fn patch_type(context: &Context) -> Result<PatchType, ApiError> {
    let found = match context.request.content_type() {
        "application/json-patch+json" => PatchType::Json,
        "application/merge-patch+json" => PatchType::Merge,
        "application/strategic-merge-patch+json" if context.kind.is_builtin() => {
            PatchType::Strategic
        }
        other => {
            return Err(status::failure(
                415,
                format!("patches of type {other:?} are not accepted"),
            ));
        }
    };
    if !context.request.param("force").is_empty() {
        return Err(status::invalid_field(
            "force",
            "may be given only with an apply",
        ));
    }
    Ok(found)
}

/// Applies the request's patch, of any type but an apply, to a copy of `live`.
pub(super) fn patched(context: &Context, live: &Value) -> Result<Value, ApiError> {
    let patch = context.request.json()?;
    let mut object = live.clone();
    match patch_type(context)? {
        PatchType::Json => json_patch::apply(&mut object, &patch)?,
        _ if !patch.is_object() => {
            return Err(status::failure(400, "a merge patch must be an object"));
        }
        PatchType::Merge => ::json_patch::merge(&mut object, &patch),
        PatchType::Strategic => {
            object = strategic::merge(&context.kind.version().schema, live, &patch)?;
        }
    }
    Ok(object)
}

fn require_field_manager(request: &Request) -> Result<(), ApiError> {
    if request.param("fieldManager").is_empty() {
        return Err(status::invalid_field(
            "fieldManager",
            "is required for an apply",
        ));
    }
    Ok(())
}

pub(super) fn applied_object(request: &Request) -> Result<Value, ApiError> {
    require_field_manager(request)?;
    let documents = manifest::read("body", &request.body)
        .map_err(|error| status::failure(400, error.to_string()))?;
    Ok(documents
        .into_iter()
        .next()
        .map(manifest::RawDocument::into_value)
        .unwrap_or_default())
}

pub(super) fn merge_applied(
    context: &Context,
    live: Option<&Value>,
    applied: &Value,
) -> Result<Value, ApiError> {
    let merged = fields::apply(
        &context.writer(),
        live,
        applied,
        context.request.param("force") == "true",
    );
    merged.map_err(|error| match error {
        ApplyError::SchemaMismatch(problem) => schema_mismatch(problem),
        ApplyError::Conversion(problem) => status::unclassified(problem),
        ApplyError::Conflicts(causes) => {
            let list: Vec<_> = causes
                .iter()
                .map(|cause| format!("{}: {}", cause.message, cause.field))
                .collect();
            status::with_causes(
                status::failure(409, format!("Apply failed: {}", list.join("; "))),
                causes,
            )
        }
    })
}

fn schema_mismatch(problem: String) -> ApiError {
    status::unclassified(format!(
        "the applied object does not fit the schema: {problem}"
    ))
}

fn apply(store: &mut Store, context: &mut Context) -> Result<(u16, Value), ApiError> {
    let request = context.request;
    let kind = context.kind.clone();
    require_field_manager(request)?;
    let live = match context.live(store) {
        Ok(live) => Some(live),
        // An apply creates a missing object, unless it goes to the status.
        Err(error) if error.code == 404 && !request.is_status() => None,
        Err(error) => return Err(error),
    };
    let applied = applied_object(request)?;
    if applied["apiVersion"] != *kind.version().api_version || applied["kind"] != *kind.spec.kind {
        return Err(status::failure(
            400,
            "the body's apiVersion and kind must be those of the URL",
        ));
    } else if !items(&applied["metadata"]["managedFields"]).is_empty() {
        return Err(status::failure(400, "metadata.managedFields must be nil"));
    }

    let unknown = kind.prune(&mut applied.clone()).map_err(schema_mismatch)?;
    if let Some(path) = unknown.first() {
        return Err(schema_mismatch(format!(
            ".{path}: field not declared in schema"
        )));
    }
    let merged = merge_applied(context, live.as_ref(), &applied)?;
    // The server does not tidy the result of an apply as it does a body. So a null in it fails validation,
    // and empty metadata is stored, to be dropped on reading.
    let mut object = context.decode(merged.clone(), 400)?;
    if !kind.is_builtin() {
        refuse_nulls(context, &merged, &object)?;
    }
    if !request.is_status() {
        for (name, value) in merged["metadata"].as_object().into_iter().flatten() {
            if name != "namespace" && object["metadata"].get(name).is_none() {
                context.empty_metadata.insert(name.clone(), value.clone());
            }
        }
    }
    match live {
        Some(live) => Ok((200, write::update(store, context, &live, object)?)),
        None if !uid(&object).is_empty() => Err(status::conflict(
            &kind.spec,
            context.name(),
            "no object has that uid",
        )),
        None => {
            set(&mut object["metadata"], "resourceVersion", Value::Null);
            Ok((201, write::insert(store, context, object)?))
        }
    }
}

/// Fails if decoding dropped a null from a field that this request writes.
fn refuse_nulls(context: &Context, merged: &Value, decoded: &Value) -> Result<(), ApiError> {
    for (name, value) in merged.as_object().into_iter().flatten() {
        let is_status = context.kind.version().has_status && name == "status";
        if name == "metadata" || is_status != context.request.is_status() {
            continue;
        }
        if let Some(path) = pruned_null(value, decoded.get(name)) {
            return Err(status::invalid_field(
                &format!("{name}{path}"),
                "must not be null",
            ));
        }
    }
    Ok(())
}

/// The path to a null in `raw` that normalizing removed.
fn pruned_null(raw: &Value, normalized: Option<&Value>) -> Option<String> {
    match (raw, normalized) {
        (Value::Null, None) => Some(String::new()),
        (Value::Object(map), Some(kept)) => map
            .iter()
            .find_map(|(name, raw)| Some(format!(".{name}{}", pruned_null(raw, kept.get(name))?))),
        (Value::Array(list), Some(kept)) => list
            .iter()
            .enumerate()
            .find_map(|(at, raw)| Some(format!("[{at}]{}", pruned_null(raw, kept.get(at))?))),
        _ => None,
    }
}
