//! Which nodes the pods of one workload or request could use.

use jiff::Timestamp;
use provreq_api::v1::ProvisioningRequest;
use serde::Deserialize;

use super::{dump::Dump, evidence::Evidence, query::Query};
use crate::{
    diagnose::{NodeInfo, Suitability},
    plan::needs::Needs,
};

/// What each kind of pod asks of a node.
#[derive(Default)]
pub struct NodeFilter(Vec<Needs>);

impl NodeFilter {
    /// From the pods and the templates that were gathered for the query.
    pub fn of(dump: &Dump, query: &Query) -> Self {
        let evidence = Evidence::new(dump, Timestamp::MIN);
        let pods = evidence.all_pods().iter();
        let mut all: Vec<_> = pods.map(|pod| pod.needs.clone()).collect();
        for request in evidence
            .select(query)
            .into_iter()
            .flat_map(ProvisioningRequest::deserialize)
        {
            all.extend(
                evidence
                    .pod_sets(&request)
                    .iter()
                    .map(|set| set.needs.clone()),
            );
        }
        all.dedup();
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, node: &NodeInfo) -> bool {
        let mut all = self.0.iter();
        all.any(|needs| node.suitability(needs) == Suitability::Suits)
    }
}
