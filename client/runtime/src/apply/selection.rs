//! Picking out the parts of a value that one manager owns.

use serde_json::{Map, Value, json};

use crate::{
    Object,
    fields_v1::{Fields, Step},
};

/// Who owns one value and its parts.
pub(super) struct Ownership<'a> {
    pub ours: Fields<'a>,
    pub everyones: Vec<Fields<'a>>,
}

impl Ownership<'_> {
    fn of(&self, step: &Step) -> Option<Self> {
        let everyones = self
            .everyones
            .iter()
            .filter_map(|fields| fields.child(step))
            .collect();
        Some(Self {
            ours: self.ours.child(step)?,
            everyones,
        })
    }
}

pub(super) struct Selection {
    pub owned: Value,
    /// The live value with only the owned items in its lists, so that a path in `owned` leads to the same place.
    pub surroundings: Value,
}

/// How to tell that a map's members may have come from defaults.
pub(super) enum Defaults<'a> {
    /// The generator has listed the maps that have any.
    At(&'a [&'a str]),
    /// The first release's code has no such list, so the kind's type is asked what it makes of an empty map.
    OfType {
        live: &'a Value,
        through_type: fn(Value) -> serde_json::Result<Value>,
    },
}

pub(super) fn through_type<K: Object>(object: Value) -> serde_json::Result<Value> {
    serde_json::to_value(K::deserialize(object)?)
}

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Member(&'a str),
    Item(usize),
}

impl Place<'_> {
    fn matches(self, step: &str) -> bool {
        step == "*" || matches!(self, Self::Member(name) if name == step)
    }
}

fn value_at<'v>(root: &'v mut Value, path: &[Place]) -> Option<&'v mut Value> {
    path.iter().try_fold(root, |value, place| match *place {
        Place::Member(name) => value.get_mut(name),
        Place::Item(index) => value.get_mut(index),
    })
}

pub(super) struct Selector<'a> {
    pub atomic_maps: &'a [&'a str],
    pub defaults: Defaults<'a>,
    pub path: Vec<Place<'a>>,
}

impl<'a> Selector<'a> {
    pub fn select(&mut self, value: &'a Value, ownership: &Ownership) -> Selection {
        match value {
            Value::Object(members) if !self.is_owned_whole(value, ownership) => {
                self.members(members, ownership)
            }
            Value::Array(items) if !self.is_owned_whole(value, ownership) => {
                self.items(items, ownership)
            }
            _ => Selection {
                owned: value.clone(),
                surroundings: value.clone(),
            },
        }
    }

    fn below(&mut self, place: Place<'a>, value: &'a Value, ownership: &Ownership) -> Selection {
        self.path.push(place);
        let selection = self.select(value, ownership);
        self.path.pop();
        selection
    }

    /// `managedFields` look the same for a value that is owned whole, and for one that was applied empty.
    fn is_owned_whole(&self, value: &Value, ownership: &Ownership) -> bool {
        if !ownership.ours.is_leaf() || self.path.is_empty() {
            return false;
        }
        if self.is_at(self.atomic_maps) || self.is_at(&[".metadata.ownerReferences.*"]) {
            return true;
        }
        let is_divided = ownership.everyones.iter().any(|fields| !fields.is_leaf());
        // A typed object has a null for each `None`.
        let may_be_empty = value
            .as_object()
            .is_some_and(|members| members.values().all(Value::is_null));
        // What neither a manager nor a default has put there shows that the CRD is not as the types say.
        !is_divided && !may_be_empty && !self.may_be_defaults(value)
    }

    fn may_be_defaults(&self, value: &Value) -> bool {
        let Value::Object(members) = value else {
            return false;
        };
        match self.defaults {
            Defaults::At(paths) => self.is_at(paths),
            Defaults::OfType { live, through_type } => {
                let mut emptied = live.clone();
                if let Some(map) = value_at(&mut emptied, &self.path) {
                    *map = json!({});
                }
                let Ok(mut refilled) = through_type(emptied) else {
                    return false;
                };
                let Some(defaults) = value_at(&mut refilled, &self.path) else {
                    return false;
                };
                members
                    .iter()
                    .all(|(name, member)| defaults.get(name).unwrap_or(&Value::Null) == member)
            }
        }
    }

    fn is_at(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| {
            let steps: Vec<_> = pattern.split('.').skip(1).collect();
            steps.len() == self.path.len()
                && steps
                    .iter()
                    .zip(&self.path)
                    .all(|(step, place)| place.matches(step))
        })
    }

    fn members(&mut self, members: &'a Map<String, Value>, ownership: &Ownership) -> Selection {
        let mut owned = Map::new();
        let mut surroundings = Map::new();
        for (name, member) in members {
            let Some(ownership) = ownership.of(&Step::Field(name)) else {
                surroundings.insert(name.clone(), member.clone());
                continue;
            };
            let selection = self.below(Place::Member(name), member, &ownership);
            owned.insert(name.clone(), selection.owned);
            surroundings.insert(name.clone(), selection.surroundings);
        }
        Selection {
            owned: owned.into(),
            surroundings: surroundings.into(),
        }
    }

    fn items(&mut self, items: &'a [Value], ownership: &Ownership) -> Selection {
        let steps: Vec<_> = ownership
            .ours
            .children()
            .filter_map(|(step, ours)| Some((Step::parse(step)?, ours)))
            .collect();
        let mut owned = Vec::new();
        let mut surroundings = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let Some((step, ours)) = steps.iter().find(|(step, _)| step.leads_to(item)) else {
                continue;
            };
            let Step::Keyed(keys) = step else {
                owned.push(item.clone());
                surroundings.push(item.clone());
                continue;
            };
            let everyones = ownership
                .everyones
                .iter()
                .filter_map(|fields| fields.child(step))
                .collect();
            let mut selection = self.below(
                Place::Item(index),
                item,
                &Ownership {
                    ours: *ours,
                    everyones,
                },
            );
            // A key that is not owned, beside one that is, has its default.
            if let Value::Object(members) = &mut selection.owned
                && !keys.keys().any(|key| members.contains_key(key))
            {
                members.extend(keys.clone());
            }
            owned.push(selection.owned);
            surroundings.push(selection.surroundings);
        }
        Selection {
            owned: owned.into(),
            surroundings: surroundings.into(),
        }
    }
}
