//! Putting exclusive placement into a request.
//!
//! Each group of pods becomes a pod set, with the label and the rules that its operator will give the real ones.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::{PodAffinityTerm, PodTemplate},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use kube::ResourceExt;
use provreq_api::{internal::MAX_POD_SETS, v1};

use super::{
    error::PlanError,
    groups::uses_one_group,
    kueue::{Plan, PlannedPodSet},
};
use crate::{
    kinds::{
        Workload,
        exclusive::{ExclusiveGroup, ExclusivePlacement},
    },
    marks,
};

/// The one topology in which a node group has as many domains as are needed.
const HOSTNAME: &str = "kubernetes.io/hostname";
/// How much of a template's name is kept before its group's key.
const KEPT_BYTES: usize = 240;

/// Splits the plan's pod sets by group, and adds the affinity rules.
///
/// `rules` has the rules of each pod set by its name, and `workload` has the counts that were planned for.
/// If a request cannot express the rules, the plan stays as it is and gets a flaw.
pub(super) fn add_to_plan(
    plan: &mut Plan,
    rules: &BTreeMap<&str, &[ExclusivePlacement]>,
    workload: &Workload,
) {
    let Some(any_rule) = rules.values().find_map(|of_set| of_set.last()) else {
        return;
    };
    let mut sources = BTreeMap::new();
    for set in &workload.pod_sets {
        if plan.skipped.contains(&set.name) {
            continue;
        }
        let name = set.name.as_str();
        let source = Source {
            count: set.count,
            rules: rules.get(name).copied().unwrap_or_default(),
        };
        sources.insert(name, source);
    }
    if uses_one_group(&plan.request.spec.provisioning_class_name)
        && let Some(topology) = needs_several_domains(sources.values())
    {
        plan.plan_error = Some(PlanError::SeveralDomains(topology.into()));
        return;
    }

    let mut pod_sets = Vec::new();
    let mut requested = Vec::new();
    for planned in &plan.pod_sets {
        for name in &planned.sources {
            let source = &sources[name.as_str()];
            for Share { group, pods } in source.shares() {
                let key = group_key(workload, name, group);
                let mut template = planned.template.clone();
                rename(&mut template, name, &key);
                if let Some(rule) = source.rules.last()
                    && (rule.are_pods_alone || group.is_some())
                {
                    add_label(&mut template, rule.label, &key);
                    add_affinity(&mut template, rule, &key);
                } else if any_rule.labels_all_pods {
                    add_label(&mut template, any_rule.label, &key);
                }
                requested.push(v1::PodSet {
                    pod_template_ref: v1::Reference {
                        name: template.name_any(),
                    },
                    count: pods,
                });
                pod_sets.push(PlannedPodSet {
                    template,
                    sources: vec![name.clone()],
                });
            }
        }
    }
    if pod_sets.len() > MAX_POD_SETS {
        plan.plan_error = Some(PlanError::TooManyExclusiveGroups);
        return;
    }
    plan.request.spec.pod_sets = requested;
    plan.pod_sets = pod_sets;
}

/// One of the workload's pod sets.
struct Source<'a> {
    count: i32,
    rules: &'a [ExclusivePlacement],
}

/// Some of the pods of a [`Source`].
struct Share<'a> {
    /// `None` for pods that are in no group, or are each a group by itself.
    group: Option<&'a ExclusiveGroup>,
    pods: i32,
}

impl<'a> Source<'a> {
    /// Deals the pods out to the rule's groups, starting with the last. The result is in the workload's order.
    fn shares_under(&self, rule: &'a ExclusivePlacement) -> Vec<Share<'a>> {
        let mut left = self.count;
        let mut shares = Vec::new();
        for group in &rule.groups {
            let pods = group.pods.min(left);
            left -= pods;
            if pods > 0 {
                shares.push(Share {
                    group: Some(group),
                    pods,
                });
            }
        }
        shares.reverse();
        shares
    }

    /// Splits the pods by the narrowest rule. Each share becomes a pod set of the request.
    fn shares(&self) -> Vec<Share<'a>> {
        let mut shares = match self.rules.last() {
            Some(rule) if !rule.are_pods_alone => self.shares_under(rule),
            _ => Vec::new(),
        };
        let in_groups: i32 = shares.iter().map(|share| share.pods).sum();
        let pods = self.count - in_groups;
        if pods > 0 {
            shares.push(Share { group: None, pods });
        }
        shares
    }
}

/// A topology, other than that of single nodes, in which the pods need more than one domain.
fn needs_several_domains<'a>(sources: impl Iterator<Item = &'a Source<'a>>) -> Option<&'a str> {
    let mut groups_by_rule = BTreeMap::<_, BTreeSet<_>>::new();
    for source in sources {
        for rule in source.rules.iter().filter(|rule| rule.topology != HOSTNAME) {
            let key = (rule.label, rule.topology.as_str());
            let names = groups_by_rule.entry(key).or_default();
            for share in source.shares_under(rule) {
                names.extend(share.group.map(|group| &group.name));
            }
        }
    }
    for ((_, topology), names) in groups_by_rule {
        if names.len() > 1 {
            return Some(topology);
        }
    }
    None
}

/// The value of the rule's label, which no other workload's pods have.
fn group_key(workload: &Workload, pod_set: &str, group: Option<&ExclusiveGroup>) -> String {
    let name = group.map_or(pod_set, |group| &group.name);
    marks::hash(&format!(
        "{:?} {} {name}",
        workload.namespace, workload.name
    ))
}

fn rename(template: &mut PodTemplate, pod_set: &str, key: &str) {
    let name = template.name_any();
    let suffix = marks::short_hash(&format!("{name} {pod_set} {key}"));
    let kept = name[..name.len().min(KEPT_BYTES)].trim_end_matches('.');
    template.metadata.name = Some(format!("{kept}-{suffix}"));
}

fn add_label(template: &mut PodTemplate, label: &str, key: &str) {
    let pods = template.template.get_or_insert_default();
    let labels = &mut pods.metadata.get_or_insert_default().labels;
    labels
        .get_or_insert_default()
        .insert(label.into(), key.into());
}

/// Adds an affinity to pods with the same key, and an anti-affinity to pods with another.
fn add_affinity(template: &mut PodTemplate, rule: &ExclusivePlacement, key: &str) {
    let pods = template.template.get_or_insert_default();
    let pod = pods.spec.get_or_insert_default();
    let affinity = pod.affinity.get_or_insert_default();

    let mut other_pods = vec![requirement(rule, "Exists", None)];
    // Pods that are each a group by itself share one key, so they have to avoid that key too.
    if !rule.are_pods_alone {
        other_pods.push(requirement(rule, "NotIn", Some(key)));
        let same_group = vec![requirement(rule, "In", Some(key))];
        let near = affinity.pod_affinity.get_or_insert_default();
        let terms = &mut near.required_during_scheduling_ignored_during_execution;
        terms
            .get_or_insert_default()
            .push(affinity_term(rule, same_group));
    }
    let apart = affinity.pod_anti_affinity.get_or_insert_default();
    let terms = &mut apart.required_during_scheduling_ignored_during_execution;
    terms
        .get_or_insert_default()
        .push(affinity_term(rule, other_pods));
}

fn requirement(
    rule: &ExclusivePlacement,
    operator: &str,
    value: Option<&str>,
) -> LabelSelectorRequirement {
    LabelSelectorRequirement {
        key: rule.label.into(),
        operator: operator.into(),
        values: value.map(|value| vec![value.into()]),
    }
}

fn affinity_term(
    rule: &ExclusivePlacement,
    expressions: Vec<LabelSelectorRequirement>,
) -> PodAffinityTerm {
    PodAffinityTerm {
        label_selector: Some(LabelSelector {
            match_expressions: Some(expressions),
            match_labels: None,
        }),
        // An empty selector matches all namespaces, and an absent one only the pod's own.
        namespace_selector: rule.is_across_namespaces.then(LabelSelector::default),
        topology_key: rule.topology.clone(),
        ..PodAffinityTerm::default()
    }
}
