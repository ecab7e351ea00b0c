//! Collecting Kueue's objects. Nothing is read unless a queue's label or a request's owner shows that Kueue is at work.

use k8s_openapi::api::core::v1::{Event, Node};
use kube::{
    api::ListParams,
    core::{ApiResource, GroupVersionKind},
};
use provreq_workload::{
    explain::inspect::{Dump, Query},
    internal::{self, queue_name},
};
use serde_json::Value;

use super::{
    any_kind::AnyKind,
    raw::Raw,
    read::{add, get, list, list_in},
};
use crate::{Clientset, Connection, Error, internal::addressing};

const GROUP: &str = "kueue.x-k8s.io";
const VERSIONS: &[&str] = &["v1beta2", "v1beta1"];
/// On a Workload, the uid of the object that it is for. That of a pod group lacks it.
const UID_LABEL: &str = "kueue.x-k8s.io/job-uid";

pub(crate) fn local_queues(connection: &Connection) -> AnyKind {
    AnyKind::negotiated(connection, GROUP, "LocalQueue", VERSIONS)
}

impl Clientset {
    pub(super) fn kueues(&self, kind: &str) -> AnyKind {
        AnyKind::negotiated(self.connection(), GROUP, kind, VERSIONS)
    }

    /// Adds the Workloads that may be those of the dump's objects.
    pub(super) async fn add_queued(&self, query: &Query, dump: &mut Dump) {
        let is_kueues = |object: &Value| {
            let mut owners = object["metadata"]["ownerReferences"]
                .as_array()
                .into_iter()
                .flatten();
            owners.any(|owner| owner["kind"] == "Workload")
        };
        let queued = dump
            .objects
            .iter()
            .filter(|object| queue_name(object).is_some());
        let uids: Vec<_> = queued
            .filter_map(|object| object["metadata"]["uid"].as_str())
            .collect();
        if uids.is_empty() && !dump.objects.iter().any(is_kueues) {
            return;
        }
        let read =
            |params| async move { list_in(self.kueues("Workload").client, query, &params).await };
        let mut found = Ok(Vec::new());
        if query.name.is_some() && !uids.is_empty() {
            found =
                read(ListParams::default().labels(&format!("{UID_LABEL} in ({})", uids.join(","))))
                    .await;
        }
        if found.as_ref().is_ok_and(Vec::is_empty) {
            found = read(ListParams::default()).await;
        }
        add(dump, "workloads", found);
    }

    /// Adds the queues, checks and Events of a Workload that has not been admitted, each as the last leads to it.
    pub(super) async fn add_queues(&self, query: &Query, dump: &mut Dump) {
        let leads = |dump: &Dump| internal::leads(dump, query, self.connection().now()).queue;
        let Some(first) = leads(dump) else { return };
        let local = get(
            self.kueues("LocalQueue")
                .client
                .in_namespace(&first.namespace),
            first.local_queue,
        )
        .await;
        add(dump, "localqueues", local);
        if let Some(name) = leads(dump).and_then(|leads| leads.cluster_queue) {
            add(
                dump,
                "clusterqueues",
                self.of_the_cluster("ClusterQueue", name).await,
            );
        }
        for name in leads(dump).map(|leads| leads.checks).unwrap_or_default() {
            add(
                dump,
                "admissionchecks",
                self.of_the_cluster("AdmissionCheck", name).await,
            );
        }
        if first.awaits_topology {
            let params = ListParams::default().fields("reason=SecondPassFailed");
            add(
                dump,
                "events",
                list(
                    &self.connection().namespaced::<Event>(&first.namespace),
                    &params,
                )
                .await,
            );
        }
    }

    async fn of_the_cluster(&self, kind: &str, name: String) -> Result<Vec<Value>, Error> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSIONS[0], kind));
        // Of `Node`, only the scope matters.
        get(
            addressing(self.connection().cluster_scoped::<Raw<Node>>(), resource)
                .negotiating(VERSIONS),
            name,
        )
        .await
    }
}
