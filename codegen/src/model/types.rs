//! The Rust types of one version.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Ident, Member};

pub(crate) struct Types {
    /// The path of the version's module within its crate.
    pub module: syn::Path,
    pub root: String,
    pub defs: BTreeMap<String, TypeDef>,
}

impl Types {
    /// The full path of one of these types, as seen by code that calls their crate `krate`.
    pub fn path(&self, krate: &syn::Path, name: &str) -> TokenStream {
        let module = &self.module;
        let name = format_ident!("{name}");
        quote!(#krate::#module::#name)
    }

    /// The type with full paths, by which it can be compared with one of another version.
    pub fn resolve(&self, ty: &Ty) -> String {
        let spell = &mut |leaf: &Ty| match leaf {
            Ty::Local(name) => self.path(&syn::parse_quote!(crate), name),
            Ty::Other(type_) => type_.to_token_stream(),
            _ => TokenStream::new(),
        };
        ty.tokens(spell).to_string().replace(' ', "")
    }
}

pub(crate) struct TypeDef {
    pub shape: Shape,
    /// The serde attributes that decide the names of its fields on the wire.
    pub naming: Vec<syn::Meta>,
    /// Whether it is written as an object with one property per field.
    pub is_plain_object: bool,
    pub is_partial_eq: bool,
}

pub(crate) enum Shape {
    Struct(Vec<Field>),
    Enum(Vec<Variant>),
}

pub(crate) struct Variant {
    pub name: Ident,
    pub fields: Vec<Field>,
}

pub(crate) struct Field {
    pub member: Member,
    pub ty: Ty,
    /// The serde attributes that decide its name and place on the wire.
    pub naming: Vec<syn::Meta>,
    pub is_skipped: bool,
    pub has_custom_serializer: bool,
}

impl Field {
    pub fn plain(name: &str, ty: Ty) -> Self {
        let member = Member::Named(format_ident!("{name}"));
        Self { member, ty, naming: Vec::new(), is_skipped: false, has_custom_serializer: false }
    }

    pub fn name(&self) -> String {
        self.member.to_token_stream().to_string().trim_start_matches("r#").into()
    }
}

/// A field's type. Paths are absolute, and those into the types' own crate start with `crate`.
#[derive(Clone, PartialEq)]
pub(crate) enum Ty {
    /// A type that this version defines.
    Local(String),
    Option(Box<Ty>),
    Box(Box<Ty>),
    /// A `Vec` or a set.
    List(syn::Path, Box<Ty>),
    Map(syn::Path, Box<Ty>, Box<Ty>),
    Other(Box<syn::Type>),
}

impl Ty {
    /// Spells the type out, with `leaf` spelling each `Local` and `Other` in it.
    pub fn tokens(&self, leaf: &mut dyn FnMut(&Ty) -> TokenStream) -> TokenStream {
        let (outer, arguments) = match self {
            Self::Local(_) | Self::Other(_) => return leaf(self),
            Self::Option(inner) => (quote!(Option), vec![inner]),
            Self::Box(inner) => (quote!(Box), vec![inner]),
            Self::List(path, item) => (quote!(#path), vec![item]),
            Self::Map(path, key, value) => (quote!(#path), vec![key, value]),
        };
        let arguments = arguments.into_iter().map(|argument| argument.tokens(leaf));
        quote!(#outer<#(#arguments),*>)
    }

    /// The type as a person would write it, for messages.
    pub fn describe(&self) -> String {
        let tokens = self.tokens(&mut |leaf| match leaf {
            Self::Local(name) => format_ident!("{name}").to_token_stream(),
            Self::Other(type_) => type_.to_token_stream(),
            _ => TokenStream::new(),
        });
        tokens.to_string().replace(' ', "")
    }
}
