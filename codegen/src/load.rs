//! From the registered kinds to their models: reads each version's source, and assembles the CRD.

use std::{collections::BTreeSet, path::Path};

use heck::ToSnakeCase;
use serde_json::json;
use syn::Ident;

use crate::{
    Error, Kind,
    crd::{self, Settings},
    model::{KindModel, VersionModel, identifier, parse_subfolder, source},
};

pub(crate) fn load_kinds(
    kinds: &[Kind],
    source_dir: &Path,
    settings: &Settings,
) -> Result<Vec<KindModel>, Error> {
    let mut models = kinds
        .iter()
        .map(|kind| load_kind(kind, source_dir, settings))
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

fn load_kind(kind: &Kind, source_dir: &Path, settings: &Settings) -> Result<KindModel, Error> {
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
    for ((registered, version), types) in kind.versions.iter().zip(&crd.spec.versions).zip(types) {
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
    let storage_index = crd
        .spec
        .versions
        .iter()
        .position(|version| version.storage)
        .unwrap_or_default();
    let subfolder = kind.subfolder.as_deref().map(parse_subfolder).transpose()?;
    Ok(KindModel {
        crd,
        has_crd: is_ours,
        subfolder,
        warnings,
        own_impls,
        group_name: String::new(),
        versions,
        storage_index,
    })
}
