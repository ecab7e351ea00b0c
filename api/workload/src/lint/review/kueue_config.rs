//! Kueue's own configuration, which an installation keeps as text in a ConfigMap.

use provreq_api::manifest::{self, Document};
use serde_json::Value;

use crate::inventory::{self, KUEUE_CONFIGURATION, members, text};

/// The Kueue `Configuration` objects in the ConfigMaps among these objects.
pub(super) fn within<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let mut found = Vec::new();
    for config_map in objects.filter(|object| inventory::type_of(object) == ("", "ConfigMap")) {
        for (_, value) in members(&config_map["data"]) {
            let text = text(value);
            if text.contains(KUEUE_CONFIGURATION.0) {
                let documents = manifest::read("", text.as_bytes()).unwrap_or_default();
                found.extend(documents.into_iter().map(Document::into_value));
            }
        }
    }
    found.retain(|object| inventory::type_of(object) == KUEUE_CONFIGURATION);
    found
}
