//! Collecting Kueue's objects. Nothing is read unless a queue's label or a request's owner shows that Kueue is at work.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Event, Node};
use kube::{
    api::ListParams,
    core::{ApiResource, GroupVersionKind},
};
use provreq_workload::{
    explain::inspect::{Dump, Query},
    internal::{self, QueueReads, holding_queue, queue_name},
};
use serde_json::Value;

use super::{
    any_kind::AnyKind,
    raw::Raw,
    read::{add, get, list, list_in, list_where, owners, text},
};
use crate::{Clientset, ClusterScoped, Connection, Error, internal::with_resource};

const GROUP: &str = "kueue.x-k8s.io";
const VERSIONS: &[&str] = &["v1beta2", "v1beta1"];
/// On a Workload, the uid of the object that it is for. That of a pod group lacks it.
const UID_LABEL: &str = "kueue.x-k8s.io/job-uid";

pub(crate) fn local_queues(connection: &Connection) -> AnyKind {
    AnyKind::negotiated(connection, GROUP, "LocalQueue", VERSIONS)
}

impl Clientset {
    pub(super) fn kueue_client(&self, kind: &str) -> AnyKind {
        AnyKind::negotiated(self.connection(), GROUP, kind, VERSIONS)
    }

    /// Adds the Workloads that may be those of the dump's objects.
    pub(super) async fn add_queued(&self, query: &Query, dump: &mut Dump) {
        let is_kueues = |object: &Value| owners(object).any(|owner| owner["kind"] == "Workload");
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
        let read = |params| async move {
            list_in(self.kueue_client("Workload").client, query, &params).await
        };
        let mut found = Ok(Vec::new());
        if query.name.is_some() && !uids.is_empty() {
            found =
                read(ListParams::default().labels(&format!("{UID_LABEL} in ({})", uids.join(","))))
                    .await;
        }
        if found.as_ref().is_ok_and(Vec::is_empty) {
            found = read(ListParams::default()).await;
        }
        dump.has_all_workloads = add(dump, "workloads", found);
    }

    /// Adds the queues, checks, flavors and Events of a Workload that has not been admitted. Each object names the next.
    pub(super) async fn add_queues(&self, query: &Query, dump: &mut Dump) {
        if query.name.is_none() {
            return self.add_all_queues(query, dump).await;
        }
        let further_reads =
            |dump: &Dump| internal::further_reads(dump, query, self.connection().now()).queue;
        let Some(first) = further_reads(dump) else {
            return;
        };
        let local_queues = self
            .kueue_client("LocalQueue")
            .client
            .in_namespace(&first.namespace);
        let mut local = get(local_queues.clone(), first.local_queue).await;
        if local.as_ref().is_ok_and(Vec::is_empty) {
            // One of the others may be what was meant.
            local = list(&local_queues, &ListParams::default()).await;
        }
        add(dump, "localqueues", local);
        if let Some(name) =
            further_reads(dump).and_then(|further_reads| further_reads.cluster_queue)
        {
            add(
                dump,
                "clusterqueues",
                get(self.cluster_scoped_kueue_client("ClusterQueue"), name).await,
            );
        }
        let Some(last) = further_reads(dump) else {
            return;
        };
        for (kind, names) in [
            ("AdmissionCheck", &last.checks),
            ("ResourceFlavor", &last.flavors),
        ] {
            for name in names {
                add(
                    dump,
                    &plural(kind),
                    get(self.cluster_scoped_kueue_client(kind), name.clone()).await,
                );
            }
        }
        if last.awaits_topology {
            let events = self.connection().namespaced::<Event>(&last.namespace);
            let params = ListParams::default().fields("reason=SecondPassFailed");
            add(dump, "events", list(&events, &params).await);
        }
        if last.competes_for_quota {
            self.add_quota_holders(&last, dump).await;
        }
    }

    async fn add_all_queues(&self, query: &Query, dump: &mut Dump) {
        if !dump
            .objects
            .iter()
            .any(|object| object["kind"] == "Workload")
        {
            return;
        }
        let all = ListParams::default();
        add(
            dump,
            "localqueues",
            list_in(self.kueue_client("LocalQueue").client, query, &all).await,
        );
        for kind in ["ClusterQueue", "AdmissionCheck", "ResourceFlavor"] {
            add(
                dump,
                &plural(kind),
                list(&self.cluster_scoped_kueue_client(kind), &all).await,
            );
        }
    }

    /// Adds the other queues of the cohort, and the Workloads that hold quota.
    async fn add_quota_holders(&self, further_reads: &QueueReads, dump: &mut Dump) {
        let all = ListParams::default();
        if further_reads.cohort.is_some() {
            let queues = list(&self.cluster_scoped_kueue_client("ClusterQueue"), &all).await;
            let queues = queues.map(|queues| without_known(queues, dump));
            add(dump, "clusterqueues", queues);
        }
        let holders = async |namespace| {
            let workloads = self.kueue_client("Workload").client;
            list_where(workloads, namespace, &all, |it| holding_queue(it).is_some()).await
        };
        let mut found = holders(None).await;
        if let Err(Error::Forbidden { .. }) = found {
            add(dump, "the workloads of other namespaces", found);
            found = holders(Some(&further_reads.namespace)).await;
        }
        let found = found.map(|found| without_known(found, dump));
        add(dump, "workloads", found);
    }

    fn cluster_scoped_kueue_client(&self, kind: &str) -> ClusterScoped<Raw<Node>> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, VERSIONS[0], kind));
        // Of `Node`, only the scope matters.
        with_resource(self.connection().cluster_scoped(), resource).negotiating(VERSIONS)
    }
}

fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

fn without_known(mut found: Vec<Value>, dump: &Dump) -> Vec<Value> {
    let known: HashSet<_> = dump
        .objects
        .iter()
        .map(|object| text(&object["metadata"]["uid"]))
        .collect();
    found.retain(|object| !known.contains(text(&object["metadata"]["uid"])));
    found
}
