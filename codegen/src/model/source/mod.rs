//! Reading a version's types from its source.
//!
//! A JSON schema has neither the Rust names of fields nor their exact types, and generated Rust
//! needs both. Nor does it say which `None` is sent as null.

mod attributes;
mod definitions;
mod field_types;
mod impls;
mod modules;
mod names;
mod reader;
mod wire;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use modules::ModulePath;
use names::{Names, Target};
use reader::Reader;
use syn::{Ident, Item};

use super::{OwnImpl, Ty, TypeId, Types, parse_path};
use crate::{Error, Version};

pub(crate) fn read(source_dir: &Path, version: &Version) -> Result<Types, Error> {
    let (reader, root) = read_root(source_dir, version)?;
    Ok(Types {
        module: parse_path(&version.module)?,
        root,
        defs: reader.defs,
    })
}

pub(crate) fn own_impls(source_dir: &Path, version: &Version) -> Result<Vec<OwnImpl>, Error> {
    Ok(read_root(source_dir, version)?.0.own_impls())
}

fn read_root(source_dir: &Path, version: &Version) -> Result<(Reader, TypeId), Error> {
    let module_path = parse_path(&version.module)?;
    let registered: ModulePath = module_path
        .segments
        .iter()
        .map(|segment| segment.ident.clone())
        .collect();
    let names = Names::new(source_dir);
    let absent = || {
        let file = source_dir
            .join(version.module.replace("::", "/"))
            .with_extension("rs");
        Error::io(file)(std::io::ErrorKind::NotFound.into())
    };
    let Target::Module(module) =
        names.resolve(&[], &Target::Module(registered.clone()).absolute())?
    else {
        return Err(absent());
    };
    let file = names.modules.get(&module)?.ok_or_else(absent)?.file.clone();

    let kind = &version.kind;
    let Some((home, name)) = find_root(&names, &module, version)? else {
        let problem = format!("found neither `struct {kind}` nor `#[kube(kind = {kind:?})]`");
        return Err(Error::Source {
            path: file,
            problem,
        });
    };
    let mut reader = Reader {
        names,
        registered,
        own_modules: [module, home.clone()],
        defs: BTreeMap::new(),
        begun: BTreeSet::new(),
        depth: 0,
    };
    let Some(Ty::Local(root)) = reader.item_type(&home, &name, Vec::new())? else {
        let problem =
            format!("`{name}` is made by a macro, which the generator cannot read; write it out");
        return Err(Error::Source {
            path: file,
            problem,
        });
    };
    Ok((reader, root))
}

/// A hand-written root that has the kind's name comes before one that was derived to lend it a CRD.
fn find_root(
    names: &Names,
    module: &[Ident],
    version: &Version,
) -> Result<Option<(ModulePath, Ident)>, Error> {
    for (name, is_registered) in [(&version.kind, false), (&version.root_name, true)] {
        let Ok(name) = syn::parse_str::<Ident>(name) else {
            continue;
        };
        let Some((Target::Item(home, name), _)) = names.look_up(module, &name)? else {
            continue;
        };
        let is_the_spec = |item: &Item| {
            definitions::is_named(item, &name) && attributes::derived_root(item).is_some()
        };
        if is_registered
            || !names
                .modules
                .get(&home)?
                .is_some_and(|it| it.items.iter().any(is_the_spec))
        {
            return Ok(Some((home, name)));
        }
    }
    Ok(None)
}
