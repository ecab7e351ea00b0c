//! The scale subresource: a view of an object's replicas.

use k8s_openapi::{Resource, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::core::{Selector, subresource::Scale};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    context::Context,
    kinds::ScalePaths,
    patch,
    status::{self, ApiError},
    store::Store,
    write,
};
use crate::{Verb, fake::fields, json::set};

pub(super) fn handle(store: &mut Store, context: &mut Context) -> Result<Value, ApiError> {
    let kind = context.kind.clone();
    let paths = kind
        .version()
        .scale
        .as_ref()
        .ok_or_else(status::no_such_path)?;
    let live = context.live(store)?;
    let request = context.request;
    let scale = match request.call.verb {
        Verb::Get => return view(context, paths, &live),
        Verb::Patch if request.is_apply() => patch::applied_object(request)?,
        Verb::Patch => patch::patched(context, &view(context, paths, &live).unwrap_or(json!({})))?,
        _ => request.json()?,
    };
    let replicas = scale["spec"].get("replicas").map_or(Some(0), Value::as_u64);
    let replicas = replicas
        .ok_or_else(|| status::invalid_field("spec.replicas", "must be a count of replicas"))?;

    // Nest the count under its path, from the inside out.
    let mut change = json!(replicas);
    for name in paths
        .spec_replicas
        .rsplit('.')
        .filter(|name| !name.is_empty())
    {
        change = json!({ name: change });
    }
    change["metadata"] = json!({ "name": context.name() });
    if let Some(version) = scale["metadata"]
        .get("resourceVersion")
        .filter(|version| *version != "")
    {
        change["metadata"]["resourceVersion"] = version.clone();
    }
    let mut object = live.clone();
    if request.is_apply() {
        object = patch::merge_applied(context, Some(&live), &change)?;
    } else {
        json_patch::merge(&mut object, &change);
        fields::track_update(&context.writer(), Some(&live), &mut object);
    }
    view(
        context,
        paths,
        &write::update(store, context, &live, object)?,
    )
}

fn view(context: &Context, paths: &ScalePaths, object: &Value) -> Result<Value, ApiError> {
    let at = |path: &str| object.pointer(&path.replace('.', "/"));
    let replicas = match at(&paths.spec_replicas) {
        Some(replicas) => replicas.clone(),
        None if context.kind.is_builtin() => json!(1),
        None => {
            let message = format!("the object has no {}", paths.spec_replicas);
            return Err(status::failure(500, message));
        }
    };
    let mut scale = json!({
        "apiVersion": Scale::API_VERSION,
        "kind": Scale::KIND,
        "metadata": {},
        "spec": {},
        "status": { "replicas": at(&paths.status_replicas).unwrap_or(&json!(0)) },
    });
    for field in [
        "name",
        "namespace",
        "uid",
        "resourceVersion",
        "creationTimestamp",
    ] {
        set(
            &mut scale["metadata"],
            field,
            object["metadata"][field].clone(),
        );
    }
    set(
        &mut scale["spec"],
        "replicas",
        if replicas == 0 { Value::Null } else { replicas },
    );
    let selector = paths
        .selector
        .as_deref()
        .and_then(at)
        .and_then(selector_text);
    set(&mut scale["status"], "selector", selector.into());
    Ok(scale)
}

/// A CRD has the text itself, a ReplicationController a map of labels, and any other kind a label selector.
fn selector_text(selector: &Value) -> Option<String> {
    let label_selector = match selector {
        Value::String(text) => return Some(text.clone()),
        Value::Object(labels) if labels.values().all(Value::is_string) => {
            json!({ "matchLabels": labels })
        }
        other => other.clone(),
    };
    let label_selector = LabelSelector::deserialize(label_selector).ok()?;
    Some(Selector::try_from(label_selector).ok()?.to_string())
}
