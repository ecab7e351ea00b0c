//! Collecting what is relevant to a workload: its owners, its requests, its pods, and what blocks those.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ListParams;
use provreq_workload::{
    Kind,
    explain::inspect::{self, Dump, Query},
    internal::{self, Demand, KindExt},
};
use serde_json::Value;

use super::{
    any_kind::AnyKind,
    read::{add, escaped, get, list, list_in, list_where, on_node, owners, raw, read, text},
};
use crate::{Clientset, Error};

/// How many owners up to follow: from a pod to its Job and JobSet, or to its RayCluster and RayJob.
const MAX_OWNER_DEPTH: usize = 2;
/// How many objects are read to see whether an Event on one concerns the workload.
const MAX_INVOLVED_OBJECTS: usize = 16;

impl Clientset {
    /// Adds the workloads, and the requests that may be theirs. Those of a controller can be found without them.
    pub(super) async fn add_workloads(&self, query: &Query, dump: &mut Dump) -> Result<(), Error> {
        let kind = workload_kind(query);
        let any = match kind {
            Some(kind) => AnyKind::negotiated(
                self.connection(),
                kind.group(),
                kind.name(),
                kind.versions(),
            ),
            None => self.kueue_client("Workload"),
        };
        let refusal = match read(any.client.clone(), query).await {
            Err(refusal @ Error::Forbidden { .. }) => Some(refusal),
            found => {
                dump.objects
                    .extend(found?.into_iter().map(|object| any.with_type_meta(object)));
                None
            }
        };

        let mut requests = Query::default();
        requests.namespace.clone_from(&query.namespace);
        if !dump.objects.is_empty()
            && let Some(runner) = kind.and_then(|kind| kind.runs_as())
        {
            let any = AnyKind::negotiated(
                self.connection(),
                runner.group(),
                runner.name(),
                runner.versions(),
            );
            // The selector is for the workloads, whose labels their JobSets need not have.
            let mut same_name = requests.clone();
            same_name.name.clone_from(&query.name);
            add(dump, &runner.plural(), read(any.client, &same_name).await);
        }
        if query.name.is_some()
            && let Some(workload) = dump.objects.first()
        {
            let workload = workload.clone();
            requests.name = internal::further_reads(dump, query, self.connection().now())
                .named
                .pop_first();
            let pod_owners = owners(&workload)
                .filter(|owner| owner["kind"] == "Pod")
                .count();
            // A Kueue Workload that several pods own is for a pod group.
            if kind.is_none() && pod_owners > 1 {
                let group = text(&workload["metadata"]["name"]);
                let params =
                    ListParams::default().labels(&format!("kueue.x-k8s.io/pod-group-name={group}"));
                let pods = self.connection().all_namespaces::<Pod>();
                add(dump, "pods", list_in(pods, query, &params).await);
            }
            if requests.name.is_none() {
                self.add_owners(workload, dump).await;
            }
        }
        let client = raw(&self.autoscaling().all_provisioning_requests());
        match read(client, &requests).await {
            // Kueue's stock role for users has no permission on requests.
            Err(error @ Error::Forbidden { .. }) => {
                add(dump, "provisioningrequests", Err(error));
            }
            Err(Error::CrdNotInstalled { .. }) => {}
            found => dump.objects.extend(found?),
        }
        if kind.is_some() {
            self.add_queued(query, dump).await;
        }

        match refusal {
            Some(refusal) if dump.select(query).is_empty() => return Err(refusal),
            Some(refusal) => {
                let plural = kind.map_or("workloads".into(), Kind::plural);
                add(dump, &plural, Err(refusal));
            }
            None => {}
        }
        Ok(())
    }

    /// Adds the workloads' pods and, for one workload, the requests that they name.
    pub(super) async fn add_pods(&self, query: &Query, dump: &mut Dump) {
        if let (Some(kind), None) = (workload_kind(query), &query.name) {
            return self.add_pods_of_all(kind, query, dump).await;
        }
        let Some((namespace, demand)) = only_workload(query, dump) else {
            return;
        };
        let pods = self.connection().namespaced::<Pod>(&namespace);
        dump.has_all_pods = true;
        for selector in &demand.selectors {
            let found = list(&pods, &ListParams::default().labels_from(selector)).await;
            dump.has_all_pods = dump.has_all_pods && add(dump, "pods", found);
        }

        let now = self.connection().now();
        let requests = raw(&self.autoscaling().provisioning_requests(&namespace));
        for name in internal::further_reads(dump, query, now).unread {
            add(
                dump,
                "provisioningrequests",
                get(requests.clone(), name).await,
            );
        }
    }

    async fn add_pods_of_all(&self, kind: &Kind, query: &Query, dump: &mut Dump) {
        if kind.name() == "Pod" || dump.objects.is_empty() {
            return;
        }
        let kind = kind.runs_as().unwrap_or(kind);
        let may_be_its_controller = |owner: &Value| {
            owner["kind"] == kind.name()
                || kind
                    .child_kinds()
                    .iter()
                    .any(|it| owner["kind"] == *it || *it == "*")
        };
        let pods = self.connection().all_namespaces::<Pod>();
        let found = list_where(
            pods,
            query.namespace.as_deref(),
            &ListParams::default(),
            |pod| owners(pod).any(may_be_its_controller),
        )
        .await;
        dump.has_all_pods = add(dump, "pods", found);
    }

    /// Adds the warning Events that `kubectl describe` would show of the workloads and of a few of their pods.
    pub(super) async fn add_warnings(&self, query: &Query, dump: &mut Dump) {
        if dump.objects.is_empty() {
            return;
        }
        let Some(kind) = workload_kind(query) else {
            return;
        };
        let events = self.connection().all_namespaces::<Event>();
        let Some(name) = &query.name else {
            let params = ListParams::default().fields("type=Warning,reason!=FailedScheduling");
            add(dump, "events", list_in(events, query, &params).await);
            return;
        };
        let further_reads = internal::further_reads(dump, query, self.connection().now());
        if further_reads.is_running_or_finished {
            return;
        }
        let pods = further_reads.unready_pods.iter().map(|pod| ("Pod", pod));
        for (kind, name) in BTreeSet::from_iter(pods.chain([(kind.name(), name)])) {
            let fields = format!(
                "type=Warning,involvedObject.kind={kind},involvedObject.name={}",
                escaped(name)
            );
            let found = list_in(
                events.clone(),
                query,
                &ListParams::default().fields(&fields),
            )
            .await;
            if !add(dump, "events", found) {
                return;
            }
        }
    }

    pub(super) async fn add_obstacles_of_pods(&self, query: &Query, dump: &mut Dump) {
        let Some((namespace, demand)) = only_workload(query, dump) else {
            return;
        };
        let now = self.connection().now();
        let further_reads = internal::further_reads(dump, query, now);
        if further_reads.lacks_pods {
            self.add_creation_failures(&namespace, demand.kind, dump)
                .await;
        }
        if !further_reads.unschedulable_pods.is_empty() {
            add(
                dump,
                "events",
                self.events_of_any(&namespace, "Pod", further_reads.unschedulable_pods)
                    .await,
            );
        }
        if further_reads.nodes.is_some() {
            self.add_all_nodes(dump).await;
        }
        self.add_pods_on_nodes(
            internal::further_reads(dump, query, now)
                .nodes
                .unwrap_or_default(),
            dump,
        )
        .await;
    }

    pub(super) async fn add_pods_on_nodes(&self, nodes: Vec<String>, dump: &mut Dump) {
        let pods = self.connection().all_namespaces::<Pod>();
        for node in nodes {
            let found = list(&pods, &on_node(&node)).await;
            if !add(dump, "the pods of other namespaces", found) {
                break;
            }
            dump.searched_nodes.push(node);
        }
    }

    async fn add_owners(&self, mut object: Value, dump: &mut Dump) {
        for _ in 0..MAX_OWNER_DEPTH {
            let Some((owner, kind)) =
                owners(&object).find_map(|owner| Some((owner, Kind::of(owner)?)))
            else {
                return;
            };
            let found = self
                .get_referenced(owner, text(&object["metadata"]["namespace"]))
                .await;
            let next = found.as_ref().ok().and_then(|found| found.first().cloned());
            add(dump, &kind.plural(), found);
            let Some(next) = next else { return };
            object = next;
        }
    }

    /// Adds the warning Events on anything but pods, and those of their objects that this kind may have created.
    async fn add_creation_failures(&self, namespace: &str, kind: &Kind, dump: &mut Dump) {
        let params = ListParams::default().fields("type=Warning,involvedObject.kind!=Pod");
        let events = list(&self.connection().namespaced::<Event>(namespace), &params).await;
        let mut seen = BTreeSet::new();
        for event in events.iter().flatten() {
            let involved = &event["involvedObject"];
            if !kind.child_kinds().contains(&text(&involved["kind"])) {
                continue;
            }
            let is_new = seen.insert(involved["uid"].to_string());
            if !is_new {
                continue;
            }
            let found = self.get_referenced(involved, namespace).await;
            let was_read = add(dump, "the subjects of events", found);
            if !was_read || seen.len() == MAX_INVOLVED_OBJECTS {
                break;
            }
        }
        add(dump, "events", events);
    }

    async fn get_referenced(
        &self,
        reference: &Value,
        namespace: &str,
    ) -> Result<Vec<Value>, Error> {
        let any = AnyKind::named(
            self.connection(),
            text(&reference["apiVersion"]),
            text(&reference["kind"]),
        );
        get(
            any.client.in_namespace(namespace),
            text(&reference["name"]).into(),
        )
        .await
    }
}

/// The namespace and the demand of the object that has the pods of the one workload that was asked for.
fn only_workload(query: &Query, dump: &Dump) -> Option<(String, Demand)> {
    let name = query.name.as_ref()?;
    let found = match workload_kind(query) {
        Some(kind) => {
            let kind = kind.runs_as().unwrap_or(kind);
            dump.objects.iter().find(|object| {
                Kind::of(object) == Some(kind) && object["metadata"]["name"] == *name
            })
        }
        // A Workload's owner is the first that was added.
        None => dump
            .objects
            .iter()
            .find(|object| Kind::of(object).is_some()),
    }?;
    Some((
        text(&found["metadata"]["namespace"]).into(),
        Demand::of(found)?,
    ))
}

fn workload_kind(query: &Query) -> Option<&'static Kind> {
    match query.kind {
        inspect::Kind::Workload(kind) => Some(kind),
        _ => None,
    }
}
