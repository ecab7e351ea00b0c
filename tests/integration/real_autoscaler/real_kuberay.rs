//! Ray's kinds, under the real KubeRay.

use std::sync::LazyLock;

use kube::api::Patch;
use provreq_client::provision::Provision;
use provreq_control_plane::KUBERAY;
use serde_json::{Value, json};

use super::{
    operator::{plane_with, workload},
    world::{Boot, World, settle},
};
use crate::support::{PATIENCE, Plane, eventually};

async fn world() -> World {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| plane_with(&[KUBERAY]));
    World::on(&PLANE, Boot::Succeeds).await
}

fn provision(world: &World, object: &Value) -> Provision {
    let cluster = &world.cluster;
    cluster
        .clients
        .provision(&cluster.namespace, "r")
        .workload(object)
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler and kuberay"]
async fn a_ray_job_runs_whether_it_was_held_or_cannot_be() {
    let run = async |is_held: bool| {
        let world = world().await;
        let mut job = workload(&world, "rayjob-suspended");
        job["spec"]["suspend"] = json!(is_held);
        job["spec"]["shutdownAfterJobFinishes"] = json!(is_held);
        let pod = json!({ "nodeSelector": job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["nodeSelector"],
            "restartPolicy": "Never", "containers": [{ "name": "submitter", "image": "x" }] });
        job["spec"]["submitterPodTemplate"] = json!({ "spec": pod });
        if is_held {
            job = world.cluster.create_any(&job).await;
        }
        provision(&world, &job)
            .wait_until_running(PATIENCE)
            .await
            .unwrap();
        world.running(4).await;
        settle().await;
        world.node_count().await
    };
    assert_eq!(tokio::join!(run(true), run(false)), (3, 3));
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler and kuberay"]
async fn a_cluster_that_is_to_grow_gets_nodes_for_its_new_workers() {
    let world = world().await;
    let mut ray = workload(&world, "ray-fixed-scale-up");
    ray["metadata"] = json!({ "name": "r" });
    ray.as_object_mut().unwrap().remove("status");
    ray["spec"]["workerGroupSpecs"][0]["replicas"] = json!(1);
    provision(&world, &ray)
        .wait_until_running(PATIENCE)
        .await
        .unwrap();
    let api = world.cluster.api_of(&ray);
    eventually("it is ready", async || {
        api.get("r").await.unwrap().data["status"]["state"] == "ready"
    })
    .await;

    ray["spec"]["workerGroupSpecs"][0]["replicas"] = json!(3);
    let capacity = provision(&world, &ray).wait(PATIENCE).await.unwrap();
    let sets = &capacity.request().unwrap().spec.pod_sets;
    assert_eq!(sets.iter().map(|set| set.count).collect::<Vec<_>>(), [2]);
    let grown = Patch::Merge(json!({ "spec": ray["spec"] }));
    api.patch("r", &Default::default(), &grown).await.unwrap();
    world.running(4).await;
    capacity.release().await.unwrap();
    settle().await;
    assert_eq!(world.node_count().await, 4);
}
