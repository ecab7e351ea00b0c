//! Moving `managedFields` to the storage version. An entry in any other has the server convert the object at each write.

use std::collections::BTreeMap;

use k8s_openapi::{
    DeepMerge,
    apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry},
};
use kube::core::conversion::ConversionReview;
use serde_json::{Value, json};

use super::Crd;
use crate::fields::{self, Shape, set, text};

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
            let schema = json!(version.schema)["openAPIV3Schema"].take();
            (
                format!("{}/{}", crd.spec.group, version.name),
                Shape::complete(schema),
            )
        });
        Self::Converted(handler, schemas.collect())
    }

    /// The entries in the object's own version.
    pub fn moved(
        &self,
        entries: &[ManagedFieldsEntry],
        object: &Value,
    ) -> Result<Vec<ManagedFieldsEntry>, String> {
        let api_version = text(&object["apiVersion"]);
        let mut by_owner = BTreeMap::<_, ManagedFieldsEntry>::new();
        for mut entry in entries.iter().cloned() {
            let older = entry
                .api_version
                .replace(api_version.into())
                .filter(|older| older != api_version);
            if let (Self::Converted(handler, schemas), Some(older), Some(FieldsV1(owned))) =
                (self, older, &mut entry.fields_v1)
            {
                let shape = |version: &str| {
                    schemas
                        .get(version)
                        .map(Shape::of)
                        .ok_or(format!("the CRD has no {version}"))
                };
                let whole = convert(*handler, object, &older)?;
                let shapes = [shape(&older)?, shape(api_version)?];
                let to_storage = |part: &Value| convert(*handler, part, api_version);
                *owned = set::encode(&fields::translate(
                    &set::decode(owned),
                    &whole,
                    shapes,
                    to_storage,
                )?);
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
}

pub(super) fn convert(
    handler: Handler,
    object: &Value,
    api_version: &str,
) -> Result<Value, String> {
    let request = json!({ "uid": "", "desiredAPIVersion": api_version, "objects": [object] });
    let review = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request });
    let response =
        handler(serde_json::from_value(review).map_err(|error| error.to_string())?).response;
    let mut response = response.ok_or("the conversion handler gave no response")?;
    response
        .converted_objects
        .pop()
        .ok_or(response.result.message)
}
