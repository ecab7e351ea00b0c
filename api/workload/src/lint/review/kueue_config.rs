//! Kueue's own configuration, which an installation keeps as text in a ConfigMap.

use provreq_api::manifest::{self, Document};
use serde_json::Value;

use crate::inventory::{self, KUEUE_CONFIGURATION, members, text};

/// Those that the ConfigMaps among these objects hold.
pub(super) fn within<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let maps = objects.filter(|object| inventory::type_of(object) == ("", "ConfigMap"));
    let texts = maps
        .flat_map(|map| members(&map["data"]))
        .map(|(_, value)| text(value));
    let mut found = Vec::new();
    for text in texts.filter(|text| text.contains(KUEUE_CONFIGURATION.0)) {
        let documents = manifest::read("", text.as_bytes()).unwrap_or_default();
        found.extend(documents.into_iter().map(Document::into_value));
    }
    found.retain(|object| inventory::type_of(object) == KUEUE_CONFIGURATION);
    found
}
