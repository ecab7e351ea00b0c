//! Events on workloads, on buffers, and on the pods that the autoscaler imagines for a request.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    explain::{Cause, Finding, finding},
    inventory::{self, Inventory, REQUEST, text},
};

/// How many different messages are quoted.
const QUOTED: usize = 2;

/// By the kind and name of their subject, the newest first.
pub(super) struct Events<'a>(HashMap<(&'a str, &'a str), Vec<Event<'a>>>);

struct Event<'a> {
    namespace: Option<&'a str>,
    reason: &'a str,
    message: &'a str,
    time: Option<Timestamp>,
}

impl<'a> Events<'a> {
    pub fn new(all: &Inventory<'a>) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for entry in [("", "Event"), ("events.k8s.io", "Event")].into_iter().flat_map(|type_| all.all(type_))
        {
            let event = entry.object;
            let either = |core, newer| event.get(core).unwrap_or(&event[newer]);
            let about = either("involvedObject", "regarding");
            let Some(subject) = subject(about) else { continue };
            let times = [
                &event["series"]["lastObservedTime"],
                either("lastTimestamp", "deprecatedLastTimestamp"),
                &event["eventTime"],
            ];
            by_subject.entry(subject).or_default().push(Event {
                namespace: about["namespace"].as_str().or(inventory::namespace(event)),
                reason: text(&event["reason"]),
                message: text(either("message", "note")),
                time: times.into_iter().find_map(|time| text(time).parse().ok()),
            });
        }
        for events in by_subject.values_mut() {
            events.sort_by_key(|event| event.time);
            events.reverse();
        }
        Self(by_subject)
    }

    pub fn refusals(&self, object: &Value) -> Vec<Finding> {
        let next_step = "unless room has been freed since, add or enlarge a node group that suits the pods, or change what they ask for";
        self.quote(object, "NotTriggerScaleUp")
            .map(|said| finding(Cause::ScaleUpRefused, said, next_step))
            .collect()
    }

    pub fn scale_ups(&self, object: &Value) -> Vec<Finding> {
        let next_step = "if pods stay Pending, check that those nodes have become Ready";
        self.quote(object, "TriggeredScaleUp")
            .map(|said| finding(Cause::ScaleUpTriggered, said, next_step))
            .collect()
    }

    pub fn newest<'e>(&'e self, object: &'e Value, reason: &str) -> Option<&'e str> {
        self.about(object).find(|event| event.reason == reason).map(|event| event.message)
    }

    /// The newest message about something that a controller could not create for one of these.
    pub fn creation_failure(&self, objects: impl Iterator<Item = &'a Value>) -> Option<&'a str> {
        // Such as FailedCreate, FailedToCreateWorkerPod and JobCreationFailed.
        let is_one = |event: &&Event| event.reason.contains("Failed") && event.reason.contains("Creat");
        let newest_of_each = objects.filter_map(|object| self.about(object).find(is_one));
        newest_of_each.max_by_key(|event| event.time).map(|event| event.message)
    }

    fn about<'e>(&'e self, object: &'e Value) -> impl Iterator<Item = &'e Event<'a>> {
        let created = text(&object["metadata"]["creationTimestamp"]).parse::<Timestamp>().ok();
        let by_subject: &HashMap<(&str, &str), _> = &self.0;
        let named = by_subject.get(&(text(&object["kind"]), inventory::name(object))).into_iter().flatten();
        named.filter(move |event| {
            // An earlier object may have had the same name.
            let is_stale = event.time.zip(created).is_some_and(|(time, created)| time < created);
            inventory::is_in(object, event.namespace) && !is_stale
        })
    }

    fn quote(&self, object: &Value, reason: &str) -> impl Iterator<Item = String> + use<> {
        let mut messages = Vec::new();
        for event in self.about(object).filter(|event| event.reason == reason) {
            if messages.len() < QUOTED && !messages.contains(&event.message) {
                messages.push(event.message);
            }
        }
        let quotes: Vec<_> =
            messages.iter().map(|message| format!("the autoscaler says \"{message}\"")).collect();
        quotes.into_iter()
    }
}

/// An imagined pod is named `<request>-<pod set>-<number>`, and has `<namespace>/<name>` for its uid.
fn subject(about: &Value) -> Option<(&str, &str)> {
    let name = text(&about["name"]);
    if about["kind"] != "Pod" {
        return Some((text(&about["kind"]), name));
    }
    let uid = text(&about["uid"]);
    let is_number = |part: &str| part.parse::<u32>().is_ok();
    let (rest, _) = name.rsplit_once('-').filter(|(_, number)| is_number(number))?;
    let (request, _) = rest.rsplit_once('-').filter(|(_, set)| is_number(set))?;
    (uid.is_empty() || uid.contains('/')).then_some((REQUEST.1, request))
}
