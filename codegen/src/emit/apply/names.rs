//! The names of configurations and of their setters.

use std::collections::BTreeMap;

use heck::ToUpperCamelCase;
use quote::format_ident;
use syn::Ident;

use crate::model::{Field, Ty, TypeDef, TypeId, Types};

/// The root and the version's own structs have a configuration: `Role<Worker>` has `RoleWorkerApply`. Two of
/// one name are told apart by their modules.
pub(super) fn configuration_names(types: &Types) -> BTreeMap<TypeId, Ident> {
    let has_one = |(id, def): &(&TypeId, &TypeDef)| {
        **id == types.root || (def.is_own && def.is_plain_object())
    };
    let mut by_stem = BTreeMap::<_, Vec<_>>::new();
    for (id, def) in types.defs.iter().filter(has_one) {
        by_stem.entry(stem(types, def)).or_default().push((id, def));
    }
    let mut names = BTreeMap::new();
    for (stem, alike) in &by_stem {
        for (id, def) in alike {
            let is_nested = alike.len() > 1 && def.home != types.root().home;
            let module = match def.home.last() {
                Some(module) if is_nested => module.to_string().to_upper_camel_case(),
                _ => String::new(),
            };
            names.insert((*id).clone(), format_ident!("{module}{stem}Apply"));
        }
    }
    names
}

fn stem(types: &Types, def: &TypeDef) -> String {
    let mut name = def.name.to_string();
    for argument in &def.arguments {
        name += &match argument {
            Ty::Local(id) => stem(types, &types.defs[id]),
            other => types
                .describe(other)
                .rsplit("::")
                .next()
                .unwrap_or_default()
                .to_upper_camel_case(),
        };
    }
    name
}

/// `type_` has `with_type`, unless there is a field `type` too.
pub(super) fn setter_name(field: &Field, all: &[&Field]) -> Ident {
    let name = field.name();
    let trimmed = name.trim_matches('_');
    let is_unique = all
        .iter()
        .filter(|other| other.name().trim_matches('_') == trimmed)
        .count()
        == 1;
    format_ident!("with_{}", if is_unique { trimmed } else { &name })
}
