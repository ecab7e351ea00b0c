//! One version of a kind, and converting objects to and from it.

use std::sync::Arc;

use kube::core::conversion::{ConversionRequest, ConversionReview};
use provreq_schema::internal::prune;
use serde_json::Value;

use super::{
    builtin,
    kinds::{KindSpec, VersionSpec},
    status::{self, ApiError},
    validation,
};
use crate::{
    fake::fields::Versions,
    fields::Shape,
    json::{set, text},
};

pub(in crate::fake) type Webhook = Arc<dyn Fn(ConversionReview) -> ConversionReview + Send + Sync>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub kind: usize,
    /// `namespace/name`, which sorts as etcd's keys do.
    pub path: String,
}

#[derive(Clone)]
pub(super) struct KindVersion {
    /// The table that holds its objects.
    pub id: usize,
    pub spec: Arc<KindSpec>,
    pub version: usize,
    pub webhook: Option<Webhook>,
}

impl KindVersion {
    pub fn version(&self) -> &VersionSpec {
        &self.spec.versions[self.version]
    }

    pub fn is_builtin(&self) -> bool {
        self.version().validator.is_none()
    }

    /// For a built-in kind, removes the unknown fields and gives their paths. The error names a value that Go could not decode.
    pub fn prune(&self, object: &mut Value) -> Result<Vec<String>, String> {
        let Some(prune) = self.spec.prune else {
            return Ok(Vec::new());
        };
        let unknown = prune(object)?;
        validation::check_quantities(object, &self.version().schema)?;
        Ok(unknown)
    }

    pub fn key(&self, namespace: &str, name: &str) -> Key {
        Key {
            kind: self.id,
            path: format!("{namespace}/{name}"),
        }
    }

    /// A stored object in this version. It gets the defaults of the version that it was stored in, and no others.
    pub fn to_response(&self, stored: &Value) -> Result<Value, ApiError> {
        let mut object = stored.clone();
        if self.spec.group == builtin::EVENTS_GROUP {
            return Ok(builtin::as_newer_event(object));
        }
        if let Some(validator) = self
            .named(text(&object["apiVersion"]))
            .and_then(|it| it.validator.as_ref())
        {
            validator.normalize(&mut object);
        }
        self.convert_to(object, self.version())
            .map_err(status::unclassified)
    }

    /// An object in the storage version.
    pub fn to_stored(&self, object: Value) -> Result<Value, ApiError> {
        if self.spec.group == builtin::EVENTS_GROUP {
            return Ok(builtin::as_core_event(object));
        }
        let storage = &self.spec.versions[self.spec.storage];
        let mut stored = self
            .convert_to(object, storage)
            .map_err(status::unclassified)?;
        if let Some(validator) = &storage.validator {
            validator.normalize(&mut stored);
        }
        Ok(stored)
    }

    pub fn check_convertible(&self) -> Result<(), ApiError> {
        if self.spec.has_webhook && self.webhook.is_none() && self.version != self.spec.storage {
            return Err(status::unsupported(
                "a version that needs a conversion webhook until `convert_with` has its handler",
            ));
        }
        Ok(())
    }

    fn named(&self, api_version: &str) -> Option<&VersionSpec> {
        self.spec
            .versions
            .iter()
            .find(|version| version.api_version == api_version)
    }

    /// Without a webhook the server relabels the object. Either way it then prunes it.
    fn convert_to(&self, mut object: Value, to: &VersionSpec) -> Result<Value, String> {
        if object["apiVersion"] == *to.api_version {
            return Ok(object);
        }
        match &self.webhook {
            Some(webhook) if self.spec.has_webhook => {
                object = call(webhook, object, &to.api_version)?
            }
            _ => object["apiVersion"] = to.api_version.as_str().into(),
        }
        if let Some(validator) = &to.validator {
            prune(validator, &mut object);
        }
        Ok(object)
    }
}

impl Versions for KindVersion {
    fn other_shape(&self, api_version: &str) -> Option<Shape<'_>> {
        let converts = self.spec.has_webhook && self.webhook.is_some();
        if !converts || api_version == self.version().api_version {
            return None;
        }
        self.named(api_version).map(VersionSpec::shape)
    }

    fn convert(&self, object: &Value, api_version: &str) -> Result<Value, String> {
        self.convert_to(
            object.clone(),
            self.named(api_version).unwrap_or(self.version()),
        )
    }
}

/// A webhook may change the labels and annotations, and no other metadata.
fn call(webhook: &Webhook, object: Value, api_version: &str) -> Result<Value, String> {
    let mut metadata = object["metadata"].clone();
    let request = ConversionRequest {
        types: None,
        uid: "fake".into(),
        desired_api_version: api_version.into(),
        objects: vec![object],
    };
    let review = ConversionReview {
        types: kube::core::TypeMeta {
            api_version: "apiextensions.k8s.io/v1".into(),
            kind: "ConversionReview".into(),
        },
        request: Some(request),
        response: None,
    };
    let failed = |why: &str| format!("the conversion webhook failed: {why}");
    let mut response = webhook(review)
        .response
        .ok_or_else(|| failed("it gave no response"))?;
    if response.result.is_failure() {
        return Err(failed(&response.result.message));
    }
    let converted = response
        .converted_objects
        .pop()
        .filter(|converted| converted["apiVersion"] == api_version);
    let mut converted = converted.ok_or_else(|| failed("it gave no object of that version"))?;
    for field in ["annotations", "labels"] {
        set(&mut metadata, field, converted["metadata"][field].clone());
    }
    converted["metadata"] = metadata;
    Ok(converted)
}
