//! The rules of other projects' operators, with the test in their role.

mod changes;
mod counts;
mod lives;

use k8s_openapi::api::batch::v1::CronJob;
use provreq_client::{
    fake::FakeCluster,
    provision::{Provision, Stage},
};
use serde_json::{Value, json};

use crate::support::{Cluster, case_objects, eventually};

/// The group, version and name of each kind.
const KINDS: [(&str, &str, &str); 9] = [
    ("batch.volcano.sh", "v1alpha1", "Job"),
    ("jobset.x-k8s.io", "v1alpha2", "JobSet"),
    ("kubeflow.org", "v1", "PyTorchJob"),
    ("kubeflow.org", "v2beta1", "MPIJob"),
    ("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet"),
    ("ray.io", "v1", "RayCluster"),
    ("ray.io", "v1", "RayJob"),
    ("trainer.kubeflow.org", "v1alpha1", "TrainJob"),
    ("workload.codeflare.dev", "v1beta2", "AppWrapper"),
];

/// It stores any object of those kinds, with its status.
fn fake() -> FakeCluster {
    let fake = FakeCluster::new();
    fake.add_builtin::<CronJob>();
    for (group, version, kind) in KINDS {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let crd = json!({
            "metadata": { "name": format!("{plural}.{group}") },
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": { "kind": kind, "plural": plural },
                "versions": [{ "name": version, "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
            },
        });
        fake.add_crd(&serde_json::from_value(crd).unwrap()).unwrap();
    }
    fake
}

fn cluster() -> Cluster {
    Cluster::new(fake().client(), "default")
}

/// A file of `tests/cases/workloads`.
pub fn workload(name: &str) -> Value {
    let mut workload = case_objects(&format!("workloads/{name}.yaml")).remove(0);
    workload["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("namespace");
    workload
}

/// A TrainJob in no queue, and its runtime.
pub fn train_job() -> [Value; 2] {
    let [_, mut runtime, mut train_job] =
        case_objects("field/plan-trainjob.yaml").try_into().unwrap();
    train_job["metadata"] = json!({ "name": "tune", "namespace": "default" });
    if runtime["metadata"]["namespace"].is_string() {
        runtime["metadata"]["namespace"] = json!("default");
    }
    [train_job, runtime]
}

fn provision(cluster: &Cluster) -> Provision {
    cluster.clients.provision(&cluster.namespace, "p")
}

async fn stored(cluster: &Cluster, object: &Value) -> Value {
    let name = object["metadata"]["name"].as_str().unwrap();
    json!(cluster.api_of(object).get(name).await.unwrap())
}

/// The counts in each request.
async fn counts(cluster: &Cluster) -> Value {
    let requests = cluster.requests().list(&Default::default()).await.unwrap();
    let of = |request: provreq_api::v1::ProvisioningRequest| {
        let sets = request.spec.pod_sets.into_iter();
        sets.map(|set| set.count).collect::<Value>()
    };
    requests.into_iter().map(of).collect()
}

/// The pods of each template, in the order of the first request.
async fn templates(cluster: &Cluster) -> Vec<Value> {
    let mut templates = Vec::new();
    for name in cluster
        .requests()
        .get("p-1")
        .await
        .unwrap()
        .template_names()
    {
        templates.push(json!(cluster.templates().get(name).await.unwrap().template));
    }
    templates
}

/// Calls `advance` until the workload is created or resumed.
async fn until_started(provision: &Provision) {
    eventually("it has started", async || {
        let stage = provision.advance().await.unwrap().stage;
        matches!(stage, Stage::Starting | Stage::Started)
    })
    .await;
}

/// The reference by which this object controls another.
fn owner(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
        "controller": true,
    })
}
