//! Finding objects by kind and name among those of a manifest or a dump.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

/// An API group and a kind.
pub(crate) type Type<'a> = (&'a str, &'a str);

pub(crate) const POD_TEMPLATE: Type = ("", "PodTemplate");
pub(crate) const LIMIT_RANGE: Type = ("", "LimitRange");
pub(crate) const NODE: Type = ("", "Node");
pub(crate) const POD: Type = ("", "Pod");
pub(crate) const REQUEST: Type = ("autoscaling.x-k8s.io", "ProvisioningRequest");
pub(crate) const BUFFER: Type = ("autoscaling.x-k8s.io", "CapacityBuffer");
pub(crate) const QUOTA: Type = ("autoscaling.x-k8s.io", "CapacityQuota");
pub(crate) const CONFIG: Type = ("kueue.x-k8s.io", "ProvisioningRequestConfig");
pub(crate) const ADMISSION_CHECK: Type = ("kueue.x-k8s.io", "AdmissionCheck");
pub(crate) const LOCAL_QUEUE: Type = ("kueue.x-k8s.io", "LocalQueue");
pub(crate) const CLUSTER_QUEUE: Type = ("kueue.x-k8s.io", "ClusterQueue");
pub(crate) const FLAVOR: Type = ("kueue.x-k8s.io", "ResourceFlavor");
pub(crate) const WORKLOAD: Type = ("kueue.x-k8s.io", "Workload");
pub(crate) const KUEUE_CONFIGURATION: Type = ("config.kueue.x-k8s.io", "Configuration");

#[derive(PartialEq, Eq, Hash)]
enum Namespace<'a> {
    Named(&'a str),
    /// Left to `kubectl --namespace`, so it may turn out to be any.
    Unset,
    /// Indexes every object, for those whose own namespace is unset.
    Any,
}

/// An object, and its position in the input.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub position: usize,
    pub object: &'a Value,
}

#[derive(Default)]
pub(crate) struct Inventory<'a> {
    by_type: HashMap<Type<'a>, Vec<Entry<'a>>>,
    /// The first object of each name. For Kueue's kinds it is the last, which is what `kubectl apply` leaves.
    by_name: HashMap<(Type<'a>, Namespace<'a>, &'a str), Entry<'a>>,
    by_namespace: HashMap<(Type<'a>, Option<&'a str>), Vec<Entry<'a>>>,
}

impl<'a> Inventory<'a> {
    pub fn new(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut inventory = Self::default();
        for (position, object) in objects.into_iter().enumerate() {
            let entry = Entry { position, object };
            let type_ = type_of(object);
            let namespace = namespace(object);
            inventory.by_type.entry(type_).or_default().push(entry);
            let in_namespace = inventory.by_namespace.entry((type_, namespace));
            in_namespace.or_default().push(entry);

            let is_kueue_kind = type_.0 == WORKLOAD.0;
            let own_namespace = namespace.map_or(Namespace::Unset, Namespace::Named);
            for namespace in [own_namespace, Namespace::Any] {
                let key = (type_, namespace, name(object));
                if is_kueue_kind {
                    inventory.by_name.insert(key, entry);
                } else {
                    inventory.by_name.entry(key).or_insert(entry);
                }
            }
        }
        inventory
    }

    pub fn all(&self, type_: Type<'a>) -> &[Entry<'a>] {
        self.by_type
            .get(&type_)
            .map(Vec::as_slice)
            .unwrap_or_default()
    }

    /// If the input has no object of a type, checks assume that those objects are in another file.
    pub fn has_any(&self, type_: Type<'a>) -> bool {
        !self.all(type_).is_empty()
    }

    /// The objects whose `metadata.namespace` is exactly this.
    pub fn all_in(&self, type_: Type<'a>, namespace: Option<&'a str>) -> &[Entry<'a>] {
        let found = self.by_namespace.get(&(type_, namespace));
        found.map(Vec::as_slice).unwrap_or_default()
    }

    /// The PodTemplate that one of a request's `podSets` refers to.
    pub fn template_of(&self, request: &'a Value, pod_set: &'a Value) -> Option<Entry<'a>> {
        let name = text(&pod_set["podTemplateRef"]["name"]);
        self.find(POD_TEMPLATE, namespace(request), name)
    }

    /// An unset namespace, on either side, matches any.
    pub fn find(
        &self,
        type_: Type<'a>,
        namespace: Option<&'a str>,
        name: &'a str,
    ) -> Option<Entry<'a>> {
        let get = |namespace| self.by_name.get(&(type_, namespace, name)).copied();
        match namespace {
            Some(namespace) => get(Namespace::Named(namespace)).or_else(|| get(Namespace::Unset)),
            None => get(Namespace::Any),
        }
    }
}

pub(crate) fn type_of(object: &Value) -> Type<'_> {
    let (group, _) = text(&object["apiVersion"])
        .split_once('/')
        .unwrap_or_default();
    (group, text(&object["kind"]))
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn namespace(object: &Value) -> Option<&str> {
    object["metadata"]["namespace"]
        .as_str()
        .filter(|namespace| !namespace.is_empty())
}

/// An unset namespace, on either side, matches any.
pub(crate) fn is_in(object: &Value, wanted: Option<&str>) -> bool {
    match (namespace(object), wanted) {
        (Some(found), Some(wanted)) => found == wanted,
        _ => true,
    }
}

/// Whether the object was read from a cluster, and not written to be applied.
pub(crate) fn is_live(object: &Value) -> bool {
    object["metadata"]["uid"].is_string()
}

/// The time in a field, or none for any other value.
pub(crate) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub(crate) fn created(object: &Value) -> Option<Timestamp> {
    time(&object["metadata"]["creationTimestamp"])
}

/// The members of a map, or none for any other value.
pub(crate) fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, member)| (key.as_str(), member))
}

/// A string, or `""` for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list, or none for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}
