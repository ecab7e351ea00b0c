//! From a workload through its queue to the checks and flavors that Kueue would give it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{PodSpec, Toleration};
use provreq_api::{kueue::DEFAULT_POD_SET_NAME, manifest::Document, resources::Resources};
use serde::Deserialize;

use super::{Diagnostic, sources, subject::Subject};
use crate::{
    diagnose::{
        quota::may_be_admitted_in_part,
        views::{ClusterQueue, Queues, makes_requests},
    },
    inventory::{FLAVOR, Inventory, items, members, text},
    kinds::{Placement, PodSet},
    plan::Plan,
};

pub(super) struct Router<'a> {
    documents: &'a [Document],
    all: Inventory<'a>,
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
            all: Inventory::new(documents.iter().map(|document| document.value())),
        }
    }

    /// Those that it was admitted with, or else those of which its queue has only one.
    pub fn flavors(&self, subject: &Subject<'a>, warnings: &mut Vec<Diagnostic>) -> Flavors<'a> {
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
        for (queue, set) in self.queue(subject).into_iter().flat_map(|queue| {
            subject
                .workload
                .pod_sets
                .iter()
                .map(move |set| (queue, set))
        }) {
            let needs = resources(set);
            for group in queue
                .groups()
                .filter(|group| needs.nanos().any(|(name, _)| group.covers(name)))
            {
                match group.flavors().collect::<Vec<_>>()[..] {
                    [only] => _ = flavors.entry(set.name.clone()).or_default().insert(only),
                    ref several => {
                        doubts.insert(format!("Kueue chooses among the flavors {}, and the plan lacks that one's selector and tolerations", several.join(", ")));
                    }
                }
            }
        }
        warnings.extend(doubts.into_iter().map(|doubt| {
            Diagnostic::warning("depends-on-admission", doubt).at(subject.document, "")
        }));
        flavors
    }

    /// The name and the config of each check that Kueue would make a request for. `wanted` overrules the queue.
    pub fn checks(
        &self,
        subject: &Subject<'a>,
        flavors: &Flavors,
        wanted: Option<&'a str>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Vec<(&'a str, &'a Document)>, Box<Diagnostic>> {
        let Some(mut names) = self
            .named_checks(subject, flavors, warnings)
            .filter(|_| wanted.is_none())
        else {
            return Ok(vec![sources::check_and_config(self.documents, wanted)?]);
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
                    .push(Diagnostic::warning("unknown-check", message).at(subject.document, ""));
            }
            names.retain(|name| makes_requests(&self.all, name).is_some());
            if names.is_empty() {
                return Ok(vec![sources::check_and_config(self.documents, None)?]);
            }
        }
        names
            .into_iter()
            .map(|name| sources::check_and_config(self.documents, Some(name)))
            .collect()
    }

    /// `None` if neither its status nor its queue is at hand.
    fn named_checks(
        &self,
        subject: &Subject<'a>,
        flavors: &Flavors,
        warnings: &mut Vec<Diagnostic>,
    ) -> Option<Vec<&'a str>> {
        let states = items(&subject.document.value()["status"]["admissionChecks"]);
        // Until it has quota, the status lacks the checks that depend on a flavor.
        let has_quota = subject.document.value()["status"]["admission"].is_object();
        if !states.is_empty() && (has_quota || self.queue(subject).is_none()) {
            return Some(states.iter().map(|state| text(&state["name"])).collect());
        }
        let queue = self.queue(subject)?;
        let is_sure = |flavor: &str| flavors.values().any(|names| names.contains(flavor));
        let may_be_chosen = |flavor: &str| {
            queue
                .groups()
                .any(|group| group.flavors().count() > 1 && group.flavors().any(|it| it == flavor))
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
                warnings.push(
                    Diagnostic::warning("depends-on-admission", message).at(subject.document, ""),
                );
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
    ) -> Result<Vec<Diagnostic>, Box<Diagnostic>> {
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
                    warnings
                        .push(Diagnostic::warning("missing-flavor", message).at(document, path));
                    continue;
                };
                let spec = self.documents[flavor.position]
                    .decode::<Flavor>()
                    .map_err(Diagnostic::from)?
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
                        return Err(Diagnostic::error("flavor-conflict", message)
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

fn resources(set: &PodSet) -> Resources {
    Resources::of_pod(set.template.spec.as_ref().unwrap_or(&PodSpec::default())).unwrap_or_default()
}
