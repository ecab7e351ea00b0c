//! The scale subresource: a view of an object's replicas.

use k8s_openapi::{Resource, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::core::{Selector, subresource::Scale};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, Context, Store, kinds::ScalePaths, patch, status, write};
use crate::{
    Verb,
    fake::{fields, set, text},
};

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

    let mut change = paths
        .spec_replicas
        .rsplit('.')
        .filter(|name| !name.is_empty())
        .fold(json!(replicas), |inner, name| json!({ name: inner }));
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
    let wanted = at(&paths.spec_replicas)
        .cloned()
        .or(context.kind.is_builtin().then(|| 1.into()));
    let wanted = wanted.ok_or_else(|| {
        status::failure(500, format!("the object has no {}", paths.spec_replicas))
    })?;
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
        Some(wanted).filter(|wanted| *wanted != 0).into(),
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
    let labels = selector
        .as_object()
        .filter(|members| members.values().all(Value::is_string));
    let selector = match labels {
        _ if selector.is_string() => return Some(text(selector).into()),
        Some(labels) => json!({ "matchLabels": labels }),
        None => selector.clone(),
    };
    Some(
        Selector::try_from(LabelSelector::deserialize(selector).ok()?)
            .ok()?
            .to_string(),
    )
}
