//! Checks a request against the PodTemplates that it names.

use std::collections::{HashMap, HashSet};

use k8s_openapi::{api::core::v1::PodSpec, apimachinery::pkg::apis::meta::v1::LabelSelector};
use provreq_api::{
    classes::{self, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING, parameters},
    internal::MAX_POD_SETS,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Code, Finding, pods,
    truncate::{MAX_LABEL_KEY, truncate},
};
use crate::{
    inventory::{self, Entry, Inventory, POD_TEMPLATE, items, members, text},
    kinds::templates::TemplateNode,
    plan::{groups::node_groups, needs::Needs},
};

const REQUIRED_TERMS: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// A label's key, and its value or `None` for any.
type Label<'a> = (&'a str, Option<&'a str>);

/// What is wrong with a PodTemplate.
#[derive(Clone)]
struct TemplateProblem {
    code: Code,
    /// Continues a sentence that starts with the template's name.
    text: String,
    fix: &'static str,
}

impl TemplateProblem {
    fn new(code: Code, text: impl Into<String>, fix: &'static str) -> Self {
        Self {
            code,
            text: text.into(),
            fix,
        }
    }

    /// The finding at the pod set with this index, which names the template.
    fn into_finding(self, index: usize, template_name: &str) -> Finding {
        let path = format!("spec.podSets[{index}].podTemplateRef.name");
        let message = format!("PodTemplate {template_name:?} {}", self.text);
        Finding {
            needs_action: self.code == Code::UnschedulableTemplate,
            ..Finding::in_field(self.code, path, message, self.fix)
        }
    }
}

/// Checks requests one by one.
pub(super) struct TemplateChecker<'i, 'a> {
    all: &'i Inventory<'a>,
    /// The labels of the pods that the autoscaler can see: those of templates, and of pods that wait for no request.
    labels: HashSet<Label<'a>>,
    /// What is wrong with each template, by its position. This is cached, since many requests may share a template.
    obstacles: HashMap<usize, Option<TemplateProblem>>,
    /// What the pods of each template need, by its position.
    needs: HashMap<usize, Needs>,
}

impl<'i, 'a> TemplateChecker<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        Self {
            all,
            labels: HashSet::new(),
            obstacles: HashMap::new(),
            needs: HashMap::new(),
        }
    }

    /// Adds the labels of the object's pods to those that an affinity can match.
    pub fn add_labels(&mut self, object: &'a Value, template_nodes: &[TemplateNode<'a>]) {
        for pod in template_nodes
            .iter()
            .filter(|template_node| template_node.is_pod())
        {
            if pods::runs_its_pods(object) && pod.request().is_some() {
                continue;
            }
            for (key, value) in members(&pod.value["metadata"]["labels"]) {
                self.labels.extend([(key, value.as_str()), (key, None)]);
            }
        }
    }

    pub fn check(&mut self, request: Entry<'a>) -> Vec<Finding> {
        if !self.all.has_any(POD_TEMPLATE) {
            return Vec::new();
        }
        let in_other_groups = self.first_of_other_groups(request.object);
        let mut warnings = Vec::new();
        for (index, set) in items(&request.object["spec"]["podSets"]).iter().enumerate() {
            let Some(name) = set["podTemplateRef"]["name"].as_str() else {
                continue;
            };
            let Some(template) = self.all.template_of(request.object, set) else {
                let missing = TemplateProblem::new(
                    Code::MissingTemplate,
                    "is not among these objects, and without it the request fails",
                    "add it in the request's namespace, or correct the name",
                );
                warnings.push(missing.into_finding(index, name));
                continue;
            };
            let mut problems = self.check_template(request, template, &set["count"]);
            if in_other_groups.contains(&index) {
                problems.push(TemplateProblem::new(
                    Code::SeveralNodeGroups,
                    "chooses its nodes in another way than an earlier pod set, and one scale-up uses one node group",
                    "ask only for the sets that use a managed resource, or for each group by itself",
                ));
            }
            for problem in problems {
                warnings.push(problem.into_finding(index, name));
            }
        }
        warnings
    }

    /// Checks a template of which the request asks for `count` pods.
    fn check_template(
        &mut self,
        request: Entry,
        template: Entry,
        count: &Value,
    ) -> Vec<TemplateProblem> {
        let spec = &request.object["spec"];
        let class = text(&spec["provisioningClassName"]);
        let pod = &template.object["template"]["spec"];
        let mut problems = Vec::new();

        if class == GKE_QUEUED_PROVISIONING {
            // GKE waits two minutes for templates, so their order does not matter there.
            problems.extend(check_for_gke(spec, pod, count));
        } else if template.position > request.position && !inventory::is_live(template.object) {
            problems.push(TemplateProblem::new(
                Code::MissingTemplate,
                "is created after the request, which may fail before it exists",
                "put the template first",
            ));
        }
        if !classes::WORKING.contains(&class) {
            return problems;
        }
        let obstacle = self
            .obstacles
            .entry(template.position)
            .or_insert_with(|| obstacle(pod, &self.labels));
        problems.extend(obstacle.clone());
        if class != CHECK_CAPACITY
            && let Some(key) = must_spread_over(pod, count)
        {
            let key = truncate(key, MAX_LABEL_KEY);
            problems.push(TemplateProblem::new(
                Code::SeveralNodeGroups,
                format!("has to spread over several values of {key}, and one scale-up uses one node group"),
                "make a request for each value, unless one group spans them",
            ));
        }
        problems
    }

    /// The index of the first pod set of each node group, except for the group of the request's first set.
    fn first_of_other_groups(&mut self, request: &'a Value) -> Vec<usize> {
        let sets = items(&request["spec"]["podSets"]);
        if !(2..=MAX_POD_SETS).contains(&sets.len()) {
            return Vec::new();
        }
        // Sets whose template is missing are left out of both lists.
        let mut set_indexes = Vec::new();
        let mut templates = Vec::new();
        for (index, set) in sets.iter().enumerate() {
            if let Some(template) = self.all.template_of(request, set) {
                self.needs
                    .entry(template.position)
                    .or_insert_with(|| needs_of(template.object));
                set_indexes.push(index);
                templates.push(template.position);
            }
        }
        let needs: Vec<_> = templates
            .iter()
            .map(|position| &self.needs[position])
            .collect();
        let class = text(&request["spec"]["provisioningClassName"]);
        let mut firsts = Vec::new();
        for group in node_groups(class, &needs) {
            if group[0] > 0 {
                firsts.push(set_indexes[group[0]]);
            }
        }
        firsts
    }
}

/// What the pods of a PodTemplate need. A malformed template needs nothing.
fn needs_of(template: &Value) -> Needs {
    match PodSpec::deserialize(&template["template"]["spec"]) {
        Ok(pod) => Needs::of(&pod).unwrap_or_default(),
        Err(_) => Needs::default(),
    }
}

/// Finds what GKE's queue does not support.
fn check_for_gke(request_spec: &Value, pod: &Value, count: &Value) -> Vec<TemplateProblem> {
    let mut problems = Vec::new();
    let strategy = &request_spec["parameters"][parameters::CAPACITY_SEARCH_STRATEGY];
    if strategy == parameters::OBTAINABILITY && !pod["nodeSelector"][ZONE_LABEL].is_null() {
        problems.push(TemplateProblem::new(
            Code::UnsupportedOnGke,
            format!("selects {ZONE_LABEL}, which fails the request under OBTAINABILITY"),
            "remove the selector or the parameter",
        ));
    }
    let anti_affinity = items(&pod["affinity"]["podAntiAffinity"][REQUIRED_TERMS]);
    if !anti_affinity.is_empty() && count.as_i64() > Some(1) {
        problems.push(TemplateProblem::new(
            Code::UnsupportedOnGke,
            "has an anti-affinity between pods, which GKE's queue ignores, so it may buy too few nodes",
            "have each pod request more than half of a node",
        ));
    }
    problems
}

/// The node label, other than the hostname, over which `count` of these pods have to be spread.
fn must_spread_over<'a>(pod: &'a Value, count: &Value) -> Option<&'a str> {
    for constraint in items(&pod["topologySpreadConstraints"]) {
        if constraint["whenUnsatisfiable"] == "DoNotSchedule"
            && constraint["topologyKey"] != "kubernetes.io/hostname"
            && constraint["minDomains"].as_i64() > Some(1)
            && count.as_i64() > constraint["maxSkew"].as_i64()
        {
            return constraint["topologyKey"].as_str();
        }
    }
    None
}

/// What keeps the autoscaler from placing pods that do not exist yet.
fn obstacle(pod: &Value, labels: &HashSet<Label>) -> Option<TemplateProblem> {
    const NO_ROOM: &str = "so the autoscaler finds no room for its pods";
    const MAX_QUOTED_NAME: usize = 80;
    for volume in items(&pod["volumes"]) {
        if volume["ephemeral"].is_object() {
            let quoted = volume["name"].to_string();
            let name = truncate(&quoted, MAX_QUOTED_NAME);
            return Some(TemplateProblem::new(
                Code::UnschedulableTemplate,
                format!(
                    "has the generic ephemeral volume {name}, whose claim only a real pod gets, {NO_ROOM}"
                ),
                "leave the volume and its mounts out of the template; the pods may keep them",
            ));
        }
    }
    for claim in items(&pod["resourceClaims"]) {
        if claim["resourceClaimTemplateName"].is_string() {
            return Some(TemplateProblem::new(
                Code::UnschedulableTemplate,
                format!(
                    "has a resourceClaimTemplateName, whose claim only a real pod gets, {NO_ROOM}"
                ),
                "name a ResourceClaim that exists, or ask for the device as a resource",
            ));
        }
    }
    for term in items(&pod["affinity"]["podAffinity"][REQUIRED_TERMS]) {
        let is_in_own_namespace =
            items(&term["namespaces"]).is_empty() && term["namespaceSelector"].is_null();
        if is_in_own_namespace
            && let Ok(selector) = LabelSelector::deserialize(&term["labelSelector"])
            && let Some(key) = missing_label(&selector, labels)
        {
            let key = truncate(key, MAX_LABEL_KEY);
            return Some(TemplateProblem::new(
                Code::UnschedulableTemplate,
                format!(
                    "needs to be near pods with a label {key} that its own pods lack, {NO_ROOM}"
                ),
                "give the template that label, or leave the affinity out of it",
            ));
        }
    }
    None
}

/// The key of a label that the selector needs and no pod has.
fn missing_label<'s>(selector: &'s LabelSelector, labels: &HashSet<Label>) -> Option<&'s str> {
    for (key, value) in selector.match_labels.iter().flatten() {
        if !labels.contains(&(key, Some(value))) {
            return Some(key);
        }
    }
    for requirement in selector.match_expressions.iter().flatten() {
        let key = requirement.key.as_str();
        let mut values = requirement.values.iter().flatten();
        let can_match = match requirement.operator.as_str() {
            "In" => values.any(|value| labels.contains(&(key, Some(value)))),
            "Exists" => labels.contains(&(key, None)),
            _ => true,
        };
        if !can_match {
            return Some(key);
        }
    }
    None
}
