//! Nodes, of which there may be thousands. Only what a diagnosis reads is kept.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::{api::ListParams, core::Selector};
use provreq_workload::{explain::inspect::Dump, internal::KARPENTER_POOL_LABEL};
use serde::Deserialize;
use serde_json::{Value, json};

use super::read::add;
use crate::Clientset;

/// A whole node takes some 30 KB to decode.
const PAGE: u32 = 100;

impl Clientset {
    pub(super) async fn add_all_nodes(&self, dump: &mut Dump) {
        dump.has_all_nodes = self.add_nodes(ListParams::default(), dump).await;
    }

    /// Adds the nodes that match the node selector which all templates in the dump have in common.
    pub(super) async fn add_selected_nodes(&self, dump: &mut Dump) {
        type Labels = BTreeMap<String, String>;
        let templates = dump
            .objects
            .iter()
            .filter(|object| object["kind"] == "PodTemplate");
        let selectors = templates.map(|it| {
            Labels::deserialize(&it["template"]["spec"]["nodeSelector"]).unwrap_or_default()
        });
        let shared = selectors.reduce(|mut shared, next| {
            shared.retain(|key, value| next.get(key) == Some(value));
            shared
        });
        match shared.filter(|shared| !shared.is_empty()) {
            Some(shared) => {
                let params = ListParams::default().labels_from(&Selector::from_iter(shared));
                self.add_nodes(params, dump).await;
            }
            None => self.add_all_nodes(dump).await,
        }
    }

    async fn add_nodes(&self, params: ListParams, dump: &mut Dump) -> bool {
        let nodes = self
            .connection()
            .cluster_scoped::<Node>()
            .list_stream(&params.limit(PAGE));
        add(
            dump,
            "nodes",
            nodes.map_ok(trimmed_node).try_collect().await,
        )
    }
}

/// Whether a node of Karpenter's can be seen.
pub async fn has_karpenter(clients: &Clientset) -> bool {
    let one = ListParams::default().labels(KARPENTER_POOL_LABEL).limit(1);
    clients
        .connection()
        .cluster_scoped::<Node>()
        .list(&one)
        .await
        .is_ok_and(|nodes| !nodes.items.is_empty())
}

fn trimmed_node(
    Node {
        metadata,
        spec,
        status,
    }: Node,
) -> Value {
    let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
    let ready = status
        .conditions
        .into_iter()
        .flatten()
        .filter(|condition| condition.type_ == "Ready");
    let ready: Vec<_> = ready
        .map(|ready| json!({ "type": "Ready", "status": ready.status }))
        .collect();
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": metadata.name, "creationTimestamp": metadata.creation_timestamp, "labels": metadata.labels },
        "spec": { "taints": spec.taints, "unschedulable": spec.unschedulable },
        "status": { "allocatable": status.allocatable, "capacity": status.capacity, "conditions": ready },
    })
}
