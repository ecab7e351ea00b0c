//! Works out which further objects the client should read, given those in the dump.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    evidence::Evidence,
    query::Query,
    workload_pods::{WorkloadPods, is_unschedulable_without_request},
};
use crate::{
    diagnose::{
        PodState, State,
        kueue_objects::Queues,
        queue::{AdmissionState, BlockReason, KueueWorkload},
    },
    inventory::{self, items, text},
    kinds::progress::Life,
};

/// The most pods whose Events are read. Each pod costs one API call.
const SAMPLED_PODS: usize = 4;

/// What more could be read about the workloads of a query.
#[derive(Default)]
pub struct FurtherReads {
    /// The requests that their templates name.
    pub named: BTreeSet<String>,
    /// The other requests that their pods name, and that are not in the dump.
    pub unread: BTreeSet<String>,
    /// Whether pods are missing. Events may say why.
    pub lacks_pods: bool,
    /// A few of the unschedulable pods that name no request. Their Events may say why no node is added.
    pub unschedulable_pods: Vec<String>,
    /// A few of the pods that are neither ready nor succeeded. Their warning Events may say why.
    pub unready_pods: Vec<String>,
    /// Whether a workload is known to run or to have finished.
    pub is_running_or_finished: bool,
    /// The nodes in the dump whose pods should be listed, or `None` if the nodes need not be read at all.
    pub nodes: Option<Vec<String>>,
    /// The queue objects to read. It is `None` unless the query names one workload that Kueue has not admitted.
    pub queue: Option<QueueReads>,
}

/// The names of the objects that a Workload's admission depends on, as far as the dump shows them.
pub struct QueueReads {
    pub namespace: String,
    pub local_queue: String,
    pub cluster_queue: Option<String>,
    pub checks: BTreeSet<String>,
    pub flavors: BTreeSet<String>,
    pub cohort: Option<String>,
    pub awaits_topology: bool,
    /// Whether other Workloads may be in its way.
    pub competes_for_quota: bool,
}

pub(super) fn further_reads<'a>(evidence: &Evidence<'a>, query: &Query) -> FurtherReads {
    let mut further_reads = FurtherReads::default();
    for related in evidence.related_objects(query) {
        further_reads.queue = match related.kueue_workload {
            Some(workload) if query.name.is_some() => queue_leads(evidence, workload.object),
            _ => None,
        };
        further_reads
            .named
            .extend(related.named_request.map(Into::into));
        let Some(case) = WorkloadPods::new(evidence, &related) else {
            continue;
        };
        for name in &case.requests.gone {
            if Some(name.as_str()) != related.named_request {
                further_reads.unread.insert(name.clone());
            }
        }
        let diagnosis = case.diagnose(evidence);
        let lacks_pods = diagnosis.as_ref().is_some_and(|it| it.missing > 0);
        further_reads.is_running_or_finished =
            diagnosis.is_some_and(|it| matches!(it.state, State::Running | State::Finished));
        let unready = case
            .pods
            .iter()
            .filter(|pod| !matches!(pod.state, PodState::Ready | PodState::Succeeded));
        further_reads
            .unready_pods
            .extend(unready.take(SAMPLED_PODS).map(|pod| pod.name.clone()));
        let unschedulable = case
            .pods
            .iter()
            .filter(|pod| is_unschedulable_without_request(pod));
        further_reads
            .unschedulable_pods
            .extend(unschedulable.take(SAMPLED_PODS).map(|pod| pod.name.clone()));
        further_reads.lacks_pods |= lacks_pods && case.demand.stage == Life::Active;
        if let Some(unschedulable_pod) = case.pod_inventory(evidence).unschedulable_pod() {
            let nodes = unschedulable_pod.nodes_to_search(evidence.nodes().unwrap_or_default());
            further_reads
                .nodes
                .get_or_insert_default()
                .extend(nodes.iter().map(|node| node.name.clone()));
        }
    }
    further_reads
}

fn queue_leads<'a>(evidence: &Evidence<'a>, kueue_workload: &'a Value) -> Option<QueueReads> {
    let workload = KueueWorkload {
        all: &evidence.all,
        workload: kueue_workload,
        request: None,
        has_all_requests: false,
        as_of: evidence.as_of(),
    };
    let reason = match workload.admission_state() {
        AdmissionState::Admitted | AdmissionState::Finished { .. } => return None,
        AdmissionState::Blocked(blocker) => Some(blocker.reason),
        AdmissionState::Reserved { .. } => None,
    };
    let queues = Queues::of(&evidence.all, kueue_workload)?;
    let checks_in_status = items(&kueue_workload["status"]["admissionChecks"])
        .iter()
        .map(|check| text(&check["name"]));
    let checks_of_queue = queues
        .cluster
        .iter()
        .flat_map(|queue| queue.checks())
        .map(|rule| rule.name);
    let groups = queues.cluster.iter().flat_map(|queue| queue.groups());
    Some(QueueReads {
        namespace: inventory::namespace(kueue_workload)?.into(),
        local_queue: queues.local_name.into(),
        cluster_queue: queues.cluster_name.map(Into::into),
        checks: checks_in_status
            .chain(checks_of_queue)
            .map(Into::into)
            .collect(),
        flavors: groups
            .flat_map(|group| group.flavors())
            .map(|flavor| flavor.name().into())
            .collect(),
        cohort: queues
            .cluster
            .and_then(|queue| queue.cohort())
            .map(Into::into),
        awaits_topology: reason == Some(BlockReason::TopologyPending),
        competes_for_quota: matches!(
            reason,
            Some(
                BlockReason::WaitingForQuota
                    | BlockReason::BehindAnother
                    | BlockReason::AdmissionBlocked
                    | BlockReason::Preempted
            )
        ),
    })
}
