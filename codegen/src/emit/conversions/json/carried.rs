//! The annotations that hold the fields which an object's version lacks.
//!
//! `<apiVersion>-fields` is a JSON object of that version's fields. Their paths have that version's names, so
//! they stay right whichever version is stored. An entry that is not understood is passed on as it is.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{
    mapping::{Mapping, Member, Side, Version, Versions},
    walk::Walk,
};

type Entries = Map<String, Value>;

/// An object's entries, during a conversion between `here` and the stored version.
pub struct Carried<'a> {
    versions: &'a Versions,
    here: &'a Version,
    /// By `apiVersion`.
    all: BTreeMap<&'a str, Entries>,
}

/// What a path leads to.
enum Target<'a> {
    /// A value that both sides have, with its path on the other.
    Shared(String, &'a Mapping),
    /// A field that only one side has, with its parent's path on the other.
    Lone(String, &'a Member),
}

impl<'a> Carried<'a> {
    pub fn of(object: &Value, versions: &'a Versions, here: &'a Version) -> Self {
        let others = versions.others.iter().map(|version| version.api_version);
        let all = others
            .chain([versions.storage])
            .map(|name| (name, read(object, name)));
        Self {
            versions,
            here,
            all: all.collect(),
        }
    }

    pub fn entries(&mut self, side: Side) -> &mut Entries {
        let api_version = *side.of(&[self.here.api_version, self.versions.storage]);
        self.all.entry(api_version).or_default()
    }

    /// Takes out the entries for the fields that this side has, and the other lacks.
    pub fn take(&mut self, side: Side, is_whole: bool) -> Entries {
        let mapping = &self.here.mapping;
        let all = std::mem::take(self.entries(side));
        let (understood, others) = all.into_iter().partition(|(path, value)| {
            carrier(mapping, side, path).is_some_and(|member| member.carries(value, is_whole))
        });
        *self.entries(side) = others;
        understood
    }

    /// Moves each field that the side has into its own annotation, from wherever another version has left it.
    pub fn gather_for(&mut self, side: Side, is_whole: bool) {
        if side == Side::Storage {
            self.rename_older_paths();
        }
        for third in &self.versions.others {
            if third.api_version == self.here.api_version {
                continue;
            }
            let mut kept = Entries::new();
            for (path, value) in self.all.remove(third.api_version).unwrap_or_default() {
                let mut walk = Walk::new(Side::Here, is_whole);
                match self.translate(&mut walk, third, side, &path, &value) {
                    Some((path, value)) if !self.entries(side).contains_key(&path) => {
                        self.entries(side).insert(path, value);
                        // These parts of the value are still only the third version's.
                        kept.extend(walk.leaving);
                    }
                    _ => {
                        kept.insert(path, value);
                    }
                }
            }
            self.all.insert(third.api_version, kept);
        }
    }

    /// An entry of a third version as one of the side's. `None` unless that carries the same field.
    fn translate(
        &self,
        walk: &mut Walk,
        third: &Version,
        side: Side,
        path: &str,
        value: &Value,
    ) -> Option<(String, Value)> {
        let mapping = &self.here.mapping;
        match (side, follow(&third.mapping, Side::Here, path)?) {
            // It was left while a version without the field was the stored one.
            (Side::Storage, Target::Shared(stored_path, of_value)) => {
                carrier(mapping, side, &stored_path)?;
                let paths = [path.into(), stored_path.clone()];
                Some((stored_path, walk.value(value, of_value, &paths).ok()?))
            }
            (Side::Here, Target::Lone(parent, theirs)) => {
                theirs.names[0].and(theirs.fits)?;
                let Target::Shared(parent, Mapping::Members(members)) =
                    follow(mapping, Side::Storage, &parent)?
                else {
                    return None;
                };
                let is_the_same = |ours: &&Member| {
                    ours.names[0].is_some() && ours.shared_name == theirs.shared_name
                };
                let name = members.iter().find(is_the_same)?.name(side);
                Some((format!("{parent}.{name}"), value.clone()))
            }
            _ => None,
        }
    }

    /// Older generators gave the parents of the stored version's fields the names of the other side.
    fn rename_older_paths(&mut self) {
        let mapping = &self.here.mapping;
        let entries = self.entries(Side::Storage);
        for path in entries.keys().cloned().collect::<Vec<_>>() {
            if carrier(mapping, Side::Storage, &path).is_some() {
                continue;
            }
            let Some(Target::Lone(parent, member)) = follow(mapping, Side::Here, &path) else {
                continue;
            };
            let renamed = format!("{parent}.{}", member.name(Side::Storage));
            if member.names[1].is_some() && !entries.contains_key(&renamed) {
                let value = entries.remove(&path).unwrap_or_default();
                entries.insert(renamed, value);
            }
        }
    }

    pub fn write_to(self, object: &mut Value) {
        for (api_version, entries) in self.all {
            let key = format!("{api_version}-fields");
            if entries == read(object, api_version) {
                continue;
            }
            if entries.is_empty() {
                remove_annotation(object, &key);
            } else {
                object["metadata"]["annotations"][key] = Value::Object(entries).to_string().into();
            }
        }
    }
}

/// Text that is not a JSON object counts as one entry, with no path.
fn read(object: &Value, api_version: &str) -> Entries {
    let Some(text) = object["metadata"]["annotations"][format!("{api_version}-fields")].as_str()
    else {
        return Entries::new();
    };
    serde_json::from_str(text)
        .unwrap_or_else(|_| Entries::from_iter([(String::new(), text.into())]))
}

fn remove_annotation(object: &mut Value, key: &str) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    let Some(Value::Object(annotations)) = metadata.get_mut("annotations") else {
        return;
    };
    if annotations.remove(key).is_some() && annotations.is_empty() {
        metadata.remove("annotations");
    }
}

/// The field at a path of this side, if it is carried through the other.
fn carrier<'a>(mapping: &'a Mapping, side: Side, path: &str) -> Option<&'a Member> {
    match follow(mapping, side, path)? {
        Target::Lone(_, member) if side.of(&member.names).is_some() && member.fits.is_some() => {
            Some(member)
        }
        _ => None,
    }
}

/// `None` if the path is malformed, or leads into a value that only Rust code converts.
fn follow<'a>(mut mapping: &'a Mapping, from: Side, path: &str) -> Option<Target<'a>> {
    let mut translated = String::new();
    let mut rest = path;
    while !rest.is_empty() {
        (mapping, rest) = match mapping {
            Mapping::Typed(_) => return None,
            Mapping::Same => break,
            Mapping::Members(members) => {
                let Some((member, after)) = split_member(rest, members, from) else {
                    mapping = &Mapping::Same;
                    break;
                };
                if member.names.contains(&None) {
                    return after.is_empty().then_some(Target::Lone(translated, member));
                }
                translated += &format!(".{}", member.name(from.other()));
                (&member.mapping, after)
            }
            Mapping::Items(_, items) => {
                let (key, after) = split_key(rest)?;
                translated += &key.to_string();
                (&**items, after)
            }
            Mapping::Entries(keys, values) => {
                let (key, after) = split_key(rest)?;
                let key = Walk::new(from, true)
                    .value(&key[0], keys, &Default::default())
                    .ok()?;
                translated += &format!("[{key}]");
                (&**values, after)
            }
        };
    }
    Some(Target::Shared(translated + rest, mapping))
}

/// Takes `.name` off a path. A field of the side wins over one that only the other has.
fn split_member<'a, 'p>(
    path: &'p str,
    members: &'a [Member],
    side: Side,
) -> Option<(&'a Member, &'p str)> {
    let matching = members.iter().filter_map(|member| {
        let after = path.strip_prefix('.')?.strip_prefix(member.name(side))?;
        (after.is_empty() || after.starts_with(['.', '['])).then_some((member, after))
    });
    matching.max_by_key(|(member, _)| side.of(&member.names).is_some())
}

/// Takes the key of an item or an entry off a path. It is a JSON list.
fn split_key(path: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(path).into_iter::<Vec<Value>>();
    let key = values.next()?.ok()?;
    Some((key.into(), &path[values.byte_offset()..]))
}
