//! Moving `managedFields` to the storage version.
//!
//! An entry in any other version makes the server convert the object at each write.

use std::collections::BTreeMap;

use k8s_openapi::{
    DeepMerge,
    apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry},
};
use kube::core::conversion::ConversionReview;
use serde_json::{Value, json};

use super::definition::{Crd, schema_of};
use crate::{
    fields::{self, Shape, set},
    json::text,
};

pub(super) type Handler<'a> = &'a (dyn Fn(ConversionReview) -> ConversionReview + Sync);

/// How a field of an older version is found in the storage version.
pub(super) enum Paths<'a> {
    Same,
    /// With the schema of each version, by its `apiVersion`.
    Converted(Handler<'a>, BTreeMap<String, Value>),
}

impl<'a> Paths<'a> {
    pub fn of(crd: &Crd, handler: Option<Handler<'a>>) -> Self {
        let Some(handler) = handler else {
            return Self::Same;
        };
        let schemas = crd.spec.versions.iter().map(|version| {
            let schema = schema_of(version);
            (
                format!("{}/{}", crd.spec.group, version.name),
                Shape::complete(schema),
            )
        });
        Self::Converted(handler, schemas.collect())
    }

    /// Moves the entries to the object's own version.
    pub fn moved(
        &self,
        entries: &[ManagedFieldsEntry],
        object: &Value,
    ) -> Result<Vec<ManagedFieldsEntry>, String> {
        let api_version = text(&object["apiVersion"]);
        let mut by_owner = BTreeMap::<_, ManagedFieldsEntry>::new();
        for mut entry in entries.iter().cloned() {
            if let Some(older) = entry.api_version.replace(api_version.into())
                && older != api_version
                && let Some(FieldsV1(owned)) = &mut entry.fields_v1
            {
                self.translate(owned, &older, object)?;
            }
            // A manager that wrote through two versions had an entry for each.
            let owner = (
                entry.manager.clone(),
                entry.operation.clone(),
                entry.subresource.clone(),
            );
            if let Some(earlier) = by_owner.remove(&owner) {
                entry.fields_v1.merge_from(earlier.fields_v1);
            }
            by_owner.insert(owner, entry);
        }
        Ok(by_owner.into_values().collect())
    }

    /// Rewrites a FieldsV1 value from the paths of the version `older` to those of the object's own.
    fn translate(&self, owned: &mut Value, older: &str, object: &Value) -> Result<(), String> {
        let Self::Converted(handler, schemas) = self else {
            return Ok(());
        };
        let api_version = text(&object["apiVersion"]);
        let whole = convert(*handler, object, older)?;
        let from = shape_of(schemas, older)?;
        let to = shape_of(schemas, api_version)?;
        let translated = fields::translate(&set::decode(owned), &whole, from, to, |part| {
            convert(*handler, part, api_version)
        })?;
        *owned = set::encode(&translated);
        Ok(())
    }
}

fn shape_of<'s>(
    schemas: &'s BTreeMap<String, Value>,
    api_version: &str,
) -> Result<Shape<'s>, String> {
    match schemas.get(api_version) {
        Some(schema) => Ok(Shape::of(schema)),
        None => Err(format!("the CRD has no {api_version}")),
    }
}

pub(super) fn convert(
    handler: Handler,
    object: &Value,
    api_version: &str,
) -> Result<Value, String> {
    let request = json!({ "uid": "", "desiredAPIVersion": api_version, "objects": [object] });
    let review = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request });
    let review = serde_json::from_value(review).map_err(|error| error.to_string())?;
    let mut response = handler(review)
        .response
        .ok_or("the conversion handler gave no response")?;
    response
        .converted_objects
        .pop()
        .ok_or(response.result.message)
}
