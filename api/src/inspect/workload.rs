//! From a Job or a pod to its request.

use serde_json::Value;

use super::{Kind, Query, Report, evidence::Evidence, query::latest, request};
use crate::{
    annotations::CONSUME_REQUEST,
    conditions::Phase,
    explain::{Cause, Finding, finding},
    inventory::{self, Entry, Inventory, REQUEST, items, text},
    lint::{Code, kueue::is_queued, pods},
    marks,
};

pub(super) struct Tie<'a> {
    /// `None` if only its requests are at hand.
    workload: Option<Entry<'a>>,
    /// The request that its pods name.
    named: Option<&'a str>,
    pub request: Option<Entry<'a>>,
}

pub(super) fn ties<'a>(all: &Inventory<'a>, query: &Query) -> Vec<Tie<'a>> {
    let workloads = query.select(all);
    if let (Some(name), []) = (&query.name, &workloads[..]) {
        let requests = made_for(all, query.kind, query.namespace.as_deref(), name);
        return requests
            .into_iter()
            .map(|request| Tie { workload: None, named: None, request: Some(request) })
            .collect();
    }
    workloads.into_iter().map(|workload| tie(all, query.kind, workload)).collect()
}

fn tie<'a>(all: &Inventory<'a>, kind: Kind, workload: Entry<'a>) -> Tie<'a> {
    let namespace = inventory::namespace(workload.object);
    let holders = pods::holders(workload.object);
    let named = holders.iter().filter(|holder| holder.is_pod()).find_map(|pod| Some(pod.request()?.1));
    let request = match named {
        Some(name) => all.find(REQUEST, namespace, name),
        None => made_for(all, kind, namespace, inventory::name(workload.object)).pop(),
    };
    Tie { workload: Some(workload), named, request }
}

/// The last request that a controller made for a workload. Its pods name that only once it is provisioned.
fn made_for<'a>(all: &Inventory<'a>, kind: Kind, namespace: Option<&str>, name: &str) -> Vec<Entry<'a>> {
    let kind = kind.type_().1;
    // Kueue's Workload has this name, and then five digits of a hash.
    let stem = format!("{}-{name}-", kind.to_lowercase());
    let is_its = |owner: &Value| {
        let owner_name = text(&owner["name"]);
        let is_its_workload = owner_name.strip_prefix(&stem).is_some_and(|hash| hash.len() == 5);
        (owner["kind"] == kind && owner_name == name)
            || (owner["kind"] == inventory::WORKLOAD.1 && is_its_workload)
    };
    let label = marks::label_value(name);
    let is_made_for_it = |request: &Entry| {
        let metadata = &request.object["metadata"];
        inventory::is_in(request.object, namespace)
            && match items(&metadata["ownerReferences"]) {
                [] => metadata["labels"][marks::PROVISION_LABEL] == label,
                owners => owners.iter().any(is_its),
            }
    };
    latest(all.all(REQUEST).iter().copied().filter(is_made_for_it))
}

pub(super) fn explain(evidence: &Evidence, query: &Query) -> Vec<Report> {
    ties(&evidence.all, query).into_iter().filter_map(|tie| explain_tie(evidence, tie)).collect()
}

fn explain_tie(evidence: &Evidence, tie: Tie) -> Option<Report> {
    let Some(workload) = tie.workload else { return Some(request::explain(evidence, tie.request?)) };
    let mut report = match tie.request {
        Some(request) => request::explain(evidence, request),
        None => without_request(evidence, workload.object, tie.named),
    };
    let mut first = evidence.mistakes(workload, |code| {
        use Code::{ClassAnnotation, MisplacedAnnotation, MisplacedParameter, PodsExceedRequest};
        matches!(code, ClassAnnotation | MisplacedAnnotation | MisplacedParameter | PodsExceedRequest)
            .then_some(Cause::WorkloadMismatch)
    });
    let has_ended = [Phase::BookingExpired, Phase::CapacityRevoked, Phase::Failed]
        .iter()
        .any(|phase| phase.as_str() == report.phase);
    let is_unscheduled =
        workload.object["kind"] == "Pod" && text(&workload.object["spec"]["nodeName"]).is_empty();
    if is_unscheduled && has_ended && tie.named.is_some() {
        let description = "the pod has no node, and gets no new one while it names a request that has ended";
        first.push(finding(Cause::Stranded, description, format!("remove its annotation {CONSUME_REQUEST}")));
    }
    report.findings.splice(..0, first);
    report.findings.extend(from_scheduler(workload.object));
    Some(report)
}

fn without_request(evidence: &Evidence, workload: &Value, named: Option<&str>) -> Report {
    let found = match named {
        Some(name) => finding(
            Cause::UnknownRequest,
            format!("it names the request {name:?}, which is not there, and such pods get no new nodes"),
            format!(
                "unless they have nodes already, create the request or remove the annotation {CONSUME_REQUEST}"
            ),
        ),
        None if is_queued(workload) => finding(
            Cause::NoRequest,
            "Kueue makes a request only once the workload has quota, in a queue with a provisioning check",
            "look at its Workload with `kubectl describe workloads`",
        ),
        None => finding(
            Cause::NoRequest,
            "it names no request, and none was made for it",
            format!("to use one, annotate its pods with {CONSUME_REQUEST}"),
        ),
    };
    Report {
        findings: vec![found],
        ..Report::on(workload, "has no ProvisioningRequest", &evidence.dump.unread)
    }
}

fn from_scheduler(pod: &Value) -> Option<Finding> {
    let is_refusal =
        |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    let message = items(&pod["status"]["conditions"]).iter().find(is_refusal)?["message"].as_str()?;
    let next_step = "that is expected until the request's nodes are Ready";
    Some(finding(Cause::NotScheduled, format!("the scheduler says \"{message}\""), next_step))
}
