//! From a Job or a pod to its request.

use serde_json::Value;

use super::{Kind, Query, Report, evidence::Evidence, query::latest, request};
use crate::{
    annotations::CONSUME_REQUEST,
    classes::GKE_QUEUED_PROVISIONING,
    conditions::Phase,
    explain::{Cause, finding},
    inventory::{self, Entry, Inventory, POD, REQUEST, items, text},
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
    let pods = pods_of(&evidence.all, workload.object);
    let unscheduled = pods.iter().find(|pod| text(&pod["spec"]["nodeName"]).is_empty() && !has_finished(pod));
    let has_started =
        !pods.is_empty() || workload.object["status"]["ready"].as_i64().is_some_and(|ready| ready > 0);
    if has_finished(workload.object) || (has_started && unscheduled.is_none()) {
        let is_moot = |cause| {
            matches!(cause, Cause::Booked | Cause::BookingExpired | Cause::UnknownRequest | Cause::NoRequest)
        };
        report.findings.retain(|found| !is_moot(found.cause));
        let description =
            if has_finished(workload.object) { "it has finished" } else { "its pods have their nodes" };
        report.findings.push(finding(Cause::BookingConsumed, description, "nothing needs doing for them"));
    }

    let mistakes = evidence.mistakes(workload, |code| {
        use Code::{ClassAnnotation, MisplacedAnnotation, MisplacedParameter, PodsExceedRequest};
        matches!(code, ClassAnnotation | MisplacedAnnotation | MisplacedParameter | PodsExceedRequest)
            .then_some(Cause::WorkloadMismatch)
    });
    report.findings.splice(..0, mistakes);
    if let Some(pod) = unscheduled {
        add_unscheduled(&mut report, pod, tie.request.filter(|_| tie.named.is_some()));
    }
    Some(report)
}

/// The pod itself, or those of the Job.
fn pods_of<'a>(all: &Inventory<'a>, workload: &'a Value) -> Vec<&'a Value> {
    if inventory::type_of(workload) == POD {
        return vec![workload];
    }
    let is_it =
        |owner: &Value| owner["kind"] == workload["kind"] && owner["name"] == workload["metadata"]["name"];
    let is_its = |pod: &&Value| {
        inventory::is_in(pod, inventory::namespace(workload))
            && items(&pod["metadata"]["ownerReferences"]).iter().any(is_it)
    };
    all.all(POD).iter().map(|pod| pod.object).filter(is_its).collect()
}

fn has_finished(workload: &Value) -> bool {
    let status = &workload["status"];
    let is_final = |condition: &Value| {
        matches!(text(&condition["type"]), "Complete" | "Failed") && condition["status"] == "True"
    };
    matches!(text(&status["phase"]), "Succeeded" | "Failed")
        || items(&status["conditions"]).iter().any(is_final)
}

/// Adds what a pod without a node shows, given the request that it names.
fn add_unscheduled(report: &mut Report, pod: &Value, request: Option<Entry>) {
    let is_in = |phases: &[Phase]| phases.iter().any(|phase| phase.as_str() == report.phase);
    let has_expired = is_in(&[Phase::BookingExpired]);
    let has_ended = has_expired || is_in(&[Phase::CapacityRevoked, Phase::Failed]);
    if has_ended && let Some(request) = request {
        let name = inventory::name(pod);
        let description = format!(
            "the pod {name} has no node, and gets no new one while it names a request that has ended"
        );
        // GKE adds queued nodes only for a request.
        let next_step = if request.object["spec"]["provisioningClassName"] == GKE_QUEUED_PROVISIONING {
            "make the pods again for a new request".into()
        } else {
            format!("remove its annotation {CONSUME_REQUEST}, or make the pods again for a new request")
        };
        // A failure has a cause of its own, which comes first.
        let position = if has_expired { 0 } else { report.findings.len() };
        report.findings.insert(position, finding(Cause::Stranded, description, next_step));
    }

    let is_refusal =
        |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    if let Some(refusal) = items(&pod["status"]["conditions"]).iter().find(is_refusal) {
        let description = format!(
            "of the pod {}, the scheduler says \"{}\"",
            inventory::name(pod),
            text(&refusal["message"])
        );
        let next_step = if request.is_some() && !has_ended {
            "that is expected until the request's nodes are Ready; after that, compare the pod with its template"
        } else {
            "that is why the present nodes do not take it"
        };
        report.findings.push(finding(Cause::NotScheduled, description, next_step));
    }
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
