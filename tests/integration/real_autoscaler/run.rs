//! `kubectl provreq run`, under the manual's role.

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use provreq_control_plane::{NODE_GROUP_LABEL, User};
use serde_json::{Value, json};

use super::world::{Boot, SOLD_OUT, World, phase, plane, settle};
use crate::support::{
    eventually,
    running::{Running, allow_running},
};

fn allowed(world: World) -> World {
    allow_running(plane(), &world.cluster.namespace);
    world
}

fn start(world: &World, flags: &str, input: &[Value]) -> Running {
    Running::start(
        plane(),
        User::Restricted,
        &world.cluster.namespace,
        &format!("--timeout 3m {flags}"),
        input,
    )
}

fn with_settings(world: &World, pods: i32) -> [Value; 2] {
    let settings =
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "settings" } });
    [settings, json!(world.gang("train", pods))]
}

async fn assert_only_the_settings_are_left(world: &World) {
    let cluster = &world.cluster;
    let maps = cluster
        .clients
        .connection()
        .namespaced::<ConfigMap>(&cluster.namespace);
    maps.get("settings").await.unwrap();
    assert_eq!(world.jobs().get_opt("train").await.unwrap(), None);
    assert_eq!(world.request().await, None);
    assert_eq!(
        cluster
            .templates()
            .list(&Default::default())
            .await
            .unwrap()
            .items,
        []
    );
    assert_eq!(world.node_count().await, 0);
}

async fn until_asked(world: &World) {
    eventually("it has asked", async || world.request().await.is_some()).await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_file_runs_and_a_second_run_buys_nothing() {
    let world = allowed(World::new(Boot::Succeeds).await);
    let input = with_settings(&world, 3);
    let first = start(&world, "", &input).end().await;
    first.assert(0, "configmap/settings created");
    first.assert(0, "train: running, pods 3/3");
    let pods = world.job_pods().await;

    start(&world, "", &input)
        .end()
        .await
        .assert(0, "configmap/settings unchanged");
    settle().await;
    assert_eq!(world.job_pods().await, pods);
    assert_eq!(
        (world.node_count().await, world.bookings(1).await.len()),
        (3, 1)
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_gang_that_cannot_fit_leaves_no_request_at_the_timeout_or_on_ctrl_c() {
    let world = allowed(World::small().await);
    let input = with_settings(&world, 3);
    let timed_out = start(&world, "--timeout 20s", &input).end().await;
    timed_out.assert(
        1,
        "Left in the cluster: configmap/settings\nerror: timed out",
    );
    assert_only_the_settings_are_left(&world).await;

    let running = start(&world, "", &input);
    until_asked(&world).await;
    running.interrupt();
    running.end().await.assert(1, "error: interrupted");
    assert_only_the_settings_are_left(&world).await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn after_a_kill_the_same_command_resumes() {
    let world = allowed(World::new(Boot::Succeeds).await);
    let input = with_settings(&world, 2);
    let killed = start(&world, "", &input);
    until_asked(&world).await;
    let asked = world.request().await.and_then(|request| request.uid());
    drop(killed);

    start(&world, "", &input)
        .end()
        .await
        .assert(0, "job/train is running");
    settle().await;
    let bookings: Vec<_> = world
        .bookings(1)
        .await
        .iter()
        .map(ResourceExt::uid)
        .collect();
    assert!(asked.is_none() || bookings == [asked], "{bookings:?}");
    assert_eq!((world.node_count().await, world.request().await), (2, None));
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_fallback_is_taken_and_a_second_run_leaves_it() {
    let world = allowed(World::new(Boot::Succeeds).await);
    let mut input = with_settings(&world, 2);
    input[1]["spec"]["template"]["spec"]["nodeSelector"][NODE_GROUP_LABEL] = json!(SOLD_OUT);
    let flags = format!(
        "--fallback {NODE_GROUP_LABEL}={} --fallback-after 10s",
        world.group
    );
    for _ in 0..2 {
        start(&world, &flags, &input)
            .end()
            .await
            .assert(0, "job/train is running");
    }
    settle().await;
    assert_eq!(world.node_count().await, 2);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_deployment_goes_through_a_rollout() {
    let world = allowed(World::new(Boot::Succeeds).await);
    let mut template = json!(world.gang("web", 2).spec.unwrap().template);
    template["metadata"] = json!({ "labels": { "app": "web" } });
    template["spec"]["restartPolicy"] = json!("Always");
    let spec = json!({ "replicas": 2, "selector": { "matchLabels": { "app": "web" } }, "template": template });
    let mut input = [
        json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec }),
    ];
    start(&world, "", &input)
        .end()
        .await
        .assert(0, "deployment/web is running");

    input[0]["spec"]["template"]["spec"]["containers"][0]["image"] = json!("example.com/main:2");
    start(&world, "", &input)
        .end()
        .await
        .assert(0, "deployment/web configured");
    let pods = world.pods().list(&Default::default()).await.unwrap();
    let is_new = |pod: &&Pod| json!(pod.spec)["containers"][0]["image"] == "example.com/main:2";
    let running = pods.iter().filter(|pod| phase(pod) == Some("Running"));
    assert_eq!(running.filter(is_new).count(), 2);
    assert_eq!(world.bookings(1).await.len(), 1);
}
