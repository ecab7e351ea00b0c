//! Provisions that a release began, restored from what it left in a cluster.

mod format_3;
pub mod restore;

use std::fs;

use k8s_openapi::api::{batch::v1::Job, core::v1::PodTemplate};
use kube::ResourceExt;
use provreq_api::{
    classes, conditions, kueue::v1beta2::ProvisioningRequestConfig, manifest,
    v1::ProvisioningRequest,
};
use provreq_client::{
    Error,
    provision::{Provision, ProvisionError, Stage},
};
use provreq_examples::sample;
use provreq_workload as workload;
use restore::{Uids, restore};
use serde_json::{Value, json};

use super::{first_status, named, objects, retries};
use crate::support::{Cluster, PATIENCE, case};

on_both!(
    one_pod_set,
    two_pod_sets_with_an_owner,
    a_second_attempt,
    a_shortened_name,
    pod_sets_that_a_dry_run_changed,
    a_job_as_the_workload,
    a_job_set_as_the_workload,
    an_attached_job,
    a_job_that_has_made_progress,
    templates_whose_request_was_never_made,
);

async fn one_pod_set(cluster: Cluster) {
    restore(&cluster, "format-1/one-pod-set").await;
    let provision = cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
        .pod_set("workers", 8, sample::pod_template());
    is_resumed_and_released(&cluster, provision).await;
}

async fn two_pod_sets_with_an_owner(cluster: Cluster) {
    restore(&cluster, "format-1/two-pod-sets").await;
    let job = cluster.jobs().get("train").await.unwrap();
    is_resumed_and_released(
        &cluster,
        named(&cluster, "train")
            .owner(&job)
            .parameter("team", "vision"),
    )
    .await;
}

async fn a_second_attempt(cluster: Cluster) {
    restore(&cluster, "format-1/second-attempt").await;
    is_resumed_and_released(&cluster, named(&cluster, "train")).await;
}

async fn a_shortened_name(cluster: Cluster) {
    restore(&cluster, "format-1/shortened-name").await;
    is_resumed_and_released(&cluster, named(&cluster, &"n".repeat(250))).await;
}

async fn pod_sets_that_a_dry_run_changed(cluster: Cluster) {
    restore(&cluster, "format-2/dry-run").await;
    is_resumed_and_released(
        &cluster,
        named(&cluster, "train").parameter("team", "vision"),
    )
    .await;
}

async fn a_job_as_the_workload(cluster: Cluster) {
    restore(&cluster, "format-2/job").await;
    let job = cluster.jobs().get("train").await.unwrap();
    is_resumed_and_released(&cluster, configured(&cluster).workload(&job)).await;
}

async fn a_job_set_as_the_workload(cluster: Cluster) {
    restore(&cluster, "format-2/job-set").await;
    is_resumed_and_released(&cluster, configured(&cluster).workload(&job_set())).await;
}

async fn a_job_that_has_made_progress(cluster: Cluster) {
    restore(&cluster, "format-2/job").await;
    let mut job = cluster.jobs().get("train").await.unwrap();
    job.spec.as_mut().unwrap().completions = job.spec.as_ref().unwrap().parallelism;
    job.status.get_or_insert_default().succeeded = Some(1);
    is_resumed_and_released(&cluster, configured(&cluster).workload(&job)).await;
}

async fn templates_whose_request_was_never_made(cluster: Cluster) {
    let bytes = fs::read(case("format-2/job-set.yaml")).unwrap();
    let mut uids = Uids::default();
    for document in manifest::read("job-set", &bytes)
        .unwrap()
        .iter()
        .filter(|it| it.kind() == "PodTemplate")
    {
        let mut template: PodTemplate = document.decode().unwrap();
        template.metadata.owner_references = None;
        uids.create(&cluster, json!(template)).await;
    }
    let provision = configured(&cluster).workload(&job_set());
    provision.submit().await.unwrap();
    let templates = cluster.templates().list(&Default::default()).await.unwrap();
    assert!(templates.iter().all(|template| {
        uids.0
            .values()
            .any(|uid| template.uid().as_ref() == Some(uid))
    }));
    is_resumed_and_released(&cluster, provision).await;
}

async fn an_attached_job(cluster: Cluster) {
    restore(&cluster, "format-2/attached-job").await;
    let mut job = cluster.jobs().get("train").await.unwrap();
    let provision = configured(&cluster).workload(&job);
    assert_is_left_running(&cluster, &provision).await;

    let selector = |job: &Job| json!(job)["spec"]["template"]["spec"]["nodeSelector"].clone();
    assert_eq!(selector(&job), json!({ "example.com/pool": "gpus-7" }));
    workload::detach(&mut job).unwrap();
    assert_eq!(selector(&job), Value::Null);
    assert_eq!(
        json!(job)["spec"]["template"]["metadata"]["annotations"],
        Value::Null
    );

    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn assert_is_left_running(cluster: &Cluster, provision: &Provision) {
    let before = objects(cluster).await;
    let stage = provision.advance().await.unwrap().stage;
    assert!(
        matches!(stage, Stage::Starting | Stage::Started),
        "{stage:?}"
    );
    let after = objects(cluster).await;
    assert!(after.iter().all(|name| before.contains(name)), "{after:?}");
}

fn configured(cluster: &Cluster) -> Provision {
    let config = ProvisioningRequestConfig::builder("gpus")
        .provisioning_class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
        .node_selector_from_detail("example.com/pool", "Pool");
    cluster
        .clients
        .provision(&cluster.namespace, "train")
        .config(&config.build())
}

fn job_set() -> Value {
    let job = json!({ "spec": { "parallelism": 2, "template": sample::pod_template() } });
    let jobs = json!([{ "name": "leader", "template": job }, { "name": "workers", "replicas": 3, "template": job }]);
    json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": { "name": "train" },
        "spec": { "replicatedJobs": jobs },
    })
}

async fn is_resumed_and_released(cluster: &Cluster, provision: Provision) {
    let provision = provision.retry(retries(3, 0));
    let requests = async || {
        cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items
    };
    let templates = async || {
        cluster
            .templates()
            .list(&Default::default())
            .await
            .unwrap()
            .items
    };
    let [request] = &requests().await[..] else {
        panic!("a case has one request")
    };
    let stored_templates = templates().await;

    assert!(matches!(
        first_status(&provision).await.stage,
        Stage::Waiting
    ));
    match provision.advance().await {
        Ok(status) => assert!(matches!(status.stage, Stage::Waiting)),
        // Some cases have only a manifest, of a kind that the cluster lacks.
        Err(ProvisionError::Client(Error::CrdNotInstalled { .. })) => {}
        Err(error) => panic!("{error}"),
    }
    assert_eq!(provision.submit().await.unwrap().as_ref(), Some(request));
    assert_eq!(requests().await, std::slice::from_ref(request));

    let book = |live: &mut ProvisioningRequest| {
        live.set_condition(conditions::new(
            conditions::PROVISIONED,
            true,
            "CapacityIsFound",
            "",
        ))
        .unwrap();
    };
    let booked = cluster
        .requests()
        .modify_status(&request.name_any(), book)
        .await
        .unwrap();
    assert_eq!(
        provision.wait(PATIENCE).await.unwrap().request(),
        Some(&booked)
    );
    assert_eq!(requests().await, [booked]);
    assert_eq!(templates().await, stored_templates);

    provision.release().await.unwrap();
    assert_eq!(objects(cluster).await, [""; 0]);
}
