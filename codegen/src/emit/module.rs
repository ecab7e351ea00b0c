//! A tree of generated modules, and the files that hold it.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::Error;

pub(crate) struct RustFile {
    pub path: PathBuf,
    pub docs: String,
    pub items: String,
}

#[derive(Clone)]
pub(crate) struct Module {
    name: String,
    is_public: bool,
    docs: String,
    items: TokenStream,
    children: Vec<Module>,
}

impl Module {
    pub(super) fn new(name: &str, docs: &str, items: TokenStream) -> Self {
        Self {
            name: name.into(),
            is_public: true,
            docs: docs.into(),
            items,
            children: Vec::new(),
        }
    }

    pub(super) fn private(self) -> Self {
        Self {
            is_public: false,
            ..self
        }
    }

    pub(super) fn public(self) -> Self {
        Self {
            is_public: true,
            ..self
        }
    }

    pub(super) fn with_children(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self {
            children: children.into_iter().collect(),
            ..self
        }
    }

    /// The top of an output folder.
    pub fn folder(children: impl IntoIterator<Item = Self>) -> Self {
        Self::new(
            "",
            "Code that follows from the API types.",
            TokenStream::new(),
        )
        .with_children(children)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.children.is_empty()
    }

    /// The source of this module and those below it, given the path of its file without the extension.
    pub fn files(&self, stem: &Path) -> Result<Vec<RustFile>, Error> {
        let path = if self.children.is_empty() {
            stem.with_extension("rs")
        } else {
            stem.join("mod.rs")
        };
        let declarations = self.children.iter().map(|child| {
            let name = format_ident!("{}", child.name);
            let visibility = child.is_public.then(|| quote!(pub));
            quote!(#visibility mod #name;)
        });
        let items = &self.items;
        let file = syn::parse2(quote!(#(#declarations)* #items))
            .map_err(|error| Error::Format(format!("{}: {error}", path.display())))?;
        let mut files = vec![RustFile {
            path,
            docs: self.docs.clone(),
            items: space_out(&prettyplease::unparse(&file)),
        }];
        for child in &self.children {
            files.extend(child.files(&stem.join(&child.name))?);
        }
        Ok(files)
    }
}

/// Adds the blank lines between items that neither prettyplease nor rustfmt will.
fn space_out(source: &str) -> String {
    let mut spaced = String::new();
    let mut previous = "";
    for line in source.lines() {
        let starts_item = ["///", "impl", "fn ", "#[derive"]
            .iter()
            .any(|start| line.trim_start().starts_with(start));
        if starts_item && previous.ends_with(['}', ';']) {
            spaced.push('\n');
        }
        spaced.extend([line, "\n"]);
        previous = line;
    }
    spaced
}
