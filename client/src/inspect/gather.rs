//! Collecting the objects that bear on a query.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Event, Node, Pod, PodTemplate},
};
use kube::{api::ListParams, core::NamespaceResourceScope};
use provreq_api::{
    annotations, classes,
    conditions::{self, Phase},
    inspect::{Dump, Kind, Query},
    marks, names,
};
use provreq_schema::text::with_causes;
use serde_json::{Value, json};

use super::Raw;
use crate::{AllNamespaces, Clientset, Error, Object, TypedClient, scope};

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
        dump.objects = match query.kind {
            Kind::Buffer => read(raw(&ours.all_capacity_buffers()), query).await?,
            Kind::Quota => read_from(&raw(&ours.capacity_quotas()), query).await?,
            Kind::Job => {
                self.with_requests::<Job>(
                    query,
                    |job| annotations::request(&job.spec.as_ref()?.template),
                    &mut dump,
                )
                .await?
            }
            Kind::Pod => self.with_requests::<Pod>(query, annotations::request, &mut dump).await?,
            _ => self.requests(query).await?,
        };
        self.add_templates(query, &mut dump).await;
        Ok(dump)
    }

    /// As [`look_up`](Self::look_up), and also reads the Events, nodes, quotas and pods that [`Dump::explain`] can use.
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
        let mut dump = self.look_up(query).await?;
        if query.kind == Kind::Job
            && let Some(name) = query.name.as_ref().filter(|name| names::check_label_value(name).is_ok())
        {
            let its_own = ListParams::default().labels(&format!("job-name={name}"));
            add(&mut dump, "pods", list_in(self.connection().all_namespaces::<Pod>(), query, &its_own).await);
        }
        let subjects = dump.select(query);
        if subjects.is_empty() || query.kind == Kind::Quota {
            return Ok(dump);
        }
        let only_checks =
            |object: &&Value| object["spec"]["provisioningClassName"] == classes::CHECK_CAPACITY;
        let has_events = !subjects.iter().all(only_checks);
        let waiting: Vec<_> = subjects.into_iter().filter(|object| lacks_room(object)).collect();
        let needs_nodes = waiting.iter().any(only_checks);
        let needs_quotas = !waiting.iter().all(only_checks);

        if has_events {
            add(&mut dump, "events", self.events(query).await);
        }
        let before = dump.objects.len();
        if needs_quotas {
            match list(&raw(&self.autoscaling().capacity_quotas()), &ListParams::default()).await {
                Err(Error::CrdNotInstalled { .. }) => {}
                quotas => _ = add(&mut dump, "capacityquotas", quotas),
            }
        }
        // The nodes' sizes can rule a quota out.
        if needs_nodes || dump.objects.len() > before {
            let nodes = list(&self.connection().cluster_scoped::<Node>(), &ListParams::default()).await;
            dump.has_all_nodes = add(&mut dump, "nodes", nodes);
        }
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

    /// The workload, and the requests that may be its own. Those of a controller can be found without it.
    async fn with_requests<K: Object<Scope = NamespaceResourceScope>>(
        &self,
        query: &Query,
        request_of: fn(&K) -> Option<&str>,
        dump: &mut Dump,
    ) -> Result<Vec<Value>, Error> {
        let (mut objects, refusal) = match read(self.connection().all_namespaces::<K>(), query).await {
            Err(refusal @ Error::Forbidden { .. }) => (Vec::new(), Some(refusal)),
            found => (found?, None),
        };
        let mut for_requests = Query::default();
        for_requests.namespace.clone_from(&query.namespace);
        if let [workload] = &objects[..]
            && let Ok(workload) = K::deserialize(workload)
        {
            for_requests.name = request_of(&workload).filter(|name| !name.is_empty()).map(Into::into);
        }
        objects.extend(read(raw(&self.autoscaling().all_provisioning_requests()), &for_requests).await?);
        if let Some(refusal) = refusal {
            if Dump::new(objects.clone()).select(query).is_empty() {
                return Err(refusal);
            }
            add(dump, &K::plural(&()), Err(refusal));
        }
        Ok(objects)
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

    async fn events(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let mut events = Vec::new();
        for reason in ["reason=NotTriggerScaleUp", "reason=TriggeredScaleUp"] {
            let params = ListParams::default().fields(reason);
            events.extend(list_in(self.connection().all_namespaces::<Event>(), query, &params).await?);
        }
        Ok(events)
    }
}

/// Whether a request has not been given room. No buffer's status says that it has.
fn lacks_room(object: &Value) -> bool {
    let conditions: Vec<_> =
        serde_json::from_value(object["status"]["conditions"].clone()).unwrap_or_default();
    matches!(conditions::phase(&conditions).phase, Phase::Pending | Phase::Accepted | Phase::Failed)
}

/// Adds the objects, or else a note on why there are none. Says whether they were read.
fn add(dump: &mut Dump, what: &str, found: Result<Vec<Value>, Error>) -> bool {
    let is_read = found.is_ok();
    match found {
        Ok(objects) => dump.objects.extend(objects),
        Err(Error::Forbidden { .. }) => dump.unread.push(format!("{what} (forbidden)")),
        Err(error) => dump.unread.push(format!("{what} ({})", with_causes(&error))),
    }
    is_read
}

pub(super) fn raw<K: Object, S>(client: &TypedClient<K, S>) -> TypedClient<Raw<K>, S> {
    client.decoded_as()
}

pub(super) fn params(query: &Query) -> ListParams {
    let escaped = |name: &String| name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    ListParams {
        label_selector: Some(query.selector().to_owned()).filter(|selector| !selector.is_empty()),
        field_selector: query.name.as_ref().map(|name| format!("metadata.name={}", escaped(name))),
        ..ListParams::default()
    }
}

async fn read<K: Object<Scope = NamespaceResourceScope>>(
    client: AllNamespaces<K>,
    query: &Query,
) -> Result<Vec<Value>, Error> {
    match &query.namespace {
        Some(namespace) => read_from(&client.in_namespace(namespace), query).await,
        None => list(&client, &params(query)).await,
    }
}

async fn read_from<K: Object, S: scope::Named>(
    client: &TypedClient<K, S>,
    query: &Query,
) -> Result<Vec<Value>, Error> {
    match &query.name {
        Some(name) => get(client.clone(), name.clone()).await,
        None => list(client, &params(query)).await,
    }
}

/// The object, or none.
async fn get<K: Object, S: scope::Named>(
    client: TypedClient<K, S>,
    name: String,
) -> Result<Vec<Value>, Error> {
    match client.get_opt(&name).await {
        Err(Error::InvalidName { what: "name", .. }) => Ok(Vec::new()),
        found => Ok(found?.iter().map(|object| json!(object)).collect()),
    }
}

async fn list_in<K: Object<Scope = NamespaceResourceScope>>(
    client: AllNamespaces<K>,
    query: &Query,
    params: &ListParams,
) -> Result<Vec<Value>, Error> {
    match &query.namespace {
        Some(namespace) => list(&client.in_namespace(namespace), params).await,
        None => list(&client, params).await,
    }
}

async fn list<K: Object, S>(client: &TypedClient<K, S>, params: &ListParams) -> Result<Vec<Value>, Error> {
    client.list_stream(params).map_ok(|object| json!(object)).try_collect().await
}
