//! A dump, indexed. Each index is built once, when a report first needs it.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod, PodSpec};
use provreq_api::{quota::v1beta1::CapacityQuota, v1::ProvisioningRequest};
use serde::Deserialize;
use serde_json::Value;

use super::{
    dump::Dump,
    events::Events,
    lineage::{Lineage, Tie},
    pools::Pools,
    query::Query,
};
use crate::{
    diagnose::{Autoscaler, Member, Ownership, Room},
    finding::{Cause, Code, Finding, Warning, finding},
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
    lineage: OnceCell<Lineage<'a>>,
    pods: OnceCell<Pods>,
    nodes: OnceCell<Pools>,
    quotas: OnceCell<Vec<CapacityQuota>>,
    warnings: OnceCell<Vec<Vec<Warning>>>,
    /// By the template's position.
    needs: HashMap<usize, OnceCell<Option<Needs>>>,
}

/// The pods that can be decoded, each once.
#[derive(Default)]
struct Pods {
    members: Vec<Member>,
    /// Where each is among the members, by its position in the dump.
    places: HashMap<usize, usize>,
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
            lineage: OnceCell::new(),
            pods: OnceCell::new(),
            autoscaler: OnceCell::new(),
            events: OnceCell::new(),
            nodes: OnceCell::new(),
            quotas: OnceCell::new(),
            warnings: OnceCell::new(),
        }
    }

    pub fn autoscaler(&self) -> Autoscaler {
        *self.autoscaler.get_or_init(|| {
            if self.dump.has_karpenter {
                Autoscaler::Karpenter
            } else {
                Autoscaler::among(&self.all)
            }
        })
    }

    pub fn events(&self) -> &Events<'a> {
        self.events.get_or_init(|| Events::new(&self.all))
    }

    fn lineage(&self) -> &Lineage<'a> {
        self.lineage
            .get_or_init(|| Lineage::new(&self.dump.objects))
    }

    pub fn ties(&self, query: &Query) -> Vec<Tie<'a>> {
        let mut ties = self.lineage().ties(&self.all, query);
        for tie in ties
            .iter_mut()
            .filter(|tie| tie.named.is_none() && tie.request.is_none())
        {
            tie.queued = tie.queued.or_else(|| self.queued_by_pods(tie.workload?));
            let of_kueue = tie
                .queued
                .and_then(|queued| self.lineage().request_of(queued));
            tie.request = of_kueue.or_else(|| self.request_of_pods(tie.workload?));
        }
        ties
    }

    fn queued_by_pods(&self, workload: Entry<'a>) -> Option<Entry<'a>> {
        let demand = Demand::of(workload.object).filter(|_| self.all.has_any(WORKLOAD))?;
        let pods = self.pods_of(workload, &demand).into_iter();
        let found = pods.filter_map(|pod| {
            self.all
                .find(POD, inventory::namespace(workload.object), &pod.name)
        });
        self.lineage()
            .queued_by(found.map(|found| &self.dump.objects[found.position]))
    }

    /// A webhook may annotate pods whose template names no request.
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

    pub fn members(&self) -> &[Member] {
        &self.pods().members
    }

    /// The pods that are shown to be the workload's.
    pub fn pods_of(&self, workload: Entry<'a>, demand: &Demand) -> Vec<&Member> {
        let candidates = match demand.kind.makes_through {
            [] => [vec![workload], self.lineage().children(workload.object)].concat(),
            _ => self.all.all(POD).to_vec(),
        };
        let Pods { members, places } = self.pods();
        let is_near =
            |pod: &&Entry| inventory::is_in(pod.object, inventory::namespace(workload.object));
        let near = candidates
            .iter()
            .filter(is_near)
            .filter_map(|pod| Some(&members[*places.get(&pod.position)?]));
        near.filter(|pod| Ownership::of(pod, demand) == Ownership::Own)
            .collect()
    }

    fn pods(&self) -> &Pods {
        self.pods.get_or_init(|| {
            let mut pods = Pods::default();
            let mut seen = HashSet::new();
            for entry in self.all.all(POD) {
                if seen.insert((
                    inventory::namespace(entry.object),
                    inventory::name(entry.object),
                )) && let Ok(pod) = Pod::deserialize(entry.object)
                {
                    pods.places.insert(entry.position, pods.members.len());
                    pods.members.push(Member::of(&pod));
                }
            }
            pods
        })
    }

    /// Why the workload's controller, or that of an object which it made, last failed to create something.
    pub fn creation_failure(&self, workload: &'a Value) -> Option<&'a str> {
        let children = self
            .lineage()
            .children(workload)
            .into_iter()
            .map(|child| child.object);
        self.events().creation_failure(children.chain([workload]))
    }

    /// `None` if they are not known.
    pub fn nodes(&self) -> Option<&[Room]> {
        Some(&self.pools()?.nodes)
    }

    /// `None` if the nodes are not known.
    pub fn pools(&self) -> Option<&Pools> {
        let room = |node: &Entry| {
            Node::deserialize(node.object)
                .map(Room::of)
                .unwrap_or_default()
        };
        let read = || Pools::new(self.all.all(NODE).iter().map(room).collect());
        (self.dump.has_all_nodes || self.all.has_any(NODE)).then(|| self.nodes.get_or_init(read))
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

    /// The object's warnings that `cause_of` gives a cause.
    pub fn mistakes(&self, entry: Entry, cause_of: fn(Code) -> Option<Cause>) -> Vec<Finding> {
        let warnings = &self
            .warnings
            .get_or_init(|| lint::objects(&self.dump.objects))[entry.position];
        let as_finding = |warning: &Warning| {
            Some(finding(
                cause_of(warning.code)?,
                &warning.message,
                &warning.fix,
            ))
        };
        warnings.iter().filter_map(as_finding).collect()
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
            let read =
                || Needs::of(&PodSpec::deserialize(&template.object["template"]["spec"]).ok()?);
            if let Some(needs) = self.needs[&template.position].get_or_init(read) {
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
