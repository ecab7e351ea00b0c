//! A stand-in for Cluster Autoscaler.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::StreamExt;
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::Condition};
use kube::ResourceExt;
use provreq_api::{
    classes::{self, details, parameters},
    conditions::{self, ACCEPTED, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED, reasons},
    v1::ProvisioningRequest,
};
use tokio::{
    task::{AbortHandle, JoinSet},
    time::sleep,
};

use super::{Script, script::Cue};
use crate::{Clientset, Error, informer::Event};

/// After a transient error.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// How long GKE shows a fault as Accepted=False.
const GKE_GRACE: Duration = Duration::from_mins(2);

/// A test double that writes conditions from a script. **It schedules nothing and looks at no nodes.**
///
/// Like the real one, it fails a request whose template is missing, and ignores unknown classes and
/// requests for a `processorInstance`. It also leaves alone a request that already has conditions.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// use std::time::Duration;
/// use provreq_client::fake::{FakeCluster, Script, ScriptedAutoscaler};
///
/// let cluster = FakeCluster::new();
/// let _autoscaler = ScriptedAutoscaler::new(Script::new().fail("Expired", "no capacity for 7 days"))
///     .then(Script::new().no_capacity().wait(Duration::from_mins(1)).provision())
///     .spawn(cluster.unobserved_client());
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ScriptedAutoscaler {
    scripts: Vec<Script>,
    namespace: Option<String>,
}

/// A running [`ScriptedAutoscaler`], which stops when this is dropped.
#[derive(Debug)]
#[must_use = "the autoscaler stops when this is dropped"]
pub struct RunningAutoscaler(AbortHandle);

impl ScriptedAutoscaler {
    /// Plays this script for the first request, and for all later ones unless more are added.
    pub fn new(script: Script) -> Self {
        Self { scripts: vec![script], namespace: None }
    }

    /// Plays this script for the next request. The last script serves all that remain.
    pub fn then(mut self, script: Script) -> Self {
        self.scripts.push(script);
        self
    }

    /// Acts only in this namespace, so that tests can share a control plane.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Starts acting on the requests of a fake or of a test control plane.
    pub fn spawn(self, client: kube::Client) -> RunningAutoscaler {
        RunningAutoscaler(tokio::spawn(self.run(Clientset::new(client))).abort_handle())
    }

    async fn run(mut self, clients: Clientset) {
        let all = clients.autoscaling().all_provisioning_requests();
        let mut events =
            self.namespace.map_or_else(|| all.informer(), |name| all.in_namespace(&name).informer()).events();
        let mut playing = JoinSet::new();
        while let Some(event) = events.next().await {
            while playing.try_join_next().is_some() {}
            if let Event::Added(request) = event
                && is_ours(&request)
            {
                let script =
                    if self.scripts.len() > 1 { self.scripts.remove(0) } else { self.scripts[0].clone() };
                playing.spawn(Player { clients: clients.clone(), request: (*request).clone() }.play(script));
            }
        }
    }
}

impl Drop for RunningAutoscaler {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn is_ours(request: &ProvisioningRequest) -> bool {
    let class = request.spec.provisioning_class_name.as_str();
    let has_instance = request.parameter(parameters::PROCESSOR_INSTANCE).is_some_and(|name| !name.is_empty());
    classes::WORKING.contains(&class)
        && !(class == classes::CHECK_CAPACITY && has_instance)
        && request.conditions().is_empty()
}

struct Player {
    clients: Clientset,
    request: ProvisioningRequest,
}

impl Player {
    async fn play(self, script: Script) {
        if let Err(error) = self.play_cues(script.0).await {
            tracing::debug!(
                error = &error as &dyn std::error::Error,
                "the scripted autoscaler leaves a request"
            );
        }
    }

    async fn play_cues(&self, mut cues: Vec<Cue>) -> Result<(), Error> {
        let class = self.request.spec.provisioning_class_name.as_str();
        let is_gke = class == classes::GKE_QUEUED_PROVISIONING;
        let is_check = class == classes::CHECK_CAPACITY;
        if let Some(name) = self.missing_template().await? {
            let message = format!("PodTemplate {name} does not exist");
            cues = vec![Cue::Reject { reason: reasons::FAILED_TO_CREATE_PODS.into(), message }];
        }
        let mut is_accepted = false;
        for cue in cues {
            let needs_acceptance = !matches!(cue, Cue::Wait(_) | Cue::Detail(..) | Cue::Reject { .. });
            if needs_acceptance && !std::mem::replace(&mut is_accepted, true) {
                self.set(ACCEPTED, true, if is_gke { "SuccessfullyQueued" } else { reasons::ACCEPTED }, "")
                    .await?;
            }
            match cue {
                Cue::Wait(duration) => sleep(duration).await,
                Cue::NoCapacity
                    if is_check && self.request.parameter(parameters::NO_RETRY) == Some("true") =>
                {
                    return self.set(FAILED, true, reasons::CAPACITY_IS_NOT_FOUND, "There is no room.").await;
                }
                Cue::NoCapacity => {
                    self.set(PROVISIONED, false, reasons::CAPACITY_IS_NOT_FOUND, "There is no room yet.")
                        .await?
                }
                Cue::Detail(key, value) => {
                    self.edit(|request| {
                        details_of(request).insert(key.clone(), value.clone());
                    })
                    .await?
                }
                Cue::Provision if is_gke => {
                    self.edit(add_gke_details).await?;
                    self.set(PROVISIONED, true, "Provisioned", "").await?;
                }
                Cue::Provision if is_check => {
                    self.set(PROVISIONED, true, reasons::CAPACITY_IS_FOUND, "").await?
                }
                Cue::Provision => self.set(PROVISIONED, true, reasons::CAPACITY_IS_PROVISIONED, "").await?,
                Cue::Reject { reason, message } if is_gke => {
                    self.set(ACCEPTED, false, &reason, &message).await?;
                    sleep(GKE_GRACE).await;
                    return self.set(FAILED, true, &reason, &message).await;
                }
                Cue::Reject { reason, message } | Cue::Fail { reason, message } => {
                    return self.set(FAILED, true, &reason, &message).await;
                }
                Cue::ExpireBooking => {
                    self.set(BOOKING_EXPIRED, true, reasons::CAPACITY_RESERVATION_TIME_EXPIRED, "").await?
                }
                Cue::ConsumeBooking => {
                    self.set(BOOKING_EXPIRED, true, reasons::CAPACITY_BOOKING_CONSUMED, "").await?
                }
                Cue::Revoke if is_gke => self.set(CAPACITY_REVOKED, true, CAPACITY_REVOKED, "").await?,
                Cue::Accept | Cue::Revoke => {}
            }
        }
        Ok(())
    }

    async fn missing_template(&self) -> Result<Option<&str>, Error> {
        let templates = self
            .clients
            .connection()
            .namespaced::<PodTemplate>(&self.request.namespace().unwrap_or_default());
        for name in self.request.template_names() {
            if persist(|| templates.get_opt(name)).await?.is_none() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    async fn set(&self, type_: &str, status: bool, reason: &str, message: &str) -> Result<(), Error> {
        let condition = Condition {
            last_transition_time: super::now(),
            ..conditions::new(type_, status, reason, message)
        };
        self.edit(|request| {
            request.set_condition(condition.clone());
        })
        .await
    }

    async fn edit(&self, edit: impl Fn(&mut ProvisioningRequest) + Sync) -> Result<(), Error> {
        let requests =
            self.clients.autoscaling().provisioning_requests(&self.request.namespace().unwrap_or_default());
        let name = self.request.name_any();
        let edit_same = |live: &mut ProvisioningRequest| {
            if live.uid() == self.request.uid() {
                edit(live);
            }
        };
        persist(|| requests.modify_status(&name, edit_same)).await.map(drop)
    }
}

/// Outlasts a restart of a test control plane.
async fn persist<T, F: Future<Output = Result<T, Error>>>(call: impl Fn() -> F) -> Result<T, Error> {
    call.retry(BACKOFF).when(Error::is_transient).await
}

fn details_of(request: &mut ProvisioningRequest) -> &mut std::collections::BTreeMap<String, String> {
    request.status.get_or_insert_default().provisioning_class_details.get_or_insert_default()
}

fn add_gke_details(request: &mut ProvisioningRequest) {
    let resize_request = format!("resize-{}", request.uid().unwrap_or_default());
    for (key, value) in
        [(details::RESIZE_REQUEST_NAME, resize_request), (details::NODE_POOL_NAME, "scripted".into())]
    {
        details_of(request).entry(key.into()).or_insert(value);
    }
}
