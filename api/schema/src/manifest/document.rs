//! One object of a manifest.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    error::{Error, ErrorKind},
    lines::Lines,
    node::{Content, Node},
};

/// An object of any kind, and where it came from.
#[derive(Clone, Debug)]
pub struct RawDocument {
    file: Arc<str>,
    value: Value,
    lines: Lines,
}

impl RawDocument {
    /// The name that was given for the input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line of a field such as `spec.ports[0].name`, or of the nearest thing around it. For an
    /// empty path, the line on which the object starts.
    pub fn line_of(&self, path: &str) -> usize {
        self.lines.find(path)
    }

    /// The object, as kubectl would send it.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The object, without its origin.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// The API group. Empty for the core group.
    pub fn group(&self) -> &str {
        self.value["apiVersion"]
            .as_str()
            .and_then(|text| text.split_once('/'))
            .map_or("", |(group, _)| group)
    }

    /// The kind.
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    /// The object as any type.
    ///
    /// # Errors
    ///
    /// If it does not fit, with the field and its line.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        if let Ok(object) = T::deserialize(&self.value) {
            return Ok(object);
        }
        let mut value = self.value.clone();
        drop_null_members(&mut value);
        serde_path_to_error::deserialize(value).map_err(|error| {
            let path = error.path().to_string();
            let message = error.into_inner().to_string();
            self.error(ErrorKind::Decode, path.trim_start_matches('.'), message)
        })
    }

    /// Labels the object with another version of its group, and changes nothing else.
    pub fn set_version(&mut self, version: &str) {
        self.value["apiVersion"] = match self.group() {
            "" => version.into(),
            group => format!("{group}/{version}").into(),
        };
    }

    /// Checks the object's kind and version, if one of these CRDs is or seems to be meant for it.
    ///
    /// # Errors
    ///
    /// If its CRD has no such version, if its kind is a misspelling of one in its group, or if its group is a near
    /// miss or that of another of the CRDs.
    pub fn check_type<'a>(&self, crds: impl IntoIterator<Item = &'a Crd>) -> Result<(), Error> {
        let api_version = self.value["apiVersion"].as_str().unwrap_or_default();
        let (group, version) = api_version.split_once('/').unwrap_or((api_version, ""));
        let kind = self.kind();
        let all: Vec<_> = crds.into_iter().map(|crd| &crd.spec).collect();
        // Unrelated CRDs share kinds' names, so the group has to match as well.
        let in_group: Vec<_> = all.iter().filter(|spec| spec.group == group).collect();

        if let Some(spec) = in_group.iter().find(|spec| spec.names.kind == kind) {
            let known: Vec<_> = spec
                .versions
                .iter()
                .map(|known| known.name.as_str())
                .collect();
            if !known.contains(&version) {
                let message = format!(
                    "{kind} has no version {version:?}; it has {}",
                    known.join(" and ")
                );
                return Err(self.error(ErrorKind::UnknownVersion, "apiVersion", message));
            }
        } else if let Some(meant) = all.iter().find(|spec| spec.names.kind == kind)
            && (!in_group.is_empty() || is_mistaken_group(group, &meant.group))
        {
            let message = format!(
                "{api_version:?} has no kind {kind}; it is in the group {}",
                meant.group
            );
            return Err(self.error(ErrorKind::UnknownKind, "apiVersion", message));
        } else if let Some(meant) = in_group
            .iter()
            .find(|spec| is_misspelling(kind, &spec.names.kind))
        {
            let message = format!(
                "{group} has no kind {kind:?}; did you mean {}?",
                meant.names.kind
            );
            return Err(self.error(ErrorKind::UnknownKind, "kind", message));
        }
        Ok(())
    }

    fn error(&self, kind: ErrorKind, path: &str, message: impl Into<String>) -> Error {
        Error {
            kind,
            file: self.file().into(),
            line: self.line_of(path),
            path: path.into(),
            message: message.into(),
        }
    }
}

fn is_misspelling(kind: &str, known: &str) -> bool {
    kind.len() < 100 && strsim::osa_distance(&known.to_lowercase(), &kind.to_lowercase()) <= 2
}

/// Whether `group` is a mistake for `known`, and not somebody else's group.
///
/// If `apiVersion` has no group, `group` holds the version, which has no dot.
fn is_mistaken_group(group: &str, known: &str) -> bool {
    let (label, domain) = group.split_once('.').unwrap_or((group, ""));
    let is_kubernetes_own =
        ["k8s.io", "sigs.k8s.io", "kubernetes.io", "x-k8s.io"].contains(&domain);
    domain.is_empty()
        || is_misspelling(group, known)
        || (is_kubernetes_own && known.split('.').next() == Some(label))
}

/// No real `apiVersion` or `kind` is this long.
const MAX_TYPE_BYTES: usize = 320;

/// The `apiVersion` and `kind` that a list gives to items that have neither.
#[derive(Clone, Copy)]
pub(super) struct ItemType<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
}

/// Adds the objects in a parsed document. `list` is what the list that holds it says of its items.
pub(super) fn flatten(
    file: &Arc<str>,
    node: &Node,
    list: Option<ItemType>,
    found: &mut Vec<Result<RawDocument, Error>>,
) {
    if node.is_null() && list.is_none() {
        return;
    }
    let item_kind = node.text("kind").and_then(|kind| kind.strip_suffix("List"));
    let items = item_kind.and(node.get("items"));
    match items {
        Some(Node {
            content: Content::List(items),
            ..
        }) => {
            // Each item gets a copy, so nothing longer than a real name is passed on.
            let item_type = ItemType {
                api_version: node
                    .text("apiVersion")
                    .filter(|text| text.len() < MAX_TYPE_BYTES),
                kind: item_kind.filter(|text| text.len() < MAX_TYPE_BYTES),
            };
            for item in items.iter() {
                flatten(file, item, Some(item_type), found);
            }
        }
        Some(items) if items.is_null() => {}
        _ => found.push(object(file, node, list)),
    }
}

/// The server drops a null member, where a Rust map of strings would refuse it.
fn drop_null_members(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items.iter_mut() {
                drop_null_members(item);
            }
        }
        Value::Object(map) => {
            map.retain(|_, member| !member.is_null());
            for member in map.values_mut() {
                drop_null_members(member);
            }
        }
        _ => {}
    }
}

fn object(file: &Arc<str>, node: &Node, list: Option<ItemType>) -> Result<RawDocument, Error> {
    let mut document = RawDocument {
        file: file.clone(),
        value: node.to_value(),
        lines: Lines::of(node),
    };
    if !document.value.is_object() {
        return Err(document.error(
            ErrorKind::NotAnObject,
            "",
            "expected an object with apiVersion and kind",
        ));
    }
    if let Some(ItemType { api_version, kind }) = list
        && node.text("kind").is_none()
        && node.text("apiVersion").is_none()
    {
        document.value["apiVersion"] = api_version.into();
        document.value["kind"] = kind.into();
    }
    for field in ["kind", "apiVersion"] {
        if document.value[field].as_str().is_none_or(str::is_empty) {
            return Err(document.error(ErrorKind::NotAnObject, field, "is required, as a string"));
        }
    }
    Ok(document)
}
