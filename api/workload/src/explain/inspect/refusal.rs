//! Saying once, and in short, why an autoscaler adds no nodes.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    diagnose::KARPENTER_POOL_LABEL,
    finding::{Cause, Finding, finding},
};

/// How many different refusals, and how many clauses and characters of each, are quoted.
const QUOTED: usize = 2;
const MOST_CLAUSES: usize = 8;
const LONGEST_CLAUSE: usize = 320;
/// Each is looked for in the whole message.
const MOST_POOLS: usize = 256;
const QUOTA_MARK: &str = "exceeded quota: \"CapacityQuota/";

/// From Cluster Autoscaler's messages, the newest first. Each repeats its clauses for every pod, in any order.
///
/// Where they name quotas, those are all that is said.
pub(super) fn of_cluster_autoscaler<'m>(messages: impl Iterator<Item = &'m str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut said = Vec::new();
    for message in messages {
        let start = message
            .find("scale-up: ")
            .map_or(0, |at| at + "scale-up: ".len());
        let clauses = distinct(message[start..].split(','));
        let set: BTreeSet<_> = clauses.iter().copied().collect();
        if said.len() == QUOTED || said.contains(&set) {
            continue;
        }
        said.push(set);
        let words = format!(
            "the autoscaler says \"{}{}\"",
            &message[..start],
            joined(&clauses, ", ")
        );
        let quotas = distinct(
            message
                .split(QUOTA_MARK)
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('"')?.0)),
        );
        if !quotas.is_empty() && findings.is_empty() {
            let description = format!(
                "the CapacityQuota {} stops the scale-up, and {words}",
                joined(&quotas, " and ")
            );
            return vec![finding(
                Cause::CapacityQuota,
                description,
                "raise its limits, or free some of its nodes",
            )];
        }
        let next_step = "unless room has been freed since, add or enlarge a node group that suits the pods, or change what they ask for";
        findings.push(finding(Cause::ScaleUpRefused, words, next_step));
    }
    findings
}

/// From one of Karpenter's messages, which has a clause for each NodePool. `selector` is that of the pods.
pub(super) fn of_karpenter(message: &str, selector: &BTreeMap<String, String>) -> Finding {
    let all = distinct(
        message
            .trim_start_matches("Failed to schedule pod, ")
            .split("; "),
    );
    // A pool that is at its limit is named whether or not the pods could use it. Others' clauses quote what they select.
    let is_selected = |pool: &str| {
        selector.values().any(|value| value == pool)
            || message.contains(&format!("[{pool}] not in"))
    };
    let selects_by_name = selector.contains_key(KARPENTER_POOL_LABEL)
        || all
            .iter()
            .take(MOST_POOLS)
            .filter_map(|clause| pool_of(clause))
            .any(is_selected);
    let is_strangers_limit = |clause: &&str| {
        selects_by_name
            && clause.contains("exceed limits")
            && pool_of(clause).is_some_and(|pool| !is_selected(pool))
    };
    let possible: Vec<_> = all
        .iter()
        .copied()
        .take(MOST_POOLS)
        .filter(|clause| !is_strangers_limit(clause))
        .collect();
    let suited: Vec<_> = possible
        .iter()
        .copied()
        .filter(|clause| !clause.starts_with("incompatible requirements"))
        .collect();
    let clauses = [suited, possible]
        .into_iter()
        .find(|clauses| !clauses.is_empty())
        .unwrap_or(all);
    let next_step =
        "raise the limits of a NodePool that suits the pods, add one, or change what they ask for";
    finding(
        Cause::ScaleUpRefused,
        format!("Karpenter says \"{}\"", joined(&clauses, "; ")),
        next_step,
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
    clauses
        .map(str::trim)
        .filter(|clause| !clause.is_empty() && seen.insert(*clause))
        .collect()
}

fn joined(clauses: &[&str], separator: &str) -> String {
    let cut = |clause: &&str| match clause.floor_char_boundary(LONGEST_CLAUSE) {
        end if end < clause.len() => format!("{}...", &clause[..end]),
        _ => (*clause).to_owned(),
    };
    let more = (clauses.len() > MOST_CLAUSES).then(|| "...".into());
    clauses
        .iter()
        .take(MOST_CLAUSES)
        .map(cut)
        .chain(more)
        .collect::<Vec<_>>()
        .join(separator)
}
