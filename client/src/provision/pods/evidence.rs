//! Reading what it takes to tell why a pod cannot be scheduled.

use std::{cmp::Reverse, collections::BTreeSet};

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{ResourceExt, api::ListParams, core::Selector};
use provreq_api::{annotations, conditions, kueue::Plan, v1::ProvisioningRequest};

use super::{
    Obstacle,
    diagnose::{Census, Evidence, is_concerned_by_the_nodes},
    nodes, total,
};
use crate::{
    Error,
    provision::{
        Provision, ProvisionError, WorkloadState, decide::Aim, description::Description, driver::Driver,
    },
};

/// On how many nodes to look for pods that have taken the room. Each takes one call.
const SEARCHED_NODES: usize = 16;

impl Provision {
    pub(super) async fn gather(
        &self,
        first: &Plan,
        sample: &Pod,
        census: &Census<'_>,
    ) -> Result<Evidence, ProvisionError> {
        // A record of giving up would hide the request.
        let description = Description { gave_up: None, ..self.description.clone() };
        let verdict =
            Driver::new(&self.clients, &description).run(&Aim::Step(WorkloadState::Started)).await?;
        let request = verdict.request().cloned();

        let mut selected = None;
        let mut taken = None;
        if let Some(request) = request.as_ref().filter(|request| is_concerned_by_the_nodes(sample, request)) {
            selected = if_allowed(self.nodes_for(sample).await)?;
            let search = self.find_takers(selected.as_deref().unwrap_or_default(), sample, census, request);
            taken = if_allowed(search.await)?.flatten();
        }

        let named: BTreeSet<_> =
            census.unschedulable.iter().filter_map(|pod| annotations::request(*pod)).collect();
        let sets = description.workload.pod_sets.iter();
        Ok(Evidence {
            request,
            our_requests: named
                .into_iter()
                .filter(|name| description.names_an_attempt(name))
                .map(Into::into)
                .collect(),
            unbooked: total(sets.filter(|set| first.skipped.contains(&set.name)).map(|set| set.count)),
            nodes: selected,
            taken,
            now: self.clients.connection.now(),
        })
    }

    async fn nodes_for(&self, pod: &Pod) -> Result<Vec<Node>, Error> {
        let labels = pod.spec.iter().flat_map(|spec| spec.node_selector.clone()).flatten();
        let params = ListParams::default().labels_from(&Selector::from_iter(labels)).match_any();
        let listed = self.clients.connection.cluster_scoped::<Node>().list(&params).await?;
        Ok(listed.into_iter().filter(|node| nodes::suits(node, pod)).collect())
    }

    async fn find_takers(
        &self,
        selected: &[Node],
        sample: &Pod,
        census: &Census<'_>,
        request: &ProvisioningRequest,
    ) -> Result<Option<Obstacle>, Error> {
        let Some(provisioned) = conditions::find(request.conditions(), conditions::PROVISIONED) else {
            return Ok(None);
        };
        // The likeliest are new since the request, and have the fewest of our pods.
        let mut candidates: Vec<_> = selected.iter().filter(|node| nodes::is_ready(node)).collect();
        candidates.sort_by_key(|node| {
            let is_new = node.creation_timestamp() >= request.creation_timestamp();
            (!is_new, census.per_node.get(node.name_any().as_str()), Reverse(node.creation_timestamp()))
        });
        let pods = self.clients.connection.all_namespaces::<Pod>();
        for node in candidates.into_iter().take(SEARCHED_NODES) {
            let params =
                ListParams::default().fields(&format!("spec.nodeName={}", node.name_any())).match_any();
            let on_it = pods.list(&params).await?.items;
            let taken = nodes::taken(node, &on_it, sample, &census.uids, provisioned.last_transition_time.0);
            if taken.is_some() {
                return Ok(taken);
            }
        }
        Ok(None)
    }
}

/// `None` where the call is forbidden or not served.
fn if_allowed<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_transient() => Err(error),
        Err(error) => {
            tracing::debug!(error = &error as &dyn std::error::Error, "cannot see what became of the nodes");
            Ok(None)
        }
    }
}
