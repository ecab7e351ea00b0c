//! Reading `#[serde(..)]`, `#[kube(..)]` and the like.

use quote::ToTokens;
use syn::{Attribute, Expr, Item, Lit, Meta, Token, parse_quote, punctuated::Punctuated};

/// The arguments of every `#[name(..)]`, those behind a `cfg_attr` included.
pub(super) fn arguments(attrs: &[Attribute], name: &str) -> Vec<Meta> {
    all(attrs)
        .iter()
        .filter(|meta| meta.path().is_ident(name))
        .flat_map(inside)
        .collect()
}

/// Whether there is an attribute of this name, in whatever module.
pub(super) fn has_attribute(attrs: &[Attribute], name: &str) -> bool {
    all(attrs).iter().any(|meta| ends_in(meta, name))
}

pub(super) fn derives(attrs: &[Attribute], name: &str) -> bool {
    arguments(attrs, "derive")
        .iter()
        .any(|meta| ends_in(meta, name))
}

pub(super) fn is_test_only(attrs: &[Attribute]) -> bool {
    attrs
        .iter()
        .any(|attr| attr.meta == parse_quote!(cfg(test)))
}

pub(super) fn only(arguments: &[Meta], names: &[&str]) -> Vec<Meta> {
    arguments
        .iter()
        .filter(|meta| names.iter().any(|name| meta.path().is_ident(name)))
        .cloned()
        .collect()
}

pub(super) fn has(arguments: &[Meta], names: &[&str]) -> bool {
    !only(arguments, names).is_empty()
}

/// The text of `name = "text"`, or of `name(serialize = "text")`.
pub(super) fn text_of(arguments: &[Meta], name: &str) -> Option<String> {
    match only(arguments, &[name]).first()? {
        Meta::NameValue(found) => match &found.value {
            Expr::Lit(syn::ExprLit {
                lit: Lit::Str(text),
                ..
            }) => Some(text.value()),
            // kube also takes a type without quotes.
            Expr::Path(path) => Some(path.to_token_stream().to_string()),
            _ => None,
        },
        list => text_of(&inside(list), "serialize"),
    }
}

/// The name of the root that `#[derive(CustomResource)]` makes beside this item.
pub(super) fn derived_root(item: &Item) -> Option<String> {
    let kube = match item {
        Item::Struct(item) => arguments(&item.attrs, "kube"),
        Item::Enum(item) => arguments(&item.attrs, "kube"),
        _ => return None,
    };
    text_of(&kube, "root").or_else(|| text_of(&kube, "kind"))
}

fn all(attrs: &[Attribute]) -> Vec<Meta> {
    let unwrap = |attr: &Attribute| {
        if attr.path().is_ident("cfg_attr") {
            inside(&attr.meta)
        } else {
            vec![attr.meta.clone()]
        }
    };
    attrs.iter().flat_map(unwrap).collect()
}

fn inside(meta: &Meta) -> Vec<Meta> {
    let parsed = meta
        .require_list()
        .and_then(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated));
    parsed.into_iter().flatten().collect()
}

fn ends_in(meta: &Meta, name: &str) -> bool {
    meta.path()
        .segments
        .last()
        .is_some_and(|last| last.ident == name)
}
