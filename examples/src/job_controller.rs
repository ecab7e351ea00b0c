//! A controller that starts each suspended Job once there is room for all of its pods.
//!
//! It keeps no state of its own, so it can be restarted at any time and run in several replicas.
//!
//! `Informer::controller` needs provreq-client's feature `unstable-runtime`.

mod events;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use events::{Events, Note};
use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, runtime::controller::Action};
use provreq_client::{
    Clientset,
    informer::InformerConfig,
    provision::{PROVISION_LABEL, ProvisionError},
};

/// A Job opts in with this label, whose value is the provisioning class.
pub const CLASS_LABEL: &str = "example.com/provisioning-class";

struct Context {
    clients: Clientset,
    events: Events,
}

async fn reconcile(job: Arc<Job>, context: Arc<Context>) -> Result<Action, ProvisionError> {
    let (namespace, name) = (job.namespace().unwrap_or_default(), job.name_any());
    let class = job.labels().get(CLASS_LABEL).cloned().unwrap_or_default();
    let provision = context
        .clients
        .provision(&namespace, &name)
        .class(class)
        .workload(&*job);

    let result = provision.advance().await;
    if let Some(note) = Note::about(&result) {
        context.events.record(&job, note).await;
    }
    Ok(Action::requeue(result?.look_again))
}

fn try_again(_: Arc<Job>, error: &ProvisionError, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(if error.is_transient() {
        1
    } else {
        30
    }))
}

/// Reconciles the Jobs of one namespace, or of all, until the future is dropped.
pub async fn run(clients: Clientset, namespace: Option<String>) {
    let [opted_in, ours] =
        [CLASS_LABEL, PROVISION_LABEL].map(|label| InformerConfig::default().labels(label));
    let jobs = clients.connection().all_namespaces::<Job>();
    let requests = clients.autoscaling().all_provisioning_requests();
    let (jobs, requests) = match &namespace {
        Some(name) => (
            jobs.in_namespace(name).informer_with(opted_in),
            requests.in_namespace(name).informer_with(ours),
        ),
        None => (jobs.informer_with(opted_in), requests.informer_with(ours)),
    };
    let events = Events::new(clients.connection().client().clone(), jobs.lister());
    jobs.controller()
        .owns_shared_stream(requests.touched_objects())
        .run(reconcile, try_again, Arc::new(Context { clients, events }))
        .for_each(async |_| {})
        .await;
}

/// The Job as its user has to create it: suspended, and with the label.
pub fn opt_in(mut job: Job, class: &str) -> Job {
    job.labels_mut().insert(CLASS_LABEL.into(), class.into());
    job.spec.get_or_insert_default().suspend = Some(true);
    job
}
