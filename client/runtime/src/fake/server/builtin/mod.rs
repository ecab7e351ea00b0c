//! What the fake knows of built-in kinds beyond how their lists merge. Other defaults and checks are absent.

mod common;
mod events;
mod jobs;
mod secrets;
mod strategies;
mod types;

pub(super) use common::{check_metadata, check_quantities};
pub(super) use events::{EVENTS_GROUP, as_core_event, as_newer_event};
use serde_json::{Value, json};
pub(super) use strategies::{CUSTOM, Generation, Strategy};
pub(super) use types::{Prune, prune};

use crate::fake::{items, set, text};

/// A field that a selector may use.
pub(super) struct Selectable {
    pub name: String,
    /// Where it is in the stored object.
    pub pointer: String,
    pub when_absent: String,
}

impl Selectable {
    pub fn parse(spelling: &str) -> Self {
        let (field, when_absent) = spelling.split_once('=').unwrap_or((spelling, ""));
        let (name, path) = field.split_once('>').unwrap_or((field, field));
        Self {
            name: name.into(),
            pointer: format!("/{}", path.replace('.', "/")),
            when_absent: when_absent.into(),
        }
    }
}

pub(super) fn selectable(group: &str, strategy: &Strategy) -> Vec<Selectable> {
    let mut fields: Vec<_> = strategy
        .selectable
        .iter()
        .copied()
        .map(Selectable::parse)
        .collect();
    if group == EVENTS_GROUP {
        events::rename_selectable(&mut fields);
    }
    fields
}

/// Makes an object as it is after passing through Go's types.
pub(super) fn decode(strategy: &Strategy, object: &mut Value) {
    if !strategy.is_free_form {
        drop_empty(object);
    }
    for field in ["annotations", "labels"] {
        if let Some(metadata) = object
            .get_mut("metadata")
            .filter(|metadata| metadata[field] == json!({}))
        {
            set(metadata, field, Value::Null);
        }
    }
    (strategy.fill_defaults)(object);
}

fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                drop_empty(item);
            }
        }
        Value::Object(members) => members.retain(|_, member| {
            drop_empty(member);
            !member.is_null() && (!member.is_array() || !items(member).is_empty())
        }),
        _ => {}
    }
}

/// For how many seconds a deleted object stays, unless the call asks for less. Only a running pod does.
pub(super) fn grace_period(object: &Value, requested: Option<i64>) -> i64 {
    let is_running_pod = object["apiVersion"] == "v1"
        && object["kind"] == "Pod"
        && !text(&object["spec"]["nodeName"]).is_empty()
        && !matches!(text(&object["status"]["phase"]), "Succeeded" | "Failed");
    if !is_running_pod {
        return 0;
    }
    match (
        object["metadata"]["deletionGracePeriodSeconds"].as_i64(),
        requested,
    ) {
        (Some(granted), _) => granted.min(requested.unwrap_or(granted)),
        (None, _) => requested
            .or(object["spec"]["terminationGracePeriodSeconds"].as_i64())
            .unwrap_or(30),
    }
}
