//! Collecting what bears on a workload: its owners, its requests, its pods, and what keeps those away.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use kube::api::ListParams;
use provreq_api::{
    inspect::{Dump, Query},
    workload::{Demand, Kind},
};
use serde_json::Value;

use super::{
    any_kind::AnyKind,
    read::{add, get, list, list_in, on_node, raw, read},
};
use crate::{Clientset, Error};

/// A pod's Job's JobSet, or its RayCluster's RayJob.
const GENERATIONS: usize = 2;
/// How many objects are read to see whether an Event on one concerns the workload.
const MOST_SUBJECTS: usize = 16;

impl Clientset {
    /// Adds the workloads, and the requests that may be theirs. Those of a controller can be found without them.
    pub(super) async fn add_workloads(&self, query: &Query, dump: &mut Dump) -> Result<(), Error> {
        let Some(kind) = query.kind.workload() else { return Ok(()) };
        let any = AnyKind::negotiated(self.connection(), kind.group, kind.name, kind.versions);
        let refusal = match read(any.client.clone(), query).await {
            Err(refusal @ Error::Forbidden { .. }) => Some(refusal),
            found => {
                dump.objects.extend(found?.into_iter().map(|object| any.whole(object)));
                None
            }
        };

        let mut requests = Query::default();
        requests.namespace.clone_from(&query.namespace);
        if let [workload] = &dump.objects[..] {
            let workload = workload.clone();
            if let Some(runner) = kind.runs_as {
                let any = AnyKind::negotiated(self.connection(), runner.group, runner.name, runner.versions);
                add(dump, &runner.plural(), read(any.client, query).await);
            }
            requests.name = dump.leads(query, self.connection().now()).named.pop_first();
            if requests.name.is_none() {
                self.add_owners(workload, dump).await;
            }
        }
        let found = read(raw(&self.autoscaling().all_provisioning_requests()), &requests).await?;
        let is_kueues = found.iter().flat_map(owners).any(|owner| owner["kind"] == "Workload");
        dump.objects.extend(found);
        if is_kueues && requests.name.is_none() {
            let any =
                AnyKind::negotiated(self.connection(), "kueue.x-k8s.io", "Workload", &["v1beta2", "v1beta1"]);
            add(dump, "workloads", list_in(any.client, query, &ListParams::default()).await);
        }

        match refusal {
            Some(refusal) if dump.select(query).is_empty() => return Err(refusal),
            Some(refusal) => _ = add(dump, &kind.plural(), Err(refusal)),
            None => {}
        }
        Ok(())
    }

    /// For one workload, adds its pods and then whatever they call for.
    pub(super) async fn add_pods(&self, query: &Query, dump: &mut Dump) {
        let (Some(kind), Some(name)) = (query.kind.workload(), &query.name) else { return };
        let kind = kind.runs_as.unwrap_or(kind);
        let is_it = |object: &&Value| Kind::of(object) == Some(kind) && object["metadata"]["name"] == *name;
        let Some((workload, demand)) =
            dump.objects.iter().find(is_it).and_then(|it| Some((it, Demand::of(it)?)))
        else {
            return;
        };
        let namespace = text(&workload["metadata"]["namespace"]).to_owned();
        let pods = self.connection().namespaced::<Pod>(&namespace);
        dump.has_all_pods = true;
        for selector in &demand.selectors {
            let found = list(&pods, &ListParams::default().labels_from(selector)).await;
            dump.has_all_pods = dump.has_all_pods && add(dump, "pods", found);
        }

        let now = self.connection().now();
        let requests = raw(&self.autoscaling().provisioning_requests(&namespace));
        for name in dump.leads(query, now).unread {
            add(dump, "provisioningrequests", get(requests.clone(), name).await);
        }
        let leads = dump.leads(query, now);
        if leads.lacks_pods {
            self.add_creation_failures(&namespace, demand.kind, dump).await;
        }
        if leads.nodes.is_some() {
            let nodes = list(&self.connection().cluster_scoped::<Node>(), &ListParams::default()).await;
            dump.has_all_nodes = add(dump, "nodes", nodes);
        }
        self.add_residents(dump.leads(query, now).nodes.unwrap_or_default(), dump).await;
    }

    pub(super) async fn add_residents(&self, nodes: Vec<String>, dump: &mut Dump) {
        for node in nodes {
            if !add(
                dump,
                "the pods of other namespaces",
                list(&self.connection().all_namespaces::<Pod>(), &on_node(&node)).await,
            ) {
                break;
            }
            dump.searched_nodes.push(node);
        }
    }

    async fn add_owners(&self, mut object: Value, dump: &mut Dump) {
        for _ in 0..GENERATIONS {
            let Some((owner, kind)) = owners(&object).find_map(|owner| Some((owner, Kind::of(owner)?)))
            else {
                return;
            };
            let found = self.referred_to(owner, text(&object["metadata"]["namespace"])).await;
            let next = found.as_ref().ok().and_then(|found| found.first().cloned());
            add(dump, &kind.plural(), found);
            let Some(next) = next else { return };
            object = next;
        }
    }

    /// Adds the warnings on workloads, and those of their subjects that this kind may have made.
    async fn add_creation_failures(&self, namespace: &str, kind: &Kind, dump: &mut Dump) {
        let params = ListParams::default().fields("type=Warning,involvedObject.kind!=Pod");
        let events = list(&self.connection().namespaced::<Event>(namespace), &params).await;
        let mut seen = BTreeSet::new();
        let subjects = events.iter().flatten().map(|event| &event["involvedObject"]);
        let subjects = subjects.filter(|subject| kind.makes_through.contains(&text(&subject["kind"])));
        for subject in subjects.filter(|subject| seen.insert(subject["uid"].to_string())).take(MOST_SUBJECTS)
        {
            if !add(dump, "the subjects of events", self.referred_to(subject, namespace).await) {
                break;
            }
        }
        add(dump, "events", events);
    }

    async fn referred_to(&self, reference: &Value, namespace: &str) -> Result<Vec<Value>, Error> {
        let any = AnyKind::named(self.connection(), text(&reference["apiVersion"]), text(&reference["kind"]));
        get(any.client.in_namespace(namespace), text(&reference["name"]).into()).await
    }
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
