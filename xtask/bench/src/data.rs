//! The objects and the server that the benchmarks use.

use std::{ops::Range, path::Path, time::Duration};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    api::{ListParams, Patch, PatchParams, PostParams},
    config::Kubeconfig,
};
use provreq_api::{
    classes,
    conditions::{self, reasons},
    crds,
    v1::ProvisioningRequest,
};
use provreq_client::{
    Clientset, Connection,
    crd::{self, IfExists},
};
use provreq_control_plane::{Binaries, ControlPlane, User};
use serde_json::json;
use tokio::net::UnixStream;

use crate::link::{Link, Quality};

pub const OBJECTS: usize = 10_000;
pub const NAMESPACE: &str = "default";

pub async fn config(kubeconfig: &Path) -> Result<kube::Config> {
    let mut config = kube::Config::from_custom_kubeconfig(
        Kubeconfig::read_from(kubeconfig)?,
        &Default::default(),
    )
    .await?;
    config.proxy_url = None;
    Ok(config)
}

pub async fn link(plane: &ControlPlane, quality: Quality) -> Result<Link> {
    Link::to(&config(&plane.kubeconfig(User::Admin)).await?, quality)
}

pub async fn control_plane() -> Result<(ControlPlane, Clientset)> {
    let plane = ControlPlane::start(&Binaries::find()?)?;
    let clients = Clientset::from(Connection::from_config(
        config(&plane.kubeconfig(User::Admin)).await?,
    )?);
    crd::install(
        clients.connection(),
        &crds::provisioning_requests(),
        IfExists::Keep,
    )
    .await?;
    Ok((plane, clients))
}

pub fn name(index: usize) -> String {
    format!("job-train-llm-{index:06}-prov-1")
}

pub fn owner_uid(index: usize) -> String {
    format!("6f1d3c52-9a7e-4b18-8c40-{index:012}")
}

/// A request as Kueue makes them and the autoscaler leaves them: two pod sets, an owner, two conditions.
pub fn request(index: usize) -> ProvisioningRequest {
    let owner = OwnerReference {
        api_version: "kueue.x-k8s.io/v1beta2".into(),
        kind: "Workload".into(),
        name: format!("job-train-llm-{index:06}"),
        uid: owner_uid(index),
        controller: Some(true),
        block_owner_deletion: Some(true),
    };
    ProvisioningRequest::builder(name(index))
        .namespace(NAMESPACE)
        .label(provreq_api::kueue::MANAGED_LABEL, "true")
        .owner(owner)
        .provisioning_class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
        .pod_set(format!("ppt-{}-launcher", name(index)), 1)
        .pod_set(format!("ppt-{}-workers", name(index)), 64)
        .parameter(classes::parameters::MAX_RUN_DURATION_SECONDS, "86400")
        .condition(conditions::new(
            conditions::ACCEPTED,
            true,
            reasons::ACCEPTED,
            "The autoscaler has picked the request for its next attempt to scale the cluster up.",
        ))
        .condition(conditions::new(
            conditions::PROVISIONED,
            true,
            reasons::CAPACITY_IS_PROVISIONED,
            "The scale-up for all 65 pods was accepted by the cloud provider, and the capacity is booked for the next ten minutes.",
        ))
        .build()
}

/// Adds requests. The server writes one, with its status from a second manager. The rest are copies put
/// straight into etcd, which takes seconds where the server would take half an hour.
pub async fn populate(
    plane: &ControlPlane,
    clients: &Clientset,
    indexes: Range<usize>,
) -> Result<()> {
    let requests = clients.autoscaling_v1().provisioning_requests(NAMESPACE);
    let first = indexes.start;
    let as_manager = |name: &str| PostParams {
        field_manager: Some(name.into()),
        ..Default::default()
    };
    let created = requests
        .create(&as_manager("kueue"), &request(first))
        .await?;
    let created = ProvisioningRequest {
        status: request(first).status,
        ..created
    };
    let mut model = requests
        .replace_status(&name(first), &as_manager("cluster-autoscaler"), &created)
        .await?;
    model.metadata.resource_version = None;
    model.metadata.uid = Some(owner_uid(first).replace("6f1d", "0a2b"));
    let model = serde_json::to_string(&model)?;

    let socket = TokioIo::new(UnixStream::connect(plane.etcd_socket()).await?);
    let (mut etcd, connection) = hyper::client::conn::http1::handshake(socket).await?;
    tokio::spawn(connection);
    let put = |index: usize| {
        let key = format!(
            "/registry/autoscaling.x-k8s.io/provisioningrequests/{NAMESPACE}/{}",
            name(index)
        );
        let value = model
            .replace(&format!("llm-{first:06}"), &format!("llm-{index:06}"))
            .replace(&format!("8c40-{first:012}"), &format!("8c40-{index:012}"));
        json!({ "request_put": { "key": ByteString(key.into()), "value": ByteString(value.into()) } })
    };
    for batch in (first + 1..indexes.end).collect::<Vec<_>>().chunks(100) {
        let transaction = json!({ "success": batch.iter().copied().map(put).collect::<Vec<_>>() });
        let request = http::Request::post("/v3/kv/txn").header("host", "etcd");
        etcd.ready().await?;
        let answer = etcd
            .send_request(request.body(transaction.to_string())?)
            .await?;
        anyhow::ensure!(
            answer.status().is_success(),
            "etcd answered {}",
            answer.status()
        );
        answer.collect().await?;
    }
    let is_cached = async || {
        let last = ListParams::default()
            .match_any()
            .fields(&format!("metadata.name={}", name(indexes.end - 1)));
        requests
            .list(&last)
            .await
            .is_ok_and(|found| !found.items.is_empty())
    };
    let catch_up = async {
        while !is_cached().await {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    Ok(tokio::time::timeout(Duration::from_mins(10), catch_up).await?)
}

/// Changes each of the requests once.
pub async fn touch(clients: &Clientset, indexes: Range<usize>, mark: usize) -> Result<()> {
    let requests = clients.autoscaling_v1().provisioning_requests(NAMESPACE);
    let patch = Patch::Merge(json!({ "metadata": { "labels": { "round": mark.to_string() } } }));
    let change = async |index| {
        requests
            .patch(&name(index), &PatchParams::default(), &patch)
            .await
            .map(drop)
    };
    Ok(stream::iter(indexes)
        .map(change)
        .buffer_unordered(8)
        .try_collect()
        .await?)
}
