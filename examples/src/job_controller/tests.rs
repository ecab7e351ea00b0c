use k8s_openapi::api::events::v1::Event;
use kube::Resource;
use provreq_api::{annotations, classes, kueue::QUEUE_LABEL};
use provreq_client::{
    Namespaced, Object,
    fake::{FakeCluster, RunningAutoscaler, Script, ScriptedAutoscaler},
};
use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::sample;

const MINUTE: Duration = Duration::from_mins(1);

/// The controller under the roles of `controller.yaml`, with one Job.
struct World {
    cluster: FakeCluster,
    _autoscaler: RunningAutoscaler,
}

impl World {
    fn new(job: Job, script: Script) -> Self {
        let cluster = FakeCluster::new();
        cluster.add_builtin::<Event>();
        cluster.seed(&job).unwrap();
        let client = cluster
            .client_with_roles("ml", include_str!("../../controller.yaml"))
            .unwrap();
        tokio::spawn(run(Clientset::new(client), Some("ml".into())));
        let _autoscaler = ScriptedAutoscaler::new(script).spawn(cluster.unobserved_client());
        Self {
            cluster,
            _autoscaler,
        }
    }

    fn all<K: Object<Scope = kube::core::NamespaceResourceScope>>(&self) -> Namespaced<K> {
        Clientset::new(self.cluster.unobserved_client())
            .connection()
            .namespaced("ml")
    }

    async fn job(&self) -> Job {
        self.all().get("train").await.unwrap()
    }

    async fn is_suspended(&self) -> bool {
        self.job().await.spec.unwrap().suspend == Some(true)
    }

    async fn requests(&self) -> usize {
        let requests = self.all::<provreq_api::v1::ProvisioningRequest>();
        requests
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .len()
    }

    async fn reasons(&self) -> Vec<String> {
        let events = self.all::<Event>().list(&Default::default()).await.unwrap();
        let mut reasons: Vec<_> = events
            .into_iter()
            .filter_map(|event| event.reason)
            .collect();
        reasons.sort();
        reasons.dedup();
        reasons
    }
}

fn job(class: &str) -> Job {
    opt_in(sample::job("ml", "train", 1, sample::pod_template()), class)
}

#[tokio::test(start_paused = true)]
async fn a_job_waits_starts_and_is_handed_over() {
    let script = Script::new().no_capacity().wait(5 * MINUTE).provision();
    let world = World::new(job(classes::BEST_EFFORT_ATOMIC_SCALE_UP), script);
    sleep(4 * MINUTE).await;
    assert!(world.is_suspended().await);
    sleep(2 * MINUTE).await;
    assert_eq!(
        (world.is_suspended().await, world.requests().await),
        (false, 1)
    );

    let owner = world.job().await.controller_owner_ref(&());
    let metadata = json!({ "name": "p", "namespace": "ml", "labels": { "job-name": "train" }, "ownerReferences": [owner] });
    let spec = json!({ "nodeName": "n", "containers": [{ "name": "c" }] });
    world
        .cluster
        .seed(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }))
        .unwrap();
    sleep(MINUTE).await;
    assert_eq!(world.requests().await, 0);
    assert_eq!(
        world.reasons().await,
        ["CapacityBooked", "WaitingForCapacity"]
    );
    assert!(
        world
            .cluster
            .calls()
            .iter()
            .all(|logged| logged.code != Some(403))
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_on_gke_is_annotated_and_starts_again_after_a_revocation() {
    let script = Script::new()
        .accept()
        .wait(2 * MINUTE)
        .provision()
        .wait(10 * MINUTE)
        .revoke();
    let world = World::new(job(classes::GKE_QUEUED_PROVISIONING), script);
    for (minutes, is_running) in [(3, true), (10, false), (2, true)] {
        sleep(minutes * MINUTE).await;
        let spec = world.job().await.spec.unwrap();
        assert_eq!(spec.suspend, Some(!is_running));
        assert_eq!(annotations::request(&spec.template).is_some(), is_running);
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_for_which_nothing_can_be_asked_gets_an_event() {
    let mut queued = job(classes::CHECK_CAPACITY);
    queued
        .labels_mut()
        .insert(QUEUE_LABEL.into(), "main".into());
    for job in [queued, job("Upper")] {
        let world = World::new(job, Script::new().provision());
        sleep(MINUTE + MINUTE / 4).await;
        assert_eq!(
            (world.is_suspended().await, world.requests().await),
            (true, 0)
        );
        assert_eq!(world.reasons().await, ["CannotProvision"]);
    }
}
