//! Reading a version's types from its source file.
//!
//! A JSON schema has neither the Rust names of fields nor their exact types, and generated Rust
//! needs both.

use std::{collections::BTreeMap, fs, path::Path};

use quote::format_ident;
use syn::{
    Attribute, Expr, GenericArgument, Ident, Item, Lit, Meta, PathArguments, PathSegment, Token, Type,
    UseTree, parse_quote,
    punctuated::Punctuated,
    visit_mut::{self, VisitMut},
};

use super::{Field, Shape, Ty, TypeDef, Types, Variant, parse_path};
use crate::Error;

pub(super) fn read(source_dir: &Path, module: &str, kind: &str) -> Result<Types, Error> {
    let module_path = parse_path(module)?;
    let base = source_dir.join(module.replace("::", "/"));
    let path = Some(base.join("mod.rs")).filter(|path| path.exists()).unwrap_or(base.with_extension("rs"));
    let problem = |problem: String| Error::Source { path: path.clone(), problem };
    let text = fs::read_to_string(&path).map_err(Error::io(&path))?;
    let file = syn::parse_file(&text).map_err(|error| problem(error.to_string()))?;

    let mut scope = Scope::new(&module_path, &file.items);
    let mut defs = BTreeMap::new();
    let mut derived_root = None;
    for item in &file.items {
        let (name, attrs, shape) = match item {
            Item::Struct(item) => (&item.ident, &item.attrs, Shape::Struct(scope.fields(&item.fields))),
            Item::Enum(item) => {
                let variant =
                    |v: &syn::Variant| Variant { name: v.ident.clone(), fields: scope.fields(&v.fields) };
                (&item.ident, &item.attrs, Shape::Enum(item.variants.iter().map(variant).collect()))
            }
            _ => continue,
        };
        let def = type_def(shape, attrs);
        let kube = arguments(attrs, "kube");
        if text_of(&kube, "kind").is_some_and(|found| found == kind) {
            let root = text_of(&kube, "root").unwrap_or_else(|| kind.into());
            derived_root = Some((root, scope.derived_root(name, &kube)));
        }
        defs.insert(name.to_string(), def);
    }

    let root = match derived_root {
        _ if defs.contains_key(kind) && derived_root.as_ref().is_none_or(|(_, root)| !root.wraps(kind)) => {
            kind.into()
        }
        Some((name, def)) => {
            defs.insert(name.clone(), def);
            name
        }
        None => return Err(problem(format!("found neither `struct {kind}` nor `#[kube(kind = {kind:?})]`"))),
    };
    Ok(Types { module: module_path, root, defs })
}

impl TypeDef {
    fn wraps(&self, name: &str) -> bool {
        matches!(&self.shape, Shape::Struct(fields) if fields.iter().any(|field| field.ty == Ty::Local(name.into())))
    }
}

fn type_def(shape: Shape, attrs: &[Attribute]) -> TypeDef {
    let serde = arguments(attrs, "serde");
    let derives = |name: &str| {
        arguments(attrs, "derive")
            .iter()
            .any(|meta| meta.path().segments.last().is_some_and(|s| s.ident == name))
    };
    let has_named_fields = matches!(&shape, Shape::Struct(fields)
        if fields.iter().all(|field| matches!(field.member, syn::Member::Named(_))));
    TypeDef {
        shape,
        naming: only(&serde, &["rename_all"]),
        is_plain_object: has_named_fields
            && derives("Serialize")
            && only(&serde, &["transparent", "into", "tag"]).is_empty(),
        is_partial_eq: derives("PartialEq"),
    }
}

/// The names that a module can see.
struct Scope<'a> {
    module: Vec<Ident>,
    locals: Vec<&'a Ident>,
    children: Vec<&'a Ident>,
    aliases: BTreeMap<&'a Ident, &'a Type>,
    imports: BTreeMap<Ident, Vec<Ident>>,
}

impl<'a> Scope<'a> {
    fn new(module: &syn::Path, items: &'a [Item]) -> Self {
        let module = module.segments.iter().map(|segment| segment.ident.clone()).collect();
        let children = items
            .iter()
            .filter_map(|item| if let Item::Mod(child) = item { Some(&child.ident) } else { None })
            .collect();
        let mut scope =
            Self { module, children, locals: Vec::new(), aliases: BTreeMap::new(), imports: BTreeMap::new() };
        for item in items {
            match item {
                Item::Struct(item) => scope.locals.push(&item.ident),
                Item::Enum(item) => scope.locals.push(&item.ident),
                Item::Type(item) => {
                    scope.aliases.insert(&item.ident, &item.ty);
                }
                Item::Use(item) => {
                    scope.import(&item.tree, Vec::new(), matches!(item.vis, syn::Visibility::Public(_)))
                }
                _ => {}
            }
        }
        scope
    }

    fn import(&mut self, tree: &UseTree, mut path: Vec<Ident>, is_public: bool) {
        let (name, rename) = match tree {
            UseTree::Path(tree) => {
                path.push(tree.ident.clone());
                return self.import(&tree.tree, path, is_public);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(tree, path.clone(), is_public);
                }
                return;
            }
            UseTree::Glob(_) => return,
            UseTree::Name(tree) => (&tree.ident, None),
            UseTree::Rename(tree) => (&tree.ident, Some(&tree.rename)),
        };
        if name != "self" {
            path.push(name.clone());
        }
        if let Some(visible_as) = rename.or(path.last()) {
            // What a child module defines is reached through its re-export, since the child may be private.
            let is_from_child =
                path.first().is_some_and(|first| first == "self" || self.children.contains(&first));
            let path = if is_public && is_from_child {
                vec![format_ident!("self"), visible_as.clone()]
            } else {
                path.clone()
            };
            self.imports.insert(visible_as.clone(), path);
        }
    }

    /// The fields that kube-derive gives the root.
    fn derived_root(&mut self, spec: &Ident, kube: &[Meta]) -> TypeDef {
        let is_partial_eq =
            kube.chunks(1).any(|one| text_of(one, "derive").is_some_and(|name| name == "PartialEq"));
        let metadata = Field::plain("metadata", self.ty(&parse_quote!(kube::api::ObjectMeta)));
        let mut spec = Field::plain("spec", Ty::Local(spec.to_string()));
        if !only(kube, &["no_spec"]).is_empty() {
            spec.naming.push(parse_quote!(flatten));
        }
        let status = text_of(kube, "status").and_then(|path| syn::parse_str(&path).ok());
        let status = status.map(|type_| Field::plain("status", Ty::Option(self.ty(&type_).into())));
        let shape = Shape::Struct([metadata, spec].into_iter().chain(status).collect());
        TypeDef { shape, naming: Vec::new(), is_plain_object: true, is_partial_eq }
    }

    fn fields(&mut self, fields: &syn::Fields) -> Vec<Field> {
        let field = |(field, member): (&syn::Field, _)| {
            let serde = arguments(&field.attrs, "serde");
            Field {
                member,
                ty: self.ty(&field.ty),
                naming: only(&serde, &["rename", "flatten"]),
                is_skipped: !only(&serde, &["skip", "skip_serializing"]).is_empty(),
                has_custom_serializer: !only(&serde, &["with", "serialize_with"]).is_empty(),
            }
        };
        fields.iter().zip(fields.members()).map(field).collect()
    }

    fn ty(&mut self, type_: &Type) -> Ty {
        if let Type::Path(found) = type_
            && let Some(last) = found.path.segments.last()
        {
            if let Some(name) = found.path.get_ident() {
                if let Some(&target) = self.aliases.get(name) {
                    return self.ty(target);
                } else if self.locals.contains(&name) {
                    return Ty::Local(name.to_string());
                }
            }
            let mut outer = found.path.clone();
            for segment in &mut outer.segments {
                segment.arguments = PathArguments::None;
            }
            self.visit_path_mut(&mut outer);
            let mut inner = |type_| Box::new(self.ty(type_));
            match (last.ident.to_string().as_str(), type_arguments(last).as_slice()) {
                ("Option", [value]) => return Ty::Option(inner(value)),
                ("Box", [value]) => return Ty::Box(inner(value)),
                ("Vec" | "VecDeque" | "BTreeSet" | "HashSet", [item]) => return Ty::List(outer, inner(item)),
                ("BTreeMap" | "HashMap" | "IndexMap", [key, value]) => {
                    return Ty::Map(outer, inner(key), inner(value));
                }
                _ => {}
            }
        }
        let mut type_ = type_.clone();
        self.visit_type_mut(&mut type_);
        Ty::Other(type_.into())
    }
}

/// Makes each path absolute.
impl VisitMut for Scope<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        visit_mut::visit_path_mut(self, path);
        let mut names: Vec<_> = path.segments.iter().map(|segment| segment.ident.clone()).collect();
        let Some(first) = names.first().cloned() else { return };
        if let Some(import) = self.imports.get(&first) {
            names.splice(..1, import.iter().cloned());
        }
        if names.first().is_some_and(|first| {
            self.locals.contains(&first) || self.children.contains(&first) || self.aliases.contains_key(first)
        }) {
            names.insert(0, format_ident!("self"));
        }
        let relative = names.iter().take_while(|name| *name == "self" || *name == "super").count();
        if relative > 0 {
            let up = names.iter().filter(|name| *name == "super").count();
            let parents = self.module[..self.module.len().saturating_sub(up)].iter().cloned();
            names.splice(..relative, [format_ident!("crate")].into_iter().chain(parents));
        }
        let arguments = path.segments.last().map(|last| last.arguments.clone()).unwrap_or_default();
        path.segments = names.into_iter().map(PathSegment::from).collect();
        if let Some(last) = path.segments.last_mut() {
            last.arguments = arguments;
        }
    }
}

fn type_arguments(segment: &PathSegment) -> Vec<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return Vec::new() };
    let types = arguments.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(type_) => Some(type_),
        _ => None,
    });
    types.collect()
}

/// The arguments of every `#[name(..)]`, those behind a `cfg_attr` included.
fn arguments(attrs: &[Attribute], name: &str) -> Vec<Meta> {
    let inside = |meta: &Meta| -> Vec<Meta> {
        let parsed = meta
            .require_list()
            .and_then(|list| list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated));
        parsed.into_iter().flatten().collect()
    };
    let unwrap = |attr: &Attribute| {
        if attr.path().is_ident("cfg_attr") { inside(&attr.meta) } else { vec![attr.meta.clone()] }
    };
    attrs
        .iter()
        .flat_map(unwrap)
        .filter(|meta| meta.path().is_ident(name))
        .flat_map(|meta| inside(&meta))
        .collect()
}

fn only(arguments: &[Meta], names: &[&str]) -> Vec<Meta> {
    arguments.iter().filter(|meta| names.iter().any(|name| meta.path().is_ident(name))).cloned().collect()
}

fn text_of(arguments: &[Meta], name: &str) -> Option<String> {
    match &only(arguments, &[name]).first()?.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}
