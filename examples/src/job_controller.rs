//! A controller that gets capacity for suspended Jobs, lets them run, and asks again when they need it.
//!
//! It keeps no state of its own, so it can be restarted at any time and run in several replicas. A Job is in
//! one of the stages of `job_controller/job.rs`, which is read off the Job itself.
//!
//! `Informer::controller` needs provreq-client's feature `unstable-runtime`.

mod events;
mod job;
mod room;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use events::{Events, Note};
use futures::{StreamExt, future::join_all};
use job::Stage;
use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, runtime::controller::Action};
use provreq_api::{
    kueue::{QUEUE_LABEL, v1beta2::RetryStrategy},
    v1::ProvisioningRequest,
    workload::WorkloadError,
};
use provreq_client::{
    Clientset, Namespaced,
    informer::{Informer, InformerConfig, Lister},
    provision::{
        Coverage, OccupiedReason, Outcome, PROVISION_LABEL, ProvisionError, Search, Status, Step,
        WorkloadState,
    },
};

/// A Job opts in with this label, whose value is the provisioning class.
pub const CLASS_LABEL: &str = "example.com/provisioning-class";
/// The annotation in which the controller says why a Job has no capacity. While it is there, the
/// controller asks for none, even after the autoscaler has deleted the last request.
pub const GAVE_UP_ANNOTATION: &str = "example.com/no-capacity";
/// The annotation in which the controller says why no request can be made for the Job as it stands.
pub const INVALID_ANNOTATION: &str = "example.com/invalid-request";
/// The annotation that counts how often the Job's pods were stranded since they last all ran.
pub const STRANDINGS_ANNOTATION: &str = "example.com/strandings";

/// Each new request may buy nodes, so the controller gives up at this count.
const MOST_STRANDINGS: u32 = 3;
/// How often to look while waiting for pods to start or to go.
const POD_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Client(#[from] provreq_client::Error),
    #[error(transparent)]
    Provision(#[from] ProvisionError),
    #[error(transparent)]
    Workload(#[from] WorkloadError),
}

struct Context {
    clients: Clientset,
    requests: Lister<ProvisioningRequest>,
    events: Events,
}

impl Context {
    fn jobs_beside(&self, job: &Job) -> Namespaced<Job> {
        self.clients
            .connection()
            .namespaced(&job.namespace().unwrap_or_default())
    }
}

/// The namespaces whose Jobs are reconciled.
pub enum Watched {
    /// This needs the rights in the whole cluster.
    All,
    /// This needs them only in each of these.
    Only(BTreeSet<String>),
}

/// The cached objects of one namespace, or of all.
struct Caches {
    namespace: Option<String>,
    jobs: Informer<Job>,
    requests: Informer<ProvisioningRequest>,
}

impl Caches {
    fn new(clients: &Clientset, namespace: Option<String>) -> Self {
        let [opted_in, ours] =
            [CLASS_LABEL, PROVISION_LABEL].map(|label| InformerConfig::default().labels(label));
        let jobs = clients.connection().all_namespaces::<Job>();
        let requests = clients.autoscaling().all_provisioning_requests();
        let (jobs, requests) = match &namespace {
            Some(name) => (
                jobs.in_namespace(name).informer_with(opted_in),
                requests.in_namespace(name).informer_with(ours),
            ),
            None => (jobs.informer_with(opted_in), requests.informer_with(ours)),
        };
        Self {
            namespace,
            jobs,
            requests,
        }
    }
}

/// Reconciles the Jobs of one namespace until the future is dropped.
pub async fn run(clients: Clientset, namespace: String) {
    run_in(clients, Watched::Only([namespace].into())).await;
}

/// Reconciles Jobs until the future is dropped.
pub async fn run_in(clients: Clientset, watched: Watched) {
    let all = match watched {
        Watched::All => vec![Caches::new(&clients, None)],
        Watched::Only(names) => names
            .into_iter()
            .map(|name| Caches::new(&clients, Some(name)))
            .collect(),
    };
    let mut runs = Vec::new();
    for Caches {
        namespace,
        jobs,
        requests,
    } in &all
    {
        let events = Events::new(clients.connection().client().clone(), jobs.lister());
        let context = Context {
            clients: clients.clone(),
            requests: requests.lister(),
            events,
        };
        let on_error = |_, _: &Error, _| Action::requeue(Duration::from_secs(5));
        let controller = jobs
            .controller()
            .owns_shared_stream(requests.touched_objects());
        let reconcile_all = controller
            .run(reconcile, on_error, Arc::new(context))
            .for_each(async |_| {});
        runs.push(futures::future::join(
            reconcile_all,
            room::ask_again(&clients, namespace.as_deref(), &all),
        ));
    }
    join_all(runs).await;
}

/// Marks a Job for this controller.
pub fn opt_in(mut job: Job, class: &str) -> Job {
    job.labels_mut().insert(CLASS_LABEL.into(), class.into());
    job.spec.get_or_insert_default().suspend = Some(true);
    job
}

async fn reconcile(cached: Arc<Job>, context: Arc<Context>) -> Result<Action, Error> {
    // The cache may not show our last write yet, and acting on it could release a request that is in use.
    let job = context
        .jobs_beside(&cached)
        .get_opt(&cached.name_any())
        .await
        .inspect_err(|error| tracing::warn!("{error}"))?;
    let Some(job) = job.filter(|job| job.metadata.deletion_timestamp.is_none()) else {
        return Ok(Action::await_change());
    };
    let Some(class) = job.labels().get(CLASS_LABEL) else {
        return Ok(Action::await_change());
    };
    if let Some(queue) = job.labels().get(QUEUE_LABEL) {
        let text =
            format!("the Job is in the queue {queue:?}, so Kueue resumes it and gets its capacity");
        context
            .events
            .record(&job, Note::warning("LeftToKueue", text))
            .await;
        return Ok(Action::await_change());
    }
    let search = context
        .clients
        .provision(&job.namespace().unwrap_or_default(), &job.name_any())
        .class(class)
        .workload(&job)
        .retry(RetryStrategy::default())
        .gave_up(job.annotations().get(GAVE_UP_ANNOTATION))
        .search();

    let turn = Turn {
        context: &context,
        job: &job,
        search,
    };
    let result = match Stage::of(&job) {
        Stage::Waiting => turn.get_capacity().await,
        Stage::Running => turn.see_it_through().await,
        Stage::Stopping => turn.restore().await,
        Stage::Finished => turn.release("the Job has finished").await,
        Stage::ResumedByHand => turn.release("the Job was resumed by hand").await,
    };
    if let Err(error) = &result {
        turn.tell(Note::warning("ReconcileFailed", error)).await;
    }
    Ok(result?.map_or_else(Action::await_change, Action::requeue))
}

/// One look at one Job. Each method returns when to look again, if only time can tell.
struct Turn<'a> {
    context: &'a Context,
    job: &'a Job,
    search: Search,
}

type Next = Result<Option<Duration>, Error>;

impl Turn<'_> {
    async fn get_capacity(&self) -> Next {
        let mut updated = self.job.clone();
        let status = match self.search.reconcile(WorkloadState::Waiting).await {
            Ok(status) => status,
            // The Job was edited while it waited, and a request cannot be. Start over.
            Err(ProvisionError::Occupied {
                reason: OccupiedReason::Outdated,
                ..
            }) => {
                self.search.release().await?;
                return Ok(Some(Duration::from_secs(1)));
            }
            Err(
                error @ (ProvisionError::Invalid(_)
                | ProvisionError::Plan(_)
                | ProvisionError::Workload(_)),
            ) => {
                updated
                    .annotations_mut()
                    .insert(INVALID_ANNOTATION.into(), error.to_string());
                self.save(updated, Note::warning("InvalidRequest", error))
                    .await?;
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        updated.annotations_mut().remove(INVALID_ANNOTATION);
        let Status {
            step,
            current,
            look_again,
            warnings,
            ..
        } = status;
        if let Some(failure) = current
            .as_ref()
            .and_then(|current| current.dry_run_failure.as_ref())
        {
            self.tell(Note::warning("DryRunFailed", failure)).await;
        }
        let state = current.map_or("no pod needs capacity".into(), |current| {
            current.to_string()
        });
        let note = match step {
            Step::LookAgain(_) if let Some(first) = warnings.first() => {
                Note::warning("WaitingForCapacity", format!("{state}; {first}"))
            }
            Step::LookAgain(_) => Note::normal("WaitingForCapacity", state),
            Step::Ready(capacity) => {
                capacity.attach_workload(&mut updated)?;
                job::set_suspended(&mut updated, false);
                Note::normal("CapacityBooked", state)
            }
            Step::GaveUp(outcome) => {
                updated
                    .annotations_mut()
                    .insert(GAVE_UP_ANNOTATION.into(), outcome.to_string());
                Note::warning("GaveUp", outcome)
            }
        };
        self.save(updated, note).await?;
        Ok(look_again)
    }

    async fn see_it_through(&self) -> Next {
        let status = self.search.reconcile(WorkloadState::Started).await?;
        if let Step::GaveUp(outcome @ Outcome::Revoked(_)) = &status.step {
            return self
                .stop(self.job.clone(), Note::warning("CapacityLost", outcome))
                .await;
        }
        if !matches!(status.coverage, Coverage::Covered | Coverage::NoRequest) {
            return self
                .stop(
                    self.job.clone(),
                    Note::normal("OutgrewCapacity", status.coverage),
                )
                .await;
        }

        // A booking counts beside its own pods, and would keep the next Job off any node that is freed.
        let pods = match self
            .search
            .pods(&job::pod_selector(self.job))
            .release_when_running()
            .check()
            .await
        {
            Ok(pods) => pods,
            // Without the right to list pods, all the rest still works.
            Err(ProvisionError::Client(error)) if !error.is_transient() => {
                tracing::debug!("{error}");
                return Ok(status.look_again);
            }
            Err(error) => return Err(error.into()),
        };
        let mut updated = self.job.clone();
        let Some(obstacle) = &pods.obstacle else {
            updated.annotations_mut().remove(STRANDINGS_ANNOTATION);
            let state = if pods.has_finished {
                "all pods have succeeded"
            } else {
                "all pods are ready"
            };
            self.save(updated, Note::normal("PodsRunning", state))
                .await?;
            return Ok(status.look_again);
        };
        if pods.stranded.is_empty() {
            self.tell(Note::normal("WaitingForPods", obstacle)).await;
            return Ok(Some(POD_INTERVAL));
        }

        let earlier = self
            .job
            .annotations()
            .get(STRANDINGS_ANNOTATION)
            .and_then(|count| count.parse().ok());
        let strandings = earlier.map_or(1, |earlier: u32| earlier.saturating_add(1));
        if strandings < MOST_STRANDINGS {
            updated
                .annotations_mut()
                .insert(STRANDINGS_ANNOTATION.into(), strandings.to_string());
        } else {
            let record =
                format!("the pods did not run on {strandings} bookings in a row: {obstacle}");
            updated
                .annotations_mut()
                .insert(GAVE_UP_ANNOTATION.into(), record);
            updated.annotations_mut().remove(STRANDINGS_ANNOTATION);
        }
        self.stop(updated, Note::warning("CapacityLost", &pods))
            .await
    }

    /// Suspends the Job, which puts it in [`Stage::Stopping`].
    async fn stop(&self, mut updated: Job, why: Note) -> Next {
        job::set_suspended(&mut updated, true);
        self.save(updated, why).await?;
        Ok(None)
    }

    /// Makes a suspended Job as it was before it ran. The template goes last, since until then the Job is
    /// still stopping, and a crash loses nothing.
    async fn restore(&self) -> Next {
        // The autoscaler would buy new nodes beside those that the old pods are about to free.
        if job::has_pods_left(self.job, self.context.clients.connection().now()) {
            return Ok(Some(POD_INTERVAL));
        }
        // The server allows no change to the template of a Job that has a start time.
        if job::has_start_time(self.job) {
            let clear = |live: &mut Job| {
                if live.resource_version() == self.job.resource_version() {
                    live.status.get_or_insert_default().start_time = None;
                }
            };
            self.context
                .jobs_beside(self.job)
                .modify_status(&self.job.name_any(), clear)
                .await?;
            return Ok(None);
        }
        self.search.release().await?;
        self.save(
            job::detached(self.job)?,
            Note::normal("Restored", "the Job is as it was before it ran"),
        )
        .await?;
        Ok(None)
    }

    async fn release(&self, why: &str) -> Next {
        // A request that the cache lacks as yet brings another turn when it arrives.
        if !self
            .context
            .requests
            .by_owner(&self.job.uid().unwrap_or_default())
            .is_empty()
        {
            self.search.release().await?;
            self.tell(Note::normal("CapacityReleased", why)).await;
        }
        Ok(None)
    }

    /// Writes the changes and then the note, unless the Job has changed. That change brings another turn.
    async fn save(&self, updated: Job, note: Note) -> Result<(), Error> {
        let mut is_current = true;
        if updated.spec != self.job.spec || updated.annotations() != self.job.annotations() {
            let if_current = |live: &mut Job| {
                is_current = live.resource_version() == self.job.resource_version();
                if is_current {
                    live.spec = updated.spec.clone();
                    live.metadata.annotations = updated.metadata.annotations.clone();
                }
            };
            self.context
                .jobs_beside(self.job)
                .modify(&self.job.name_any(), if_current)
                .await?;
        }
        if is_current {
            self.tell(note).await;
        }
        Ok(())
    }

    async fn tell(&self, note: Note) {
        self.context.events.record(self.job, note).await;
    }
}
