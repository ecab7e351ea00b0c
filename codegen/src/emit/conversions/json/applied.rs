//! Converting the manifest that a client-side `kubectl apply` keeps in an annotation.
//!
//! kubectl removes a field if that manifest has it and the new one does not. So under another version's name
//! a field would never be removed.

use serde_json::Value;

use super::{
    mapping::{Side, Versions},
    object,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The member of a converted manifest that holds the text which kubectl wrote. Going back restores that exactly,
/// or the server would take the round trip of a server-side apply for a change to kubectl's annotation.
const ORIGINAL: &str = "convertedFrom";
/// The server's limit on all of an object's annotations, in bytes.
const MOST_ANNOTATIONS: usize = 256 * 1024;

/// A manifest that cannot be converted is left as it is, since the object has to stay readable.
pub fn convert(object: &mut Value, versions: &Versions) {
    let annotations = &object["metadata"]["annotations"];
    let (Some(text), Some(target)) = (
        annotations[LAST_APPLIED].as_str(),
        object["apiVersion"].as_str(),
    ) else {
        return;
    };
    let Some(converted) = in_version(text, target, versions) else {
        return;
    };
    let mut size = 0;
    for (key, value) in annotations.as_object().into_iter().flatten() {
        size += key.len() + value.as_str().map_or(0, str::len);
    }
    if size - text.len() + converted.len() <= MOST_ANNOTATIONS {
        object["metadata"]["annotations"][LAST_APPLIED] = converted.into();
    }
}

fn in_version(text: &str, target: &str, versions: &Versions) -> Option<String> {
    let mut manifest: Value = serde_json::from_str(text).ok()?;
    // The original's version may have been retired since.
    let original = manifest[ORIGINAL].as_str();
    if let Some(converted) = original.and_then(|original| in_version(original, target, versions)) {
        return Some(converted);
    }
    let source = manifest["apiVersion"].as_str()?.to_owned();
    if source == target {
        return Some(text.into());
    }
    // With no carried fields in it, an apply cannot remove those of other managers.
    let metadata = manifest["metadata"].take();
    if source != versions.storage {
        manifest = object::convert(&manifest, Side::Here, &source, versions, false).ok()?;
    }
    if target != versions.storage {
        manifest = object::convert(&manifest, Side::Storage, target, versions, false).ok()?;
    }
    manifest["metadata"] = metadata;
    manifest[ORIGINAL] = text.into();
    Some(manifest.to_string())
}
