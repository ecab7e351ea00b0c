//! A request against the PodTemplates that it names.

use std::collections::{HashMap, HashSet};

use k8s_openapi::{api::core::v1::PodSpec, apimachinery::pkg::apis::meta::v1::LabelSelector};
use provreq_api::{
    classes::{self, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING, parameters},
    internal::MAX_POD_SETS,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Code, Finding, pods};
use crate::{
    inventory::{self, Entry, Inventory, POD_TEMPLATE, items, members, text},
    kinds::templates::Holder,
    plan::{groups::node_groups, needs::Needs},
};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// A label's key, and its value or `None` for any.
type Label<'a> = (&'a str, Option<&'a str>);

/// Checks requests one by one.
pub(super) struct Templates<'i, 'a> {
    all: &'i Inventory<'a>,
    /// The labels of the pods that the autoscaler can see: those of templates, and of pods that wait for no request.
    labels: HashSet<Label<'a>>,
    /// What is wrong with each template and the fix, by its position. Many requests may share one.
    obstacles: HashMap<usize, Option<(String, &'static str)>>,
    /// What the pods of each template need, by its position.
    needs: HashMap<usize, Needs>,
}

impl<'i, 'a> Templates<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        Self {
            all,
            labels: HashSet::new(),
            obstacles: HashMap::new(),
            needs: HashMap::new(),
        }
    }

    pub fn note_labels(&mut self, object: &'a Value, holders: &[Holder<'a>]) {
        let is_seen = |pod: &&Holder| {
            pod.is_pod() && (!pods::runs_its_pods(object) || pod.request().is_none())
        };
        for pod in holders.iter().filter(is_seen) {
            for (key, value) in members(&pod.value["metadata"]["labels"]) {
                self.labels.extend([(key, value.as_str()), (key, None)]);
            }
        }
    }

    /// The first pod set of each node group, but for that of the request's first set.
    fn first_of_other_groups(&mut self, request: Entry<'a>, class: &str) -> Vec<usize> {
        let sets = items(&request.object["spec"]["podSets"]);
        if !(2..=MAX_POD_SETS).contains(&sets.len()) {
            return Vec::new();
        }
        let mut found = Vec::new();
        for (index, set) in sets.iter().enumerate() {
            let name = text(&set["podTemplateRef"]["name"]);
            if let Some(template) =
                self.all
                    .find(POD_TEMPLATE, inventory::namespace(request.object), name)
            {
                let read =
                    || Needs::of(&PodSpec::deserialize(&template.object["template"]["spec"]).ok()?);
                self.needs
                    .entry(template.position)
                    .or_insert_with(|| read().unwrap_or_default());
                found.push((index, template.position));
            }
        }
        let needs: Vec<_> = found
            .iter()
            .map(|(_, template)| &self.needs[template])
            .collect();
        let firsts = node_groups(class, &needs).into_iter().map(|group| group[0]);
        firsts
            .filter(|first| *first > 0)
            .map(|first| found[first].0)
            .collect()
    }

    pub fn check(&mut self, request: Entry<'a>) -> Vec<Finding> {
        if !self.all.has_any(POD_TEMPLATE) {
            return Vec::new();
        }
        let spec = &request.object["spec"];
        let class = text(&spec["provisioningClassName"]);
        let is_known = classes::WORKING.contains(&class);
        let leaves_zone_to_gke = class == GKE_QUEUED_PROVISIONING
            && spec["parameters"][parameters::CAPACITY_SEARCH_STRATEGY]
                == parameters::OBTAINABILITY;
        let apart_from_first = self.first_of_other_groups(request, class);
        let mut warnings = Vec::new();
        for (index, set) in items(&spec["podSets"]).iter().enumerate() {
            let Some(name) = set["podTemplateRef"]["name"].as_str() else {
                continue;
            };
            let mut warn = |code, problem: &str, fix: &str| {
                let path = format!("spec.podSets[{index}].podTemplateRef.name");
                let message = format!("PodTemplate {name:?} {problem}");
                warnings.push(Finding {
                    needs_action: code == Code::UnschedulableTemplate,
                    ..Finding::in_field(code, path, message, fix)
                });
            };
            let Some(template) =
                self.all
                    .find(POD_TEMPLATE, inventory::namespace(request.object), name)
            else {
                let problem = "is not among these objects, and without it the request fails";
                warn(
                    Code::MissingTemplate,
                    problem,
                    "add it in the request's namespace, or correct the name",
                );
                continue;
            };
            // GKE waits two minutes for templates.
            let comes_late =
                template.position > request.position && !inventory::is_live(template.object);
            if comes_late && class != GKE_QUEUED_PROVISIONING {
                let problem = "is created after the request, which may fail before it exists";
                warn(Code::MissingTemplate, problem, "put the template first");
            }
            let pod = &template.object["template"]["spec"];
            if leaves_zone_to_gke && !pod["nodeSelector"][ZONE_LABEL].is_null() {
                let problem =
                    format!("selects {ZONE_LABEL}, which fails the request under OBTAINABILITY");
                warn(
                    Code::UnsupportedOnGke,
                    &problem,
                    "remove the selector or the parameter",
                );
            }
            let apart = &pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
            if class == GKE_QUEUED_PROVISIONING
                && !items(apart).is_empty()
                && set["count"].as_i64() > Some(1)
            {
                let problem = "has an anti-affinity between pods, which GKE's queue ignores, so it may buy too few nodes";
                warn(
                    Code::UnsupportedOnGke,
                    problem,
                    "have each pod request more than half of a node",
                );
            }
            let find = || obstacle(pod, &self.labels);
            if is_known
                && let Some((problem, fix)) =
                    self.obstacles.entry(template.position).or_insert_with(find)
            {
                warn(Code::UnschedulableTemplate, problem, fix);
            }
            if is_known
                && class != CHECK_CAPACITY
                && let Some(key) = must_spread_over(pod, &set["count"])
            {
                let problem = format!(
                    "has to spread over several values of {key:.317}, and one scale-up uses one node group"
                );
                warn(
                    Code::SeveralNodeGroups,
                    &problem,
                    "make a request for each value, unless one group spans them",
                );
            }
            if apart_from_first.contains(&index) {
                let problem = "chooses its nodes in another way than an earlier pod set, and one scale-up uses one node group";
                warn(
                    Code::SeveralNodeGroups,
                    problem,
                    "ask only for the sets that use a managed resource, or for each group by itself",
                );
            }
        }
        warnings
    }
}

/// The node label, other than the host's name, over which so many of these pods have to be spread.
fn must_spread_over<'a>(pod: &'a Value, count: &Value) -> Option<&'a str> {
    let binds = |rule: &&Value| {
        rule["whenUnsatisfiable"] == "DoNotSchedule"
            && rule["topologyKey"] != "kubernetes.io/hostname"
            && rule["minDomains"].as_i64() > Some(1)
            && count.as_i64() > rule["maxSkew"].as_i64()
    };
    items(&pod["topologySpreadConstraints"])
        .iter()
        .find(binds)?["topologyKey"]
        .as_str()
}

/// What keeps the autoscaler from placing pods that do not exist yet, and the fix.
fn obstacle(pod: &Value, labels: &HashSet<Label>) -> Option<(String, &'static str)> {
    const NEVER: &str = "so the autoscaler finds no room for its pods";
    if let Some(volume) = items(&pod["volumes"])
        .iter()
        .find(|volume| volume["ephemeral"].is_object())
    {
        let problem = format!(
            "has the generic ephemeral volume {:.80}, whose claim only a real pod gets, {NEVER}",
            volume["name"].to_string()
        );
        return Some((
            problem,
            "leave the volume and its mounts out of the template; the pods may keep them",
        ));
    }
    if items(&pod["resourceClaims"])
        .iter()
        .any(|claim| claim["resourceClaimTemplateName"].is_string())
    {
        let problem =
            format!("has a resourceClaimTemplateName, whose claim only a real pod gets, {NEVER}");
        return Some((
            problem,
            "name a ResourceClaim that exists, or ask for the device as a resource",
        ));
    }
    let terms =
        items(&pod["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]);
    let local = terms.iter().filter(|term| {
        items(&term["namespaces"]).is_empty() && term["namespaceSelector"].is_null()
    });
    let key = local
        .filter_map(|term| LabelSelector::deserialize(&term["labelSelector"]).ok())
        .find_map(|selector| lacking(&selector, labels))?;
    let problem =
        format!("needs to be near pods with a label {key:.317} that its own pods lack, {NEVER}");
    Some((
        problem,
        "give the template that label, or leave the affinity out of it",
    ))
}

/// The key of a label that the selector needs and no pod has.
fn lacking(selector: &LabelSelector, labels: &HashSet<Label>) -> Option<String> {
    let has = |key: &str, value: Option<&str>| labels.contains(&(key, value));
    for (key, value) in selector.match_labels.iter().flatten() {
        if !has(key, Some(value)) {
            return Some(key.clone());
        }
    }
    let unmet =
        selector
            .match_expressions
            .iter()
            .flatten()
            .find(|wanted| match wanted.operator.as_str() {
                "In" => !wanted
                    .values
                    .iter()
                    .flatten()
                    .any(|value| has(&wanted.key, Some(value))),
                "Exists" => !has(&wanted.key, None),
                _ => false,
            });
    unmet.map(|wanted| wanted.key.clone())
}
