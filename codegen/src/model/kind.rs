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
        if let Some((start, _)) = singular.rsplit_once('_')
            && let Some(last_word) = plural.strip_prefix(&start.replace('_', ""))
        {
            return identifier(&format!("{start}_{last_word}"));
        }
        identifier(plural)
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

    /// Fails if the versions need a conversion webhook and the kind declares none.
    pub fn check_webhook(&self) -> Result<(), Error> {
        if self.has_webhook() {
            return Ok(());
        }
        let storage = self.storage();
        for version in self.others() {
            if let Some(path) = version.first_difference(storage) {
                return Err(Error::WebhookNeeded {
                    kind: self.name().into(),
                    version: version.name.clone(),
                    storage: storage.name.clone(),
                    path,
                });
            }
        }
        Ok(())
    }
}

impl VersionModel {
    /// The first field for which changing `apiVersion` is not enough to convert an object.
    fn first_difference(&self, storage: &Self) -> Option<String> {
        if let Some(difference) = shape_differences(&self.schema, &storage.schema).first() {
            return Some(difference.path.clone());
        }
        let converted = self
            .declarations
            .iter()
            .find(|declared| declared.changes_values())?;
        // A declaration for a whole type has no member.
        let path = format!("{}::{}", converted.type_name, converted.member);
        Some(path.trim_end_matches(':').into())
    }

    pub fn can_fail_to_convert(&self) -> bool {
        let mut changes = self.declarations.iter().map(|declared| &declared.change);
        changes.any(|change| matches!(change, Change::Converted { can_fail: true, .. }))
    }

    pub fn ident(&self) -> Ident {
        format_ident!("{}", identifier(&self.name))
    }
}
