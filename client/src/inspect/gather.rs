//! Collecting the objects that bear on a query.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Event, Node, PodTemplate};
use kube::api::ListParams;
use provreq_api::{
    buffer::{State, v1beta1::CapacityBuffer},
    classes,
    diagnose::{Booking, KARPENTER_POOL_LABEL},
    inspect::{Dump, Kind, Query},
    marks,
    v1::ProvisioningRequest,
};
use serde::Deserialize;
use serde_json::Value;

use super::read::{add, get, list, list_in, raw, read, read_from};
use crate::{Clientset, Error};

/// Up to so many templates are read by name, for which a role needs only `get`.
const TEMPLATES_BY_NAME: usize = 32;

impl Clientset {
    /// Reads the objects that a query asks for, and their templates. That is what [`Dump::table`] needs.
    ///
    /// # Errors
    ///
    /// If those objects cannot be read. One that does not exist is no error, and templates that cannot be read are
    /// noted in [`Dump::unread`].
    pub async fn look_up(&self, query: &Query) -> Result<Dump, Error> {
        let mut dump = Dump::default();
        let ours = self.autoscaling();
        match query.kind {
            Kind::Request => dump.objects = self.requests(query).await?,
            Kind::Buffer => dump.objects = read(raw(&ours.all_capacity_buffers()), query).await?,
            Kind::Quota => dump.objects = read_from(&raw(&ours.capacity_quotas()), query).await?,
            _ => self.add_workloads(query, &mut dump).await?,
        }
        self.add_templates(query, &mut dump).await;
        Ok(dump)
    }

    /// As [`look_up`](Self::look_up), with a workload's pods. That shows how far it has come, though not always why.
    #[doc(hidden)]
    pub async fn glance(&self, query: &Query) -> Result<Dump, Error> {
        let mut dump = self.look_up(query).await?;
        let had_request = !dump.select(query).is_empty();
        self.add_pods(query, &mut dump).await;
        if !had_request {
            self.add_templates(query, &mut dump).await;
        }
        Ok(dump)
    }

    /// As [`look_up`](Self::look_up), and also reads the Events, nodes, quotas, queues and pods that [`Dump::explain`] can use.
    ///
    /// ```no_run
    /// # async fn example(clients: provreq_client::Clientset) -> Result<(), Box<dyn std::error::Error>> {
    /// let mut query: provreq_client::api::inspect::Query = "job/train".parse()?;
    /// query.namespace = Some("ml".into());
    /// for report in clients.gather(&query).await?.explain(&query, clients.connection().now()) {
    ///     println!("{report}");
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`look_up`](Self::look_up). Whatever else cannot be read is noted in [`Dump::unread`].
    pub async fn gather(&self, query: &Query) -> Result<Dump, Error> {
        let mut dump = self.glance(query).await?;
        self.add_obstacles_of_pods(query, &mut dump).await;
        self.add_queues(query, &mut dump).await;
        let subjects = dump.select(query);
        let is_unnoticed = subjects.iter().any(|object| object["status"]["conditions"][0].is_null());
        let has_karpenter = is_unnoticed && self.has_karpenter().await;
        if subjects.is_empty() || query.kind == Kind::Quota {
            dump.has_karpenter = has_karpenter;
            return Ok(dump);
        }
        let lacks_a_place = |object: &&Value| {
            CapacityBuffer::deserialize(*object).is_ok_and(|buffer| buffer.state().state == State::NoRoom)
        };
        let mut reasons = vec!["NotTriggerScaleUp", "TriggeredScaleUp"];
        reasons.extend(
            (query.kind == Kind::Buffer && subjects.iter().any(lacks_a_place)).then_some("FailedScheduling"),
        );
        let only_checks =
            |object: &&Value| object["spec"]["provisioningClassName"] == classes::CHECK_CAPACITY;
        let has_events = !subjects.iter().all(only_checks);
        let waiting: Vec<_> =
            subjects.into_iter().filter(|object| lacks_room(object, self.connection().now())).collect();
        let needs_nodes = waiting.iter().any(only_checks);
        let needs_quotas = !waiting.iter().all(only_checks);

        dump.has_karpenter = has_karpenter;
        if has_events {
            add(&mut dump, "events", self.events(query, &reasons).await);
        }
        let before = dump.objects.len();
        if needs_quotas {
            match list(&raw(&self.autoscaling().capacity_quotas()), &ListParams::default()).await {
                Err(Error::CrdNotInstalled { .. }) => {}
                quotas => _ = add(&mut dump, "capacityquotas", quotas),
            }
        }
        let now = self.connection().now();
        let may_be_idle = dump.nodes_that_may_be_idle(query, now).is_some();
        // The nodes' sizes can rule a quota out.
        if !dump.has_all_nodes && (needs_nodes || may_be_idle || dump.objects.len() > before) {
            let nodes = list(&self.connection().cluster_scoped::<Node>(), &ListParams::default()).await;
            dump.has_all_nodes = add(&mut dump, "nodes", nodes);
        }
        self.add_residents(dump.nodes_that_may_be_idle(query, now).unwrap_or_default(), &mut dump).await;
        Ok(dump)
    }

    async fn requests(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let requests = raw(&self.autoscaling().all_provisioning_requests());
        let found = read(requests.clone(), query).await?;
        let (Some(name), []) = (&query.name, &found[..]) else { return Ok(found) };
        let attempts =
            ListParams::default().labels(&format!("{}={}", marks::PROVISION_LABEL, marks::label_value(name)));
        match list_in(requests, query, &attempts).await {
            Err(Error::Forbidden { .. }) => Ok(found),
            attempts => attempts,
        }
    }

    pub(super) async fn add_templates(&self, query: &Query, dump: &mut Dump) {
        let mut names = BTreeSet::new();
        for object in dump.select(query) {
            let sets = object["spec"]["podSets"].as_array().into_iter().flatten();
            for name in
                sets.chain([&object["spec"]]).filter_map(|holder| holder["podTemplateRef"]["name"].as_str())
            {
                names.insert((
                    object["metadata"]["namespace"].as_str().unwrap_or_default().to_owned(),
                    name.to_owned(),
                ));
            }
        }
        let templates = self.connection().all_namespaces::<PodTemplate>();
        let found = if names.len() > TEMPLATES_BY_NAME {
            list_in(templates, query, &ListParams::default()).await
        } else {
            let reads =
                names.into_iter().map(|(namespace, name)| get(templates.in_namespace(&namespace), name));
            stream::iter(reads).buffered(8).try_concat().await
        };
        dump.has_all_templates = add(dump, "podtemplates", found);
    }

    /// Whether a node of Karpenter's can be seen.
    #[doc(hidden)]
    pub async fn has_karpenter(&self) -> bool {
        let one = ListParams::default().labels(KARPENTER_POOL_LABEL).limit(1);
        self.connection().cluster_scoped::<Node>().list(&one).await.is_ok_and(|nodes| !nodes.items.is_empty())
    }

    pub(super) async fn events(&self, query: &Query, reasons: &[&str]) -> Result<Vec<Value>, Error> {
        let mut events = Vec::new();
        for reason in reasons {
            let params = ListParams::default().fields(&format!("reason={reason}"));
            events.extend(list_in(self.connection().all_namespaces::<Event>(), query, &params).await?);
        }
        Ok(events)
    }
}

/// Whether a request has not been given room. No buffer's status says that it has.
fn lacks_room(object: &Value, now: jiff::Timestamp) -> bool {
    let booking = ProvisioningRequest::deserialize(object).map(|request| Booking::of(&request, now));
    object["kind"] != "ProvisioningRequest" || booking.is_ok_and(Booking::is_in_the_way)
}
