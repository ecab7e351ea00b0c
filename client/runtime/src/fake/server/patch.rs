//! Merge patch, JSON patch and server-side apply.

use provreq_schema::manifest;
use serde_json::Value;

use super::{Context, Refusal, Store, status, store::uid, write};
use crate::fake::{
    fields::{self, ApplyError},
    items, set,
};

/// The status code and the object.
pub(super) fn patch(store: &mut Store, context: &mut Context) -> Result<(u16, Value), Refusal> {
    let request = context.request;
    let is_builtin = context.kind.is_builtin();
    let is_json_patch = match request.content_type() {
        "application/apply-patch+yaml" => return apply(store, context),
        "application/json-patch+json" => true,
        "application/merge-patch+json" => false,
        // Without lists or directives it means the same as a merge patch.
        "application/strategic-merge-patch+json" if is_builtin && !needs_patch_strategy(&request.json()?) => {
            false
        }
        "application/strategic-merge-patch+json" if is_builtin => {
            return Err(status::unsupported("strategic merge patches with lists or directives"));
        }
        other => return Err(status::failure(415, format!("patches of type {other:?} are not accepted"))),
    };
    if !request.option("force").is_empty() {
        return Err(status::invalid_field("force", "may be given only with an apply"));
    }
    let live = context.live(store)?;
    let patch = request.json()?;
    let mut object = live.clone();
    if is_json_patch {
        let operations: json_patch::Patch =
            serde_json::from_value(patch).map_err(|e| status::failure(400, e.to_string()))?;
        json_patch::patch(&mut object, &operations)
            .map_err(|error| status::failure(422, error.to_string()))?;
    } else if patch.is_object() {
        json_patch::merge(&mut object, &patch);
    } else {
        return Err(status::failure(400, "a merge patch must be an object"));
    }
    let mut object = context.decode(object, 422)?;
    fields::track_update(&context.writer(), Some(&live), &mut object);
    Ok((200, write::update(store, context, &live, object)?))
}

fn apply(store: &mut Store, context: &mut Context) -> Result<(u16, Value), Refusal> {
    let request = context.request;
    let kind = context.kind.clone();
    if request.option("fieldManager").is_empty() {
        return Err(status::invalid_field("fieldManager", "is required for an apply"));
    }
    let live = match context.live(store) {
        Err(missing) if request.is_status() => return Err(missing),
        live => live.ok(),
    };
    let documents =
        manifest::read("body", &request.body).map_err(|error| status::failure(400, error.to_string()))?;
    let applied = documents.into_iter().next().map(manifest::RawDocument::into_value).unwrap_or_default();
    let mut outside_metadata =
        applied.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata");
    if applied["apiVersion"] != *kind.version().api_version || applied["kind"] != *kind.spec.kind {
        return Err(status::failure(400, "the body's apiVersion and kind must be those of the URL"));
    } else if !items(&applied["metadata"]["managedFields"]).is_empty() {
        return Err(status::failure(400, "metadata.managedFields must be nil"));
    } else if kind.is_builtin() && outside_metadata.any(|(_, value)| needs_patch_strategy(value)) {
        return Err(status::unsupported(
            "applying lists of built-in kinds, whose merge keys it does not know",
        ));
    }

    let merged = fields::apply(&context.writer(), live.as_ref(), &applied, request.option("force") == "true");
    let merged = merged.map_err(|error| match error {
        ApplyError::Misfit(problem) => {
            status::unclassified(format!("the applied object does not fit the schema: {problem}"))
        }
        ApplyError::Conflicts(causes) => {
            let list: Vec<_> =
                causes.iter().map(|cause| format!("{}: {}", cause.message, cause.field)).collect();
            status::with_causes(status::failure(409, format!("Apply failed: {}", list.join("; "))), causes)
        }
    })?;
    // The server does not tidy the result of an apply as it does a body. So a null in it fails validation,
    // and empty metadata is stored, to be dropped on reading.
    let mut object = context.decode(merged.clone(), 400)?;
    let is_written = |name: &str| {
        name != "metadata" && (kind.version().has_status && name == "status") == request.is_status()
    };
    let mut written = merged.as_object().into_iter().flatten().filter(|(name, _)| is_written(name));
    if let Some(field) =
        written.find_map(|(name, value)| Some(format!("{name}{}", pruned_null(value, object.get(name))?)))
    {
        return Err(status::invalid_field(&field, "must not be null"));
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
        None if !uid(&object).is_empty() => {
            Err(status::conflict(&kind.spec, context.name(), "no object has that uid"))
        }
        None => {
            set(&mut object["metadata"], "resourceVersion", Value::Null);
            Ok((201, write::insert(store, context, object)?))
        }
    }
}

/// The path to a null in `raw` that normalizing removed.
fn pruned_null(raw: &Value, normalized: Option<&Value>) -> Option<String> {
    match (raw, normalized) {
        (Value::Null, None) => Some(String::new()),
        (Value::Object(map), Some(kept)) => {
            map.iter().find_map(|(name, raw)| Some(format!(".{name}{}", pruned_null(raw, kept.get(name))?)))
        }
        (Value::Array(list), Some(kept)) => list
            .iter()
            .enumerate()
            .find_map(|(at, raw)| Some(format!("[{at}]{}", pruned_null(raw, kept.get(at))?))),
        _ => None,
    }
}

fn needs_patch_strategy(value: &Value) -> bool {
    match value {
        Value::Object(map) => {
            map.iter().any(|(key, value)| key.starts_with('$') || needs_patch_strategy(value))
        }
        other => other.is_array(),
    }
}
