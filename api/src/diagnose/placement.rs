//! Whether a pod could use a node. This is no scheduler: what it cannot judge counts as fitting.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Node, NodeSelector, NodeSelectorRequirement, PodSpec, Taint, Toleration,
};

use crate::resources::{ONE, Resources};

/// The starts of the keys of taints that a booting node has. The autoscaler counts on such a node.
const PASSING_TAINTS: [&str; 7] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
];

type Labels = BTreeMap<String, String>;

/// What a pod asks of a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Needs {
    pub resources: Resources,
    pub node_selector: Labels,
    pub affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
}

/// A node. The default is one of which nothing is known.
#[derive(Debug, Default)]
pub struct Room {
    pub name: String,
    pub(crate) joined: Option<Timestamp>,
    pub(crate) is_ready: bool,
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

impl Needs {
    /// `None` if a quantity is malformed.
    pub fn of(pod: &PodSpec) -> Option<Self> {
        let affinity = pod
            .affinity
            .as_ref()
            .and_then(|affinity| affinity.node_affinity.as_ref());
        Some(Self {
            resources: Resources::of_pod(pod).ok()?,
            node_selector: pod.node_selector.clone().unwrap_or_default(),
            affinity: affinity.and_then(|it| {
                it.required_during_scheduling_ignored_during_execution
                    .clone()
            }),
            tolerations: pod.tolerations.clone().unwrap_or_default(),
        })
    }

    /// Whether both choose their nodes alike, however much they need of them.
    pub fn has_same_nodes_as(&self, other: &Self) -> bool {
        let (own, others) = (self.resources.devices(), other.resources.devices());
        (&self.node_selector, &self.affinity, &self.tolerations)
            == (&other.node_selector, &other.affinity, &other.tolerations)
            && own.map(|(name, _)| name).eq(others.map(|(name, _)| name))
    }

    /// Field matches are taken to hold.
    fn selects(&self, labels: &Labels) -> bool {
        let allows = |affinity: &NodeSelector| {
            let mut terms = affinity.node_selector_terms.iter();
            terms.any(|term| {
                term.match_expressions
                    .iter()
                    .flatten()
                    .all(|wanted| holds(wanted, labels))
            })
        };
        self.node_selector
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self.affinity.as_ref().is_none_or(allows)
    }

    /// A toleration that compares numbers is taken to hold.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        fn text(text: &Option<String>) -> &str {
            text.as_deref().unwrap_or_default()
        }
        self.tolerations.iter().any(|toleration| {
            let [key, effect, operator] =
                [&toleration.key, &toleration.effect, &toleration.operator].map(text);
            let needs_value = operator.is_empty() || operator == "Equal";
            (key.is_empty() || key == taint.key)
                && (effect.is_empty() || effect == taint.effect)
                && (!needs_value || text(&toleration.value) == text(&taint.value))
        })
    }
}

fn holds(requirement: &NodeSelectorRequirement, labels: &Labels) -> bool {
    let label = labels.get(&requirement.key);
    let values = requirement.values.as_deref().unwrap_or_default();
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(label).zip(number(values.first()));
    match requirement.operator.as_str() {
        "In" => label.is_some_and(|label| values.contains(label)),
        "NotIn" => label.is_none_or(|label| !values.contains(label)),
        "DoesNotExist" => label.is_none(),
        "Gt" => numbers.is_some_and(|(label, bound)| label > bound),
        "Lt" => numbers.is_some_and(|(label, bound)| label < bound),
        _ => label.is_some(),
    }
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
                key: "node.kubernetes.io/unschedulable".into(),
                effect: "NoSchedule".into(),
                ..Default::default()
            });
        }
        taints.retain(|taint| {
            taint.effect != "PreferNoSchedule"
                && !PASSING_TAINTS
                    .iter()
                    .any(|start| taint.key.starts_with(start))
        });
        let status = status.unwrap_or_default();
        let [allocatable, capacity] =
            [status.allocatable, status.capacity].map(|amounts| Resources::parse(&amounts?).ok());
        Self {
            name: metadata.name.unwrap_or_default(),
            joined: metadata.creation_timestamp.map(|time| time.0),
            is_ready: status
                .conditions
                .iter()
                .flatten()
                .any(|it| it.type_ == "Ready" && it.status == "True"),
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

    /// How many such pods it holds beside `others`, and the resource that runs out first. `None` if nothing
    /// is known to.
    pub(crate) fn holds<'n>(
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
