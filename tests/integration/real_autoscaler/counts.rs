//! The nodes that are bought, against those that are needed.

use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job};
use provreq_control_plane::NODE_GROUP_LABEL;
use serde_json::{Value, json};

use super::world::{Boot, JOB, World, settle};
use crate::support::{PATIENCE, eventually};

fn with_pods(job: &Job, change: impl FnOnce(&mut Value)) -> Job {
    let mut job = json!(job);
    change(&mut job["spec"]["template"]["spec"]);
    serde_json::from_value(job).unwrap()
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_that_shun_each_other_by_their_jobs_name_get_a_node_each() {
    let mut world = World::new(Boot::Succeeds).await;
    let by_name = json!({ "matchLabels": { "batch.kubernetes.io/job-name": JOB } });
    let apart = json!([{ "topologyKey": "kubernetes.io/hostname", "labelSelector": by_name }]);
    let affinity =
        json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": apart } });
    let job = with_pods(&world.job(3, Some("1")), |pod| pod["affinity"] = affinity);
    world.submit(job).await;
    world.all_run(3).await;
    assert_eq!(world.node_count().await, 3);
    // Too small a booking would have stranded a pod, and led to a second.
    assert_eq!(world.bookings(1).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_with_a_scratch_volume_get_their_nodes_where_it_can_be() {
    let world = World::new(Boot::Succeeds).await;
    world.create(json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": world.group },
        "provisioner": "example.com/disk",
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowedTopologies": [{ "matchLabelExpressions": [{ "key": NODE_GROUP_LABEL, "values": [world.group] }] }],
    }));
    let claim = json!({ "storageClassName": world.group, "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    let job = with_pods(&world.job(3, Some("3")), |pod| {
        // Only the class says which group it has to be.
        pod["nodeSelector"].take();
        pod["volumes"] =
            json!([{ "name": "data", "ephemeral": { "volumeClaimTemplate": { "spec": claim } } }]);
        pod["containers"][0]["volumeMounts"] = json!([{ "name": "data", "mountPath": "/data" }]);
    });
    world.provision(&job).wait(PATIENCE).await.unwrap();
    assert_eq!(world.node_count().await, 3);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_with_one_completion_left_gets_one_node() {
    let world = World::new(Boot::Succeeds).await;
    let mut job = world.job(4, Some("3"));
    let spec = job.spec.as_mut().unwrap();
    (spec.completions, spec.suspend) = (Some(5), Some(true));
    world
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    let nearly_done = |job: &mut Job| job.status.get_or_insert_default().succeeded = Some(4);
    let job = world.jobs().modify_status(JOB, nearly_done).await.unwrap();

    let capacity = world.provision(&job).wait(PATIENCE).await.unwrap();
    let resume = |job: &mut Job| {
        capacity.attach_workload(job).unwrap();
        job.spec.as_mut().unwrap().suspend = Some(false);
    };
    world.jobs().modify(JOB, resume).await.unwrap();
    world.all_run(1).await;
    assert_eq!(world.node_count().await, 1);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_deployment_gets_its_nodes_once_and_lives_through_a_scale_up_and_a_rollout() {
    let world = World::new(Boot::Succeeds).await;
    let deployments = world
        .cluster
        .clients
        .connection()
        .namespaced::<Deployment>(&world.cluster.namespace);
    let mut template = json!(world.job(1, Some("3")))["spec"]["template"].take();
    template["spec"]["restartPolicy"].take();
    // An old pod that is still terminating would keep its node, and its successor would get another.
    template["spec"]["terminationGracePeriodSeconds"] = 0.into();
    template["metadata"] = json!({ "labels": { "app": "web" } });
    let spec = json!({ "replicas": 3, "selector": { "matchLabels": { "app": "web" } }, "template": template });
    let web: Deployment =
        serde_json::from_value(json!({ "metadata": { "name": "web" }, "spec": spec })).unwrap();
    let provision = world
        .cluster
        .clients
        .provision(&world.cluster.namespace, "web")
        .workload(&web);
    let nodes_once_rolled_out = async |replicas| {
        eventually("every replica is new and ready", async || {
            let live = deployments.get("web").await.unwrap();
            let status = live.status.unwrap_or_default();
            status.observed_generation == live.metadata.generation
                && [
                    status.replicas,
                    status.updated_replicas,
                    status.ready_replicas,
                ] == [Some(replicas); 3]
        })
        .await;
        settle().await;
        world.node_count().await
    };

    for _ in 0..2 {
        provision.start(PATIENCE).await.unwrap();
        assert_eq!(nodes_once_rolled_out(3).await, 3);
    }
    assert_eq!(world.bookings(1).await.len(), 1);

    let grow = |live: &mut Deployment| live.spec.as_mut().unwrap().replicas = Some(4);
    deployments.modify("web", grow).await.unwrap();
    assert_eq!(nodes_once_rolled_out(4).await, 4);

    let upgrade = |live: &mut Deployment| {
        let pod = live.spec.as_mut().unwrap().template.spec.as_mut().unwrap();
        pod.containers[0].image = Some("example.com/main:2".into());
    };
    deployments.modify("web", upgrade).await.unwrap();
    // The rollout's one extra pod may get a node in the ordinary way.
    assert!(matches!(nodes_once_rolled_out(4).await, 4 | 5));
    assert_eq!(world.bookings(1).await.len(), 1);
}
