//! Picking out the parts of a value that one manager owns.

use serde_json::{Map, Value};

use crate::fields_v1::{Fields, Step};

/// Who owns one value and its parts.
pub(super) struct Ownership<'a> {
    pub ours: Fields<'a>,
    pub all_managers: Vec<Fields<'a>>,
}

impl<'a> Ownership<'a> {
    fn child(&self, step: &Step) -> Option<Self> {
        Some(Self {
            ours: self.ours.child(step)?,
            all_managers: self.all_managers_at(step),
        })
    }

    fn all_managers_at(&self, step: &Step) -> Vec<Fields<'a>> {
        self.all_managers
            .iter()
            .filter_map(|fields| fields.child(step))
            .collect()
    }
}

pub(super) struct Selection {
    pub owned: Value,
    /// The live value with only the owned items in its lists, so that a path in `owned` leads to the same place.
    pub live: Value,
}

#[derive(Clone, Copy)]
pub(super) enum PathSegment<'a> {
    Member(&'a str),
    Item,
}

impl PathSegment<'_> {
    fn matches(self, step: &str) -> bool {
        step == "*" || matches!(self, Self::Member(name) if name == step)
    }
}

pub(super) struct Selector<'a> {
    pub atomic_maps: &'a [&'a str],
    pub defaulted_maps: &'a [&'a str],
    pub path: Vec<PathSegment<'a>>,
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
                live: value.clone(),
            },
        }
    }

    fn select_child(
        &mut self,
        segment: PathSegment<'a>,
        value: &'a Value,
        ownership: &Ownership,
    ) -> Selection {
        self.path.push(segment);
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
        let is_divided = ownership
            .all_managers
            .iter()
            .any(|fields| !fields.is_leaf());
        // A manager may have applied a null for each `None`.
        let may_be_empty = value
            .as_object()
            .is_some_and(|members| members.values().all(Value::is_null));
        // Contents that neither a manager nor a default explains mean that the CRD treats the value as atomic,
        // whatever the types say.
        let may_be_defaults = value.is_object() && self.is_at(self.defaulted_maps);
        !is_divided && !may_be_empty && !may_be_defaults
    }

    fn is_at(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| {
            let steps: Vec<_> = pattern.split('.').skip(1).collect();
            steps.len() == self.path.len()
                && steps
                    .iter()
                    .zip(&self.path)
                    .all(|(step, segment)| segment.matches(step))
        })
    }

    fn members(&mut self, members: &'a Map<String, Value>, ownership: &Ownership) -> Selection {
        let mut owned = Map::new();
        let mut live = Map::new();
        for (name, member) in members {
            let Some(ownership) = ownership.child(&Step::Field(name)) else {
                live.insert(name.clone(), member.clone());
                continue;
            };
            let selection = self.select_child(PathSegment::Member(name), member, &ownership);
            owned.insert(name.clone(), selection.owned);
            live.insert(name.clone(), selection.live);
        }
        Selection {
            owned: owned.into(),
            live: live.into(),
        }
    }

    fn items(&mut self, items: &'a [Value], ownership: &Ownership) -> Selection {
        let steps = ownership.ours.steps();
        let mut owned = Vec::new();
        let mut live = Vec::new();
        for item in items {
            let Some((step, ours)) = steps.iter().find(|(step, _)| step.leads_to(item)) else {
                continue;
            };
            let Step::Keyed(keys) = step else {
                owned.push(item.clone());
                live.push(item.clone());
                continue;
            };
            let item_ownership = Ownership {
                ours: *ours,
                all_managers: ownership.all_managers_at(step),
            };
            let mut selection = self.select_child(PathSegment::Item, item, &item_ownership);
            // An item needs a key, so add its keys if the manager owns none. If it owns some, the others have their defaults.
            if let Value::Object(members) = &mut selection.owned
                && !keys.keys().any(|key| members.contains_key(key))
            {
                members.extend(keys.clone());
            }
            owned.push(selection.owned);
            live.push(selection.live);
        }
        Selection {
            owned: owned.into(),
            live: live.into(),
        }
    }
}
