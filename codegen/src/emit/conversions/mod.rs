//! Field-by-field `From` between each version and the storage version.

// This is copied into users' crates. It is a module here so that it is compiled and linted.
#[cfg(test)]
#[allow(dead_code)]
mod json;
mod mapped;
mod mapping;
mod pairing;
mod requirements;
mod sharing;

use std::collections::BTreeSet;

use pairing::{Body, Conversion, FieldPairs, Pairing, Step};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Member;

use super::{Module, doc};
use crate::{
    Error,
    kind::Absence,
    model::{Field, Instance, KindModel, Style, Ty, TypeId, VersionModel},
};

pub(crate) fn conversions(kinds: &[KindModel]) -> Result<Module, Error> {
    let mut modules = Vec::new();
    // Kinds and versions may share types, and each impl may exist only once.
    let mut written = BTreeSet::new();
    let mut is_new = |ends: [Instance; 2]| {
        let mut own_impls = kinds.iter().flat_map(|kind| &kind.own_impls);
        !own_impls.any(|own| own.converts(ends.each_ref())) && written.insert(ends)
    };
    for kind in kinds.iter().filter(|kind| kind.others().count() > 0) {
        let mut items = TokenStream::new();
        let mut lone_fields = Vec::new();
        if kind.has_webhook() {
            items.extend(quote!(
                use super::json;
            ));
            items.extend(mapping::json_versions(kind));
        }
        for version in kind.others() {
            let versions = [version, kind.storage()];
            let pairings = pairing::pair(kind, version)?;
            let has_carried_fields = version
                .declarations
                .iter()
                .any(|declared| declared.is_carried());
            let fallible = pairing::fallible(&pairings);
            for pairing in &pairings {
                let is_root = pairing.ids[HERE] == version.types.root;
                let can_fail = fallible.contains(&&pairing.ids);
                for from in [HERE, STORAGE] {
                    let ends = [from, 1 - from]
                        .map(|side| versions[side].types.instance(&pairing.ids[side]));
                    if (can_fail && !is_root) || !is_new(ends) {
                        continue;
                    }
                    items.extend(if can_fail {
                        impl_try_from(versions, from)
                    } else {
                        impl_from(pairing, versions, from, is_root && has_carried_fields)
                    });
                }
            }
            if kind.has_webhook() {
                items.extend(mapping::json_conversions(
                    kind,
                    version,
                    &pairings,
                    &mut lone_fields,
                )?);
            }
            for to in kind.others().filter(|to| to.name != version.name) {
                if is_new([version, to].map(|it| it.types.instance(&it.types.root))) {
                    items.extend(via_storage(kind, version, to));
                }
            }
        }
        sharing::check(kind, &lone_fields)?;
        if items.is_empty() {
            continue;
        }
        let imports = kind.versions.iter().map(import);
        let items = quote!(#(#imports)* #items);
        let name = format!("{}_{}", kind.group_name, kind.plural_name());
        modules
            .push(Module::new(&name, &format!("Conversions of {}.", kind.name()), items).private());
    }
    if kinds
        .iter()
        .any(|kind| kind.has_webhook() && kind.others().count() > 0)
    {
        modules.push(json_module()?);
    }
    Ok(Module::new(
        "conversions",
        "Conversions between versions.",
        TokenStream::new(),
    )
    .private()
    .with_children(modules))
}

/// The types' crate may depend on no crate of ours, so it gets a copy of `json`.
fn json_module() -> Result<Module, Error> {
    let children = [
        copy_of("applied", include_str!("json/applied.rs"))?,
        copy_of("carried", include_str!("json/carried.rs"))?,
        Module {
            is_public: true,
            ..copy_of("partial", include_str!("json/partial.rs"))?
        },
        copy_of("walk", include_str!("json/walk.rs"))?,
    ];
    Ok(copy_of("json", include_str!("json/mod.rs"))?.with_children(children))
}

fn copy_of(name: &str, source: &str) -> Result<Module, Error> {
    let file = syn::parse_file(source).map_err(|error| Error::Format(error.to_string()))?;
    let items = file
        .items
        .iter()
        .filter(|item| !matches!(item, syn::Item::Mod(_)));
    let summary = source.lines().next().unwrap_or_default();
    Ok(Module::new(name, summary.trim_start_matches("//! "), quote!(#(#items)*)).private())
}

/// Indexes into the pairs of [`pairing`].
const HERE: usize = 0;
const STORAGE: usize = 1;

fn import(version: &VersionModel) -> TokenStream {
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
fn type_path(version: &VersionModel, ty: &Ty) -> TokenStream {
    let module = &version.types.module;
    let prefix = format!("{} ::", quote!(crate::#module));
    let spelling = ty.spelling();
    spelling
        .to_string()
        .replace(&prefix, &format!("{} ::", version.ident()))
        .parse()
        .unwrap_or(spelling)
}

fn local_path(version: &VersionModel, id: &TypeId) -> TokenStream {
    type_path(version, &Ty::Local(id.clone()))
}

/// The type without its arguments, as a pattern has it.
fn pattern_path(version: &VersionModel, id: &TypeId) -> TokenStream {
    let path = &version.types.defs[id].path;
    type_path(version, &Ty::other(syn::parse_quote!(#path)))
}

fn via_storage(kind: &KindModel, from: &VersionModel, to: &VersionModel) -> TokenStream {
    let [source, via, target] =
        [from, kind.storage(), to].map(|version| local_path(version, &version.types.root));
    let body = match [from, to].map(VersionModel::can_fail_to_convert) {
        [false, false] => {
            return quote! {
                impl From<#source> for #target {
                    fn from(from: #source) -> Self { #via::from(from).into() }
                }
            };
        }
        [false, true] => quote!(#via::from(from).try_into()),
        [true, false] => quote!(#via::try_from(from).map(Into::into)),
        [true, true] => quote!(#via::try_from(from)?.try_into()),
    };
    try_from(&source, &target, &body)
}

/// The roots convert as JSON, where an error gets its field's path.
fn impl_try_from(versions: [&VersionModel; 2], from: usize) -> TokenStream {
    let roots = versions.map(|version| local_path(version, &version.types.root));
    let function = json_function(&roots[HERE], from);
    try_from(
        &roots[from],
        &roots[1 - from],
        &quote!(json::by_way_of(&from, #function)),
    )
}

fn try_from(source: &TokenStream, target: &TokenStream, body: &TokenStream) -> TokenStream {
    quote! {
        impl TryFrom<#source> for #target {
            type Error = serde_json::Error;

            fn try_from(from: #source) -> Result<Self, Self::Error> { #body }
        }
    }
}

/// `root` is that of the version that is not stored.
fn json_function(root: &TokenStream, from: usize) -> TokenStream {
    if from == HERE {
        quote!(#root::json_to_storage)
    } else {
        quote!(#root::json_from_storage)
    }
}

/// A root that `carries` fields converts as JSON, since that is where they go into annotations and come out.
fn impl_from(
    pairing: &Pairing,
    versions: [&VersionModel; 2],
    from: usize,
    carries: bool,
) -> TokenStream {
    let to = 1 - from;
    let [source, target] = [from, to].map(|side| local_path(versions[side], &pairing.ids[side]));
    let source_pattern = pattern_path(versions[from], &pairing.ids[from]);
    let mut dropped = Vec::new();
    let mut carried = Vec::new();
    let mut convert = |pairs: &FieldPairs, pattern: TokenStream, constructor: TokenStream| {
        for pair in &pairs.list {
            if let (Some(field), Conversion::Absent(absence)) =
                (pair.fields[from], &pair.conversion)
            {
                let list = if *absence == Absence::Carried {
                    &mut carried
                } else {
                    &mut dropped
                };
                list.push(format!("`{}`", field.name()));
            }
        }
        let bindings = bindings(pairs, from);
        let values = values(pairs, from);
        (quote!(#pattern #bindings), quote!(#constructor #values))
    };
    let body = match &pairing.body {
        Body::Struct(pairs) => {
            let (pattern, value) = convert(pairs, source_pattern, quote!(Self));
            quote!(let #pattern = from; #value)
        }
        Body::Enum(variants) => {
            let arms = variants.iter().map(|(variants, pairs)| {
                let [old, new] = [from, to].map(|side| &variants[side].name);
                let (pattern, value) =
                    convert(pairs, quote!(#source_pattern::#old), quote!(Self::#new));
                quote!(#pattern => #value,)
            });
            quote!(match from { #(#arms)* })
        }
    };
    let carrying = carries.then(|| {
        let root = local_path(versions[HERE], &pairing.ids[HERE]);
        let function = json_function(&root, from);
        quote! {
            if let Ok(converted) = json::by_way_of(&from, #function) {
                return converted;
            }
        }
    });
    let lacking = &versions[to].name;
    let dropped = (!dropped.is_empty()).then(|| {
        doc(format!(
            "Drops {}, which {lacking} lacks.",
            dropped.join(", ")
        ))
    });
    let carried = (!carried.is_empty()).then(|| {
        doc(format!(
            "Only a conversion of the whole object keeps {}, which {lacking} lacks.",
            carried.join(", ")
        ))
    });
    quote! {
        #dropped
        #carried
        impl From<#source> for #target {
            fn from(from: #source) -> Self { #carrying #body }
        }
    }
}

/// A pattern that names every field, so that a new one cannot be passed over.
fn bindings(pairs: &FieldPairs, from: usize) -> TokenStream {
    let fields = pairs.list.iter().filter_map(|pair| {
        let field = pair.fields[from]?;
        Some((
            field,
            if pair.fields[1 - from].is_some() {
                binding(field)
            } else {
                quote!(_)
            },
        ))
    });
    enclose(pairs.styles[from], fields)
}

fn values(pairs: &FieldPairs, from: usize) -> TokenStream {
    let fields = pairs.list.iter().filter_map(|pair| {
        let value = match pair.fields[from] {
            Some(field) => pair.conversion.of(binding(field), from),
            None => quote!(Default::default()),
        };
        Some((pair.fields[1 - from]?, value))
    });
    enclose(pairs.styles[1 - from], fields)
}

impl Conversion {
    /// The expression that converts `value`, which is of the side `from`.
    fn of(&self, value: TokenStream, from: usize) -> TokenStream {
        match self {
            Self::Generated(step) => apply(step, value),
            Self::Functions(functions) => {
                let function = &functions[from];
                quote!(#function(#value))
            }
            Self::Fallible(functions) => {
                let function = &functions[from];
                quote!(#function(#value).map_err(json::failure)?)
            }
            Self::Absent(_) => value,
        }
    }

    /// The same as a `serde_json::Result`.
    fn result_of(&self, value: TokenStream, from: usize) -> TokenStream {
        if let Self::Fallible(functions) = self {
            let function = &functions[from];
            return quote!(#function(#value).map_err(json::failure));
        }
        let converted = self.of(value, from);
        quote!(Ok(#converted))
    }
}

/// `{ a, b: x }`, `(x, y)` or nothing, as the style requires.
fn enclose<'a>(
    style: Style,
    fields: impl Iterator<Item = (&'a Field, TokenStream)>,
) -> TokenStream {
    let entries = fields.map(|(field, value)| match &field.member {
        Member::Named(name) if *name != value.to_string() => quote!(#name: #value),
        _ => value,
    });
    match style {
        Style::Named => quote!({ #(#entries),* }),
        Style::Tuple => quote!((#(#entries),*)),
        Style::Unit => TokenStream::new(),
    }
}

fn binding(field: &Field) -> TokenStream {
    let name = match &field.member {
        Member::Named(name) => name.clone(),
        Member::Unnamed(index) => format_ident!("field{}", index.index),
    };
    quote!(#name)
}

fn apply(step: &Step, value: TokenStream) -> TokenStream {
    let map = |step: &Step| match step {
        Step::Move => None,
        Step::Into => Some(quote!(.map(Into::into))),
        _ => {
            let item = apply(step, quote!(item));
            Some(quote!(.map(|item| #item)))
        }
    };
    match step {
        Step::Move => value,
        Step::Into => quote!(#value.into()),
        Step::Option(inner) => {
            let map = map(inner);
            quote!(#value #map)
        }
        Step::Box(inner) => {
            let inner = apply(inner, quote!((*#value)));
            quote!(Box::new(#inner))
        }
        Step::List(item) => {
            let map = map(item);
            quote!(#value.into_iter() #map .collect())
        }
        Step::Map(key, item) if **key == Step::Move && **item == Step::Move => {
            quote!(#value.into_iter().collect())
        }
        Step::Map(key, item) => {
            let key = apply(key, quote!(key));
            let item = apply(item, quote!(item));
            quote!(#value.into_iter().map(|(key, item)| (#key, #item)).collect())
        }
    }
}
