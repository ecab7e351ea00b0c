//! A workload's explanation: what its pods show, and what its request adds to that.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{
    evidence::Evidence,
    lineage::{Tie, runner},
    pods::Account,
    query::Query,
    report::Report,
    request, rerun,
};
use crate::{
    annotations::CONSUME_REQUEST,
    diagnose::{Booking, Census, Diagnosis, Expected, Member, Obstacle, Requests, Site, State},
    explain::{Cause, Finding, finding},
    inventory::{self, Entry, REQUEST},
    lint::{Code, kueue::is_queued},
    v1::ProvisioningRequest,
    workload::{Demand, progress::Stage},
};

/// What more could be read about the workloads of a query.
#[derive(Default)]
#[doc(hidden)]
pub struct Leads {
    /// The requests that their templates name.
    pub named: BTreeSet<String>,
    /// The other requests that their pods name, and that are not at hand.
    pub unread: BTreeSet<String>,
    /// Whether pods are missing, of which Events may tell.
    pub lacks_pods: bool,
    /// `None` if the nodes would tell nothing. Otherwise those at hand whose pods may.
    pub nodes: Option<Vec<String>>,
}

/// A workload, with what is at hand of its pods and of the requests that they name.
struct Case<'e> {
    demand: Demand,
    pods: Vec<&'e Member>,
    requests: Requests,
}

/// Whose findings are told, and in which order.
enum Order {
    PodsAlone,
    PodsFirst,
    RequestFirst,
    RequestAlone,
}

impl<'e> Case<'e> {
    fn new<'a>(evidence: &'e Evidence<'a>, tie: &Tie<'a>) -> Option<Self> {
        let entry = runner(&evidence.all, tie.workload?)?;
        let workload = entry.object;
        let demand = Demand::of(workload)?;
        let pods = evidence.pods_of(entry, &demand);
        let mut requests = Requests::default();
        let decoded = |entry: Entry| ProvisioningRequest::deserialize(entry.object).ok();
        let current = tie.request.map(|request| inventory::name(request.object));
        let named: BTreeSet<_> = pods.iter().filter_map(|pod| pod.request.as_deref()).collect();
        for name in named.into_iter().filter(|name| Some(*name) != current) {
            match evidence.all.find(REQUEST, inventory::namespace(workload), name) {
                Some(request) => requests.own.extend(decoded(request)),
                None => _ = requests.gone.insert(name.into()),
            }
        }
        requests.own.extend(tie.request.and_then(decoded));
        Some(Self { demand, pods, requests })
    }

    fn census(&self, evidence: &Evidence) -> Census<'_> {
        Census::new(self.pods.iter().copied(), Expected::Workload(&self.demand), &self.requests, evidence.now)
    }

    /// `None` if nothing is known of its pods.
    fn diagnose(&self, evidence: &Evidence) -> Option<Diagnosis<'_>> {
        if self.pods.is_empty() && !evidence.dump.has_all_pods {
            return Diagnosis::by_status(&self.demand);
        }
        let site = evidence.nodes().map(|nodes| Site { nodes, residents: evidence.members() });
        Some(self.census(evidence).diagnose(site))
    }
}

pub(super) fn leads(evidence: &Evidence, query: &Query) -> Leads {
    let mut leads = Leads::default();
    for tie in evidence.ties(query) {
        leads.named.extend(tie.named.map(Into::into));
        let Some(case) = Case::new(evidence, &tie) else { continue };
        leads
            .unread
            .extend(case.requests.gone.iter().filter(|name| Some(name.as_str()) != tie.named).cloned());
        let lacks_pods = case.diagnose(evidence).is_some_and(|diagnosis| diagnosis.missing > 0);
        leads.lacks_pods |= lacks_pods && case.demand.stage == Stage::Active;
        if let Some(inquiry) = case.census(evidence).inquiry() {
            let nodes = inquiry.nodes_to_search(evidence.nodes().unwrap_or_default());
            leads.nodes.get_or_insert_default().extend(nodes.iter().map(|node| node.name.clone()));
        }
    }
    leads
}

pub(super) fn explain(evidence: &Evidence, query: &Query) -> Vec<Report> {
    evidence.ties(query).iter().filter_map(|tie| explain_tie(evidence, tie)).collect()
}

fn explain_tie<'a>(evidence: &Evidence<'a>, tie: &Tie<'a>) -> Option<Report> {
    let Some(workload) = tie.workload else { return Some(request::explain(evidence, tie.request?)) };
    let report = match tie.request {
        Some(request) => request::explain(evidence, request),
        None => without_request(evidence, workload.object, tie.named),
    };
    let mistakes = evidence.mistakes(workload, |code| {
        use Code::{ClassAnnotation, MisplacedAnnotation, MisplacedParameter, PodsExceedRequest};
        matches!(code, ClassAnnotation | MisplacedAnnotation | MisplacedParameter | PodsExceedRequest)
            .then_some(Cause::WorkloadMismatch)
    });
    let case = Case::new(evidence, tie);
    let Some((case, diagnosis)) = case.as_ref().and_then(|case| Some((case, case.diagnose(evidence)?)))
    else {
        let with_doubt = |found: Finding| match found.cause {
            Cause::BookingConsumed => {
                Finding { next_step: "its pods are not at hand, so look at those".into(), ..found }
            }
            _ => found,
        };
        let of_request = report.findings.into_iter().map(with_doubt).collect();
        return Some(Report { findings: [mistakes, of_request].concat(), ..report });
    };

    let account = Account {
        diagnosis: &diagnosis,
        demand: &case.demand,
        request: case.requests.current(),
        booking: report.booking,
        has_pods: !case.pods.is_empty(),
        refusal: runner(&evidence.all, workload).and_then(|runner| evidence.creation_failure(runner.object)),
    };
    let of_pods = account.findings();
    let needs_nodes = diagnosis.missing > 0 || diagnosis.unscheduled.is_some();
    let current = case.requests.current().zip(report.booking).filter(|_| needs_nodes);
    let old =
        current.and_then(|(request, booking)| rerun::old_request(request, booking, Some(workload.object)));
    // Of a workload it is known whether it came later, so the request need not guess.
    let (edited, of_request): (Vec<_>, Vec<_>) = (report.findings.into_iter())
        .filter(|found| found.cause != Cause::OldRequest)
        .partition(|found| found.cause == Cause::TemplateEdited);
    let of_rerun = old.into_iter().chain(edited.into_iter().filter(|_| needs_nodes)).collect();
    let findings = match order(&account) {
        Order::PodsAlone => [of_pods, mistakes].concat(),
        Order::PodsFirst => [of_pods, mistakes, still_relevant(&of_request)].concat(),
        Order::RequestFirst => [mistakes, of_request, of_pods].concat(),
        Order::RequestAlone => [mistakes, of_request].concat(),
    };
    Some(Report { findings: [of_rerun, findings].concat(), ..report })
}

fn order(account: &Account) -> Order {
    let has_faulty_request = account.booking.is_some_and(Booking::is_in_the_way);
    let has_no_room = has_faulty_request || account.booking.is_none();
    let is_held = matches!(account.booking, Some(Booking::Held { .. }));
    let is_suspended = account.demand.is_suspended();
    let has_begun = account.has_pods || account.demand.tally.is_some() || account.refusal.is_some();
    match &account.diagnosis.state {
        State::Finished => Order::PodsAlone,
        State::Running | State::Stopped(Obstacle::NotReady | Obstacle::WorkloadFailed { .. }) => {
            if has_faulty_request {
                Order::PodsFirst
            } else {
                Order::PodsAlone
            }
        }
        State::Stopped(Obstacle::NotCreated) if has_no_room && (is_suspended || !has_begun) => {
            Order::RequestAlone
        }
        State::Stopped(Obstacle::NotCreated) if is_held && is_suspended => Order::RequestFirst,
        State::Stopped(Obstacle::NotCreated) => Order::PodsFirst,
        State::Stopped(_) if has_no_room => Order::RequestFirst,
        State::Stopped(_) => Order::PodsFirst,
    }
}

/// These three tell what to do with a request's pods, which is out of place once those have been looked at.
fn still_relevant(of_request: &[Finding]) -> Vec<Finding> {
    let is_about_pods = |cause| matches!(cause, Cause::Booked | Cause::BookingConsumed | Cause::NoRequest);
    of_request.iter().filter(|found| !is_about_pods(found.cause)).cloned().collect()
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
