//! The causes for which `explain` has no fix to print. Its command has to show what is wrong, and the test then mends that.

use std::sync::LazyLock;

use kube::ResourceExt;
use provreq_api::annotations::CONSUME_REQUEST;
use serde_json::{Value, json};

use super::{
    Boot, World,
    advice::{paste, until_it_runs, until_told, world},
    atomic, kubectl, plane_with,
    queue::{Queue, object},
    queued,
};
use crate::support::Plane;

const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";

fn named(world: &World, name: &str, pods: i32) -> Value {
    let mut job = json!(queued(world, pods));
    job["metadata"]["name"] = json!(name);
    job
}

fn priority_class(name: &str) -> Value {
    json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "metadata": { "name": name }, "value": 100 })
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn each_missing_link_of_a_queue_is_named_in_turn() {
    let world = world().await;
    let queue = Queue::new(&world).with_check(atomic());
    world.create(json!(queued(&world, 1)));
    for (cause, words, missing) in [
        ("local-queue-missing", "LocalQueue", vec![queue.local]),
        ("cluster-queue-missing", "ClusterQueue", vec![queue.cluster]),
        (
            "cluster-queue-inactive",
            "ResourceFlavor",
            vec![queue.flavor, queue.check],
        ),
        (
            "cluster-queue-inactive",
            "ProvisioningRequestConfig",
            vec![queue.config],
        ),
    ] {
        paste(&world, &until_told(&world, "job/train", cause, words).await);
        missing.into_iter().for_each(|object| world.create(object));
    }
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_limit_range_is_not_taken_for_a_lack_of_quota() {
    let world = world().await;
    Queue::new(&world).create(&world);
    let limits = json!([{ "type": "Container", "max": { "cpu": "1" } }]);
    world.create(json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "small" }, "spec": { "limits": limits } }));
    let mut job = json!(queued(&world, 1));
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({ "cpu": "3" });
    world.create(job);
    let shown = paste(
        &world,
        &until_told(&world, "job/train", "workload-invalid", "LimitRange").await,
    );
    assert!(shown.contains("small"), "{shown}");
    kubectl(&world, "delete limitrange small");
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_missing_priority_class_is_quoted_from_the_jobs_event() {
    let world = world().await;
    Queue::new(&world).create(&world);
    let mut job = queued(&world, 1);
    job.labels_mut()
        .insert(PRIORITY_LABEL.into(), world.group.clone());
    world.create(json!(job));
    paste(
        &world,
        &until_told(&world, "job/train", "workload-not-created", "not found").await,
    );
    world.create(priority_class(&world.group));
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn the_holder_of_the_quota_and_the_preemptor_are_named() {
    let world = world().await;
    let policy = json!({ "withinClusterQueue": "LowerPriority" });
    Queue::new(&world)
        .with_cpus(3)
        .with("preemption", policy)
        .create(&world);
    world.create(named(&world, "first", 1));
    until_told(&world, "job/first", "running", "").await;
    world.create(json!(queued(&world, 1)));
    until_told(
        &world,
        "job/train",
        "waiting-for-quota",
        "held by job/first",
    )
    .await;
    kubectl(&world, "delete job/first");
    until_it_runs(&world).await;

    world.create(priority_class(&world.group));
    let mut urgent = named(&world, "urgent", 1);
    urgent["metadata"]["labels"][PRIORITY_LABEL] = json!(world.group);
    world.create(urgent);
    until_told(&world, "job/train", "preempted", "for job/urgent").await;
    kubectl(&world, "delete job/urgent");
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn another_controllers_check_is_named() {
    let world = world().await;
    let mut queue = Queue::new(&world).with_check(atomic());
    queue.check["spec"] = json!({ "controllerName": "example.com/budget" });
    queue.create(&world);
    let active = json!({ "type": "Active", "status": "True", "reason": "Active", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" });
    let patch = json!({ "status": { "conditions": [active] } });
    kubectl(
        &world,
        &format!(
            "patch admissioncheck {} --subresource=status --type=merge --patch={patch}",
            world.group
        ),
    );
    world.create(json!(queued(&world, 1)));
    let shown = paste(
        &world,
        &until_told(&world, "job/train", "other-check-pending", "").await,
    );
    assert!(shown.contains("example.com/budget"), "{shown}");

    let pass =
        json!([{ "op": "replace", "path": "/status/admissionChecks/0/state", "value": "Ready" }]);
    let workload = kubectl(&world, "get workloads -o name");
    kubectl(
        &world,
        &format!(
            "patch {} --subresource=status --type=json --patch={pass}",
            workload.trim()
        ),
    );
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_topology_without_nodes_is_not_taken_for_a_lack_of_quota() {
    const LEVEL: &str = "kubernetes.io/hostname";
    let world = world().await;
    world.create(object(
        "Topology",
        &world.group,
        json!({ "levels": [{ "nodeLabel": LEVEL }] }),
    ));
    let mut queue = Queue::new(&world);
    queue.flavor["spec"]["topologyName"] = json!(world.group);
    queue.create(&world);
    let mut job = json!(queued(&world, 1));
    job["spec"]["template"]["metadata"]["annotations"] =
        json!({ "kueue.x-k8s.io/podset-required-topology": LEVEL });
    world.create(job);
    until_told(
        &world,
        "job/train",
        "topology-pending",
        "nothing buys nodes",
    )
    .await;
    super::advice::add_nodes(&world, 1).await;
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_template_that_names_a_request_keeps_kueue_from_starting_the_job() {
    let world = world().await;
    Queue::new(&world).with_check(atomic()).create(&world);
    let mut job = json!(queued(&world, 1));
    job["spec"]["template"]["metadata"]["annotations"] = json!({ CONSUME_REQUEST: "own" });
    world.create(job);
    until_told(&world, "job/train", "failed-to-start", CONSUME_REQUEST).await;
    kubectl(&world, "delete job/train");
    world.create(json!(queued(&world, 1)));
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn pods_that_never_get_ready_block_others_until_they_are_evicted() {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| {
        plane_with(
            "waitForPodsReady: {timeout: 40s, blockAdmission: true, requeuingStrategy: {backoffBaseSeconds: 600}}",
        )
    });
    let broken = World::on(&PLANE, Boot::Hangs).await;
    Queue::new(&broken).with_check(atomic()).create(&broken);
    broken.create(json!(queued(&broken, 1)));
    let shown = paste(
        &broken,
        &until_told(
            &broken,
            "job/train",
            "not-scheduled",
            "have not become Ready",
        )
        .await,
    );
    assert!(shown.contains(&broken.group), "{shown}");

    let world = World::on(&PLANE, Boot::Succeeds).await;
    Queue::new(&world).create(&world);
    world.create(json!(queued(&world, 1)));
    let blocker = format!("job/train in {}", broken.cluster.namespace);
    until_told(&world, "job/train", "admission-blocked", &blocker).await;
    until_told(
        &broken,
        "job/train",
        "pods-ready-timeout",
        "tries again by itself at",
    )
    .await;
    until_it_runs(&world).await;
}
