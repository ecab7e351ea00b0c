//! What a pod asks of a node. This is no scheduler: what it cannot judge counts as fitting.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, PodSpec, Taint, Toleration,
};
use kube::core::{Expression, SelectorExt};
use provreq_api::{internal::Amounts, resources::Resources};

const BROAD_LABELS: [&str; 4] = [
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

pub(crate) type Labels = BTreeMap<String, String>;

/// What a pod asks of a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Needs {
    pub resources: Resources,
    pub node_selector: Labels,
    pub affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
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

    /// Whether every node that the other's pods may use suits these too, given room.
    pub fn may_go_wherever(&self, other: &Self) -> bool {
        let has_device = |(name, _)| {
            other
                .resources
                .amount(name)
                .is_some_and(|amount| amount > 0)
        };
        self.node_selector
            .iter()
            .all(|(key, value)| other.node_selector.get(key) == Some(value))
            && (self.affinity.is_none() || self.affinity == other.affinity)
            && other
                .tolerations
                .iter()
                .all(|toleration| self.tolerations.contains(toleration))
            && self.resources.devices().all(has_device)
    }

    /// Whether it chooses its nodes by a label that is not shared by many groups, as a zone is.
    pub fn selects_a_group(&self) -> bool {
        let terms = self
            .affinity
            .iter()
            .flat_map(|affinity| &affinity.node_selector_terms);
        let expressions = terms.flat_map(|term| term.match_expressions.iter().flatten());
        let mut keys = self
            .node_selector
            .keys()
            .chain(expressions.map(|expression| &expression.key));
        keys.any(|key| !BROAD_LABELS.contains(&key.as_str()))
    }

    /// Field matches are taken to hold.
    pub fn selects(&self, labels: &Labels) -> bool {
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
    let NodeSelectorRequirement {
        key,
        operator,
        values,
    } = requirement.clone();
    let values = values.unwrap_or_default();
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(labels.get(&key)).zip(number(values.first()));
    let expression = match operator.as_str() {
        // Only node selectors have these two.
        "Gt" => return numbers.is_some_and(|(label, bound)| label > bound),
        "Lt" => return numbers.is_some_and(|(label, bound)| label < bound),
        "In" => Expression::In(key, values.into_iter().collect()),
        "NotIn" => Expression::NotIn(key, values.into_iter().collect()),
        "DoesNotExist" => Expression::DoesNotExist(key),
        _ => Expression::Exists(key),
    };
    expression.matches(labels)
}
