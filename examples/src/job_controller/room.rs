//! Noticing that room has been freed, so that waiting Jobs do not sleep through the autoscaler's backoff.

use std::future::ready;

use futures::{StreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use provreq_client::{Clientset, informer::Event};

use super::Caches;

/// Namespaces share the nodes, so the room may be freed in any that is watched.
pub(super) async fn ask_again(clients: &Clientset, namespace: Option<&str>, all: &[Caches]) {
    let jobs = stream::select_all(all.iter().map(|caches| caches.jobs.events()));
    let requests = stream::select_all(all.iter().map(|caches| caches.requests.events()));
    let of_jobs = jobs.map(|event| match event {
        Event::Added(_) => false,
        Event::Updated { old, new } => pod_count(&new) < pod_count(&old),
        Event::Deleted(job) => pod_count(&job) > 0,
    });
    let of_bookings = requests
        .map(|event| matches!(event, Event::Deleted(request) if request.booking_end().is_some()));
    // Room may also have been freed while no controller ran.
    let changes = stream::once(ready(true)).chain(stream::select(of_jobs, of_bookings));
    let freed = changes.filter_map(|is_freed| ready(is_freed.then_some(())));
    if let Err(error) = clients.ask_again(namespace, freed).await {
        tracing::warn!("waiting Jobs are left to the autoscaler's backoff: {error}");
    }
}

fn pod_count(job: &Job) -> i32 {
    job.status
        .iter()
        .flat_map(|status| status.active.into_iter().chain(status.terminating))
        .sum()
}
