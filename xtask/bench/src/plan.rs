//! Planning under Kueue for ten times the input.

use std::time::Instant;

use anyhow::{Result, ensure};
use provreq_api::{
    classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    kueue::{CONTROLLER_NAME, QUEUE_LABEL},
    manifest::{self, Document},
};
use provreq_workload::lint::review::{self, PlanOptions};
use serde_json::{Value, json};

use crate::report::{Report, Target, median};

const MANY: usize = 4_000;

/// What there is more of.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Workloads,
    /// Each has a Workload, a flavor, a check and a config of its own.
    Queues,
    /// Each has a runtime of its own.
    TrainJobs,
}

pub fn run(report: &mut Report) -> Result<()> {
    for shape in [Shape::Workloads, Shape::Queues, Shape::TrainJobs] {
        let (few, many) = (input(shape, MANY / 10)?, input(shape, MANY)?);
        let mut rounds = Vec::new();
        for _ in 0..7 {
            rounds.push([seconds(&few, MANY / 10)?, seconds(&many, MANY)?]);
        }
        let [few, many] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        println!(
            "Planning {shape:?}: {few:.3} s for {}, {many:.3} s for {MANY}",
            MANY / 10
        );
        report.add(
            &format!("Planning for 4,000 {shape:?} / 400"),
            many / few,
            Target::AtMost {
                goal: 13.0,
                limit: 13.0,
            },
        );
    }
    Ok(())
}

/// Planning uses one thread and does no I/O, so this is its CPU.
fn seconds(documents: &[Document], workloads: usize) -> Result<f64> {
    let started = Instant::now();
    let planned = review::plan(documents, &PlanOptions::default());
    let seconds = started.elapsed().as_secs_f64();
    ensure!(
        planned.objects.len() == 2 * workloads,
        "{:?}",
        planned.findings.last()
    );
    Ok(seconds)
}

fn input(shape: Shape, count: usize) -> Result<Vec<Document>> {
    let mut objects = Vec::from(queue("q"));
    for name in (0..count).map(|number| format!("n{number}")) {
        match shape {
            Shape::Workloads => objects.push(workload(&name, "q")),
            Shape::Queues => {
                objects.extend(queue(&name).into_iter().chain([workload(&name, &name)]))
            }
            Shape::TrainJobs => objects.extend(train_job(&name)),
        }
    }
    let text: String = objects.iter().map(|object| format!("{object}\n")).collect();
    Ok(manifest::read("input", text.as_bytes())?)
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

fn of_kueue(kind: &str, name: &str, spec: Value) -> Value {
    object("kueue.x-k8s.io/v1beta2", kind, name, spec)
}

fn queue(name: &str) -> [Value; 5] {
    let config =
        json!({ "apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": name });
    let flavors =
        json!([{ "name": name, "resources": [{ "name": "nvidia.com/gpu", "nominalQuota": 64 }] }]);
    let cluster_queue = json!({
        "namespaceSelector": {},
        "resourceGroups": [{ "coveredResources": ["nvidia.com/gpu"], "flavors": flavors }],
        "admissionChecksStrategy": { "admissionChecks": [{ "name": name }] },
    });
    [
        of_kueue(
            "ResourceFlavor",
            name,
            json!({ "nodeLabels": { "pool": name } }),
        ),
        of_kueue(
            "ProvisioningRequestConfig",
            name,
            json!({ "provisioningClassName": BEST_EFFORT_ATOMIC_SCALE_UP }),
        ),
        of_kueue(
            "AdmissionCheck",
            name,
            json!({ "controllerName": CONTROLLER_NAME, "parameters": config }),
        ),
        of_kueue("ClusterQueue", name, cluster_queue),
        of_kueue("LocalQueue", name, json!({ "clusterQueue": name })),
    ]
}

fn template() -> Value {
    let resources = json!({ "limits": { "nvidia.com/gpu": 8 } });
    json!({ "spec": { "containers": [{ "name": "node", "image": "trainer:1", "resources": resources }] } })
}

fn workload(name: &str, queue: &str) -> Value {
    let sets = json!([{ "name": "main", "count": 2, "template": template() }]);
    of_kueue(
        "Workload",
        name,
        json!({ "queueName": queue, "podSets": sets }),
    )
}

fn train_job(name: &str) -> [Value; 2] {
    const API_VERSION: &str = "trainer.kubeflow.org/v1alpha1";
    let jobs = json!([{ "name": "node", "template": { "spec": { "template": template() } } }]);
    let runtime = json!({ "template": { "spec": { "replicatedJobs": jobs } } });
    let mut train_job = object(
        API_VERSION,
        "TrainJob",
        name,
        json!({ "runtimeRef": { "name": name } }),
    );
    train_job["metadata"]["labels"] = json!({ QUEUE_LABEL: "q" });
    [
        object(API_VERSION, "ClusterTrainingRuntime", name, runtime),
        train_job,
    ]
}
