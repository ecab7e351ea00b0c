//! Node groups under a real autoscaler, and a stand-in for their kubelets. The benchmarks use this file too.

use std::{collections::HashMap, time::Duration};

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Patch},
};
use provreq_client::{ClusterScoped, Error, Namespaced, fake};
use provreq_control_plane::{ControlPlane, NODE_GROUP_LABEL};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub const TAINT: &str = "example.com/dedicated";
const BOOT_TIME: Duration = Duration::from_secs(5);

/// Starts the scheduler, the controllers and the autoscaler, with empty groups of these names and greatest sizes.
pub fn start(
    plane: &mut ControlPlane,
    groups: impl IntoIterator<Item = (String, u32)>,
) -> anyhow::Result<()> {
    plane.enable_service_accounts()?;
    let mut first = node("none", 0);
    first["status"]["conditions"] = json!([{ "type": "Ready", "status": "True" }]);
    plane.kubectl(&["create", "-f", "-"], first.to_string())?;
    plane.kubectl(
        &["taint", "node", "none", "node.kubernetes.io/not-ready-"],
        "",
    )?;
    plane.start_running_jobs()?;
    let groups: Vec<_> = groups
        .into_iter()
        .map(|(name, most)| node(&name, most))
        .collect();
    provreq_control_plane::start_autoscaler(
        plane,
        &json!({ "apiVersion": "v1", "kind": "List", "items": groups }).to_string(),
    )
}

/// A node with four CPUs and one device. Of the groups `X-cpus` and `X-tainted`, the first has no device, the second
/// has a taint, and both have the label `pair=X`.
fn node(group: &str, most: u32) -> Value {
    let mut room = json!({ "cpu": "4", "memory": "16Gi", "pods": "110" });
    if !group.ends_with("-cpus") {
        room["example.com/accelerator"] = json!("1");
    }
    let mut node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": group,
            "labels": { NODE_GROUP_LABEL: group, "kubernetes.io/os": "linux", "kubernetes.io/hostname": group },
            "annotations": {
                "cluster-autoscaler.kwok.nodegroup/min-count": "0",
                "cluster-autoscaler.kwok.nodegroup/max-count": most.to_string(),
            },
        },
        "status": { "capacity": room, "allocatable": room },
    });
    if let Some((pair, role @ ("cpus" | "tainted"))) = group.rsplit_once('-') {
        node["metadata"]["labels"]["pair"] = json!(pair);
        node["metadata"]["labels"][format!("{role}-of")] = json!(pair);
        if role == "tainted" {
            node["spec"]["taints"] = json!([{ "key": TAINT, "effect": "NoSchedule" }]);
        }
    }
    node
}

#[derive(Clone, Copy, PartialEq)]
pub enum Boot {
    Succeeds,
    Hangs,
}

pub fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

/// Those of one group, for the pods of one namespace.
pub struct Kubelets {
    pub nodes: ClusterScoped<Node>,
    pub pods: Namespaced<Pod>,
    pub group: ListParams,
    pub boot: Boot,
}

impl Kubelets {
    pub async fn run(self) {
        let mut first_seen = HashMap::new();
        loop {
            // An object may go or change in between, and the next round makes up for it.
            if let Err(error) = self.tend(&mut first_seen).await {
                eprintln!("kubelet: {error}");
            }
            sleep(Duration::from_millis(300)).await;
        }
    }

    async fn tend(&self, first_seen: &mut HashMap<String, Instant>) -> Result<(), Error> {
        let ready =
            json!([{ "type": "Ready", "status": "True", "lastTransitionTime": fake::now() }]);
        for node in self.nodes.list(&self.group).await? {
            let name = node.name_any();
            let has_booted = first_seen
                .entry(name.clone())
                .or_insert_with(Instant::now)
                .elapsed()
                > BOOT_TIME;
            let taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
            let (lasting, passing): (Vec<_>, Vec<_>) =
                taints.into_iter().partition(|taint| taint.key == TAINT);
            if self.boot == Boot::Succeeds && has_booted && !passing.is_empty() {
                let status = Patch::Merge(json!({ "status": { "conditions": ready } }));
                self.nodes
                    .patch_status(&name, &Default::default(), &status)
                    .await?;
                let labels = json!({ "kubernetes.io/hostname": name });
                let booted =
                    json!({ "metadata": { "labels": labels }, "spec": { "taints": lasting } });
                self.nodes
                    .patch(&name, &Default::default(), &Patch::Merge(booted))
                    .await?;
            }
        }
        for pod in self.pods.list(&Default::default()).await? {
            let name = pod.name_any();
            let is_bound = pod
                .spec
                .as_ref()
                .is_some_and(|spec| spec.node_name.is_some());
            if pod.metadata.deletion_timestamp.is_some() {
                self.pods
                    .delete(&name, &DeleteParams::default().grace_period(0))
                    .await?;
            } else if is_bound && phase(&pod) == Some("Pending") {
                let status = Patch::Strategic(
                    json!({ "status": { "phase": "Running", "conditions": ready } }),
                );
                self.pods
                    .patch_status(&name, &Default::default(), &status)
                    .await?;
            }
        }
        Ok(())
    }
}
