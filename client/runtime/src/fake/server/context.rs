//! One request, with the kind that it resolves to.

use provreq_schema::validation::FaultKind;
use serde_json::Value;

use super::{
    builtin,
    kind_version::KindVersion,
    request::Request,
    status::{self, ApiError},
    store::Store,
};
use crate::{
    fake::fields::Writer,
    json::{set, text},
};

/// One request, with the kind and version that it turned out to be for.
pub(super) struct Context<'a> {
    pub request: &'a Request,
    pub kind: KindVersion,
    pub warnings: Vec<String>,
    /// Empty lists and maps that an apply leaves in the stored metadata.
    pub empty_metadata: serde_json::Map<String, Value>,
}

impl Context<'_> {
    pub fn name(&self) -> &str {
        self.request.call.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.request.call.namespace.as_deref().unwrap_or_default()
    }

    /// The addressed object, in the requested version.
    pub fn live(&self, store: &Store) -> Result<Value, ApiError> {
        let stored = store.get(&self.kind.key(self.namespace(), self.name()));
        self.kind
            .to_response(stored.ok_or_else(|| status::not_found(&self.kind.spec, self.name()))?)
    }

    pub fn to_stored(&self, object: Value) -> Result<Value, ApiError> {
        let stored = self.kind.to_stored(object)?;
        // A conversion tidies the metadata.
        Ok(if self.kind.version == self.kind.spec.storage {
            self.with_empty_metadata(stored)
        } else {
            stored
        })
    }

    pub fn with_empty_metadata(&self, mut object: Value) -> Value {
        if !self.kind.is_builtin()
            && let Some(metadata) = object["metadata"].as_object_mut()
        {
            metadata.extend(self.empty_metadata.clone());
        }
        object
    }

    pub fn writer(&self) -> Writer<'_> {
        let version = self.kind.version();
        Writer {
            manager: self.request.manager(),
            api_version: &version.api_version,
            subresource: self.request.call.subresource.as_deref().unwrap_or_default(),
            has_status: version.has_status,
            shape: version.shape(),
            versions: &self.kind,
        }
    }

    /// Prunes and defaults an object that was sent or patched. `code` is the answer if that fails.
    pub fn decode(&mut self, mut object: Value, code: u16) -> Result<Value, ApiError> {
        let kind = self.kind.clone();
        let undecodable = |problem: String| {
            status::failure(
                code,
                format!("cannot decode the {}: {problem}", kind.spec.kind),
            )
        };
        let mut unknown = kind.prune(&mut object).map_err(undecodable)?;
        if let Some(validator) = &kind.version().validator {
            for fault in validator.normalize(&mut object) {
                if fault.kind != FaultKind::UnknownField {
                    return Err(undecodable(fault.to_string()));
                }
                unknown.push(fault.path);
            }
        }
        for path in unknown {
            let text = format!("unknown field {path:?}");
            match self.request.param("fieldValidation") {
                "Strict" => return Err(undecodable(text)),
                "Ignore" => {}
                _ => self.warnings.push(text),
            }
        }
        if kind.is_builtin() {
            builtin::decode(&kind.spec.strategy, &mut object);
        }
        self.check_against_url(object)
    }

    /// Checks that the object is the one that the URL names, and fills in its namespace.
    fn check_against_url(&self, mut object: Value) -> Result<Value, ApiError> {
        let metadata = object
            .get_mut("metadata")
            .filter(|metadata| metadata.is_object());
        let Some(metadata) = metadata else {
            return Err(status::invalid_field(
                "metadata.name",
                "name or generateName is required",
            ));
        };
        let namespace = text(&metadata["namespace"]);
        if self.kind.spec.is_namespaced && !namespace.is_empty() && namespace != self.namespace() {
            return Err(status::failure(
                400,
                "the namespace of the object does not match the namespace of the request",
            ));
        } else if text(&metadata["name"]) != self.name() {
            return Err(status::failure(
                400,
                "the name of the object does not match the name in the URL",
            ));
        }
        set(
            metadata,
            "namespace",
            self.request.call.namespace.clone().into(),
        );
        object["apiVersion"] = self.kind.version().api_version.as_str().into();
        object["kind"] = self.kind.spec.kind.as_str().into();
        Ok(object)
    }
}
