//! A dump, indexed. Each index is built once, when a report first needs it.

use std::{cell::OnceCell, collections::HashMap};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::PodSpec;
use serde::Deserialize;

use super::{Dump, events::Events, fit::Room};
use crate::{
    explain::{Cause, Finding, finding},
    inventory::{Entry, Inventory, NODE, POD_TEMPLATE, QUOTA},
    lint::{self, Code, Warning},
    quota::v1beta1::CapacityQuota,
    resources::Resources,
    v1::ProvisioningRequest,
};

pub(super) struct Evidence<'a> {
    pub dump: &'a Dump,
    pub all: Inventory<'a>,
    pub now: Timestamp,
    events: OnceCell<Events<'a>>,
    nodes: OnceCell<Vec<Room>>,
    quotas: OnceCell<Vec<CapacityQuota>>,
    warnings: OnceCell<Vec<Vec<Warning>>>,
    /// By the template's position.
    pods: HashMap<usize, OnceCell<Option<(PodSpec, Resources)>>>,
}

/// One of a request's pod sets, with its template.
pub(super) struct PodSet<'e> {
    pub template: &'e str,
    pub count: i128,
    pub pod: &'e PodSpec,
    pub each: &'e Resources,
}

impl<'a> Evidence<'a> {
    pub fn new(dump: &'a Dump, now: Timestamp) -> Self {
        let all = Inventory::new(&dump.objects);
        let pods =
            all.all(POD_TEMPLATE).iter().map(|template| (template.position, OnceCell::new())).collect();
        Self {
            dump,
            all,
            now,
            pods,
            events: OnceCell::new(),
            nodes: OnceCell::new(),
            quotas: OnceCell::new(),
            warnings: OnceCell::new(),
        }
    }

    pub fn events(&self) -> &Events<'a> {
        self.events.get_or_init(|| Events::new(&self.all))
    }

    /// `None` if they are not known.
    pub fn nodes(&self) -> Option<&[Room]> {
        let read = || self.all.all(NODE).iter().map(|node| Room::of(node.object)).collect();
        (self.dump.has_all_nodes || self.all.has_any(NODE)).then(|| self.nodes.get_or_init(read).as_slice())
    }

    pub fn enforced_quotas(&self) -> &[CapacityQuota] {
        self.quotas.get_or_init(|| {
            let quotas =
                self.all.all(QUOTA).iter().flat_map(|quota| CapacityQuota::deserialize(quota.object));
            quotas.filter(CapacityQuota::is_enforced).collect()
        })
    }

    /// The object's warnings that `cause_of` gives a cause.
    pub fn mistakes(&self, entry: Entry, cause_of: fn(Code) -> Option<Cause>) -> Vec<Finding> {
        let warnings = &self.warnings.get_or_init(|| lint::objects(&self.dump.objects))[entry.position];
        let as_finding =
            |warning: &Warning| Some(finding(cause_of(warning.code)?, &warning.message, &warning.fix));
        warnings.iter().filter_map(as_finding).collect()
    }

    pub fn missing_templates<'r>(&self, request: &'r ProvisioningRequest) -> Vec<&'r str> {
        if !self.dump.has_all_templates && !self.all.has_any(POD_TEMPLATE) {
            return Vec::new();
        }
        let mut missing: Vec<_> =
            request.template_names().filter(|name| self.template(request, name).is_none()).collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    }

    /// The pod sets whose templates are there and can be read.
    pub fn pod_sets<'e>(&'e self, request: &'e ProvisioningRequest) -> Vec<PodSet<'e>> {
        let mut sets = Vec::new();
        for set in &request.spec.pod_sets {
            let Some(template) = self.template(request, &set.pod_template_ref.name) else { continue };
            let read = || {
                let pod = PodSpec::deserialize(&template.object["template"]["spec"]).ok()?;
                Resources::of_pod(&pod).ok().map(|each| (pod, each))
            };
            if let Some((pod, each)) = self.pods[&template.position].get_or_init(read) {
                sets.push(PodSet {
                    template: &set.pod_template_ref.name,
                    count: set.count.into(),
                    pod,
                    each,
                });
            }
        }
        sets
    }

    fn template<'e>(&'e self, request: &'e ProvisioningRequest, name: &'e str) -> Option<Entry<'e>> {
        let namespace = request.metadata.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        self.all.find(POD_TEMPLATE, namespace, name)
    }
}
