//! An upper bound on how many pods the nodes could hold, were they empty.

use std::collections::BTreeMap;

use provreq_api::{
    classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    internal::{Amounts, format_quantity},
    resources::Resources,
};

use super::{
    evidence::PodSet,
    node_index::{NodeIndex, SameSize},
};
use crate::{
    finding::{Code, Finding},
    plan::needs::Needs,
};

pub(super) fn too_few_nodes(node_index: &NodeIndex, set: &PodSet) -> Option<Finding> {
    let matching = node_index.of(set.needs);
    let mut total = 0_i128;
    let mut limits = BTreeMap::<_, usize>::new();
    for SameSize { sample, nodes } in &matching.sizes {
        let capacity = node_index.nodes[*sample].pod_capacity(set.needs, &[])?;
        total = total.saturating_add((capacity.pods as i128).saturating_mul(*nodes as i128));
        *limits.entry(capacity.limited_by).or_default() += nodes;
        if total >= set.count {
            return None;
        }
    }

    let mut causes = Vec::new();
    if let Some((limit, _)) = limits.into_iter().max_by_key(|(_, nodes)| *nodes) {
        let mut cause = format!("those that suit it would hold {total}, limited by {limit}");
        if let Some(amount) = set.needs.resources.amount(limit) {
            cause += &format!(", of which a pod needs {}", format_quantity(amount));
        }
        causes.push(cause);
    }
    for (key, nodes) in &matching.tainted {
        causes.push(format!("the taint {key} rules out {nodes} of them"));
    }
    if matching.unselected > 0 {
        causes.push(format!(
            "{} rules out {} of them",
            selection(set.needs),
            matching.unselected
        ));
    }
    if node_index.nodes.is_empty() {
        causes.push("there are none".into());
    }
    let message = format!(
        "even empty, the nodes could not hold {} pod(s) of {:?}",
        set.count, set.template
    );
    let advice = format!(
        "check whether you can add nodes, ask for less, or use {BEST_EFFORT_ATOMIC_SCALE_UP:?}"
    );
    Some(
        Finding::new(Code::TooFewNodes, message)
            .details(causes)
            .advise(advice),
    )
}

pub(super) fn pod_needs(set: &PodSet) -> String {
    let Needs {
        resources,
        node_selector,
        affinity,
        ..
    } = set.needs;
    let mut line = format!("one pod of {:?} needs ", set.template);
    if *resources == Resources::default() {
        line += "no resources";
    } else {
        line += &resources.to_string();
    }
    if !node_selector.is_empty() || affinity.is_some() {
        line += &format!(", on a node that meets {}", selection(set.needs));
    }
    line
}

fn selection(needs: &Needs) -> String {
    let labels: Vec<_> = needs
        .node_selector
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    match (labels.is_empty(), needs.affinity.is_some()) {
        (true, _) => "its node affinity".into(),
        (false, false) => format!("its selector {}", labels.join(",")),
        (false, true) => format!("its selector {} with its node affinity", labels.join(",")),
    }
}
