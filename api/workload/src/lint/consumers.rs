//! Checks workloads against the requests that their pods name.

use std::collections::{BTreeMap, HashMap, HashSet};

use provreq_api::{
    annotations::{CLASS_NAME, CONSUME_REQUEST},
    classes::GKE_QUEUED_PROVISIONING,
    internal::{Amounts, MAX_POD_SETS, REQUEST_KEYS, format_quantity},
    resources::Resources,
};
use serde_json::Value;

use super::{
    Code, Finding, pods,
    truncate::{MAX_LABEL_KEY, MAX_LABEL_VALUE, truncate},
};
use crate::{
    diagnose::{Excess, Group, excess},
    inventory::{self, Entry, Inventory, REQUEST, items, members, text},
    kinds::templates::TemplateNode,
};

/// Which requests the workloads of an input name.
#[derive(Default)]
pub(super) struct RequestReferences<'a> {
    has_workloads: bool,
    /// Whether some pods name a request that is not in the input. They may be meant for any request that is.
    has_dangling_reference: bool,
    /// Each request's name, with each namespace in which it is named.
    named: HashMap<&'a str, HashSet<Option<&'a str>>>,
}

impl<'a> RequestReferences<'a> {
    pub fn add(
        &mut self,
        all: &Inventory<'a>,
        object: &'a Value,
        template_nodes: &[TemplateNode<'a>],
    ) {
        if !pods::runs_its_pods(object) {
            return;
        }
        self.has_workloads |= !template_nodes.is_empty();
        let namespace = inventory::namespace(object);
        for name in named_requests(object) {
            self.has_dangling_reference |= all.find(REQUEST, namespace, name).is_none();
            self.named.entry(name).or_default().insert(namespace);
        }
    }

    pub fn check_request(&self, request: &Value) -> Option<Finding> {
        let name = inventory::name(request);
        let namespace = inventory::namespace(request);
        let is_named = self.named.get(name).is_some_and(|namespaces| {
            namespace.is_none() || namespaces.contains(&namespace) || namespaces.contains(&None)
        });
        // A request's owner, such as Kueue, annotates the pods only once the request is provisioned.
        let is_managed = !items(&request["metadata"]["ownerReferences"]).is_empty();
        if !self.has_workloads || self.has_dangling_reference || is_named || is_managed {
            return None;
        }
        let message = "none of the pods here names this request, so its booking goes unused";
        let fix = format!("annotate their template with {CONSUME_REQUEST}: {name}");
        Some(Finding::in_field(
            Code::WorkloadMismatch,
            "metadata.name",
            message,
            fix,
        ))
    }
}

/// The values of the request annotation, at any depth. A misplaced annotation gets a warning of its own, and an
/// unknown kind may keep its annotations anywhere.
fn named_requests(value: &Value) -> Vec<&str> {
    let (current, older) = REQUEST_KEYS;
    let own = [current, older]
        .into_iter()
        .filter_map(|key| value.get(key)?.as_str());
    let below = members(value).map(|(_, member)| member).chain(items(value));
    own.chain(below.flat_map(named_requests)).collect()
}

/// Checks workloads one by one.
pub(super) struct ConsumerChecker<'i, 'a> {
    all: &'i Inventory<'a>,
    /// What the pods of each template request, by its position.
    requests: HashMap<usize, Option<Resources>>,
}

impl<'i, 'a> ConsumerChecker<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        Self {
            all,
            requests: HashMap::new(),
        }
    }

    pub fn check(
        &mut self,
        object: &'a Value,
        template_nodes: &[TemplateNode<'a>],
    ) -> Vec<Finding> {
        let mut warnings = Vec::new();
        // A pod that has its node needs no request any more.
        if !pods::runs_its_pods(object) || !text(&object["spec"]["nodeName"]).is_empty() {
            return warnings;
        }
        let mut by_request = BTreeMap::<usize, (Entry, Vec<&TemplateNode>)>::new();
        for pod in template_nodes
            .iter()
            .filter(|template_node| template_node.is_pod())
        {
            let Some((key, name)) = pod.request() else {
                warnings.extend(check_class_without_request(pod));
                continue;
            };
            if name.is_empty() {
                warnings.push(Finding::in_field(
                    Code::UnknownRequest,
                    pod.path_of_annotation(key),
                    "the annotation is empty, and pods that have it get no new nodes",
                    "remove its key, or name a request",
                ));
                continue;
            }
            match self.all.find(REQUEST, inventory::namespace(object), name) {
                Some(request) => {
                    warnings.extend(check_class(pod, request.object));
                    warnings.extend(self.check_nodes(pod, request.object));
                    let (_, pods) = by_request
                        .entry(request.position)
                        .or_insert((request, Vec::new()));
                    pods.push(pod);
                }
                // A live workload is not reported, since requests are deleted before the workloads that used them.
                None if self.all.has_any(REQUEST) && !inventory::is_live(object) => {
                    let message = format!(
                        "the request {name:?} is not among these objects in the pods' namespace, and pods that name a \
                         missing one get no new nodes"
                    );
                    let fix = "add it there, or correct the name";
                    warnings.push(Finding::in_field(
                        Code::UnknownRequest,
                        pod.path_of_annotation(key),
                        message,
                        fix,
                    ));
                }
                None => {}
            }
        }
        for (request, pods) in by_request.into_values() {
            warnings.extend(self.check_size(request.object, &pods));
        }
        warnings
    }

    /// Warns if every template of the request selects another value of some label than the pod does.
    fn check_nodes(&self, pod: &TemplateNode, request: &'a Value) -> Option<Finding> {
        let mut last_conflict = None;
        for set in items(&request["spec"]["podSets"]).iter().take(MAX_POD_SETS) {
            let template = self.all.template_of(request, set)?;
            // The pod may be able to use the nodes of a template that has no conflict.
            let conflict = selector_conflict(pod, template.object)?;
            last_conflict = Some(conflict);
        }
        let message = last_conflict?;
        Some(Finding::in_field(
            Code::WorkloadMismatch,
            pod.path_of("spec.nodeSelector"),
            message,
            "make the two selectors agree",
        ))
    }

    fn check_size(&mut self, request: &'a Value, pods: &[&TemplateNode]) -> Option<Finding> {
        let booked = self.booked(request)?;
        let mut needed = Vec::new();
        for pod in pods {
            needed.push(Group {
                count: pod.pods?,
                each: Resources::of_json(&pod.value["spec"])?,
            });
        }
        let (index, excess) = excess(&needed, &booked)?;
        let message = format!("{}, so some pods may get no node", describe_excess(&excess));
        let fix = format!(
            "make the request {:?} and its templates match the workload",
            inventory::name(request)
        );
        Some(Finding::in_field(
            Code::WorkloadMismatch,
            pods[index].path_of("spec"),
            message,
            fix,
        ))
    }

    /// The pods that the request asks for. `None` if a template is missing, or the server would refuse the number of sets.
    fn booked(&mut self, request: &'a Value) -> Option<Vec<Group>> {
        let sets = items(&request["spec"]["podSets"]);
        if sets.is_empty() || sets.len() > MAX_POD_SETS {
            return None;
        }
        let mut booked = Vec::new();
        for set in sets {
            let template = self.all.template_of(request, set)?;
            let each = self
                .requests
                .entry(template.position)
                .or_insert_with(|| Resources::of_json(&template.object["template"]["spec"]));
            booked.push(Group {
                count: set["count"].as_u64()?.try_into().ok()?,
                each: each.clone()?,
            });
        }
        Some(booked)
    }
}

/// Describes the first node label for which the pod and the PodTemplate select different values.
fn selector_conflict(pod: &TemplateNode, template: &Value) -> Option<String> {
    let template_selector = &template["template"]["spec"]["nodeSelector"];
    for (key, own) in members(&pod.value["spec"]["nodeSelector"]) {
        if let Some(booked) = template_selector[key].as_str()
            && own != booked
        {
            let key = truncate(key, MAX_LABEL_KEY);
            let own = truncate(text(own), MAX_LABEL_VALUE);
            let booked = truncate(booked, MAX_LABEL_VALUE);
            return Some(format!(
                "the pods select {key}={own}, and their request's template {booked}, so they cannot use its nodes"
            ));
        }
    }
    None
}

fn describe_excess(excess: &Excess) -> String {
    match *excess {
        Excess::LargerPod {
            resource,
            needed,
            booked,
        } => {
            format!(
                "a pod needs {} of {resource}, and the request's template {}",
                format_quantity(needed),
                format_quantity(booked)
            )
        }
        Excess::MoreInAll {
            resource,
            needed,
            booked,
        } => {
            format!(
                "the pods need {} of {resource}, and the request asks for {}",
                format_quantity(needed),
                format_quantity(booked)
            )
        }
        Excess::MorePods { needed, booked } => {
            format!("there are {needed} pods, and the request asks for {booked}")
        }
    }
}

fn check_class_without_request(pod: &TemplateNode) -> Option<Finding> {
    let (key, _) = pod.class()?;
    let message = "the pods name a class and no request, so they use no booking";
    Some(Finding::in_field(
        Code::WorkloadMismatch,
        pod.path_of_annotation(key),
        message,
        format!("add {CONSUME_REQUEST}"),
    ))
}

fn check_class(pod: &TemplateNode, request: &Value) -> Option<Finding> {
    let class = request["spec"]["provisioningClassName"].as_str()?;
    let (path, message) = match pod.class() {
        Some((key, named)) if named != class => (
            pod.path_of_annotation(key),
            format!("the pods name the class {named:?}, and their request has another"),
        ),
        // Cluster Autoscaler itself does not read it.
        None if class == GKE_QUEUED_PROVISIONING => (
            pod.path_of("metadata.annotations"),
            "the class annotation is absent, and GKE reads it".into(),
        ),
        None if is_for_gke(pod) => (
            pod.path_of("metadata.annotations"),
            "the class annotation is absent, and without it GKE pins the pods to queued nodes that never come".into(),
        ),
        _ => return None,
    };
    Some(Finding::in_field(
        Code::WorkloadMismatch,
        path,
        message,
        format!("write {CLASS_NAME}: {class}"),
    ))
}

fn is_for_gke(pod: &TemplateNode) -> bool {
    let mut selector = members(&pod.value["spec"]["nodeSelector"]);
    selector.any(|(key, _)| key.starts_with("cloud.google.com/"))
}
