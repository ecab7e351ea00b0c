//! The kinds that the fake serves.

use std::{any::TypeId, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::NamespaceResourceScope;
use parking_lot::Mutex;
use provreq_schema::validation::CrdValidator;
use serde_json::{Value, json};

use super::store::Key;
use crate::{Object, fake::fields::Shape};

pub(in crate::fake) struct KindSpec {
    /// `None` for a built-in kind.
    pub(super) crd: Option<Crd>,
    pub(super) group: String,
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) short_names: Vec<String>,
    pub(super) is_namespaced: bool,
    pub(super) has_webhook: bool,
    pub(super) versions: Vec<VersionSpec>,
    pub(super) storage: usize,
}

pub(super) struct VersionSpec {
    pub name: String,
    pub api_version: String,
    pub is_served: bool,
    pub has_status: bool,
    pub warning: Option<String>,
    /// `None` for a built-in kind.
    pub validator: Option<CrdValidator>,
    pub schema: Value,
    /// Fields other than the name and namespace that a selector may use, such as `spec.color`.
    pub selectable: Vec<String>,
}

impl KindSpec {
    /// Each CRD is compiled once in a process, however many clusters its tests make.
    pub fn from_crd(crd: &Crd) -> Result<Arc<Self>, String> {
        static COMPILED: Mutex<Vec<Arc<KindSpec>>> = Mutex::new(Vec::new());
        let mut compiled = COMPILED.lock();
        let is_same = |known: &&Arc<Self>| known.crd.as_ref().is_some_and(|known| known.spec == crd.spec);
        if let Some(spec) = compiled.iter().find(is_same) {
            return Ok(spec.clone());
        }
        let spec = Arc::new(Self::compile(crd)?);
        compiled.push(spec.clone());
        Ok(spec)
    }

    fn compile(crd: &Crd) -> Result<Self, String> {
        let spec = &crd.spec;
        let kind = &crd.spec.names.kind;
        let mut versions = Vec::new();
        for version in &spec.versions {
            let api_version = format!("{}/{}", spec.group, version.name);
            let warning = || {
                version.deprecation_warning.clone().unwrap_or(format!("{api_version} {kind} is deprecated"))
            };
            let selectable = version.selectable_fields.iter().flatten();
            versions.push(VersionSpec {
                name: version.name.clone(),
                is_served: version.served,
                has_status: version.subresources.as_ref().is_some_and(|all| all.status.is_some()),
                warning: (version.deprecated == Some(true)).then(warning),
                validator: Some(CrdValidator::new(crd, &version.name).map_err(|error| error.to_string())?),
                schema: Shape::complete(json!(version.schema)["openAPIV3Schema"].take()),
                selectable: selectable.map(|field| field.json_path.trim_start_matches('.').into()).collect(),
                api_version,
            });
        }
        Ok(Self {
            crd: Some(crd.clone()),
            group: spec.group.clone(),
            kind: kind.clone(),
            plural: spec.names.plural.clone(),
            short_names: spec.names.short_names.clone().unwrap_or_default(),
            is_namespaced: spec.scope == "Namespaced",
            has_webhook: spec.conversion.as_ref().is_some_and(|conversion| conversion.strategy != "None"),
            storage: spec
                .versions
                .iter()
                .position(|v| v.storage)
                .ok_or(format!("{kind} has no storage version"))?,
            versions,
        })
    }

    pub fn builtin<K: Object>() -> Arc<Self>
    where
        <K as kube::Resource>::Scope: 'static,
    {
        // A type without a status drops the field.
        let probe = serde_json::from_value::<K>(json!({ "metadata": {}, "status": {} }));
        let version = VersionSpec {
            name: K::version(&()).into(),
            api_version: K::api_version(&()).into(),
            is_served: true,
            has_status: probe.is_ok_and(|object| json!(object).get("status").is_some()),
            warning: None,
            validator: None,
            schema: Shape::complete(json!({ "x-kubernetes-preserve-unknown-fields": true })),
            selectable: Vec::new(),
        };
        Arc::new(Self {
            crd: None,
            group: K::group(&()).into(),
            kind: K::kind(&()).into(),
            plural: K::plural(&()).into(),
            short_names: Vec::new(),
            is_namespaced: TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>(),
            has_webhook: false,
            versions: vec![version],
            storage: 0,
        })
    }

    pub(super) fn qualified(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').into()
    }
}

/// One version of a registered kind.
#[derive(Clone)]
pub(super) struct Served {
    pub id: usize,
    pub spec: Arc<KindSpec>,
    pub version: usize,
}

impl Served {
    pub fn version(&self) -> &VersionSpec {
        &self.spec.versions[self.version]
    }

    pub fn is_builtin(&self) -> bool {
        self.version().validator.is_none()
    }

    pub fn key(&self, namespace: &str, name: &str) -> Key {
        Key { kind: self.id, path: format!("{namespace}/{name}") }
    }

    /// A stored object in this version.
    pub fn present(&self, stored: &Value) -> Value {
        convert(stored.clone(), self.version())
    }

    /// An object in the storage version.
    pub fn to_stored(&self, object: Value) -> Value {
        convert(object, &self.spec.versions[self.spec.storage])
    }
}

/// Without a webhook the server relabels the object, then prunes and defaults it.
fn convert(mut object: Value, to: &VersionSpec) -> Value {
    object["apiVersion"] = to.api_version.as_str().into();
    if let Some(validator) = &to.validator {
        validator.normalize(&mut object);
    }
    object
}
