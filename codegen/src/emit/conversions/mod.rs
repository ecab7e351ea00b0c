//! Field-by-field `From` between each version and the storage version.

mod from_impls;
// This is copied into users' crates. It is a module here so that it is compiled and linted.
#[cfg(test)]
#[allow(dead_code)]
mod json;
mod mapped;
mod mapping;
mod pairing;
mod paths;
mod requirements;
mod sharing;

use std::collections::BTreeSet;

use from_impls::{impl_from, impl_try_from, via_storage};
use pairing::{HERE, STORAGE};
use paths::import;
use proc_macro2::TokenStream;
use quote::quote;

use super::module::Module;
use crate::{
    Error,
    model::{Instance, KindModel},
};

pub(crate) fn conversions(kinds: &[KindModel]) -> Result<Module, Error> {
    let mut modules = Vec::new();
    // Kinds and versions may share types, and each impl may exist only once.
    let mut impls = Impls {
        kinds,
        generated: BTreeSet::new(),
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
                    if (can_fail && !is_root) || !impls.claim(ends) {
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
                if impls.claim([version, to].map(|it| it.types.instance(&it.types.root))) {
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

/// The conversion impls that exist so far.
struct Impls<'a> {
    kinds: &'a [KindModel],
    generated: BTreeSet<[Instance; 2]>,
}

impl Impls<'_> {
    /// Records an impl from one type to another. Returns false if the user wrote it, or if it was already generated.
    fn claim(&mut self, ends: [Instance; 2]) -> bool {
        let mut own_impls = self.kinds.iter().flat_map(|kind| &kind.own_impls);
        if own_impls.any(|own| own.converts(ends.each_ref())) {
            return false;
        }
        self.generated.insert(ends)
    }
}

/// The types' crate may depend on no crate of ours, so it gets a copy of `json`.
fn json_module() -> Result<Module, Error> {
    let children = [
        copy_of("applied", include_str!("json/applied.rs"))?,
        copy_of("carried", include_str!("json/carried.rs"))?,
        copy_of("mapping", include_str!("json/mapping.rs"))?,
        copy_of("object", include_str!("json/object.rs"))?,
        copy_of("partial", include_str!("json/partial.rs"))?.public(),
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
