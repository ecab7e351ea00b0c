//! A crate's modules, each read when it is first asked for.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use syn::{Ident, Item, ItemMod, ext::IdentExt};

use super::attributes::{is_test_only, text_of};
use crate::Error;

/// A module's path below the crate's root.
pub(super) type ModulePath = Vec<Ident>;

pub(super) struct Module {
    pub file: PathBuf,
    pub items: Vec<Item>,
    /// Where the files of its children are.
    children_dir: PathBuf,
    /// What a child's `#[path]` is relative to.
    base_dir: PathBuf,
}

pub(super) struct Modules {
    source_dir: PathBuf,
    read: RefCell<BTreeMap<ModulePath, Option<Rc<Module>>>>,
}

impl Modules {
    pub fn new(source_dir: &Path) -> Self {
        Self {
            source_dir: source_dir.into(),
            read: RefCell::default(),
        }
    }

    /// `None` if there is neither a file nor a folder for it.
    pub fn get(&self, path: &[Ident]) -> Result<Option<Rc<Module>>, Error> {
        if let Some(known) = self.read.borrow().get(path) {
            return Ok(known.clone());
        }
        let module = match path.split_last() {
            None => {
                let roots = ["lib.rs", "mod.rs", "main.rs"].map(|name| self.source_dir.join(name));
                Module::first_of(&roots, &self.source_dir)?
            }
            Some((name, parent)) => match self.get(parent)? {
                Some(parent) => parent.child(name)?,
                None => None,
            },
        };
        let module = module.map(Rc::new);
        self.read.borrow_mut().insert(path.into(), module.clone());
        Ok(module)
    }
}

impl Module {
    pub fn declaration(&self, child: &Ident) -> Option<&ItemMod> {
        self.items.iter().find_map(|item| match item {
            Item::Mod(found) if found.ident == *child => Some(found),
            _ => None,
        })
    }

    fn child(&self, name: &Ident) -> Result<Option<Self>, Error> {
        let dir = self.children_dir.join(name.unraw().to_string());
        let declaration = self.declaration(name);
        if let Some((_, items)) = declaration.and_then(|found| found.content.clone()) {
            return Ok(Some(Self::new(&self.file, items, &dir, &dir)));
        }
        let attributes: Vec<_> = declaration
            .iter()
            .flat_map(|found| &found.attrs)
            .map(|it| it.meta.clone())
            .collect();
        if let Some(path) = text_of(&attributes, "path") {
            let file = self.base_dir.join(path);
            return Self::read(&file, file.parent().unwrap_or(&dir)).map(Some);
        }
        Self::first_of(&[dir.join("mod.rs"), dir.with_extension("rs")], &dir)
    }

    /// A folder that has none of the files is a module with only children.
    fn first_of(files: &[PathBuf], dir: &Path) -> Result<Option<Self>, Error> {
        match files.iter().find(|file| file.exists()) {
            Some(file) => Self::read(file, dir).map(Some),
            None => Ok(dir.is_dir().then(|| Self::new(dir, Vec::new(), dir, dir))),
        }
    }

    fn read(file: &Path, children_dir: &Path) -> Result<Self, Error> {
        let text = fs::read_to_string(file).map_err(Error::io(file))?;
        let parsed = syn::parse_file(&text).map_err(|error| Error::Source {
            path: file.into(),
            problem: error.to_string(),
        })?;
        Ok(Self::new(
            file,
            parsed.items,
            children_dir,
            file.parent().unwrap_or(children_dir),
        ))
    }

    fn new(file: &Path, mut items: Vec<Item>, children_dir: &Path, base_dir: &Path) -> Self {
        items.retain(|item| match item {
            Item::Enum(item) => !is_test_only(&item.attrs),
            Item::Mod(item) => !is_test_only(&item.attrs),
            Item::Struct(item) => !is_test_only(&item.attrs),
            Item::Type(item) => !is_test_only(&item.attrs),
            Item::Use(item) => !is_test_only(&item.attrs),
            _ => true,
        });
        Self {
            file: file.into(),
            items,
            children_dir: children_dir.into(),
            base_dir: base_dir.into(),
        }
    }
}
