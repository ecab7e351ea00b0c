//! Paths from generated client code into other crates.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};

use crate::model::{Access, Ty, Types};

/// How generated client code names other crates.
pub(crate) struct Crates {
    pub types: syn::Path,
    pub runtime: syn::Path,
}

impl Crates {
    /// How client code names one of the API's types.
    pub(super) fn spell(&self, ty: &Ty) -> TokenStream {
        self.relocate(ty.spelling())
    }

    pub(super) fn root(&self, types: &Types) -> TokenStream {
        self.spell(&Ty::Local(types.root.clone()))
    }

    /// Makes `crate::` paths from the types' source work in the client's crate.
    pub(super) fn relocate(&self, type_: TokenStream) -> TokenStream {
        let Ok(mut parsed) = syn::parse2::<syn::Type>(type_.clone()) else {
            return type_;
        };
        RenameCrate(&self.types).visit_type_mut(&mut parsed);
        parsed.to_token_stream()
    }

    /// The access that a type must have for client code to name it.
    pub(super) fn needed_access(&self) -> Access {
        if self
            .types
            .segments
            .first()
            .is_some_and(|first| first.ident == "crate")
        {
            Access::Crate
        } else {
            Access::Public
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
