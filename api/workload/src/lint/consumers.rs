//! Workloads against the requests that their pods name.

use std::collections::{BTreeMap, HashMap, HashSet};

use provreq_api::{
    annotations::{CLASS_NAME, CONSUME_REQUEST},
    classes::GKE_QUEUED_PROVISIONING,
    internal::{Amounts, REQUEST_KEYS, spell},
    resources::Resources,
};
use serde_json::Value;

use super::{Code, Finding, pods};
use crate::{
    diagnose::{Excess, Group, excess},
    inventory::{self, Entry, Inventory, POD_TEMPLATE, REQUEST, items, members, text},
    kinds::templates::Holder,
};

/// What the workloads of an input say about requests.
#[derive(Default)]
pub(super) struct Mentions<'a> {
    has_workloads: bool,
    /// Whether some pods name a request that is not there. They may be meant for any other.
    has_strays: bool,
    /// Each request's name, with each namespace in which it is named.
    named: HashMap<&'a str, HashSet<Option<&'a str>>>,
}

impl<'a> Mentions<'a> {
    pub fn add(&mut self, all: &Inventory<'a>, object: &'a Value, holders: &[Holder<'a>]) {
        if !pods::runs_its_pods(object) {
            return;
        }
        self.has_workloads |= !holders.is_empty();
        let namespace = inventory::namespace(object);
        for name in named_requests(object) {
            self.has_strays |= all.find(REQUEST, namespace, name).is_none();
            self.named.entry(name).or_default().insert(namespace);
        }
    }

    pub fn check_request(&self, request: &Value) -> Option<Finding> {
        let name = inventory::name(request);
        let namespace = inventory::namespace(request);
        let is_named = self.named.get(name).is_some_and(|places| {
            namespace.is_none() || places.contains(&namespace) || places.contains(&None)
        });
        // Its owner ties the pods to it once it is provisioned.
        let is_managed = !items(&request["metadata"]["ownerReferences"]).is_empty();
        if !self.has_workloads || self.has_strays || is_named || is_managed {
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

/// The annotation's values at any depth. A misplaced one has a warning of its own, and other kinds have other places.
fn named_requests(value: &Value) -> Vec<&str> {
    let (current, older) = REQUEST_KEYS;
    let own = [current, older]
        .into_iter()
        .filter_map(|key| value.get(key)?.as_str());
    let below = members(value).map(|(_, member)| member).chain(items(value));
    own.chain(below.flat_map(named_requests)).collect()
}

/// Checks workloads one by one.
pub(super) struct Consumers<'i, 'a> {
    all: &'i Inventory<'a>,
    /// What the pods of each template request, by its position.
    requests: HashMap<usize, Option<Resources>>,
}

impl<'i, 'a> Consumers<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        Self {
            all,
            requests: HashMap::new(),
        }
    }

    pub fn check(&mut self, object: &'a Value, holders: &[Holder<'a>]) -> Vec<Finding> {
        let mut warnings = Vec::new();
        // A pod that has its node needs no request any more.
        if !pods::runs_its_pods(object) || !text(&object["spec"]["nodeName"]).is_empty() {
            return warnings;
        }
        let mut by_request = BTreeMap::<usize, (Entry, Vec<&Holder>)>::new();
        for pod in holders.iter().filter(|holder| holder.is_pod()) {
            let Some((key, name)) = pod.request() else {
                warnings.extend(check_lone_class(pod));
                continue;
            };
            match self.all.find(REQUEST, inventory::namespace(object), name) {
                _ if name.is_empty() => warnings.push(Finding::in_field(
                    Code::UnknownRequest,
                    pod.path_of_annotation(key),
                    "the annotation is empty, and pods that have it get no new nodes",
                    "remove its key, or name a request",
                )),
                Some(request) => {
                    warnings.extend(check_class(pod, request.object));
                    warnings.extend(self.check_nodes(pod, request.object));
                    by_request
                        .entry(request.position)
                        .or_insert((request, Vec::new()))
                        .1
                        .push(pod);
                }
                // In a cluster, requests go before the workloads that used them.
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
    fn check_nodes(&self, pod: &Holder, request: &'a Value) -> Option<Finding> {
        let conflict = |set: &'a Value| {
            let template = self.all.find(
                POD_TEMPLATE,
                inventory::namespace(request),
                text(&set["podTemplateRef"]["name"]),
            )?;
            members(&pod.value["spec"]["nodeSelector"]).find_map(|(key, own)| {
                let booked = template.object["template"]["spec"]["nodeSelector"][key].as_str().filter(|booked| own != booked)?;
                Some(format!("the pods select {key:.317}={:.63}, and their request's template {booked:.63}, so they cannot use its nodes", text(own)))
            })
        };
        let sets = items(&request["spec"]["podSets"])
            .iter()
            .take(provreq_api::internal::MAX_POD_SETS);
        let message = sets.map(conflict).collect::<Option<Vec<_>>>()?.pop()?;
        Some(Finding::in_field(
            Code::WorkloadMismatch,
            pod.path_of("spec.nodeSelector"),
            message,
            "make the two selectors agree",
        ))
    }

    fn check_size(&mut self, request: &'a Value, pods: &[&Holder]) -> Option<Finding> {
        let booked = self.booked(request)?;
        let needs = |pod: &&Holder| {
            Some(Group {
                count: pod.pods?,
                each: Resources::of_json(&pod.value["spec"])?,
            })
        };
        let needed: Vec<Group> = pods.iter().map(needs).collect::<Option<_>>()?;
        let (index, excess) = excess(&needed, &booked)?;
        let message = format!("{}, so some pods may get no node", in_words(&excess));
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

    /// `None` unless every template is there, and the server would take so many.
    fn booked(&mut self, request: &'a Value) -> Option<Vec<Group>> {
        let sets = items(&request["spec"]["podSets"]);
        if sets.is_empty() || sets.len() > provreq_api::internal::MAX_POD_SETS {
            return None;
        }
        let group = |set: &'a Value| {
            let name = text(&set["podTemplateRef"]["name"]);
            let template = self
                .all
                .find(POD_TEMPLATE, inventory::namespace(request), name)?;
            let read = || Resources::of_json(&template.object["template"]["spec"]);
            let each = self
                .requests
                .entry(template.position)
                .or_insert_with(read)
                .clone()?;
            Some(Group {
                count: set["count"].as_u64()?.try_into().ok()?,
                each,
            })
        };
        sets.iter().map(group).collect()
    }
}

fn in_words(excess: &Excess) -> String {
    match *excess {
        Excess::LargerPod {
            resource,
            needed,
            booked,
        } => {
            format!(
                "a pod needs {} of {resource}, and the request's template {}",
                spell(needed),
                spell(booked)
            )
        }
        Excess::MoreInAll {
            resource,
            needed,
            booked,
        } => {
            format!(
                "the pods need {} of {resource}, and the request asks for {}",
                spell(needed),
                spell(booked)
            )
        }
        Excess::MorePods { needed, booked } => {
            format!("there are {needed} pods, and the request asks for {booked}")
        }
    }
}

fn check_lone_class(pod: &Holder) -> Option<Finding> {
    let (key, _) = pod.class()?;
    let message = "the pods name a class and no request, so they use no booking";
    Some(Finding::in_field(
        Code::WorkloadMismatch,
        pod.path_of_annotation(key),
        message,
        format!("add {CONSUME_REQUEST}"),
    ))
}

fn check_class(pod: &Holder, request: &Value) -> Option<Finding> {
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

fn is_for_gke(pod: &Holder) -> bool {
    let mut selector = members(&pod.value["spec"]["nodeSelector"]);
    selector.any(|(key, _)| key.starts_with("cloud.google.com/"))
}
