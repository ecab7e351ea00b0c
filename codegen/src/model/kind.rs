//! What the emitters work from: each kind's finished CRD, and each version's Rust types.

mod own_impl;
mod places;
mod source;
mod types;

use std::{collections::BTreeSet, path::Path};

use heck::ToSnakeCase;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
pub(crate) use own_impl::{Instance, OwnImpl};
pub(crate) use places::{Content, Nulls, Place, places};
use quote::format_ident;
use serde_json::{Value, json};
use syn::Ident;
pub(crate) use types::{
    Absent, Encoding, Field, FieldSchema, Fields, Omission, OtherType, Reach, Shape, Style, Ty,
    TypeDef, TypeId, Types, Variant, Wire,
};

use crate::{
    Error, Kind,
    crd::{self, Settings},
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
    storage: usize,
}

pub(crate) struct VersionModel {
    pub name: String,
    pub served: bool,
    pub schema: Value,
    pub types: Types,
    pub declarations: Vec<Declaration>,
}

pub(crate) fn lower(
    kinds: &[Kind],
    source_dir: &Path,
    settings: &Settings,
) -> Result<Vec<KindModel>, Error> {
    let mut models = kinds
        .iter()
        .map(|kind| KindModel::new(kind, source_dir, settings))
        .collect::<Result<Vec<_>, _>>()?;
    let mut files = BTreeSet::new();
    if let Some(twice) = models.iter().find(|kind| !files.insert(kind.file_name())) {
        return Err(Error::Registration(format!(
            "{} is registered twice",
            twice.name()
        )));
    }
    let groups: BTreeSet<_> = models
        .iter()
        .map(|kind| kind.crd.spec.group.clone())
        .collect();
    let short = |group: &str| group.split('.').next().unwrap_or(group).to_snake_case();
    for kind in &mut models {
        let group = &kind.crd.spec.group;
        let is_unique = groups
            .iter()
            .filter(|other| short(other) == short(group))
            .count()
            == 1;
        // The name becomes a method of the clientset and a struct, beside these.
        let taken =
            "clientset connection error from informer_factory informers new result try_default";
        let is_free = !taken.split(' ').any(|name| name == short(group));
        let is_usable = is_unique && is_free && syn::parse_str::<Ident>(&short(group)).is_ok();
        kind.group_name = if is_usable {
            short(group)
        } else {
            identifier(group)
        };
    }
    Ok(models)
}

impl KindModel {
    fn new(kind: &Kind, source_dir: &Path, settings: &Settings) -> Result<Self, Error> {
        let types = kind
            .versions
            .iter()
            .map(|version| source::read(source_dir, version));
        let types = types.collect::<Result<Vec<_>, _>>()?;
        let crd::Assembled {
            crd,
            is_ours,
            warnings,
        } = crd::assemble(kind, &types, settings)?;
        let mut versions = Vec::new();
        for ((registered, version), types) in
            kind.versions.iter().zip(&crd.spec.versions).zip(types)
        {
            if version.storage && !registered.declarations.is_empty() {
                return Err(Error::Registration(format!(
                    "{} {} is the storage version; declare differences on the other versions",
                    crd.spec.names.kind, version.name
                )));
            }
            versions.push(VersionModel {
                name: version.name.clone(),
                served: version.served,
                schema: json!(version.schema)["openAPIV3Schema"].take(),
                types,
                declarations: registered.declarations.clone(),
            });
        }
        let own_impls = match &kind.versions[..] {
            [first, _, ..] if is_ours => source::own_impls(source_dir, first)?,
            _ => Vec::new(),
        };
        let storage = crd
            .spec
            .versions
            .iter()
            .position(|version| version.storage)
            .unwrap_or_default();
        let subfolder = kind.subfolder.as_deref().map(parse_subfolder).transpose()?;
        Ok(Self {
            crd,
            has_crd: is_ours,
            subfolder,
            warnings,
            own_impls,
            group_name: String::new(),
            versions,
            storage,
        })
    }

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
        &self.versions[self.storage]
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
            let path = crd::shape_differences(&version.schema, &storage.schema)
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

pub(crate) fn parse_path(text: &str) -> Result<syn::Path, Error> {
    syn::parse_str(text).map_err(|_| Error::Registration(format!("{text:?} is not a Rust path")))
}

fn parse_subfolder(name: &str) -> Result<Ident, Error> {
    let ident = syn::parse_str(name)
        .ok()
        .filter(|_| name == identifier(name));
    ident.ok_or_else(|| {
        Error::Registration(format!("the subfolder {name:?} cannot name a Rust module"))
    })
}

/// A Kubernetes name as a Rust identifier.
fn identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if syn::parse_str::<Ident>(&name).is_ok() {
        name
    } else {
        format!("api_{name}")
    }
}
