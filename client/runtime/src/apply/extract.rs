//! Rebuilding one manager's configuration from `managedFields`.

use kube::{Resource, ResourceExt};
use serde_json::{Map, Value, json};

use super::ApplyConfiguration;

/// Why a manager's fields cannot be extracted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExtractError {
    /// The object with this name has no `managedFields`. An empty result would give up all that the
    /// manager owns when applied.
    #[error(
        "{0:?} has no managedFields; read it from the server, or from an informer with \
         `InformerConfig::keep_managed_fields`"
    )]
    NoManagedFields(String),
    /// The manager last applied in this API version, whose fields have other paths.
    #[error("the manager last applied as {0}, which differs in shape; extract in that version")]
    OtherVersion(String),
    /// The owned fields do not fit the configuration's type.
    #[error("the owned fields do not fit the apply configuration")]
    Decode(#[from] serde_json::Error),
}

pub(super) fn extract<A: ApplyConfiguration>(
    object: &A::Resource,
    manager: &str,
    subresource: &str,
) -> Result<A, ExtractError> {
    if object.managed_fields().is_empty() {
        return Err(ExtractError::NoManagedFields(object.name_any()));
    }
    let entry = object.managed_fields().iter().find(|entry| {
        entry.manager.as_deref() == Some(manager)
            && entry.operation.as_deref() == Some("Apply")
            && entry.subresource.as_deref().unwrap_or_default() == subresource
    });
    let version = entry.and_then(|entry| entry.api_version.as_deref());
    if let Some(other) = version.filter(|version| !A::SAME_SHAPE.contains(version)) {
        return Err(ExtractError::OtherVersion(other.into()));
    }
    let fields = entry.and_then(|entry| entry.fields_v1.as_ref()).map_or(&Value::Null, |fields| &fields.0);
    let mut owned = select(&serde_json::to_value(object)?, fields, &mut Vec::new(), A::ATOMIC_MAPS);
    owned["apiVersion"] = json!(A::Resource::api_version(&()));
    owned["kind"] = json!(A::Resource::kind(&()));
    owned["metadata"]["name"] = json!(object.meta().name);
    owned["metadata"]["namespace"] = json!(object.meta().namespace);
    Ok(serde_json::from_value(owned)?)
}

/// The part of `value` that a FieldsV1 tree names.
fn select<'a>(value: &'a Value, fields: &Value, path: &mut Vec<&'a str>, atomic_maps: &[&str]) -> Value {
    let members = || fields.as_object().into_iter().flatten().filter(|(key, _)| *key != ".");
    let is_whole = members().next().is_none() && (!value.is_object() || is_atomic(path, atomic_maps));
    let mut descend = |step, child, fields| {
        path.push(step);
        let selected = select(child, fields, path, atomic_maps);
        path.pop();
        selected
    };
    match value {
        Value::Object(map) if !is_whole => map
            .iter()
            .filter_map(|(name, child)| Some((name, descend(name, child, fields.get(format!("f:{name}"))?))))
            .collect(),
        Value::Array(items) if !is_whole => {
            let parse = |key: &str| serde_json::from_str::<Value>(key.get(2..)?).ok();
            let members: Vec<_> =
                members().filter_map(|(key, f)| Some((key.starts_with("k:"), parse(key)?, f))).collect();
            let owned = items.iter().filter_map(|item| {
                let (has_key, key, fields) =
                    members.iter().find(|(has_key, key, _)| match key.as_object() {
                        Some(key) if *has_key => key.iter().all(|(name, value)| item[name] == *value),
                        _ => key == item,
                    })?;
                let mut selected = if *has_key { descend("*", item, fields) } else { item.clone() };
                if let (Some(selected), true) = (selected.as_object_mut(), *has_key) {
                    selected.extend(key.as_object().cloned().unwrap_or_else(Map::new));
                }
                Some(selected)
            });
            owned.collect()
        }
        _ => value.clone(),
    }
}

fn is_atomic(path: &[&str], atomic_maps: &[&str]) -> bool {
    atomic_maps.iter().chain(&[".metadata.ownerReferences.*"]).any(|pattern| {
        let steps: Vec<_> = pattern.split('.').skip(1).collect();
        steps.len() == path.len() && steps.iter().zip(path).all(|(step, name)| *step == "*" || step == name)
    })
}
