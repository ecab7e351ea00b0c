//! TrainJobs, under the real Trainer and JobSet.

use std::sync::LazyLock;

use kube::api::Patch;
use provreq_client::provision::{Alternative, Provision, ProvisionError};
use provreq_control_plane::{JOB_SET, NODE_GROUP_LABEL, TRAINER, User};
use serde_json::{Value, json};

use super::{
    operator::plane_with,
    world::{Boot, SOLD_OUT, World, settle},
};
use crate::{
    operators,
    support::{PATIENCE, Plane, eventually, running::Running},
};

const POD: &str = "/spec/template/spec/replicatedJobs/0/template/spec/template/spec";

static PLANE: LazyLock<Plane> = LazyLock::new(|| plane_with(&[JOB_SET, TRAINER]));

struct Held {
    world: World,
    train_job: Value,
    runtime: Value,
}

impl Held {
    /// A suspended TrainJob with its Job, and two pods that need a node each. Its runtime's template has no metadata.
    async fn new(more_spec: Value) -> Self {
        let world = World::on(&PLANE, Boot::Succeeds).await;
        let [mut train_job, mut runtime] = operators::train_job();
        runtime["kind"] = json!("TrainingRuntime");
        runtime.pointer_mut(POD).unwrap()["nodeSelector"] =
            json!({ NODE_GROUP_LABEL: world.group });
        let runtime = world.cluster.create_any(&runtime).await;

        train_job["metadata"] = json!({ "name": "tune" });
        train_job["spec"] = more_spec;
        let spec = &mut train_job["spec"];
        spec["suspend"] = json!(true);
        spec["runtimeRef"] =
            json!({ "kind": "TrainingRuntime", "name": runtime["metadata"]["name"] });
        spec["trainer"] =
            json!({ "numNodes": 2, "resourcesPerNode": { "requests": { "cpu": "3" } } });
        let api = world.cluster.api_of(&train_job);
        let manifest = serde_json::from_value(train_job).unwrap();
        eventually("the webhook knows the runtime", async || {
            api.create(&Default::default(), &manifest).await.is_ok()
        })
        .await;
        eventually("it has its Job", async || {
            world.jobs().get_opt("tune-node-0").await.unwrap().is_some()
        })
        .await;
        let train_job = json!(api.get("tune").await.unwrap());
        Self {
            world,
            train_job,
            runtime,
        }
    }

    fn provision(&self) -> Provision {
        let cluster = &self.world.cluster;
        let provision = cluster.clients.provision(&cluster.namespace, "tune");
        provision.train_job(&self.train_job, &self.runtime)
    }

    /// Suspends it, and takes off its mark so that it waits to be started again.
    async fn hold_again(&self) {
        let patch = json!({ "metadata": { "annotations": { "provreq/stage": null } }, "spec": { "suspend": true } });
        let api = self.world.cluster.api_of(&self.train_job);
        api.patch("tune", &Default::default(), &Patch::Merge(patch))
            .await
            .unwrap();
        self.world.running(0).await;
    }

    async fn selectors(&self) -> Vec<Value> {
        let pods = self.world.running(2).await.into_iter();
        pods.map(|pod| json!(pod.spec.unwrap().node_selector))
            .collect()
    }
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler, jobset and trainer"]
async fn it_starts_in_the_group_of_the_runtime_that_it_was_made_with() {
    let mut held = Held::new(json!({})).await;
    held.runtime.pointer_mut(POD).unwrap()["nodeSelector"] = json!({ NODE_GROUP_LABEL: SOLD_OUT });
    let api = held.world.cluster.api_of(&held.runtime);
    let patch = Patch::Merge(json!({ "spec": held.runtime["spec"] }));
    api.patch("tune-rt", &Default::default(), &patch)
        .await
        .unwrap();

    held.provision().wait_until_running(PATIENCE).await.unwrap();
    settle().await;
    assert_eq!(held.world.node_count().await, 2);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler, jobset and trainer"]
async fn an_alternative_reaches_its_pods_and_comes_off_again() {
    const OS: &str = "kubernetes.io/os";
    let held = Held::new(json!({})).await;
    let group = &held.world.group;
    let on_linux = Alternative::new("linux").node_selector(OS, "linux");
    held.provision()
        .alternative(on_linux)
        .wait_until_running(PATIENCE)
        .await
        .unwrap();
    assert_eq!(
        held.selectors().await,
        vec![json!({ NODE_GROUP_LABEL: group, OS: "linux" }); 2]
    );

    held.hold_again().await;
    held.provision().wait_until_running(PATIENCE).await.unwrap();
    assert_eq!(
        held.selectors().await,
        vec![json!({ NODE_GROUP_LABEL: group }); 2]
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler, jobset and trainer"]
async fn it_fails_at_its_deadline() {
    let held = Held::new(json!({ "activeDeadlineSeconds": 1 })).await;
    let provision = held.provision();
    eventually("its failure is read", async || {
        let result = provision.wait_until_running(PATIENCE).await;
        matches!(result, Err(ProvisionError::WorkloadFailed(status)) if status.to_string().contains("Deadline"))
    })
    .await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler, jobset and trainer"]
async fn run_takes_its_runtime_from_the_input_or_from_the_cluster() {
    let world = World::on(&PLANE, Boot::Succeeds).await;
    let [mut train_job, mut runtime] = operators::train_job();
    runtime["metadata"]["name"] = json!(world.group);
    runtime.pointer_mut(POD).unwrap()["nodeSelector"] = json!({ NODE_GROUP_LABEL: world.group });
    train_job["metadata"] = json!({ "name": "tune" });
    train_job["spec"]["runtimeRef"]["name"] = json!(world.group);
    train_job["spec"]["trainer"] =
        json!({ "numNodes": 2, "resourcesPerNode": { "requests": { "cpu": "3" } } });
    let input = [train_job, runtime];
    for input in [&input[..], &input[..1]] {
        let running = Running::start(
            &PLANE,
            User::Admin,
            &world.cluster.namespace,
            "--timeout 2m",
            input,
        );
        running.end().await.assert(0, "trainjob/tune is running");
    }
    assert_eq!(
        (world.node_count().await, world.bookings(1).await.len()),
        (2, 1)
    );
}
