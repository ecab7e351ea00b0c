//! Quotas that may stop a scale-up. The autoscaler's Events do not always name them.

use kube::ResourceExt;
use provreq_api::{
    internal::{Amounts, ONE},
    quota::{NODES, v1beta1::CapacityQuota},
    resources::Resources,
};
use serde::Deserialize;

use super::evidence::{Evidence, PodSet};
use crate::{
    finding::{Code, Finding},
    inventory::QUOTA,
    plan::needs::Needs,
};

/// Returns a finding for each enforced quota that the pod sets may exceed. Without pod sets, that is every quota.
pub(super) fn possibly_exceeded(evidence: &Evidence, sets: &[PodSet]) -> Vec<Finding> {
    if sets.is_empty() {
        return possibly_selecting(evidence, None);
    }
    let mut findings = Vec::new();
    for quota in evidence.enforced_quotas() {
        let counted: Vec<_> = sets
            .iter()
            .filter(|set| may_count(quota, set.needs))
            .collect();
        let Some(left) = left_of(quota) else { continue };
        let may_run_out = left.nanos().any(|(resource, left)| {
            max_usage(evidence, &counted, resource).is_none_or(|usage| usage > left)
        });
        if may_run_out {
            findings.push(may_be_in_the_way(quota, &left));
        }
    }
    findings
}

/// Returns a finding for each enforced quota that may select the pod's nodes. Without a pod, that is every quota.
pub(super) fn possibly_selecting(evidence: &Evidence, pod: Option<&Needs>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for quota in evidence.enforced_quotas() {
        if pod.is_none_or(|pod| may_count(quota, pod))
            && let Some(left) = left_of(quota)
        {
            findings.push(may_be_in_the_way(quota, &left));
        }
    }
    findings
}

fn left_of(quota: &CapacityQuota) -> Option<Resources> {
    match quota.remaining() {
        Ok(Some(left)) => Some(left),
        // The autoscaler has not reported any usage, so we go by the limits.
        _ => Resources::parse(&quota.spec.limits.resources).ok(),
    }
}

fn may_be_in_the_way(quota: &CapacityQuota, left: &Resources) -> Finding {
    let description = format!(
        "CapacityQuota {:?} may be in the way: it has {left} left",
        quota.name_any()
    );
    Finding::new(Code::CapacityQuota, description)
        .advise("check whether its limits leave room for these nodes")
}

/// Whether the quota is known to select none of the nodes that these pods can use.
pub(super) fn is_for_other_nodes(evidence: &Evidence, name: &str, pods: &[&Needs]) -> bool {
    let Some(entry) = evidence.all.find(QUOTA, None, name) else {
        return false;
    };
    let Ok(quota) = CapacityQuota::deserialize(entry.object) else {
        return false;
    };
    !pods.is_empty() && !pods.iter().any(|pod| may_count(&quota, pod))
}

/// Whether the quota may select the pod's nodes. We can rule that out only by labels that both selectors name.
fn may_count(quota: &CapacityQuota, pod: &Needs) -> bool {
    let labels = &pod.node_selector;
    let mut narrowed = quota.clone();
    if let Some(selector) = &mut narrowed.spec.selector {
        selector
            .match_labels
            .get_or_insert_default()
            .retain(|key, _| labels.contains_key(key));
        selector
            .match_expressions
            .get_or_insert_default()
            .retain(|test| labels.contains_key(&test.key));
    }
    narrowed.matches(labels).unwrap_or(false)
}

/// Returns how much one pod may add to a quota's usage: a whole node, as large as the largest that it selects.
/// Returns `None` if no such node is known.
fn per_pod(evidence: &Evidence, set: &PodSet, resource: &str) -> Option<i128> {
    let requested = set.needs.resources.amount(resource).unwrap_or(0);
    if resource == NODES {
        return Some(ONE);
    }
    if resource.contains('/') && requested == 0 {
        return Some(0);
    }
    let nodes = evidence.node_index()?.of(set.needs);
    let largest = *nodes.largest.get(resource)?;
    Some(requested.max(largest))
}

/// Returns the most that the pod sets may add to a quota's usage, or `None` if that is not known.
fn max_usage(evidence: &Evidence, sets: &[&PodSet], resource: &str) -> Option<i128> {
    let mut total = 0_i128;
    for set in sets {
        let each = per_pod(evidence, set, resource)?;
        total = total.saturating_add(each.saturating_mul(set.count));
    }
    Some(total)
}
