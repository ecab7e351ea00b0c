//! Mistakes in where the annotations of pods are.

use provreq_api::internal::{CLASS_KEYS, REQUEST_KEYS};
use serde_json::Value;

use super::{Code, Finding};
use crate::{inventory, kinds::templates::TemplateNode};

/// Whether the object's pod templates become pods. A PodTemplate and a Kueue Workload only describe pods.
pub(super) fn runs_its_pods(object: &Value) -> bool {
    object["kind"] != inventory::POD_TEMPLATE.1 && inventory::type_of(object) != inventory::WORKLOAD
}

pub(super) fn check(template_node: &TemplateNode) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for (keys, is_on_pods) in [
        (REQUEST_KEYS, template_node.on_pods.request),
        (CLASS_KEYS, template_node.on_pods.class),
    ] {
        let (current, older) = keys;
        let present = [current, older]
            .into_iter()
            .find(|key| template_node.has_annotation(key));
        if !is_on_pods && let Some(key) = present {
            let message =
                "the autoscaler reads this only on pods, and they do not inherit it from here";
            let path = template_node.path_of_annotation(key);
            warnings.push(Finding::in_field(
                Code::MisplacedAnnotation,
                path,
                message,
                "move it to the pod template",
            ));
        }
        if template_node.has_annotation(older) {
            let fix = format!("use {current}, unless you run autoscaler 1.30.0 or 1.30.1");
            let path = template_node.path_of_annotation(older);
            warnings.push(Finding::in_field(
                Code::DeprecatedAnnotation,
                path,
                "this key is deprecated",
                fix,
            ));
        }
    }
    warnings
}
