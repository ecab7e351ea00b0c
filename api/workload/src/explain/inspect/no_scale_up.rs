//! Summarizes an autoscaler's Events about why it adds no nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{capacity_quotas, evidence::Evidence, format::short_list};
use crate::{
    diagnose::KARPENTER_POOL_LABEL,
    finding::{Code, Finding, Kubectl, truncate},
    plan::needs::Needs,
};

/// These limit how many different messages are quoted, and how many clauses and bytes of each.
const MAX_QUOTED_MESSAGES: usize = 2;
const MAX_CLAUSES: usize = 8;
const MAX_CLAUSE_BYTES: usize = 320;
/// This limit bounds the work, since each NodePool is searched for in the whole message.
const MAX_NODE_POOLS: usize = 256;
const QUOTA_MARK: &str = "exceeded quota: \"CapacityQuota/";

/// A summary of Cluster Autoscaler's NotTriggerScaleUp Events on one object.
#[derive(Default)]
pub(super) struct NoScaleUp {
    /// The CapacityQuotas that the newest Event names, and that may select the pods' nodes.
    quotas: Vec<String>,
    /// The newest few messages that differ, each cut short.
    messages: Vec<String>,
}

impl NoScaleUp {
    /// Summarizes the object's Events. `pods` is empty if we do not know what its pods need.
    pub fn of(evidence: &Evidence, object: &Value, pods: &[&Needs]) -> Self {
        let mut summary = Self::of_messages(&evidence.events().no_scale_up(object));
        // An Event names the quota of every node group that is at its limit, even one that the pods cannot use.
        summary
            .quotas
            .retain(|name| !capacity_quotas::is_for_other_nodes(evidence, name, pods));
        summary
    }

    /// Summarizes messages, given newest first. A message repeats its clauses for every pod, in any order, so we
    /// compare sets of clauses.
    fn of_messages(messages: &[&str]) -> Self {
        let mut summary = Self::default();
        let mut seen = Vec::new();
        for message in messages {
            let start = message
                .find("scale-up: ")
                .map_or(0, |at| at + "scale-up: ".len());
            let clauses = distinct(message[start..].split(','));
            let set: BTreeSet<_> = clauses.iter().copied().collect();
            // Only the newest message decides which quotas are named.
            if seen.is_empty() {
                let after_marks = message.split(QUOTA_MARK).skip(1);
                let names = after_marks
                    .filter_map(|rest| rest.split_once('"'))
                    .map(|(name, _)| name);
                summary.quotas = distinct(names).into_iter().map(Into::into).collect();
            }
            if seen.len() < MAX_QUOTED_MESSAGES && !seen.contains(&set) {
                seen.push(set);
                summary.messages.push(format!(
                    "{}{}",
                    &message[..start],
                    join_truncated(&clauses, ", ")
                ));
            }
        }
        summary
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn names_a_quota(&self) -> bool {
        !self.quotas.is_empty()
    }

    /// Adds the autoscaler's messages to the finding.
    pub fn quote_in(&self, mut finding: Finding) -> Finding {
        for message in &self.messages {
            finding = finding.quote("the autoscaler", message);
        }
        finding
    }

    /// Returns `None` if there are no such Events.
    pub fn finding(&self) -> Option<Finding> {
        if self.is_empty() {
            return None;
        }
        let finding = if self.names_a_quota() {
            let message = format!(
                "the CapacityQuota {} stops the scale-up",
                short_list(self.quotas.iter())
            );
            let command = Kubectl::new("describe").named("capacityquota", &self.quotas);
            Finding::new(Code::CapacityQuota, message).check(
                "check whether you can raise its limits, or free some of its nodes",
                command,
            )
        } else {
            Finding::new(Code::NoCapacity, "the autoscaler has added no nodes for the pods").advise(
                "unless room has been freed since, check that a node group suits the pods and may grow",
            )
        };
        Some(self.quote_in(finding))
    }
}

/// Makes a finding from a Karpenter message, which has a clause for each NodePool. `selector` is the pods' node
/// selector.
pub(super) fn of_karpenter(message: &str, selector: &BTreeMap<String, String>) -> Finding {
    let all = distinct(
        message
            .trim_start_matches("Failed to schedule pod, ")
            .split("; "),
    );
    // Karpenter names a NodePool that is at its limit even if the pods could not use it. The clauses of the other
    // NodePools quote what the pods select.
    let is_selected = |pool: &str| {
        selector.values().any(|value| value == pool)
            || message.contains(&format!("[{pool}] not in"))
    };
    let selects_by_name = selector.contains_key(KARPENTER_POOL_LABEL)
        || all
            .iter()
            .take(MAX_NODE_POOLS)
            .filter_map(|clause| pool_of(clause))
            .any(is_selected);
    let mut relevant = Vec::new();
    let mut compatible = Vec::new();
    for &clause in all.iter().take(MAX_NODE_POOLS) {
        let is_limit_of_other_pool = selects_by_name
            && clause.contains("exceed limits")
            && pool_of(clause).is_some_and(|pool| !is_selected(pool));
        if is_limit_of_other_pool {
            continue;
        }
        relevant.push(clause);
        if !clause.starts_with("incompatible requirements") {
            compatible.push(clause);
        }
    }
    // We quote the narrowest list that is not empty.
    let clauses = if !compatible.is_empty() {
        compatible
    } else if !relevant.is_empty() {
        relevant
    } else {
        all
    };
    Finding::new(
        Code::NoCapacity,
        "Karpenter has added no nodes for the pods",
    )
    .quote("Karpenter", &join_truncated(&clauses, "; "))
    .check(
        "check that a NodePool suits the pods and is below its limits",
        Kubectl::new("get nodepools"),
    )
}

fn pool_of(clause: &str) -> Option<&str> {
    let (_, rest) = clause
        .split_once("(NodePool=")
        .or_else(|| clause.split_once("karpenter.sh/nodepool In ["))?;
    rest.split([')', ']', ',']).next()
}

fn distinct<'m>(clauses: impl Iterator<Item = &'m str>) -> Vec<&'m str> {
    let mut seen = BTreeSet::new();
    let mut distinct = Vec::new();
    for clause in clauses.map(str::trim) {
        if !clause.is_empty() && seen.insert(clause) {
            distinct.push(clause);
        }
    }
    distinct
}

fn join_truncated(clauses: &[&str], separator: &str) -> String {
    let mut kept = Vec::new();
    for clause in clauses.iter().take(MAX_CLAUSES) {
        kept.push(truncate(clause, MAX_CLAUSE_BYTES));
    }
    if clauses.len() > MAX_CLAUSES {
        kept.push("...".into());
    }
    kept.join(separator)
}
