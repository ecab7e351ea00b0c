//! Mistakes in what Kueue reads: AdmissionChecks, and the parameters that workloads give as annotations.

use provreq_api::{
    classes::{
        self, GKE_QUEUED_PROVISIONING,
        parameters::{DEFAULT_MAX_RUN_DURATION_SECONDS, MAX_RUN_DURATION_SECONDS},
    },
    kueue::{CONTROLLER_NAME, PARAMETER_ANNOTATION_PREFIX},
};
use serde_json::Value;

use super::{Code, Finding, class};
use crate::{
    diagnose::kueue_objects::queue_name,
    inventory::{self, CONFIG, Inventory, REQUEST, text},
    kinds::{Kind, ParametersOn, templates::TemplateNode},
};

pub(crate) const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub(crate) const GROUP_SIZE_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-total-count";
pub(crate) const TIME_LIMIT_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";

pub(super) fn check_admission_check<'a>(all: &Inventory<'a>, check: &'a Value) -> Option<Finding> {
    let reference = &check["spec"]["parameters"];
    let controller = text(&check["spec"]["controllerName"]);
    if controller != CONTROLLER_NAME {
        // Another vendor's controller may read the same configs.
        let is_vendors = controller.contains('/') && !controller.to_lowercase().contains("kueue");
        if reference["kind"] != CONFIG.1 || is_vendors {
            return None;
        }
        let message = format!(
            "no controller is known as {controller:?}, so the check would never become active"
        );
        let fix = format!("use {CONTROLLER_NAME:?}");
        return Some(Finding::in_field(
            Code::BadSpec,
            "spec.controllerName",
            message,
            fix,
        ));
    }
    let name = text(&reference["name"]);
    let (path, problem) = if (text(&reference["apiGroup"]), text(&reference["kind"])) != CONFIG {
        (
            "spec.parameters",
            format!("the check does not refer to a {} of {}", CONFIG.1, CONFIG.0),
        )
    } else if all.has_any(CONFIG) && all.find(CONFIG, None, name).is_none() {
        (
            "spec.parameters.name",
            format!("the config {name:?} is not among these objects"),
        )
    } else {
        return None;
    };
    let message = format!("{problem}, and without one it admits no workload");
    Some(Finding::in_field(
        Code::MissingConfig,
        path,
        message,
        "add the config, or correct the reference",
    ))
}

/// The spec of the config that workloads will get. `None` unless the input has exactly one config.
fn only_config<'a>(all: &Inventory<'a>) -> Option<&'a Value> {
    match all.all(CONFIG) {
        [config] => Some(&config.object["spec"]),
        _ => None,
    }
}

pub(super) fn check_parameters(
    all: &Inventory,
    object: &Value,
    template_node: &TemplateNode,
) -> Vec<Finding> {
    let class = only_config(all).and_then(|config| config["provisioningClassName"].as_str());
    let is_read_only_on_top =
        Kind::of(object).is_some_and(|kind| kind.parameters == ParametersOn::Top);
    let mut warnings = Vec::new();
    for (key, value) in template_node.annotations() {
        let Some(parameter) = key.strip_prefix(PARAMETER_ANNOTATION_PREFIX) else {
            continue;
        };
        let path = template_node.path_of_annotation(key);
        if is_read_only_on_top
            && !template_node.is_root()
            && object["metadata"]["annotations"][key] != *value
        {
            let kind = text(&object["kind"]);
            let message =
                format!("Kueue reads this only on the {kind} itself, so it has no effect here");
            let fix = format!("move it to the {kind}'s metadata.annotations");
            warnings.push(Finding::in_field(
                Code::MisplacedAnnotation,
                &path,
                message,
                fix,
            ));
        }
        let Some(value) = value.as_str() else {
            warnings.push(Finding::in_field(
                Code::BadParameter,
                path,
                "an annotation has to be a string",
                "put it in quotes",
            ));
            continue;
        };
        if class.is_none_or(|class| classes::WORKING.contains(&class))
            && let Some(found) = class::check_parameter(class, parameter, value)
        {
            warnings.push(Finding { path, ..found });
        }
    }
    warnings
}

/// Compares how long the pods may run with how long GKE leaves them their nodes.
pub(super) fn check_run_duration<'a>(
    all: &Inventory<'a>,
    object: &'a Value,
    pod: &TemplateNode<'a>,
) -> Option<Finding> {
    let time_limit = text(&object["metadata"]["labels"][TIME_LIMIT_LABEL])
        .parse()
        .ok();
    let deadline: i64 = pod.deadline.into_iter().chain(time_limit).min()?;
    let given = run_duration_parameter(all, object, pod)?;
    let duration = if given.is_null() {
        DEFAULT_MAX_RUN_DURATION_SECONDS.into()
    } else {
        text(given).parse().ok()?
    };
    if deadline <= duration {
        return None;
    }
    let message = format!(
        "the pods may run for {deadline} seconds, and GKE deletes their nodes after {duration}"
    );
    let fix = format!("raise {MAX_RUN_DURATION_SECONDS}, or shorten the deadline");
    Some(Finding::in_field(
        Code::ShortRunDuration,
        pod.path_of("spec"),
        message,
        fix,
    ))
}

/// The `maxRunDurationSeconds` of the request that the pods will use, which is null if that request has none.
/// `None` if the request is not known, or is not for GKE's queue.
fn run_duration_parameter<'a>(
    all: &Inventory<'a>,
    object: &'a Value,
    pod: &TemplateNode<'a>,
) -> Option<&'a Value> {
    if let Some((_, name)) = pod.request() {
        let request = all.find(REQUEST, inventory::namespace(object), name)?;
        let spec = &request.object["spec"];
        if !is_for_gke_queue(spec) {
            return None;
        }
        return Some(&spec["parameters"][MAX_RUN_DURATION_SECONDS]);
    }

    // Kueue will make the request from its config, and the workload's annotation overrides the config.
    let config = only_config(all);
    if config.is_some_and(|config| !is_for_gke_queue(config)) {
        return None;
    }
    let key = format!("{PARAMETER_ANNOTATION_PREFIX}{MAX_RUN_DURATION_SECONDS}");
    if let Some(annotated) = object["metadata"]["annotations"].get(key) {
        return Some(annotated);
    }
    match config {
        Some(config) if queue_name(object).is_some() => {
            Some(&config["parameters"][MAX_RUN_DURATION_SECONDS])
        }
        _ => None,
    }
}

/// `spec` is that of a request or a config.
fn is_for_gke_queue(spec: &Value) -> bool {
    spec["provisioningClassName"] == GKE_QUEUED_PROVISIONING
}
