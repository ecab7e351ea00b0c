//! The kinds that the fake serves.

use std::{any::TypeId, collections::BTreeMap, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion,
};
use kube::core::{ApiResource, NamespaceResourceScope};
use parking_lot::Mutex;
use provreq_schema::{
    internal::check_schema,
    validation::{CrdValidator, FaultKind},
};
use serde_json::{Value, json};

use super::builtin::{self, Prune, Selectable, Strategy};
use crate::{Object, fields::Shape};

/// What to do with a value that needs a check that the validator cannot make.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::fake) enum UnsupportedChecks {
    #[default]
    Refuse,
    Pass,
}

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
    pub(super) strategy: Strategy,
    /// `None` for a custom kind, which has its validator.
    pub(super) prune: Option<Prune>,
}

/// The paths of the fields that a kind's Scale shows, written as in `.spec.replicas`.
pub(super) struct ScalePaths {
    pub spec_replicas: String,
    pub status_replicas: String,
    pub selector: Option<String>,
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
    pub selectable: Vec<Selectable>,
    pub scale: Option<ScalePaths>,
}

impl KindSpec {
    /// Each CRD is compiled once in a process, however many clusters its tests make.
    pub fn from_crd(crd: &Crd, checks: UnsupportedChecks) -> Result<Arc<Self>, String> {
        static COMPILED: Mutex<Vec<(UnsupportedChecks, Arc<KindSpec>)>> = Mutex::new(Vec::new());
        let mut compiled = COMPILED.lock();
        for (known_checks, known) in compiled.iter() {
            if *known_checks == checks
                && let Some(known_crd) = &known.crd
                && known_crd.spec == crd.spec
            {
                return Ok(known.clone());
            }
        }
        let spec = Arc::new(Self::compile(crd, checks)?);
        compiled.push((checks, spec.clone()));
        Ok(spec)
    }

    fn compile(crd: &Crd, checks: UnsupportedChecks) -> Result<Self, String> {
        let spec = &crd.spec;
        let kind = &crd.spec.names.kind;
        let versions = spec
            .versions
            .iter()
            .map(|version| VersionSpec::compile(crd, version, checks));
        let versions = versions.collect::<Result<_, _>>()?;
        Ok(Self {
            crd: Some(crd.clone()),
            group: spec.group.clone(),
            kind: kind.clone(),
            plural: spec.names.plural.clone(),
            short_names: spec.names.short_names.clone().unwrap_or_default(),
            is_namespaced: spec.scope == "Namespaced",
            has_webhook: spec
                .conversion
                .as_ref()
                .is_some_and(|conversion| conversion.strategy != "None"),
            storage: spec
                .versions
                .iter()
                .position(|v| v.storage)
                .ok_or(format!("{kind} has no storage version"))?,
            versions,
            strategy: builtin::CUSTOM,
            prune: None,
        })
    }

    /// Each built-in kind is described once in a process, too.
    pub fn builtin<K: Object>() -> Arc<Self>
    where
        <K as kube::Resource>::Scope: 'static,
    {
        static DESCRIBED: Mutex<BTreeMap<TypeId, Arc<KindSpec>>> = Mutex::new(BTreeMap::new());
        DESCRIBED
            .lock()
            .entry(TypeId::of::<K>())
            .or_insert_with(Self::describe::<K>)
            .clone()
    }

    fn describe<K: Object>() -> Arc<Self>
    where
        <K as kube::Resource>::Scope: 'static,
    {
        // A type without a status drops the field.
        let probe = serde_json::from_value::<K>(json!({ "metadata": {}, "status": {} }));
        let has_status = probe.is_ok_and(|object| json!(object).get("status").is_some());
        let is_namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
        let resource = ApiResource::erase::<K>(&());

        let short_group = resource
            .group
            .split('.')
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or("core");
        let outline = provreq_schema::internal::outline(&format!(
            "{short_group}.{}.{}",
            resource.version, resource.kind
        ));
        let strategy = Strategy::of(&resource.group, &resource.kind);
        let version = VersionSpec {
            name: resource.version,
            api_version: resource.api_version,
            is_served: true,
            has_status,
            warning: None,
            validator: None,
            schema: Shape::complete(outline.unwrap_or(json!({}))),
            selectable: builtin::selectable(&resource.group, &strategy),
            scale: strategy.has_scale.then(|| ScalePaths {
                spec_replicas: ".spec.replicas".into(),
                status_replicas: ".status.replicas".into(),
                selector: Some(".spec.selector".into()),
            }),
        };
        Arc::new(Self {
            crd: None,
            group: resource.group,
            kind: resource.kind,
            plural: resource.plural,
            short_names: Vec::new(),
            is_namespaced,
            has_webhook: false,
            versions: vec![version],
            storage: 0,
            strategy,
            prune: Some(builtin::prune::<K>),
        })
    }

    pub(super) fn qualified(&self) -> String {
        format!("{}.{}", self.plural, self.group)
            .trim_end_matches('.')
            .into()
    }
}

impl VersionSpec {
    fn compile(
        crd: &Crd,
        version: &CustomResourceDefinitionVersion,
        checks: UnsupportedChecks,
    ) -> Result<Self, String> {
        let kind = &crd.spec.names.kind;
        let mut validator =
            CrdValidator::new(crd, &version.name).map_err(|error| error.to_string())?;
        if checks == UnsupportedChecks::Pass {
            validator = validator.allow_unsupported();
        }
        let mut faults = version
            .schema
            .iter()
            .flat_map(|it| &it.open_api_v3_schema)
            .flat_map(check_schema);
        if let Some(fault) = faults.find(|fault| fault.kind != FaultKind::Unsupported) {
            return Err(format!("{kind} {}: {fault}", version.name));
        }
        let api_version = format!("{}/{}", crd.spec.group, version.name);
        let warning = || {
            version
                .deprecation_warning
                .clone()
                .unwrap_or(format!("{api_version} {kind} is deprecated"))
        };
        let selectable = version.selectable_fields.iter().flatten();
        let subresources = version.subresources.clone().unwrap_or_default();
        Ok(Self {
            name: version.name.clone(),
            is_served: version.served,
            has_status: subresources.status.is_some(),
            warning: (version.deprecated == Some(true)).then(warning),
            validator: Some(validator),
            schema: Shape::complete(json!(version.schema)["openAPIV3Schema"].take()),
            selectable: selectable
                .map(|field| Selectable::parse(field.json_path.trim_start_matches('.')))
                .collect(),
            scale: subresources.scale.map(|scale| ScalePaths {
                spec_replicas: scale.spec_replicas_path,
                status_replicas: scale.status_replicas_path,
                selector: scale.label_selector_path,
            }),
            api_version,
        })
    }

    pub fn shape(&self) -> Shape<'_> {
        if self.validator.is_some() {
            Shape::of(&self.schema)
        } else {
            Shape::of_outline(&self.schema)
        }
    }
}
