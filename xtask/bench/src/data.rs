//! The objects and the server that the benchmarks use.

use std::{ops::Range, path::Path};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    api::{Patch, PatchParams, PostParams},
    config::Kubeconfig,
};
use provreq_api::{
    classes,
    conditions::{self, reasons},
    crds,
    v1::ProvisioningRequest,
};
use provreq_client::{
    Clientset,
    crd::{self, IfExists},
};
use provreq_control_plane::{Binaries, ControlPlane, User};

pub const NAMESPACE: &str = "default";

pub fn connect(kubeconfig: &Path) -> Result<kube::Client> {
    Ok(Kubeconfig::read_from(kubeconfig)?.try_into()?)
}

pub async fn control_plane() -> Result<(ControlPlane, Clientset)> {
    let plane = ControlPlane::start(&Binaries::find()?)?;
    let clients = Clientset::new(connect(&plane.kubeconfig(User::Admin))?);
    crd::install(clients.connection(), &crds::provisioning_requests(), IfExists::Keep).await?;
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
            "The request was picked for an attempt.",
        ))
        .condition(conditions::new(
            conditions::PROVISIONED,
            true,
            reasons::CAPACITY_IS_PROVISIONED,
            "The nodes were added.",
        ))
        .build()
}

/// Creates the requests, and writes their status as a second manager.
pub async fn populate(clients: &Clientset, indexes: Range<usize>) -> Result<()> {
    eprintln!("Creating {} requests", indexes.len());
    let requests = clients.autoscaling_v1().provisioning_requests(NAMESPACE);
    let as_manager = |name: &str| PostParams { field_manager: Some(name.into()), ..Default::default() };
    let create = async |index| {
        let wanted = request(index);
        let created = ProvisioningRequest {
            status: wanted.status.clone(),
            ..requests.create(&as_manager("kueue"), &wanted).await?
        };
        requests.replace_status(&name(index), &as_manager("cluster-autoscaler"), &created).await.map(drop)
    };
    Ok(stream::iter(indexes).map(create).buffer_unordered(8).try_collect().await?)
}

/// Changes each of the requests once.
pub async fn touch(clients: &Clientset, indexes: Range<usize>, mark: usize) -> Result<()> {
    let requests = clients.autoscaling_v1().provisioning_requests(NAMESPACE);
    let patch = Patch::Merge(serde_json::json!({ "metadata": { "labels": { "round": mark.to_string() } } }));
    let change = async |index| requests.patch(&name(index), &PatchParams::default(), &patch).await.map(drop);
    Ok(stream::iter(indexes).map(change).buffer_unordered(8).try_collect().await?)
}
