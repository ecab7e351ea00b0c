//! A conversion that the user has written, and which types it is for.

use std::collections::{BTreeMap, BTreeSet};

use syn::Ident;

/// A struct or an enum with its arguments. Equal for equal types, by whatever paths two versions reach them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instance {
    pub home: Vec<Ident>,
    pub name: Ident,
    /// The identity of each.
    pub arguments: Vec<String>,
}

/// An impl of `From` or one of its relatives, any of which a generated `From` would conflict with.
pub(crate) struct OwnImpl {
    pub trait_name: &'static str,
    /// The arguments that stand for any type.
    pub parameters: BTreeSet<String>,
    /// The source, and the target.
    pub ends: [Instance; 2],
}

impl OwnImpl {
    pub fn converts(&self, ends: [&Instance; 2]) -> bool {
        // A type parameter matches any argument, but the same one wherever it appears.
        let mut bindings = BTreeMap::new();
        for (written, actual) in self.ends.iter().zip(ends) {
            if written.home != actual.home || written.name != actual.name {
                return false;
            }
            for (written, actual) in written.arguments.iter().zip(&actual.arguments) {
                let expected = if self.parameters.contains(written) {
                    *bindings.entry(written).or_insert(actual)
                } else {
                    written
                };
                if expected != actual {
                    return false;
                }
            }
        }
        true
    }
}
