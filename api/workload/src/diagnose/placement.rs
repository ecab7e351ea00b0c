//! Whether a pod could use a node. This is no scheduler: what it cannot judge counts as fitting.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Taint};
use provreq_api::{
    internal::{Amounts, ONE},
    resources::Resources,
};

use crate::plan::needs::{Labels, Needs};

/// The starts of the keys of taints that a booting node has. The autoscaler counts on such a node.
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

/// A node. The default is one of which nothing is known.
#[derive(Debug, Default)]
pub struct Room {
    pub name: String,
    pub(crate) joined: Option<Timestamp>,
    pub is_ready: bool,
    /// Whether its kubelet has stopped reporting.
    pub(crate) is_unreachable: bool,
    pub(crate) labels: Option<Labels>,
    /// Those that keep pods off.
    taints: Vec<Taint>,
    pub(crate) allocatable: Option<Resources>,
    pub(crate) capacity: Option<Resources>,
}

/// Whether a pod may go to a node, given room.
#[derive(PartialEq)]
pub(crate) enum Suitability<'a> {
    Suits,
    /// The pod's selector or affinity rules it out.
    Unselected,
    /// The pod does not tolerate the taint with this key.
    Tainted(&'a str),
}

impl Room {
    pub fn of(
        Node {
            metadata,
            spec,
            status,
        }: Node,
    ) -> Self {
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
        let [allocatable, capacity] =
            [status.allocatable, status.capacity].map(|amounts| Resources::parse(&amounts?).ok());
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
                .is_some_and(|(count, _)| count > 0)
    }

    /// How many such pods it holds beside `others`, and the resource that runs out first. `None` if nothing
    /// is known to.
    pub(crate) fn pod_capacity<'n>(
        &self,
        needs: &'n Needs,
        others: &[&Needs],
    ) -> Option<(usize, &'n str)> {
        let left = others
            .iter()
            .fold(self.allocatable.clone()?, |left, other| {
                left.less(&other.resources)
            });
        let requested = needs.resources.nanos().filter(|(_, amount)| *amount > 0);
        let counts =
            requested.map(|(name, amount)| (left.amount(name).unwrap_or(0) / amount, name));
        let places = left
            .amount("pods")
            .map(|pods| (pods / ONE - others.len() as i128, "pods"));
        let (count, limit) = counts.chain(places).min()?;
        Some((count.max(0).try_into().unwrap_or(usize::MAX), limit))
    }
}
