//! Whether a workload can be suspended, changed and resumed, and how.

use provreq_api::internal::{CLASS_KEYS, REQUEST_KEYS};
use serde_json::{Value, json};

use super::{
    attachment::{RECORD, is_request_or_class_key},
    error::WorkloadError,
    field::Field,
    kind::{Changes, Kind},
    known::runtime_patches,
    progress::{Life, unsigned},
};
use crate::inventory::{self, items, members, text};

/// The values of `managedBy` that leave a workload to its kind's own controller.
const OWN_CONTROLLERS: [&str; 7] = [
    "kubernetes.io/job-controller",
    "jobset.sigs.k8s.io/jobset-controller",
    "kubeflow.org/mpi-operator",
    "kubeflow.org/training-operator",
    "ray.io/kuberay-operator",
    "trainer.kubeflow.org/trainjob-controller",
    "workload.codeflare.dev/appwrapper-controller",
];

/// What a workload's own object says about whether it runs, and what may be done to it.
#[derive(Clone, Debug, Default)]
pub struct RunState {
    /// Where it is in its life.
    pub life: Life,
    /// Whether it has a deletion time.
    pub is_being_deleted: bool,
    /// The controller or the workload that starts it, if that is not left to its user.
    pub manager: Option<String>,
    /// Whether it can be suspended, changed and resumed.
    pub can_be_suspended: bool,
    /// Whether it makes its pods once, and has made them.
    pub has_its_pods: bool,
    /// Whether its status shows that it is up, with fewer pods than its spec has.
    pub is_growing: bool,
    /// Whether its status counts no pod that runs or terminates.
    pub has_stopped: bool,
    /// Whether it is a Job that has run. The server then refuses any change to its template.
    pub has_start_time: bool,
    /// Whether a template has the record of an attachment.
    pub has_attached_annotation: bool,
    /// Whether a template has such a record, or names a request.
    pub is_attached: bool,
    /// The requests that its templates name.
    pub requests: Vec<String>,
    /// The class that they name.
    pub class: Option<String>,
}

impl RunState {
    /// Whatever is missing or malformed counts as not set.
    pub fn of(kind: &Kind, object: &Value) -> Self {
        let life = (kind.life)(kind, object);
        let has_stopped = (kind.has_stopped)(object);
        let infos = kind.pod_set_infos(object).unwrap_or_default();
        let is_up = infos.iter().any(|info| info.running.live > 0);
        let is_growing = is_up
            && infos
                .iter()
                .any(|info| info.running.live < unsigned(info.count));
        let has_pods = is_up || !has_stopped;

        let mut all_annotations = Vec::new();
        collect_annotations(templates(object), &mut all_annotations);
        let requests = annotation_values(&all_annotations, REQUEST_KEYS);
        let has_attached_annotation = runtime_patches::is_attached(object)
            || all_annotations.iter().any(|all| all[RECORD].is_string());
        Self {
            is_being_deleted: object["metadata"]["deletionTimestamp"].is_string(),
            manager: manager(object),
            can_be_suspended: (kind.can_be_suspended)(object)
                && kind.changes != Changes::AreRefused,
            has_its_pods: life == Life::Active && has_pods && !(kind.outlives_booking)(object),
            is_growing,
            has_stopped,
            has_start_time: kind.has_type(("batch", "Job"))
                && object["status"]["startTime"].is_string(),
            has_attached_annotation,
            is_attached: has_attached_annotation || !requests.is_empty(),
            requests,
            class: annotation_values(&all_annotations, CLASS_KEYS).pop(),
            life,
        }
    }
}

/// What attaching may change in a workload's templates.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Nothing,
    Annotations,
    /// Node selectors and tolerations too.
    Spec,
}

/// Checks that the workload could be given this change.
///
/// # Errors
///
/// If it exists, and its kind refuses that.
pub fn check_change(kind: &Kind, object: &Value, change: Change) -> Result<(), WorkloadError> {
    let allowed = match kind.changes {
        Changes::AreRefused => Change::Nothing,
        Changes::AreRefusedInSpec => Change::Annotations,
        Changes::ReachPods | Changes::AreMergedIntoJobs(_) | Changes::MissJobs(_) => Change::Spec,
    };
    if change > allowed && inventory::is_live(object) {
        return Err(WorkloadError::Immutable {
            kind: kind.qualified(),
        });
    }
    Ok(())
}

/// Checks that a manifest's pods are to be made by its kind's own controller.
///
/// # Errors
///
/// If its `managedBy` names another.
pub fn check_own_controller(manifest: &Value) -> Result<(), WorkloadError> {
    match other_controller(manifest) {
        Some(controller) => Err(WorkloadError::ManagedBy {
            controller: controller.into(),
        }),
        None => Ok(()),
    }
}

/// Where the kind's objects say that they are suspended, as a JSON pointer.
pub fn suspend_field(kind: &Kind) -> String {
    format!("/{}", kind.suspend.replace('.', "/"))
}

/// Resuming a workload that is not suspended changes nothing.
pub fn set_suspended(kind: &Kind, object: &mut Value, is_suspended: bool) {
    if !is_suspended && *Field::root(object).descend(kind.suspend).value != true {
        return;
    }
    let mut field = object;
    for key in kind.suspend.split('.') {
        if !field.is_object() {
            *field = json!({});
        }
        field = &mut field[key];
    }
    *field = json!(is_suspended);
}

/// Removes the annotations that name a request or a class from all of the workload's templates.
pub fn remove_annotations(object: &mut Value) {
    if inventory::type_of(object) == inventory::POD {
        remove_below(object);
    } else if let Some(spec) = object.get_mut("spec") {
        remove_below(spec);
    }
}

fn remove_below(value: &mut Value) {
    if let Some(Value::Object(annotations)) = value.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !is_request_or_class_key(key));
    }
    match value {
        Value::Object(members) => members.values_mut().for_each(remove_below),
        Value::Array(items) => items.iter_mut().for_each(remove_below),
        _ => {}
    }
}

/// The part of the object that has its templates.
fn templates(object: &Value) -> &Value {
    if inventory::type_of(object) == inventory::POD {
        object
    } else {
        &object["spec"]
    }
}

fn collect_annotations<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    let annotations = &value["metadata"]["annotations"];
    if annotations.is_object() {
        found.push(annotations);
    }
    for child in members(value).map(|(_, child)| child).chain(items(value)) {
        collect_annotations(child, found);
    }
}

/// The value in each map of annotations that has either key. The current key wins.
fn annotation_values(maps: &[&Value], (current, older): (&str, &str)) -> Vec<String> {
    let mut values = Vec::new();
    for annotations in maps {
        if let Some(value) = annotations[current]
            .as_str()
            .or(annotations[older].as_str())
        {
            values.push(value.to_owned());
        }
    }
    values
}

/// The controller that `managedBy` names, unless it is the kind's own.
fn other_controller(object: &Value) -> Option<&str> {
    let spec = &object["spec"];
    let named = spec["managedBy"]
        .as_str()
        .or(spec["runPolicy"]["managedBy"].as_str());
    named.filter(|name| !OWN_CONTROLLERS.contains(name))
}

fn manager(object: &Value) -> Option<String> {
    if let Some(name) = other_controller(object) {
        return Some(name.into());
    }
    // A workload suspends and resumes the objects that it owns, as a JobSet does its Jobs.
    let mut owners = items(&object["metadata"]["ownerReferences"]).iter();
    let parent = owners.find(|owner| owner["controller"] == true && Kind::of(owner).is_some())?;
    Some(format!(
        "{} {}",
        text(&parent["kind"]),
        text(&parent["name"])
    ))
}
