//! Reading a workload's pods.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ListParams, Patch};
use provreq_workload::{
    internal::{
        Demand, Diagnosis, Expected, KindExt, Ownership, PodInfo, PodInventory, Requests, State,
        not_checked,
    },
    lint::Finding,
};

use crate::{
    Error,
    provision::{
        PodCounts,
        clients::{Clients, POD_PAGE_SIZE},
    },
};

/// How many pods are patched at once.
const MAX_CONCURRENT_PATCHES: usize = 16;

/// What is known of a workload's pods.
#[derive(Default)]
pub(super) struct WorkloadPods {
    listed: Vec<PodInfo>,
    /// `None` if neither the pods nor the workload's status tell.
    pub state: Option<State>,
    pub counts: Option<PodCounts>,
    /// Whether all exist, and the scheduler has found each a node or has said that there is none.
    pub are_seen: bool,
    pub warning: Option<Finding>,
}

impl WorkloadPods {
    pub async fn read(clients: &Clients, demand: &Demand) -> Result<Self, Error> {
        let listed = match list(clients, demand).await {
            Ok(Some(listed)) => listed,
            Err(error) if error.is_transient() => return Err(error),
            Ok(None) => {
                return Ok(Self::by_status(
                    demand,
                    "nothing says which pods are the workload's",
                ));
            }
            Err(error) => return Ok(Self::by_status(demand, &error.to_string())),
        };
        let requests = Requests::default();
        let pod_inventory = PodInventory::new(
            &listed,
            Expected::Workload(demand),
            &requests,
            clients.connection.now(),
        );
        let pods = Self::of(&pod_inventory.diagnose(None), demand, true);
        Ok(Self { listed, ..pods })
    }

    fn by_status(demand: &Demand, why: &str) -> Self {
        let pods = Diagnosis::by_status(demand)
            .map(|diagnosis| Self::of(&diagnosis, demand, false))
            .unwrap_or_default();
        let message =
            format!("the pods were not read, so the booking may stay for its ten minutes: {why}");
        let fix = "allow `list` on pods, and give a kind of your own a `name_label`";
        Self {
            warning: Some(not_checked("pods", message, fix)),
            ..pods
        }
    }

    fn of(diagnosis: &Diagnosis, demand: &Demand, were_pods_listed: bool) -> Self {
        Self {
            state: Some(diagnosis.state.clone()),
            counts: Some(PodCounts::of(diagnosis, demand, were_pods_listed)),
            are_seen: diagnosis.missing == 0 && diagnosis.unseen == 0,
            ..Self::default()
        }
    }

    /// Removes the annotations from the workload's own pods that name one of these requests and have no node.
    pub async fn unannotate(
        &self,
        clients: &Clients,
        demand: &Demand,
        requests: &[String],
    ) -> Result<(), Error> {
        let mut patches = Vec::new();
        for pod in &self.listed {
            let names_one = pod
                .request
                .as_ref()
                .is_some_and(|name| requests.contains(name));
            if names_one && pod.is_refused() && Ownership::of(pod, demand) == Ownership::Own {
                patches.push((pod.name.clone(), Patch::Merge(pod.remove_request_patch())));
            }
        }
        let send = |(name, patch): (String, _)| async move {
            match clients.pods.patch(&name, &Default::default(), &patch).await {
                // The pod has changed since it was read. The next call checks it again.
                Ok(_) | Err(Error::Conflict { .. } | Error::NotFound { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        };
        stream::iter(patches)
            .map(send)
            .buffer_unordered(MAX_CONCURRENT_PATCHES)
            .try_collect()
            .await
    }
}

/// `None` if the workload has no selector.
async fn list(clients: &Clients, demand: &Demand) -> Result<Option<Vec<PodInfo>>, Error> {
    if demand.kind.name() == "Pod" {
        let pod = clients.pods.get_opt(&demand.name).await?;
        return Ok(Some(pod.iter().map(PodInfo::of).collect()));
    }
    if demand.selectors.is_empty() {
        return Ok(None);
    }
    let mut by_name = BTreeMap::new();
    for selector in &demand.selectors {
        let params = ListParams::default()
            .labels_from(selector)
            .limit(POD_PAGE_SIZE);
        let listed: Vec<_> = clients
            .pods
            .list_stream(&params)
            .map_ok(|pod| PodInfo::of(&pod))
            .try_collect()
            .await?;
        by_name.extend(
            listed
                .into_iter()
                .map(|member| (member.name.clone(), member)),
        );
    }
    Ok(Some(by_name.into_values().collect()))
}
