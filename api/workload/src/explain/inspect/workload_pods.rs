//! Collects a workload's pods and requests from a dump, and diagnoses them.

use std::collections::BTreeSet;

use provreq_api::v1::ProvisioningRequest;
use serde::Deserialize;

use super::{
    evidence::Evidence,
    owners::{RelatedObjects, template_owner},
};
use crate::{
    diagnose::{Diagnosis, Expected, NodesAndPods, PodInfo, PodInventory, PodState, Requests},
    inventory::{self, Entry, REQUEST},
    kinds::Demand,
};

/// A workload, with those of its pods and their requests that are in the dump.
pub(super) struct WorkloadPods<'e> {
    pub demand: Demand,
    pub pods: Vec<&'e PodInfo>,
    pub requests: Requests,
}

impl<'e> WorkloadPods<'e> {
    pub fn new<'a>(evidence: &'e Evidence<'a>, related: &RelatedObjects<'a>) -> Option<Self> {
        let own = related.workload?;
        let (entry, demand) = match Demand::of_ended(own.object) {
            Some(demand) => (own, demand),
            None => {
                let entry = template_owner(&evidence.all, own)?;
                (entry, Demand::of(entry.object)?)
            }
        };
        let workload = entry.object;
        let pods = evidence.pods_of(entry, &demand);
        let mut requests = Requests::default();

        let current = related
            .request
            .map(|request| inventory::name(request.object));
        let named: BTreeSet<_> = pods
            .iter()
            .filter_map(|pod| pod.request.as_deref())
            .collect();
        for name in named.into_iter().filter(|name| Some(*name) != current) {
            match evidence
                .all
                .find(REQUEST, inventory::namespace(workload), name)
            {
                Some(request) => requests.own.extend(decode_request(request)),
                None if evidence.dump.has_all_requests() => {
                    requests.gone.insert(name.into());
                }
                None => {}
            }
        }
        // The current request has to come last.
        requests
            .own
            .extend(related.request.and_then(decode_request));
        Some(Self {
            demand,
            pods,
            requests,
        })
    }

    pub fn pod_inventory(&self, evidence: &Evidence) -> PodInventory<'_> {
        PodInventory::new(
            self.pods.iter().copied(),
            Expected::Workload(&self.demand),
            &self.requests,
            evidence.now,
        )
    }

    /// Returns `None` if neither the pods nor the workload's status show anything about them.
    pub fn diagnose(&self, evidence: &Evidence) -> Option<Diagnosis<'_>> {
        if self.pods.is_empty() && !evidence.dump.has_all_pods {
            return Diagnosis::by_status(&self.demand);
        }
        let cluster = evidence.nodes().map(|nodes| NodesAndPods {
            nodes,
            pods: evidence.all_pods(),
        });
        Some(self.pod_inventory(evidence).diagnose(cluster))
    }
}

pub(super) fn is_unschedulable_without_request(pod: &PodInfo) -> bool {
    pod.request.is_none()
        && matches!(pod.state, PodState::Unschedulable(_))
        && !pod.failed_prefilter()
}

fn decode_request(entry: Entry) -> Option<ProvisioningRequest> {
    ProvisioningRequest::deserialize(entry.object).ok()
}
