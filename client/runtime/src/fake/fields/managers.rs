//! Keeping `managedFields` through updates and applies.

use kube::core::response::StatusCause;
use serde_json::{Value, json};

use super::{
    Shape, Versions, merge,
    set::{self, FieldSet, Path},
    versions::Effects,
};
use crate::fake::{self, items, text};

/// Who writes, and through what.
pub(in crate::fake) struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
    /// Whether the kind has a status subresource.
    pub has_status: bool,
    pub shape: Shape<'a>,
    pub versions: &'a dyn Versions,
}

pub(in crate::fake) enum ApplyError {
    SchemaMismatch(String),
    Conversion(String),
    Conflicts(Vec<StatusCause>),
}

struct Entry {
    manager: String,
    is_apply: bool,
    api_version: String,
    subresource: String,
    time: Value,
    fields: FieldSet,
}

/// Gives `new` its `managedFields`, after a create, replace or patch.
pub(in crate::fake) fn track_update(writer: &Writer, live: Option<&Value>, new: &mut Value) {
    // An ordinary write may bring its own record. `[{}]` is how one clears it.
    let sent = Some(items(&new["metadata"]["managedFields"]))
        .filter(|sent| writer.subresource.is_empty() && !sent.is_empty());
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
    if let Some(problem) = writer.shape.schema_mismatch(applied) {
        return Err(ApplyError::SchemaMismatch(problem));
    }
    let mut entries = live
        .and_then(|live| read(items(&live["metadata"]["managedFields"])))
        .unwrap_or_default();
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
    let mut own = take_entry(writer, writer.manager, true, &mut entries);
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
    for entry in entries.iter().filter(|_| !before.is_empty()) {
        owned.extend(in_this_version(entry)?);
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
    // The server lets an update through whose managers it cannot work out.
    let Ok(effects) = writer.effects(live, new, api_versions(entries)) else {
        return;
    };
    disown(writer, entries, &effects);
    let mut changes = effects.own;
    changes.changed.retain(|path| writer.tracks(path));
    if !changes.changed.is_empty() {
        let mut own = take_entry(writer, manager, false, entries);
        own.fields.extend(changes.changed);
        own.time = json!(fake::now());
        entries.push(own);
    }
}

fn api_versions(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().map(|entry| entry.api_version.as_str())
}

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
fn take_entry(writer: &Writer, manager: &str, is_apply: bool, entries: &mut Vec<Entry>) -> Entry {
    let is_same = |entry: &Entry| {
        (
            entry.manager.as_str(),
            entry.is_apply,
            entry.subresource.as_str(),
        ) == (manager, is_apply, writer.subresource)
            && (is_apply || entry.api_version == writer.api_version)
    };
    let found = entries
        .iter()
        .position(is_same)
        .map(|index| entries.remove(index));
    found.unwrap_or_else(|| Entry {
        manager: manager.into(),
        is_apply,
        api_version: writer.api_version.into(),
        subresource: writer.subresource.into(),
        time: Value::Null,
        fields: FieldSet::new(),
    })
}

impl Writer<'_> {
    /// Whether a change to this field counts against an entry. The server knows which fields it puts back
    /// only for the version that is being written.
    fn affects(&self, api_version: &str, path: &Path) -> bool {
        api_version != self.api_version || !self.resets(path)
    }

    /// Whether the server counts this field as put back after the write. A status write also leaves the
    /// metadata as it was, and yet comes to own what it sent there.
    fn resets(&self, path: &Path) -> bool {
        self.has_status
            && path.first().is_some_and(|first| {
                first
                    == if self.subresource == "status" {
                        "f:spec"
                    } else {
                        "f:status"
                    }
            })
    }

    pub(super) fn tracks(&self, path: &Path) -> bool {
        crate::fields::is_ownable(path) && !self.resets(path)
    }
}

impl Entry {
    fn conflict(&self, path: &Path) -> StatusCause {
        let subresource = if self.subresource.is_empty() {
            String::new()
        } else {
            format!(" with subresource {:?}", self.subresource)
        };
        let version = if self.is_apply {
            String::new()
        } else {
            format!(" using {}", self.api_version)
        };
        let message = format!(
            "conflict with {}{subresource}{version}",
            json!(self.manager)
        );
        StatusCause {
            reason: "FieldManagerConflict".into(),
            message,
            field: set::describe(path),
        }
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
            subresource: text(&entry["subresource"]).into(),
            time: entry["time"].clone(),
            fields: set::decode(&entry["fieldsV1"]),
        })
    };
    entries.iter().map(read_one).collect()
}

fn write(mut entries: Vec<Entry>, object: &mut Value) {
    entries.retain(|entry| !entry.fields.is_empty());
    entries.sort_by_cached_key(|e| {
        (
            !e.is_apply,
            text(&e.time).to_owned(),
            e.manager.clone(),
            e.api_version.clone(),
            e.subresource.clone(),
        )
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
        fake::set(
            &mut encoded,
            "subresource",
            Some(entry.subresource.as_str())
                .filter(|name| !name.is_empty())
                .into(),
        );
        encoded
    };
    let encoded = (!entries.is_empty()).then(|| entries.iter().map(encode).collect::<Value>());
    fake::set(&mut object["metadata"], "managedFields", encoded.into());
}
