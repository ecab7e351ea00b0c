//! Asking for capacity.

mod faults;
mod format_1;
mod real;
mod submit;
mod wait;

use kube::ResourceExt;
use provreq_api::{classes, kueue::v1beta2::RetryStrategy};
use provreq_client::{fake::Script, provision::Provision};
use provreq_examples::sample;

use crate::support::Cluster;

fn provision(cluster: &Cluster) -> Provision {
    named(cluster, "train")
}

fn named(cluster: &Cluster, name: &str) -> Provision {
    let provision =
        cluster.clients.provision(&cluster.namespace, name).class(classes::BEST_EFFORT_ATOMIC_SCALE_UP);
    provision.pod_set("leader", 1, sample::pod_template()).pod_set("workers", 8, sample::pod_template())
}

fn retries(limit: i32, base_seconds: i32) -> RetryStrategy {
    RetryStrategy {
        backoff_limit_count: Some(limit),
        backoff_base_seconds: Some(base_seconds),
        backoff_max_seconds: None,
    }
}

fn failing() -> Script {
    Script::new().fail("Expired", "no GPUs")
}

/// The names of all requests, and then of all templates.
async fn objects(cluster: &Cluster) -> Vec<String> {
    let requests = cluster.requests().list(&Default::default()).await.unwrap();
    let templates = cluster.templates().list(&Default::default()).await.unwrap();
    requests.iter().map(ResourceExt::name_any).chain(templates.iter().map(ResourceExt::name_any)).collect()
}

/// Checks that there is this one request, its two templates, which it owns, and nothing else.
async fn assert_only(cluster: &Cluster, name: &str) {
    assert_eq!(
        objects(cluster).await,
        [name.to_owned(), format!("ppt-{name}-leader"), format!("ppt-{name}-workers")]
    );
    let uid = cluster.requests().get(name).await.unwrap().uid().unwrap();
    for template in cluster.templates().list(&Default::default()).await.unwrap() {
        assert!(template.owner_references().iter().map(|owner| &owner.uid).eq([&uid]));
    }
}
