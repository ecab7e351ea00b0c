//! The report on a workload. We check Kueue first, then the request, then the pods, since each step matters only once
//! the one before has passed.

use serde_json::Value;

use super::{
    blocked_workload::BlockedWorkload,
    evidence::Evidence,
    hold::{Hold, Retry},
    kueue_findings::not_acting,
    missing_objects,
    no_scale_up::NoScaleUp,
    owners::{RelatedObjects, template_owner},
    pods::PodFindings,
    query::Query,
    report::{PodSummary, Readiness, Report},
    request_case::RequestCase,
    workload_case::WorkloadCase,
    workload_pods::{WorkloadPods, is_unschedulable_without_request},
    workload_summary,
};
use crate::{
    diagnose::{
        Booking, Problem, State,
        kueue_objects::{condition, queue_name},
        queue::{
            AdmissionState, BlockReason, Blocker, KUEUE_GRACE_PERIOD, KueueStep, KueueWorkload,
        },
    },
    finding::{Code, Finding, title},
    inventory,
};

/// The warnings about how a workload is tied to its request.
const MISMATCHES: [Code; 2] = [Code::WorkloadMismatch, Code::MisplacedAnnotation];

struct Explanation {
    findings: Vec<Finding>,
    readiness: Readiness,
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
    let related_objects = evidence.related_objects(query);
    related_objects
        .iter()
        .filter_map(|related| explain_workload(evidence, related))
        .collect()
}

fn explain_workload<'a>(evidence: &Evidence<'a>, related: &RelatedObjects<'a>) -> Option<Report> {
    let mut request = None;
    if let Some(entry) = related.request {
        match RequestCase::of_provision(evidence, entry) {
            Ok(case) => request = Some(case),
            Err(undecodable) => return Some(*undecodable),
        }
    }
    let Some(subject) = related.workload.or(related.kueue_workload) else {
        return Some(request?.report());
    };
    if let (Some(request), Some(kueue_workload)) = (&mut request, related.kueue_workload) {
        request.kueue_workload = Some(kueue_workload.object);
    }
    let pods = WorkloadPods::new(evidence, related);
    let case = WorkloadCase {
        evidence,
        related,
        subject,
        request,
        pods: pods.as_ref(),
        diagnosis: pods.as_ref().and_then(|pods| pods.diagnose(evidence)),
    };
    Some(case.report())
}

impl<'a> WorkloadCase<'_, 'a> {
    fn report(&self) -> Report {
        let Explanation {
            findings,
            readiness,
            hold,
        } = self.explanation();
        let base = match &self.request {
            Some(request) => request.report_without_findings(),
            None => Report::on(self.subject.object, "", &self.evidence.dump.unread),
        };
        let pods = self.diagnosis.as_ref().map(|diagnosis| PodSummary {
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
            readiness,
            pods,
            ..base
        }
    }

    fn explanation(&self) -> Explanation {
        let Some(kueue_workload) = self.related.kueue_workload else {
            if queue_name(self.subject.object).is_some()
                && self.request.is_none()
                && self.is_suspended_or_gated()
            {
                return Explanation::new(
                    vec![missing_objects::missing_kueue_workload(self)],
                    Readiness::Waiting,
                );
            }
            return self.explain_by_pods(self.request_readiness());
        };
        let workload = KueueWorkload {
            all: &self.evidence.all,
            workload: kueue_workload.object,
            request: self.request.as_ref().map(|case| &case.request),
            has_all_requests: self.evidence.dump.has_all_requests(),
            as_of: self.evidence.as_of(),
        };
        match workload.admission_state() {
            AdmissionState::Blocked(blocker) => {
                self.explain_blocked(kueue_workload.object, &blocker)
            }
            AdmissionState::Reserved { check, message } => {
                let request_findings = match &self.request {
                    Some(request) => request.findings(),
                    None => vec![missing_objects::missing_request_for_check(
                        self, check, message,
                    )],
                };
                // Kueue may retry a failed request and reports when it gives up, so this is never `Failed`.
                let is_booked = self.request_readiness() == Readiness::Provisioned;
                let readiness = if is_booked {
                    Readiness::Provisioned
                } else {
                    Readiness::Waiting
                };
                Explanation::new([request_findings, self.lint_warnings()].concat(), readiness)
            }
            AdmissionState::Finished {
                has_failed,
                message,
            } if self.related.workload.is_none() => {
                let (code, readiness) = if has_failed {
                    (Code::Failed, Readiness::Failed)
                } else {
                    (Code::Finished, Readiness::Finished)
                };
                Explanation::new(
                    vec![Finding::new(code, "it has ended").quote("Kueue", message)],
                    readiness,
                )
            }
            AdmissionState::Admitted if self.is_start_overdue(kueue_workload.object) => {
                Explanation::new(
                    vec![not_acting("resume it, although it is admitted")],
                    Readiness::Provisioned,
                )
            }
            // Kueue admits a workload only once its own request is provisioned. A request that the user made may
            // still be pending.
            _ if self
                .request
                .as_ref()
                .is_none_or(RequestCase::is_owned_by_kueue) =>
            {
                self.explain_by_pods(Readiness::Provisioned)
            }
            _ => self.explain_by_pods(self.request_readiness()),
        }
    }

    fn explain_blocked(&self, workload: &'a Value, blocker: &Blocker<'a>) -> Explanation {
        let blocked = BlockedWorkload {
            evidence: self.evidence,
            subject: self.subject.object,
            workload,
            pods: self.own_pods(),
            blocker,
        };
        let mut findings = vec![blocked.finding()];
        let hold = Hold::new(workload, blocker, findings[0].code);
        if blocker.reason == BlockReason::RetryBackoff
            && let Some(request) = &self.request
        {
            findings.extend(request.findings());
        }
        let is_past_the_request = matches!(
            blocker.reason,
            BlockReason::OtherCheckPending
                | BlockReason::TopologyPending
                | BlockReason::Due(KueueStep::PassCheck | KueueStep::Admit)
                | BlockReason::Overdue(KueueStep::PassCheck | KueueStep::Admit)
        );
        let readiness = match hold.retry {
            Retry::Never => Readiness::Failed,
            _ if is_past_the_request && self.request_readiness() == Readiness::Provisioned => {
                Readiness::Provisioned
            }
            _ => Readiness::Waiting,
        };
        Explanation {
            findings,
            readiness,
            hold: Some(hold),
        }
    }

    /// Explains the workload by its pods. `readiness` is the progress to report if they still need nodes.
    fn explain_by_pods(&self, readiness: Readiness) -> Explanation {
        let (Some(pods), Some(diagnosis)) = (self.pods, &self.diagnosis) else {
            return Explanation::new(
                [self.lint_warnings(), self.request_findings()].concat(),
                readiness,
            );
        };
        let template_owner = template_owner(&self.evidence.all, self.subject);
        let pod_findings = PodFindings {
            diagnosis,
            demand: &pods.demand,
            request: pods.requests.current(),
            booking: self.request.as_ref().map(|request| request.booking),
            kueue_workload: self
                .related
                .kueue_workload
                .map(|kueue_workload| kueue_workload.object),
            has_pods: !pods.pods.is_empty(),
            creation_failure: template_owner
                .and_then(|template_owner| self.evidence.creation_failure(template_owner.object)),
        };
        let findings = match self.order(&pod_findings) {
            Order::PodsAlone => [
                self.no_scale_up_of_pods(),
                pod_findings.findings(),
                self.lint_warnings(),
            ]
            .concat(),
            Order::PodsFirst => [
                pod_findings.findings(),
                self.lint_warnings(),
                self.request_findings(),
            ]
            .concat(),
            Order::RequestFirst => [
                self.lint_warnings(),
                self.request_findings(),
                pod_findings.findings(),
            ]
            .concat(),
            Order::RequestAlone => [self.lint_warnings(), self.request_findings()].concat(),
        };
        let needs_nodes = diagnosis.missing > 0 || diagnosis.unscheduled.is_some();
        let needs_no_request = !pods.demand.is_suspended()
            && queue_name(self.subject.object).is_none()
            && self.request.is_none()
            && self.related.named_request.is_none();
        let readiness = match diagnosis.state {
            State::Running => Readiness::Running,
            State::Finished => Readiness::Finished,
            State::Stopped(Problem::WorkloadFailed { .. }) => Readiness::Failed,
            State::Stopped(_) if !needs_nodes || needs_no_request => Readiness::Provisioned,
            State::Stopped(_) => readiness,
        };
        Explanation::new(findings, readiness)
    }

    fn order(&self, pod_findings: &PodFindings) -> Order {
        let is_suspended = pod_findings.demand.is_suspended();
        let has_begun = pod_findings.has_pods
            || pod_findings.demand.status_counts.is_some()
            || pod_findings.creation_failure.is_some();
        let is_request_blocking = pod_findings.booking.is_some_and(Booking::is_blocking);
        let has_no_request =
            pod_findings.booking.is_none() && pod_findings.kueue_workload.is_none();
        let is_booked = matches!(pod_findings.booking, Some(Booking::Held { .. }));
        match &pod_findings.diagnosis.state {
            State::Finished | State::Stopped(Problem::PinnedToQueuedNodes) => Order::PodsAlone,
            State::Running | State::Stopped(Problem::NotReady | Problem::WorkloadFailed { .. })
                if is_request_blocking =>
            {
                Order::PodsFirst
            }
            State::Running | State::Stopped(Problem::NotReady | Problem::WorkloadFailed { .. }) => {
                Order::PodsAlone
            }
            State::Stopped(Problem::NotCreated)
                if (is_request_blocking || has_no_request) && (is_suspended || !has_begun) =>
            {
                Order::RequestAlone
            }
            State::Stopped(Problem::NotCreated) if is_booked && is_suspended => Order::RequestFirst,
            State::Stopped(Problem::NotCreated) if is_request_blocking => Order::PodsFirst,
            State::Stopped(Problem::NotCreated) => Order::PodsAlone,
            State::Stopped(_)
                if is_request_blocking
                    || (has_no_request && self.related.named_request.is_some()) =>
            {
                Order::RequestFirst
            }
            State::Stopped(_) => Order::PodsAlone,
        }
    }

    fn request_findings(&self) -> Vec<Finding> {
        match &self.request {
            Some(request) => request.findings(),
            None => vec![missing_objects::missing_request(self)],
        }
    }

    fn request_readiness(&self) -> Readiness {
        self.request
            .as_ref()
            .map_or(Readiness::Waiting, RequestCase::readiness)
    }

    fn lint_warnings(&self) -> Vec<Finding> {
        self.evidence.lint_warnings(self.subject, &MISMATCHES)
    }

    /// The autoscaler treats a pod that names no request like any other, so its Events say why no node is added.
    fn no_scale_up_of_pods(&self) -> Vec<Finding> {
        for pod in self.own_pods() {
            if is_unschedulable_without_request(pod)
                && let Some(object) = self.evidence.object_of(pod)
                && let Some(finding) = NoScaleUp::of(self.evidence, object, &[&pod.needs]).finding()
            {
                return vec![finding];
            }
        }
        Vec::new()
    }

    /// Whether the workload is suspended or its pods are gated. If its pods are unknown, we assume so.
    fn is_suspended_or_gated(&self) -> bool {
        let (Some(pods), Some(diagnosis)) = (self.pods, &self.diagnosis) else {
            return true;
        };
        pods.demand.is_suspended() || (diagnosis.unseen > 0 && !pods.pods.is_empty())
    }

    fn is_start_overdue(&self, workload: &Value) -> bool {
        let admitted = condition(workload, "Admitted", true)
            .and_then(|it| inventory::time(&it["lastTransitionTime"]));
        self.pods.is_some_and(|pods| pods.demand.is_suspended())
            && admitted.is_some_and(|since| {
                self.evidence.as_of().duration_since(since) > KUEUE_GRACE_PERIOD
            })
    }
}

impl Explanation {
    fn new(findings: Vec<Finding>, readiness: Readiness) -> Self {
        Self {
            findings,
            readiness,
            hold: None,
        }
    }
}
