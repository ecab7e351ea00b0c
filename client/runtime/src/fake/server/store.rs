//! The objects and their history.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::core::ApiResource;
use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use super::{
    builtin,
    kind_version::{Key, KindVersion, Webhook},
    kinds::{KindSpec, UnsupportedChecks},
    metadata::{blocked_owners, is_deleting, owners, uid},
    request::{Request, SCALE},
    status::{self, ApiError},
};
use crate::{Call, Verb, json::text};

/// The CRDs' own table comes first.
pub(super) const CRDS: usize = 0;
/// How many changes to each kind are kept for watches and continue tokens.
const HISTORY: usize = 10_000;

pub(in crate::fake) struct Store {
    pub(super) revision: u64,
    pub(super) tables: Vec<Table>,
    pub(super) keys_by_uid: HashMap<String, Key>,
    pub(super) dependents: HashMap<String, BTreeSet<Key>>,
    /// How many dependents block the deletion of each owner.
    pub(super) blockers: HashMap<String, usize>,
    pub(super) checks: UnsupportedChecks,
    /// The uids that seeded objects name as owners. They count as alive until they are seen to go.
    pub(super) presumed_owners: BTreeSet<String>,
    /// What the garbage collector has yet to look at.
    pub(super) dirty: VecDeque<Key>,
}

pub(super) struct Table {
    pub spec: Arc<KindSpec>,
    /// Indexes into the spec's versions.
    pub served: Vec<usize>,
    pub webhook: Option<Webhook>,
    pub objects: BTreeMap<String, Arc<Value>>,
    pub history: VecDeque<Change>,
    /// The oldest revision from which the history is complete.
    pub compacted_revision: u64,
    /// Wakes watches. Its value counts the times that they were cut.
    pub signal: watch::Sender<u64>,
    /// How long after a change its watch events are sent.
    pub lag: Duration,
}

pub(super) struct Change {
    pub revision: u64,
    pub time: Instant,
    pub path: String,
    pub old: Option<Arc<Value>>,
    pub new: Option<Arc<Value>>,
}

impl Default for Store {
    fn default() -> Self {
        let mut store = Self {
            // 0 has a meaning of its own in requests.
            revision: 1,
            tables: Vec::new(),
            keys_by_uid: HashMap::new(),
            dependents: HashMap::new(),
            presumed_owners: BTreeSet::new(),
            dirty: VecDeque::new(),
            blockers: HashMap::new(),
            checks: UnsupportedChecks::default(),
        };
        store.register(KindSpec::builtin::<Crd>());
        store
    }
}

impl Store {
    pub fn register(&mut self, spec: Arc<KindSpec>) {
        let served = (0..spec.versions.len())
            .filter(|index| spec.versions[*index].is_served)
            .collect();
        if let Some(id) = self.find(&spec.group, &spec.plural) {
            self.tables[id].spec = spec;
            self.tables[id].served = served;
        } else {
            self.tables.push(Table {
                spec,
                served,
                webhook: None,
                objects: BTreeMap::new(),
                history: VecDeque::new(),
                compacted_revision: 0,
                signal: watch::Sender::default(),
                lag: Duration::ZERO,
            });
        }
    }

    pub fn allow_unsupported(&mut self) {
        self.checks = UnsupportedChecks::Pass;
        for table in &mut self.tables {
            if let Some(crd) = &table.spec.crd
                && let Ok(spec) = KindSpec::from_crd(crd, self.checks)
            {
                table.spec = spec;
            }
        }
    }

    pub fn convert_with(&mut self, resource: &ApiResource, webhook: Webhook) -> Result<(), String> {
        match self.find(&resource.group, &resource.plural) {
            Some(id) if self.tables[id].spec.has_webhook => {
                self.tables[id].webhook = Some(webhook);
                Ok(())
            }
            _ => Err(format!(
                "{} is not installed with a conversion webhook",
                resource.kind
            )),
        }
    }

    pub fn crds(&self) -> impl Iterator<Item = &Crd> {
        self.tables
            .iter()
            .filter_map(|table| table.spec.crd.as_ref())
    }

    pub fn serve_only(&mut self, resource: &ApiResource, versions: &[&str]) -> Result<(), String> {
        let id = self
            .find(&resource.group, &resource.plural)
            .ok_or(format!("{} is not installed", resource.kind))?;
        let table = &mut self.tables[id];
        let position = |name: &&str| {
            let found = table
                .spec
                .versions
                .iter()
                .position(|version| version.name == *name);
            found.ok_or(format!("{} has no version {name:?}", resource.kind))
        };
        table.served = versions.iter().map(position).collect::<Result<_, _>>()?;
        self.cut_watches(resource);
        Ok(())
    }

    pub fn cut_watches(&mut self, resource: &ApiResource) {
        if let Some(id) = self.find_storage(resource) {
            self.tables[id].signal.send_modify(|cuts| *cuts += 1);
        }
    }

    pub fn expire_watches(&mut self, resource: &ApiResource) {
        let Some(id) = self.find_storage(resource) else {
            return;
        };
        self.revision += 1;
        let table = &mut self.tables[id];
        table.compacted_revision = self.revision;
        table.history.clear();
        table.wake_watches();
    }

    pub fn delay_watches(&mut self, resource: &ApiResource, lag: Duration) -> Result<(), String> {
        let Some(id) = self.find_storage(resource) else {
            return Err(format!("{} is not installed", resource.kind));
        };
        self.tables[id].lag = lag;
        self.tables[id].wake_watches();
        Ok(())
    }

    pub(super) fn find(&self, group: &str, plural: &str) -> Option<usize> {
        self.tables
            .iter()
            .position(|table| table.spec.group == group && table.spec.plural == plural)
    }

    fn find_storage(&self, resource: &ApiResource) -> Option<usize> {
        let id = self.find(&resource.group, &resource.plural)?;
        Some(self.storage_of(id))
    }

    /// The table that holds a kind's objects. That is its own, except that both groups of Events share the core group's.
    fn storage_of(&self, id: usize) -> usize {
        let spec = &self.tables[id].spec;
        if spec.group == builtin::EVENTS_GROUP {
            return self.find("", &spec.plural).unwrap_or(id);
        }
        id
    }

    fn kind_version(&self, id: usize, version: usize) -> KindVersion {
        let Table { spec, webhook, .. } = &self.tables[id];
        KindVersion {
            id: self.storage_of(id),
            spec: spec.clone(),
            version,
            webhook: webhook.clone(),
        }
    }

    /// The kind and version with this `apiVersion` and `kind`, served or not.
    pub(super) fn by_type(&self, api_version: &Value, kind: &Value) -> Option<KindVersion> {
        for (id, Table { spec, .. }) in self.tables.iter().enumerate() {
            if *kind != *spec.kind {
                continue;
            }
            let mut versions = spec.versions.iter();
            if let Some(version) = versions.position(|version| *api_version == *version.api_version)
            {
                return Some(self.kind_version(id, version));
            }
        }
        None
    }

    pub(super) fn resolve(&self, request: &Request) -> Result<KindVersion, ApiError> {
        let call = &request.call;
        let Some(id) = self.find(&call.group, &call.resource) else {
            return Err(unknown_kind(call));
        };
        let Table { spec, served, .. } = &self.tables[id];
        let version = served
            .iter()
            .copied()
            .find(|index| spec.versions[*index].name == request.version);
        let kind = self.kind_version(id, version.ok_or_else(status::no_such_path)?);
        let spans_namespaces = spec.is_namespaced && call.namespace.is_none();
        if !spec.is_namespaced && call.namespace.is_some() {
            return Err(status::no_such_path());
        }
        if spans_namespaces && !matches!(call.verb, Verb::List | Verb::Watch) {
            return Err(status::no_such_path());
        }
        let is_served = match call.subresource.as_deref() {
            None => true,
            Some("status") => kind.version().has_status,
            Some(SCALE) => kind.version().scale.is_some(),
            Some(other) => return Err(status::unsupported(format!("the subresource {other}"))),
        };
        if !is_served {
            return Err(status::not_found(
                spec,
                call.name.as_deref().unwrap_or_default(),
            ));
        }
        if !request.is_routable {
            return Err(status::failure(
                405,
                "the method is not allowed on this path",
            ));
        }
        kind.check_convertible()?;
        Ok(kind)
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Value>> {
        self.tables[key.kind].objects.get(&key.path)
    }

    /// Stores the object under a new resource version, or with `None` removes it.
    pub(super) fn commit(&mut self, key: &Key, new: Option<Value>) {
        self.revision += 1;
        let new = new.map(|mut object| {
            object["metadata"]["resourceVersion"] = self.revision.to_string().into();
            Arc::new(object)
        });
        let table = &mut self.tables[key.kind];
        let old = match &new {
            Some(object) => table.objects.insert(key.path.clone(), object.clone()),
            None => table.objects.remove(&key.path),
        };
        table.history.push_back(Change {
            revision: self.revision,
            time: Instant::now(),
            path: key.path.clone(),
            old: old.clone(),
            new: new.clone(),
        });
        if table.history.len() > HISTORY
            && let Some(oldest) = table.history.pop_front()
        {
            table.compacted_revision = oldest.revision;
        }
        table.wake_watches();
        self.reindex(key, old.as_deref(), new.as_deref());
        if key.kind == CRDS
            && new.is_none()
            && let Some(crd) = old
        {
            self.uninstall(&crd);
        }
    }

    /// Removes the objects of a deleted CRD, finalizers or not, and stops serving its kind.
    fn uninstall(&mut self, crd: &Value) {
        let Some(kind) = self.find(
            text(&crd["spec"]["group"]),
            text(&crd["spec"]["names"]["plural"]),
        ) else {
            return;
        };
        for path in self.tables[kind]
            .objects
            .keys()
            .cloned()
            .collect::<Vec<_>>()
        {
            self.commit(&Key { kind, path }, None);
        }
        self.tables[kind].served.clear();
    }

    /// Updates the garbage collector's indexes after a change, and queues the objects that it has to check.
    fn reindex(&mut self, key: &Key, old: Option<&Value>, new: Option<&Value>) {
        for owner in old.into_iter().flat_map(blocked_owners) {
            if let Some(count) = self.blockers.remove(owner).filter(|count| *count > 1) {
                self.blockers.insert(owner.into(), count - 1);
            }
        }
        for owner in new.into_iter().flat_map(blocked_owners) {
            *self.blockers.entry(owner.into()).or_default() += 1;
        }
        if let Some(old) = old {
            self.keys_by_uid.remove(uid(old));
            self.presumed_owners.remove(uid(old));
            for reference in owners(old) {
                let owner = text(&reference["uid"]);
                if let Some(keys) = self.dependents.get_mut(owner) {
                    keys.remove(key);
                    if keys.is_empty() {
                        self.dependents.remove(owner);
                    }
                }
                // The owner may have been waiting for this dependent to go.
                self.dirty.extend(self.keys_by_uid.get(owner).cloned());
            }
            if new.is_none_or(is_deleting) {
                self.dirty
                    .extend(self.dependents.get(uid(old)).into_iter().flatten().cloned());
            }
        }
        let Some(new) = new else { return };
        self.keys_by_uid.insert(uid(new).into(), key.clone());
        for owner in owners(new) {
            self.dependents
                .entry(text(&owner["uid"]).into())
                .or_default()
                .insert(key.clone());
        }
        self.dirty.push_back(key.clone());
    }
}

fn unknown_kind(call: &Call) -> ApiError {
    let is_builtin = !call.group.contains('.') || call.group.ends_with(".k8s.io");
    if !is_builtin {
        return status::no_such_path();
    }
    let group = if call.group.is_empty() {
        "the core group"
    } else {
        &call.group
    };
    status::unsupported(format!(
        "{} of {group} until `add_builtin` or `add_crd` has registered the kind",
        call.resource
    ))
}

impl Table {
    fn wake_watches(&self) {
        self.signal.send_modify(|_| {});
    }

    /// The changes after a revision, or 410 if they are no longer all known.
    pub fn changes_after(
        &self,
        revision: u64,
    ) -> Result<impl DoubleEndedIterator<Item = &Change>, ApiError> {
        if revision < self.compacted_revision {
            return Err(status::failure(
                410,
                format!(
                    "too old resource version: {revision} ({})",
                    self.compacted_revision
                ),
            ));
        }
        let start = self
            .history
            .partition_point(|change| change.revision <= revision);
        Ok(self.history.range(start..))
    }
}
