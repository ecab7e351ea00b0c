//! What a path means in a module, and by which path generated code can name it.

use std::{cell::RefCell, path::Path};

use syn::{Ident, Item, UseTree, Visibility};

use super::{
    attributes::derived_root,
    modules::{ModulePath, Modules},
};
use crate::{Error, model::Access};

#[derive(Clone, PartialEq)]
pub(super) enum Target {
    Module(ModulePath),
    /// Something that this module defines, perhaps through a macro.
    Item(ModulePath, Ident),
    /// The absolute path of something whose source was not read.
    Unread(Vec<Ident>),
}

/// One name or glob of a `use`.
struct Import {
    path: Vec<Ident>,
    /// `None` for a glob.
    name: Option<Ident>,
    access: Access,
}

pub(super) struct Names {
    pub modules: Modules,
    /// The lookups under way. Imports may lead in a circle.
    pending: RefCell<Vec<(ModulePath, Ident)>>,
}

impl Names {
    pub fn new(source_dir: &Path) -> Self {
        Self {
            modules: Modules::new(source_dir),
            pending: RefCell::default(),
        }
    }

    /// A first name that the module does not know is taken for a crate's.
    pub fn resolve(&self, module: &[Ident], path: &[Ident]) -> Result<Target, Error> {
        let mut target = Target::Module(module.into());
        for (index, name) in path.iter().enumerate() {
            target = match target {
                Target::Module(_) if name == "crate" => Target::Module(Vec::new()),
                Target::Module(here) if name == "self" => Target::Module(here),
                Target::Module(here) if name == "super" => Target::Module(parent(&here).into()),
                Target::Module(here) => match self.look_up(&here, name)? {
                    Some((found, _)) => found,
                    None if index == 0 => Target::Unread(vec![name.clone()]),
                    None => self.undeclared(here, name)?,
                },
                other => Target::Unread(joined(&other.absolute(), name)),
            };
        }
        Ok(target)
    }

    fn undeclared(&self, module: ModulePath, name: &Ident) -> Result<Target, Error> {
        let child = joined(&module, name);
        // Some file systems would find `thing.rs` for `Thing`.
        let is_module = !name.to_string().starts_with(char::is_uppercase)
            && self.modules.get(&child)?.is_some();
        Ok(if is_module {
            Target::Module(child)
        } else {
            Target::Item(module, name.clone())
        })
    }

    /// What one name means in a module, and who can use that name.
    pub fn look_up(
        &self,
        module: &[Ident],
        name: &Ident,
    ) -> Result<Option<(Target, Access)>, Error> {
        let key = (module.to_vec(), name.clone());
        if self.pending.borrow().contains(&key) {
            return Ok(None);
        }
        self.pending.borrow_mut().push(key);
        let found = self.search(module, name);
        self.pending.borrow_mut().pop();
        found
    }

    fn search(&self, module: &[Ident], name: &Ident) -> Result<Option<(Target, Access)>, Error> {
        let Some(source) = self.modules.get(module)? else {
            return Ok(None);
        };
        if let Some(child) = source.declaration(name) {
            return Ok(Some((
                Target::Module(joined(module, name)),
                access(&child.vis, module),
            )));
        }
        if let Some(visibility) = source.items.iter().find_map(|item| defines(item, name)) {
            return Ok(Some((
                Target::Item(module.into(), name.clone()),
                access(visibility, module),
            )));
        }
        if let Some(import) = self
            .imports(module)?
            .iter()
            .find(|import| import.name.as_ref() == Some(name))
        {
            return Ok(Some((self.resolve(module, &import.path)?, import.access)));
        }
        for (glob, glob_access) in self.globs(module)? {
            if let Target::Module(from) = glob
                && let Some((found, access)) = self.look_up(&from, name)?
                && (access > Access::Private || module.starts_with(&from))
            {
                return Ok(Some((found, access.min(glob_access))));
            }
        }
        Ok(None)
    }

    /// What the module imports with `*`.
    pub fn globs(&self, module: &[Ident]) -> Result<Vec<(Target, Access)>, Error> {
        // A glob's own path is not looked for in the other globs, which would take factorial time.
        let key = (module.to_vec(), quote::format_ident!("self"));
        if self.pending.borrow().contains(&key) {
            return Ok(Vec::new());
        }
        let globs = self
            .imports(module)?
            .into_iter()
            .filter(|import| import.name.is_none());
        self.pending.borrow_mut().push(key);
        let found = globs
            .map(|glob| Ok((self.resolve(module, &glob.path)?, glob.access)))
            .collect();
        self.pending.borrow_mut().pop();
        found
    }

    fn imports(&self, module: &[Ident]) -> Result<Vec<Import>, Error> {
        let mut imports = Vec::new();
        for item in self
            .modules
            .get(module)?
            .iter()
            .flat_map(|source| &source.items)
        {
            if let Item::Use(item) = item {
                flatten(&item.tree, &[], access(&item.vis, module), &mut imports);
            }
        }
        Ok(imports)
    }

    /// The most public path to a target. `near` has more modules that may export it.
    pub fn best_path(
        &self,
        target: &Target,
        near: &[&[Ident]],
    ) -> Result<(Vec<Ident>, Access), Error> {
        let Target::Item(home, name) = target else {
            return Ok((target.absolute(), Access::Public));
        };
        let mut best = (target.absolute(), Access::Private);
        let ancestors = (0..=home.len()).rev().map(|length| &home[..length]);
        for module in near.iter().copied().chain(ancestors) {
            let renames = self
                .imports(module)?
                .into_iter()
                .filter(|import| import.path.last() == Some(name));
            for alias in renames
                .filter_map(|import| import.name)
                .chain([name.clone()])
            {
                let access = match self.look_up(module, &alias)? {
                    Some((found, access)) if found == *target => access,
                    // What a macro defines cannot be seen, and is taken to be public.
                    None if module == home.as_slice() && alias == *name => Access::Public,
                    _ => continue,
                };
                let access = access.min(self.access_of_module(module, near[0])?);
                if access > best.1 {
                    best = (Target::Item(module.into(), alias).absolute(), access);
                }
            }
        }
        Ok(best)
    }

    /// The `registered` module is public, as its user has said.
    fn access_of_module(&self, module: &[Ident], registered: &[Ident]) -> Result<Access, Error> {
        let mut least = Access::Public;
        for (depth, name) in module.iter().enumerate() {
            if !registered.starts_with(&module[..=depth])
                && let Some((_, access)) = self.look_up(&module[..depth], name)?
            {
                least = least.min(access);
            }
        }
        Ok(least)
    }
}

impl Target {
    pub fn absolute(&self) -> Vec<Ident> {
        let root = [quote::format_ident!("crate")];
        match self {
            Self::Module(path) => [&root, path.as_slice()].concat(),
            Self::Item(module, name) => {
                [&root, module.as_slice(), std::slice::from_ref(name)].concat()
            }
            Self::Unread(path) => path.clone(),
        }
    }
}

/// Who can name something that `module` declares with this visibility, apart from that module's relatives.
pub(super) fn access(visibility: &Visibility, module: &[Ident]) -> Access {
    match visibility {
        Visibility::Public(_) => Access::Public,
        Visibility::Restricted(to) if to.path.is_ident("crate") => Access::Crate,
        Visibility::Restricted(to) if to.path.is_ident("super") && module.len() == 1 => {
            Access::Crate
        }
        _ if module.is_empty() => Access::Crate,
        _ => Access::Private,
    }
}

fn defines<'a>(item: &'a Item, name: &Ident) -> Option<&'a Visibility> {
    let (own_name, visibility) = match item {
        Item::Const(item) => (&item.ident, &item.vis),
        Item::Enum(item) => (&item.ident, &item.vis),
        Item::Struct(item) => (&item.ident, &item.vis),
        Item::Trait(item) => (&item.ident, &item.vis),
        Item::Type(item) => (&item.ident, &item.vis),
        _ => return None,
    };
    (own_name == name || derived_root(item).is_some_and(|root| *name == root)).then_some(visibility)
}

fn flatten(tree: &UseTree, prefix: &[Ident], access: Access, imports: &mut Vec<Import>) {
    let (last, rename) = match tree {
        UseTree::Path(tree) => {
            return flatten(&tree.tree, &joined(prefix, &tree.ident), access, imports);
        }
        UseTree::Group(group) => {
            for tree in &group.items {
                flatten(tree, prefix, access, imports);
            }
            return;
        }
        UseTree::Glob(_) => {
            return imports.push(Import {
                path: prefix.into(),
                name: None,
                access,
            });
        }
        UseTree::Name(tree) => (&tree.ident, None),
        UseTree::Rename(tree) => (&tree.ident, Some(&tree.rename)),
    };
    let path = if last == "self" {
        prefix.into()
    } else {
        joined(prefix, last)
    };
    if let Some(name) = rename.or(path.last()).cloned() {
        imports.push(Import {
            path,
            name: Some(name),
            access,
        });
    }
}

pub(super) fn joined(path: &[Ident], name: &Ident) -> Vec<Ident> {
    path.iter().chain([name]).cloned().collect()
}

fn parent(module: &[Ident]) -> &[Ident] {
    module.split_last().map_or(module, |(_, parent)| parent)
}
