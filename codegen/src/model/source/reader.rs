//! The state of reading one version's types. `definitions`, `field_types` and `impls` have its methods.

use std::collections::{BTreeMap, BTreeSet};

use syn::Ident;

use super::{modules::ModulePath, names::Names};
use crate::model::{Ty, TypeDef, TypeId};

/// Only an alias of itself, or a generic type that grows its own argument, goes deeper.
pub(super) const MAX_DEPTH: usize = 64;

/// Collects the types that one root reaches.
pub(super) struct Reader {
    pub names: Names,
    /// The version's module as its user names it.
    pub registered: ModulePath,
    /// The version's module and the root's. All below them is the version's own.
    pub own_modules: [ModulePath; 2],
    pub defs: BTreeMap<TypeId, TypeDef>,
    /// The types whose reading has started. A type that contains itself is here before it is in `defs`.
    pub begun: BTreeSet<TypeId>,
    pub depth: usize,
}

/// Where a type is written.
pub(super) struct Scope<'a> {
    pub module: &'a [Ident],
    /// What each type parameter, and `Self`, stands for.
    pub parameters: BTreeMap<Ident, Ty>,
}
