//! From a workload through its queue to the checks and flavors that Kueue would give it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Toleration;
use provreq_api::{kueue::DEFAULT_POD_SET_NAME, manifest::Document};
use serde::Deserialize;

use super::{sources::Checks, subject::Subject};
use crate::{
    diagnose::{
        limit_ranges::LimitRanges,
        quota::{Mismatch, may_be_admitted_in_part, uses},
        views::{ClusterQueue, Queues, makes_requests},
    },
    finding::{Code, Finding},
    inventory::{FLAVOR, Inventory, items, members, text},
    kinds::Placement,
    plan::{Plan, needs::Needs},
};

pub(super) struct Router<'a> {
    documents: &'a [Document],
    all: Inventory<'a>,
    pub checks: Checks<'a>,
}

/// The flavors of each pod set, by its name.
pub(super) type Flavors<'a> = BTreeMap<String, BTreeSet<&'a str>>;

#[derive(Deserialize)]
struct Flavor {
    spec: Option<FlavorSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FlavorSpec {
    node_labels: BTreeMap<String, String>,
    tolerations: Vec<Toleration>,
}

impl<'a> Router<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        Self {
            documents,
            checks: Checks::new(documents),
            all: Inventory::new(documents.iter().map(|document| document.value())),
        }
    }

    /// Those that it was admitted with, or else those of which only one could take it.
    pub fn flavors(&self, subject: &Subject<'a>, warnings: &mut Vec<Finding>) -> Flavors<'a> {
        let object = subject.document.value();
        let assignments = items(&object["status"]["admission"]["podSetAssignments"]);
        let assigned = |it: &'a serde_json::Value| {
            let name = it["name"].as_str().unwrap_or(DEFAULT_POD_SET_NAME);
            (
                name.into(),
                members(&it["flavors"])
                    .map(|(_, flavor)| text(flavor))
                    .collect(),
            )
        };
        let mut flavors: Flavors = assignments.iter().map(assigned).collect();
        if !flavors.is_empty() {
            return flavors;
        }
        let mut doubts = BTreeSet::new();
        if may_be_admitted_in_part(object) {
            doubts
                .insert("Kueue may admit fewer pods at a time, and the plan is for all".to_owned());
        }
        for (set, candidates) in self.candidates(subject) {
            match candidates[..] {
                [only] => _ = flavors.entry(set.into()).or_default().insert(only),
                _ => {
                    doubts.insert(format!(
                        "Kueue chooses among the flavors {}, and the plan lacks that one's selector and tolerations",
                        candidates.join(", ")
                    ));
                }
            }
        }
        warnings.extend(
            doubts.into_iter().map(|doubt| {
                Finding::new(Code::DependsOnAdmission, doubt).at(subject.document, "")
            }),
        );
        flavors
    }

    /// For each pod set and each resource group that it needs, the flavors that Kueue could choose.
    fn candidates<'s>(&self, subject: &'s Subject<'a>) -> Vec<(&'s str, Vec<&'a str>)> {
        let Some(queue) = self.queue(subject) else {
            return Vec::new();
        };
        let is_quota_final =
            queue.cohort().is_none() && !may_be_admitted_in_part(subject.document.value());
        let mut candidates = Vec::new();
        for set in &subject.workload.pod_sets {
            let needs = set
                .template
                .spec
                .as_ref()
                .and_then(Needs::of)
                .unwrap_or_default();
            for group in queue.groups().filter(|group| uses(&needs, *group)) {
                let mut flavors: Vec<_> = group.flavors().collect();
                flavors.retain(|flavor| {
                    let is_too_small = |(resource, each): (&str, i128)| {
                        flavor
                            .nominal(resource)
                            .is_some_and(|quota| quota < each.saturating_mul(set.count.into()))
                    };
                    let lacks_quota = is_quota_final && needs.resources.nanos().any(is_too_small);
                    !lacks_quota && Mismatch::of(&self.all, flavor.name(), &needs).is_none()
                });
                // That none could take it has a warning of its own.
                if flavors.is_empty() {
                    flavors.extend(group.flavors());
                }
                candidates.push((
                    set.name.as_str(),
                    flavors.iter().map(|flavor| flavor.name()).collect(),
                ));
            }
        }
        candidates
    }

    /// Gives its pods what the LimitRanges of its namespace would.
    pub fn add_defaults(&self, subject: &mut Subject) {
        let ranges = LimitRanges::of(&self.all, subject.workload.namespace.as_deref());
        for pod in subject
            .workload
            .pod_sets
            .iter_mut()
            .filter_map(|set| set.template.spec.as_mut())
        {
            ranges.add_defaults(pod);
        }
    }

    /// The name and the config of each check that Kueue would make a request for. `wanted` overrules the queue.
    pub fn checks(
        &self,
        subject: &Subject<'a>,
        flavors: &Flavors,
        wanted: Option<&'a str>,
        warnings: &mut Vec<Finding>,
    ) -> Result<Vec<(&'a str, &'a Document)>, Box<Finding>> {
        let Some(mut names) = self
            .named_checks(subject, flavors, warnings)
            .filter(|_| wanted.is_none())
        else {
            return Ok(vec![self.checks.choose(wanted)?]);
        };
        names.retain(|name| makes_requests(&self.all, name) != Some(false));
        if names.len() > 1 {
            // One that is not in the input may be any controller's.
            for name in names
                .iter()
                .filter(|name| makes_requests(&self.all, name).is_none())
            {
                let message = format!(
                    "the input has no AdmissionCheck {name:?}, which may or may not make a request"
                );
                warnings
                    .push(Finding::new(Code::UnknownReference, message).at(subject.document, ""));
            }
            names.retain(|name| makes_requests(&self.all, name).is_some());
            if names.is_empty() {
                return Ok(vec![self.checks.choose(None)?]);
            }
        }
        names
            .into_iter()
            .map(|name| self.checks.choose(Some(name)))
            .collect()
    }

    /// `None` if neither its status nor its queue is at hand.
    fn named_checks(
        &self,
        subject: &Subject<'a>,
        flavors: &Flavors,
        warnings: &mut Vec<Finding>,
    ) -> Option<Vec<&'a str>> {
        let states = items(&subject.document.value()["status"]["admissionChecks"]);
        // Until it has quota, the status lacks the checks that depend on a flavor.
        let has_quota = subject.document.value()["status"]["admission"].is_object();
        if !states.is_empty() && (has_quota || self.queue(subject).is_none()) {
            return Some(states.iter().map(|state| text(&state["name"])).collect());
        }
        let queue = self.queue(subject)?;
        let is_sure = |flavor: &str| flavors.values().any(|names| names.contains(flavor));
        let candidates = self.candidates(subject);
        let may_be_chosen = |flavor: &str| {
            candidates
                .iter()
                .any(|(_, names)| names.len() > 1 && names.contains(&flavor))
        };
        let mut names = Vec::new();
        for rule in queue.checks() {
            let mut on_flavors = rule.on_flavors.iter().map(text);
            if rule.on_flavors.is_empty() || on_flavors.clone().any(is_sure) {
                names.push(rule.name);
            } else if let Some(flavor) = on_flavors.find(|flavor| may_be_chosen(flavor)) {
                let message = format!(
                    "the check {:?} applies only if Kueue chooses the flavor {flavor:?}",
                    rule.name
                );
                warnings
                    .push(Finding::new(Code::DependsOnAdmission, message).at(subject.document, ""));
                names.push(rule.name);
            }
        }
        Some(names)
    }

    fn queue(&self, subject: &Subject<'a>) -> Option<ClusterQueue<'a>> {
        Queues::of(&self.all, subject.document.value())?.cluster
    }

    /// Kueue does this after merging, so a merged set gets the flavors of its first member.
    pub fn apply(
        &self,
        document: &Document,
        flavors: &Flavors<'a>,
        plan: &mut Plan,
    ) -> Result<Vec<Finding>, Box<Finding>> {
        let assignments = &document.value()["status"]["admission"]["podSetAssignments"];
        let path = if assignments.is_null() {
            ""
        } else {
            "status.admission.podSetAssignments"
        };
        let mut warnings = Vec::new();
        for set in &mut plan.pod_sets {
            let template = set.template.template.get_or_insert_default();
            for &name in flavors.get(&set.sources[0]).into_iter().flatten() {
                let Some(flavor) = self.all.find(FLAVOR, None, name) else {
                    let message = format!(
                        "the ResourceFlavor {name:?} is not among these objects, so the plan lacks its selector and tolerations; add it"
                    );
                    warnings.push(Finding::new(Code::UnknownReference, message).at(document, path));
                    continue;
                };
                let spec = self.documents[flavor.position]
                    .decode::<Flavor>()
                    .map_err(Finding::from)?
                    .spec
                    .unwrap_or_default();
                for (key, selected) in template
                    .spec
                    .iter()
                    .flat_map(|pod| pod.node_selector.iter().flatten())
                {
                    if let Some(value) =
                        spec.node_labels.get(key).filter(|value| *value != selected)
                    {
                        let message = format!(
                            "the flavor {name:?} has {key}={value}, and the pods select {key}={selected}"
                        );
                        return Err(Finding::error(Code::FlavorMismatch, message)
                            .at(document, path)
                            .into());
                    }
                }
                Placement {
                    node_selector: spec.node_labels,
                    tolerations: spec.tolerations,
                }
                .apply_to(template);
            }
        }
        Ok(warnings)
    }
}
