//! Events, which two groups serve from one store.

use serde_json::Value;

pub(in crate::fake) const EVENTS_GROUP: &str = "events.k8s.io";

/// Each field's name in the core group, and in the newer one.
pub(super) const RENAMED: [[&str; 2]; 7] = [
    ["count", "deprecatedCount"],
    ["firstTimestamp", "deprecatedFirstTimestamp"],
    ["involvedObject", "regarding"],
    ["lastTimestamp", "deprecatedLastTimestamp"],
    ["message", "note"],
    ["reportingComponent", "reportingController"],
    ["source", "deprecatedSource"],
];

pub(in crate::fake) fn as_core_event(event: Value) -> Value {
    renamed(event, "v1", RENAMED.map(|[core, newer]| [newer, core]))
}

pub(in crate::fake) fn as_newer_event(event: Value) -> Value {
    renamed(event, &format!("{EVENTS_GROUP}/v1"), RENAMED)
}

fn renamed(mut event: Value, api_version: &str, names: [[&str; 2]; 7]) -> Value {
    if let Some(members) = event.as_object_mut() {
        members.insert("apiVersion".into(), api_version.into());
        for [from, to] in names {
            if let Some(value) = members.remove(from) {
                members.insert(to.into(), value);
            }
        }
    }
    event
}
