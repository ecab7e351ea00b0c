//! From a workload through its queue to the checks and flavors that Kueue would give it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Toleration;
use provreq_api::{kueue::DEFAULT_POD_SET_NAME, manifest::Document};
use serde::Deserialize;

use super::{sources::Checks, subject::Subject};
use crate::{
    diagnose::{
        kueue_objects::{ClusterQueue, Queues, makes_requests},
        limit_ranges::LimitRanges,
        quota::{FlavorMismatch, may_be_admitted_in_part, uses},
    },
    finding::{Code, Finding},
    inventory::{FLAVOR, Inventory, items, members, text},
    kinds::Placement,
    plan::{Plan, needs::Needs},
};

/// Kueue's queues, flavors and checks, as far as the input has them.
pub(super) struct KueueSetup<'a> {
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

impl<'a> KueueSetup<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        Self {
            documents,
            checks: Checks::new(documents),
            all: Inventory::new(documents.iter().map(|document| document.value())),
        }
    }

    /// The flavors that the workload was admitted with. Before admission, those for which Kueue has no other choice.
    pub fn flavors(&self, subject: &Subject<'a>, warnings: &mut Vec<Finding>) -> Flavors<'a> {
        let object = subject.document.value();
        let mut flavors = Flavors::new();
        for assignment in items(&object["status"]["admission"]["podSetAssignments"]) {
            let set = assignment["name"].as_str().unwrap_or(DEFAULT_POD_SET_NAME);
            let assigned = members(&assignment["flavors"]).map(|(_, flavor)| text(flavor));
            flavors.insert(set.into(), assigned.collect());
        }
        if !flavors.is_empty() {
            return flavors;
        }
        let mut caveats = BTreeSet::new();
        if may_be_admitted_in_part(object) {
            caveats
                .insert("Kueue may admit fewer pods at a time, and the plan is for all".to_owned());
        }
        for (set, candidates) in self.candidates(subject) {
            if let [only] = candidates[..] {
                flavors.entry(set.into()).or_default().insert(only);
            } else {
                caveats.insert(format!(
                    "Kueue chooses among the flavors {}, and the plan lacks that one's selector and tolerations",
                    candidates.join(", ")
                ));
            }
        }
        for message in caveats {
            warnings.push(Finding::new(Code::DependsOnAdmission, message).at(subject.document, ""));
        }
        flavors
    }

    /// For each pod set and each resource group that it needs, the flavors that Kueue could choose.
    fn candidates<'s>(&self, subject: &'s Subject<'a>) -> Vec<(&'s str, Vec<&'a str>)> {
        let Some(queue) = self.queue(subject) else {
            return Vec::new();
        };
        // A workload can fit in less quota than it asks for by borrowing, or by partial admission.
        let is_quota_final =
            queue.cohort().is_none() && !may_be_admitted_in_part(subject.document.value());
        let mut candidates = Vec::new();
        for set in &subject.workload.pod_sets {
            let needs = Needs::of_set(set);
            for group in queue.groups().filter(|group| uses(&needs, *group)) {
                let mut flavors: Vec<_> = group.flavors().collect();
                flavors.retain(|flavor| {
                    let exceeds_quota = needs.resources.nanos().any(|(resource, each)| {
                        let total = each.saturating_mul(set.count.into());
                        flavor.nominal(resource).is_some_and(|quota| quota < total)
                    });
                    let lacks_quota = is_quota_final && exceeds_quota;
                    !lacks_quota && FlavorMismatch::of(&self.all, flavor.name(), &needs).is_none()
                });
                // If no flavor fits, another check warns about that.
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

    /// Gives the workload's pods the defaults of the LimitRanges in its namespace.
    pub fn add_defaults(&self, subject: &mut Subject) {
        let ranges = LimitRanges::of(&self.all, subject.workload.namespace.as_deref());
        for set in &mut subject.workload.pod_sets {
            if let Some(pod) = &mut set.template.spec {
                ranges.add_defaults(pod);
            }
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
        // This comes first, since its warnings apply even if a check is wanted.
        let named = self.named_checks(subject, flavors, warnings);
        if wanted.is_some() {
            return Ok(vec![self.checks.choose(wanted)?]);
        }
        let Some(mut names) = named else {
            return Ok(vec![self.checks.choose(None)?]);
        };
        names.retain(|name| makes_requests(&self.all, name) != Some(false));
        if names.len() > 1 {
            // A check that is not in the input may belong to any controller.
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

    /// The checks that the workload's status or its queue names. `None` if the input has neither.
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
        let is_chosen = |flavor: &str| flavors.values().any(|names| names.contains(flavor));
        let candidates = self.candidates(subject);
        let may_be_chosen = |flavor: &str| {
            candidates
                .iter()
                .any(|(_, names)| names.len() > 1 && names.contains(&flavor))
        };
        let mut names = Vec::new();
        for rule in queue.checks() {
            let mut on_flavors = rule.on_flavors.iter().map(text);
            if rule.on_flavors.is_empty() || on_flavors.clone().any(is_chosen) {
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

    /// Adds the node labels and tolerations of the flavors to the plan's templates.
    ///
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
                let flavor: Flavor = self.documents[flavor.position]
                    .decode()
                    .map_err(Finding::from)?;
                let spec = flavor.spec.unwrap_or_default();
                let selector = template
                    .spec
                    .as_ref()
                    .and_then(|pod| pod.node_selector.as_ref());
                for (key, selected) in selector.into_iter().flatten() {
                    if let Some(value) = spec.node_labels.get(key)
                        && value != selected
                    {
                        let message = format!(
                            "the flavor {name:?} has {key}={value}, and the pods select {key}={selected}"
                        );
                        let error = Finding::error(Code::FlavorMismatch, message);
                        return Err(error.at(document, path).into());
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
