//! Counting a large Job's pods for its hand-over, beside one plain list of them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::Resource;
use kube::api::ListParams;
use provreq_api::conditions;
use provreq_client::{Clientset, Connection, provision::Status};
use provreq_control_plane::User;
use serde_json::{Value, from_value, json};

use crate::{
    data::{self, NAMESPACE},
    process::{Measured, argument, print_usage},
    report::{Report, Target, median},
};

const MANY_PODS: usize = 5_000;
const SELECTOR: &str = "job-name=train";

#[derive(Clone, Copy, ValueEnum)]
pub enum Counter {
    Check,
    OneList,
}

pub async fn run(report: &mut Report) -> Result<()> {
    let (plane, clients) = data::control_plane().await?;
    let jobs = clients.connection().namespaced::<Job>(NAMESPACE);
    let spec =
        json!({ "suspend": true, "parallelism": MANY_PODS, "template": { "spec": pod_spec() } });
    let job = from_value(json!({ "metadata": { "name": "train" }, "spec": spec }))?;
    let job = jobs.create(&Default::default(), &job).await?;
    advance(&clients).await?;
    let booked = conditions::new(
        conditions::PROVISIONED,
        true,
        conditions::reasons::CAPACITY_IS_PROVISIONED,
        "",
    );
    let requests = clients.autoscaling().provisioning_requests(NAMESPACE);
    requests
        .modify_status("train-1", |live| _ = live.set_condition(booked.clone()))
        .await?;
    advance(&clients).await?;
    add_pods(&clients, &job).await?;
    let kubeconfig = plane.kubeconfig(User::Admin).display().to_string();
    let mut peaks = [Vec::new(), Vec::new()];
    for _ in 0..5 {
        for (counter, peaks) in [Counter::Check, Counter::OneList].iter().zip(&mut peaks) {
            let usage =
                Measured::start(["count-pods", &argument(counter), &kubeconfig])?.usage()?;
            ensure!(
                usage.count == MANY_PODS,
                "{} pods were counted",
                usage.count
            );
            peaks.push(usage.peak_mib);
        }
    }
    let [check, list] = peaks.map(median);
    println!(
        "Peak memory for {MANY_PODS} pods: {check:.0} MiB to check them, {list:.0} MiB for one list"
    );
    report.add(
        "Check of 5,000 pods, peak memory / one list of them",
        check / list,
        Target::AtMost {
            goal: 0.33,
            limit: 0.2,
        },
    );
    Ok(())
}

/// Is one measured process.
pub async fn count(counter: Counter, kubeconfig: PathBuf) -> Result<()> {
    let clients = Clientset::from(Connection::from_config(data::config(&kubeconfig).await?)?);
    print_usage(match counter {
        Counter::Check => advance(&clients).await?.pods.map_or(0, |pods| pods.created),
        Counter::OneList => list_pods(&clients).await?,
    })
}

async fn list_pods(clients: &Clientset) -> Result<usize> {
    let params = ListParams::default().labels(SELECTOR);
    Ok(clients
        .connection()
        .namespaced::<Pod>(NAMESPACE)
        .list(&params)
        .await?
        .items
        .len())
}

async fn advance(clients: &Clientset) -> Result<Status> {
    let jobs = clients.connection().namespaced::<Job>(NAMESPACE);
    let provision = clients
        .provision(NAMESPACE, "train")
        .workload(&jobs.get("train").await?);
    Ok(provision.advance().await?)
}

fn pod_spec() -> Value {
    let env: Vec<_> = (0..20)
        .map(|n| json!({ "name": format!("SETTING_{n}"), "value": format!("value-{n}") }))
        .collect();
    let resources = json!({ "limits": { "cpu": "8", "memory": "64Gi", "nvidia.com/gpu": "1" } });
    let mounts = json!([{ "name": "shm", "mountPath": "/dev/shm" }]);
    let container = json!({ "name": "trainer", "image": "trainer:1", "env": env, "resources": resources, "volumeMounts": mounts });
    json!({ "containers": [container], "volumes": [{ "name": "shm", "emptyDir": {} }], "restartPolicy": "Never" })
}

/// Pods that the scheduler has yet to see.
async fn add_pods(clients: &Clientset, job: &Job) -> Result<()> {
    let pods = clients.connection().namespaced::<Pod>(NAMESPACE);
    let add = async |number| -> Result<()> {
        let mut pod = json!(job)["spec"]["template"].take();
        pod["metadata"]["name"] = json!(format!("train-{number}"));
        pod["metadata"]["ownerReferences"] = json!([job.controller_owner_ref(&())]);
        pods.create(&Default::default(), &from_value(pod)?).await?;
        Ok(())
    };
    stream::iter(0..MANY_PODS)
        .map(add)
        .buffer_unordered(8)
        .try_collect()
        .await
}
