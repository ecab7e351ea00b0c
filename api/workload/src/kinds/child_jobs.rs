//! The Jobs that some workloads make while they are held, and that a change to a template may not reach.

use kube::core::Selector;
use serde_json::Value;

use super::{
    attachment::{RECORD, is_request_or_class_key},
    field::Field,
    kind::{Changes, Kind, label_selector},
    progress::Life,
};
use crate::inventory::{self, items, members, text};

/// The pod set of a Job that has no label to name it.
const LAUNCHER: &str = "launcher";

/// Selects the Jobs that have a copy of one of the workload's templates. `None` if its kind makes no such Jobs.
pub fn selector(kind: &Kind, object: &Value) -> Option<Selector> {
    match kind.changes {
        Changes::AreMergedIntoJobs(label) | Changes::MissJobs(label) => {
            label_selector(label, &object["metadata"]["name"])
        }
        Changes::ReachPods | Changes::AreRefusedInSpec | Changes::AreRefused => None,
    }
}

/// Whether the kind's Jobs miss even what is added to a template, so that the first attachment makes them stale.
pub fn miss_additions(kind: &Kind) -> bool {
    matches!(kind.changes, Changes::MissJobs(_))
}

/// Whether this is a Job of the workload whose copy of the template is out of date in what attaching changes.
/// Once it is deleted, the workload's controller makes it again.
pub fn is_stale(kind: &Kind, object: &Value, job: &Value) -> bool {
    let mut owners = items(&job["metadata"]["ownerReferences"]).iter();
    let is_owned = owners.any(|owner| {
        kind.has_type(inventory::type_of(owner)) && owner["name"] == inventory::name(object)
    });
    // A Job that has ended makes no more pods, and replacing it would run its work again.
    let has_ended = Life::by_conditions(job, &["Complete"], &["Failed"], &Value::Null).is_over();
    if !is_owned || has_ended {
        return false;
    }
    let pod_set = kind
        .set_label
        .map_or(LAUNCHER, |key| text(&job["metadata"]["labels"][key]));
    let infos = kind.pod_set_infos(object).unwrap_or_default();
    let Some(info) = infos.iter().find(|info| info.name == pod_set) else {
        return false;
    };
    let wanted = Field::root(object).at(&info.path).value;
    let copy = &job["spec"]["template"];
    match kind.changes {
        Changes::AreMergedIntoJobs(_) => is_attached(copy) && has_more(copy, wanted),
        _ => copy_differs(copy, wanted),
    }
}

/// The annotations that attaching writes.
fn attach_annotations(template: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let annotations = members(&template["metadata"]["annotations"]);
    annotations.filter(|(key, _)| *key == RECORD || is_request_or_class_key(key))
}

fn is_attached(template: &Value) -> bool {
    attach_annotations(template).next().is_some()
}

/// Whether the copy has a key or a toleration that `wanted` lacks.
fn has_more(copy: &Value, wanted: &Value) -> bool {
    let annotations = &wanted["metadata"]["annotations"];
    let tolerations = items(&wanted["spec"]["tolerations"]);
    attach_annotations(copy).any(|(key, _)| annotations[key].is_null())
        || members(&copy["spec"]["nodeSelector"])
            .any(|(key, _)| wanted["spec"]["nodeSelector"][key].is_null())
        || items(&copy["spec"]["tolerations"])
            .iter()
            .any(|toleration| !tolerations.contains(toleration))
}

/// Comparing the annotations is enough, because the record among them lists everything else that attaching changed.
fn copy_differs(copy: &Value, wanted: &Value) -> bool {
    !attach_annotations(copy).eq(attach_annotations(wanted))
}
