//! Rebuilding one manager's configuration from `managedFields`.

use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::ApplyConfiguration;
use crate::fields_v1::{Fields, Step};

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
    let mut owned = select(&serde_json::to_value(object)?, Fields(fields), &mut Vec::new(), A::ATOMIC_MAPS);
    owned["apiVersion"] = json!(A::Resource::api_version(&()));
    owned["kind"] = json!(A::Resource::kind(&()));
    owned["metadata"]["name"] = json!(object.meta().name);
    owned["metadata"]["namespace"] = json!(object.meta().namespace);
    Ok(serde_json::from_value(owned)?)
}

/// The part of `value` that a FieldsV1 tree names.
fn select<'a>(value: &'a Value, fields: Fields, path: &mut Vec<&'a str>, atomic_maps: &[&str]) -> Value {
    if fields.is_leaf() && (!value.is_object() || is_atomic(path, atomic_maps)) {
        return value.clone();
    }
    let mut descend = |step, child, fields| {
        path.push(step);
        let selected = select(child, fields, path, atomic_maps);
        path.pop();
        selected
    };
    match value {
        Value::Object(map) => map
            .iter()
            .filter_map(|(name, child)| Some((name, descend(name, child, fields.child(&Step::Field(name))?))))
            .collect(),
        Value::Array(items) => {
            let steps: Vec<_> =
                fields.children().filter_map(|(step, below)| Some((Step::parse(step)?, below))).collect();
            let mut owned = Vec::new();
            for item in items {
                match steps.iter().find(|(step, _)| leads_to(step, item)) {
                    Some((Step::Keyed(keys), below)) => {
                        let mut selected = descend("*", item, *below);
                        if let Value::Object(selected) = &mut selected {
                            selected.extend(keys.clone());
                        }
                        owned.push(selected);
                    }
                    Some(_) => owned.push(item.clone()),
                    None => {}
                }
            }
            owned.into()
        }
        _ => value.clone(),
    }
}

fn leads_to(step: &Step, item: &Value) -> bool {
    match step {
        Step::Keyed(keys) => keys.iter().all(|(name, value)| item[name] == *value),
        Step::Item(value) => value == item,
        Step::Field(_) => false,
    }
}

fn is_atomic(path: &[&str], atomic_maps: &[&str]) -> bool {
    atomic_maps.iter().chain(&[".metadata.ownerReferences.*"]).any(|pattern| {
        let steps: Vec<_> = pattern.split('.').skip(1).collect();
        steps.len() == path.len() && steps.iter().zip(path).all(|(step, name)| *step == "*" || step == name)
    })
}
