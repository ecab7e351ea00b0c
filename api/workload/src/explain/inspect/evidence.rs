//! Indexes over a dump. Each index is built once, when a report first needs it.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod, PodSpec};
use kube::core::{Expression, Selector};
use provreq_api::{quota::v1beta1::CapacityQuota, v1::ProvisioningRequest};
use serde::Deserialize;
use serde_json::Value;

use super::{
    dump::Dump,
    events::Events,
    node_index::NodeIndex,
    owners::{OwnerIndex, RelatedObjects},
    parts::ProvisionIndex,
    query::{Kind, Query},
};
use crate::{
    diagnose::{Autoscaler, NodeInfo, Ownership, PodInfo, last_processed, usage::Usage},
    finding::{Code, Finding},
    inventory::{self, Entry, Inventory, NODE, POD, POD_TEMPLATE, QUOTA, REQUEST, WORKLOAD},
    kinds::Demand,
    lint,
    plan::needs::Needs,
};

pub(super) struct Evidence<'a> {
    pub dump: &'a Dump,
    pub all: Inventory<'a>,
    pub now: Timestamp,
    autoscaler: OnceCell<Autoscaler>,
    events: OnceCell<Events<'a>>,
    owner_index: OnceCell<OwnerIndex<'a>>,
    pods: OnceCell<PodIndex>,
    nodes: OnceCell<NodeIndex>,
    quotas: OnceCell<Vec<CapacityQuota>>,
    warnings: OnceCell<Vec<Vec<Finding>>>,
    usage: OnceCell<Usage<'a>>,
    provisions: OnceCell<ProvisionIndex<'a>>,
    last_processed: OnceCell<Option<Timestamp>>,
    /// The needs of each PodTemplate, by its position in the dump.
    needs: HashMap<usize, OnceCell<Option<Needs>>>,
}

/// The pods that can be decoded, each once.
#[derive(Default)]
struct PodIndex {
    decoded: Vec<PodInfo>,
    /// Maps a pod's position in the dump to its index in `decoded`.
    indexes: HashMap<usize, usize>,
    /// Maps a label to the indexes in `decoded` of the pods that have it.
    by_label: OnceCell<HashMap<(String, String), Vec<usize>>>,
}

impl PodIndex {
    /// Returns the indexes of all pods that one of the selectors matches. It may include other pods too.
    fn selected_by(&self, selectors: &[Selector]) -> Vec<usize> {
        let by_label = self.by_label.get_or_init(|| {
            let mut by_label = HashMap::<_, Vec<_>>::new();
            for (index, pod) in self.decoded.iter().enumerate() {
                for label in pod.labels.clone() {
                    by_label.entry(label).or_default().push(index);
                }
            }
            by_label
        });
        let mut indexes = BTreeSet::new();
        for selector in selectors {
            let lists = selector.clone().into_iter().filter_map(|rule| match rule {
                Expression::Equal(key, value) => {
                    Some(by_label.get(&(key, value)).map_or(&[][..], Vec::as_slice))
                }
                _ => None,
            });
            match lists.min_by_key(|list| list.len()) {
                Some(rarest) => indexes.extend(rarest),
                None => indexes.extend(0..self.decoded.len()),
            }
        }
        Vec::from_iter(indexes)
    }
}

/// One of a request's pod sets, with its template.
pub(super) struct PodSet<'e> {
    pub template: &'e str,
    pub count: i128,
    pub needs: &'e Needs,
}

impl<'a> Evidence<'a> {
    pub fn new(dump: &'a Dump, now: Timestamp) -> Self {
        let all = Inventory::new(&dump.objects);
        let needs = all
            .all(POD_TEMPLATE)
            .iter()
            .map(|template| (template.position, OnceCell::new()))
            .collect();
        Self {
            dump,
            all,
            now,
            needs,
            owner_index: OnceCell::new(),
            pods: OnceCell::new(),
            autoscaler: OnceCell::new(),
            events: OnceCell::new(),
            nodes: OnceCell::new(),
            quotas: OnceCell::new(),
            warnings: OnceCell::new(),
            usage: OnceCell::new(),
            provisions: OnceCell::new(),
            last_processed: OnceCell::new(),
        }
    }

    /// When the objects were read.
    pub fn as_of(&self) -> Timestamp {
        self.dump
            .saved_at
            .map_or(self.now, |saved| saved.min(self.now))
    }

    pub fn usage(&self) -> &Usage<'a> {
        self.usage.get_or_init(|| Usage::new(&self.all))
    }

    pub fn provisions(&self) -> &ProvisionIndex<'a> {
        self.provisions
            .get_or_init(|| ProvisionIndex::new(&self.all))
    }

    /// When Cluster Autoscaler last looked at any request.
    pub fn last_processed(&self) -> Option<Timestamp> {
        *self.last_processed.get_or_init(|| {
            let requests = self.all.all(REQUEST).iter();
            let decoded = requests.flat_map(|entry| ProvisioningRequest::deserialize(entry.object));
            decoded.filter_map(|request| last_processed(&request)).max()
        })
    }

    pub fn autoscaler(&self) -> Autoscaler {
        *self.autoscaler.get_or_init(|| {
            if self.dump.has_karpenter {
                Autoscaler::Karpenter
            } else {
                Autoscaler::detect(&self.all)
            }
        })
    }

    pub fn events(&self) -> &Events<'a> {
        self.events.get_or_init(|| Events::new(&self.all))
    }

    fn owner_index(&self) -> &OwnerIndex<'a> {
        self.owner_index
            .get_or_init(|| OwnerIndex::new(&self.dump.objects))
    }

    /// Returns the objects that the query selects. For a workload or a pod, it returns the request.
    pub fn select(&self, query: &Query) -> Vec<&'a Value> {
        let entries = match query.kind {
            Kind::Request | Kind::Buffer | Kind::Quota => query.select(&self.all),
            Kind::Workload(_) | Kind::KueueWorkload => {
                let workloads = self.related_objects(query);
                workloads
                    .iter()
                    .filter_map(|related| related.request)
                    .collect()
            }
        };
        entries.into_iter().map(|entry| entry.object).collect()
    }

    /// Finds the request and Kueue's Workload for each workload that the query selects.
    pub fn related_objects(&self, query: &Query) -> Vec<RelatedObjects<'a>> {
        let mut workloads = self.owner_index().related_objects(&self.all, query);
        for related in &mut workloads {
            if related.named_request.is_some() || related.request.is_some() {
                continue;
            }
            // The object itself leads to no request, but its pods may.
            if related.kueue_workload.is_none()
                && let Some(workload) = related.workload
            {
                related.kueue_workload = self.kueue_workload_of_pods(workload);
            }
            if let Some(kueue_workload) = related.kueue_workload {
                related.request = self.owner_index().request_of(kueue_workload);
            } else if let Some(workload) = related.workload {
                related.request = self.request_of_pods(workload);
            }
        }
        workloads
    }

    fn kueue_workload_of_pods(&self, workload: Entry<'a>) -> Option<Entry<'a>> {
        if !self.all.has_any(WORKLOAD) {
            return None;
        }
        let demand = Demand::of(workload.object)?;
        let pods = self.pods_of(workload, &demand).into_iter();
        self.owner_index()
            .kueue_workload_of(pods.filter_map(|pod| self.object_of(pod)))
    }

    pub fn object_of(&self, pod: &PodInfo) -> Option<&'a Value> {
        let namespace = Some(pod.namespace.as_str()).filter(|it| !it.is_empty());
        let found = self.all.find(POD, namespace, &pod.name)?;
        Some(&self.dump.objects[found.position])
    }

    /// The objects that this one owns.
    pub fn children(&self, object: &'a Value) -> Vec<&'a Value> {
        let children = self.owner_index().children(object).into_iter();
        children.map(|child| child.object).collect()
    }

    /// Returns the request that the workload's pods name. A webhook may annotate pods whose template names no
    /// request.
    fn request_of_pods(&self, workload: Entry<'a>) -> Option<Entry<'a>> {
        let pods = self.pods_of(workload, &Demand::of(workload.object)?);
        let name = pods.iter().find_map(|pod| pod.request.as_deref())?;
        let found = self
            .all
            .find(REQUEST, inventory::namespace(workload.object), name)?;
        Some(Entry {
            position: found.position,
            object: &self.dump.objects[found.position],
        })
    }

    pub fn all_pods(&self) -> &[PodInfo] {
        &self.pod_index().decoded
    }

    /// Returns the pods that are known to belong to the workload.
    pub fn pods_of(&self, workload: Entry<'a>, demand: &Demand) -> Vec<&PodInfo> {
        let pods = self.pod_index();
        let candidates: Vec<_> = match demand.kind.makes_through {
            [] => {
                let own = [vec![workload], self.owner_index().children(workload.object)].concat();
                own.iter()
                    .filter_map(|pod| pods.indexes.get(&pod.position))
                    .copied()
                    .collect()
            }
            _ => pods.selected_by(&demand.selectors),
        };
        let namespace = inventory::namespace(workload.object);
        let is_own = |pod: &&PodInfo| {
            let is_in_namespace =
                pod.namespace.is_empty() || namespace.is_none_or(|it| it == pod.namespace);
            is_in_namespace && Ownership::of(pod, demand) == Ownership::Own
        };
        candidates
            .into_iter()
            .map(|index| &pods.decoded[index])
            .filter(is_own)
            .collect()
    }

    fn pod_index(&self) -> &PodIndex {
        self.pods.get_or_init(|| {
            let mut pods = PodIndex::default();
            let mut seen = HashSet::new();
            for entry in self.all.all(POD) {
                let key = (
                    inventory::namespace(entry.object),
                    inventory::name(entry.object),
                );
                if !seen.insert(key) {
                    continue;
                }
                if let Ok(pod) = Pod::deserialize(entry.object) {
                    pods.indexes.insert(entry.position, pods.decoded.len());
                    pods.decoded.push(PodInfo::of(&pod));
                }
            }
            pods
        })
    }

    /// Why the workload's controller, or that of an object which it made, last failed to create something.
    pub fn creation_failure(&self, workload: &'a Value) -> Option<&'a str> {
        let children = self.children(workload).into_iter();
        self.events().creation_failure(children.chain([workload]))
    }

    /// Returns `None` if the nodes were not read.
    pub fn nodes(&self) -> Option<&[NodeInfo]> {
        Some(&self.node_index()?.nodes)
    }

    /// Returns `None` if the nodes were not read.
    pub fn node_index(&self) -> Option<&NodeIndex> {
        if !self.dump.has_all_nodes && !self.all.has_any(NODE) {
            return None;
        }
        Some(self.nodes.get_or_init(|| {
            let mut nodes = Vec::new();
            for entry in self.all.all(NODE) {
                // A node that cannot be decoded still counts, as one of which nothing is known.
                let node = Node::deserialize(entry.object).map(NodeInfo::of);
                nodes.push(node.unwrap_or_default());
            }
            NodeIndex::new(nodes)
        }))
    }

    pub fn enforced_quotas(&self) -> &[CapacityQuota] {
        self.quotas.get_or_init(|| {
            let quotas = self
                .all
                .all(QUOTA)
                .iter()
                .flat_map(|quota| CapacityQuota::deserialize(quota.object));
            quotas.filter(CapacityQuota::is_enforced).collect()
        })
    }

    /// The object's warnings that have one of these codes.
    pub fn lint_warnings(&self, entry: Entry, codes: &[Code]) -> Vec<Finding> {
        let all = self
            .warnings
            .get_or_init(|| lint::objects(&self.dump.objects));
        let warnings = all[entry.position].iter();
        warnings
            .filter(|it| codes.contains(&it.code))
            .cloned()
            .collect()
    }

    pub fn missing_templates<'r>(&self, request: &'r ProvisioningRequest) -> Vec<&'r str> {
        if !self.dump.has_all_templates && !self.all.has_any(POD_TEMPLATE) {
            return Vec::new();
        }
        let mut missing: Vec<_> = request
            .template_names()
            .filter(|name| self.template(request, name).is_none())
            .collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    }

    /// The pod sets whose templates are there and can be read.
    pub fn pod_sets<'e>(&'e self, request: &'e ProvisioningRequest) -> Vec<PodSet<'e>> {
        let mut sets = Vec::new();
        for set in &request.spec.pod_sets {
            let Some(template) = self.template(request, &set.pod_template_ref.name) else {
                continue;
            };
            let needs = self.needs[&template.position].get_or_init(|| {
                let pod = PodSpec::deserialize(&template.object["template"]["spec"]).ok()?;
                Needs::of(&pod)
            });
            if let Some(needs) = needs {
                sets.push(PodSet {
                    template: &set.pod_template_ref.name,
                    count: set.count.into(),
                    needs,
                });
            }
        }
        sets
    }

    pub fn template<'e>(
        &'e self,
        request: &'e ProvisioningRequest,
        name: &'e str,
    ) -> Option<Entry<'e>> {
        let namespace = request
            .metadata
            .namespace
            .as_deref()
            .filter(|namespace| !namespace.is_empty());
        self.all.find(POD_TEMPLATE, namespace, name)
    }
}
