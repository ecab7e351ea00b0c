//! The Jobs that some workloads make while they are held, and that a change to a template may not reach.

use kube::core::Selector;
use serde_json::Value;

use super::{
    attachment::{RECORD, names_a_request},
    field::Field,
    kind::{Changes, Kind, labelled},
    progress::Life,
};
use crate::inventory::{self, items, members, text};

/// The pod set of a Job that has no label to name it.
const LAUNCHER: &str = "launcher";

/// Selects the Jobs that have a copy of one of the workload's templates. `None` if its kind makes no such Jobs.
pub fn selector(kind: &Kind, object: &Value) -> Option<Selector> {
    match kind.changes {
        Changes::AreMergedIntoJobs(label) | Changes::MissJobs(label) => {
            labelled(label, &object["metadata"]["name"])
        }
        Changes::ReachPods | Changes::AreRefusedInSpec | Changes::AreRefused => None,
    }
}

/// Whether even a first attachment makes the kind's Jobs stale.
pub fn miss_additions(kind: &Kind) -> bool {
    matches!(kind.changes, Changes::MissJobs(_))
}

/// Whether this is a Job of the workload whose pods would be placed otherwise than the workload's template says.
/// Once it is deleted, the workload's controller makes it again.
pub fn is_stale(kind: &Kind, object: &Value, job: &Value) -> bool {
    let mut owners = items(&job["metadata"]["ownerReferences"]).iter();
    let is_its_own = owners.any(|owner| {
        kind.is_that_of(inventory::type_of(owner)) && owner["name"] == inventory::name(object)
    });
    // It makes no more pods, and another would do its work a second time.
    let has_ended = Life::by_conditions(job, &["Complete"], &["Failed"], &Value::Null).is_over();
    if !is_its_own || has_ended {
        return false;
    }
    let pod_set = kind
        .set_label
        .map_or(LAUNCHER, |key| text(&job["metadata"]["labels"][key]));
    let slots = kind.slots_of(object).unwrap_or_default();
    let Some(slot) = slots.iter().find(|slot| slot.name == pod_set) else {
        return false;
    };
    let wanted = Field::root(object).at(&slot.path).value;
    let copy = &job["spec"]["template"];
    match kind.changes {
        Changes::AreMergedIntoJobs(_) => is_attached(copy) && has_more(copy, wanted),
        _ => copy_differs(copy, wanted),
    }
}

/// The annotations that attaching writes.
fn marks(template: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let annotations = members(&template["metadata"]["annotations"]);
    annotations.filter(|(key, _)| *key == RECORD || names_a_request(key))
}

fn is_attached(template: &Value) -> bool {
    marks(template).next().is_some()
}

/// Whether the copy has a key or a toleration that `wanted` lacks.
fn has_more(copy: &Value, wanted: &Value) -> bool {
    let annotations = &wanted["metadata"]["annotations"];
    let tolerations = items(&wanted["spec"]["tolerations"]);
    marks(copy).any(|(key, _)| annotations[key].is_null())
        || members(&copy["spec"]["nodeSelector"])
            .any(|(key, _)| wanted["spec"]["nodeSelector"][key].is_null())
        || items(&copy["spec"]["tolerations"])
            .iter()
            .any(|toleration| !tolerations.contains(toleration))
}

/// The record among the marks has all else that attaching changes.
fn copy_differs(copy: &Value, wanted: &Value) -> bool {
    !marks(copy).eq(marks(wanted))
}
