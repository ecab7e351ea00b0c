//! The rules for `metadata`, which no CRD spells out.

use serde_json::{Map, Value};

use super::{
    Fault,
    FaultKind::{Forbidden, Invalid, Malformed, Required, TooLong, UnknownField},
    fault::{Path, excerpt},
    formats::is_date_time,
};
use crate::names::{self, NameError};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
/// The server keeps this much of `generateName`, and adds five characters.
const MAX_PREFIX_BYTES: usize = 58;

/// The Go type of a metadata field.
#[derive(Clone, Copy)]
enum Shape {
    /// Left out when empty.
    Text,
    /// Written even when empty.
    Name,
    Integer,
    Flag,
    Time,
    /// An object, not looked into.
    Any,
    Map,
    List(&'static Shape),
    Struct(&'static [(&'static str, Shape)]),
}

const OWNER: Shape = Shape::Struct(&[
    ("apiVersion", Shape::Name),
    ("blockOwnerDeletion", Shape::Flag),
    ("controller", Shape::Flag),
    ("kind", Shape::Name),
    ("name", Shape::Name),
    ("uid", Shape::Name),
]);

const METADATA: Shape = Shape::Struct(&[
    ("annotations", Shape::Map),
    ("creationTimestamp", Shape::Time),
    ("deletionGracePeriodSeconds", Shape::Integer),
    ("deletionTimestamp", Shape::Time),
    ("finalizers", Shape::List(&Shape::Name)),
    ("generateName", Shape::Text),
    ("generation", Shape::Integer),
    ("labels", Shape::Map),
    ("managedFields", Shape::List(&Shape::Any)),
    ("name", Shape::Text),
    ("namespace", Shape::Text),
    ("ownerReferences", Shape::List(&OWNER)),
    ("resourceVersion", Shape::Text),
    ("selfLink", Shape::Text),
    ("uid", Shape::Text),
]);

/// Gives metadata the form it has after passing through Go's struct.
pub(super) fn normalize(metadata: &mut Value, path: Path, faults: &mut Vec<Fault>) {
    coerce(METADATA, metadata, path, faults);
    if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
        let mut seen = std::collections::HashSet::new();
        owners.retain(|owner| seen.insert(owner.clone()));
    }
}

fn coerce(shape: Shape, value: &mut Value, path: Path, faults: &mut Vec<Fault>) {
    match (shape, &mut *value) {
        (Shape::Name, Value::Null) => *value = "".into(),
        (Shape::Struct(_), Value::Null) => *value = Map::new().into(),
        (Shape::Any, Value::Object(_))
        | (_, Value::Null)
        | (Shape::Text | Shape::Name, Value::String(_))
        | (Shape::Flag, Value::Bool(_)) => {}
        (Shape::Integer, Value::Number(number)) if number.is_i64() => {}
        (Shape::Time, Value::String(text))
            if is_date_time(text)
                && text.contains('T')
                && text.parse::<jiff::Timestamp>().is_ok() => {}
        (Shape::Map, Value::Object(map)) => {
            for (key, value) in map.iter_mut() {
                coerce(Shape::Name, value, Path::Field(&path, key), faults);
            }
        }
        (Shape::List(item), Value::Array(items)) => {
            for (index, value) in items.iter_mut().enumerate() {
                coerce(*item, value, Path::Index(&path, index), faults);
            }
        }
        (Shape::Struct(fields), Value::Object(map)) => map.retain(|name, value| {
            let path = Path::Field(&path, name);
            let Some((_, shape)) = fields.iter().find(|(known, _)| known == name) else {
                faults.push(path.fault(UnknownField, "unknown field"));
                return false;
            };
            coerce(*shape, value, path, faults);
            match value {
                Value::Null => false,
                Value::String(text) => !text.is_empty() || matches!(shape, Shape::Name),
                Value::Array(items) => !items.is_empty(),
                Value::Object(map) => !map.is_empty(),
                _ => true,
            }
        }),
        _ => {
            let expected = match shape {
                Shape::Integer => "an integer",
                Shape::Flag => "a boolean",
                Shape::Time => "an RFC 3339 time",
                Shape::List(_) => "a list",
                Shape::Any | Shape::Map | Shape::Struct(_) => "an object",
                Shape::Text | Shape::Name => "a string (in YAML, put it in quotes)",
            };
            faults.push(path.fault(
                Malformed,
                format!("must be {expected}, but is {}", excerpt(value)),
            ));
        }
    }
}

pub(super) fn check_create(metadata: &Value, faults: &mut Vec<Fault>) {
    let name = metadata["name"].as_str();
    let prefix = metadata["generateName"].as_str();
    if let Some(prefix) = prefix {
        let masked = names::masked_prefix(prefix);
        name_rule(
            "metadata.generateName",
            prefix,
            names::check_object_name(&masked),
            faults,
        );
    }
    let generated = prefix.map(|prefix| {
        format!(
            "{}xxxxx",
            &prefix[..prefix.floor_char_boundary(MAX_PREFIX_BYTES)]
        )
    });
    match name.or(generated.as_deref()) {
        Some(name) => name_rule(
            "metadata.name",
            name,
            names::check_object_name(name),
            faults,
        ),
        None if metadata["name"].is_null() => faults.push(Fault::new(
            "metadata.name",
            Required,
            "name or generateName is required",
        )),
        None => {}
    }
    if let Some(namespace) = metadata["namespace"].as_str() {
        name_rule(
            "metadata.namespace",
            namespace,
            names::check_namespace(namespace),
            faults,
        );
    }
    check_common(metadata, faults);
}

/// An embedded resource needs no name, and may have any that fits in a URL.
pub(super) fn check_embedded(resource: &Value, faults: &mut Vec<Fault>) {
    for field in ["apiVersion", "kind"] {
        let is_valid = |text: &str| match field {
            "kind" => {
                names::check_namespace(&text.to_lowercase()).is_ok()
                    && text.starts_with(char::is_alphabetic)
            }
            _ => !text.is_empty() && text.matches('/').count() <= 1,
        };
        match resource.get(field) {
            None => faults.push(Fault::new(
                field,
                Required,
                "is required in an embedded resource",
            )),
            Some(value) if value.as_str().is_some_and(is_valid) => {}
            Some(value) => faults.push(Fault::new(
                field,
                Invalid,
                format!("{} is no valid {field}", excerpt(value)),
            )),
        }
    }
    let metadata = &resource["metadata"];
    for field in ["name", "generateName"] {
        let name = metadata[field].as_str().unwrap_or_default();
        if name.contains(['/', '%']) || (field == "name" && matches!(name, "." | "..")) {
            faults.push(Fault::new(
                &format!("metadata.{field}"),
                Invalid,
                format!("{} cannot be in a URL", excerpt(name)),
            ));
        }
    }
    if let Some(namespace) = metadata["namespace"].as_str() {
        name_rule(
            "metadata.namespace",
            namespace,
            names::check_namespace(namespace),
            faults,
        );
    }
    check_common(metadata, faults);
}

pub(super) fn check_update(metadata: &Value, old: &Value, faults: &mut Vec<Fault>) {
    // The server fills in all of these but the name when they are absent.
    for field in ["name", "namespace", "uid", "deletionGracePeriodSeconds"] {
        let is_given = field == "name" || !metadata[field].is_null();
        if is_given
            && metadata[field] != old[field]
            && (field == "deletionGracePeriodSeconds" || !old[field].is_null())
        {
            faults.push(Fault::new(
                &format!("metadata.{field}"),
                Invalid,
                "cannot be changed",
            ));
        }
    }
    if old["deletionTimestamp"].is_null() {
        if !metadata["deletionTimestamp"].is_null() {
            faults.push(Fault::new(
                "metadata.deletionTimestamp",
                Invalid,
                "is set only by deleting the object",
            ));
        }
    } else if list(&metadata["finalizers"])
        .any(|added| list(&old["finalizers"]).all(|had| had != added))
    {
        faults.push(Fault::new(
            "metadata.finalizers",
            Forbidden,
            "none can be added while the object is being deleted",
        ));
    }
    check_common(metadata, faults);
}

/// What is wrong with the labels, annotations, finalizers and owners of any kind. Each path starts with `parent`.
pub fn metadata_faults(metadata: &Value, parent: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    check_common(metadata, &mut faults);
    for fault in &mut faults {
        fault.path.insert_str(0, parent);
    }
    faults
}

fn check_common(metadata: &Value, faults: &mut Vec<Fault>) {
    for (key, value) in texts(&metadata["labels"]) {
        name_rule("metadata.labels", key, names::check_label_key(key), faults);
        name_rule(
            "metadata.labels",
            value,
            names::check_label_value(value),
            faults,
        );
    }
    let mut bytes = 0;
    for (key, value) in texts(&metadata["annotations"]) {
        name_rule(
            "metadata.annotations",
            key,
            names::check_label_key(&key.to_lowercase()),
            faults,
        );
        bytes += key.len() + value.len();
    }
    if bytes > MAX_ANNOTATION_BYTES {
        let message = format!("take {bytes} bytes, and may take at most {MAX_ANNOTATION_BYTES}");
        faults.push(Fault::new("metadata.annotations", TooLong, message));
    }
    let finalizers = || list(&metadata["finalizers"]).filter_map(Value::as_str);
    for name in finalizers() {
        name_rule(
            "metadata.finalizers",
            name,
            names::check_label_key(name),
            faults,
        );
    }
    if ["orphan", "foregroundDeletion"]
        .iter()
        .all(|name| finalizers().any(|found| found == *name))
    {
        faults.push(Fault::new(
            "metadata.finalizers",
            Invalid,
            "orphan and foregroundDeletion exclude each other",
        ));
    }
    check_owners(&metadata["ownerReferences"], faults);
}

fn check_owners(owners: &Value, faults: &mut Vec<Fault>) {
    const PATH: &str = "metadata.ownerReferences";
    for owner in list(owners) {
        let api_version = owner["apiVersion"].as_str().unwrap_or_default();
        let version = api_version
            .split_once('/')
            .map_or(api_version, |(_, version)| version);
        if version.is_empty() || version.contains('/') {
            faults.push(Fault::new(
                &format!("{PATH}.apiVersion"),
                Invalid,
                "must name a version, such as batch/v1",
            ));
        }
        for field in ["kind", "name", "uid"]
            .into_iter()
            .filter(|field| owner[field].as_str().is_none_or(str::is_empty))
        {
            faults.push(Fault::new(
                &format!("{PATH}.{field}"),
                Invalid,
                "must not be empty",
            ));
        }
        if matches!(api_version, "v1" | "/v1") && owner["kind"] == "Event" {
            faults.push(Fault::new(PATH, Invalid, "an Event cannot be an owner"));
        }
    }
    if list(owners)
        .filter(|owner| owner["controller"] == true)
        .count()
        > 1
    {
        faults.push(Fault::new(
            PATH,
            Invalid,
            "only one owner can be the controller",
        ));
    }
}

fn name_rule(path: &str, text: &str, verdict: Result<(), NameError>, faults: &mut Vec<Fault>) {
    if let Err(rule) = verdict {
        faults.push(Fault::new(
            path,
            Invalid,
            format!("{} {rule}", excerpt(text)),
        ));
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn texts(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
}
