//! Keeping `managedFields` through updates and applies.

use kube::core::response::StatusCause;
use serde_json::{Value, json};

use super::{
    Shape,
    merge::{self, Changes},
    set::{self, FieldSet, Path},
};
use crate::fake::{self, items, text};

/// Who writes, and through what.
pub(in crate::fake) struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    pub is_status: bool,
    /// Whether the kind has a status subresource.
    pub has_status: bool,
    pub shape: Shape<'a>,
}

pub(in crate::fake) enum ApplyError {
    Misfit(String),
    Conflicts(Vec<StatusCause>),
}

struct Entry {
    manager: String,
    is_apply: bool,
    api_version: String,
    is_status: bool,
    time: Value,
    fields: FieldSet,
}

/// Gives `new` its `managedFields`, after a create, replace or patch.
pub(in crate::fake) fn track_update(writer: &Writer, live: Option<&Value>, new: &mut Value) {
    // An ordinary write may bring its own record. `[{}]` is how one clears it.
    let sent =
        Some(items(&new["metadata"]["managedFields"])).filter(|sent| !writer.is_status && !sent.is_empty());
    let mut entries = match sent {
        Some([only]) if *only == json!({}) => Vec::new(),
        _ => sent
            .and_then(read)
            .or_else(|| read(items(&live?["metadata"]["managedFields"])))
            .unwrap_or_default(),
    };
    // An object without a record is not tracked again until it is applied to.
    if live.is_none() || !entries.is_empty() {
        record_update(writer, writer.manager, live, new, &mut entries);
    }
    write(entries, new);
}

/// The object after an apply, with its `managedFields`.
pub(in crate::fake) fn apply(
    writer: &Writer,
    live: Option<&Value>,
    applied: &Value,
    force: bool,
) -> Result<Value, ApplyError> {
    if let Some(problem) = writer.shape.misfit(applied) {
        return Err(ApplyError::Misfit(problem));
    }
    let mut entries =
        live.and_then(|live| read(items(&live["metadata"]["managedFields"]))).unwrap_or_default();
    if let Some(live) = live
        && entries.is_empty()
    {
        record_update(writer, "before-first-apply", None, live, &mut entries);
    }
    let mut own = take_entry(writer, writer.manager, true, &mut entries);
    let before = std::mem::take(&mut own.fields);
    merge::claimed(writer.shape, applied, &mut Path::new(), &mut own.fields);
    let owned = entries
        .iter()
        .flat_map(|entry| &entry.fields)
        .chain(own.fields.iter().filter(|path| !writer.resets(path)));
    let owned = owned.cloned().collect();
    own.fields.retain(|path| writer.tracks(path));

    let merged = merge::merge(writer.shape, live.unwrap_or(&Value::Null), applied);
    let mut new = merge::prune(writer.shape, &merged, &before, &owned, &mut Path::new());
    let changes = writer.changes(live, &new);
    let mut conflicts = Vec::new();
    for entry in &entries {
        let contested = entry
            .fields
            .intersection(&changes.changed)
            .filter(|path| writer.affects(&entry.api_version, path));
        conflicts.extend(contested.map(|path| entry.conflict(path)));
    }
    if !force && !conflicts.is_empty() {
        return Err(ApplyError::Conflicts(conflicts));
    }
    disown(writer, &mut entries, &changes);
    if live != Some(&new) || own.time.is_null() || own.fields != before {
        own.time = json!(fake::now());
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
    let mut changes = writer.changes(live, new);
    disown(writer, entries, &changes);
    changes.changed.retain(|path| writer.tracks(path));
    if !changes.changed.is_empty() {
        let mut own = take_entry(writer, manager, false, entries);
        own.fields.extend(changes.changed);
        own.time = json!(fake::now());
        entries.push(own);
    }
}

fn disown(writer: &Writer, entries: &mut [Entry], changes: &Changes) {
    let is_touched = |path: &Path| changes.changed.contains(path) || changes.removed.contains(path);
    for Entry { fields, api_version, .. } in entries {
        fields.retain(|path| !is_touched(path) || !writer.affects(api_version, path));
    }
}

/// A manager has one entry for its applies, and one for its updates in each API version.
fn take_entry(writer: &Writer, manager: &str, is_apply: bool, entries: &mut Vec<Entry>) -> Entry {
    let is_same = |entry: &Entry| {
        (entry.manager.as_str(), entry.is_apply, entry.is_status) == (manager, is_apply, writer.is_status)
            && (is_apply || entry.api_version == writer.api_version)
    };
    let found = entries.iter().position(is_same).map(|index| entries.remove(index));
    let (time, fields) = found.map(|entry| (entry.time, entry.fields)).unwrap_or_default();
    Entry {
        manager: manager.into(),
        is_apply,
        api_version: writer.api_version.into(),
        is_status: writer.is_status,
        time,
        fields,
    }
}

impl Writer<'_> {
    fn changes(&self, old: Option<&Value>, new: &Value) -> Changes {
        let mut changes = Changes::default();
        merge::compare(self.shape, old, Some(new), &mut Path::new(), &mut changes);
        changes
    }

    /// Whether a change to this field counts against an entry. The server knows which fields it puts back
    /// only for the version that is being written.
    fn affects(&self, api_version: &str, path: &Path) -> bool {
        api_version != self.api_version || !self.resets(path)
    }

    /// Whether the server counts this field as put back after the write. A status write also leaves the
    /// metadata as it was, and yet comes to own what it sent there.
    fn resets(&self, path: &Path) -> bool {
        self.has_status
            && path.first().is_some_and(|first| first == if self.is_status { "f:spec" } else { "f:status" })
    }

    fn tracks(&self, path: &Path) -> bool {
        const OWNABLE: [&str; 5] =
            ["f:annotations", "f:finalizers", "f:generateName", "f:labels", "f:ownerReferences"];
        let is_ownable = match path.as_slice() {
            [] => false,
            [first, rest @ ..] if first == "f:metadata" => {
                rest.first().is_some_and(|field| OWNABLE.contains(&field.as_str()))
            }
            [first, ..] => first != "f:apiVersion" && first != "f:kind",
        };
        is_ownable && !self.resets(path)
    }
}

impl Entry {
    fn conflict(&self, path: &Path) -> StatusCause {
        let subresource = if self.is_status { " with subresource \"status\"" } else { "" };
        let version = if self.is_apply { String::new() } else { format!(" using {}", self.api_version) };
        let message = format!("conflict with {}{subresource}{version}", json!(self.manager));
        StatusCause { reason: "FieldManagerConflict".into(), message, field: set::describe(path) }
    }
}

fn read(entries: &[Value]) -> Option<Vec<Entry>> {
    let read_one = |entry: &Value| {
        Some(Entry {
            manager: text(&entry["manager"]).into(),
            is_apply: match text(&entry["operation"]) {
                "Apply" => true,
                "Update" => false,
                _ => return None,
            },
            api_version: entry["apiVersion"].as_str()?.into(),
            is_status: entry["subresource"] == "status",
            time: entry["time"].clone(),
            fields: set::decode(&entry["fieldsV1"]),
        })
    };
    entries.iter().map(read_one).collect()
}

fn write(mut entries: Vec<Entry>, object: &mut Value) {
    entries.retain(|entry| !entry.fields.is_empty());
    entries.sort_by_cached_key(|e| {
        (!e.is_apply, text(&e.time).to_owned(), e.manager.clone(), e.api_version.clone(), e.is_status)
    });
    let encode = |entry: &Entry| {
        let mut encoded = json!({
            "manager": entry.manager,
            "operation": if entry.is_apply { "Apply" } else { "Update" },
            "apiVersion": entry.api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": set::encode(&entry.fields),
        });
        fake::set(&mut encoded, "time", entry.time.clone());
        fake::set(&mut encoded, "subresource", entry.is_status.then_some("status").into());
        encoded
    };
    let encoded = (!entries.is_empty()).then(|| entries.iter().map(encode).collect::<Value>());
    fake::set(&mut object["metadata"], "managedFields", encoded.into());
}
