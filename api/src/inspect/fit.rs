//! An upper bound on how many pods the nodes could hold. It is no scheduler: what it cannot judge counts as fitting.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, PodSpec, Taint};
use serde::Deserialize;
use serde_json::Value;

use super::evidence::PodSet;
use crate::{
    classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    explain::{Cause, Finding, finding},
    resources::{ONE, Resources, spell},
    scheduling::{affinity_allows, tolerates},
};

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

/// An empty node.
pub(super) struct Room {
    /// `None` if the node cannot be decoded.
    labels: Option<BTreeMap<String, String>>,
    /// Those that keep pods off.
    taints: Vec<Taint>,
    pub allocatable: Option<Resources>,
    pub capacity: Option<Resources>,
}

impl Room {
    pub fn of(node: &Value) -> Self {
        let Ok(Node { metadata, spec, status }) = Node::deserialize(node) else {
            return Self { labels: None, taints: Vec::new(), allocatable: None, capacity: None };
        };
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
                && !PASSING_TAINTS.iter().any(|start| taint.key.starts_with(start))
        });
        let status = status.unwrap_or_default();
        let [allocatable, capacity] =
            [status.allocatable, status.capacity].map(|amounts| Resources::parse(&amounts?).ok());
        Self { labels: Some(metadata.labels.unwrap_or_default()), taints, allocatable, capacity }
    }

    pub fn is_selected_by(&self, pod: &PodSpec) -> bool {
        self.labels.as_ref().is_none_or(|labels| {
            let has = |(key, value)| labels.get(key) == Some(value);
            pod.node_selector.iter().flatten().all(has) && affinity_allows(pod, labels)
        })
    }

    /// How many pods it holds, and the resource that runs out first. `None` if nothing is known to.
    fn holds<'r>(&self, each: &'r Resources) -> Option<(i128, &'r str)> {
        let room = self.allocatable.as_ref()?;
        let requested = each.nanos().filter(|(_, amount)| *amount > 0);
        let counts = requested.map(|(name, amount)| (room.amount(name).unwrap_or(0).max(0) / amount, name));
        counts.chain(room.amount("pods").map(|pods| (pods / ONE, "pods"))).min()
    }
}

pub(super) fn too_few_nodes(nodes: &[Room], set: &PodSet) -> Option<Finding> {
    let mut held = 0_i128;
    let mut usable = 0;
    let mut limits = BTreeMap::<_, usize>::new();
    let mut taints = BTreeMap::<_, usize>::new();
    for node in nodes.iter().filter(|node| node.is_selected_by(set.pod)) {
        if let Some(taint) = node.taints.iter().find(|taint| !tolerates(set.pod, taint)) {
            *taints.entry(taint.key.as_str()).or_default() += 1;
            continue;
        }
        let (count, limit) = node.holds(set.each)?;
        held = held.saturating_add(count);
        usable += 1;
        *limits.entry(limit).or_default() += 1;
        if held >= set.count {
            return None;
        }
    }

    let mut causes = Vec::new();
    if let Some((limit, _)) = limits.into_iter().max_by_key(|(_, nodes)| *nodes) {
        let need = set.each.amount(limit).map(|amount| format!(", of which a pod needs {}", spell(amount)));
        causes.push(format!(
            "those that suit it would hold {held}, limited by {limit}{}",
            need.unwrap_or_default()
        ));
    }
    causes.extend(taints.iter().map(|(key, nodes)| format!("the taint {key} rules out {nodes} of them")));
    let unselected = nodes.len() - usable - taints.values().sum::<usize>();
    if unselected > 0 {
        causes.push(format!("{} rules out {unselected} of them", selection(set.pod)));
    }
    if nodes.is_empty() {
        causes.push("there are none".into());
    }
    Some(finding(
        Cause::TooFewNodes,
        format!(
            "even empty, the nodes could not hold {} pod(s) of {:?}: {}",
            set.count,
            set.template,
            causes.join(", and ")
        ),
        format!("add nodes, change what the pods ask for, or use {BEST_EFFORT_ATOMIC_SCALE_UP:?}"),
    ))
}

pub(super) fn pod_needs(set: &PodSet) -> Finding {
    let each = if *set.each == Resources::default() { "no resources".into() } else { set.each.to_string() };
    let has_selection = set.pod.node_selector.is_some() || has_node_affinity(set.pod);
    let place =
        if has_selection { format!(", on a node that meets {}", selection(set.pod)) } else { String::new() };
    finding(
        Cause::PodNeeds,
        format!("one pod of {:?} needs {each}{place}", set.template),
        "compare that with what is free; other requests' bookings count as taken",
    )
}

fn has_node_affinity(pod: &PodSpec) -> bool {
    let affinity = pod.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
    affinity.is_some_and(|it| it.required_during_scheduling_ignored_during_execution.is_some())
}

fn selection(pod: &PodSpec) -> String {
    let labels: Vec<_> =
        pod.node_selector.iter().flatten().map(|(key, value)| format!("{key}={value}")).collect();
    match (labels.is_empty(), has_node_affinity(pod)) {
        (true, _) => "its node affinity".into(),
        (false, false) => format!("its selector {}", labels.join(",")),
        (false, true) => format!("its selector {} with its node affinity", labels.join(",")),
    }
}
