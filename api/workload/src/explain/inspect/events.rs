//! Events on workloads, buffers and pods, including the fake pods that an autoscaler simulates.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::inventory::{self, BUFFER, Inventory, REQUEST, text};

const NOT_TRIGGER_SCALE_UP: &str = "NotTriggerScaleUp";

/// Events by the kind and name of the object that they are about, newest first.
pub(super) struct Events<'a>(HashMap<(&'a str, &'a str), Vec<Event<'a>>>);

#[derive(Clone, Copy)]
pub(super) struct Event<'a> {
    namespace: Option<&'a str>,
    is_warning: bool,
    pub reason: &'a str,
    pub message: &'a str,
    pub time: Option<Timestamp>,
}

impl<'a> Events<'a> {
    pub fn new(all: &Inventory<'a>) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for entry in [("", "Event"), ("events.k8s.io", "Event")]
            .into_iter()
            .flat_map(|type_| all.all(type_))
        {
            let event = entry.object;
            let about = either_field(event, "involvedObject", "regarding");
            let times = [
                &event["series"]["lastObservedTime"],
                either_field(event, "lastTimestamp", "deprecatedLastTimestamp"),
                &event["eventTime"],
            ];
            by_subject.entry(subject(about)).or_default().push(Event {
                namespace: about["namespace"].as_str().or(inventory::namespace(event)),
                is_warning: event["type"] == "Warning",
                reason: text(&event["reason"]),
                message: text(either_field(event, "message", "note")),
                time: times.into_iter().find_map(inventory::time),
            });
        }
        for events in by_subject.values_mut() {
            events.sort_by_key(|event| event.time);
            events.reverse();
        }
        Self(by_subject)
    }

    /// Returns the messages of the object's NotTriggerScaleUp Events, newest first.
    pub fn no_scale_up(&self, object: &Value) -> Vec<&'a str> {
        self.about(object)
            .filter(|event| event.reason == NOT_TRIGGER_SCALE_UP)
            .map(|event| event.message)
            .collect()
    }

    /// Whether Cluster Autoscaler has triggered a scale-up for the object, or a node has joined, since the last
    /// NotTriggerScaleUp Event.
    pub fn is_no_scale_up_stale(&self, object: &Value, last_node: Option<Timestamp>) -> bool {
        let Some(declined_at) = self.last_time(object, NOT_TRIGGER_SCALE_UP) else {
            return false;
        };
        let scaled_up_at = self.last_time(object, "TriggeredScaleUp");
        scaled_up_at.max(last_node) > Some(declined_at)
    }

    fn last_time(&self, object: &Value, reason: &str) -> Option<Timestamp> {
        self.about(object)
            .find(|event| event.reason == reason)?
            .time
    }

    /// Returns the message of the newest TriggeredScaleUp Event, or an empty string.
    pub fn scale_up<'e>(&'e self, object: &'e Value) -> &'e str {
        self.newest(object, "TriggeredScaleUp").unwrap_or_default()
    }

    /// Returns the object's warning Events, newest first.
    pub fn warnings(&self, object: &Value) -> Vec<Event<'a>> {
        self.about(object)
            .filter(|event| event.is_warning)
            .copied()
            .collect()
    }

    pub fn newest<'e>(&'e self, object: &'e Value, reason: &str) -> Option<&'e str> {
        self.about(object)
            .find(|event| event.reason == reason)
            .map(|event| event.message)
    }

    /// Returns the newest message in which a controller failed to create something for one of these objects.
    pub fn creation_failure(&self, objects: impl Iterator<Item = &'a Value>) -> Option<&'a str> {
        // This matches reasons such as FailedCreate, FailedToCreateWorkerPod and JobCreationFailed.
        let is_creation_failure =
            |event: &&Event| event.reason.contains("Failed") && event.reason.contains("Creat");
        let newest_of_each =
            objects.filter_map(|object| self.about(object).find(is_creation_failure));
        newest_of_each
            .max_by_key(|event| event.time)
            .map(|event| event.message)
    }

    fn about<'e>(&'e self, object: &'e Value) -> impl Iterator<Item = &'e Event<'a>> {
        let created = inventory::created(object);
        let by_subject: &HashMap<(&str, &str), _> = &self.0;
        let named = by_subject
            .get(&(text(&object["kind"]), inventory::name(object)))
            .into_iter()
            .flatten();
        named.filter(move |event| {
            // An earlier object may have had the same name.
            let is_stale = match (event.time, created) {
                (Some(time), Some(created)) => time < created,
                _ => false,
            };
            inventory::is_in(object, event.namespace) && !is_stale
        })
    }
}

/// Returns the kind and name of the object that an Event is about. An Event on a fake pod counts for its request or
/// buffer.
///
/// Cluster Autoscaler names a fake pod `<request>-<pod set>-<number>`, with `<namespace>/<name>` for its uid.
/// Karpenter names one `capacity-buffer-<buffer>-<number>`, and ends its uid in the same number.
fn subject(about: &Value) -> (&str, &str) {
    let kind = text(&about["kind"]);
    let name = text(&about["name"]);
    let uid = text(&about["uid"]);
    if kind != "Pod" {
        return (kind, name);
    }
    let Some((prefix, number)) = split_number(name) else {
        return (kind, name);
    };
    if let Some(buffer) = prefix.strip_prefix("capacity-buffer-")
        && split_number(uid).is_some_and(|(_, end)| end == number)
    {
        return (BUFFER.1, buffer);
    }
    if let Some((request, _pod_set)) = split_number(prefix)
        && (uid.is_empty() || uid.contains('/'))
    {
        return (REQUEST.1, request);
    }
    (kind, name)
}

/// Reads a field that has one name in core/v1 Events and another in events.k8s.io.
fn either_field<'a>(event: &'a Value, core: &str, newer: &str) -> &'a Value {
    event.get(core).unwrap_or(&event[newer])
}

/// Splits `name-3` into `name` and `3`.
fn split_number(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('-')
        .filter(|(_, number)| number.parse::<u32>().is_ok())
}
