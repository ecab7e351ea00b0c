//! Reading what a diagnosis needs: the pods, their requests, their workload and their nodes.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{ResourceExt, api::ListParams, core::Selector};
use provreq_api::{
    diagnose::{Booking, Census, Diagnosis, Expected, Inquiry, Member, Requests, Room, Site},
    v1::ProvisioningRequest,
    workload::{Demand, Kind},
};
use serde_json::json;

use super::settings::Pods;
use crate::{
    Error,
    inspect::{AnyKind, on_node},
    provision::{clients::RawRequest, description::Description, marks},
};

/// How many pods are held whole at a time.
const PAGE: u32 = 250;
/// A list of so many nodes costs little.
const FEW_NODES: u32 = 100;

/// What was read at one time.
#[derive(Default)]
pub(super) struct Look {
    pub pods: Vec<Member>,
    pub requests: Requests,
    /// Those of a search's other parts.
    pub other_parts: Vec<Requests>,
    /// `None` if the workload is not known, or does not say what it wants.
    pub workload: Option<Demand>,
    pub nodes: Nodes,
}

#[derive(Default)]
pub(super) enum Nodes {
    /// They would tell nothing, or may not be listed.
    #[default]
    Unread,
    TooMany,
    Read {
        nodes: Vec<Room>,
        residents: Vec<Member>,
    },
}

/// How many nodes to read, where they may tell something.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    None,
    Few,
    All,
}

impl Pods {
    pub(super) async fn list(&self) -> Result<Vec<Member>, Error> {
        let params = ListParams::default().labels(&self.selector).limit(PAGE);
        self.provision
            .clients
            .pods
            .list_stream(&params)
            .map_ok(|pod| Member::of(&pod))
            .try_collect()
            .await
    }

    /// The pods are read first, so a request that one of them names was made before the requests are read.
    /// `known` is the workload as it was last seen.
    pub(super) async fn look(
        &self,
        pods: Vec<Member>,
        known: Option<&Demand>,
        reach: Reach,
    ) -> Result<Look, Error> {
        let mut description = self.provision.description.clone();
        let mut requests = self.requests(&description, &pods).await?;
        let mut other_parts = Vec::new();
        for name in &self.other_parts {
            description.workload.name.clone_from(name);
            other_parts.push(self.requests(&description, &pods).await?);
        }
        Requests::share_pods(
            std::iter::once(&mut requests)
                .chain(&mut other_parts)
                .collect(),
        );
        let workload = self.workload(&pods, &requests, known).await?;
        let mut look = Look {
            pods,
            requests,
            other_parts,
            workload,
            nodes: Nodes::Unread,
        };
        if reach != Reach::None
            && let Some(inquiry) = self.census(&look, &look.requests).inquiry()
        {
            look.nodes = if_allowed(self.nodes(&inquiry, reach).await)?.unwrap_or_default();
        }
        Ok(look)
    }

    pub(super) fn diagnose<'l>(&self, look: &'l Look) -> Diagnosis<'l> {
        let site = match &look.nodes {
            Nodes::Read { nodes, residents } => Some(Site { nodes, residents }),
            Nodes::Unread | Nodes::TooMany => None,
        };
        let others = look
            .other_parts
            .iter()
            .map(|requests| self.census(look, requests).diagnose(None));
        others.fold(
            self.census(look, &look.requests).diagnose(site),
            Diagnosis::with_part,
        )
    }

    fn census<'l>(&self, look: &'l Look, requests: &'l Requests) -> Census<'l> {
        let expected = match (&look.workload, self.expected) {
            (Some(demand), Some(count)) if count < demand.at_once() => {
                Expected::Part(demand, count)
            }
            (Some(demand), count) if count.is_none_or(|count| count == demand.at_once()) => {
                Expected::Workload(demand)
            }
            (_, count) => Expected::Count(count.unwrap_or(self.provision.description.pod_count())),
        };
        Census::new(&look.pods, expected, requests, self.now())
    }

    fn now(&self) -> Timestamp {
        self.provision.clients.connection.now()
    }

    async fn requests(
        &self,
        description: &Description,
        pods: &[Member],
    ) -> Result<Requests, Error> {
        let client = self.provision.clients.raw_requests();
        let mut requests = Requests::default();
        let listed = if_allowed(
            client
                .list(&marks::selection(&description.workload.name))
                .await,
        )?;
        for request in listed.into_iter().flatten() {
            Self::sort_in(description, &request, &mut requests);
        }

        let names: BTreeSet<_> = pods
            .iter()
            .filter_map(|pod| pod.request.as_deref())
            .collect();
        for name in names {
            if requests.is_own(name) || requests.foreign.contains(name) {
                continue;
            }
            // The name alone proves nothing: `train-2024` may be anybody's.
            let names_another_class = |pod: &Member| {
                pod.request.as_deref() == Some(name)
                    && pod
                        .class
                        .as_ref()
                        .is_some_and(|class| !self.other_classes.contains(class))
                    && pod.class.as_deref() != description.class_name()
            };
            if !description.names_an_attempt(name) {
                requests.foreign.insert(name.into());
                continue;
            }
            let found = client.get_opt(name).await;
            // A cure that can never act has to say so.
            let found = if self.rescues || self.releases {
                Some(found?)
            } else {
                if_allowed(found)?
            };
            match found {
                Some(Some(request)) => Self::sort_in(description, &request, &mut requests),
                Some(None) if pods.iter().any(names_another_class) => {
                    _ = requests.foreign.insert(name.into())
                }
                Some(None) => _ = requests.gone.insert(name.into()),
                None => {}
            }
        }
        let now = self.now();
        requests.own.sort_by_key(|request| {
            (
                !Booking::of(request, now).is_over(),
                marks::attempt(request),
            )
        });
        Ok(requests)
    }

    /// Of one that cannot be decoded, nothing is known.
    fn sort_in(description: &Description, request: &RawRequest, requests: &mut Requests) {
        let Ok(request) = serde_json::from_value::<ProvisioningRequest>(json!(request)) else {
            return;
        };
        // As for a release, a description that names no owner means any.
        if description.is_ours(&request)
            || (description.owner.is_none() && description.has_labelled(&request))
        {
            requests.own.push(request);
        } else {
            requests.foreign.insert(request.name_any());
        }
    }

    /// The workload as it is now or, failing that, as it was last seen in the cluster.
    async fn workload(
        &self,
        pods: &[Member],
        requests: &Requests,
        known: Option<&Demand>,
    ) -> Result<Option<Demand>, Error> {
        let description = &self.provision.description;
        let is_described = |demand: &Demand| demand.at_once() == description.pod_count();
        if let Some(source) = description
            .source
            .as_ref()
            .filter(|source| is_described(source))
        {
            let known =
                known.filter(|known| (known.kind, &known.name) == (source.kind, &source.name));
            let latest = self.latest(known.unwrap_or(source)).await?;
            if latest.uid.is_some() {
                return Ok(Some(latest));
            }
        }

        let mut own = pods.iter().filter(|pod| {
            pod.request
                .as_ref()
                .is_some_and(|name| requests.is_own(name))
        });
        let maker = match (own.next(), known) {
            (Some(first), _) => first
                .owner
                .clone()
                .filter(|_| own.all(|pod| pod.owner == first.owner)),
            (None, Some(known)) => return Ok(Some(self.latest(known).await?)),
            // It stands in only until pods show whose they are.
            (None, None) => description.owner.clone().and_then(Result::ok),
        };
        let Some(maker) = maker else { return Ok(None) };
        if let Some(known) = known.filter(|known| known.uid.as_ref() == Some(&maker.uid)) {
            return Ok(Some(self.latest(known).await?));
        }
        let Some(kind) = Kind::of(&json!(maker)) else {
            return Ok(None);
        };
        let live = self
            .read_workload(&maker.api_version, kind, &maker.name)
            .await?;
        Ok(live.filter(|live| live.uid.as_ref() == Some(&maker.uid) && is_described(live)))
    }

    async fn latest(&self, known: &Demand) -> Result<Demand, Error> {
        let live = self
            .read_workload(&known.api_version, known.kind, &known.name)
            .await?;
        Ok(live
            .filter(|live| known.uid.is_none() || live.uid == known.uid)
            .unwrap_or_else(|| known.clone()))
    }

    async fn read_workload(
        &self,
        api_version: &str,
        kind: &'static Kind,
        name: &str,
    ) -> Result<Option<Demand>, Error> {
        let any = AnyKind::named(&self.provision.clients.connection, api_version, kind.name);
        let found = any
            .client
            .in_namespace(self.provision.description.namespace())
            .get_opt(name)
            .await;
        Ok(if_allowed(found)?
            .flatten()
            .and_then(|object| Demand::of_kind(kind, &any.whole(json!(object)))))
    }

    async fn nodes(&self, inquiry: &Inquiry<'_, '_>, reach: Reach) -> Result<Nodes, Error> {
        let connection = &self.provision.clients.connection;
        let client = connection.cluster_scoped::<Node>();
        let params = ListParams::default()
            .labels_from(&Selector::from_iter(inquiry.pod.node_selector().clone()));
        let nodes: Vec<_> = if reach == Reach::Few {
            let page = client.list(&params.limit(FEW_NODES)).await?;
            if page
                .metadata
                .continue_
                .as_ref()
                .is_some_and(|token| !token.is_empty())
            {
                return Ok(Nodes::TooMany);
            }
            page.into_iter().map(Room::of).collect()
        } else {
            client
                .list_stream(&params)
                .map_ok(Room::of)
                .try_collect()
                .await?
        };

        let mut residents = Vec::new();
        for node in inquiry.nodes_to_search(&nodes) {
            let on_it = connection
                .all_namespaces::<Pod>()
                .list(&on_node(&node.name))
                .await;
            let Some(on_it) = if_allowed(on_it)? else {
                break;
            };
            residents.extend(on_it.iter().map(Member::of));
        }
        Ok(Nodes::Read { nodes, residents })
    }
}

/// `None` where the call is forbidden or not served.
fn if_allowed<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_transient() => Err(error),
        Err(error) => {
            tracing::debug!(
                error = &error as &dyn std::error::Error,
                "the pods are judged on less evidence"
            );
            Ok(None)
        }
    }
}
