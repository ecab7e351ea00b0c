//! Putting exclusive placement into a request.
//!
//! Each group of pods becomes a pod set, with the label and the rules that its operator will give the real ones.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::core::v1::{PodAffinityTerm, PodTemplate},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use kube::ResourceExt;
use provreq_api::internal::MAX_POD_SETS;

use super::{
    error::PlanError,
    groups::uses_one_group,
    kueue::{Plan, PlannedPodSet},
};
use crate::{
    kinds::{
        Workload,
        exclusive::{Exclusive, Group},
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
    rules: &BTreeMap<&str, &[Exclusive]>,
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
        plan.flaw = Some(PlanError::SeveralDomains(topology.into()));
        return;
    }

    let mut divided = Vec::new();
    for planned in &plan.pod_sets {
        for name in &planned.sources {
            let source = &sources[name.as_str()];
            let rule = source.rules.last();
            for (group, count) in source.shares() {
                let key = key(workload, name, group);
                let mut template = planned.template.clone();
                rename(&mut template, name, &key);
                if let Some(rule) = rule.filter(|rule| rule.are_pods_alone || group.is_some()) {
                    label(&mut template, rule.label, &key);
                    add_rules(&mut template, rule, &key);
                } else if any_rule.labels_all_pods {
                    label(&mut template, any_rule.label, &key);
                }
                let sources = vec![name.clone()];
                divided.push((PlannedPodSet { template, sources }, count));
            }
        }
    }
    if divided.len() > MAX_POD_SETS {
        plan.flaw = Some(PlanError::TooManyExclusiveGroups);
        return;
    }
    let request = divided.iter().fold(
        provreq_api::v1::ProvisioningRequest::builder(""),
        |request, (set, count)| request.pod_set(set.template.name_any(), *count),
    );
    plan.request.spec.pod_sets = request.build().spec.pod_sets;
    plan.pod_sets = divided.into_iter().map(|(set, _)| set).collect();
}

/// One of the workload's pod sets.
struct Source<'a> {
    count: i32,
    rules: &'a [Exclusive],
}

impl<'a> Source<'a> {
    /// The groups under this rule that have some of the pods, with how many.
    fn groups(&self, rule: &'a Exclusive) -> Vec<(&'a Group, i32)> {
        let mut left = self.count;
        let mut groups = Vec::new();
        for group in &rule.groups {
            let pods = group.pods.min(left);
            left -= pods;
            groups.extend((pods > 0).then_some((group, pods)));
        }
        groups.reverse();
        groups
    }

    /// The pods of each pod set that it becomes, by the narrowest rule.
    fn shares(&self) -> Vec<(Option<&'a Group>, i32)> {
        let rule = self.rules.last().filter(|rule| !rule.are_pods_alone);
        let groups = rule.map(|rule| self.groups(rule)).unwrap_or_default();
        let others = self.count - groups.iter().map(|(_, pods)| pods).sum::<i32>();
        let shares = groups.into_iter().map(|(group, pods)| (Some(group), pods));
        shares
            .chain((others > 0).then_some((None, others)))
            .collect()
    }
}

/// A topology, other than that of single nodes, in which the pods need more than one domain.
fn needs_several_domains<'a>(sources: impl Iterator<Item = &'a Source<'a>>) -> Option<&'a str> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for source in sources {
        for rule in source.rules.iter().filter(|rule| rule.topology != HOSTNAME) {
            let names = source
                .groups(rule)
                .into_iter()
                .map(|(group, _)| &group.name);
            let place = (rule.label, rule.topology.as_str());
            groups.entry(place).or_default().extend(names);
        }
    }
    let several = groups.into_iter().find(|(_, names)| names.len() > 1);
    several.map(|((_, topology), _)| topology)
}

/// The value of the rule's label, which no other workload's pods have.
fn key(workload: &Workload, pod_set: &str, group: Option<&Group>) -> String {
    let name = group.map_or(pod_set, |group| &group.name);
    let whole = format!("{:?} {} {name}", workload.namespace, workload.name);
    marks::hash(&whole)
}

fn rename(template: &mut PodTemplate, pod_set: &str, key: &str) {
    let name = template.name_any();
    let suffix = marks::short_hash(&format!("{name} {pod_set} {key}"));
    let kept = name[..name.len().min(KEPT_BYTES)].trim_end_matches('.');
    template.metadata.name = Some(format!("{kept}-{suffix}"));
}

fn label(template: &mut PodTemplate, label: &str, key: &str) {
    let pods = template.template.get_or_insert_default();
    let labels = &mut pods.metadata.get_or_insert_default().labels;
    labels
        .get_or_insert_default()
        .insert(label.into(), key.into());
}

/// The pods go near those with the same key, and away from those with another.
fn add_rules(template: &mut PodTemplate, rule: &Exclusive, key: &str) {
    let is = |operator: &str| LabelSelectorRequirement {
        key: rule.label.into(),
        operator: operator.into(),
        values: (operator != "Exists").then(|| vec![key.into()]),
    };
    let term = |expressions| PodAffinityTerm {
        label_selector: Some(LabelSelector {
            match_expressions: Some(expressions),
            match_labels: None,
        }),
        namespace_selector: rule.is_across_namespaces.then(LabelSelector::default),
        topology_key: rule.topology.clone(),
        ..PodAffinityTerm::default()
    };
    let pods = template.template.get_or_insert_default();
    let pod = pods.spec.get_or_insert_default();
    let affinity = pod.affinity.get_or_insert_default();
    let mut others = vec![is("Exists")];
    if !rule.are_pods_alone {
        others.push(is("NotIn"));
        let near = affinity.pod_affinity.get_or_insert_default();
        let terms = &mut near.required_during_scheduling_ignored_during_execution;
        terms.get_or_insert_default().push(term(vec![is("In")]));
    }
    let apart = affinity.pod_anti_affinity.get_or_insert_default();
    let terms = &mut apart.required_during_scheduling_ignored_during_execution;
    terms.get_or_insert_default().push(term(others));
}
