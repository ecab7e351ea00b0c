//! Apply configurations: each struct again, with every field optional.

mod maps;
mod names;

use std::collections::BTreeMap;

use maps::Maps;
use names::{configuration_names, setter_name};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Ident;

use super::{crates::Crates, module::Module, tokens::doc};
use crate::{
    Error,
    model::{Field, KindModel, Shape, Ty, TypeDef, TypeId, Types, VersionModel, Wire},
};

pub(crate) fn apply(kinds: &[KindModel], crates: &Crates) -> Result<Module, Error> {
    let runtime = &crates.runtime;
    let mut files = BTreeMap::<String, (String, File)>::new();
    // A struct that two kinds share is written once, and needs `PartialEq` if either has it.
    let mut kinds: Vec<_> = kinds.iter().collect();
    kinds.sort_by_key(|kind| !kind.storage().types.root().is_partial_eq);
    for kind in kinds {
        for version in kind.versions.iter().filter(|version| version.served) {
            let docs = format!("Apply configurations for `{}`.", kind.api_version(version));
            let (_, file) = files
                .entry(kind.group_version_name(version))
                .or_insert((docs, File::default()));
            file.add(kind, version, crates)?;
        }
    }
    let modules = files.into_iter().map(|(name, (docs, File { items, .. }))| {
        Module::new(
            &name,
            &docs,
            quote!(use #runtime::{apply, internal}; use serde::{Deserialize, Serialize}; #items),
        )
    });
    let docs = "What to send in a server-side apply, by group and version.";
    Ok(Module::new("apply", docs, TokenStream::new()).with_children(modules))
}

#[derive(Default)]
struct File {
    items: TokenStream,
    /// The type that each configuration is for.
    defined: BTreeMap<Ident, String>,
}

impl File {
    fn add(
        &mut self,
        kind: &KindModel,
        version: &VersionModel,
        crates: &Crates,
    ) -> Result<(), Error> {
        let types = &version.types;
        let names = configuration_names(types);
        let mut emitter = Emitter {
            types,
            crates,
            names,
            pending: Vec::new(),
            problems: Vec::new(),
        };
        self.items.extend(emitter.root(kind, version));
        while !emitter.pending.is_empty() {
            let id = emitter.pending.remove(0);
            let identity = types.identity(&Ty::Local(id.clone()));
            match self
                .defined
                .insert(emitter.names[&id].clone(), identity.clone())
            {
                None => self.items.extend(emitter.nested(&id)),
                Some(earlier) if earlier == identity => {}
                Some(_) => {
                    let place = kind.api_version(version);
                    let name = &types.defs[&id].name;
                    return Err(Error::Registration(format!(
                        "two types in {place} are named {name}; rename one"
                    )));
                }
            }
        }
        if emitter.problems.is_empty() {
            return Ok(());
        }
        Err(Error::Refused {
            subject: format!("{} {}", kind.name(), version.name),
            problems: emitter.problems,
        })
    }
}

struct Emitter<'a> {
    types: &'a Types,
    crates: &'a Crates,
    names: BTreeMap<TypeId, Ident>,
    /// Structs that a field has mentioned.
    pending: Vec<TypeId>,
    problems: Vec<String>,
}

impl Emitter<'_> {
    fn root(&mut self, kind: &KindModel, version: &VersionModel) -> TokenStream {
        let root = self.types.root();
        let name = self.names[&self.types.root].clone();
        let resource = self.crates.root(self.types);
        let fields: Vec<_> = fields(root).filter(|field| !field.is_standard()).collect();
        let (declarations, setters) = self.members(root, &fields);
        let members = fields.iter().map(|field| &field.member);
        let header = self.header(root, quote!(), quote!(Deserialize));
        let serialize = self.serialize_root(&fields);
        let api_version = kind.api_version(version);
        let kind_name = kind.name();
        let same_shape = kind
            .versions
            .iter()
            .filter(|other| kind.has_one_shape() || other.name == version.name);
        let same_shape = same_shape.map(|other| kind.api_version(other));
        let mut maps = Maps::default();
        maps.find(&version.schema, "");
        let Maps { atomic, defaulted } = maps;
        quote! {
            #header
            pub struct #name {
                #[serde(rename = "apiVersion")]
                api_version: String,
                kind: String,
                /// The object's name, and the metadata to own.
                pub metadata: apply::ObjectMetaApply,
                #declarations
            }

            impl #name {
                /// Owns nothing yet in the object with this name.
                pub fn new(name: &str) -> Self {
                    Self {
                        api_version: #api_version.into(),
                        kind: #kind_name.into(),
                        metadata: apply::ObjectMetaApply::named(name),
                        #(#members: None,)*
                    }
                }

                #setters
            }

            impl internal::Shape for #name {
                const SAME_SHAPE: &[&str] = &[#(#same_shape),*];
                const ATOMIC_MAPS: &[&str] = &[#(#atomic),*];
                const DEFAULTED_MAPS: &[&str] = &[#(#defaulted),*];
            }

            impl apply::ApplyConfiguration for #name {
                type Resource = #resource;

                fn metadata(&self) -> &apply::ObjectMetaApply {
                    &self.metadata
                }

                fn metadata_mut(&mut self) -> &mut apply::ObjectMetaApply {
                    &mut self.metadata
                }
            }

            impl Serialize for #name {
                #serialize
            }
        }
    }

    /// What a derive would write, with a last step that leaves out what `extract` had to make up.
    fn serialize_root(&mut self, fields: &[&Field]) -> TokenStream {
        let naming = &self.types.root().naming;
        let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
        let declarations = fields.iter().map(|field| {
            let Field { member, naming, .. } = field;
            let type_ = self.type_of(&value_type(field));
            quote!(#[serde(#(#naming,)* skip_serializing_if = "Option::is_none")] #member: &'a Option<#type_>,)
        });
        quote! {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                #[derive(Serialize)]
                #(#[serde(#naming)])*
                struct Fields<'a> {
                    #[serde(rename = "apiVersion")]
                    api_version: &'a str,
                    kind: &'a str,
                    metadata: &'a apply::ObjectMetaApply,
                    #(#declarations)*
                }
                let Self { api_version, kind, metadata, #(#members),* } = self;
                internal::serialize_configuration(metadata, &Fields { api_version, kind, metadata, #(#members),* }, serializer)
            }
        }
    }

    fn nested(&mut self, id: &TypeId) -> TokenStream {
        let source = &self.types.defs[id];
        let name = self.names[id].clone();
        let (declarations, setters) = self.members(source, &fields(source).collect::<Vec<_>>());
        let header = self.header(source, quote!(Default,), quote!(Serialize, Deserialize));
        quote! {
            #header
            pub struct #name { #declarations }

            impl #name { #setters }
        }
    }

    fn header(&self, source: &TypeDef, default: TokenStream, serde: TokenStream) -> TokenStream {
        let docs = doc(format!(
            "The fields of a [`{}`]({}) that one manager owns.",
            source.name,
            self.link(source)
        ));
        let naming = &source.naming;
        let partial_eq = self.types.root().is_partial_eq.then(|| quote!(PartialEq,));
        quote! {
            #docs
            #[derive(Clone, Debug, #default #partial_eq #serde)]
            #(#[serde(#naming)])*
            #[must_use]
            #[non_exhaustive]
        }
    }

    /// The declaration and the setter of each field.
    fn members(&mut self, source: &TypeDef, fields: &[&Field]) -> (TokenStream, TokenStream) {
        let owner = &source.name;
        let mut declarations = TokenStream::new();
        let mut setters = TokenStream::new();
        for field in fields {
            let ty = &value_type(field);
            if let Some(obstacle) = self.obstacle(ty) {
                self.problems
                    .push(format!("`{owner}::{}`: {obstacle}", field.name()));
            }
            let type_ = self.type_of(ty);
            let (parameter, value) = self.setter_input(ty);
            let member = &field.member;
            let naming = &field.naming;
            let name = field.name();
            let field_docs = doc(format!(
                "See [`{owner}::{name}`]({}#structfield.{name}).",
                self.link(source)
            ));
            let setter_docs = doc(format!("Sets `{name}`, replacing any earlier value."));
            let setter = setter_name(field, fields);
            let declaration = quote! {
                #field_docs
                #[serde(#(#naming,)* skip_serializing_if = "Option::is_none")]
                pub #member: Option<#type_>,
            };
            let setter = quote! {
                #setter_docs
                pub fn #setter(mut self, value: #parameter) -> Self {
                    self.#member = Some(#value);
                    self
                }
            };
            declarations.extend(declaration);
            setters.extend(setter);
        }
        (declarations, setters)
    }

    /// The type of a setter's parameter, and the expression that makes the field of it.
    fn setter_input(&mut self, ty: &Ty) -> (TokenStream, TokenStream) {
        let mut element = |ty: &Ty, name: TokenStream| match self.type_of(ty) {
            type_ if type_.to_string() == "String" => {
                (quote!(impl Into<String>), Some(quote!(#name.into())))
            }
            type_ => (type_, None),
        };
        match ty {
            Ty::List(_, item) => {
                let (item, converted) = element(item, quote!(item));
                let map = converted.map(|_| quote!(.map(Into::into)));
                (
                    quote!(impl IntoIterator<Item = #item>),
                    quote!(value.into_iter() #map .collect()),
                )
            }
            Ty::Map(_, key, item) => {
                let (key, new_key) = element(key, quote!(key));
                let (item, new_item) = element(item, quote!(item));
                let map = (new_key.is_some() || new_item.is_some()).then(|| {
                    let key = new_key.unwrap_or(quote!(key));
                    let item = new_item.unwrap_or(quote!(item));
                    quote!(.map(|(key, item)| (#key, #item)))
                });
                (
                    quote!(impl IntoIterator<Item = (#key, #item)>),
                    quote!(value.into_iter() #map .collect()),
                )
            }
            _ => {
                let (type_, converted) = element(ty, quote!(value));
                (type_, converted.unwrap_or(quote!(value)))
            }
        }
    }

    fn type_of(&mut self, ty: &Ty) -> TokenStream {
        with_plain_lists(ty).tokens(&mut |leaf| match leaf {
            Ty::Local(id) if self.has_configuration(id) => {
                self.pending.push(id.clone());
                self.names[id].to_token_stream()
            }
            _ if leaf.is_condition() => quote!(apply::ConditionApply),
            _ => self.crates.spell(leaf),
        })
    }

    fn has_configuration(&self, id: &TypeId) -> bool {
        *id != self.types.root && self.names.contains_key(id)
    }

    /// Why a type that is sent whole cannot be named.
    fn obstacle(&self, ty: &Ty) -> Option<String> {
        let mut first = None;
        ty.tokens(&mut |leaf| {
            if first.is_none() && !matches!(leaf, Ty::Local(id) if self.has_configuration(id)) {
                first = self
                    .types
                    .obstacle_to_naming(leaf, self.crates.needed_access());
            }
            TokenStream::new()
        });
        first
    }

    fn link(&self, source: &TypeDef) -> String {
        self.crates
            .relocate(source.path.to_token_stream())
            .to_string()
            .replace(' ', "")
    }
}

fn fields(source: &TypeDef) -> impl Iterator<Item = &Field> {
    let fields = match &source.shape {
        Shape::Struct(fields) => fields.list.as_slice(),
        Shape::Enum(_) => &[],
    };
    fields.iter().filter(|field| field.wire != Wire::Skipped)
}

/// What a configuration holds for a field that is set.
fn value_type(field: &Field) -> Ty {
    match &field.ty {
        _ if field.serializer.is_some() => Ty::other(syn::parse_quote!(serde_json::Value)),
        Ty::Option(inner) => (**inner).clone(),
        ty => ty.clone(),
    }
}

/// An apply configuration is neither `Ord` nor `Hash`, and a set is a list on the wire.
fn with_plain_lists(ty: &Ty) -> Ty {
    let plain = |inner: &Ty| Box::new(with_plain_lists(inner));
    match ty {
        Ty::List(_, item) => Ty::List(syn::parse_quote!(Vec), plain(item)),
        Ty::Option(inner) => Ty::Option(plain(inner)),
        Ty::Box(inner) => Ty::Box(plain(inner)),
        Ty::Map(path, key, value) => Ty::Map(path.clone(), key.clone(), plain(value)),
        Ty::Local(_) | Ty::Other(_) => ty.clone(),
    }
}
