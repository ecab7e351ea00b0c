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
        if decoded == owned {
            return Self(None);
        }
        Self(Some(Arc::new(Record {
            decoded,
            owned,
            fields: fields.clone(),
        })))
    }

    pub fn is_needed(&self) -> bool {
        self.0.is_some()
    }

    /// Restores the owned value of each part that the user has not changed since the extraction.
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
    // Drop each member that the types made up, unless the user has changed it.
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
    // Restore the owned members that decoding dropped, such as nulls.
    for (name, value) in owned.as_object().into_iter().flatten() {
        if !decoded.contains_key(name) {
            members.entry(name).or_insert_with(|| value.clone());
        }
    }
}

fn correct_items(items: &mut [Value], decoded: &[Value], owned: &Value, fields: Option<Fields>) {
    let steps = fields.map(Fields::steps).unwrap_or_default();
    for item in items {
        // Find the item as it was extracted: by its key if it has one, and otherwise by its value.
        let (index, item_fields) = match steps.iter().find(|(step, _)| is_item(step, item)) {
            Some((step, fields)) => (
                decoded.iter().position(|original| is_item(step, original)),
                Some(*fields),
            ),
            None => (decoded.iter().position(|original| original == item), None),
        };
        if let Some(index) = index
            && let Some(owned) = owned.get(index)
        {
            correct(item, &decoded[index], owned, item_fields);
        }
    }
}

/// Whether the step leads to this item. Unlike a live object, a configuration may omit a key that has its default.
fn is_item(step: &Step, item: &Value) -> bool {
    let Step::Keyed(keys) = step else {
        return step.leads_to(item);
    };
    let mut has_a_key = false;
    for (name, value) in keys {
        match item.get(name) {
            Some(given) if given == value => has_a_key = true,
            Some(_) => return false,
            None => {}
        }
    }
    has_a_key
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
