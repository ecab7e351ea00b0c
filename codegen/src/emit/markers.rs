//! A marker trait for each version of each kind.

use quote::quote;

use super::module::Module;
use crate::model::{KindModel, Ty};

pub(crate) fn markers(kinds: &[KindModel], marker: &syn::Path) -> Module {
    let versions = kinds.iter().flat_map(|kind| &kind.versions);
    let types = versions.map(|version| Ty::Local(version.types.root.clone()).spelling());
    let items = quote!(#(impl #marker for #types {})*);
    Module::new("markers", "Marks each version of each kind.", items).private()
}
