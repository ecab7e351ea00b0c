//! The rules of other projects' operators, with the test in their role.

mod changes;
mod counts;
mod lives;

use k8s_openapi::{
    api::batch::v1::CronJob,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use provreq_client::{
    fake::FakeCluster,
    provision::{Provision, Stage},
};
use serde_json::{Value, json};

use crate::support::{Cluster, case_objects, eventually};

/// The group, version and name of each kind.
const KINDS: [(&str, &str, &str); 15] = [
    ("batch.volcano.sh", "v1alpha1", "Job"),
    ("jobset.x-k8s.io", "v1alpha2", "JobSet"),
    ("kubeflow.org", "v1", "JAXJob"),
    ("kubeflow.org", "v1", "PaddleJob"),
    ("kubeflow.org", "v1", "PyTorchJob"),
    ("kubeflow.org", "v1", "TFJob"),
    ("kubeflow.org", "v1", "XGBoostJob"),
    ("kubeflow.org", "v2beta1", "MPIJob"),
    ("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet"),
    ("ray.io", "v1", "RayCluster"),
    ("ray.io", "v1", "RayJob"),
    ("ray.io", "v1", "RayService"),
    ("trainer.kubeflow.org", "v1alpha1", "TrainJob"),
    ("trainer.kubeflow.org", "v1alpha1", "TrainingRuntime"),
    ("workload.codeflare.dev", "v1beta2", "AppWrapper"),
];

/// They store any object of those kinds, with its status.
pub fn crds() -> [Crd; 15] {
    KINDS.map(|(group, version, kind)| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let crd = json!({
            "metadata": { "name": format!("{plural}.{group}") },
            "spec": {
                "group": group, "scope": "Namespaced", "names": { "kind": kind, "plural": plural },
                "versions": [{ "name": version, "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } }],
            },
        });
        serde_json::from_value(crd).unwrap()
    })
}

fn fake() -> FakeCluster {
    let fake = FakeCluster::new();
    fake.add_builtin::<CronJob>();
    for crd in crds() {
        fake.add_crd(&crd).unwrap();
    }
    fake
}

/// For each known kind, manifests that end with a workload, and the counts in its request.
pub fn one_of_each_kind() -> Vec<(Vec<Value>, Value)> {
    let container = json!({ "name": "node", "image": "example.com/app:1" });
    let pod = json!({ "containers": [container] });
    let labels = json!({ "app": "w" });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let once = json!({ "spec": { "containers": [container], "restartPolicy": "Never" } });
    let job = json!({ "parallelism": 2, "template": once });
    let replicas = json!({ "replicas": 2, "template": template });
    let selected =
        json!({ "replicas": 2, "selector": { "matchLabels": labels }, "template": template });
    let workers = json!({ "groupName": "a", "replicas": 2, "template": template });
    let ray = json!({ "headGroupSpec": { "template": template }, "workerGroupSpecs": [workers] });
    let step = json!({ "labels": { "trainer.kubeflow.org/trainjob-ancestor-step": "trainer" } });
    let jobs = json!({ "replicatedJobs": [{ "name": "node", "template": { "metadata": step, "spec": job } }] });
    let object = |api_version: &str, kind: &str, spec: &Value| json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "w" }, "spec": spec });
    let mut all = vec![
        (vec![object("v1", "Pod", &pod)], json!([1])),
        (vec![object("batch/v1", "Job", &job)], json!([2])),
        (vec![object("apps/v1", "Deployment", &selected)], json!([2])),
        (
            vec![object("apps/v1", "StatefulSet", &selected)],
            json!([2]),
        ),
    ];
    let mut runtime = Value::Null;
    for (group, version, kind) in KINDS.into_iter().rev() {
        let roles = |field: &str| (json!({ field: { "Worker": replicas } }), json!([2]));
        let (spec, counts) = match kind {
            "Job" => (json!({ "tasks": [replicas] }), json!([2])),
            "JobSet" => (jobs.clone(), json!([2])),
            "JAXJob" => roles("jaxReplicaSpecs"),
            "PaddleJob" => roles("paddleReplicaSpecs"),
            "PyTorchJob" => roles("pytorchReplicaSpecs"),
            "TFJob" => roles("tfReplicaSpecs"),
            "XGBoostJob" => roles("xgbReplicaSpecs"),
            "MPIJob" => roles("mpiReplicaSpecs"),
            "LeaderWorkerSet" => (
                json!({ "leaderWorkerTemplate": { "size": 2, "workerTemplate": template } }),
                json!([2]),
            ),
            "RayCluster" => (ray.clone(), json!([1, 2])),
            "RayJob" => (
                json!({ "rayClusterSpec": ray, "submissionMode": "HTTPMode" }),
                json!([1, 2]),
            ),
            "RayService" => (json!({ "rayClusterConfig": ray }), json!([1, 2])),
            "TrainJob" => (
                json!({ "runtimeRef": { "kind": "TrainingRuntime", "name": "w" } }),
                json!([2]),
            ),
            "TrainingRuntime" => (
                json!({ "mlPolicy": { "numNodes": 2 }, "template": { "spec": jobs } }),
                Value::Null,
            ),
            _ => (
                json!({ "components": [{ "template": object("batch/v1", "Job", &job) }] }),
                json!([2]),
            ),
        };
        let made = object(&format!("{group}/{version}"), kind, &spec);
        match kind {
            "TrainingRuntime" => runtime = made,
            "TrainJob" => all.push((vec![runtime.take(), made], counts)),
            _ => all.push((vec![made], counts)),
        }
    }
    all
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
pub async fn counts(cluster: &Cluster) -> Value {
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
