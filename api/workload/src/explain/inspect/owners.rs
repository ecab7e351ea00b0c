//! Finds a workload's request by annotations and owner references. It never guesses from a name.

use std::collections::{BTreeMap, HashMap, HashSet};

use provreq_api::annotations::CONSUME_REQUEST;
use serde_json::Value;

use super::query::{Query, latest};
use crate::{
    diagnose::kueue_objects::condition,
    inventory::{self, Entry, Inventory, REQUEST, WORKLOAD, items, text},
    kinds::{Kind, templates::template_nodes},
};

/// A workload, its request and its Kueue Workload.
pub(super) struct RelatedObjects<'a> {
    /// The user's object, or `None` if it is not in the dump.
    pub workload: Option<Entry<'a>>,
    /// The request that its templates name.
    pub named_request: Option<&'a str>,
    pub request: Option<Entry<'a>>,
    /// Kueue's Workload for it.
    pub kueue_workload: Option<Entry<'a>>,
}

/// Who owns what among the objects of a dump.
pub(super) struct OwnerIndex<'a> {
    /// Maps an owner's kind and name to the objects that it owns, each with the uid in its owner reference.
    owned: HashMap<(&'a str, &'a str), Vec<(&'a str, Entry<'a>)>>,
}

/// A reference to an object, which need not be in the dump.
#[derive(Clone, Copy)]
struct ObjectRef<'a> {
    kind: &'a str,
    name: &'a str,
    namespace: Option<&'a str>,
    uid: Option<&'a str>,
}

impl<'a> ObjectRef<'a> {
    fn of(object: &'a Value) -> Self {
        Self {
            kind: text(&object["kind"]),
            name: inventory::name(object),
            namespace: inventory::namespace(object),
            uid: object["metadata"]["uid"].as_str(),
        }
    }
}

impl<'a> OwnerIndex<'a> {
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

    /// Returns the objects that this one owns directly.
    pub fn children(&self, object: &'a Value) -> Vec<Entry<'a>> {
        self.owned_by(ObjectRef::of(object))
    }

    pub fn related_objects(&self, all: &Inventory<'a>, query: &Query) -> Vec<RelatedObjects<'a>> {
        let workloads = query.select(all);
        if query.kind.type_() == WORKLOAD {
            return workloads
                .into_iter()
                .map(|kueue_workload| self.related_to_kueue_workload(all, kueue_workload))
                .collect();
        }
        if let (Some(name), []) = (&query.name, &workloads[..]) {
            // The object is not in the dump, but a request may still name it as its owner.
            let (_, kind) = query.kind.type_();
            let absent = ObjectRef {
                kind,
                name,
                namespace: query.namespace.as_deref(),
                uid: None,
            };
            let mut found = Vec::new();
            for request in self.requests_owned_by(&[absent]) {
                found.push(RelatedObjects {
                    workload: None,
                    named_request: None,
                    request: Some(request),
                    kueue_workload: None,
                });
            }
            return found;
        }
        workloads
            .into_iter()
            .map(|workload| self.related(all, workload))
            .collect()
    }

    fn related(&self, all: &Inventory<'a>, workload: Entry<'a>) -> RelatedObjects<'a> {
        let named_request = template_owner(all, workload)
            .and_then(|template_owner| request_named_by(template_owner.object));
        let ancestors = ancestry(all, workload.object);
        let kueue_workload =
            least_advanced(ancestors.iter().flat_map(|owner| self.owned_by(*owner)));
        let request = match named_request {
            Some(name) => all.find(REQUEST, inventory::namespace(workload.object), name),
            None if let Some(kueue_workload) = kueue_workload => self.request_of(kueue_workload),
            None => self.requests_owned_by(&ancestors).pop(),
        };
        RelatedObjects {
            workload: Some(workload),
            named_request,
            request,
            kueue_workload,
        }
    }

    fn related_to_kueue_workload(
        &self,
        all: &Inventory<'a>,
        kueue_workload: Entry<'a>,
    ) -> RelatedObjects<'a> {
        let namespace = inventory::namespace(kueue_workload.object);
        // A pod group has many owners. It is only as far along as its slowest pod, so we prefer one that is not ready.
        let workload = owners(kueue_workload.object)
            .iter()
            .filter_map(|owner| find_owner(all, namespace, owner))
            .min_by_key(|owner| is_ready_or_succeeded(owner.object));
        let named_request =
            workload.and_then(|workload| request_named_by(template_owner(all, workload)?.object));
        RelatedObjects {
            workload,
            named_request,
            request: self.request_of(kueue_workload),
            kueue_workload: Some(kueue_workload),
        }
    }

    /// Returns the least advanced Workload that one of these pods owns. Each pod of a Deployment has its own
    /// Workload.
    pub fn kueue_workload_of(&self, pods: impl Iterator<Item = &'a Value>) -> Option<Entry<'a>> {
        least_advanced(pods.flat_map(|pod| self.children(pod)))
    }

    /// Returns the Workload's latest request. It prefers requests whose admission check has not passed yet.
    pub fn request_of(&self, kueue_workload: Entry<'a>) -> Option<Entry<'a>> {
        let checks = items(&kueue_workload.object["status"]["admissionChecks"]).iter();
        let updates = checks
            .filter(|check| check["state"] == "Ready")
            .flat_map(|check| items(&check["podSetUpdates"]));
        let passed: HashSet<_> = updates
            .map(|update| text(&update["annotations"][CONSUME_REQUEST]))
            .collect();
        let mut requests = self.children(kueue_workload.object);
        requests.retain(|child| inventory::type_of(child.object) == REQUEST);
        let is_pending = |request: &Entry| !passed.contains(inventory::name(request.object));
        latest(requests.iter().copied().filter(is_pending))
            .pop()
            .or_else(|| latest(requests.into_iter()).pop())
    }

    /// Returns the latest request, in each namespace, that a controller made for one of these objects. We need owner
    /// references here, because pods name a request only once it is provisioned.
    fn requests_owned_by(&self, ancestors: &[ObjectRef]) -> Vec<Entry<'a>> {
        let mut found = BTreeMap::new();
        for child in ancestors.iter().flat_map(|owner| self.owned_by(*owner)) {
            // Kueue's Workload is between the object and its request.
            if inventory::type_of(child.object) == WORKLOAD {
                for grandchild in self.children(child.object) {
                    found.insert(grandchild.position, grandchild);
                }
            } else {
                found.insert(child.position, child);
            }
        }
        latest(
            found
                .into_values()
                .filter(|entry| inventory::type_of(entry.object) == REQUEST),
        )
    }

    fn owned_by(&self, owner: ObjectRef) -> Vec<Entry<'a>> {
        let owned: &HashMap<(&str, &str), _> = &self.owned;
        let mut children = Vec::new();
        for (uid, entry) in owned.get(&(owner.kind, owner.name)).into_iter().flatten() {
            let has_same_uid = owner.uid.is_none_or(|own| own == *uid);
            if has_same_uid && inventory::is_in(entry.object, owner.namespace) {
                children.push(*entry);
            }
        }
        children
    }
}

/// The object that has the workload's templates and pods. For most kinds that is the workload itself.
pub(super) fn template_owner<'a>(all: &Inventory<'a>, workload: Entry<'a>) -> Option<Entry<'a>> {
    let Some(kind) = Kind::of(workload.object).and_then(|kind| kind.runs_as) else {
        return Some(workload);
    };
    all.find(
        (kind.group, kind.name),
        inventory::namespace(workload.object),
        inventory::name(workload.object),
    )
}

/// Picks one of the Workloads among the entries. It prefers one that has not finished, then one that is not admitted,
/// then the newest.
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
fn request_named_by(workload: &Value) -> Option<&str> {
    for template_node in template_nodes(workload) {
        if template_node.is_pod()
            && let Some((_, name)) = template_node.request()
            && !name.is_empty()
        {
            return Some(name);
        }
    }
    None
}

/// Returns the object and its owners, following owner references for as long as the owners are in the dump.
fn ancestry<'a>(all: &Inventory<'a>, object: &'a Value) -> Vec<ObjectRef<'a>> {
    let own = ObjectRef::of(object);
    let mut ancestors = vec![own];
    let mut seen = HashSet::new();
    let mut to_visit = vec![object];
    while let Some(object) = to_visit.pop() {
        for owner in owners(object) {
            let name = text(&owner["name"]);
            ancestors.push(ObjectRef {
                kind: text(&owner["kind"]),
                name,
                uid: owner["uid"].as_str(),
                ..own
            });
            // Owner references in a file may form a cycle.
            if let Some(found) = find_owner(all, own.namespace, owner)
                && seen.insert(found.position)
            {
                to_visit.push(found.object);
            }
        }
    }
    ancestors
}

fn owners(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

/// Finds the object that an owner reference names. An object with the same name and another uid is not that owner.
fn find_owner<'a>(
    all: &Inventory<'a>,
    namespace: Option<&'a str>,
    reference: &'a Value,
) -> Option<Entry<'a>> {
    let found = all.find(
        inventory::type_of(reference),
        namespace,
        text(&reference["name"]),
    )?;
    match ObjectRef::of(found.object).uid {
        Some(uid) if reference["uid"] != uid => None,
        _ => Some(found),
    }
}

fn is_ready_or_succeeded(pod: &Value) -> bool {
    condition(pod, "Ready", true).is_some() || pod["status"]["phase"] == "Succeeded"
}
