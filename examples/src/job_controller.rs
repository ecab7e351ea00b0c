//! A controller that gets capacity for suspended Jobs, and then lets them run.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, runtime::controller::Action};
use provreq_api::{
    annotations,
    kueue::{AttachError, v1beta2::RetryStrategy},
};
use provreq_client::{
    Clientset,
    informer::InformerConfig,
    provision::{Capacity, OccupiedReason, Outcome, PROVISION_LABEL, ProvisionError, Step, WorkloadState},
};

/// A Job opts in with this label, whose value is the provisioning class.
pub const CLASS_LABEL: &str = "example.com/provisioning-class";
/// The annotation in which the controller says why a Job has no capacity. While it is there, the
/// controller asks for none, even after the autoscaler has deleted the last request.
pub const GAVE_UP_ANNOTATION: &str = "example.com/no-capacity";
/// The annotation in which the controller says why no request can be made for the Job as it stands.
pub const INVALID_ANNOTATION: &str = "example.com/invalid-request";

const POD_SET: &str = "main";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Client(#[from] provreq_client::Error),
    #[error(transparent)]
    Provision(#[from] ProvisionError),
    #[error(transparent)]
    Attach(#[from] AttachError),
}

/// Reconciles the Jobs of one namespace until the future is dropped.
pub async fn run(clients: Clientset, namespace: String) {
    let labelled = |label| InformerConfig::default().labels(label);
    let jobs = clients.connection().namespaced::<Job>(&namespace).informer_with(labelled(CLASS_LABEL));
    let requests =
        clients.autoscaling().provisioning_requests(&namespace).informer_with(labelled(PROVISION_LABEL));
    let on_error = |job: Arc<Job>, error: &Error, _| {
        eprintln!("{}: {error}", job.name_any());
        Action::requeue(Duration::from_secs(5))
    };
    let controller = jobs.controller().owns_shared_stream(requests.touched_objects());
    controller.run(reconcile, on_error, Arc::new(clients)).for_each(async |_| {}).await;
}

/// Marks a Job for this controller.
pub fn opt_in(mut job: Job, class: &str) -> Job {
    job.labels_mut().insert(CLASS_LABEL.into(), class.into());
    job.spec.get_or_insert_default().suspend = Some(true);
    job
}

async fn reconcile(job: Arc<Job>, clients: Arc<Clientset>) -> Result<Action, Error> {
    let (Some(spec), Some(class), None) =
        (&job.spec, job.labels().get(CLASS_LABEL), &job.metadata.deletion_timestamp)
    else {
        return Ok(Action::await_change());
    };
    let namespace = job.namespace().unwrap_or_default();
    let name = job.name_any();
    let pods = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i32::MAX));
    let provision = clients
        .provision(&namespace, &name)
        .class(class)
        .pod_set(POD_SET, pods, spec.template.clone())
        .retry(RetryStrategy::default())
        .gave_up(job.annotations().get(GAVE_UP_ANNOTATION))
        .owner(&*job);
    if has_finished(&job) {
        provision.release().await?;
        return Ok(Action::await_change());
    }
    let workload = match (annotations::request(&spec.template), spec.suspend) {
        (Some(_), _) => WorkloadState::Started,
        (None, Some(true)) => WorkloadState::Waiting,
        // It never waited for us.
        (None, _) => return Ok(Action::await_change()),
    };

    let mut updated = Job::clone(&job);
    updated.annotations_mut().remove(INVALID_ANNOTATION);
    let mut next = Action::await_change();
    match provision.step(workload).await {
        Ok(Step::LookAgain(after)) => next = Action::requeue(after),
        Ok(Step::Ready(capacity)) if workload == WorkloadState::Waiting => resume(&mut updated, &capacity)?,
        // A running Job has no more need of its request.
        Ok(Step::Ready(_) | Step::GaveUp(Outcome::Deleted { .. })) => {}
        Ok(Step::GaveUp(outcome)) => {
            updated.annotations_mut().insert(GAVE_UP_ANNOTATION.into(), outcome.to_string());
        }
        // The Job was edited while it waited, and a request cannot be. Start over.
        Err(ProvisionError::Occupied { reason: OccupiedReason::Outdated, .. }) => {
            provision.release().await?;
            next = Action::requeue(Duration::from_secs(1));
        }
        Err(error @ (ProvisionError::Invalid(_) | ProvisionError::Plan(_))) => {
            updated.annotations_mut().insert(INVALID_ANNOTATION.into(), error.to_string());
        }
        Err(error) => return Err(error.into()),
    }
    if updated.spec != job.spec || updated.annotations() != job.annotations() {
        // If the Job has changed since it was cached, that change brings another reconcile.
        let if_current = |live: &mut Job| {
            if live.resource_version() == job.resource_version() {
                live.spec = updated.spec.clone();
                live.metadata.annotations = updated.metadata.annotations.clone();
            }
        };
        clients.connection().namespaced::<Job>(&namespace).modify(&name, if_current).await?;
    }
    Ok(next)
}

fn resume(job: &mut Job, capacity: &Capacity) -> Result<(), AttachError> {
    let spec = job.spec.get_or_insert_default();
    spec.suspend = Some(false);
    capacity.attach(POD_SET, &mut spec.template)
}

fn has_finished(job: &Job) -> bool {
    let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| {
        matches!(condition.type_.as_str(), "Complete" | "Failed") && condition.status == "True"
    })
}

#[cfg(test)]
mod tests;
