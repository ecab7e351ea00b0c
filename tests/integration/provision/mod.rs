//! Asking for capacity.

mod admission;
mod again;
mod alternatives;
mod cost;
mod dry_run;
mod faults;
mod formats;
mod lifecycle;
mod ownership;
mod parts;
mod races;
mod real;
mod refusals;
mod roles;
mod simulation;
mod spans;
mod states;
mod status;
mod submit;
mod time;
mod wait;

use formats::restore::restore;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::{
    api::batch::v1::Job,
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
};
use kube::ResourceExt;
use provreq_api::{classes, conditions, kueue::v1beta2::RetryStrategy};
use provreq_client::{
    fake::{self, Script},
    provision::{Provision, Stage, Status, Until},
};
use provreq_examples::sample;

use crate::support::{Cluster, PATIENCE};

fn provision(cluster: &Cluster) -> Provision {
    named(cluster, "train")
}

fn named(cluster: &Cluster, name: &str) -> Provision {
    let provision = cluster
        .clients
        .provision(&cluster.namespace, name)
        .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP);
    provision
        .pod_set("leader", 1, sample::pod_template())
        .pod_set("workers", 8, sample::pod_template())
}

pub fn retries(limit: i32, base_seconds: i32) -> RetryStrategy {
    RetryStrategy {
        backoff_limit_count: Some(limit),
        backoff_base_seconds: Some(base_seconds),
        backoff_max_seconds: None,
    }
}

fn failing() -> Script {
    Script::new().fail("Expired", "no GPUs")
}

async fn step(provision: &Provision) -> Stage {
    provision.advance().await.unwrap().stage
}

/// What a wait for the booking says first.
pub async fn first_status(provision: &Provision) -> Status {
    let mut progress = provision.progress(Until::Booked, PATIENCE);
    progress.next().await.unwrap().unwrap()
}

async fn create_job(cluster: &Cluster, name: &str) -> Job {
    let job = sample::job(&cluster.namespace, name, 1, sample::pod_template());
    cluster
        .clients
        .connection()
        .namespaced(&cluster.namespace)
        .create(&Default::default(), &job)
        .await
        .unwrap()
}

/// Sets a condition to True, as the autoscaler would have at that time.
pub async fn mark_at(cluster: &Cluster, name: &str, type_: &str, reason: &str, time: Timestamp) {
    let condition = Condition {
        last_transition_time: Time(time),
        ..conditions::new(type_, true, reason, "")
    };
    let mark = |live: &mut provreq_api::v1::ProvisioningRequest| {
        live.set_condition(condition.clone()).unwrap();
    };
    cluster.requests().modify_status(name, mark).await.unwrap();
}

async fn fail(cluster: &Cluster, name: &str) {
    mark_at(cluster, name, conditions::FAILED, "Expired", fake::now().0).await;
}

async fn book(cluster: &Cluster, name: &str) {
    mark_at(
        cluster,
        name,
        conditions::PROVISIONED,
        "CapacityIsFound",
        fake::now().0,
    )
    .await;
}

/// The names of all requests, and then of all templates.
async fn objects(cluster: &Cluster) -> Vec<String> {
    let requests = cluster.requests().list(&Default::default()).await.unwrap();
    let templates = cluster.templates().list(&Default::default()).await.unwrap();
    requests
        .iter()
        .map(ResourceExt::name_any)
        .chain(templates.iter().map(ResourceExt::name_any))
        .collect()
}

/// Checks that there is this one request, its two templates, which it owns, and nothing else.
async fn assert_only(cluster: &Cluster, name: &str) {
    assert_eq!(
        objects(cluster).await,
        [
            name.to_owned(),
            format!("ppt-{name}-leader"),
            format!("ppt-{name}-workers")
        ]
    );
    let uid = cluster.requests().get(name).await.unwrap().uid().unwrap();
    for template in cluster.templates().list(&Default::default()).await.unwrap() {
        assert!(
            template
                .owner_references()
                .iter()
                .map(|owner| &owner.uid)
                .eq([&uid])
        );
    }
}
