//! Findings about a workload's pods.

use provreq_api::{
    annotations::CLASS_NAME, classes::GKE_QUEUED_PROVISIONING, internal::ANNOTATION_KEYS,
    v1::ProvisioningRequest,
};
use serde_json::Value;

use super::{fixes, format::short_list};
use crate::{
    diagnose::{Booking, Diagnosis, GKE_REQUEST_LABEL, PodState, Problem, State},
    finding::{Code, Finding, Kubectl},
    kinds::{Demand, progress::Life},
};

pub(super) struct PodFindings<'a> {
    pub diagnosis: &'a Diagnosis<'a>,
    pub demand: &'a Demand,
    pub request: Option<&'a ProvisioningRequest>,
    pub booking: Option<Booking>,
    /// Kueue's Workload for it.
    pub kueue_workload: Option<&'a Value>,
    /// Whether any of the workload's pods is in the dump, in any state.
    pub has_pods: bool,
    /// Why its controller last failed to create something.
    pub creation_failure: Option<&'a str>,
}

/// Returns what blocks the pods that are furthest behind, or `None` if nothing does.
pub fn obstacle(diagnosis: &Diagnosis, demand: &Demand, has_pods: bool) -> Option<Finding> {
    if !matches!(diagnosis.state, State::Stopped(_)) {
        return None;
    }
    let pod_findings = PodFindings {
        diagnosis,
        demand,
        request: None,
        booking: None,
        kueue_workload: None,
        has_pods,
        creation_failure: None,
    };
    pod_findings.findings().into_iter().next()
}

impl PodFindings<'_> {
    /// Returns at least one finding, unless the request is what blocks the pods.
    pub fn findings(&self) -> Vec<Finding> {
        let finding = match &self.diagnosis.state {
            State::Finished => Finding::new(
                Code::Finished,
                "it has done its work, and needs no more room",
            ),
            State::Running if self.diagnosis.ready == 0 => {
                Finding::new(Code::Running, "it wants no pods now")
            }
            State::Running => Finding::new(
                Code::Running,
                format!("all of its {} pod(s) are ready", self.diagnosis.ready),
            ),
            State::Stopped(Problem::WorkloadFailed { reason }) => {
                Finding::new(Code::Failed, "it has failed, and will not run again")
                    .quote("its controller", reason)
                    .advise("check its pods' logs")
            }
            State::Stopped(Problem::PinnedToQueuedNodes) => self.pinned(),
            State::Stopped(Problem::NodesMissing { unready }) if !unready.is_empty() => {
                self.unready_nodes(unready)
            }
            State::Stopped(problem) => {
                let all = [
                    self.stranded(),
                    self.not_scheduled(problem),
                    self.not_created(),
                    self.not_ready(),
                ];
                return all.into_iter().flatten().collect();
            }
        };
        vec![finding]
    }

    fn pinned(&self) -> Finding {
        let class = self
            .request
            .map_or("", |request| &request.spec.provisioning_class_name);
        let message = "GKE has given the pod a selector for queued nodes, since its class annotation is absent";
        let detail = format!(
            "no node of its request has the label {GKE_REQUEST_LABEL}, and a pod's selector cannot change"
        );
        Finding::new(Code::WorkloadMismatch, message)
            .detail(detail)
            .needing_action()
            .advise(format!(
                "make the pod again with the annotation {CLASS_NAME}: {class}"
            ))
    }

    fn unready_nodes(&self, unready: &[String]) -> Finding {
        let describe = Kubectl::new("describe").named("node", &unready[..1]);
        let names = short_list(unready.iter());
        if self.booking.is_some_and(Booking::is_over) {
            return Finding::new(
                Code::NotScheduled,
                format!("the booked nodes never became Ready: {names}"),
            )
            .detail("the booking is over, and another would only count on the same nodes")
            .needing_action()
            .check("check why they did not start", describe);
        }
        Finding::new(
            Code::NotScheduled,
            format!("the booked nodes have not become Ready yet: {names}"),
        )
        .check("wait while they boot; if that lasts, check them", describe)
    }

    fn stranded(&self) -> Option<Finding> {
        let stranded = &self.diagnosis.stranded;
        let namespace = Some(stranded.first()?.namespace.as_str()).filter(|it| !it.is_empty());
        let names: Vec<_> = stranded.iter().map(|pod| &pod.name).collect();
        let finding = Finding::new(
            Code::Stranded,
            format!(
                "no new node comes for the pod(s) {}",
                short_list(names.iter())
            ),
        )
        .detail(
            "they name a request that holds no room for them, and such pods trigger no scale-up",
        )
        .needing_action();
        if let Some(kueue_workload) = self.kueue_workload {
            let healthy = self.diagnosis.ready;
            let fix = format!(
                "have Kueue ask again, which restarts all of its pods, {healthy} healthy one(s) included"
            );
            return Some(match fixes::delete_workload(kueue_workload) {
                Some(command) => finding.fix_with(fix, command),
                None => finding.advise(
                    "check whether the pods can be made again, so that Kueue asks for them",
                ),
            });
        }
        // GKE adds queued nodes only for a request.
        let class = self
            .request
            .map(|it| it.spec.provisioning_class_name.as_str())
            .or(stranded[0].class.as_deref());
        if class == Some(GKE_QUEUED_PROVISIONING) {
            return Some(
                finding.advise("check whether the pods can be made again for a new request"),
            );
        }
        let (current, older) = ANNOTATION_KEYS[0];
        let annotate = Kubectl::new("annotate")
            .named("pod", &names)
            .namespace(namespace);
        let fix = "remove their annotation, and they get nodes as any pods do";
        Some(finding.fix_with(
            fix,
            annotate.words([format!("{current}-"), format!("{older}-")]),
        ))
    }

    fn not_scheduled(&self, problem: &Problem) -> Option<Finding> {
        let pod = self.diagnosis.unscheduled?;
        let (PodState::Unschedulable(quoted) | PodState::NotAttempted(quoted)) = &pod.state else {
            return None;
        };
        let is_explained =
            !self.diagnosis.stranded.is_empty() || self.booking.is_some_and(Booking::is_blocking);
        if is_explained && quoted.is_empty() {
            return None;
        }
        let message = match (problem, &pod.state) {
            (Problem::NodesMissing { .. }, _) => {
                "the booked nodes have not all come, or the pods need more than their template says"
                    .into()
            }
            (Problem::NodesTaken { node, by }, _) => {
                format!(
                    "other pods took the room on {node}: {}",
                    short_list(by.iter())
                )
            }
            (Problem::MorePodsThanBooked { booked }, _) => {
                format!("there are more pods than the {booked} booked")
            }
            (_, PodState::NotAttempted(_)) => {
                format!("the scheduler has yet to try the pod {}", pod.name)
            }
            _ => format!("the pod {} has no node", pod.name),
        };
        let finding = Finding::new(Code::NotScheduled, message).quote("the scheduler", quoted);
        let may_get_nodes =
            pod.request.is_some() && self.booking.is_some_and(|booking| !booking.is_over());
        Some(match pod.state {
            _ if is_explained => finding,
            PodState::NotAttempted(_) => {
                finding.advise("if that lasts, check its scheduling gates and its scheduler")
            }
            _ if pod.failed_prefilter() => {
                finding.advise("check what the scheduler names; more nodes will not help")
            }
            _ if may_get_nodes => finding.advise(
                "wait until the request's nodes are Ready; then check the pod against its template",
            ),
            _ => finding.advise("check whether nodes that suit it are on their way"),
        })
    }

    fn not_created(&self) -> Option<Finding> {
        let Diagnosis {
            created, missing, ..
        } = *self.diagnosis;
        if missing == 0 {
            return None;
        }
        let count = format!(
            "only {created} of {} pod(s) exist",
            created.saturating_add(missing)
        );
        if self.demand.stage == Life::Suspended {
            let finding = Finding::new(
                Code::PodsNotCreated,
                format!("{count}, since it is suspended"),
            );
            if self.booking.is_some_and(Booking::is_over) {
                return Some(
                    finding.detail("its booking is over, so it needs a new one before it resumes"),
                );
            }
            return Some(finding);
        }
        let finding = Finding::new(Code::PodsNotCreated, count);
        Some(match self.creation_failure {
            Some(failure) => finding
                .quote("its controller", failure)
                .advise("check what the message names"),
            None => finding.advise(
                "check its Events, and whether its controller is waiting after pods that failed",
            ),
        })
    }

    fn not_ready(&self) -> Option<Finding> {
        let Diagnosis {
            created,
            scheduled,
            ready,
            ..
        } = *self.diagnosis;
        let unready = if self.has_pods {
            scheduled - ready
        } else {
            created - ready
        };
        if unready == 0 {
            return None;
        }
        let finding = Finding::new(
            Code::PodsNotReady,
            format!("{unready} pod(s) are not ready"),
        );
        Some(match &self.diagnosis.trouble {
            _ if !self.has_pods => finding.advise("check the pods, which were not read"),
            Some(trouble) => finding
                .detail(trouble)
                .advise("they have their nodes, so check what the message names"),
            None => finding
                .advise("they have their nodes; if that lasts, check their Events and probes"),
        })
    }
}
