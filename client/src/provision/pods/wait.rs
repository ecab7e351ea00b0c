//! Watching the pods until there is an answer.
//!
//! The caches only say when it is worth asking. An answer that ends the wait, and every write, rests on a fresh list.

use std::time::Duration;

use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::Pod;
use provreq_api::{
    diagnose::{Member, Obstacle, State},
    workload::Demand,
};
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    cure::Rescues,
    look::{Look, Nodes, Reach},
    report::PodReport,
    settings::Pods,
};
use crate::{
    Error, Grace,
    informer::{Events, Informer, InformerConfig},
    inspect::AnyKind,
    provision::error::ProvisionError,
};

/// How often the requests and the workload are read, and pods rescued. It is the autoscaler's own interval.
const INTERVAL: Duration = Duration::from_secs(10);
/// How often more than a few nodes are listed.
const NODES_INTERVAL: Duration = Duration::from_mins(1);
/// How long changes gather before the pods are counted again.
const GATHERING: Duration = Duration::from_millis(200);
/// How long after the deadline it may take to find out what is in the way.
const EXPLAINING: Duration = Duration::from_secs(10);
/// How long that last look may go on rescuing.
const LAST_RESCUE: Duration = Duration::from_secs(1);

pub(super) struct Wait<'a> {
    pods: &'a Pods,
    informer: Informer<Pod>,
    changes: Events<Pod>,
    /// The workload as it changes. `None` until it is known.
    workload: Option<BoxStream<'static, Demand>>,
    /// The latest that is known, from any source.
    look: Look,
    rescues: Rescues,
    grace: Grace,
    next_look: Instant,
    next_rescue: Instant,
    next_node_list: Instant,
    has_many_nodes: bool,
}

impl<'a> Wait<'a> {
    pub fn new(pods: &'a Pods) -> Self {
        let informer = pods
            .provision
            .clients
            .pods
            .informer_with(InformerConfig::default().labels(&pods.selector));
        let now = Instant::now();
        Self {
            pods,
            changes: informer.events(),
            informer,
            workload: None,
            look: Look::default(),
            rescues: Rescues::default(),
            grace: Grace::default(),
            next_look: now,
            next_rescue: now,
            next_node_list: now + NODES_INTERVAL,
            has_many_nodes: false,
        }
    }

    pub async fn run(mut self, deadline: Duration) -> Result<PodReport, ProvisionError> {
        let result = match self.until_settled(deadline).await {
            Ok(Some(report)) => Ok(report),
            Ok(None) => self.explain().await,
            Err(error) => Err(Some(error)),
        };
        match result {
            Ok(report) => match report.obstacle {
                None => Ok(report),
                Some(Obstacle::WorkloadFailed { .. }) => {
                    Err(ProvisionError::WorkloadFailed(report.into()))
                }
                Some(_) => Err(ProvisionError::PodsNotRunning(report.into())),
            },
            Err(Some(error)) if self.rescues.done.is_empty() => Err(error.into()),
            Err(error) => Err(ProvisionError::PodsUnseen {
                rescued: self.rescues.done,
                source: error.map(Box::new),
            }),
        }
    }

    /// `None` at the deadline. That cuts only reading short, so that every write is accounted for.
    async fn until_settled(&mut self, deadline: Duration) -> Result<Option<PodReport>, Error> {
        let start = Instant::now();
        while let Some(left) = deadline
            .checked_sub(start.elapsed())
            .filter(|left| !left.is_zero())
        {
            let report = match timeout(left, self.until_something_is_due()).await {
                Ok(Ok(())) => {
                    self.pods
                        .cure(&self.look, &mut self.rescues, start.checked_add(deadline))
                        .await
                }
                Ok(Err(error)) => Err(error),
                Err(_) => break,
            };
            match report {
                Ok(report) if self.is_settled() => return Ok(Some(report)),
                Err(error) if self.is_final(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    fn is_final(&mut self, error: &Error) -> bool {
        self.informer.lasting_error().now_or_never().is_some() || !self.grace.may_pass(error)
    }

    /// The error is `None` if the server does not answer.
    async fn explain(&mut self) -> Result<PodReport, Option<Error>> {
        let last_look = async {
            if self.informer.has_synced() && self.informer.last_error().is_none() {
                self.read(self.cached(), Reach::All).await?;
                if !self.is_settled() && !self.has_pods_to_rescue() {
                    return Ok(());
                }
            }
            self.read(self.pods.list().await?, Reach::All).await
        };
        timeout(EXPLAINING, last_look).await.map_err(|_| None)??;
        Ok(self
            .pods
            .cure(
                &self.look,
                &mut self.rescues,
                Some(Instant::now() + LAST_RESCUE),
            )
            .await?)
    }

    /// Returns with a fresh look, once the cached pods call for an answer or a rescue.
    async fn until_something_is_due(&mut self) -> Result<(), Error> {
        loop {
            self.until_a_change().await?;
            let cached = self.cached();
            // The first pods may show which workload it is.
            if self.next_look <= Instant::now() || (self.look.pods.is_empty() && !cached.is_empty())
            {
                self.next_look = Instant::now() + INTERVAL;
                let reach = self.reach();
                self.read(cached, reach).await?;
                self.grace.went_well();
            } else {
                self.look.pods = cached;
            }

            let is_rescue_due = self.next_rescue <= Instant::now() && self.has_pods_to_rescue();
            if is_rescue_due || self.is_settled() {
                let has_nodes = matches!(self.look.nodes, Nodes::Read { .. });
                let reach = if is_rescue_due && has_nodes {
                    Reach::All
                } else {
                    Reach::None
                };
                self.next_rescue = Instant::now() + INTERVAL;
                return self.read(self.pods.list().await?, reach).await;
            }
        }
    }

    async fn until_a_change(&mut self) -> Result<(), Error> {
        let workload = async {
            match &mut self.workload {
                Some(changes) => changes.next().await,
                None => None,
            }
        };
        let interval = async {
            if self.informer.wait_for_sync(INTERVAL).await.is_ok() {
                sleep_until(self.next_look).await;
            }
        };
        tokio::select! {
            biased;
            error = self.informer.lasting_error() => {
                // A list that fails says why in fewer words.
                self.pods.list().await?;
                return Err(error);
            }
            Some(now) = workload => {
                if self.look.workload.as_ref().is_some_and(|known| known.uid == now.uid) {
                    self.look.workload = Some(now);
                }
            }
            () = interval => {}
            Some(_) = self.changes.next() => sleep(GATHERING).await,
        }
        while let Some(Some(_)) = self.changes.next().now_or_never() {}
        Ok(())
    }

    async fn read(&mut self, pods: Vec<Member>, reach: Reach) -> Result<(), Error> {
        let look = self
            .pods
            .look(pods, self.look.workload.as_ref(), reach)
            .await?;
        let uid = |look: &Look| {
            look.workload
                .as_ref()
                .and_then(|workload| workload.uid.clone())
        };
        if uid(&look) != uid(&self.look) {
            self.workload = look.workload.as_ref().map(|workload| self.follow(workload));
        }
        self.look = look;
        match self.look.nodes {
            Nodes::TooMany => self.has_many_nodes = true,
            Nodes::Read { .. } if reach == Reach::All => {
                self.next_node_list = Instant::now() + NODES_INTERVAL
            }
            Nodes::Read { .. } | Nodes::Unread => {}
        }
        Ok(())
    }

    /// Without the right to watch the workload this ends, and it is only read at each interval.
    fn follow(&self, workload: &Demand) -> BoxStream<'static, Demand> {
        let provision = &self.pods.provision;
        let any = AnyKind::named(
            &provision.clients.connection,
            &workload.api_version,
            workload.kind.name,
        );
        let kind = workload.kind;
        let config = InformerConfig::default().fields(&format!("metadata.name={}", workload.name));
        let informer = any
            .client
            .in_namespace(provision.description.namespace())
            .informer_with(config);
        let states = informer.events().flat_map(move |event| {
            stream::iter(Demand::of_kind(kind, &any.whole(json!(**event.object()))))
        });
        // Flattening drops the informer when its stream ends.
        stream::iter([states.take_until(async move { informer.lasting_error().await })])
            .flatten()
            .boxed()
    }

    /// Before the deadline, nodes serve only to show that a booking was taken.
    fn reach(&self) -> Reach {
        if !self.pods.rescues || !self.pods.may_cure(&self.look) {
            Reach::None
        } else if self.next_node_list <= Instant::now() {
            Reach::All
        } else if self.has_many_nodes {
            Reach::None
        } else {
            Reach::Few
        }
    }

    fn cached(&self) -> Vec<Member> {
        self.informer
            .lister()
            .list()
            .iter()
            .map(|pod| Member::of(pod))
            .collect()
    }

    fn is_settled(&self) -> bool {
        let state = self.pods.diagnose(&self.look).state;
        matches!(
            state,
            State::Running | State::Finished | State::Stopped(Obstacle::WorkloadFailed { .. })
        )
    }

    fn has_pods_to_rescue(&self) -> bool {
        self.pods.rescues
            && self.pods.may_cure(&self.look)
            && !self.pods.diagnose(&self.look).stranded.is_empty()
    }
}
