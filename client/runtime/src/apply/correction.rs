//! Sending exactly what was extracted, though the configuration's types cannot hold it.
//!
//! A configuration holds other crates' types whole. A `PodSpec` has `containers` whether or not the manager owns
//! any, and applying that empty list could erase them.

use std::{fmt, sync::Arc};

use serde_json::{Map, Value};

use crate::fields_v1::{Fields, Step};

/// How an extracted configuration differed from what its manager owns.
#[derive(Clone, Default)]
pub(super) struct Correction(Option<Arc<Record>>);

struct Record {
    /// The configuration as it serialized before any change.
    decoded: Value,
    owned: Value,
    /// The manager's FieldsV1, which has the keys of list items.
    fields: Value,
}

impl Correction {
    pub fn new(decoded: Value, owned: Value, fields: &Value) -> Self {
        Self((decoded != owned).then(|| {
            Record {
                decoded,
                owned,
                fields: fields.clone(),
            }
            .into()
        }))
    }

    pub fn is_needed(&self) -> bool {
        self.0.is_some()
    }

    /// Puts what is owned in place of each part that has not been changed since.
    pub fn apply(&self, current: &mut Value) {
        if let Some(record) = &self.0 {
            correct(
                current,
                &record.decoded,
                &record.owned,
                Some(Fields(&record.fields)),
            );
        }
    }
}

fn correct(current: &mut Value, decoded: &Value, owned: &Value, fields: Option<Fields>) {
    if current == decoded && !owned.is_null() {
        return current.clone_from(owned);
    }
    match (current, decoded) {
        (Value::Object(members), Value::Object(decoded)) => {
            correct_members(members, decoded, owned, fields)
        }
        (Value::Array(items), Value::Array(decoded)) => {
            correct_items(items, decoded, owned, fields)
        }
        _ => {}
    }
}

fn correct_members(
    members: &mut Map<String, Value>,
    decoded: &Map<String, Value>,
    owned: &Value,
    fields: Option<Fields>,
) {
    members.retain(|name, member| owned.get(name).is_some() || decoded.get(name) != Some(member));
    for (name, member) in members.iter_mut() {
        if let Some(decoded) = decoded.get(name) {
            correct(
                member,
                decoded,
                &owned[name],
                fields.and_then(|fields| fields.child(&Step::Field(name))),
            );
        }
    }
    // The types have dropped these, as they do a null.
    for (name, value) in owned
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !decoded.contains_key(*name))
    {
        members.entry(name).or_insert_with(|| value.clone());
    }
}

fn correct_items(items: &mut [Value], decoded: &[Value], owned: &Value, fields: Option<Fields>) {
    let steps = fields
        .into_iter()
        .flat_map(Fields::children)
        .filter_map(|(step, below)| Some((Step::parse(step)?, below)));
    let steps: Vec<_> = steps.collect();
    for item in items {
        let step = steps.iter().find(|(step, _)| is_item(step, item));
        let is_its_origin =
            |earlier: &Value| step.map_or(earlier == item, |(step, _)| is_item(step, earlier));
        if let Some(index) = decoded
            .iter()
            .position(is_its_origin)
            .filter(|index| owned.get(index).is_some())
        {
            correct(
                item,
                &decoded[index],
                &owned[index],
                step.map(|(_, below)| *below),
            );
        }
    }
}

/// A configuration may leave out a key that has its default.
fn is_item(step: &Step, item: &Value) -> bool {
    let Step::Keyed(keys) = step else {
        return step.leads_to(item);
    };
    let mut given = keys
        .iter()
        .filter_map(|(name, value)| Some(item.get(name)? == value))
        .peekable();
    given.peek().is_some() && given.all(|is_equal| is_equal)
}

/// Two configurations are equal if their fields are.
impl PartialEq for Correction {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Correction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_needed() { "needed" } else { "none" })
    }
}
