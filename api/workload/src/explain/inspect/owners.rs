//! From a workload to its request, by annotations and owner references. No name is guessed.

use std::collections::{BTreeMap, HashMap, HashSet};

use provreq_api::annotations::CONSUME_REQUEST;
use serde_json::Value;

use super::query::{Query, latest};
use crate::{
    diagnose::views::condition,
    inventory::{self, Entry, Inventory, REQUEST, WORKLOAD, items, text},
    kinds::{Kind, templates::holders},
};

/// A workload and its request.
pub(super) struct Tie<'a> {
    /// `None` if only its request is at hand.
    pub workload: Option<Entry<'a>>,
    /// The request that its templates name.
    pub named: Option<&'a str>,
    pub request: Option<Entry<'a>>,
    /// Kueue's Workload for it.
    pub queued: Option<Entry<'a>>,
}

/// Who owns what among the objects of a dump.
pub(super) struct Lineage<'a> {
    /// By the kind and name of each owner, its objects with the uid that they give for it.
    owned: HashMap<(&'a str, &'a str), Vec<(&'a str, Entry<'a>)>>,
}

/// An object that need not be at hand.
#[derive(Clone, Copy)]
struct Identity<'a> {
    kind: &'a str,
    name: &'a str,
    namespace: Option<&'a str>,
    uid: Option<&'a str>,
}

impl<'a> Identity<'a> {
    fn of(object: &'a Value) -> Self {
        Self {
            kind: text(&object["kind"]),
            name: inventory::name(object),
            namespace: inventory::namespace(object),
            uid: object["metadata"]["uid"].as_str(),
        }
    }
}

impl<'a> Lineage<'a> {
    pub fn new(objects: &'a [Value]) -> Self {
        let mut owned = HashMap::<_, Vec<_>>::new();
        for (position, object) in objects.iter().enumerate() {
            for owner in owners(object) {
                let key = (text(&owner["kind"]), text(&owner["name"]));
                owned
                    .entry(key)
                    .or_default()
                    .push((text(&owner["uid"]), Entry { position, object }));
            }
        }
        Self { owned }
    }

    /// The objects that this one owns itself.
    pub fn children(&self, object: &'a Value) -> Vec<Entry<'a>> {
        self.owned_by(Identity::of(object))
    }

    pub fn ties(&self, all: &Inventory<'a>, query: &Query) -> Vec<Tie<'a>> {
        let workloads = query.select(all);
        if query.kind.type_() == WORKLOAD {
            return workloads
                .into_iter()
                .map(|queued| self.tie_of_queued(all, queued))
                .collect();
        }
        if let (Some(name), []) = (&query.name, &workloads[..]) {
            let (_, kind) = query.kind.type_();
            let absent = Identity {
                kind,
                name,
                namespace: query.namespace.as_deref(),
                uid: None,
            };
            let tie = |request| Tie {
                workload: None,
                named: None,
                request: Some(request),
                queued: None,
            };
            return self.made_for(&[absent]).into_iter().map(tie).collect();
        }
        workloads
            .into_iter()
            .map(|workload| self.tie(all, workload))
            .collect()
    }

    fn tie(&self, all: &Inventory<'a>, workload: Entry<'a>) -> Tie<'a> {
        let named = runner(all, workload).and_then(|runner| named_request(runner.object));
        let family = ancestry(all, workload.object);
        let queued = least_advanced(family.iter().flat_map(|owner| self.owned_by(*owner)));
        let request = match named {
            Some(name) => all.find(REQUEST, inventory::namespace(workload.object), name),
            None if let Some(queued) = queued => self.request_of(queued),
            None => self.made_for(&family).pop(),
        };
        Tie {
            workload: Some(workload),
            named,
            request,
            queued,
        }
    }

    fn tie_of_queued(&self, all: &Inventory<'a>, queued: Entry<'a>) -> Tie<'a> {
        let at_hand = |owner: &'a Value| {
            let found = all.find(
                inventory::type_of(owner),
                inventory::namespace(queued.object),
                text(&owner["name"]),
            );
            found.filter(|found| {
                Identity::of(found.object)
                    .uid
                    .is_none_or(|uid| owner["uid"] == uid)
            })
        };
        // A pod group has come only as far as the last of its pods.
        let is_through = |pod: &Entry| {
            condition(pod.object, "Ready", true).is_some()
                || pod.object["status"]["phase"] == "Succeeded"
        };
        let workload = owners(queued.object)
            .iter()
            .filter_map(at_hand)
            .min_by_key(is_through);
        let named = workload.and_then(|workload| named_request(runner(all, workload)?.object));
        Tie {
            workload,
            named,
            request: self.request_of(queued),
            queued: Some(queued),
        }
    }

    /// Of a Deployment's pods, each has a Workload of its own.
    pub fn queued_by(&self, pods: impl Iterator<Item = &'a Value>) -> Option<Entry<'a>> {
        least_advanced(pods.flat_map(|pod| self.children(pod)))
    }

    /// Its last request, leaving out those of checks that have passed if there are others.
    pub fn request_of(&self, queued: Entry<'a>) -> Option<Entry<'a>> {
        let checks = items(&queued.object["status"]["admissionChecks"]).iter();
        let updates = checks
            .filter(|check| check["state"] == "Ready")
            .flat_map(|check| items(&check["podSetUpdates"]));
        let passed: HashSet<_> = updates
            .map(|update| text(&update["annotations"][CONSUME_REQUEST]))
            .collect();
        let mut requests = self.children(queued.object);
        requests.retain(|child| inventory::type_of(child.object) == REQUEST);
        let is_open = |request: &Entry| !passed.contains(inventory::name(request.object));
        latest(requests.iter().copied().filter(is_open))
            .pop()
            .or_else(|| latest(requests.into_iter()).pop())
    }

    /// The last request that a controller made for any of these. Pods name it only once it is provisioned.
    fn made_for(&self, family: &[Identity]) -> Vec<Entry<'a>> {
        let mut found = BTreeMap::new();
        for child in family.iter().flat_map(|owner| self.owned_by(*owner)) {
            // Kueue puts its Workload between the two.
            let through =
                (inventory::type_of(child.object) == WORKLOAD).then(|| self.children(child.object));
            found.extend(
                through
                    .unwrap_or(vec![child])
                    .into_iter()
                    .map(|entry| (entry.position, entry)),
            );
        }
        latest(
            found
                .into_values()
                .filter(|entry| inventory::type_of(entry.object) == REQUEST),
        )
    }

    fn owned_by(&self, owner: Identity) -> Vec<Entry<'a>> {
        let owned: &HashMap<(&str, &str), _> = &self.owned;
        let is_its = |(uid, entry): &&(&str, Entry)| {
            owner.uid.is_none_or(|own| own == *uid)
                && inventory::is_in(entry.object, owner.namespace)
        };
        let named = owned.get(&(owner.kind, owner.name)).into_iter().flatten();
        named.filter(is_its).map(|(_, entry)| *entry).collect()
    }
}

/// The object that has the workload's templates and pods. For most kinds that is the workload itself.
pub(super) fn runner<'a>(all: &Inventory<'a>, workload: Entry<'a>) -> Option<Entry<'a>> {
    let Some(kind) = Kind::of(workload.object).and_then(|kind| kind.runs_as) else {
        return Some(workload);
    };
    all.find(
        (kind.group, kind.name),
        inventory::namespace(workload.object),
        inventory::name(workload.object),
    )
}

/// Of the Workloads among these, the newest that has not finished and, if there is such, has not been admitted.
fn least_advanced<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Option<Entry<'a>> {
    entries
        .filter(|entry| inventory::type_of(entry.object) == WORKLOAD)
        .max_by_key(|entry| {
            let lacks = |type_| condition(entry.object, type_, true).is_none();
            (
                lacks("Finished"),
                lacks("Admitted"),
                text(&entry.object["metadata"]["creationTimestamp"]),
            )
        })
}

/// The request that a workload's templates name.
fn named_request(workload: &Value) -> Option<&str> {
    holders(workload)
        .iter()
        .filter(|holder| holder.is_pod())
        .find_map(|pod| Some(pod.request()?.1).filter(|name| !name.is_empty()))
}

/// The object, its owners, and theirs as far as they are at hand.
fn ancestry<'a>(all: &Inventory<'a>, object: &'a Value) -> Vec<Identity<'a>> {
    let own = Identity::of(object);
    let mut family = vec![own];
    let mut seen = HashSet::new();
    let mut open = vec![object];
    while let Some(object) = open.pop() {
        for owner in owners(object) {
            let name = text(&owner["name"]);
            family.push(Identity {
                kind: text(&owner["kind"]),
                name,
                uid: owner["uid"].as_str(),
                ..own
            });
            let found = all.find(inventory::type_of(owner), own.namespace, name);
            let is_that_one = |found: &Entry| {
                Identity::of(found.object)
                    .uid
                    .is_none_or(|uid| owner["uid"] == uid)
            };
            let found = found
                .filter(is_that_one)
                .filter(|found| seen.insert(found.position));
            open.extend(found.map(|found| found.object));
        }
    }
    family
}

fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}
