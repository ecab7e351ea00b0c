//! Mistakes in where the annotations of pods are.

use provreq_api::internal::KEYS;
use serde_json::Value;

use super::{Code, Finding};
use crate::{inventory, kinds::templates::Holder};

/// Whether the object's pod templates become pods. Those of these two kinds only describe others' pods.
pub(super) fn runs_its_pods(object: &Value) -> bool {
    object["kind"] != inventory::POD_TEMPLATE.1 && inventory::type_of(object) != inventory::WORKLOAD
}

pub(super) fn check(holder: &Holder) -> Vec<Finding> {
    let mut warnings = Vec::new();
    let has = |key: &&str| holder.has_annotation(key);
    for ((current, older), is_on_pods) in KEYS
        .into_iter()
        .zip([holder.on_pods.request, holder.on_pods.class])
    {
        if !is_on_pods && let Some(key) = [current, older].into_iter().find(has) {
            let message =
                "the autoscaler reads this only on pods, and they do not inherit it from here";
            let path = holder.path_of_annotation(key);
            warnings.push(Finding::in_field(
                Code::MisplacedAnnotation,
                path,
                message,
                "move it to the pod template",
            ));
        }
        if has(&older) {
            let fix = format!("use {current}, unless you run autoscaler 1.30.0 or 1.30.1");
            let path = holder.path_of_annotation(older);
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
