//! What a Job's own fields say about it.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use kube::{ResourceExt, core::Selector};
use provreq_api::{
    annotations,
    workload::{self, WorkloadError},
};

/// How long pods get to terminate. One on a node that was lost may never.
const TERMINATING: SignedDuration = SignedDuration::from_mins(2);

/// Where a Job is on its way. It goes from waiting to running, and through stopping back to waiting.
pub(super) enum Stage {
    /// Suspended, with the template that its author wrote.
    Waiting,
    /// Resumed, with its pods attached to a request.
    Running,
    /// Suspended, by its user or by this controller, with traces of an earlier run.
    Stopping,
    /// Not suspended, and attached to no request.
    ResumedByHand,
    Finished,
}

impl Stage {
    pub fn of(job: &Job) -> Self {
        let is_suspended = job
            .spec
            .as_ref()
            .is_some_and(|spec| spec.suspend == Some(true));
        let is_attached = job
            .spec
            .as_ref()
            .is_some_and(|spec| annotations::request(&spec.template).is_some());
        match (is_suspended, is_attached) {
            _ if condition(job, "Complete")
                .or(condition(job, "Failed"))
                .is_some() =>
            {
                Self::Finished
            }
            (true, false) if !has_start_time(job) => Self::Waiting,
            (true, _) => Self::Stopping,
            (false, true) => Self::Running,
            (false, false) => Self::ResumedByHand,
        }
    }
}

pub(super) fn set_suspended(job: &mut Job, is_suspended: bool) {
    job.spec.get_or_insert_default().suspend = Some(is_suspended);
}

pub(super) fn has_start_time(job: &Job) -> bool {
    job.status
        .as_ref()
        .is_some_and(|status| status.start_time.is_some())
}

/// Whether a suspended Job's pods still take up room.
pub(super) fn has_pods_left(job: &Job, now: Timestamp) -> bool {
    let Some(status) = &job.status else {
        return false;
    };
    let suspended_at =
        condition(job, "Suspended").and_then(|found| found.last_transition_time.as_ref());
    let is_overdue = suspended_at.is_some_and(|at| now.duration_since(at.0) > TERMINATING);
    status.active > Some(0) || (status.terminating > Some(0) && !is_overdue)
}

pub(super) fn detached(job: &Job) -> Result<Job, WorkloadError> {
    let mut job = job.clone();
    workload::detach(&mut job)?;
    // It may have been annotated in another way.
    annotations::remove(&mut job.spec.get_or_insert_default().template);
    Ok(job)
}

pub(super) fn pod_selector(job: &Job) -> String {
    let own = job
        .spec
        .as_ref()
        .and_then(|spec| Selector::try_from(spec.selector.clone()?).ok());
    own.map_or_else(
        || format!("batch.kubernetes.io/job-name={}", job.name_any()),
        |own| own.to_string(),
    )
}

fn condition<'a>(job: &'a Job, type_: &str) -> Option<&'a JobCondition> {
    let mut conditions = job
        .status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten());
    conditions.find(|found| found.type_ == type_ && found.status == "True")
}
