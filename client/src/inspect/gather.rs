//! Collecting the objects that bear on a query.

use kube::api::ListParams;
use provreq_api::{
    buffer::{State, v1beta1::CapacityBuffer},
    classes,
    diagnose::Booking,
    inspect::{Dump, Kind, Query},
    marks,
    v1::ProvisioningRequest,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    events::SCALE_UPS,
    read::{add, list, list_in, raw, read, read_from},
};
use crate::{Clientset, Error};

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
    /// As [`look_up`](Self::look_up). Whatever else cannot be read is noted in [`Dump::unread`].
    pub async fn gather(&self, query: &Query) -> Result<Dump, Error> {
        let mut dump = self.glance(query).await?;
        self.add_obstacles_of_pods(query, &mut dump).await;
        self.add_queues(query, &mut dump).await;
        let subjects = dump.select(query);
        let is_unnoticed = subjects
            .iter()
            .any(|object| object["status"]["conditions"][0].is_null());
        let has_karpenter = is_unnoticed && self.has_karpenter().await;
        if subjects.is_empty() || query.kind == Kind::Quota {
            dump.has_karpenter = has_karpenter;
            return Ok(dump);
        }
        let only_checks =
            |object: &&Value| object["spec"]["provisioningClassName"] == classes::CHECK_CAPACITY;
        let events = if subjects.iter().all(only_checks) {
            Ok(Vec::new())
        } else {
            self.events_of(&subjects, query).await
        };
        let waiting: Vec<_> = subjects
            .into_iter()
            .filter(|object| lacks_room(object, self.connection().now()))
            .collect();
        let needs_nodes = waiting.iter().any(only_checks);
        let needs_quotas = !waiting.iter().all(only_checks);

        dump.has_karpenter = has_karpenter;
        add(&mut dump, "events", events);
        let before = dump.objects.len();
        if needs_quotas {
            match list(
                &raw(&self.autoscaling().capacity_quotas()),
                &ListParams::default(),
            )
            .await
            {
                Err(Error::CrdNotInstalled { .. }) => {}
                quotas => _ = add(&mut dump, "capacityquotas", quotas),
            }
        }
        let now = self.connection().now();
        let may_be_idle = dump.nodes_that_may_be_idle(query, now).is_some();
        // The nodes' sizes can rule a quota out.
        let needs_sizes = may_be_idle || dump.objects.len() > before;
        match query.kind {
            _ if dump.has_all_nodes || !(needs_nodes || needs_sizes) => {}
            Kind::Request if !needs_nodes => self.add_selected_nodes(&mut dump).await,
            _ => self.add_all_nodes(&mut dump).await,
        }
        self.add_residents(
            dump.nodes_that_may_be_idle(query, now).unwrap_or_default(),
            &mut dump,
        )
        .await;
        Ok(dump)
    }

    async fn requests(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let requests = raw(&self.autoscaling().all_provisioning_requests());
        let found = read(requests.clone(), query).await?;
        let (Some(name), []) = (&query.name, &found[..]) else {
            return Ok(found);
        };
        let attempts = ListParams::default().labels(&format!(
            "{}={}",
            marks::PROVISION_LABEL,
            marks::label_value(name)
        ));
        match list_in(requests, query, &attempts).await {
            Err(Error::Forbidden { .. }) => Ok(found),
            attempts => attempts,
        }
    }

    async fn events_of(&self, subjects: &[&Value], query: &Query) -> Result<Vec<Value>, Error> {
        let lacks_a_place = |object: &&Value| {
            let buffer = CapacityBuffer::deserialize(*object);
            query.kind == Kind::Buffer
                && buffer.is_ok_and(|buffer| buffer.state().state == State::NoRoom)
        };
        let has_failures = subjects.iter().any(lacks_a_place);
        match subjects {
            [buffer] if query.kind == Kind::Buffer => {
                let [namespace, name] = ["namespace", "name"]
                    .map(|key| buffer["metadata"][key].as_str().unwrap_or_default());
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
    object["kind"] != "ProvisioningRequest" || booking.is_ok_and(Booking::is_in_the_way)
}
