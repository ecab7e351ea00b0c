//! How generated conversions name each version's types.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::{Ty, TypeId, VersionModel};

pub(super) fn import(version: &VersionModel) -> TokenStream {
    let module = &version.types.module;
    let name = version.ident();
    let is_named_so = module
        .segments
        .last()
        .is_some_and(|last| last.ident == name);
    let rename = (!is_named_so).then(|| quote!(as #name));
    quote!(use crate::#module #rename;)
}

/// The type, by way of its version's import where it is in that module.
pub(super) fn type_path(version: &VersionModel, ty: &Ty) -> TokenStream {
    let module = &version.types.module;
    let prefix = format!("{} ::", quote!(crate::#module));
    let spelling = ty.spelling();
    spelling
        .to_string()
        .replace(&prefix, &format!("{} ::", version.ident()))
        .parse()
        .unwrap_or(spelling)
}

pub(super) fn local_path(version: &VersionModel, id: &TypeId) -> TokenStream {
    type_path(version, &Ty::Local(id.clone()))
}

/// The type without its arguments, as a pattern has it.
pub(super) fn pattern_path(version: &VersionModel, id: &TypeId) -> TokenStream {
    let path = &version.types.defs[id].path;
    type_path(version, &Ty::other(syn::parse_quote!(#path)))
}
