//! A kind, with its finished CRD and its versions.

use heck::ToSnakeCase;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use provreq_schema::internal::crd::shape_differences;
use quote::format_ident;
use serde_json::Value;
use syn::Ident;

use super::{identifiers::identifier, own_impl::OwnImpl, types::Types};
use crate::{
    Error,
    kind::{Change, Declaration},
};

pub(crate) struct KindModel {
    pub crd: CustomResourceDefinition,
    /// False if the CRD is somebody else's. The versions then have nothing to do with each other.
    pub has_crd: bool,
    /// Where its CRD goes, below the others.
    pub subfolder: Option<Ident>,
    pub warnings: Vec<String>,
    /// The conversions that the user has written, if there are several versions.
    pub own_impls: Vec<OwnImpl>,
    /// A short snake-case name for the group, unique among the registered kinds.
    pub group_name: String,
    pub versions: Vec<VersionModel>,
    /// The position of the storage version in `versions`.
    pub storage_index: usize,
}

pub(crate) struct VersionModel {
    pub name: String,
    pub served: bool,
    pub schema: Value,
    pub types: Types,
    pub declarations: Vec<Declaration>,
}

impl KindModel {
    pub fn name(&self) -> &str {
        &self.crd.spec.names.kind
    }

    pub fn file_name(&self) -> String {
        format!(
            "{}_{}.yaml",
            self.crd.spec.group, self.crd.spec.names.plural
        )
    }

    /// The CRD's file within the folder of CRDs, with forward slashes.
    pub fn crd_path(&self) -> String {
        let folder = self
            .subfolder
            .as_ref()
            .map(|name| format!("{name}/"))
            .unwrap_or_default();
        folder + &self.file_name()
    }

    /// The plural, with the word breaks of the kind: `BlueBerry` and `blueberries` give `blue_berries`.
    pub fn plural_name(&self) -> String {
        let singular = self.name().to_snake_case();
        let plural = &self.crd.spec.names.plural;
        let split = singular.rsplit_once('_').and_then(|(start, _)| {
            Some(format!(
                "{start}_{}",
                plural.strip_prefix(&start.replace('_', ""))?
            ))
        });
        identifier(split.as_deref().unwrap_or(plural))
    }

    /// The snake-case name of one of the kind's group versions.
    pub fn group_version_name(&self, version: &VersionModel) -> String {
        format!("{}_{}", self.group_name, version.name.replace('-', "_"))
    }

    pub fn api_version(&self, version: &VersionModel) -> String {
        format!("{}/{}", self.crd.spec.group, version.name)
    }

    pub fn is_namespaced(&self) -> bool {
        self.crd.spec.scope == "Namespaced"
    }

    pub fn has_webhook(&self) -> bool {
        self.crd.spec.conversion.is_some()
    }

    pub fn storage(&self) -> &VersionModel {
        &self.versions[self.storage_index]
    }

    /// Whether an object of one version is also one of the others, apart from its `apiVersion`.
    pub fn has_one_shape(&self) -> bool {
        self.has_crd && !self.has_webhook()
    }

    /// The versions that convert to and from the stored one.
    pub fn others(&self) -> impl Iterator<Item = &VersionModel> + Clone {
        self.versions
            .iter()
            .filter(|version| self.has_crd && version.name != self.storage().name)
    }

    pub fn check_webhook(&self) -> Result<(), Error> {
        let storage = self.storage();
        let mut differences = self.others().filter_map(|version| {
            let converted = version
                .declarations
                .iter()
                .find(|declared| declared.changes_values());
            let path = shape_differences(&version.schema, &storage.schema)
                .into_iter()
                .next()
                .map(|it| it.path)
                .or_else(|| {
                    converted.map(|declared| {
                        format!("{}::{}", declared.type_name, declared.member)
                            .trim_end_matches(':')
                            .into()
                    })
                })?;
            Some((version.name.clone(), path))
        });
        match differences.next() {
            Some((version, path)) if !self.has_webhook() => Err(Error::WebhookNeeded {
                kind: self.name().into(),
                version,
                storage: storage.name.clone(),
                path,
            }),
            _ => Ok(()),
        }
    }
}

impl VersionModel {
    pub fn can_fail_to_convert(&self) -> bool {
        let mut changes = self.declarations.iter().map(|declared| &declared.change);
        changes.any(|change| matches!(change, Change::Converted { can_fail: true, .. }))
    }

    pub fn ident(&self) -> Ident {
        format_ident!("{}", identifier(&self.name))
    }
}
