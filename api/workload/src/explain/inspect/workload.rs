//! The report on a workload. Kueue comes first, then the request, then the pods: each has to let it by before the next matters.

use serde_json::Value;

use super::{
    evidence::Evidence,
    hold::{Hold, Retry},
    kueue_findings::{Held, not_acting},
    missing_objects,
    owners::{Tie, runner},
    pods::PodWords,
    query::Query,
    report::{PodTally, Reach, Report},
    request::RequestCase,
    workload_pods::{PodCase, is_refused_by_itself},
    workload_summary,
};
use crate::{
    diagnose::{
        Booking, Diagnosis, Member, Problem, State,
        queue::{Block, Blocker, Queued, Standing, Step, TIME_TO_ACT},
        views::{condition, queue_name},
    },
    finding::{Code, Finding, title},
    inventory::{self, Entry},
};

/// The warnings about how a workload is tied to its request.
const MISMATCHES: [Code; 2] = [Code::WorkloadMismatch, Code::MisplacedAnnotation];

/// A workload, with all that is known about it.
pub(super) struct WorkloadCase<'e, 'a> {
    pub evidence: &'e Evidence<'a>,
    pub tie: &'e Tie<'a>,
    /// The user's own object, or Kueue's Workload if that is not at hand.
    pub subject: Entry<'a>,
    pub request: Option<RequestCase<'e, 'a>>,
    pods: Option<&'e PodCase<'e>>,
    pub diagnosis: Option<Diagnosis<'e>>,
}

struct Verdict {
    findings: Vec<Finding>,
    reach: Reach,
    hold: Option<Hold>,
}

/// Whose findings are given, and in which order.
enum Order {
    PodsAlone,
    PodsFirst,
    RequestFirst,
    RequestAlone,
}

pub(super) fn explain(evidence: &Evidence, query: &Query) -> Vec<Report> {
    let ties = evidence.ties(query);
    ties.iter()
        .filter_map(|tie| explain_tie(evidence, tie))
        .collect()
}

fn explain_tie<'a>(evidence: &Evidence<'a>, tie: &Tie<'a>) -> Option<Report> {
    let request = tie
        .request
        .map(|request| RequestCase::of_provision(evidence, request));
    let mut request = match request.transpose() {
        Ok(request) => request,
        Err(undecodable) => return Some(*undecodable),
    };
    let Some(subject) = tie.workload.or(tie.queued) else {
        return Some(request?.report());
    };
    if let Some((request, queued)) = request.as_mut().zip(tie.queued) {
        request.made_for = Some(queued.object);
    }
    let pods = PodCase::new(evidence, tie);
    let case = WorkloadCase {
        evidence,
        tie,
        subject,
        request,
        pods: pods.as_ref(),
        diagnosis: pods.as_ref().and_then(|pods| pods.diagnose(evidence)),
    };
    Some(case.report())
}

impl<'a> WorkloadCase<'_, 'a> {
    fn report(&self) -> Report {
        let Verdict {
            findings,
            reach,
            hold,
        } = self.verdict();
        let of_object = match &self.request {
            Some(request) => request.heading(),
            None => Report::on(self.subject.object, "", &self.evidence.dump.unread),
        };
        let pods = self.diagnosis.as_ref().map(|diagnosis| PodTally {
            wanted: diagnosis.created.saturating_add(diagnosis.missing),
            scheduled: diagnosis.scheduled,
            ready: diagnosis.ready,
        });
        Report {
            subject: title(self.subject.object),
            summary: workload_summary::summary(self, findings[0].code),
            chain: workload_summary::chain(self, pods),
            events: workload_summary::events(self, &findings),
            findings,
            hold,
            reach,
            pods,
            ..of_object
        }
    }

    fn verdict(&self) -> Verdict {
        let Some(queued) = self.tie.queued else {
            if queue_name(self.subject.object).is_some() && self.request.is_none() && self.is_held()
            {
                return Verdict::new(vec![missing_objects::workload(self)], Reach::Waiting);
            }
            return self.by_pods(self.request_reach());
        };
        let standing = Queued {
            all: &self.evidence.all,
            workload: queued.object,
            request: self.request.as_ref().map(|case| &case.request),
            has_all_requests: self.evidence.dump.has_all_requests(),
            as_of: self.evidence.as_of(),
        };
        match standing.standing() {
            Standing::Blocked(blocker) => self.held_back(queued.object, &blocker),
            Standing::Reserved { check, said } => {
                let of_request = match &self.request {
                    Some(request) => request.findings(),
                    None => vec![missing_objects::request_of_check(self, check, said)],
                };
                // Kueue says itself when it gives up.
                let is_booked = self.request_reach() == Reach::Provisioned;
                let reach = if is_booked {
                    Reach::Provisioned
                } else {
                    Reach::Waiting
                };
                Verdict::new([of_request, self.mistakes()].concat(), reach)
            }
            Standing::Finished { has_failed, said } if self.tie.workload.is_none() => {
                let (code, reach) = if has_failed {
                    (Code::Failed, Reach::Hopeless)
                } else {
                    (Code::Finished, Reach::Finished)
                };
                Verdict::new(
                    vec![Finding::new(code, "it has ended").quote("Kueue", said)],
                    reach,
                )
            }
            Standing::Admitted if self.is_start_overdue(queued.object) => Verdict::new(
                vec![not_acting("resume it, although it is admitted")],
                Reach::Provisioned,
            ),
            // Kueue admits only once its request is provisioned. A request of the user's own is still to be waited for.
            _ if self.request.as_ref().is_none_or(RequestCase::is_kueues) => {
                self.by_pods(Reach::Provisioned)
            }
            _ => self.by_pods(self.request_reach()),
        }
    }

    fn held_back(&self, workload: &'a Value, blocker: &Blocker<'a>) -> Verdict {
        let held = Held {
            evidence: self.evidence,
            subject: self.subject.object,
            workload,
            pods: self.members(),
            blocker,
        };
        let mut findings = vec![held.finding()];
        let hold = Hold::new(workload, blocker, findings[0].code);
        if let Some(request) = self
            .request
            .as_ref()
            .filter(|_| blocker.block == Block::RetryBackoff)
        {
            findings.extend(request.findings());
        }
        let is_past_the_request = matches!(
            blocker.block,
            Block::OtherCheckPending
                | Block::TopologyPending
                | Block::Due(Step::PassCheck | Step::Admit)
                | Block::Overdue(Step::PassCheck | Step::Admit)
        );
        let reach = match hold.retry {
            Retry::Never => Reach::Hopeless,
            _ if is_past_the_request && self.request_reach() == Reach::Provisioned => {
                Reach::Provisioned
            }
            _ => Reach::Waiting,
        };
        Verdict {
            findings,
            reach,
            hold: Some(hold),
        }
    }

    /// `reach` is how far it has come if its pods still need nodes.
    fn by_pods(&self, reach: Reach) -> Verdict {
        let Some((pods, diagnosis)) = self.pods.zip(self.diagnosis.as_ref()) else {
            return Verdict::new([self.mistakes(), self.of_request()].concat(), reach);
        };
        let runner = runner(&self.evidence.all, self.subject);
        let words = PodWords {
            diagnosis,
            demand: &pods.demand,
            request: pods.requests.current(),
            booking: self.request.as_ref().map(|request| request.booking),
            queued: self.tie.queued.map(|queued| queued.object),
            has_pods: !pods.pods.is_empty(),
            refusal: runner.and_then(|runner| self.evidence.creation_failure(runner.object)),
        };
        let findings = match self.order(&words) {
            Order::PodsAlone => {
                [self.refusal_of_pods(), words.findings(), self.mistakes()].concat()
            }
            Order::PodsFirst => [words.findings(), self.mistakes(), self.of_request()].concat(),
            Order::RequestFirst => [self.mistakes(), self.of_request(), words.findings()].concat(),
            Order::RequestAlone => [self.mistakes(), self.of_request()].concat(),
        };
        let needs_nodes = diagnosis.missing > 0 || diagnosis.unscheduled.is_some();
        let needs_no_request = !pods.demand.is_suspended()
            && queue_name(self.subject.object).is_none()
            && self.request.is_none()
            && self.tie.named.is_none();
        let reach = match diagnosis.state {
            State::Running => Reach::Running,
            State::Finished => Reach::Finished,
            State::Stopped(Problem::WorkloadFailed { .. }) => Reach::Hopeless,
            State::Stopped(_) if !needs_nodes || needs_no_request => Reach::Provisioned,
            State::Stopped(_) => reach,
        };
        Verdict::new(findings, reach)
    }

    fn order(&self, words: &PodWords) -> Order {
        let is_suspended = words.demand.is_suspended();
        let has_begun = words.has_pods || words.demand.tally.is_some() || words.refusal.is_some();
        let is_faulty = words.booking.is_some_and(Booking::is_in_the_way);
        let is_absent = words.booking.is_none() && words.queued.is_none();
        let is_booked = matches!(words.booking, Some(Booking::Held { .. }));
        match &words.diagnosis.state {
            State::Finished | State::Stopped(Problem::PinnedToQueuedNodes) => Order::PodsAlone,
            State::Running | State::Stopped(Problem::NotReady | Problem::WorkloadFailed { .. })
                if is_faulty =>
            {
                Order::PodsFirst
            }
            State::Running | State::Stopped(Problem::NotReady | Problem::WorkloadFailed { .. }) => {
                Order::PodsAlone
            }
            State::Stopped(Problem::NotCreated)
                if (is_faulty || is_absent) && (is_suspended || !has_begun) =>
            {
                Order::RequestAlone
            }
            State::Stopped(Problem::NotCreated) if is_booked && is_suspended => Order::RequestFirst,
            State::Stopped(Problem::NotCreated) if is_faulty => Order::PodsFirst,
            State::Stopped(Problem::NotCreated) => Order::PodsAlone,
            State::Stopped(_) if is_faulty || (is_absent && self.tie.named.is_some()) => {
                Order::RequestFirst
            }
            State::Stopped(_) => Order::PodsAlone,
        }
    }

    fn of_request(&self) -> Vec<Finding> {
        match &self.request {
            Some(request) => request.findings(),
            None => vec![missing_objects::request(self)],
        }
    }

    fn request_reach(&self) -> Reach {
        self.request
            .as_ref()
            .map_or(Reach::Waiting, RequestCase::reach)
    }

    fn mistakes(&self) -> Vec<Finding> {
        self.evidence.mistakes(self.subject, &MISMATCHES)
    }

    /// The autoscaler looks at a pod that names no request as at any other, and says why it adds no node.
    fn refusal_of_pods(&self) -> Vec<Finding> {
        let refused = self
            .members()
            .iter()
            .filter(|pod| is_refused_by_itself(pod));
        let mut objects = refused.filter_map(|pod| self.evidence.object_of(pod));
        Vec::from_iter(objects.find_map(|pod| self.evidence.events().refusal(pod).finding()))
    }

    pub fn members(&self) -> &[&Member] {
        self.pods.map_or(&[], |pods| &pods.pods)
    }

    /// Whether it is suspended, or its pods are gated, or nothing shows that it is not.
    fn is_held(&self) -> bool {
        let Some((pods, diagnosis)) = self.pods.zip(self.diagnosis.as_ref()) else {
            return true;
        };
        pods.demand.is_suspended() || (diagnosis.unseen > 0 && !pods.pods.is_empty())
    }

    fn is_start_overdue(&self, workload: &Value) -> bool {
        let admitted = condition(workload, "Admitted", true)
            .and_then(|it| inventory::time(&it["lastTransitionTime"]));
        self.pods.is_some_and(|pods| pods.demand.is_suspended())
            && admitted
                .is_some_and(|since| self.evidence.as_of().duration_since(since) > TIME_TO_ACT)
    }
}

impl Verdict {
    fn new(findings: Vec<Finding>, reach: Reach) -> Self {
        Self {
            findings,
            reach,
            hold: None,
        }
    }
}
