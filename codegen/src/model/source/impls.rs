//! The impls that the user has written.

use std::{collections::BTreeSet, rc::Rc};

use syn::{GenericArgument, Ident, Item, ItemImpl, PathArguments, parse_quote};

use super::{
    attributes::is_test_only,
    modules::Module,
    names::{Target, joined},
    reader::{MAX_DEPTH, Reader, Scope},
};
use crate::{
    header::is_generated,
    model::{OwnImpl, Ty},
};

impl Reader {
    /// The conversions between the user's types.
    pub(super) fn own_impls(&mut self) -> Vec<OwnImpl> {
        let mut found = Vec::new();
        for (path, module) in self.declared_modules() {
            found.extend(impls(&module).filter_map(|item| self.own_impl(item, &path)));
        }
        found
    }

    /// Whether any module implements the trait for the type that `home` defines under this name.
    pub(super) fn implements(&self, trait_: &str, home: &[Ident], name: &Ident) -> bool {
        self.declared_modules().iter().any(|(path, module)| {
            impls(module).any(|item| {
                let implemented = item
                    .trait_
                    .as_ref()
                    .and_then(|(path, _)| path.segments.last());
                implemented.is_some_and(|last| last.ident == trait_)
                    && self.is_for(item, path, home, name)
            })
        })
    }

    fn is_for(&self, item: &ItemImpl, module: &[Ident], home: &[Ident], name: &Ident) -> bool {
        let syn::Type::Path(type_) = &*item.self_ty else {
            return false;
        };
        let segments = type_.path.segments.iter();
        let path: Vec<_> = segments.map(|segment| segment.ident.clone()).collect();
        match self.names.resolve(module, &path) {
            Ok(Target::Item(found_home, found_name)) => found_home == home && found_name == *name,
            _ => false,
        }
    }

    /// The root type's module, its ancestors, and all modules that they declare. Unreadable and generated ones are skipped.
    fn declared_modules(&self) -> Vec<(Vec<Ident>, Rc<Module>)> {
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
            if is_generated(&module.file) || path.len() > MAX_DEPTH || !seen.insert(path.clone()) {
                continue;
            }
            for item in &module.items {
                if let Item::Mod(child) = item {
                    pending.push(joined(&path, &child.ident));
                }
            }
            found.push((path, module));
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

fn impls(module: &Module) -> impl Iterator<Item = &ItemImpl> {
    module.items.iter().filter_map(|item| match item {
        Item::Impl(item) if !is_test_only(&item.attrs) => Some(item),
        _ => None,
    })
}
