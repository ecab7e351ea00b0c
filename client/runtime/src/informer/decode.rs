//! Decoding lists and watch events one object at a time, as the bytes come in.

use std::ops::Range;

use kube::core::Status;
use serde::{
    Deserialize,
    de::{self, DeserializeOwned, IgnoredAny},
};

use super::scan;
use crate::{Call, Error, Object, transport::Reply};

/// An object on the server that does not fit the Rust type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Undecodable {
    /// Its namespace. Empty for a cluster-scoped kind.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What does not fit.
    pub problem: String,
}

pub(super) enum WatchLine<K> {
    Put(Result<K, Undecodable>),
    Delete(Result<K, Undecodable>),
    Bookmark,
}

/// The metadata of a bookmark, or of an object that cannot be decoded.
#[derive(Deserialize)]
struct MetadataOnly {
    metadata: Metadata,
}

/// What is left of a list when its objects have been taken out.
#[derive(Deserialize)]
struct EmptiedList {
    metadata: Metadata,
    items: Option<Vec<IgnoredAny>>,
}

impl EmptiedList {
    fn version(self) -> serde_json::Result<String> {
        if self.items.is_some_and(|left| !left.is_empty()) {
            return Err(de::Error::custom(
                "an item is no object, or the key of the items is escaped",
            ));
        }
        self.metadata
            .resource_version
            .ok_or_else(|| de::Error::missing_field("resourceVersion"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    resource_version: Option<String>,
}

impl Metadata {
    fn undecodable(self, error: &serde_json::Error) -> Undecodable {
        Undecodable {
            namespace: self.namespace,
            name: self.name,
            problem: error.to_string(),
        }
    }
}

#[derive(Deserialize)]
struct WatchEvent<T> {
    r#type: EventType,
    object: T,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Error,
    #[serde(other)]
    Bookmark,
}

pub(super) struct Decoder {
    keep_managed_fields: bool,
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn new(keep_managed_fields: bool) -> Self {
        Self {
            keep_managed_fields,
            scratch: Vec::new(),
        }
    }

    /// Passes each item to `on_item`, and returns the list's resource version.
    pub async fn list<K: Object>(
        &mut self,
        mut reply: Reply,
        mut on_item: impl FnMut(Result<K, Undecodable>),
    ) -> Result<String, Error> {
        // `buffer[..envelope]` is the list up to its first item. Items are taken out from behind that,
        // so what is left at the end is the list with no items, and parses only if it is complete.
        let mut buffer = Vec::new();
        let mut envelope = None;
        let mut next_scan_at = 0;
        loop {
            let chunk = reply.chunk().await?;
            buffer.extend_from_slice(chunk.as_deref().unwrap_or_default());
            if buffer.len() >= next_scan_at || chunk.is_none() {
                envelope = envelope.or_else(|| scan::items_start(&buffer));
                if let Some(start) = envelope {
                    let taken = self
                        .items(&buffer[start..], &mut on_item)
                        .map_err(|e| reply.call.undecodable(e))?;
                    buffer.drain(start..start + taken);
                }
                // A partial item is scanned again from its start. Doubling keeps that linear.
                next_scan_at = (2 * buffer.len()).max(64 * 1024);
            }
            if chunk.is_none() {
                return parse(&buffer)
                    .and_then(EmptiedList::version)
                    .map_err(|error| reply.call.undecodable(error));
            }
        }
    }

    /// Decodes the whole items that `bytes` starts with, and returns how many bytes they took.
    fn items<K: Object>(
        &mut self,
        bytes: &[u8],
        on_item: &mut impl FnMut(Result<K, Undecodable>),
    ) -> serde_json::Result<usize> {
        let mut taken = 0;
        loop {
            taken += bytes[taken..]
                .iter()
                .take_while(|byte| **byte == b',' || byte.is_ascii_whitespace())
                .count();
            let rest = &bytes[taken..];
            if !rest.starts_with(b"{") {
                return Ok(taken);
            }
            let Some(extent) = scan::object(rest, &["metadata", "managedFields"]) else {
                return Ok(taken);
            };
            let json = self.strip_managed_fields(&rest[..extent.end], extent.found);
            on_item(match parse(json) {
                Ok(object) => Ok(compact(&object)),
                Err(error) => Err(parse::<MetadataOnly>(json)?.metadata.undecodable(&error)),
            });
            taken += extent.end;
        }
    }

    /// One event, and the resource version that it brings the watch to.
    pub fn watch_line<K: Object>(
        &mut self,
        line: &[u8],
        call: &Call,
    ) -> Result<(Option<String>, WatchLine<K>), Error> {
        let managed_fields =
            scan::object(line, &["object", "metadata", "managedFields"]).and_then(|e| e.found);
        let json = self.strip_managed_fields(line, managed_fields);
        let malformed = |error| call.undecodable(error);
        // Nearly every event has an object of the kind, and so is parsed once.
        let (type_, object) = match parse::<WatchEvent<K>>(json) {
            Ok(event) => (event.r#type, Ok(event.object)),
            Err(error) => {
                let event = parse::<WatchEvent<IgnoredAny>>(json).map_err(malformed)?;
                (event.r#type, Err(error))
            }
        };
        let metadata = || {
            parse::<WatchEvent<MetadataOnly>>(json)
                .map(|event| event.object.metadata)
                .map_err(malformed)
        };
        let wrap = match type_ {
            EventType::Added | EventType::Modified => WatchLine::Put,
            EventType::Deleted => WatchLine::Delete,
            EventType::Error => {
                let status: WatchEvent<Status> = parse(json).map_err(malformed)?;
                return Err(Error::from_status(call.clone(), status.object));
            }
            EventType::Bookmark => return Ok((metadata()?.resource_version, WatchLine::Bookmark)),
        };
        match object {
            Ok(object) => {
                let version = object.meta().resource_version.clone();
                Ok((version, wrap(Ok(compact(&object)))))
            }
            Err(error) => {
                let mut metadata = metadata()?;
                let version = metadata.resource_version.take();
                Ok((version, wrap(Err(metadata.undecodable(&error)))))
            }
        }
    }

    /// managedFields are often half of an object and the slowest part to build, so they become `null`
    /// before serde sees them.
    fn strip_managed_fields<'a>(
        &'a mut self,
        json: &'a [u8],
        managed_fields: Option<Range<usize>>,
    ) -> &'a [u8] {
        if self.keep_managed_fields {
            return json;
        }
        let Some(range) = managed_fields else {
            return json;
        };
        self.scratch.clear();
        for part in [&json[..range.start], b"null", &json[range.end..]] {
            self.scratch.extend_from_slice(part);
        }
        &self.scratch
    }
}

/// Drops spare capacity. A `Vec` that serde has filled has room for at least four items, and most
/// hold one. A clone allocates only what it needs.
fn compact<K: Object>(object: &K) -> K {
    object.clone()
}

/// Checking the UTF-8 once is quicker than serde_json's check of each string.
fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    match str::from_utf8(json) {
        Ok(text) => serde_json::from_str(text),
        Err(_) => serde_json::from_slice(json),
    }
}
