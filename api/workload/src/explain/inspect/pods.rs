//! The words for what a workload's pods show.

use provreq_api::{
    annotations::CONSUME_REQUEST, classes::GKE_QUEUED_PROVISIONING, v1::ProvisioningRequest,
};

use crate::{
    diagnose::{Booking, Diagnosis, Names, Obstacle, PodState, State},
    finding::{Cause, Finding, finding},
    kinds::{Demand, progress::Life},
};

pub(super) struct Account<'a> {
    pub diagnosis: &'a Diagnosis<'a>,
    pub demand: &'a Demand,
    pub request: Option<&'a ProvisioningRequest>,
    pub booking: Option<Booking>,
    /// Whether any of its pods is at hand, in whatever state.
    pub has_pods: bool,
    /// Why its controller last failed to create something.
    pub refusal: Option<&'a str>,
}

impl Account<'_> {
    /// There is at least one, unless the request is in the way.
    pub fn findings(&self) -> Vec<Finding> {
        let subject = format!("the {} {}", self.demand.kind.name, self.demand.name);
        match &self.diagnosis.state {
            State::Finished => {
                vec![finding(
                    Cause::Finished,
                    format!("{subject} has finished"),
                    "it needs no more room",
                )]
            }
            State::Running if self.diagnosis.ready == 0 => {
                vec![finding(
                    Cause::Running,
                    format!("{subject} wants no pods now"),
                    "if it should, see its spec",
                )]
            }
            State::Running => {
                let description = format!(
                    "{subject} has all of its {} pod(s) ready",
                    self.diagnosis.ready
                );
                vec![finding(Cause::Running, description, "nothing needs doing")]
            }
            State::Stopped(Obstacle::WorkloadFailed { reason }) => {
                let detail = if reason.is_empty() {
                    String::new()
                } else {
                    format!(" ({reason})")
                };
                let next_step = "it will not run again, so see its pods' logs and make it anew";
                vec![finding(
                    Cause::Failed,
                    format!("{subject} has failed{detail}"),
                    next_step,
                )]
            }
            State::Stopped(obstacle) => {
                let all = [
                    self.stranded(),
                    self.not_scheduled(obstacle),
                    self.not_created(),
                    self.not_ready(),
                ];
                all.into_iter().flatten().collect()
            }
        }
    }

    fn stranded(&self) -> Option<Finding> {
        let names: Vec<_> = self
            .diagnosis
            .stranded
            .iter()
            .map(|pod| pod.name.clone())
            .collect();
        if names.is_empty() {
            return None;
        }
        let description = format!(
            "no new node comes for the pod(s) {} while they name a request that holds no room for them",
            Names(&names)
        );
        // GKE adds queued nodes only for a request.
        let next_step = match self.request {
            Some(request) if request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING => {
                "make the pods again for a new request".into()
            }
            _ => {
                format!(
                    "remove their annotation {CONSUME_REQUEST}, or make the pods again for a new request"
                )
            }
        };
        Some(finding(Cause::Stranded, description, next_step))
    }

    fn not_scheduled(&self, obstacle: &Obstacle) -> Option<Finding> {
        let pod = self.diagnosis.unscheduled?;
        let (PodState::Refused(message) | PodState::Untried(message)) = &pod.state else {
            return None;
        };
        let is_explained =
            !self.diagnosis.stranded.is_empty() || self.booking.is_none_or(Booking::is_in_the_way);
        let said = match message.as_str() {
            "" if is_explained => return None,
            "" => format!("the scheduler has yet to try the pod {}", pod.name),
            _ => format!("of the pod {}, the scheduler says \"{message}\"", pod.name),
        };
        let description = match obstacle {
            Obstacle::NotScheduled { .. } | Obstacle::BookingEnded => said,
            _ => format!("{obstacle}, and {said}"),
        };
        let may_get_nodes =
            pod.request.is_some() && self.booking.is_some_and(|booking| !booking.is_over());
        let next_step = match pod.state {
            PodState::Untried(_) => "if that lasts, see its scheduling gates and its scheduler",
            _ if may_get_nodes && self.diagnosis.stranded.is_empty() => {
                "that is expected until the request's nodes are Ready; after that, compare the pod with its template"
            }
            _ => "that is why the present nodes do not take it",
        };
        Some(finding(Cause::NotScheduled, description, next_step))
    }

    fn not_created(&self) -> Option<Finding> {
        let Diagnosis {
            created, missing, ..
        } = *self.diagnosis;
        let count = format!(
            "only {created} of {} pod(s) exist",
            created.saturating_add(missing)
        );
        let (description, next_step) = match (&self.demand.stage, self.refusal) {
            _ if missing == 0 => return None,
            (Life::Suspended, _) if self.booking.is_some_and(Booking::is_over) => (
                format!("{count}, since it is suspended"),
                "its booking is over, so get a new one before it resumes",
            ),
            (Life::Suspended, _) => (
                format!("{count}, since it is suspended"),
                "it makes them once it is resumed",
            ),
            (_, Some(said)) => (
                format!("{count}, and its controller says \"{said}\""),
                "mend what that names",
            ),
            (_, None) => (
                count,
                "see its Events, and whether its controller is waiting after pods that failed",
            ),
        };
        Some(finding(Cause::PodsNotCreated, description, next_step))
    }

    fn not_ready(&self) -> Option<Finding> {
        let Diagnosis {
            created,
            scheduled,
            ready,
            ref trouble,
            ..
        } = *self.diagnosis;
        let (unready, next_step) = match (self.has_pods, trouble) {
            (false, _) => (
                created - ready,
                "that is by its status, so look at the pods for the cause",
            ),
            (true, Some(_)) => (
                scheduled - ready,
                "they have their nodes, so mend what that names",
            ),
            (true, None) => (
                scheduled - ready,
                "they have their nodes; if that lasts, see their Events and probes",
            ),
        };
        let detail = trouble
            .as_ref()
            .map(|trouble| format!(": {trouble}"))
            .unwrap_or_default();
        (unready > 0).then(|| {
            finding(
                Cause::PodsNotReady,
                format!("{unready} pod(s) are not ready{detail}"),
                next_step,
            )
        })
    }
}
