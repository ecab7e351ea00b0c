//! Collecting the objects that are relevant to a query.

use kube::api::ListParams;
use provreq_api::{
    buffer::{State, v1beta1::CapacityBuffer},
    classes,
    v1::ProvisioningRequest,
};
use provreq_workload::{
    explain::inspect::{Dump, Kind, Query},
    internal::{Booking, marks, nodes_that_may_be_idle},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    events::SCALE_UPS,
    nodes::has_karpenter,
    read::{add, list, list_in, raw, read, read_from, text},
};
use crate::{Clientset, Error};

/// How much to read about the objects of a query. Each depth includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The objects and their templates, which is what [`Dump::table`] needs.
    Objects,
    /// A workload's pods. They show how far it has come, though not always why.
    Pods,
    /// The Events, nodes, quotas and queues that [`Dump::explain`] can use.
    Causes,
}

/// As [`Clientset::gather`], which reads to the last depth.
///
/// # Errors
///
/// As [`Clientset::gather`].
pub async fn gather(clients: &Clientset, query: &Query, depth: Depth) -> Result<Dump, Error> {
    let mut dump = Dump::default();
    let ours = clients.autoscaling();
    match query.kind {
        Kind::Request => dump.objects = clients.requests(query).await?,
        Kind::Buffer => dump.objects = read(raw(&ours.all_capacity_buffers()), query).await?,
        Kind::Quota => dump.objects = read_from(&raw(&ours.capacity_quotas()), query).await?,
        _ => clients.add_workloads(query, &mut dump).await?,
    }
    clients.add_templates(query, &mut dump).await;
    if depth >= Depth::Pods {
        let had_request = !dump.select(query).is_empty();
        clients.add_pods(query, &mut dump).await;
        // The pods may have led to a request.
        if !had_request {
            clients.add_templates(query, &mut dump).await;
        }
    }
    if depth >= Depth::Causes {
        dump = clients.with_causes(query, dump).await;
    }
    Ok(dump)
}

impl Clientset {
    /// Reads the objects that a query asks for, and the templates, Events, nodes, quotas, queues and pods that
    /// [`Dump::explain`] can use.
    /// A node has only the fields that it reads.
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
    /// If the objects that are asked for cannot be read. One that does not exist is no error.
    /// Whatever else cannot be read is noted in [`Dump::unread`].
    pub async fn gather(&self, query: &Query) -> Result<Dump, Error> {
        gather(self, query, Depth::Causes).await
    }

    async fn with_causes(&self, query: &Query, mut dump: Dump) -> Dump {
        self.add_obstacles_of_pods(query, &mut dump).await;
        self.add_warnings(query, &mut dump).await;
        self.add_queues(query, &mut dump).await;
        let subjects = dump.select(query);
        let has_no_conditions = subjects
            .iter()
            .any(|object| object["status"]["conditions"][0].is_null());
        let has_karpenter = has_no_conditions && has_karpenter(self).await;
        if subjects.is_empty() || query.kind == Kind::Quota {
            dump.has_karpenter = has_karpenter;
            return dump;
        }
        let is_capacity_check =
            |object: &&Value| object["spec"]["provisioningClassName"] == classes::CHECK_CAPACITY;
        let events = if subjects.iter().all(is_capacity_check) {
            Ok(Vec::new())
        } else {
            self.events_of(&subjects, query).await
        };
        let waiting: Vec<_> = subjects
            .into_iter()
            .filter(|object| lacks_room(object, self.connection().now()))
            .collect();
        let needs_nodes = waiting.iter().any(is_capacity_check);
        let needs_quotas = !waiting.iter().all(is_capacity_check);

        dump.has_karpenter = has_karpenter;
        add(&mut dump, "events", events);
        let before = dump.objects.len();
        if needs_quotas {
            let client = raw(&self.autoscaling().capacity_quotas());
            let quotas = list(&client, &ListParams::default()).await;
            if !matches!(quotas, Err(Error::CrdNotInstalled { .. })) {
                add(&mut dump, "capacityquotas", quotas);
            }
        }
        let now = self.connection().now();
        let may_be_idle = nodes_that_may_be_idle(&dump, query, now).is_some();
        // The nodes' sizes can rule a quota out.
        let needs_sizes = may_be_idle || dump.objects.len() > before;
        if !dump.has_all_nodes && (needs_nodes || needs_sizes) {
            if query.kind == Kind::Request && !needs_nodes {
                self.add_selected_nodes(&mut dump).await;
            } else {
                self.add_all_nodes(&mut dump).await;
            }
        }
        let idle_nodes = nodes_that_may_be_idle(&dump, query, now).unwrap_or_default();
        self.add_pods_on_nodes(idle_nodes, &mut dump).await;
        dump
    }

    async fn requests(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let requests = raw(&self.autoscaling().all_provisioning_requests());
        let found = read(requests.clone(), query).await?;
        let (Some(name), []) = (&query.name, &found[..]) else {
            return Ok(found);
        };
        let labelled = async |key: &str| {
            let params =
                ListParams::default().labels(&format!("{key}={}", marks::label_value(name)));
            list_in(requests.clone(), query, &params).await
        };
        let attempts = match labelled(marks::PROVISION_LABEL).await {
            Err(Error::Forbidden { .. }) => return Ok(found),
            attempts => attempts?,
        };
        let may_have_parts =
            |request: &Value| request["metadata"]["labels"][marks::PARENT_LABEL].is_string();
        if !attempts.iter().any(may_have_parts) {
            return Ok(attempts);
        }
        let mut all = labelled(marks::PARENT_LABEL).await?;
        all.retain(|part| {
            !attempts
                .iter()
                .any(|it| it["metadata"]["uid"] == part["metadata"]["uid"])
        });
        Ok([attempts, all].concat())
    }

    async fn events_of(&self, subjects: &[&Value], query: &Query) -> Result<Vec<Value>, Error> {
        let is_buffer_without_room = |object: &&Value| {
            let buffer = CapacityBuffer::deserialize(*object);
            query.kind == Kind::Buffer
                && buffer.is_ok_and(|buffer| buffer.state().state == State::NoRoom)
        };
        let has_failures = subjects.iter().any(is_buffer_without_room);
        match subjects {
            [buffer] if query.kind == Kind::Buffer => {
                let namespace = text(&buffer["metadata"]["namespace"]);
                let name = text(&buffer["metadata"]["name"]);
                if has_failures {
                    return self.failures_of_buffer(namespace, name).await;
                }
                self.events_of_any(namespace, "CapacityBuffer", vec![name.into()])
                    .await
            }
            [request] => self.events_of_request(request).await,
            _ if has_failures => {
                self.events(query, &[&SCALE_UPS[..], &["FailedScheduling"]].concat())
                    .await
            }
            _ => self.events(query, &SCALE_UPS).await,
        }
    }
}

/// Whether a request has not been given room. No buffer's status says that it has.
fn lacks_room(object: &Value, now: jiff::Timestamp) -> bool {
    let booking =
        ProvisioningRequest::deserialize(object).map(|request| Booking::of(&request, now));
    object["kind"] != "ProvisioningRequest" || booking.is_ok_and(Booking::is_blocking)
}
