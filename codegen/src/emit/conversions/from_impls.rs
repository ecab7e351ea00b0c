//! The `From` and `TryFrom` impls between versions.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Member;

use super::{
    pairing::{Body, Conversion, FieldPairs, HERE, Pairing, Step, VariantPair},
    paths::{local_path, pattern_path},
};
use crate::{
    emit::tokens::doc,
    kind::Absence,
    model::{Field, KindModel, Style, VersionModel},
};

pub(super) fn via_storage(kind: &KindModel, from: &VersionModel, to: &VersionModel) -> TokenStream {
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
pub(super) fn impl_try_from(versions: [&VersionModel; 2], from: usize) -> TokenStream {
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
pub(super) fn impl_from(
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
            let arms = variants.iter().map(
                |VariantPair {
                     variants,
                     fields: pairs,
                 }| {
                    let [old, new] = [from, to].map(|side| &variants[side].name);
                    let (pattern, value) =
                        convert(pairs, quote!(#source_pattern::#old), quote!(Self::#new));
                    quote!(#pattern => #value,)
                },
            );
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

/// A pattern that names every field, so that a new one cannot be skipped.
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
    pub(super) fn of(&self, value: TokenStream, from: usize) -> TokenStream {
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
    pub(super) fn result_of(&self, value: TokenStream, from: usize) -> TokenStream {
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

pub(super) fn apply(step: &Step, value: TokenStream) -> TokenStream {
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
