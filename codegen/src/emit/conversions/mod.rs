//! Field-by-field `From` between each version and the storage version.

mod pairing;

use std::collections::BTreeSet;

use pairing::{Body, Conversion, FieldPair, Pairing, Step};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Member;

use super::{Module, doc};
use crate::{
    Error,
    model::{Field, KindModel, VersionModel},
};

pub(crate) fn conversions(kinds: &[KindModel]) -> Result<Module, Error> {
    let mut modules = Vec::new();
    // Kinds that share a module may share types, and each impl may exist only once.
    let mut written = BTreeSet::new();
    for kind in kinds.iter().filter(|kind| kind.versions.len() > 1) {
        let mut items: TokenStream = kind.versions.iter().map(import).collect();
        for version in kind.others() {
            for pairing in pairing::pair(kind, version)? {
                let modules = [&version.types.module, &kind.storage().types.module];
                if written.insert((quote!(#(#modules)*).to_string(), pairing.names.clone())) {
                    items.extend(
                        [HERE, STORAGE].map(|from| impl_from(&pairing, [version, kind.storage()], from)),
                    );
                }
            }
            items.extend(
                kind.others().filter(|to| to.name != version.name).map(|to| via_storage(kind, version, to)),
            );
        }
        let name = format!("{}_{}", kind.group_name, kind.plural_name());
        modules.push(Module::new(&name, &format!("Conversions of {}.", kind.name()), items).private());
    }
    Ok(Module::new("conversions", "Conversions between versions.", TokenStream::new())
        .private()
        .with_children(modules))
}

/// Indexes into the pairs of [`pairing`].
const HERE: usize = 0;
const STORAGE: usize = 1;

fn import(version: &VersionModel) -> TokenStream {
    let module = &version.types.module;
    let name = version.ident();
    let is_named_so = module.segments.last().is_some_and(|last| last.ident == name);
    let rename = (!is_named_so).then(|| quote!(as #name));
    quote!(use crate::#module #rename;)
}

fn type_path(version: &VersionModel, name: &str) -> TokenStream {
    let module = version.ident();
    let name = format_ident!("{name}");
    quote!(#module::#name)
}

fn via_storage(kind: &KindModel, from: &VersionModel, to: &VersionModel) -> TokenStream {
    let [from, via, to] = [from, kind.storage(), to].map(|version| type_path(version, &version.types.root));
    quote! {
        impl From<#from> for #to {
            fn from(from: #from) -> Self {
                #via::from(from).into()
            }
        }
    }
}

fn impl_from(pairing: &Pairing, versions: [&VersionModel; 2], from: usize) -> TokenStream {
    let to = 1 - from;
    let [source, target] = [from, to].map(|side| type_path(versions[side], &pairing.names[side]));
    let mut dropped = Vec::new();
    let mut convert = |pairs: &[FieldPair], pattern: TokenStream, constructor: TokenStream| {
        let lost = pairs.iter().filter(|pair| pair.fields[to].is_none()).filter_map(|pair| pair.fields[from]);
        dropped.extend(lost.map(|field| format!("`{}`", field.name())));
        let bindings = bindings(pairs, from);
        let values = values(pairs, from);
        (quote!(#pattern #bindings), quote!(#constructor #values))
    };
    let body = match &pairing.body {
        Body::Struct(pairs) => {
            let (pattern, value) = convert(pairs, source.clone(), quote!(Self));
            quote!(let #pattern = from; #value)
        }
        Body::Enum(variants) => {
            let arms = variants.iter().map(|(names, pairs)| {
                let [old, new] = [names[from], names[to]];
                let (pattern, value) = convert(pairs, quote!(#source::#old), quote!(Self::#new));
                quote!(#pattern => #value,)
            });
            quote!(match from { #(#arms)* })
        }
    };
    let docs = (!dropped.is_empty())
        .then(|| doc(format!("Drops {}, which {} lacks.", dropped.join(", "), versions[to].name)));
    quote! {
        #docs
        impl From<#source> for #target {
            fn from(from: #source) -> Self { #body }
        }
    }
}

/// A pattern that names every field, so that a new one cannot be passed over.
fn bindings(pairs: &[FieldPair], from: usize) -> TokenStream {
    enclose(pairs.iter().filter_map(|pair| {
        let field = pair.fields[from]?;
        Some((field, if pair.fields[1 - from].is_some() { binding(field) } else { quote!(_) }))
    }))
}

fn values(pairs: &[FieldPair], from: usize) -> TokenStream {
    enclose(pairs.iter().filter_map(|pair| {
        let value = match (pair.fields[from].map(binding), &pair.conversion) {
            (None, _) => quote!(Default::default()),
            (Some(value), Conversion::Generated(step)) => apply(step, value),
            (Some(value), Conversion::Functions(functions)) => {
                let function = &functions[from];
                quote!(#function(#value))
            }
        };
        Some((pair.fields[1 - from]?, value))
    }))
}

/// `{ a, b: x }`, `(x, y)` or nothing, as the fields require.
fn enclose<'a>(fields: impl Iterator<Item = (&'a Field, TokenStream)>) -> TokenStream {
    let mut is_tuple = false;
    let entries = fields.map(|(field, value)| match &field.member {
        Member::Named(name) if *name == value.to_string() => value,
        Member::Named(name) => quote!(#name: #value),
        Member::Unnamed(_) => {
            is_tuple = true;
            value
        }
    });
    match entries.collect::<Vec<_>>() {
        entries if entries.is_empty() => TokenStream::new(),
        entries if is_tuple => quote!((#(#entries),*)),
        entries => quote!({ #(#entries),* }),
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
