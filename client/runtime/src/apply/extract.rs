//! Rebuilding one manager's configuration from `managedFields`.

use kube::{Resource, core::ObjectMeta};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use serde_path_to_error::Segment;

use super::{
    ApplyConfiguration,
    correction::Correction,
    selection::{Ownership, Selection, Selector},
};
use crate::fields_v1::Fields;

/// Why a manager's fields cannot be extracted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExtractError {
    /// The object with this name has no `managedFields`. An empty result would give up all that the
    /// manager owns when applied.
    #[error("{0:?} has no managedFields, so what each manager owns is not known")]
    NoManagedFields(String),
    /// The manager last applied in this API version, whose fields have other paths.
    #[error("the manager last applied as {0}, which differs in shape; extract in that version")]
    OtherVersion(String),
    /// The owned fields do not fit the configuration's type.
    #[error("the owned fields do not fit the apply configuration")]
    Decode(#[from] serde_json::Error),
    /// The object cannot be read.
    #[error(transparent)]
    Client(#[from] crate::Error),
}

/// `live` is an `A::Resource` as JSON.
pub(crate) fn extract<A: ApplyConfiguration>(
    live: &Value,
    manager: &str,
    subresource: &str,
) -> Result<A, ExtractError> {
    let metadata = ObjectMeta::deserialize(&live["metadata"])?;
    let entries = metadata.managed_fields.unwrap_or_default();
    if entries.is_empty() {
        return Err(ExtractError::NoManagedFields(
            metadata.name.unwrap_or_default(),
        ));
    }
    let entry = entries.iter().find(|entry| {
        entry.manager.as_deref() == Some(manager)
            && entry.operation.as_deref() == Some("Apply")
            && entry.subresource.as_deref().unwrap_or_default() == subresource
    });
    let version = entry.and_then(|entry| entry.api_version.as_deref());
    if let Some(other) = version.filter(|version| !A::SAME_SHAPE.contains(version)) {
        return Err(ExtractError::OtherVersion(other.into()));
    }
    let fields = entry
        .and_then(|entry| entry.fields_v1.as_ref())
        .map_or(&Value::Null, |fields| &fields.0);
    let everyone = entries.iter().filter_map(|entry| entry.fields_v1.as_ref());
    let ownership = Ownership {
        ours: Fields(fields),
        all_managers: everyone.map(|fields| Fields(&fields.0)).collect(),
    };
    let mut selector = Selector {
        atomic_maps: A::ATOMIC_MAPS,
        defaulted_maps: A::DEFAULTED_MAPS,
        path: Vec::new(),
    };
    let Selection {
        mut owned,
        live: aligned_live,
    } = selector.select(live, &ownership);
    owned["apiVersion"] = json!(A::Resource::api_version(&()));
    owned["kind"] = json!(A::Resource::kind(&()));
    owned["metadata"]["name"] = json!(metadata.name);
    if let Some(namespace) = &metadata.namespace {
        owned["metadata"]["namespace"] = json!(namespace);
    }

    let mut configuration: A = decode(owned.clone(), &aligned_live)?;
    let decoded = serde_json::to_value(&configuration)?;
    configuration.metadata_mut().correction = Correction::new(decoded, owned, fields);
    Ok(configuration)
}

/// A type that is held whole may require fields that the manager does not own. Those are copied from the live object.
fn decode<A: DeserializeOwned>(mut owned: Value, live: &Value) -> serde_json::Result<A> {
    loop {
        let error = match serde_path_to_error::deserialize(&owned) {
            Ok(configuration) => return Ok(configuration),
            Err(error) => error,
        };
        // Follow the error's path as far as it exists, and use the live value at that point.
        let mut part = &mut owned;
        let mut whole = live;
        for segment in error.path() {
            (part, whole) = match segment {
                Segment::Seq { index } if part.get(index).is_some() => {
                    (&mut part[index], &whole[index])
                }
                Segment::Map { key } | Segment::Enum { variant: key }
                    if part.get(key).is_some() =>
                {
                    (&mut part[key], &whole[key])
                }
                _ => break,
            };
        }
        if part == whole || whole.is_null() {
            return Err(error.into_inner());
        }
        part.clone_from(whole);
    }
}
