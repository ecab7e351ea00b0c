//! Matching a version's types, fields and variants with those of the storage version.
//!
//! In each two-element array, this version comes first and the storage version second.

use std::collections::BTreeSet;

use syn::{Ident, Member};

use crate::{
    Error,
    kind::Change,
    model::{Field, KindModel, Shape, Ty, Variant, VersionModel, parse_path},
};

pub(super) struct Pairing<'a> {
    pub names: [String; 2],
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    Struct(Vec<FieldPair<'a>>),
    Enum(Vec<([&'a Ident; 2], Vec<FieldPair<'a>>)>),
}

pub(super) struct FieldPair<'a> {
    pub fields: [Option<&'a Field>; 2],
    pub conversion: Conversion,
}

pub(super) enum Conversion {
    Generated(Step),
    /// Indexed by the side that is converted from.
    Functions([syn::Path; 2]),
}

/// How a value converts, which is the same in both directions.
#[derive(PartialEq)]
pub(super) enum Step {
    Move,
    Into,
    Option(Box<Step>),
    Box(Box<Step>),
    List(Box<Step>),
    Map(Box<Step>, Box<Step>),
}

/// Pairs every type that the root reaches, or lists all that is unaccounted for.
pub(super) fn pair<'a>(kind: &'a KindModel, version: &'a VersionModel) -> Result<Vec<Pairing<'a>>, Error> {
    let storage = kind.storage();
    let roots = [version.types.root.clone(), storage.types.root.clone()];
    let mut matcher =
        Matcher { version, storage, queue: vec![roots], used: BTreeSet::new(), differences: Vec::new() };
    let mut pairings = Vec::new();
    let mut next = 0;
    while let Some(names) = matcher.queue.get(next).cloned() {
        pairings.extend(matcher.types(&names)?.map(|body| Pairing { names, body }));
        next += 1;
    }
    let mut differences = matcher.differences;
    for (_, unused) in
        version.declarations.iter().enumerate().filter(|(index, _)| !matcher.used.contains(index))
    {
        let type_name = &unused.type_name;
        let member = &unused.member;
        differences.push(format!(
            "the declaration for `{type_name}` {member:?} matches no difference; correct or remove it"
        ));
    }
    if differences.is_empty() {
        return Ok(pairings);
    }
    let kind = kind.name().into();
    let version = version.name.clone();
    let storage = storage.name.clone();
    Err(Error::Unconvertible { kind, version, storage, differences })
}

struct Matcher<'a> {
    version: &'a VersionModel,
    storage: &'a VersionModel,
    queue: Vec<[String; 2]>,
    used: BTreeSet<usize>,
    differences: Vec<String>,
}

impl<'a> Matcher<'a> {
    fn types(&mut self, [name, stored_name]: &[String; 2]) -> Result<Option<Body<'a>>, Error> {
        if self.declared(name, "", |change| matches!(change, Change::ByHand).then_some(())).is_some() {
            return Ok(None);
        }
        Ok(match (&self.version.types.defs[name].shape, &self.storage.types.defs[stored_name].shape) {
            (Shape::Struct(here), Shape::Struct(stored)) => {
                Some(Body::Struct(self.fields(name, here, stored)?))
            }
            (Shape::Enum(here), Shape::Enum(stored)) => Some(self.variants(name, here, stored)?),
            _ => {
                self.needs_hand(name, "is a struct in one version and an enum in the other");
                None
            }
        })
    }

    fn variants(
        &mut self,
        owner: &str,
        here: &'a [Variant],
        stored: &'a [Variant],
    ) -> Result<Body<'a>, Error> {
        let mut unmatched: Vec<_> = stored.iter().collect();
        let mut pairs = Vec::new();
        for variant in here {
            let name = self.name_in_storage(owner, &variant.name.to_string());
            match unmatched.iter().position(|other| other.name == name).map(|index| unmatched.remove(index)) {
                Some(other) => {
                    pairs.push((
                        [&variant.name, &other.name],
                        self.fields(owner, &variant.fields, &other.fields)?,
                    ));
                }
                None => self.differences.push(format!(
                    "`{owner}::{0}` is not in {1}: write `.renamed({owner:?}, \"{0}\", \"NewName\")`, or \
                     `.by_hand({owner:?})` and both `From` impls",
                    variant.name, self.storage.name
                )),
            }
        }
        for variant in unmatched {
            self.needs_hand(
                owner,
                &format!("has the variant `{}` only in {}", variant.name, self.storage.name),
            );
        }
        Ok(Body::Enum(pairs))
    }

    fn fields(
        &mut self,
        owner: &str,
        here: &'a [Field],
        stored: &'a [Field],
    ) -> Result<Vec<FieldPair<'a>>, Error> {
        let is_tuple = here.iter().chain(stored).any(|field| matches!(field.member, Member::Unnamed(_)));
        if here.is_empty() != stored.is_empty() || (is_tuple && here.len() != stored.len()) {
            self.needs_hand(owner, "has fields that cannot be matched by name");
            return Ok(Vec::new());
        }
        let alone = |fields| FieldPair { fields, conversion: Conversion::Generated(Step::Move) };
        let mut unmatched: Vec<_> = stored.iter().collect();
        let mut pairs = Vec::new();
        for field in here {
            let name = field.name();
            let stored_name = self.name_in_storage(owner, &name);
            if let Some(index) = unmatched.iter().position(|other| other.name() == stored_name) {
                let other = unmatched.remove(index);
                let conversion = self.conversion(owner, field, other)?;
                pairs.push(FieldPair { fields: [Some(field), Some(other)], conversion });
            } else if self
                .declared(owner, &name, |change| matches!(change, Change::OnlyHere).then_some(()))
                .is_some()
            {
                pairs.push(alone([Some(field), None]));
            } else {
                self.differences.push(format!(
                    "`{owner}::{name}` has no counterpart `{stored_name}` in {}: write `.renamed({owner:?}, {name:?}, \
                     \"new_name\")`, or `.only_here({owner:?}, {name:?})` to drop it",
                    self.storage.name
                ));
            }
        }
        for field in unmatched {
            let name = field.name();
            match self.declared(owner, &name, |change| matches!(change, Change::OnlyInStorage).then_some(())) {
                Some(()) => pairs.push(alone([None, Some(field)])),
                None => self.differences.push(format!(
                    "`{owner}::{name}` is only in {}: add it to {}, or write `.only_in_storage({owner:?}, {name:?})` \
                     to drop it",
                    self.storage.name, self.version.name
                )),
            }
        }
        Ok(pairs)
    }

    fn conversion(&mut self, owner: &str, here: &Field, stored: &Field) -> Result<Conversion, Error> {
        let name = here.name();
        let functions = self.declared(owner, &name, |change| match change {
            Change::Converted { to_storage, from_storage } => Some((to_storage, from_storage)),
            _ => None,
        });
        if let Some((to_storage, from_storage)) = functions {
            return Ok(Conversion::Functions([parse_path(to_storage)?, parse_path(from_storage)?]));
        }
        Ok(Conversion::Generated(self.step(&here.ty, &stored.ty).unwrap_or_else(|| {
            self.differences.push(format!(
                "`{owner}::{name}` is `{}` in {} and `{}` in {}: write two functions and `.converted({owner:?}, \
                 {name:?}, \"crate::to_storage\", \"crate::from_storage\")`",
                here.ty.describe(),
                self.version.name,
                stored.ty.describe(),
                self.storage.name
            ));
            Step::Move
        })))
    }

    fn step(&mut self, here: &Ty, stored: &Ty) -> Option<Step> {
        // A list and a set are not matched, because going through the set would drop repeats.
        let is_set = |path: &syn::Path| {
            path.segments.last().is_some_and(|last| last.ident.to_string().ends_with("Set"))
        };
        // One version may reuse the other's type.
        if self.version.types.resolve(here) == self.storage.types.resolve(stored) {
            return Some(Step::Move);
        }
        let mut inner = |here: &Ty, stored: &Ty| self.step(here, stored).map(Box::new);
        Some(match (here, stored) {
            (Ty::Local(here), Ty::Local(stored)) => {
                let names = [here.clone(), stored.clone()];
                if !self.queue.contains(&names) {
                    self.queue.push(names);
                }
                Step::Into
            }
            (Ty::Option(here), Ty::Option(stored)) => Step::Option(inner(here, stored)?),
            (Ty::Box(here), Ty::Box(stored)) => Step::Box(inner(here, stored)?),
            (Ty::List(a, here), Ty::List(b, stored)) if is_set(a) == is_set(b) => {
                Step::List(inner(here, stored)?)
            }
            (Ty::Map(_, key, here), Ty::Map(_, stored_key, stored)) => {
                Step::Map(inner(key, stored_key)?, inner(here, stored)?)
            }
            _ => return None,
        })
    }

    fn name_in_storage(&mut self, owner: &str, name: &str) -> String {
        let renamed =
            |change: &Change| if let Change::Renamed(new) = change { Some(new.clone()) } else { None };
        self.declared(owner, name, renamed).unwrap_or_else(|| name.into())
    }

    /// The declaration for this member that `pick` accepts, which then counts as used.
    fn declared<T>(
        &mut self,
        owner: &str,
        member: &str,
        pick: impl Fn(&'a Change) -> Option<T>,
    ) -> Option<T> {
        let declarations = self.version.declarations.iter().enumerate();
        let (index, picked) = declarations
            .filter(|(_, declared)| declared.type_name == owner && declared.member == member)
            .find_map(|(index, declared)| Some((index, pick(&declared.change)?)))?;
        self.used.insert(index);
        Some(picked)
    }

    fn needs_hand(&mut self, owner: &str, problem: &str) {
        self.differences
            .push(format!("`{owner}` {problem}: write `.by_hand({owner:?})` and both `From` impls"));
    }
}
