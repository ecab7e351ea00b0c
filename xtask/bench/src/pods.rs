//! Seeing pods through on a large cluster, beside the plain way of listing everything.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ListParams, Patch};
use provreq_api::{annotations, classes, conditions};
use provreq_client::{
    Clientset, Connection,
    provision::{Obstacle, Provision, ProvisionError},
};
use provreq_control_plane::{ControlPlane, User};
use serde_json::{Value, from_value, json};
use tokio::time::sleep;

use crate::{
    data::{self, NAMESPACE},
    link::{Link, UNLIMITED},
    process::{Measured, argument, print_usage},
    report::{Report, Target, median},
};

const NODES: usize = 2_000;
const FEW_PODS: usize = 8;
const MANY_PODS: usize = 5_000;
const WAIT: Duration = Duration::from_secs(45);
const SELECTOR: &str = "job-name=train";

#[derive(Clone, Copy, ValueEnum)]
pub enum Counter {
    Check,
    OneList,
}

pub async fn run(report: &mut Report) -> Result<()> {
    let (plane, clients) = data::control_plane().await?;
    provision(&clients).submit().await?;
    let booked = conditions::new(
        conditions::PROVISIONED,
        true,
        conditions::reasons::CAPACITY_IS_PROVISIONED,
        "",
    );
    let requests = clients.autoscaling().provisioning_requests(NAMESPACE);
    add_nodes(&clients).await?;
    requests
        .modify_status("train-1", |live| _ = live.set_condition(booked.clone()))
        .await?;
    add_pods(&clients, 0..FEW_PODS).await?;
    downloads(report, &plane).await?;

    // With the nodes, the other side would need more memory still.
    clients
        .connection()
        .cluster_scoped::<Node>()
        .api()
        .delete_collection(&Default::default(), &Default::default())
        .await?;
    add_pods(&clients, FEW_PODS..MANY_PODS).await?;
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
        Counter::Check => provision(&clients).pods(SELECTOR).check().await?.created,
        Counter::OneList => list_pods(&clients).await?,
    })
}

async fn downloads(report: &mut Report, plane: &ControlPlane) -> Result<()> {
    let linked = async || -> Result<(Link, Clientset)> {
        let link = data::link(plane, UNLIMITED).await?;
        let mut config = data::config(&plane.kubeconfig(User::Admin)).await?;
        config.cluster_url = link.url.parse()?;
        Ok((link, Connection::from_config(config)?.into()))
    };
    let (our_link, ours) = linked().await?;
    let pods = provision(&ours).pods(SELECTOR).rescue_stranded();
    match pods.wait(WAIT).await {
        Err(ProvisionError::PodsNotRunning(found))
            if matches!(found.obstacle, Some(Obstacle::NodesMissing { .. })) => {}
        other => bail!("the wait did not see the nodes boot: {other:?}"),
    }

    let (their_link, theirs) = linked().await?;
    // At the start, every ten seconds, and at the deadline.
    for pause in [0, 10, 10, 10, 10, 5] {
        sleep(Duration::from_secs(pause)).await;
        list_pods(&theirs).await?;
        theirs
            .connection()
            .cluster_scoped::<Node>()
            .list(&ListParams::default().match_any())
            .await?;
    }
    let [waited, polled] = [our_link, their_link].map(|link| link.take_received() as f64 / 1e6);
    println!(
        "Received in 45 s on {NODES} nodes: {waited:.2} MB by a wait, {polled:.2} MB by listing every 10 s"
    );
    report.add(
        "Wait while nodes boot, download / listing every 10 s",
        waited / polled,
        Target::AtMost {
            goal: 0.2,
            limit: 0.21,
        },
    );
    Ok(())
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

fn provision(clients: &Clientset) -> Provision {
    let template = from_value(json!({ "spec": pod_spec() })).unwrap_or_default();
    let provision = clients
        .provision(NAMESPACE, "train")
        .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP);
    provision.pod_set("workers", MANY_PODS as i32, template)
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

/// Pods for which the scheduler has found no node.
async fn add_pods(clients: &Clientset, numbers: std::ops::Range<usize>) -> Result<()> {
    let pods = clients.connection().namespaced::<Pod>(NAMESPACE);
    let refusal = json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room" });
    let status = Patch::Merge(json!({ "status": { "conditions": [refusal] } }));
    let add = async |number| -> Result<()> {
        let name = format!("train-{number}");
        let annotations = json!({ annotations::CONSUME_REQUEST: "train-1" });
        let metadata =
            json!({ "name": name, "labels": { "job-name": "train" }, "annotations": annotations });
        pods.create(
            &Default::default(),
            &from_value(json!({ "metadata": metadata, "spec": pod_spec() }))?,
        )
        .await?;
        pods.patch_status(&name, &Default::default(), &status)
            .await?;
        Ok(())
    };
    stream::iter(numbers)
        .map(add)
        .buffer_unordered(8)
        .try_collect()
        .await
}

/// The last few are still booting.
async fn add_nodes(clients: &Clientset) -> Result<()> {
    let nodes = clients.connection().cluster_scoped::<Node>();
    let add = async |number: usize| -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(number as u64);
        let mut id = || format!("{:032x}", rng.u128(..));
        let room = json!({ "cpu": "64", "memory": "512Gi", "nvidia.com/gpu": "8", "pods": "110" });
        let ready = if number + FEW_PODS < NODES {
            "True"
        } else {
            "False"
        };
        let images: Vec<_> = (0..10)
            .map(|n| json!({ "names": [format!("example.com/image-{n}:1")], "sizeBytes": 1 << 30 }))
            .collect();
        let conditions = json!([{ "type": "Ready", "status": ready }]);
        let node = json!({
            "metadata": { "name": format!("node-{number}"), "labels": { "pool": "gpus", "instance": id() } },
            "spec": { "providerID": format!("example://{}", id()) },
            "status": { "capacity": room, "allocatable": room, "conditions": conditions, "images": images },
        });
        nodes
            .create(&Default::default(), &from_value(node)?)
            .await?;
        Ok(())
    };
    stream::iter(0..NODES)
        .map(add)
        .buffer_unordered(8)
        .try_collect()
        .await
}
