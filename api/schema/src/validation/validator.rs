//! The steps of a create, an update and a status update, in the server's order.

use std::fmt;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::{
    Fault, FaultKind, Faults, check,
    fault::{Path, excerpt},
    metadata,
    normalize::{Defaults, normalize},
    rules,
    schema::Node,
};

/// One version of a CRD, compiled.
///
/// Each check returns the object as the server would store it, less what the server generates. Unknown
/// fields are faults, as with kubectl; to prune them instead, call [`normalize`](Self::normalize) first.
///
/// ```
/// use provreq_schema::validation::CrdValidator;
/// use serde_json::json;
///
/// let schema = json!({ "type": "object", "properties": { "copies": { "type": "integer", "minimum": 1 } } });
/// let crd = serde_json::from_value(json!({ "spec": {
///     "group": "example.com",
///     "names": { "kind": "Backup", "plural": "backups" },
///     "scope": "Namespaced",
///     "versions": [{ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
/// }}))?;
/// let backup = json!({ "apiVersion": "example.com/v1", "kind": "Backup", "metadata": { "name": "b" }, "copies": 0 });
///
/// let faults = CrdValidator::new(&crd, "v1")?.create(backup).unwrap_err();
/// assert_eq!(faults.to_string(), "copies: 0 must be at least 1");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CrdValidator {
    api_version: String,
    kind: String,
    is_namespaced: bool,
    has_status: bool,
    /// JSON pointers to the replica counts of a scale subresource.
    replicas: Vec<String>,
    root: Node,
    has_embedded_resources: bool,
    allows_unsupported: bool,
}

/// The CRD has no such version, or no schema for it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the CRD of {kind} has no schema for version {version:?}")]
pub struct SchemaError {
    kind: String,
    version: String,
}

impl CrdValidator {
    /// Compiles one version of a CRD.
    ///
    /// # Errors
    ///
    /// If the CRD has no schema for that version.
    pub fn new(crd: &CustomResourceDefinition, version: &str) -> Result<Self, SchemaError> {
        let kind = crd.spec.names.kind.clone();
        let found = crd.spec.versions.iter().find(|known| known.name == version);
        let Some(schema) =
            found.and_then(|found| found.schema.as_ref()?.open_api_v3_schema.as_ref())
        else {
            return Err(SchemaError {
                kind,
                version: version.into(),
            });
        };
        let subresources = found
            .and_then(|found| found.subresources.clone())
            .unwrap_or_default();
        let replicas = subresources
            .scale
            .into_iter()
            .flat_map(|scale| [scale.spec_replicas_path, scale.status_replicas_path]);
        let root = Node::compile(&json!(schema));
        let mut has_embedded_resources = false;
        root.walk("", &mut |node, _| {
            has_embedded_resources |= node.is_embedded_resource
        });
        Ok(Self {
            api_version: format!("{}/{version}", crd.spec.group),
            kind,
            is_namespaced: crd.spec.scope == "Namespaced",
            has_status: subresources.status.is_some(),
            replicas: replicas.map(|path| path.replace('.', "/")).collect(),
            root,
            has_embedded_resources,
            allows_unsupported: false,
        })
    }

    /// The keywords in the schema that cannot be checked offline. A value that falls under one gets the
    /// same fault.
    pub fn unsupported(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        self.root.walk("", &mut |node, path| {
            faults.extend(
                node.unsupported
                    .iter()
                    .map(|reason| Fault::new(path, FaultKind::Unsupported, reason)),
            );
        });
        faults
    }

    /// Lets a value pass whatever [cannot be checked](Self::unsupported). The server may still refuse it.
    #[must_use]
    pub fn allow_unsupported(self) -> Self {
        Self {
            allows_unsupported: true,
            ..self
        }
    }

    /// Prunes unknown fields and nulls, and fills in defaults. Returns what was unknown or malformed.
    pub fn normalize(&self, object: &mut Value) -> Vec<Fault> {
        if !object.is_object() {
            return vec![Fault::new(
                "",
                FaultKind::Malformed,
                format!("{} is not an object", excerpt(object)),
            )];
        }
        let mut faults = Vec::new();
        for (field, expected) in [("apiVersion", &self.api_version), ("kind", &self.kind)] {
            if object[field] != **expected {
                faults.push(Fault::new(
                    field,
                    FaultKind::Malformed,
                    format!("must be {expected}"),
                ));
            }
        }
        metadata::normalize(
            &mut object["metadata"],
            Path::Field(&Path::Root, "metadata"),
            &mut faults,
        );
        if !self.is_namespaced
            && let Some(metadata) = object["metadata"].as_object_mut()
        {
            metadata.remove("namespace");
        }
        normalize(
            &self.root,
            object,
            Defaults::Filled,
            Path::Root,
            &mut faults,
        );
        faults
    }

    /// Prunes unknown fields and nulls, as the server does when it converts an object to this version.
    pub(crate) fn prune(&self, object: &mut Value) {
        if let Some(metadata) = object.get_mut("metadata") {
            metadata::normalize(metadata, Path::Root, &mut Vec::new());
        }
        normalize(
            &self.root,
            object,
            Defaults::LeftOut,
            Path::Root,
            &mut Vec::new(),
        );
    }

    /// Validates a create. The server drops the status where there is a status subresource, and so does this.
    ///
    /// # Errors
    ///
    /// With every fault for which the server would refuse it.
    pub fn create(&self, mut object: Value) -> Result<Value, Faults> {
        let mut faults = self.decode(&mut object)?;
        if self.has_status {
            copy_status(&Value::Null, &mut object);
        }
        metadata::check_create(&object["metadata"], &mut faults);
        check::values(&self.root, &object, None, Path::Root, &mut faults);
        self.finish(object, None, faults)
    }

    /// Validates an update of the stored object `old`. An invalid value that stays as it was is accepted (ratcheting).
    ///
    /// # Errors
    ///
    /// With every fault for which the server would refuse it.
    pub fn update(&self, mut object: Value, old: &Value) -> Result<Value, Faults> {
        let mut faults = self.decode(&mut object)?;
        let old = self.as_read(old);
        if self.has_status {
            copy_status(&old, &mut object);
        }
        metadata::check_update(&object["metadata"], &old["metadata"], &mut faults);
        check::values(&self.root, &object, Some(&old), Path::Root, &mut faults);
        self.finish(object, Some(&old), faults)
    }

    /// Validates a write to the status subresource of the stored object `old`.
    ///
    /// # Errors
    ///
    /// With every fault for which the server would refuse it.
    pub fn update_status(&self, mut object: Value, old: &Value) -> Result<Value, Faults> {
        let mut faults = self.decode(&mut object)?;
        let old = self.as_read(old);
        if !self.has_status {
            return Err(Fault::new(
                "status",
                FaultKind::Forbidden,
                "this kind has no status subresource",
            )
            .into());
        }
        let mut updated = old.clone();
        copy_status(&object, &mut updated);
        if let Some(schema) = self.root.member("status")
            && let Some(status) = updated.get("status")
        {
            check::values(
                schema,
                status,
                old.get("status"),
                Path::Field(&Path::Root, "status"),
                &mut faults,
            );
        }
        self.finish(updated, Some(&old), faults)
    }

    fn decode(&self, object: &mut Value) -> Result<Vec<Fault>, Faults> {
        let faults = self.normalize(object);
        if object.is_object() {
            Ok(faults)
        } else {
            Err(Faults(faults))
        }
    }

    /// A stored object gets this version's pruning and defaults when it is read.
    fn as_read(&self, stored: &Value) -> Value {
        let mut object = if stored.is_object() {
            stored.clone()
        } else {
            json!({})
        };
        object["apiVersion"] = self.api_version.as_str().into();
        self.normalize(&mut object);
        object
    }

    fn duplicates(&self, object: &Value) -> Vec<Fault> {
        let mut faults = Vec::new();
        check::duplicates(&self.root, object, Path::Root, &mut faults);
        faults
    }

    /// The checks that every write ends with: replica counts, embedded resources, duplicates and CEL rules.
    fn finish(
        &self,
        object: Value,
        old: Option<&Value>,
        mut faults: Vec<Fault>,
    ) -> Result<Value, Faults> {
        for pointer in &self.replicas {
            if let Some(replicas) = object.pointer(pointer)
                && !is_replica_count(replicas)
            {
                faults.push(Fault::new(
                    &pointer.replace('/', "."),
                    FaultKind::Invalid,
                    "must be a count of replicas",
                ));
            }
        }
        if self.has_embedded_resources {
            check::embedded_resources(&self.root, &object, Path::Root, &mut faults);
        }
        if self.allows_unsupported {
            faults.retain(|fault| fault.kind != FaultKind::Unsupported);
        }
        // One duplicate anywhere in the old object excuses all in the new one.
        let duplicates = self.duplicates(&object);
        if !duplicates.is_empty() && old.is_none_or(|old| self.duplicates(old).is_empty()) {
            faults.extend(duplicates);
        }
        if !faults.iter().any(blocks_rules) {
            rules::check(&self.root, &object, old, false, Path::Root, &mut faults);
        }
        if faults.is_empty() {
            Ok(object)
        } else {
            Err(Faults(faults))
        }
    }
}

impl fmt::Debug for CrdValidator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CrdValidator")
            .field(&self.api_version)
            .field(&self.kind)
            .finish()
    }
}

fn is_replica_count(value: &Value) -> bool {
    value
        .as_u64()
        .is_some_and(|count| i32::try_from(count).is_ok())
}

/// The server runs CEL rules only if all values have the right type and size.
fn blocks_rules(fault: &Fault) -> bool {
    use FaultKind::{NotInEnum, Required, TooLong, TooMany, WrongType};
    matches!(
        fault.kind,
        NotInEnum | Required | TooLong | TooMany | WrongType
    )
}

fn copy_status(from: &Value, to: &mut Value) {
    let Some(to) = to.as_object_mut() else { return };
    match from.get("status") {
        Some(status) => to.insert("status".into(), status.clone()),
        None => to.remove("status"),
    };
}
