//! JobSets, under their real controller.

use std::{sync::LazyLock, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::Patch};
use provreq_client::provision::{Alternative, Provision};
use provreq_control_plane::{JOB_SET, NODE_GROUP_LABEL};
use serde_json::{Value, json};

use super::{
    operator::{plane_with, workload},
    world::{Boot, SOLD_OUT, World, settle},
};
use crate::support::{PATIENCE, Plane, eventually};

async fn world() -> World {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| plane_with(&[JOB_SET]));
    World::on(&PLANE, Boot::Succeeds).await
}

/// Two Jobs with a pod each that needs a node. A lost pod restarts both.
fn job_set(world: &World) -> Value {
    let mut job_set = workload(world, "jobset-exclusive-one");
    job_set["metadata"] = json!({ "name": "j" });
    job_set["spec"]["failurePolicy"] = json!({ "maxRestarts": 5 });
    for job in job_set["spec"]["replicatedJobs"].as_array_mut().unwrap() {
        let spec = &mut job["template"]["spec"];
        spec["backoffLimit"] = json!(0);
        spec["template"]["spec"]["restartPolicy"] = json!("Never");
        spec["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("3");
    }
    job_set
}

fn provision(world: &World, job_set: &Value) -> Provision {
    let cluster = &world.cluster;
    cluster
        .clients
        .provision(&cluster.namespace, "j")
        .workload(job_set)
}

/// Creates it suspended, and waits for its Jobs.
async fn hold(world: &World, mut job_set: Value) -> Value {
    job_set["spec"]["suspend"] = json!(true);
    let job_set = world.cluster.create_any(&job_set).await;
    eventually("it has its Jobs", async || {
        world
            .jobs()
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .len()
            == 2
    })
    .await;
    job_set
}

fn selector(pod: &Pod) -> Value {
    json!(pod.spec.as_ref().unwrap().node_selector)
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler and jobset"]
async fn it_starts_on_its_booking_and_restarts_after_a_lost_node() {
    let world = world().await;
    let provision = provision(&world, &job_set(&world));
    provision.wait_until_running(PATIENCE).await.unwrap();
    let first = world.running(2).await;
    assert_eq!(world.bookings(1).await.len(), 1);
    settle().await;
    assert_eq!(world.node_count().await, 2);

    world.lose_node_of(&first[0]).await;
    eventually("both pods of its restart run", async || {
        let pods = world.running(2).await;
        let restarts = |pod: &Pod| pod.labels()["jobset.sigs.k8s.io/restart-attempt"] == "1";
        pods.iter().all(restarts)
    })
    .await;
    assert_eq!(world.node_count().await, 2);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler and jobset"]
async fn it_starts_on_its_second_alternative() {
    let world = world().await;
    let job_set = hold(&world, job_set(&world)).await;
    let sold_out = Alternative::new("first")
        .node_selector(NODE_GROUP_LABEL, SOLD_OUT)
        .node_selector("kubernetes.io/os", "linux")
        .patience(Duration::from_secs(10));
    let provision = provision(&world, &job_set)
        .alternative(sold_out)
        .alternative(Alternative::new("second").node_selector(NODE_GROUP_LABEL, &world.group));
    provision.wait_until_running(PATIENCE).await.unwrap();
    for pod in world.running(2).await {
        assert_eq!(selector(&pod), json!({ NODE_GROUP_LABEL: world.group }));
    }
    settle().await;
    assert_eq!(world.node_count().await, 2);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler and jobset"]
async fn the_selector_of_an_earlier_run_does_not_reach_the_next_ones_pods() {
    let world = world().await;
    let held = hold(&world, job_set(&world)).await;
    let on = |key: &str, value: &str| {
        provision(&world, &held).alternative(Alternative::new("only").node_selector(key, value))
    };
    on("kubernetes.io/os", "linux")
        .wait_until_running(PATIENCE)
        .await
        .unwrap();

    // Without its mark it waits to be started again.
    let again = json!({ "metadata": { "annotations": { "provreq/stage": null } }, "spec": { "suspend": true } });
    let api = world.cluster.api_of(&held);
    api.patch("j", &Default::default(), &Patch::Merge(again))
        .await
        .unwrap();
    world.running(0).await;
    on(NODE_GROUP_LABEL, &world.group)
        .wait_until_running(PATIENCE)
        .await
        .unwrap();
    for pod in world.running(2).await {
        assert_eq!(selector(&pod), json!({ NODE_GROUP_LABEL: world.group }));
    }
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler and jobset"]
async fn exclusive_jobs_get_a_node_each_before_they_exist() {
    let with_pods = async |pods: i32| {
        let world = world().await;
        let mut job_set = workload(&world, "jobset-exclusive-one");
        for job in job_set["spec"]["replicatedJobs"].as_array_mut().unwrap() {
            job["template"]["spec"]["parallelism"] = json!(pods);
            job["template"]["spec"]["completions"] = json!(pods);
        }
        let provision = provision(&world, &job_set);
        provision.wait(PATIENCE).await.unwrap();
        assert_eq!(world.node_count().await, 2);
        provision.wait_until_running(PATIENCE).await.unwrap();
        settle().await;
        assert_eq!(world.node_count().await, 2);
    };
    tokio::join!(with_pods(1), with_pods(2));
}
