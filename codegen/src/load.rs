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
    let mut models = Vec::new();
    for kind in kinds {
        models.push(load_kind(kind, source_dir, settings)?);
    }
    let mut files = BTreeSet::new();
    let mut groups = BTreeSet::new();
    for kind in &models {
        if !files.insert(kind.file_name()) {
            return Err(Error::Registration(format!(
                "{} is registered twice",
                kind.name()
            )));
        }
        groups.insert(kind.crd.spec.group.clone());
    }
    for kind in &mut models {
        kind.group_name = group_name(&kind.crd.spec.group, &groups);
    }
    Ok(models)
}

/// The Rust name of an API group: its first label where that is usable, and otherwise the whole group.
fn group_name(group: &str, all_groups: &BTreeSet<String>) -> String {
    // The name becomes a method of the clientset and a struct, beside these.
    const RESERVED: [&str; 9] = [
        "clientset",
        "connection",
        "error",
        "from",
        "informer_factory",
        "informers",
        "new",
        "result",
        "try_default",
    ];
    let short = first_label(group);
    let is_shared = all_groups
        .iter()
        .any(|other| other != group && first_label(other) == short);
    if is_shared || RESERVED.contains(&short.as_str()) || syn::parse_str::<Ident>(&short).is_err() {
        identifier(group)
    } else {
        short
    }
}

fn first_label(group: &str) -> String {
    group.split('.').next().unwrap_or(group).to_snake_case()
}

fn load_kind(kind: &Kind, source_dir: &Path, settings: &Settings) -> Result<KindModel, Error> {
    let mut types = Vec::new();
    for version in &kind.versions {
        types.push(source::read(source_dir, version)?);
    }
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
