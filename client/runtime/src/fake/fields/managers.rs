//! Keeping `managedFields` through updates and applies.

use kube::core::response::StatusCause;
use serde_json::{Value, json};

use super::{versions::Effects, writer::Writer};
use crate::{
    fake::clock,
    fields::{
        merge,
        set::{self, FieldSet, Path},
    },
    json::{items, set_list, text},
};

pub(in crate::fake) enum ApplyError {
    SchemaMismatch(String),
    Conversion(String),
    Conflicts(Vec<StatusCause>),
}

/// Entries are sorted in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Apply,
    Update,
}

struct Entry {
    manager: String,
    operation: Operation,
    api_version: String,
    subresource: String,
    time: Value,
    fields: FieldSet,
}

/// Gives `new` its `managedFields`, after a create, replace or patch.
pub(in crate::fake) fn track_update(writer: &Writer, live: Option<&Value>, new: &mut Value) {
    let mut entries = entries_before_update(writer, live, new);
    // An object without `managedFields` is not tracked again until it is applied to.
    if live.is_none() || !entries.is_empty() {
        record_update(writer, writer.manager, live, new, &mut entries);
    }
    write(entries, new);
}

/// A write to the object itself may send its own `managedFields`, and clears them by sending `[{}]`.
fn entries_before_update(writer: &Writer, live: Option<&Value>, new: &Value) -> Vec<Entry> {
    let sent = items(&new["metadata"]["managedFields"]);
    if writer.subresource.is_empty() && !sent.is_empty() {
        if sent == [json!({})] {
            return Vec::new();
        }
        if let Some(entries) = read(new) {
            return entries;
        }
    }
    live.and_then(read).unwrap_or_default()
}

/// The object after an apply, with its `managedFields`.
pub(in crate::fake) fn apply(
    writer: &Writer,
    live: Option<&Value>,
    applied: &Value,
    force: bool,
) -> Result<Value, ApplyError> {
    if let Some(problem) = writer.shape.schema_mismatch(applied) {
        return Err(ApplyError::SchemaMismatch(problem));
    }
    let mut entries = live.and_then(read).unwrap_or_default();
    if let Some(live) = live
        && entries.is_empty()
    {
        record_update(writer, "before-first-apply", None, live, &mut entries);
    }
    let merged = merge::merge(writer.shape, live.unwrap_or(&Value::Null), applied);
    let in_this_version = |entry: &Entry| {
        writer
            .translate(&entry.fields, &entry.api_version, &merged)
            .map_err(ApplyError::Conversion)
    };
    let mut own = take_entry(writer, writer.manager, Operation::Apply, &mut entries);
    let before = in_this_version(&own)?;
    own.api_version = writer.api_version.into();
    own.fields.clear();
    merge::claimed(writer.shape, applied, &mut Path::new(), &mut own.fields);
    let mut owned: FieldSet = own
        .fields
        .iter()
        .filter(|path| !writer.resets(path))
        .cloned()
        .collect();
    // Only what this manager applied before can be pruned, so without that the other owners do not matter.
    if !before.is_empty() {
        for entry in &entries {
            owned.extend(in_this_version(entry)?);
        }
    }
    own.fields.retain(|path| writer.tracks(path));

    let mut new = merge::prune(writer.shape, &merged, &before, &owned, &mut Path::new());
    let effects = writer
        .effects(live, &new, api_versions(&entries))
        .map_err(ApplyError::Conversion)?;
    let mut conflicts = Vec::new();
    for entry in &entries {
        let contested = entry
            .fields
            .intersection(&effects.in_version(&entry.api_version).changed)
            .filter(|path| writer.affects(&entry.api_version, path));
        conflicts.extend(contested.map(|path| entry.conflict(path)));
    }
    if !force && !conflicts.is_empty() {
        return Err(ApplyError::Conflicts(conflicts));
    }
    disown(writer, &mut entries, &effects);
    if live != Some(&new) || own.time.is_null() || own.fields != before {
        own.time = json!(clock::now());
    }
    entries.push(own);
    write(entries, &mut new);
    Ok(new)
}

fn record_update(
    writer: &Writer,
    manager: &str,
    live: Option<&Value>,
    new: &Value,
    entries: &mut Vec<Entry>,
) {
    // The server lets an update through whose managers it cannot work out.
    let Ok(effects) = writer.effects(live, new, api_versions(entries)) else {
        return;
    };
    disown(writer, entries, &effects);
    let mut changes = effects.own;
    changes.changed.retain(|path| writer.tracks(path));
    if !changes.changed.is_empty() {
        let mut own = take_entry(writer, manager, Operation::Update, entries);
        own.fields.extend(changes.changed);
        own.time = json!(clock::now());
        entries.push(own);
    }
}

fn api_versions(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().map(|entry| entry.api_version.as_str())
}

/// Takes the fields that a write changed or removed away from their previous managers.
fn disown(writer: &Writer, entries: &mut [Entry], effects: &Effects) {
    for Entry {
        fields,
        api_version,
        ..
    } in entries
    {
        let changes = effects.in_version(api_version);
        let is_touched =
            |path: &Path| changes.changed.contains(path) || changes.removed.contains(path);
        fields.retain(|path| !is_touched(path) || !writer.affects(api_version, path));
    }
}

/// A manager has one entry for its applies, and one for its updates in each API version.
fn take_entry(
    writer: &Writer,
    manager: &str,
    operation: Operation,
    entries: &mut Vec<Entry>,
) -> Entry {
    let index = entries.iter().position(|entry| {
        entry.manager == manager
            && entry.operation == operation
            && entry.subresource == writer.subresource
            && (operation == Operation::Apply || entry.api_version == writer.api_version)
    });
    if let Some(index) = index {
        return entries.remove(index);
    }
    Entry {
        manager: manager.into(),
        operation,
        api_version: writer.api_version.into(),
        subresource: writer.subresource.into(),
        time: Value::Null,
        fields: FieldSet::new(),
    }
}

impl Entry {
    fn decode(entry: &Value) -> Option<Self> {
        Some(Self {
            manager: text(&entry["manager"]).into(),
            operation: match text(&entry["operation"]) {
                "Apply" => Operation::Apply,
                "Update" => Operation::Update,
                _ => return None,
            },
            api_version: entry["apiVersion"].as_str()?.into(),
            subresource: text(&entry["subresource"]).into(),
            time: entry["time"].clone(),
            fields: set::decode(&entry["fieldsV1"]),
        })
    }

    fn encode(&self) -> Value {
        let operation = match self.operation {
            Operation::Apply => "Apply",
            Operation::Update => "Update",
        };
        let mut encoded = json!({
            "manager": self.manager,
            "operation": operation,
            "apiVersion": self.api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": set::encode(&self.fields),
        });
        if !self.time.is_null() {
            encoded["time"] = self.time.clone();
        }
        if !self.subresource.is_empty() {
            encoded["subresource"] = json!(self.subresource);
        }
        encoded
    }

    fn conflict(&self, path: &Path) -> StatusCause {
        let mut message = format!("conflict with {}", json!(self.manager));
        if !self.subresource.is_empty() {
            message += &format!(" with subresource {:?}", self.subresource);
        }
        if self.operation == Operation::Update {
            message += &format!(" using {}", self.api_version);
        }
        StatusCause {
            reason: "FieldManagerConflict".into(),
            message,
            field: set::describe(path),
        }
    }
}

/// The object's `managedFields`, or `None` if any entry is malformed.
fn read(object: &Value) -> Option<Vec<Entry>> {
    let entries = items(&object["metadata"]["managedFields"]);
    entries.iter().map(Entry::decode).collect()
}

fn write(mut entries: Vec<Entry>, object: &mut Value) {
    entries.retain(|entry| !entry.fields.is_empty());
    entries.sort_by_cached_key(|entry| {
        (
            entry.operation,
            text(&entry.time).to_owned(),
            entry.manager.clone(),
            entry.api_version.clone(),
            entry.subresource.clone(),
        )
    });
    let encoded = entries.iter().map(Entry::encode).collect();
    set_list(&mut object["metadata"], "managedFields", encoded);
}
