//! Apply configurations: each struct again, with every field optional.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use serde_json::Value;
use syn::visit_mut::{self, VisitMut};

use super::{Crates, Module, doc};
use crate::{
    Error,
    model::{Field, KindModel, Shape, Ty, Types, VersionModel},
};

pub(crate) fn apply(kinds: &[KindModel], crates: &Crates) -> Result<Module, Error> {
    let Crates { types: types_crate, runtime } = crates;
    let mut files = BTreeMap::<String, (String, File)>::new();
    for kind in kinds {
        for version in kind.versions.iter().filter(|version| version.served) {
            let docs = format!("Apply configurations for `{}`.", kind.api_version(version));
            let (_, file) = files.entry(kind.group_version_name(version)).or_insert((docs, File::default()));
            let mut emitter = Emitter { types: &version.types, types_crate, pending: Vec::new() };
            file.items.extend(emitter.root(kind, version));
            while !emitter.pending.is_empty() {
                let name = emitter.pending.remove(0);
                match file.defined.insert(name.clone(), version.types.module.clone()) {
                    None => file.items.extend(emitter.nested(&name)),
                    Some(module) if module == version.types.module => {}
                    Some(_) => {
                        let place = kind.api_version(version);
                        return Err(Error::Registration(format!(
                            "two types in {place} are named {name}; rename one"
                        )));
                    }
                }
            }
        }
    }
    let modules = files.into_iter().map(|(name, (docs, File { items, .. }))| {
        Module::new(&name, &docs, quote!(use #runtime::apply; use serde::{Deserialize, Serialize}; #items))
    });
    let docs = "What to send in a server-side apply, by group and version.";
    Ok(Module::new("apply", docs, TokenStream::new()).with_children(modules))
}

#[derive(Default)]
struct File {
    items: TokenStream,
    defined: BTreeMap<String, syn::Path>,
}

struct Emitter<'a> {
    types: &'a Types,
    types_crate: &'a syn::Path,
    /// Structs that a field has mentioned.
    pending: Vec<String>,
}

impl<'a> Emitter<'a> {
    fn root(&mut self, kind: &KindModel, version: &VersionModel) -> TokenStream {
        let root = &self.types.root;
        let name = format_ident!("{root}Apply");
        let resource = self.types.path(self.types_crate, root);
        let is_own =
            |field: &&Field| !matches!(field.name().as_str(), "metadata" | "api_version" | "kind" | "types");
        let fields: Vec<_> = self.fields(root).filter(is_own).collect();
        let (declarations, setters) = self.members(root, &fields);
        let members = fields.iter().map(|field| &field.member);
        let header = self.header(root, None);
        let api_version = kind.api_version(version);
        let kind_name = kind.name();
        let same_shape =
            kind.versions.iter().filter(|other| !kind.has_webhook() || other.name == version.name);
        let same_shape = same_shape.map(|other| kind.api_version(other));
        let mut atomic_maps = Vec::new();
        find_atomic_maps(&version.schema, "", &mut atomic_maps);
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

            impl apply::ApplyConfiguration for #name {
                type Resource = #resource;
                const SAME_SHAPE: &[&str] = &[#(#same_shape),*];
                const ATOMIC_MAPS: &[&str] = &[#(#atomic_maps),*];

                fn metadata(&self) -> &apply::ObjectMetaApply {
                    &self.metadata
                }

                fn metadata_mut(&mut self) -> &mut apply::ObjectMetaApply {
                    &mut self.metadata
                }
            }
        }
    }

    fn nested(&mut self, source: &str) -> TokenStream {
        let name = format_ident!("{source}Apply");
        let (declarations, setters) = self.members(source, &self.fields(source).collect::<Vec<_>>());
        let header = self.header(source, Some(quote!(Default,)));
        quote! {
            #header
            pub struct #name { #declarations }

            impl #name { #setters }
        }
    }

    fn header(&self, source: &str, default: Option<TokenStream>) -> TokenStream {
        let docs = doc(format!("The fields of a [`{source}`]({}) that one manager owns.", self.link(source)));
        let naming = &self.types.defs[source].naming;
        let is_partial_eq = self.types.defs[&self.types.root].is_partial_eq;
        let partial_eq = is_partial_eq.then(|| quote!(PartialEq,));
        quote! {
            #docs
            #[derive(Clone, Debug, #default #partial_eq Serialize, Deserialize)]
            #(#[serde(#naming)])*
            #[must_use]
            #[non_exhaustive]
        }
    }

    fn fields(&self, source: &str) -> impl Iterator<Item = &'a Field> + use<'a> {
        let fields = match &self.types.defs[source].shape {
            Shape::Struct(fields) => fields.as_slice(),
            Shape::Enum(_) => &[],
        };
        fields.iter().filter(|field| !field.is_skipped)
    }

    /// The declaration and the setter of each field.
    fn members(&mut self, source: &str, fields: &[&Field]) -> (TokenStream, TokenStream) {
        let json = Ty::Other(syn::parse_quote!(serde_json::Value));
        let member = |field: &&Field| {
            let ty = match &field.ty {
                _ if field.has_custom_serializer => &json,
                Ty::Option(inner) => inner,
                ty => ty,
            };
            let type_ = self.type_of(ty);
            let (parameter, value) = self.setter_input(ty);
            let member = &field.member;
            let naming = &field.naming;
            let name = field.name();
            let field_docs =
                doc(format!("See [`{source}::{name}`]({}#structfield.{name}).", self.link(source)));
            let setter_docs = doc(format!("Sets `{name}`, replacing any earlier value."));
            let setter = format_ident!("with_{}", name.trim_matches('_'));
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
            (declaration, setter)
        };
        fields.iter().map(member).unzip()
    }

    /// The type of a setter's parameter, and the expression that makes the field of it.
    fn setter_input(&mut self, ty: &Ty) -> (TokenStream, TokenStream) {
        let mut element = |ty: &Ty, name: TokenStream| match self.type_of(ty) {
            type_ if type_.to_string() == "String" => (quote!(impl Into<String>), Some(quote!(#name.into()))),
            type_ => (type_, None),
        };
        match ty {
            Ty::List(_, item) => {
                let (item, converted) = element(item, quote!(item));
                let map = converted.map(|_| quote!(.map(Into::into)));
                (quote!(impl IntoIterator<Item = #item>), quote!(value.into_iter() #map .collect()))
            }
            Ty::Map(_, key, item) => {
                let (key, new_key) = element(key, quote!(key));
                let (item, new_item) = element(item, quote!(item));
                let map = (new_key.is_some() || new_item.is_some()).then(|| {
                    let key = new_key.unwrap_or(quote!(key));
                    let item = new_item.unwrap_or(quote!(item));
                    quote!(.map(|(key, item)| (#key, #item)))
                });
                (quote!(impl IntoIterator<Item = (#key, #item)>), quote!(value.into_iter() #map .collect()))
            }
            _ => {
                let (type_, converted) = element(ty, quote!(value));
                (type_, converted.unwrap_or(quote!(value)))
            }
        }
    }

    fn type_of(&mut self, ty: &Ty) -> TokenStream {
        // An apply configuration is neither `Ord` nor `Hash`, and a set is a list on the wire.
        if let Ty::List(_, item) = ty {
            let item = self.type_of(item);
            return quote!(Vec<#item>);
        }
        ty.tokens(&mut |leaf| match leaf {
            Ty::Local(name) if self.types.defs[name].is_plain_object => {
                self.pending.push(name.clone());
                format_ident!("{name}Apply").to_token_stream()
            }
            Ty::Local(name) => self.types.path(self.types_crate, name),
            _ if leaf.describe().ends_with("apis::meta::v1::Condition") => quote!(apply::ConditionApply),
            Ty::Other(type_) => {
                let mut type_ = type_.clone();
                RenameCrate(self.types_crate).visit_type_mut(&mut type_);
                type_.to_token_stream()
            }
            _ => TokenStream::new(),
        })
    }

    fn link(&self, source: &str) -> String {
        self.types.path(self.types_crate, source).to_string().replace(' ', "")
    }
}

/// Makes `crate::` paths from the types' source work in the client's crate.
struct RenameCrate<'a>(&'a syn::Path);

impl VisitMut for RenameCrate<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        if path.segments.first().is_some_and(|first| first.ident == "crate") {
            path.segments = self.0.segments.iter().chain(path.segments.iter().skip(1)).cloned().collect();
        }
    }
}

fn find_atomic_maps(schema: &Value, path: &str, found: &mut Vec<String>) {
    if schema["x-kubernetes-map-type"] == "atomic" {
        return found.push(path.into());
    }
    for (name, child) in schema["properties"].as_object().into_iter().flatten() {
        find_atomic_maps(child, &format!("{path}.{name}"), found);
    }
    for child in ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)) {
        find_atomic_maps(child, &format!("{path}.*"), found);
    }
}
