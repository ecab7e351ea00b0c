//! One object of a manifest.

use std::sync::Arc;

use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Error, ErrorKind,
    lines::Lines,
    node::{Content, Node},
};
use crate::{kinds, kueue::v1beta2::ProvisioningRequestConfig, v1::ProvisioningRequest};

/// An object of any kind, and where it came from.
#[derive(Clone, Debug)]
pub struct Document {
    file: Arc<str>,
    value: Value,
    lines: Lines,
}

impl Document {
    /// The name that was given for the input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line of a field such as `spec.podSets[0].count`, or of the nearest thing around it. For an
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
        self.value["apiVersion"].as_str().and_then(|text| text.split_once('/')).map_or("", |(group, _)| group)
    }

    /// The kind.
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    /// The object as a `v1` request, if it is a request of any version.
    pub fn request(&self) -> Result<Option<ProvisioningRequest>, Error> {
        self.decode_if_kind()
    }

    /// The object as a `v1beta2` config, if it is a config of any version.
    pub fn config(&self) -> Result<Option<ProvisioningRequestConfig>, Error> {
        self.decode_if_kind()
    }

    /// The object as any type.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let without_nulls = |_| {
            let mut value = self.value.clone();
            drop_null_members(&mut value);
            serde_path_to_error::deserialize(value)
        };
        T::deserialize(&self.value).or_else(without_nulls).map_err(|error| {
            let path = error.path().to_string();
            self.error(ErrorKind::Decode, path.trim_start_matches('.'), error.into_inner().to_string())
        })
    }

    /// Moves an object of one of our kinds to this version, or with `None` to the stored one. Other kinds
    /// are left alone.
    ///
    /// Our versions have one shape, so as on the server only `apiVersion` changes, and nothing is lost.
    pub fn convert(&mut self, version: Option<&str>) -> Result<(), Error> {
        let Some((crd, _)) = kinds::find(&self.value) else { return Ok(()) };
        let version = version.unwrap_or(kinds::storage_version(crd));
        self.check_version(version)?;
        self.value["apiVersion"] = format!("{}/{version}", crd.spec.group).into();
        Ok(())
    }

    fn decode_if_kind<K: Resource<DynamicType = ()> + DeserializeOwned>(&self) -> Result<Option<K>, Error> {
        (self.group() == K::group(&()) && self.kind() == K::kind(&())).then(|| self.decode()).transpose()
    }

    fn check_version(&self, version: &str) -> Result<(), Error> {
        let Some((crd, _)) = kinds::find(&self.value) else { return Ok(()) };
        let known: Vec<_> = crd.spec.versions.iter().map(|known| known.name.as_str()).collect();
        if known.contains(&version) {
            return Ok(());
        }
        let message = format!("{} has no version {version:?}; it has {}", self.kind(), known.join(" and "));
        Err(self.error(ErrorKind::UnknownVersion, "apiVersion", message))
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

/// The `apiVersion` and `kind` that a list gives to items that have neither.
type ItemType<'a> = [Option<&'a str>; 2];

/// Adds the objects in a parsed document. `list` is what the list that holds it says of its items.
pub(super) fn flatten(
    file: &Arc<str>,
    node: &Node,
    list: Option<ItemType>,
    found: &mut Vec<Result<Document, Error>>,
) {
    if node.is_null() && list.is_none() {
        return;
    }
    let item_kind = node.text("kind").and_then(|kind| kind.strip_suffix("List"));
    match node.get("items").filter(|_| item_kind.is_some()) {
        Some(Node { content: Content::List(items), .. }) => {
            // Each item gets a copy, so nothing longer than a real name is passed on.
            let item_type =
                [node.text("apiVersion"), item_kind].map(|text| text.filter(|text| text.len() < 320));
            items.iter().for_each(|item| flatten(file, item, Some(item_type), found));
        }
        Some(items) if items.is_null() => {}
        _ => found.push(object(file, node, list)),
    }
}

/// The server drops a null member, where a Rust map of strings would refuse it.
fn drop_null_members(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_null_members),
        Value::Object(map) => {
            map.retain(|_, member| !member.is_null());
            map.values_mut().for_each(drop_null_members);
        }
        _ => {}
    }
}

fn object(file: &Arc<str>, node: &Node, list: Option<ItemType>) -> Result<Document, Error> {
    let mut document = Document { file: file.clone(), value: node.to_value(), lines: Lines::of(node) };
    if !document.value.is_object() {
        return Err(document.error(
            ErrorKind::NotAnObject,
            "",
            "expected an object with apiVersion and kind",
        ));
    }
    if let Some([api_version, kind]) =
        list.filter(|_| node.text("kind").is_none() && node.text("apiVersion").is_none())
    {
        (document.value["apiVersion"], document.value["kind"]) = (api_version.into(), kind.into());
    }
    for field in ["apiVersion", "kind"] {
        if document.value[field].as_str().is_none_or(str::is_empty) {
            return Err(document.error(ErrorKind::NotAnObject, field, "is required, as a string"));
        }
    }
    if let Some((_, version)) = kinds::find(&document.value) {
        document.check_version(version)?;
    } else if let Some(meant) = kinds::near_miss(document.group(), document.kind()) {
        let message =
            format!("{} has no kind {:?}; did you mean {meant}?", document.group(), document.kind());
        return Err(document.error(ErrorKind::UnknownKind, "kind", message));
    }
    Ok(document)
}
