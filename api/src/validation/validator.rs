//! The generic validator, with ready-made ones for our kinds.

use std::{ops::Deref, sync::LazyLock};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use provreq_schema::validation::{CrdValidator, SchemaError};
use serde_json::Value;

use crate::kinds;

/// One version of a CRD, compiled. It dereferences to a [`CrdValidator`], and can also find those of our own kinds.
///
/// Each check returns the object as the server would store it, less what the server generates. Unknown
/// fields are faults, as with kubectl; to prune them instead, call [`normalize`](CrdValidator::normalize) first.
///
/// ```
/// use provreq_api::{crds, validation::Validator};
/// use serde_json::json;
///
/// let validator = Validator::new(&crds::provisioning_request_configs(), "v1beta2")?;
/// let stored = validator.create(json!({
///     "apiVersion": "kueue.x-k8s.io/v1beta2",
///     "kind": "ProvisioningRequestConfig",
///     "metadata": { "name": "gpus" },
///     "spec": { "provisioningClassName": "reserved.example.com" },
/// }))?;
/// assert_eq!(stored["spec"]["retryStrategy"]["backoffLimitCount"], 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Validator(CrdValidator);

/// The validator for one version of one of our kinds.
struct CompiledCrd {
    api_version: String,
    kind: &'static str,
    validator: Validator,
}

static KNOWN: LazyLock<Vec<CompiledCrd>> = LazyLock::new(|| {
    let mut known = Vec::new();
    for crd in kinds::CRDS.iter() {
        for version in &crd.spec.versions {
            known.push(CompiledCrd {
                api_version: format!("{}/{}", crd.spec.group, version.name),
                kind: &crd.spec.names.kind,
                validator: Validator::new(crd, &version.name)
                    .expect("each of our versions has a schema"),
            });
        }
    }
    known
});

impl Validator {
    /// Compiles one version of a CRD.
    ///
    /// # Errors
    ///
    /// If the CRD has no schema for that version.
    pub fn new(crd: &CustomResourceDefinition, version: &str) -> Result<Self, SchemaError> {
        CrdValidator::new(crd, version).map(Self)
    }

    /// The validator for an object of one of this crate's kinds and versions, compiled on first use.
    ///
    /// An unknown version gives `None` as another kind does; the manifest reader is what refuses it.
    pub fn for_object(object: &Value) -> Option<&'static Self> {
        let known = KNOWN.iter().find(|known| {
            object["apiVersion"] == *known.api_version && object["kind"] == known.kind
        })?;
        Some(&known.validator)
    }
}

impl Deref for Validator {
    type Target = CrdValidator;

    fn deref(&self) -> &CrdValidator {
        &self.0
    }
}
