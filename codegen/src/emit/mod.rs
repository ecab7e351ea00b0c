//! Generated Rust: one file per generator, and the module tree they share.

mod apply;
mod clientset;
mod conversions;
mod crds;
mod markers;
mod webhooks;

use std::path::{Path, PathBuf};

pub(crate) use apply::apply;
pub(crate) use clientset::clientset;
pub(crate) use conversions::conversions;
pub(crate) use crds::crds;
pub(crate) use markers::markers;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::{self, VisitMut};
pub(crate) use webhooks::webhooks;

use crate::{
    Error,
    model::{Reach, Ty, Types},
};

/// How generated client code names other crates.
pub(crate) struct Crates {
    pub types: syn::Path,
    pub runtime: syn::Path,
}

impl Crates {
    /// How client code names one of the API's types.
    fn spell(&self, ty: &Ty) -> TokenStream {
        self.relocate(ty.spelling())
    }

    fn root(&self, types: &Types) -> TokenStream {
        self.spell(&Ty::Local(types.root.clone()))
    }

    /// Makes `crate::` paths from the types' source work in the client's crate.
    fn relocate(&self, type_: TokenStream) -> TokenStream {
        let Ok(mut parsed) = syn::parse2::<syn::Type>(type_.clone()) else {
            return type_;
        };
        RenameCrate(&self.types).visit_type_mut(&mut parsed);
        parsed.to_token_stream()
    }

    /// The reach that a type must have for client code to name it.
    fn needed_reach(&self) -> Reach {
        if self
            .types
            .segments
            .first()
            .is_some_and(|first| first.ident == "crate")
        {
            Reach::Crate
        } else {
            Reach::Everyone
        }
    }
}

struct RenameCrate<'a>(&'a syn::Path);

impl VisitMut for RenameCrate<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        if path
            .segments
            .first()
            .is_some_and(|first| first.ident == "crate")
        {
            path.segments = self
                .0
                .segments
                .iter()
                .chain(path.segments.iter().skip(1))
                .cloned()
                .collect();
        }
    }
}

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
    fn new(name: &str, docs: &str, items: TokenStream) -> Self {
        Self {
            name: name.into(),
            is_public: true,
            docs: docs.into(),
            items,
            children: Vec::new(),
        }
    }

    fn private(self) -> Self {
        Self {
            is_public: false,
            ..self
        }
    }

    fn with_children(self, children: impl IntoIterator<Item = Self>) -> Self {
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

/// A doc comment.
fn doc(text: impl AsRef<str>) -> TokenStream {
    let text = format!(" {}", text.as_ref());
    quote!(#[doc = #text])
}

/// A literal that keeps the text's lines, so that a change to it reads well in a diff.
fn raw_string(text: &str) -> TokenStream {
    let mut hashes = "#".to_owned();
    while text.contains(&format!("\"{hashes}")) {
        hashes.push('#');
    }
    let literal = format!("r{hashes}\"{text}\"{hashes}")
        .parse()
        .unwrap_or_else(|_| Literal::string(text));
    quote!(#literal)
}
