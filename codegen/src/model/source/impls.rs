//! The conversions that the user has written.

use std::collections::BTreeSet;

use syn::{GenericArgument, Ident, Item, ItemImpl, PathArguments, parse_quote};

use super::{Reader, Scope, attributes::is_test_only, definitions::DEEPEST, names::joined};
use crate::{
    model::{OwnImpl, Ty},
    output::is_generated,
};

impl Reader {
    /// Those in any module that is declared from the version's own module up. What cannot be read has none.
    pub(super) fn own_impls(&mut self) -> Vec<OwnImpl> {
        let own = self.own_modules[1].clone();
        let mut pending: Vec<_> = (0..=own.len())
            .map(|length| own[..length].to_vec())
            .collect();
        let mut seen = BTreeSet::new();
        let mut found = Vec::new();
        while let Some(path) = pending.pop() {
            let Ok(Some(module)) = self.names.modules.get(&path) else {
                continue;
            };
            if is_generated(&module.file) || path.len() > DEEPEST || !seen.insert(path.clone()) {
                continue;
            }
            for item in &module.items {
                match item {
                    Item::Mod(child) => pending.push(joined(&path, &child.ident)),
                    Item::Impl(item) if !is_test_only(&item.attrs) => {
                        found.extend(self.own_impl(item, &path))
                    }
                    _ => {}
                }
            }
        }
        found
    }

    fn own_impl(&mut self, item: &ItemImpl, module: &[Ident]) -> Option<OwnImpl> {
        let trait_ = item.trait_.as_ref()?.0.segments.last()?;
        let name = ["From", "TryFrom", "Into", "TryInto"]
            .into_iter()
            .find(|name| trait_.ident == name)?;
        let PathArguments::AngleBracketed(arguments) = &trait_.arguments else {
            return None;
        };
        let GenericArgument::Type(argument) = arguments.args.first()? else {
            return None;
        };
        let names = || {
            item.generics
                .type_params()
                .map(|parameter| &parameter.ident)
        };
        let as_itself = |name: &Ident| (name.clone(), Ty::other(parse_quote!(#name)));
        let scope = Scope {
            module,
            parameters: names().map(as_itself).collect(),
        };
        let [argument, own] =
            [argument, &*item.self_ty].map(|type_| match self.ty(type_, &scope) {
                Ok(Ty::Local(id)) => Some(self.defs.get(&id)?.instance(&self.defs)),
                _ => None,
            });
        let ends = if name.ends_with("From") {
            [argument?, own?]
        } else {
            [own?, argument?]
        };
        Some(OwnImpl {
            trait_name: name,
            parameters: names().map(Ident::to_string).collect(),
            ends,
        })
    }
}
