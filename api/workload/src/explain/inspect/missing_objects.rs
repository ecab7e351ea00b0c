//! Findings for a workload that has no request, or no Kueue Workload.

use provreq_api::annotations::CONSUME_REQUEST;

use super::workload_case::WorkloadCase;
use crate::{
    diagnose::queue::KUEUE_GRACE_PERIOD,
    finding::{Code, Finding, Kubectl},
    inventory::{self, WORKLOAD, text},
    kinds::templates::template_nodes,
    lint::kueue::{GROUP_SIZE_ANNOTATION, PRIORITY_LABEL},
};

/// The reasons of the Events in which Kueue reports that it cannot create a Workload.
const FAILURE_REASONS: [&str; 3] = [
    "ErrWorkloadCompose",
    "WorkloadPriorityClassNotFound",
    "JobNestingTooDeep",
];
/// The start of the autoscaler's message, which Kueue copies to its check.
const NO_CAPACITY: &str = "Capacity is not found";

pub(super) fn missing_request(case: &WorkloadCase) -> Finding {
    if case.related.kueue_workload.is_some() {
        return Finding::new(
            Code::Unknown,
            "Kueue has admitted it, and its pods were not read",
        );
    }
    if !case.evidence.dump.has_all_requests() {
        return Finding::new(
            Code::Unknown,
            "it may wait for a request, and those could not be read",
        );
    }
    if let Some(name) = case.related.named_request {
        let message = format!("it names the request {name:?}, which does not exist");
        return Finding::new(Code::UnknownRequest, message)
            .detail(format!(
                "pods with the annotation {CONSUME_REQUEST} get no new nodes"
            ))
            .advise("check that name, or whether the annotation is still needed");
    }
    let message = "it has no pods, and no request was made for it";
    let advice =
        "check what should start it; `kubectl provreq run` gets room for all of its pods first";
    Finding::new(Code::NoRequest, message).advise(advice)
}

/// Explains a Workload that has quota and no known request. `message` is that of its pending check.
pub(super) fn missing_request_for_check(
    case: &WorkloadCase,
    check: &str,
    message: &str,
) -> Finding {
    let finding = if case.evidence.dump.has_all_requests() {
        Finding::new(
            Code::NoRequest,
            "it has quota, and Kueue has made no request for it",
        )
    } else if message.starts_with(NO_CAPACITY) {
        Finding::new(
            Code::NoCapacity,
            "it has quota, and the autoscaler has found no capacity yet",
        )
    } else {
        Finding::new(
            Code::Unknown,
            "it has quota and waits for a check, and its request could not be read",
        )
    };
    finding.quote(&format!("the check {check}"), message)
}

/// Explains a suspended or gated object that names a queue, and whose Workload is not in the dump.
pub(super) fn missing_kueue_workload(case: &WorkloadCase) -> Finding {
    let (evidence, object) = (case.evidence, case.subject.object);
    let pods = case
        .own_pods()
        .iter()
        .filter_map(|pod| evidence.object_of(pod));
    let mut warnings = [object]
        .into_iter()
        .chain(pods)
        .flat_map(|it| evidence.events().warnings(it));
    let failure = warnings.find(|event| FAILURE_REASONS.contains(&event.reason));
    let is_new = inventory::created(object)
        .is_some_and(|it| evidence.as_of().duration_since(it) < KUEUE_GRACE_PERIOD);
    let are_workloads_known = evidence.dump.has_all_workloads || evidence.all.has_any(WORKLOAD);
    let finding = Finding::new(
        Code::WorkloadNotCreated,
        "Kueue has made no Workload for it",
    );
    let finding = match failure {
        Some(event) => finding.quote("Kueue", event.message),
        None if !are_workloads_known => {
            return Finding::new(
                Code::Unknown,
                "it is in a queue, and Kueue's Workloads were not read",
            );
        }
        None if is_new => {
            return Finding::new(Code::InProgress, "Kueue is about to make a Workload for it")
                .advise("wait");
        }
        None => finding,
    };

    let namespace = inventory::namespace(object);
    if let Some(size) = object["metadata"]["annotations"][GROUP_SIZE_ANNOTATION].as_str() {
        return finding.check(
            format!("check that all {size} pods of its group exist"),
            Kubectl::new("get pods").namespace(namespace),
        );
    }
    if let Some(class) = object["metadata"]["labels"][PRIORITY_LABEL].as_str() {
        return finding.check(
            format!("check that the WorkloadPriorityClass {class} exists"),
            Kubectl::new("get workloadpriorityclasses"),
        );
    }
    let mut classes = template_nodes(object)
        .into_iter()
        .map(|pod| text(&pod.value["spec"]["priorityClassName"]));
    if let Some(class) = classes.find(|class| !class.is_empty()) {
        let advice = format!(
            "check that the PriorityClass {class} exists; if it does not, only Kueue's log says so"
        );
        return finding.check(advice, Kubectl::new("get").named("priorityclass", [class]));
    }
    if failure.is_some() {
        return finding;
    }
    finding.check(
        "check that Kueue is running, and manages this kind and namespace",
        Kubectl::new("get pods -n kueue-system"),
    )
}
