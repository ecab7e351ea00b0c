//! A workload's explanation: what its pods show, and what its request adds to that.

use provreq_api::{annotations::CONSUME_REQUEST, v1::ProvisioningRequest};
use serde::Deserialize;
use serde_json::Value;

use super::{
    case::{Case, is_refused_by_itself},
    evidence::Evidence,
    lineage::{Tie, runner},
    parts,
    pods::Account,
    query::Query,
    queue,
    report::{PodTally, Reach, Report},
};
use crate::{
    diagnose::{
        Booking, Obstacle, State,
        queue::{Block, Blocker, Standing},
        views::queue_name,
    },
    explain::{self, advised_for},
    finding::{Cause, Code, Finding, finding},
    inventory::{self, Entry, POD},
};

/// Whose findings are told, and in which order.
enum Order {
    PodsAlone,
    PodsFirst,
    RequestFirst,
    RequestAlone,
}

pub(super) fn explain(evidence: &Evidence, query: &Query) -> Vec<Report> {
    evidence
        .ties(query)
        .iter()
        .filter_map(|tie| explain_tie(evidence, tie))
        .collect()
}

/// Kueue comes first, then the request, then the pods: each has to let the workload by before the next matters.
fn explain_tie<'a>(evidence: &Evidence<'a>, tie: &Tie<'a>) -> Option<Report> {
    let of_request = tie
        .request
        .map(|request| parts::explain_whole(evidence, request));
    let Some(subject) = tie.workload.or(tie.queued) else {
        return of_request;
    };
    let booking = of_request.as_ref().and_then(|report| report.booking);
    let standing = tie.queued.map(|queued| {
        (
            queued.object,
            Standing::of(&evidence.all, queued.object, booking),
        )
    });
    let report = of_request.unwrap_or_else(|| {
        without_request(
            evidence,
            subject.object,
            tie.named,
            standing.as_ref().map(|(_, it)| it),
        )
    });
    match standing {
        Some((queued, Standing::Blocked(blocker))) => Some(held_back(
            evidence,
            subject.object,
            queued,
            &blocker,
            report,
        )),
        Some((_, Standing::Reserved { .. })) => {
            // Kueue says itself when it gives up.
            let reach = if report.reach == Reach::Provisioned {
                Reach::Provisioned
            } else {
                Reach::Waiting
            };
            Some(Report {
                findings: [mistakes(evidence, subject), report.findings].concat(),
                reach,
                ..report
            })
        }
        Some((_, Standing::Finished { has_failed, said })) if tie.workload.is_none() => {
            let (cause, reach) = if has_failed {
                (Cause::Failed, Reach::Hopeless)
            } else {
                (Cause::Finished, Reach::Finished)
            };
            let findings = vec![finding(
                cause,
                format!("it has ended, and Kueue says \"{said}\""),
                "it needs no more room",
            )];
            Some(Report {
                findings,
                reach,
                ..report
            })
        }
        // Kueue admits only once its request is provisioned. A request of the user's own is still to be waited for.
        Some(_) if tie.request.is_none_or(|request| is_kueues(request.object)) => Some(with_pods(
            evidence,
            tie,
            subject,
            Report {
                reach: Reach::Provisioned,
                ..report
            },
        )),
        Some(_) | None => Some(with_pods(evidence, tie, subject, report)),
    }
}

fn held_back<'a>(
    evidence: &Evidence<'a>,
    subject: &Value,
    queued: &'a Value,
    blocker: &Blocker<'a>,
    mut report: Report,
) -> Report {
    let (hold, lead) = queue::hold(evidence, queued, blocker);
    let has_its_nodes = report.reach == Reach::Provisioned
        && matches!(
            blocker.block,
            Block::OtherCheckPending | Block::TopologyPending
        );
    report.reach = match hold.retry {
        queue::Retry::Never => Reach::Hopeless,
        _ if has_its_nodes => Reach::Provisioned,
        _ => Reach::Waiting,
    };
    if report.booking.is_none() {
        report.summary = Report::on(subject, "is held back by Kueue", &[]).summary;
    }
    // Of a request, only why it has failed still matters.
    if report.booking.is_none() || blocker.block != Block::RetryBackoff {
        report.findings.clear();
    }
    report.findings.insert(0, lead);
    Report {
        hold: Some(hold),
        ..report
    }
}

fn is_kueues(request: &Value) -> bool {
    ProvisioningRequest::deserialize(request).is_ok_and(|request| explain::is_kueues(&request))
}

fn mistakes(evidence: &Evidence, workload: Entry) -> Vec<Finding> {
    evidence.mistakes(workload, |code| {
        use Code::{
            ClassAnnotation, MisplacedAnnotation, MisplacedParameter, OtherNodes, PodsExceedRequest,
        };
        matches!(
            code,
            ClassAnnotation
                | MisplacedAnnotation
                | MisplacedParameter
                | OtherNodes
                | PodsExceedRequest
        )
        .then_some(Cause::WorkloadMismatch)
    })
}

fn with_pods<'a>(
    evidence: &Evidence<'a>,
    tie: &Tie<'a>,
    workload: Entry<'a>,
    report: Report,
) -> Report {
    let mistakes = mistakes(evidence, workload);
    let case = Case::new(evidence, tie);
    let Some((case, diagnosis)) = case
        .as_ref()
        .and_then(|case| Some((case, case.diagnose(evidence)?)))
    else {
        let with_doubt = |found: Finding| match found.cause {
            Cause::BookingConsumed => Finding {
                next_step: "its pods are not at hand, so look at those".into(),
                ..found
            },
            _ => found,
        };
        let of_request = report.findings.into_iter().map(with_doubt).collect();
        return Report {
            findings: [mistakes, of_request].concat(),
            ..report
        };
    };

    let account = Account {
        diagnosis: &diagnosis,
        demand: &case.demand,
        request: case.requests.current(),
        booking: report.booking,
        has_pods: !case.pods.is_empty(),
        refusal: runner(&evidence.all, workload)
            .and_then(|runner| evidence.creation_failure(runner.object)),
    };
    let advised = |found| match account.request {
        Some(request) => advised_for(request, found),
        None => found,
    };
    let of_pods: Vec<_> = account.findings().into_iter().map(advised).collect();
    let needs_nodes = diagnosis.missing > 0 || diagnosis.unscheduled.is_some();
    let of_request = report.findings;
    let is_past_queues = !case.demand.is_suspended() && queue_name(workload.object).is_none();
    let needs_no_request = is_past_queues && tie.request.is_none() && tie.named.is_none();
    let reach = match diagnosis.state {
        State::Running => Reach::Running,
        State::Finished => Reach::Finished,
        State::Stopped(Obstacle::WorkloadFailed { .. }) => Reach::Hopeless,
        State::Stopped(_) if !needs_nodes || needs_no_request => Reach::Provisioned,
        State::Stopped(_) => report.reach,
    };
    let refusals = refusals_of_pods(evidence, workload.object, case);
    let findings = match order(&account, tie.queued.is_some()) {
        _ if tie.request.is_none() && !refusals.is_empty() => {
            [refusals, of_pods, mistakes].concat()
        }
        Order::PodsAlone => [of_pods, mistakes].concat(),
        Order::PodsFirst => [of_pods, mistakes, still_relevant(&of_request)].concat(),
        Order::RequestFirst => [mistakes, of_request, of_pods].concat(),
        Order::RequestAlone => [mistakes, of_request].concat(),
    };
    Report {
        findings,
        pods: Some(PodTally {
            wanted: diagnosis.created.saturating_add(diagnosis.missing),
            scheduled: diagnosis.scheduled,
            ready: diagnosis.ready,
        }),
        reach,
        ..report
    }
}

/// The autoscaler has looked at a pod that names no request as at any other, and a request would fare no better.
fn refusals_of_pods(evidence: &Evidence, workload: &Value, case: &Case) -> Vec<Finding> {
    let refused = case.pods.iter().filter(|pod| is_refused_by_itself(pod));
    let pods = refused.filter_map(|pod| {
        evidence
            .all
            .find(POD, inventory::namespace(workload), &pod.name)
    });
    pods.map(|pod| evidence.events().refusals(pod.object))
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

fn order(account: &Account, is_admitted: bool) -> Order {
    let has_faulty_request = account.booking.is_some_and(Booking::is_in_the_way);
    let has_no_room = has_faulty_request || (account.booking.is_none() && !is_admitted);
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
    let is_about_pods = |cause| {
        matches!(
            cause,
            Cause::Booked | Cause::BookingConsumed | Cause::NoRequest
        )
    };
    of_request
        .iter()
        .filter(|found| !is_about_pods(found.cause))
        .cloned()
        .collect()
}

fn without_request(
    evidence: &Evidence,
    workload: &Value,
    named: Option<&str>,
    standing: Option<&Standing>,
) -> Report {
    let found = match named {
        _ if let Some(Standing::Reserved { check, said }) = standing => {
            let words = if said.is_empty() {
                String::new()
            } else {
                format!(", whose check {check:?} says \"{said}\"")
            };
            let next_step =
                "Kueue keeps trying by itself; if this lasts, mend what the check names";
            finding(
                Cause::NoRequest,
                format!("it has quota, and waits for a request from Kueue{words}"),
                next_step,
            )
        }
        _ if standing.is_some() => finding(
            Cause::NoRequest,
            "Kueue has admitted it, and holds no request for it",
            "see its pods",
        ),
        _ if queue_name(workload).is_some() => finding(
            Cause::NoRequest,
            "Kueue makes a request only once the workload has quota, in a queue with a provisioning check",
            "its Workload would say more, and is not at hand; if `kubectl get workloads` has none for it, check that Kueue manages its kind",
        ),
        Some(name) => finding(
            Cause::UnknownRequest,
            format!(
                "it names the request {name:?}, which is not there, and such pods get no new nodes"
            ),
            format!(
                "unless they have nodes already, create the request or remove the annotation {CONSUME_REQUEST}"
            ),
        ),
        None => finding(
            Cause::NoRequest,
            "it names no request, and none was made for it",
            "to get room for all of its pods first, start it with `kubectl provreq run`",
        ),
    };
    Report {
        findings: vec![found],
        ..Report::on(
            workload,
            "has no ProvisioningRequest",
            &evidence.dump.unread,
        )
    }
}
