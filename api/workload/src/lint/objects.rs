//! Warnings for a sequence of objects that will be applied together.

use provreq_api::internal;
use serde_json::Value;

use super::{
    Code, Finding, capacity, class,
    consumers::{ConsumerChecker, RequestReferences},
    kueue, pods, queue_fields,
    queued::{Purpose, WorkloadChecker},
    queues::QueueChecker,
    templates::TemplateChecker,
};
use crate::{
    diagnose::kueue_objects::ClusterQueue,
    inventory::{self, Entry, Inventory, items, text},
    kinds::templates::{TemplateNode, template_nodes},
};

/// All warnings for objects of any kinds, in the order in which they will be applied. The result has one
/// list for each object. The objects need not be valid.
pub fn objects<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Vec<Vec<Finding>> {
    objects_for(Purpose::Apply, objects)
}

pub(super) fn objects_for<'a>(
    purpose: Purpose,
    objects: impl IntoIterator<Item = &'a Value>,
) -> Vec<Vec<Finding>> {
    let objects: Vec<_> = objects.into_iter().collect();
    let all = Inventory::new(objects.iter().copied());
    let template_nodes: Vec<_> = objects
        .iter()
        .map(|object| template_nodes(object))
        .collect();
    let mut references = RequestReferences::default();
    let mut templates = TemplateChecker::new(&all);
    for (object, template_nodes) in objects.iter().zip(&template_nodes) {
        references.add(&all, object, template_nodes);
        templates.add_labels(object, template_nodes);
    }

    let mut buffers = capacity::BufferChecker::new(&all);
    let mut consumers = ConsumerChecker::new(&all);
    let queues = QueueChecker::new(&all);
    let mut lists = Vec::new();
    for (position, (object, template_nodes)) in objects.into_iter().zip(&template_nodes).enumerate()
    {
        let mut warnings = Vec::from_iter(check_version(object));
        if inventory::type_of(object).0 == inventory::CONFIG.0 {
            warnings.extend(queue_fields::check(object));
        }
        match inventory::type_of(object) {
            inventory::REQUEST => {
                warnings.extend(check_class(object));
                warnings.extend(check_pod_sets(object));
                warnings.extend(templates.check(Entry { position, object }));
                warnings.extend(references.check_request(object));
            }
            inventory::CONFIG => {
                warnings.extend(check_class(object));
                warnings.extend(queues.check_managed_resources(object));
            }
            inventory::ADMISSION_CHECK => {
                warnings.extend(kueue::check_admission_check(&all, object))
            }
            inventory::LOCAL_QUEUE => warnings.extend(queues.check_local_queue(object)),
            inventory::CLUSTER_QUEUE => {
                warnings.extend(queues.check_cluster_queue(ClusterQueue(object)))
            }
            inventory::BUFFER => warnings.extend(buffers.check(object)),
            inventory::QUOTA => warnings.extend(capacity::check_quota(object)),
            _ => {
                warnings.extend(check_annotations(&all, object, template_nodes));
                warnings.extend(consumers.check(object, template_nodes));
                let workload = WorkloadChecker {
                    all: &all,
                    object,
                    template_nodes,
                };
                warnings.extend(workload.check(purpose));
            }
        }
        lists.push(warnings);
    }
    lists
}

fn check_annotations<'a>(
    all: &Inventory<'a>,
    object: &'a Value,
    template_nodes: &[TemplateNode<'a>],
) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for template_node in template_nodes {
        warnings.extend(pods::check(template_node));
        warnings.extend(kueue::check_parameters(all, object, template_node));
    }
    if pods::runs_its_pods(object) {
        let mut pods = template_nodes
            .iter()
            .filter(|template_node| template_node.is_pod());
        warnings.extend(pods.find_map(|pod| kueue::check_run_duration(all, object, pod)));
    }
    warnings
}

fn check_version(object: &Value) -> Option<Finding> {
    if object["apiVersion"] == "kueue.x-k8s.io/v1beta1" {
        let message = "v1beta1 is deprecated, and Kueue 0.20 no longer serves it";
        return Some(Finding::in_field(
            Code::DeprecatedVersion,
            "apiVersion",
            message,
            "use kueue.x-k8s.io/v1beta2",
        ));
    }
    let (crd, version) = internal::crd_of(object)?;
    let is_deprecated = crd
        .spec
        .versions
        .iter()
        .any(|known| known.name == version && known.deprecated == Some(true));
    if !is_deprecated {
        return None;
    }
    let mut fix = format!("use {}/{}", crd.spec.group, internal::storage_version(crd));
    if inventory::type_of(object) == inventory::QUOTA {
        fix += ", unless you run autoscaler 1.36";
    }
    Some(Finding::in_field(
        Code::DeprecatedVersion,
        "apiVersion",
        format!("{version} is deprecated"),
        fix,
    ))
}

fn check_class(object: &Value) -> Vec<Finding> {
    let spec = &object["spec"];
    let parameters = spec["parameters"].as_object().into_iter().flatten();
    let parameters = parameters.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    class::check(text(&spec["provisioningClassName"]), parameters)
}

fn check_pod_sets(request: &Value) -> Option<Finding> {
    let spec = &request["spec"];
    class::check_pod_sets(
        text(&spec["provisioningClassName"]),
        items(&spec["podSets"]).len(),
    )
}

/// The warnings about a request's pod sets and their templates, which come before it.
pub(super) fn pod_sets(templates: &[Value], request: &Value) -> Vec<Finding> {
    let all = Inventory::new(templates);
    let mut checker = TemplateChecker::new(&all);
    for template in templates {
        checker.add_labels(template, &template_nodes(template));
    }
    let of_templates = checker.check(Entry {
        position: templates.len(),
        object: request,
    });
    check_pod_sets(request)
        .into_iter()
        .chain(of_templates)
        .collect()
}
