//! Whether a pod could run on a node. This is not a scheduler: a constraint that we cannot evaluate counts as met.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Taint};
use provreq_api::{
    internal::{Amounts, ONE},
    resources::Resources,
};

use crate::plan::needs::{Labels, Needs};

/// The key prefixes of the taints that a booting node has. The autoscaler counts on such a node, so we ignore them.
const TRANSIENT_TAINTS: [&str; 7] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
];

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// The fields of a Node that a diagnosis reads. The default value is a node of which nothing is known.
#[derive(Debug, Default)]
pub struct NodeInfo {
    pub name: String,
    pub(crate) joined: Option<Timestamp>,
    pub is_ready: bool,
    /// Whether its kubelet has stopped reporting.
    pub(crate) is_unreachable: bool,
    pub(crate) labels: Option<Labels>,
    /// The taints that keep pods off the node.
    taints: Vec<Taint>,
    pub(crate) allocatable: Option<Resources>,
    pub(crate) capacity: Option<Resources>,
}

/// Whether a pod's selector, affinity and tolerations allow a node. Resources are not considered.
#[derive(PartialEq)]
pub(crate) enum Suitability<'a> {
    Suits,
    /// The pod's selector or affinity rules it out.
    Unselected,
    /// The pod does not tolerate the taint with this key.
    Tainted(&'a str),
}

/// How many pods of one shape a node can hold.
pub(crate) struct PodCapacity<'a> {
    pub pods: usize,
    /// The resource that runs out first.
    pub limited_by: &'a str,
}

impl NodeInfo {
    pub fn of(node: Node) -> Self {
        let Node {
            metadata,
            spec,
            status,
        } = node;
        let spec = spec.unwrap_or_default();
        let mut taints = spec.taints.unwrap_or_default();
        if spec.unschedulable == Some(true) {
            taints.push(Taint {
                key: CORDON_TAINT.into(),
                effect: "NoSchedule".into(),
                ..Default::default()
            });
        }
        taints.retain(|taint| {
            taint.effect != "PreferNoSchedule"
                && !TRANSIENT_TAINTS
                    .iter()
                    .any(|start| taint.key.starts_with(start))
        });
        let status = status.unwrap_or_default();
        let allocatable = status
            .allocatable
            .and_then(|amounts| Resources::parse(&amounts).ok());
        let capacity = status
            .capacity
            .and_then(|amounts| Resources::parse(&amounts).ok());
        let mut conditions = status.conditions.iter().flatten();
        let readiness = conditions
            .find(|it| it.type_ == "Ready")
            .map(|it| it.status.as_str());
        Self {
            name: metadata.name.unwrap_or_default(),
            joined: metadata.creation_timestamp.map(|time| time.0),
            is_ready: readiness == Some("True"),
            is_unreachable: readiness == Some("Unknown"),
            labels: Some(metadata.labels.unwrap_or_default()),
            taints,
            allocatable,
            capacity,
        }
    }

    pub(crate) fn suitability(&self, needs: &Needs) -> Suitability<'_> {
        if self
            .labels
            .as_ref()
            .is_some_and(|labels| !needs.selects(labels))
        {
            return Suitability::Unselected;
        }
        match self.taints.iter().find(|taint| !needs.tolerates(taint)) {
            Some(taint) => Suitability::Tainted(&taint.key),
            None => Suitability::Suits,
        }
    }

    pub(crate) fn is_cordoned(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == CORDON_TAINT)
    }

    /// Whether nothing but a cordon keeps such a pod off the empty node.
    pub(crate) fn is_only_cordoned(&self, needs: &Needs) -> bool {
        let mut untolerated = self.taints.iter().filter(|taint| !needs.tolerates(taint));
        self.suitability(needs) == Suitability::Tainted(CORDON_TAINT)
            && untolerated.all(|taint| taint.key == CORDON_TAINT)
            && self
                .pod_capacity(needs, &[])
                .is_some_and(|capacity| capacity.pods > 0)
    }

    /// Returns how many pods with these needs the node can hold beside `others`, or `None` if no limit is known.
    pub(crate) fn pod_capacity<'n>(
        &self,
        needs: &'n Needs,
        others: &[&Needs],
    ) -> Option<PodCapacity<'n>> {
        let mut free = self.allocatable.clone()?;
        for other in others {
            free = free.saturating_sub(&other.resources);
        }
        let by_resource = needs
            .resources
            .nanos()
            .filter(|(_, amount)| *amount > 0)
            .map(|(name, amount)| (free.amount(name).unwrap_or(0) / amount, name));
        let by_max_pods = free
            .amount("pods")
            .map(|pods| (pods / ONE - others.len() as i128, "pods"));
        let (count, limited_by) = by_resource.chain(by_max_pods).min()?;
        Some(PodCapacity {
            pods: count.max(0).try_into().unwrap_or(usize::MAX),
            limited_by,
        })
    }
}
