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
enum GoType {
    /// Left out when empty.
    OptionalString,
    /// Written even when empty.
    String,
    Integer,
    Boolean,
    Time,
    /// An object, not looked into.
    Any,
    Map,
    List(&'static GoType),
    Struct(&'static [(&'static str, GoType)]),
}

const OWNER: GoType = GoType::Struct(&[
    ("apiVersion", GoType::String),
    ("blockOwnerDeletion", GoType::Boolean),
    ("controller", GoType::Boolean),
    ("kind", GoType::String),
    ("name", GoType::String),
    ("uid", GoType::String),
]);

const METADATA: GoType = GoType::Struct(&[
    ("annotations", GoType::Map),
    ("creationTimestamp", GoType::Time),
    ("deletionGracePeriodSeconds", GoType::Integer),
    ("deletionTimestamp", GoType::Time),
    ("finalizers", GoType::List(&GoType::String)),
    ("generateName", GoType::OptionalString),
    ("generation", GoType::Integer),
    ("labels", GoType::Map),
    ("managedFields", GoType::List(&GoType::Any)),
    ("name", GoType::OptionalString),
    ("namespace", GoType::OptionalString),
    ("ownerReferences", GoType::List(&OWNER)),
    ("resourceVersion", GoType::OptionalString),
    ("selfLink", GoType::OptionalString),
    ("uid", GoType::OptionalString),
]);

/// Gives metadata the form it has after passing through Go's struct.
pub(super) fn normalize(metadata: &mut Value, path: Path, faults: &mut Vec<Fault>) {
    coerce(METADATA, metadata, path, faults);
    if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
        let mut seen = std::collections::HashSet::new();
        owners.retain(|owner| seen.insert(owner.clone()));
    }
}

fn coerce(go_type: GoType, value: &mut Value, path: Path, faults: &mut Vec<Fault>) {
    match (go_type, &mut *value) {
        (GoType::String, Value::Null) => *value = "".into(),
        (GoType::Struct(_), Value::Null) => *value = Map::new().into(),
        (GoType::Any, Value::Object(_))
        | (_, Value::Null)
        | (GoType::OptionalString | GoType::String, Value::String(_))
        | (GoType::Boolean, Value::Bool(_)) => {}
        (GoType::Integer, Value::Number(number)) if number.is_i64() => {}
        (GoType::Time, Value::String(text))
            if is_date_time(text)
                && text.contains('T')
                && text.parse::<jiff::Timestamp>().is_ok() => {}
        (GoType::Map, Value::Object(map)) => {
            for (key, value) in map.iter_mut() {
                coerce(GoType::String, value, Path::Field(&path, key), faults);
            }
        }
        (GoType::List(item), Value::Array(items)) => {
            for (index, value) in items.iter_mut().enumerate() {
                coerce(*item, value, Path::Index(&path, index), faults);
            }
        }
        (GoType::Struct(fields), Value::Object(map)) => map.retain(|name, value| {
            let path = Path::Field(&path, name);
            let Some((_, go_type)) = fields.iter().find(|(known, _)| known == name) else {
                faults.push(path.fault(UnknownField, "unknown field"));
                return false;
            };
            coerce(*go_type, value, path, faults);
            match value {
                Value::Null => false,
                Value::String(text) => !text.is_empty() || matches!(go_type, GoType::String),
                Value::Array(items) => !items.is_empty(),
                Value::Object(map) => !map.is_empty(),
                _ => true,
            }
        }),
        _ => {
            let expected = match go_type {
                GoType::Integer => "an integer",
                GoType::Boolean => "a boolean",
                GoType::Time => "an RFC 3339 time",
                GoType::List(_) => "a list",
                GoType::Any | GoType::Map | GoType::Struct(_) => "an object",
                GoType::OptionalString | GoType::String => "a string (in YAML, put it in quotes)",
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
        report_invalid_name(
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
        Some(name) => report_invalid_name(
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
        report_invalid_name(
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
        let is_valid = if field == "kind" {
            is_valid_kind
        } else {
            is_valid_api_version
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
                format!("{} is not a valid {field}", excerpt(value)),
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
        report_invalid_name(
            "metadata.namespace",
            namespace,
            names::check_namespace(namespace),
            faults,
        );
    }
    check_common(metadata, faults);
}

fn is_valid_kind(text: &str) -> bool {
    names::check_namespace(&text.to_lowercase()).is_ok() && text.starts_with(char::is_alphabetic)
}

fn is_valid_api_version(text: &str) -> bool {
    !text.is_empty() && text.matches('/').count() <= 1
}

pub(super) fn check_update(metadata: &Value, old: &Value, faults: &mut Vec<Fault>) {
    // The server fills in all of these but the name when they are absent.
    for field in ["name", "namespace", "uid", "deletionGracePeriodSeconds"] {
        let is_given = field == "name" || !metadata[field].is_null();
        let is_fixed = field == "deletionGracePeriodSeconds" || !old[field].is_null();
        if is_given && is_fixed && metadata[field] != old[field] {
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
        report_invalid_name("metadata.labels", key, names::check_label_key(key), faults);
        report_invalid_name(
            "metadata.labels",
            value,
            names::check_label_value(value),
            faults,
        );
    }
    let mut bytes = 0;
    for (key, value) in texts(&metadata["annotations"]) {
        report_invalid_name(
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
    let finalizers: Vec<_> = list(&metadata["finalizers"])
        .filter_map(Value::as_str)
        .collect();
    for name in &finalizers {
        report_invalid_name(
            "metadata.finalizers",
            name,
            names::check_label_key(name),
            faults,
        );
    }
    if finalizers.contains(&"orphan") && finalizers.contains(&"foregroundDeletion") {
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
        for field in ["kind", "name", "uid"] {
            if owner[field].as_str().is_none_or(str::is_empty) {
                faults.push(Fault::new(
                    &format!("{PATH}.{field}"),
                    Invalid,
                    "must not be empty",
                ));
            }
        }
        if matches!(api_version, "v1" | "/v1") && owner["kind"] == "Event" {
            faults.push(Fault::new(PATH, Invalid, "an Event cannot be an owner"));
        }
    }
    let controllers = list(owners).filter(|owner| owner["controller"] == true);
    if controllers.count() > 1 {
        faults.push(Fault::new(
            PATH,
            Invalid,
            "only one owner can be the controller",
        ));
    }
}

fn report_invalid_name(
    path: &str,
    text: &str,
    verdict: Result<(), NameError>,
    faults: &mut Vec<Fault>,
) {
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
