//! What a pod asks of a node. This is no scheduler: what it cannot judge counts as fitting.

use std::{cmp::Ordering, collections::BTreeMap};

use k8s_openapi::api::core::v1::{
    NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration,
};
use kube::core::{Expression, SelectorExt};
use provreq_api::{internal::Amounts, resources::Resources};

use crate::kinds::PodSet;

/// Node labels whose values many node groups share.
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

    /// What each pod of the set needs. A missing or malformed spec needs nothing.
    pub fn of_set(set: &PodSet) -> Self {
        let pod = set.template.spec.as_ref();
        pod.and_then(Self::of).unwrap_or_default()
    }

    /// Whether these pods can use every node that the other's pods can, if the node has room.
    pub fn may_go_wherever(&self, other: &Self) -> bool {
        let is_affinity_implied = self.affinity.is_none() || self.affinity == other.affinity;
        let tolerates_as_much = other
            .tolerations
            .iter()
            .all(|toleration| self.tolerations.contains(toleration));
        let needs_no_other_device = self
            .resources
            .devices()
            .all(|(name, _)| other.resources.amount(name).unwrap_or(0) > 0);
        self.node_selector_matches(&other.node_selector)
            && is_affinity_implied
            && tolerates_as_much
            && needs_no_other_device
    }

    /// Whether the pod selects nodes by a label other than the [`BROAD_LABELS`], which likely names a node group.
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

    /// Whether a node with these labels matches the node selector and the affinity. `matchFields` is assumed to match.
    pub fn selects(&self, labels: &Labels) -> bool {
        if !self.node_selector_matches(labels) {
            return false;
        }
        let Some(affinity) = &self.affinity else {
            return true;
        };
        let terms = &affinity.node_selector_terms;
        terms.iter().any(|term| term_matches(term, labels))
    }

    fn node_selector_matches(&self, labels: &Labels) -> bool {
        self.node_selector
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
    }

    /// A toleration that compares numbers is assumed to match the taint's value.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations
            .iter()
            .any(|toleration| toleration_matches(toleration, taint))
    }
}

fn toleration_matches(toleration: &Toleration, taint: &Taint) -> bool {
    let key = toleration.key.as_deref().unwrap_or_default();
    let effect = toleration.effect.as_deref().unwrap_or_default();
    let value = toleration.value.as_deref().unwrap_or_default();
    let value_matches = match toleration.operator.as_deref() {
        None | Some("" | "Equal") => value == taint.value.as_deref().unwrap_or_default(),
        Some(_) => true,
    };
    // An empty key or effect matches any.
    (key.is_empty() || key == taint.key)
        && (effect.is_empty() || effect == taint.effect)
        && value_matches
}

fn term_matches(term: &NodeSelectorTerm, labels: &Labels) -> bool {
    let mut requirements = term.match_expressions.iter().flatten();
    requirements.all(|requirement| requirement_matches(requirement, labels))
}

/// `None` unless both are integers.
fn compare_integers(label: Option<&String>, bound: Option<&String>) -> Option<Ordering> {
    let label: i64 = label?.parse().ok()?;
    let bound: i64 = bound?.parse().ok()?;
    Some(label.cmp(&bound))
}

fn requirement_matches(requirement: &NodeSelectorRequirement, labels: &Labels) -> bool {
    let NodeSelectorRequirement {
        key,
        operator,
        values,
    } = requirement.clone();
    let values = values.unwrap_or_default();
    let ordering = compare_integers(labels.get(&key), values.first());
    let expression = match operator.as_str() {
        // Only node selectors have these two.
        "Gt" => return ordering == Some(Ordering::Greater),
        "Lt" => return ordering == Some(Ordering::Less),
        "In" => Expression::In(key, values.into_iter().collect()),
        "NotIn" => Expression::NotIn(key, values.into_iter().collect()),
        "DoesNotExist" => Expression::DoesNotExist(key),
        _ => Expression::Exists(key),
    };
    expression.matches(labels)
}
