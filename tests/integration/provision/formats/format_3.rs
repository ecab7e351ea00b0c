//! What `e7b5fa7` left: requests for the real pods, searches, parts, and attached workloads that run.

use std::time::Duration;

use k8s_openapi::api::core::v1::Toleration;
use kube::ResourceExt;
use provreq_api::{annotations, classes, v1::ProvisioningRequest};
use provreq_client::{
    fake,
    provision::{Alternative, Provision, Stage},
};
use provreq_workload as workload;
use serde_json::{Value, json};

use super::{assert_is_left_running, is_resumed_and_released, restore};
use crate::{
    provision::{book, objects, retries},
    support::{Cluster, PATIENCE, case_objects, pods::Is},
};

/// An alternative's time counts from when that release began it.
const SINCE_THE_RECORDING: Duration = Duration::from_hours(100 * 365 * 24);

on_both!(
    fake = fake_with_workloads;
    pods_with_their_controllers_labels,
    pods_without_their_ephemeral_volumes,
    pods_as_many_as_their_controller_makes,
    one_request_for_two_node_groups,
    a_search_on_its_second_alternative,
    a_search_that_has_only_its_bookmark,
    a_part_booked_and_a_part_waiting,
    a_running_job,
    a_running_job_that_loses_a_pod,
    a_running_job_set,
    a_running_train_job,
);

async fn pods_with_their_controllers_labels(cluster: Cluster) {
    let stored = restore(&cluster, "format-3/real-pods-labels").await;
    is_resumed_and_released(&cluster, train(&cluster).workload(&stored[0])).await;
}

async fn pods_without_their_ephemeral_volumes(cluster: Cluster) {
    let stored = restore(&cluster, "format-3/real-pods-volumes").await;
    is_resumed_and_released(&cluster, train(&cluster).workload(&stored[0])).await;
}

async fn pods_as_many_as_their_controller_makes(cluster: Cluster) {
    restore(&cluster, "format-3/real-pods-counts").await;
    let mut ray_cluster = case_objects("forecast/ray-min-replicas.yaml").remove(0);
    ray_cluster["metadata"]["namespace"].take();
    is_resumed_and_released(&cluster, train(&cluster).workload(&ray_cluster)).await;
}

async fn one_request_for_two_node_groups(cluster: Cluster) {
    let stored = restore(&cluster, "format-3/two-node-groups").await;
    is_resumed_and_released(&cluster, train(&cluster).workload(&stored[0])).await;
}

async fn a_search_on_its_second_alternative(cluster: Cluster) {
    let stored = restore(&cluster, "format-3/second-alternative").await;
    let provision = on_two_gpu_types(train(&cluster).workload(&stored[0]));
    let before = requests(&cluster).await;
    let status = provision.advance().await.unwrap();
    assert!(matches!(status.stage, Stage::Waiting));
    assert_eq!(requests(&cluster).await, before);

    book(&cluster, "train-1").await;
    let capacity = provision.wait(PATIENCE).await.unwrap();
    assert_eq!(capacity.alternative(), Some("a100"));
    assert_eq!(capacity.request().unwrap().uid(), before[0].uid());
    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_search_that_has_only_its_bookmark(cluster: Cluster) {
    let stored = restore(&cluster, "format-3/second-alternative").await;
    let provision = train(&cluster).workload(&stored[0]);
    cluster
        .templates()
        .delete("ppt-train-1-main-3fc564b3", &Default::default())
        .await
        .unwrap();
    cluster
        .requests()
        .delete("train-1", &Default::default())
        .await
        .unwrap();

    // With time for the first alternative, only the bookmark leads to the second.
    let provision = provision
        .alternative(on("h100"))
        .alternative(on("a100").patience(SINCE_THE_RECORDING));
    let status = provision.advance().await.unwrap();
    assert!(matches!(status.stage, Stage::Waiting));
    book(&cluster, "train-1").await;
    assert_eq!(
        provision.wait(PATIENCE).await.unwrap().alternative(),
        Some("a100")
    );
    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_part_booked_and_a_part_waiting(cluster: Cluster) {
    let stored = restore(&cluster, "format-3/one-part-booked").await;
    let renew = |live: &mut ProvisioningRequest| {
        let status = live.status.as_mut().unwrap();
        status.conditions.as_mut().unwrap()[0].last_transition_time = fake::now();
    };
    cluster
        .requests()
        .modify_status("train-1", renew)
        .await
        .unwrap();
    let provision = train(&cluster).workload(&stored[0]);
    let before = requests(&cluster).await;
    let status = provision.advance().await.unwrap();
    assert_eq!(status.current.unwrap().request, "train-launcher-1");
    assert_eq!(requests(&cluster).await, before);

    book(&cluster, "train-launcher-1").await;
    let capacity = provision.wait(PATIENCE).await.unwrap();
    assert!(
        capacity
            .requests()
            .map(ResourceExt::uid)
            .eq(before.iter().map(ResourceExt::uid))
    );
    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_running_job(cluster: Cluster) {
    let mut job = restore(&cluster, "format-3/attached-job").await.remove(0);
    let provision = on_two_gpu_types(train(&cluster).workload(&job));
    assert_is_left_running(&cluster, &provision).await;
    let status = provision.wait_until_running(PATIENCE).await.unwrap();
    assert_eq!(status.pods.unwrap().ready, 3);

    workload::detach(&mut job).unwrap();
    let template = &job["spec"]["template"];
    assert_eq!(template["metadata"]["annotations"], Value::Null);
    assert_eq!(template["spec"]["nodeSelector"], json!({ "gpu": "any" }));
    assert_eq!(template["spec"]["tolerations"], Value::Null);
    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_running_job_that_loses_a_pod(cluster: Cluster) {
    let job = restore(&cluster, "format-3/attached-job").await.remove(0);
    let provision = on_two_gpu_types(train(&cluster).workload(&job));
    cluster
        .add_pod_of(&cluster.job().await, "replacement", Is::Refused)
        .await;
    let annotated = async || {
        let pods = cluster.pods().list(&Default::default()).await.unwrap();
        pods.iter()
            .filter(|pod| annotations::request(*pod).is_some())
            .count()
    };
    assert_eq!(annotated().await, 4);

    assert_is_left_running(&cluster, &provision).await;
    assert_eq!(objects(&cluster).await, [""; 0]);
    let replacement = cluster.pods().get("replacement").await.unwrap();
    assert_eq!(
        (annotations::request(&replacement), annotated().await),
        (None, 3)
    );
    assert_eq!(
        json!(cluster.job().await.spec.unwrap().template.metadata),
        job["spec"]["template"]["metadata"]
    );
}

async fn a_running_job_set(cluster: Cluster) {
    let mut job_set = restore(&cluster, "format-3/attached-job-set")
        .await
        .remove(0);
    let provision = train(&cluster).workload(&job_set);
    assert_is_left_running(&cluster, &provision).await;

    let as_written = case_objects("format-3/one-part-booked.yaml").remove(0);
    assert_ne!(
        job_set["spec"]["replicatedJobs"],
        as_written["spec"]["replicatedJobs"]
    );
    workload::detach(&mut job_set).unwrap();
    assert_eq!(
        job_set["spec"]["replicatedJobs"],
        as_written["spec"]["replicatedJobs"]
    );
    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_running_train_job(cluster: Cluster) {
    let mut train_job = restore(&cluster, "format-3/attached-train-job")
        .await
        .remove(0);
    let [_, runtime, as_written] = &mut case_objects("field/plan-trainjob.yaml")[..] else {
        panic!()
    };
    let provision = train(&cluster).train_job(&train_job, runtime);
    assert_is_left_running(&cluster, &provision).await;

    workload::detach(&mut train_job).unwrap();
    let patches = train_job["spec"]
        .as_object_mut()
        .unwrap()
        .remove("runtimePatches");
    let managers = patches
        .iter()
        .flat_map(|all| all.as_array().unwrap())
        .map(|patch| &patch["manager"]);
    assert_eq!(managers.collect::<Vec<_>>(), ["provreq/detached"]);
    as_written["spec"]["suspend"] = json!(false);
    assert_eq!(train_job["spec"], as_written["spec"]);
    provision.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

fn train(cluster: &Cluster) -> Provision {
    let provision = cluster.clients.provision(&cluster.namespace, "train");
    provision
        .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
        .retry(retries(3, 0))
}

fn on(gpu: &str) -> Alternative {
    let toleration = Toleration {
        key: Some(gpu.into()),
        operator: Some("Exists".into()),
        ..Default::default()
    };
    Alternative::new(gpu)
        .node_selector("gpu", gpu)
        .toleration(toleration)
}

fn on_two_gpu_types(provision: Provision) -> Provision {
    provision
        .alternative(on("h100").patience(Duration::ZERO))
        .alternative(on("a100").patience(SINCE_THE_RECORDING))
}

async fn requests(cluster: &Cluster) -> Vec<ProvisioningRequest> {
    cluster
        .requests()
        .list(&Default::default())
        .await
        .unwrap()
        .items
}
