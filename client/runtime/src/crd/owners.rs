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
    /// Only the webhook knows.
    Unknown,
    /// With the schema of each version, by its `apiVersion`.
    Converted(Handler<'a>, BTreeMap<String, Value>),
}

impl<'a> Paths<'a> {
    pub fn of(crd: &Crd, handler: Option<Handler<'a>>) -> Self {
        if crd
            .spec
            .conversion
            .as_ref()
            .is_none_or(|conversion| conversion.strategy == "None")
        {
            return Self::Same;
        }
        let schemas = crd.spec.versions.iter().map(|version| {
            let schema = json!(version.schema)["openAPIV3Schema"].take();
            (
                format!("{}/{}", crd.spec.group, version.name),
                Shape::complete(schema),
            )
        });
        handler.map_or(Self::Unknown, |handler| {
            Self::Converted(handler, schemas.collect())
        })
    }

    /// The entries in the object's own version. `None` if there is no way to tell.
    pub fn moved(
        &self,
        entries: &[ManagedFieldsEntry],
        object: &Value,
    ) -> Result<Option<Vec<ManagedFieldsEntry>>, String> {
        let api_version = text(&object["apiVersion"]);
        let mut by_owner = BTreeMap::<_, ManagedFieldsEntry>::new();
        for mut entry in entries.iter().cloned() {
            let older = entry
                .api_version
                .replace(api_version.into())
                .filter(|older| older != api_version);
            match (self, older, &mut entry.fields_v1) {
                (Self::Unknown, ..) => return Ok(None),
                (Self::Converted(handler, schemas), Some(older), Some(FieldsV1(owned))) => {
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
                _ => {}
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
        Ok(Some(by_owner.into_values().collect()))
    }
}

fn convert(handler: Handler, object: &Value, api_version: &str) -> Result<Value, String> {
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
