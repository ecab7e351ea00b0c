//! Matching a version's types, fields and variants with those of the storage version.
//!
//! In each two-element array, this version comes first and the storage version second.

use std::collections::BTreeSet;

use crate::{
    Error,
    kind::{Absence, Change},
    model::{
        Absent, Access, Field, Fields, KindModel, OwnImpl, Shape, Style, Ty, TypeId, Variant,
        VersionModel, parse_path,
    },
};

/// The positions of the two versions in each two-element array.
pub(super) const HERE: usize = 0;
pub(super) const STORAGE: usize = 1;

pub(super) struct Pairing<'a> {
    pub ids: [TypeId; 2],
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    Struct(FieldPairs<'a>),
    Enum(Vec<VariantPair<'a>>),
}

pub(super) struct VariantPair<'a> {
    pub variants: [&'a Variant; 2],
    pub fields: FieldPairs<'a>,
}

pub(super) struct FieldPairs<'a> {
    pub styles: [Style; 2],
    pub list: Vec<FieldPair<'a>>,
}

pub(super) struct FieldPair<'a> {
    pub fields: [Option<&'a Field>; 2],
    pub conversion: Conversion,
    /// The Rust name that it has, or would have, in the storage version.
    pub stored_name: String,
}

pub(super) enum Conversion {
    Generated(Step),
    /// Indexed by the side that is converted from.
    Functions([syn::Path; 2]),
    /// The same, for functions that return a `Result`.
    Fallible([syn::Path; 2]),
    /// One side lacks the field.
    Absent(Absence),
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
pub(super) fn pair<'a>(
    kind: &'a KindModel,
    version: &'a VersionModel,
) -> Result<Vec<Pairing<'a>>, Error> {
    let storage = kind.storage();
    let roots = [version.types.root.clone(), storage.types.root.clone()];
    let mut matcher = Matcher {
        kind,
        version,
        storage,
        queue: vec![roots],
        used: BTreeSet::new(),
        differences: Vec::new(),
    };
    let mut pairings = Vec::new();
    let mut next = 0;
    while let Some(ids) = matcher.queue.get(next).cloned() {
        pairings.extend(matcher.types(&ids)?.map(|body| Pairing { ids, body }));
        next += 1;
    }
    let has_unpaired_types = pairings.len() < matcher.queue.len();
    let mut seen = BTreeSet::new();
    let mut differences = matcher.differences;
    differences.retain(|difference| seen.insert(difference.clone()));
    for (index, unused) in version.declarations.iter().enumerate() {
        if matcher.used.contains(&index) {
            continue;
        }
        // The types inside one that is converted by hand are never paired. An earlier error may have asked for
        // declarations on them, so those are not reported as unused.
        if has_unpaired_types && is_unpaired(version, &pairings, &unused.type_name) {
            continue;
        }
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
    Err(Error::Unconvertible {
        kind,
        version,
        storage,
        differences,
    })
}

/// Whether the version has a type of this name that is in no pairing.
fn is_unpaired(version: &VersionModel, pairings: &[Pairing], name: &str) -> bool {
    let defs = &version.types.defs;
    let exists = defs.values().any(|def| def.name == name);
    exists
        && !pairings
            .iter()
            .any(|pairing| defs[&pairing.ids[HERE]].name == name)
}

/// The types that have a field whose conversion can fail, at any depth.
pub(super) fn fallible<'a>(pairings: &'a [Pairing]) -> Vec<&'a [TypeId; 2]> {
    let mut found: Vec<&[TypeId; 2]> = Vec::new();
    loop {
        let can_fail = |pair: &FieldPair| match (&pair.conversion, pair.fields) {
            (Conversion::Fallible(_), _) => true,
            (Conversion::Generated(_), [Some(here), Some(stored)]) => {
                let inner = innermost([&here.ty, &stored.ty]);
                found.iter().any(|ids| inner == Some(ids.each_ref()))
            }
            _ => false,
        };
        let mut rest = pairings
            .iter()
            .filter(|pairing| !found.contains(&&pairing.ids));
        match rest.find(|pairing| pairing.body.pairs().into_iter().any(can_fail)) {
            Some(pairing) => found.push(&pairing.ids),
            None => return found,
        }
    }
}

/// The two types inside the same options, boxes, lists and maps.
pub(super) fn innermost(types: [&Ty; 2]) -> Option<[&TypeId; 2]> {
    match types {
        [Ty::Option(a), Ty::Option(b)]
        | [Ty::Box(a), Ty::Box(b)]
        | [Ty::List(_, a), Ty::List(_, b)]
        | [Ty::Map(_, _, a), Ty::Map(_, _, b)] => innermost([a, b]),
        [Ty::Local(here), Ty::Local(stored)] => Some([here, stored]),
        _ => None,
    }
}

impl<'a> Body<'a> {
    pub fn pairs(&self) -> Vec<&FieldPair<'a>> {
        match self {
            Self::Struct(pairs) => pairs.list.iter().collect(),
            Self::Enum(variants) => variants.iter().flat_map(|pair| &pair.fields.list).collect(),
        }
    }
}

struct Matcher<'a> {
    kind: &'a KindModel,
    version: &'a VersionModel,
    storage: &'a VersionModel,
    queue: Vec<[TypeId; 2]>,
    used: BTreeSet<usize>,
    differences: Vec<String>,
}

impl<'a> Matcher<'a> {
    fn types(&mut self, [id, stored_id]: &[TypeId; 2]) -> Result<Option<Body<'a>>, Error> {
        let def = &self.version.types.defs[id];
        let name = &def.name.to_string();
        if self.is_by_hand(name) {
            return Ok(None);
        }
        self.check_own_impls(name, [id, stored_id]);
        for (version, id) in [(self.version, id), (self.storage, stored_id)] {
            self.differences.extend(
                version
                    .types
                    .obstacle_to_naming(&Ty::Local(id.clone()), Access::Crate),
            );
            if version.types.defs[id].has_drop {
                self.require_by_hand(name, "implements `Drop`, so its fields cannot be moved out");
            }
        }
        Ok(
            match (&def.shape, &self.storage.types.defs[stored_id].shape) {
                (Shape::Struct(here), Shape::Struct(stored)) => {
                    Some(Body::Struct(self.fields(name, here, stored)?))
                }
                (Shape::Enum(here), Shape::Enum(stored)) => {
                    Some(self.variants(name, here, stored)?)
                }
                _ => {
                    self.require_by_hand(
                        name,
                        "is a struct in one version and an enum in the other",
                    );
                    None
                }
            },
        )
    }

    /// The user's `From` stands in for a generated one, unless a webhook would convert field by field beside it.
    fn check_own_impls(&mut self, name: &str, [id, stored_id]: [&TypeId; 2]) {
        let here = self.version.types.instance(id);
        let stored = self.storage.types.instance(stored_id);
        let is_between =
            |own: &&OwnImpl| own.converts([&here, &stored]) || own.converts([&stored, &here]);
        for own in self.kind.own_impls.iter().filter(is_between) {
            match own.trait_name {
                "From" if self.kind.has_webhook() => self.require_by_hand(name, "has a `From` of yours, which the webhook would not use"),
                "From" => {}
                other => self.differences.push(format!(
                    "`{name}` has a `{other}` of yours, which a `From` conflicts with: remove it, or make it a `From`"
                )),
            }
        }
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
            let Some(index) = unmatched.iter().position(|other| other.name == name) else {
                self.differences.push(format!(
                    "`{owner}::{0}` is not in {1}: write `.renamed({owner:?}, \"{0}\", \"NewName\")`, or \
                     `.by_hand({owner:?})` and both `From` impls",
                    variant.name, self.storage.name
                ));
                continue;
            };
            let other = unmatched.remove(index);
            let fields = self.fields(owner, &variant.fields, &other.fields)?;
            pairs.push(VariantPair {
                variants: [variant, other],
                fields,
            });
        }
        for variant in unmatched {
            self.require_by_hand(
                owner,
                &format!(
                    "has the variant `{}` only in {}",
                    variant.name, self.storage.name
                ),
            );
        }
        Ok(Body::Enum(pairs))
    }

    fn fields(
        &mut self,
        owner: &str,
        here: &'a Fields,
        stored: &'a Fields,
    ) -> Result<FieldPairs<'a>, Error> {
        let mut pairs = FieldPairs {
            styles: [here.style, stored.style],
            list: Vec::new(),
        };
        let is_tuple = pairs.styles.contains(&Style::Tuple);
        if is_tuple && (here.style != stored.style || here.list.len() != stored.list.len()) {
            self.require_by_hand(owner, "has fields that cannot be matched by name");
            return Ok(pairs);
        }
        self.check_access(owner, here, self.version);
        self.check_access(owner, stored, self.storage);

        let mut unmatched: Vec<_> = stored.list.iter().collect();
        for field in &here.list {
            let name = field.name();
            let stored_name = self.name_in_storage(owner, &name);
            let only_here = |change: &Change| {
                if let Change::OnlyHere(absence) = change {
                    Some(*absence)
                } else {
                    None
                }
            };
            if let Some(index) = unmatched
                .iter()
                .position(|other| other.name() == stored_name)
            {
                let other = unmatched.remove(index);
                let conversion = self.conversion(owner, field, other)?;
                pairs.list.push(FieldPair {
                    fields: [Some(field), Some(other)],
                    stored_name,
                    conversion,
                });
            } else if let Some(absence) = self.declared(owner, &name, only_here) {
                self.check_default(owner, field, self.version);
                pairs.list.push(FieldPair {
                    fields: [Some(field), None],
                    stored_name,
                    conversion: Conversion::Absent(absence),
                });
            } else {
                self.differences.push(format!(
                    "`{owner}::{name}` has no counterpart `{stored_name}` in {}: write `.renamed({owner:?}, {name:?}, \
                     \"new_name\")`, or `.carried_to_storage({owner:?}, {name:?})`",
                    self.storage.name
                ));
            }
        }
        for field in unmatched {
            let name = field.name();
            let only_in_storage = |change: &Change| {
                if let Change::OnlyInStorage(absence) = change {
                    Some(*absence)
                } else {
                    None
                }
            };
            if let Some(absence) = self.declared(owner, &name, only_in_storage) {
                self.check_default(owner, field, self.storage);
                pairs.list.push(FieldPair {
                    fields: [None, Some(field)],
                    stored_name: name,
                    conversion: Conversion::Absent(absence),
                });
            } else {
                self.differences.push(format!(
                    "`{owner}::{name}` is only in {}: add it to {}, or write `.carried_from_storage({owner:?}, {name:?})`",
                    self.storage.name, self.version.name
                ));
            }
        }
        Ok(pairs)
    }

    fn check_access(&mut self, owner: &str, fields: &Fields, version: &VersionModel) {
        for field in &fields.list {
            let problem = if field.access == Access::Private {
                "is private: make it `pub` or `pub(crate)`"
            } else if field.is_conditional {
                "has a `#[cfg]`: remove that"
            } else {
                continue;
            };
            self.differences.push(format!(
                "`{owner}::{}` in {} {problem}, or write `.by_hand({owner:?})` and both `From` impls",
                field.name(),
                version.name
            ));
        }
    }

    /// A field that one version lacks starts from its type's default.
    fn check_default(&mut self, owner: &str, field: &Field, version: &VersionModel) {
        let has_default = match &field.ty {
            Ty::Local(id) => version.types.defs[id].has_default,
            Ty::Other(other) => match field.ty.builtin_name() {
                Some(name) => !name.ends_with("Time") && !field.ty.is_condition(),
                None => {
                    matches!(&other.type_, syn::Type::Path(it) if it.path.get_ident().is_some())
                }
            },
            _ => true,
        };
        if !has_default && field.absent != Absent::DefaultOfItsType {
            self.differences.push(format!(
                "`{owner}::{}` needs a value for objects that never had it: make it an `Option`, or give it \
                 `#[serde(default)]`",
                field.name()
            ));
        }
    }

    fn conversion(
        &mut self,
        owner: &str,
        here: &Field,
        stored: &Field,
    ) -> Result<Conversion, Error> {
        let name = here.name();
        let functions = self.declared(owner, &name, |change| match change {
            Change::Converted {
                to_storage,
                from_storage,
                can_fail,
            } => Some((to_storage, from_storage, *can_fail)),
            _ => None,
        });
        if let Some((to_storage, from_storage, can_fail)) = functions {
            let functions = [parse_path(to_storage)?, parse_path(from_storage)?];
            return Ok(if can_fail {
                Conversion::Fallible(functions)
            } else {
                Conversion::Functions(functions)
            });
        }
        if let Some(step) = self.step(&here.ty, &stored.ty) {
            return Ok(Conversion::Generated(step));
        }
        self.differences.push(format!(
            "`{owner}::{name}` is `{}` in {} and `{}` in {}: write two functions and `.converted({owner:?}, \
             {name:?}, \"crate::to_storage\", \"crate::from_storage\")`, or `.try_converted` if one can fail",
            self.version.types.describe(&here.ty),
            self.version.name,
            self.storage.types.describe(&stored.ty),
            self.storage.name
        ));
        Ok(Conversion::Generated(Step::Move))
    }

    fn step(&mut self, here: &Ty, stored: &Ty) -> Option<Step> {
        // One version may reuse the other's type.
        if self.version.types.identity(here) == self.storage.types.identity(stored) {
            return Some(Step::Move);
        }
        // A list and a set are not matched, because going through the set would drop repeats.
        if here.is_set() != stored.is_set() {
            return None;
        }
        let mut inner = |here: &Ty, stored: &Ty| self.step(here, stored).map(Box::new);
        Some(match (here, stored) {
            (Ty::Local(here), Ty::Local(stored)) => {
                let ids = [here.clone(), stored.clone()];
                if !self.queue.contains(&ids) {
                    self.queue.push(ids);
                }
                Step::Into
            }
            (Ty::Other(here), Ty::Other(stored)) if stored.made_by_macro.is_some() => {
                let name = here.made_by_macro.as_ref()?.to_string();
                if !self.is_by_hand(&name) {
                    self.differences.push(format!(
                        "`{name}` has no definition that the generator can read, as when a macro makes it: write it \
                         out, share one between the versions, or write `.by_hand({name:?})` and both `From` impls"
                    ));
                }
                Step::Into
            }
            (Ty::Option(here), Ty::Option(stored)) => Step::Option(inner(here, stored)?),
            (Ty::Box(here), Ty::Box(stored)) => Step::Box(inner(here, stored)?),
            (Ty::List(_, here), Ty::List(_, stored)) => Step::List(inner(here, stored)?),
            (Ty::Map(_, key, here), Ty::Map(_, stored_key, stored)) => {
                Step::Map(inner(key, stored_key)?, inner(here, stored)?)
            }
            _ => return None,
        })
    }

    fn is_by_hand(&mut self, owner: &str) -> bool {
        self.declared(owner, "", |change| {
            matches!(change, Change::ByHand).then_some(())
        })
        .is_some()
    }

    fn name_in_storage(&mut self, owner: &str, name: &str) -> String {
        let renamed = |change: &Change| {
            if let Change::Renamed(new) = change {
                Some(new.clone())
            } else {
                None
            }
        };
        self.declared(owner, name, renamed)
            .unwrap_or_else(|| name.into())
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

    fn require_by_hand(&mut self, owner: &str, problem: &str) {
        self.differences.push(format!(
            "`{owner}` {problem}: write `.by_hand({owner:?})` and both `From` impls"
        ));
    }
}
