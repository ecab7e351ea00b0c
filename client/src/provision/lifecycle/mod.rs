//! Taking a workload from waiting to started. This reads and writes; `decide` says what.

mod book_only;
mod child_jobs;
mod decide;
mod mark;
mod pods;
mod runtime;
#[cfg(test)]
mod tests;
mod workload_client;

use std::time::Duration;

pub(super) use book_only::{book_only, existing_workload};
use child_jobs::ChildJobs;
use decide::{WorkloadAction, WorkloadState};
use kube::{ResourceExt, api::Patch};
use mark::StageMark;
use pods::WorkloadPods;
use provreq_api::{internal::is_upstreams, v1::ProvisioningRequest};
use provreq_workload::{
    Kind, WorkloadError,
    internal::{Change, Control, Life, Problem, State, not_checked, queue_name, set_suspended},
    lint::Finding,
};
use serde_json::{Value, json};
use workload_client::{Lookup, WorkloadClient, WriteMode, check_no_default_queue};

use super::{
    Attempt, Capacity, Outcome, Provision, ProvisionError, Stage, Status,
    booking::{Booker, Caller, StatusUpdate},
    marks,
    status::{IDLE_RESYNC, RESYNC, STOPPING_RESYNC},
    workload::WorkloadObject,
};
use crate::Error;

/// Far more than a workload takes from waiting to started, with a rival at every write.
const MAX_ACTIONS: usize = 40;
/// How soon to look again for pods that still get the annotation. Each is stranded until then.
const UNANNOTATE_RESYNC: Duration = Duration::from_secs(30);

/// One call's work on a workload.
pub(super) struct Lifecycle<'a> {
    provision: &'a Provision,
    caller: Caller,
    client: WorkloadClient,
    workload: WorkloadObject,
    /// Whether the server has given `workload` during this call, or cannot be asked.
    is_fresh: bool,
    is_gone: bool,
    may_have_orphaned_requests: bool,
    requests: Option<Vec<ProvisioningRequest>>,
    pods: Option<WorkloadPods>,
    warnings: Vec<Finding>,
}

impl<'a> Lifecycle<'a> {
    pub fn new(provision: &'a Provision, workload: &WorkloadObject, caller: Caller) -> Self {
        Self {
            provision,
            caller,
            client: WorkloadClient::new(
                &provision.clients,
                provision.description.namespace(),
                workload,
            ),
            workload: workload.clone(),
            is_fresh: false,
            is_gone: false,
            may_have_orphaned_requests: false,
            requests: None,
            pods: None,
            warnings: Vec::new(),
        }
    }

    pub fn into_workload(self) -> WorkloadObject {
        self.workload
    }

    pub async fn advance(&mut self) -> Result<StatusUpdate, ProvisionError> {
        self.booker().check_description()?;
        if self.workload.name().is_empty() {
            return Err(ProvisionError::UnnamedWorkload);
        }
        if self.workload.custom_kind.is_none() && Kind::of(&self.workload.object).is_none() {
            return Err(WorkloadError::OnlyForPlanning.into());
        }
        // Only a reconciler has a cache that follows the workload.
        if self.caller != Caller::Reconciler || self.workload.uid().is_none() {
            // A process that was killed may have left a request.
            self.may_have_orphaned_requests = self.caller == Caller::FirstPoll;
            self.read_workload().await?;
        }
        runtime::use_runtime_snapshot(self.provision, &mut self.workload).await?;
        for _ in 0..MAX_ACTIONS {
            if let Some(mut update) = Box::pin(self.run_next_action()).await? {
                update.status.warnings.append(&mut self.warnings);
                return Ok(update);
            }
        }
        Err(Error::Contended(format!("the workload {}", self.workload.name())).into())
    }

    /// As [`advance`](Self::advance), and for a workload that has started also finds out whether it runs.
    pub async fn advance_and_count_pods(&mut self) -> Result<StatusUpdate, ProvisionError> {
        let mut update = self.advance().await?;
        let status = &mut update.status;
        if !matches!(status.stage, Stage::Started | Stage::ManagedBy(_)) {
            return Ok(update);
        }
        self.read_pods().await?;
        let pods = self.pods.take().unwrap_or_default();
        match pods.state {
            Some(State::Running) => status.stage = Stage::Running,
            Some(State::Finished) => status.stage = Stage::Finished,
            Some(State::Stopped(Problem::WorkloadFailed { reason })) => {
                status.stage = Stage::Failed(reason)
            }
            Some(State::Stopped(_)) | None => {}
        }
        status.pods = pods.counts;
        status.warnings.append(&mut self.warnings);
        Ok(update)
    }

    /// `None` if there is more to do at once.
    async fn run_next_action(&mut self) -> Result<Option<StatusUpdate>, ProvisionError> {
        if self.is_gone {
            return Ok(Some(Status::at(Stage::Deleted, IDLE_RESYNC).into()));
        }
        let control = self.workload.control()?;
        if self.workload.uid().is_none() {
            return Box::pin(self.book()).await;
        }
        let status = match self.state(&control).next_action() {
            WorkloadAction::Book => return Box::pin(self.book()).await,
            WorkloadAction::ReadWorkload => return self.read_workload().await.map(|()| None),
            WorkloadAction::ReadRequests => {
                self.requests = Some(self.booker().read_requests().await?);
                return Ok(None);
            }
            WorkloadAction::ReadPods => return self.read_pods().await.map(|()| None),
            WorkloadAction::ClearStartTime => {
                let written = self.client.clear_start_time(&self.workload).await?;
                return self.record_write(written).await.map(|()| None);
            }
            WorkloadAction::Detach => {
                let mut wanted = self.workload.object.clone();
                provreq_workload::detach(&mut wanted)?;
                // Templates that were annotated one by one have no record to detach by.
                provreq_workload::internal::remove_annotations(&mut wanted);
                return self.write(&wanted).await.map(|()| None);
            }
            WorkloadAction::Suspend => {
                tracing::info!(
                    workload = self.workload.name(),
                    "the nodes were revoked, so it is suspended"
                );
                return self
                    .write(&self.marked_object(StageMark::Waiting, true)?)
                    .await
                    .map(|()| None);
            }
            WorkloadAction::Release => return self.release().await.map(|()| None),
            WorkloadAction::HandOver => {
                self.release().await?;
                if !control.is_being_deleted {
                    let mut wanted = self.workload.object.clone();
                    StageMark::Started.write_to(&mut wanted);
                    return self.write(&wanted).await.map(|()| None);
                }
                Status::at(Stage::Deleted, IDLE_RESYNC)
            }
            WorkloadAction::UnannotatePods => {
                self.unannotate_pods(&control).await?;
                Status::at(stage_of(&control), UNANNOTATE_RESYNC)
            }
            WorkloadAction::WaitUntilStopped => Status::at(Stage::Waiting, STOPPING_RESYNC),
            WorkloadAction::WaitForScheduler => self.starting_status(),
            WorkloadAction::KeepRequest => self.keep_requests(&control).await?,
            WorkloadAction::Nothing => Status::at(stage_of(&control), IDLE_RESYNC),
        };
        Ok(Some(status.into()))
    }

    fn booker(&self) -> Booker<'a> {
        Booker::new(self.provision, Some(&self.workload), self.caller)
    }

    fn state<'s>(&'s self, control: &'s Control) -> WorkloadState<'s> {
        let description = &self.provision.description;
        let class = control.class.as_deref().unwrap_or(description.class_name());
        let names_ours = !self.own_request_names(control).is_empty();
        WorkloadState {
            control,
            mark: StageMark::of(&self.workload),
            is_fresh: self.is_fresh,
            changes_templates: self.provision.change() > Change::Nothing,
            needs_its_request: names_ours && !is_upstreams(class),
            has_stale_annotation: names_ours && is_upstreams(class),
            may_have_orphaned_requests: self.may_have_orphaned_requests,
            requests: self.requests.as_deref(),
            are_pods_seen: self.pods.as_ref().map(|pods| pods.are_seen),
            now: self.provision.clients.connection.now(),
        }
    }

    /// The provision's requests that the templates name. The name alone proves little: `train-2024` may be anybody's.
    fn own_request_names(&self, control: &Control) -> Vec<String> {
        let is_ours = |name: &&String| {
            control.has_record || self.booker().description().names_an_attempt(name)
        };
        control.requests.iter().filter(is_ours).cloned().collect()
    }

    async fn book(&mut self) -> Result<Option<StatusUpdate>, ProvisionError> {
        if let (Caller::Reconciler, Some(why)) = (self.caller, mark::gave_up(&self.workload)) {
            return Ok(Some(
                Status::at(Stage::GaveUp(Outcome::Recorded(why.into())), IDLE_RESYNC).into(),
            ));
        }
        let booker = self.booker().for_waiting_workload();
        let mut update = match booker.try_fast_path().await? {
            Some(update) => update,
            // A copy from a cache may be of a workload that has since started.
            None if !self.is_fresh => return self.read_workload().await.map(|()| None),
            None => {
                let snapshot = booker.read().await?;
                if snapshot.is_empty() && !self.check_start().await? {
                    return self.read_workload().await.map(|()| None);
                }
                let update = Box::pin(booker.advance_from(snapshot)).await;
                // A rival may have started the workload meanwhile, and then nobody else would delete the request.
                if update
                    .as_ref()
                    .map_or(true, |update| update.may_have_created_request)
                    && self.has_changed().await?
                {
                    self.may_have_orphaned_requests = true;
                    return Ok(None);
                }
                update?
            }
        };
        match &update.status.stage {
            Stage::Booked(capacity) => {
                Box::pin(self.start_workload(capacity)).await?;
                self.warnings.append(&mut update.status.warnings);
                return Ok(None);
            }
            // The last request is the only record for a workload that does not exist.
            Stage::GaveUp(outcome)
                if self.caller == Caller::Reconciler && self.workload.uid().is_some() =>
            {
                self.release().await?;
                let mut wanted = self.workload.object.clone();
                mark::write_gave_up(&mut wanted, outcome.to_string());
                self.write(&wanted).await?;
            }
            _ => {}
        }
        Ok(Some(update))
    }

    /// Fails if the workload could not be started, or is Kueue's. Says whether it is still as it was read.
    async fn check_start(&self) -> Result<bool, ProvisionError> {
        let description = &self.provision.description;
        self.workload.check_usable(self.provision.change())?;
        let jobs = ChildJobs::read(self.provision, &self.workload, &Capacity::NOT_NEEDED).await?;
        jobs.check_deletable().await?;
        let wanted = self.started_object(&Capacity::NOT_NEEDED)?;
        let admitted = match self
            .client
            .write(&self.workload, &wanted, WriteMode::DryRun)
            .await
        {
            Ok(None) => return Ok(false),
            Ok(Some(admitted)) => admitted,
            Err(error) if super::driver::is_dry_run_unsupported(&error) => wanted,
            Err(error) => return Err(error.into()),
        };
        if description.ignores_queue {
            return Ok(true);
        }
        if let Some(queue) = queue_name(&admitted) {
            return Err(ProvisionError::Queued {
                queue: queue.into(),
            });
        }
        check_no_default_queue(&self.provision.clients, description.namespace()).await?;
        Ok(true)
    }

    /// Creates or resumes the workload, unless somebody else comes first.
    async fn start_workload(&mut self, capacity: &Capacity) -> Result<(), ProvisionError> {
        let jobs = ChildJobs::read(self.provision, &self.workload, capacity).await?;
        if !jobs.are_up_to_date() {
            // The Jobs are made again at once, so the templates have to be ready.
            let mut attached = self.marked_object(StageMark::Waiting, true)?;
            capacity.attach_workload(&mut attached)?;
            let written = self
                .client
                .write(&self.workload, &attached, WriteMode::Real)
                .await?;
            let was_written = written.is_some();
            self.record_write(written).await?;
            if !was_written {
                return Ok(());
            }
            jobs.delete_stale().await?;
        }
        self.write(&self.started_object(capacity)?).await
    }

    fn started_object(&self, capacity: &Capacity) -> Result<Value, ProvisionError> {
        let mut wanted = self.marked_object(StageMark::Starting, false)?;
        capacity.attach_workload(&mut wanted)?;
        Ok(wanted)
    }

    fn marked_object(&self, mark: StageMark, is_suspended: bool) -> Result<Value, ProvisionError> {
        let mut wanted = self.workload.object.clone();
        set_suspended(self.workload.kind()?, &mut wanted, is_suspended);
        mark.write_to(&mut wanted);
        Ok(wanted)
    }

    async fn write(&mut self, wanted: &Value) -> Result<(), ProvisionError> {
        let written = self
            .client
            .write(&self.workload, wanted, WriteMode::Real)
            .await?;
        self.record_write(written).await
    }

    /// `None` is a write that somebody else came before.
    async fn record_write(&mut self, written: Option<Value>) -> Result<(), ProvisionError> {
        let Some(object) = written else {
            if !self.has_changed().await? {
                return Err(
                    Error::Contended(format!("the workload {}", self.workload.name())).into(),
                );
            }
            return Ok(());
        };
        self.set_workload(object);
        self.is_fresh = true;
        Ok(())
    }

    async fn has_changed(&mut self) -> Result<bool, ProvisionError> {
        let before = self.workload.object["metadata"]["resourceVersion"].clone();
        self.read_workload().await?;
        Ok(self.is_gone || self.workload.object["metadata"]["resourceVersion"] != before)
    }

    async fn read_workload(&mut self) -> Result<(), ProvisionError> {
        let uid = self.workload.uid();
        match self.client.read(self.workload.name()).await? {
            Lookup::Found(object) if uid.is_none() || object["metadata"]["uid"].as_str() == uid => {
                self.set_workload(object)
            }
            Lookup::Found(_) | Lookup::NotFound => self.is_gone = uid.is_some(),
            // Each write is still refused if the copy is stale.
            Lookup::Forbidden => {}
        }
        self.is_fresh = true;
        Ok(())
    }

    fn set_workload(&mut self, object: Value) {
        let before = std::mem::replace(&mut self.workload.object, object);
        let after = &self.workload.object;
        // What was read stays true while only the status changes, which it does often as pods start.
        if before["spec"] != after["spec"]
            || before["metadata"]["annotations"] != after["metadata"]["annotations"]
        {
            self.requests = None;
            self.pods = None;
        }
    }

    async fn release(&mut self) -> Result<(), ProvisionError> {
        self.booker().release().await?;
        self.requests = Some(Vec::new());
        self.may_have_orphaned_requests = false;
        Ok(())
    }

    async fn read_pods(&mut self) -> Result<(), ProvisionError> {
        let mut pods = match self.workload.demand() {
            Some(demand) => WorkloadPods::read(&self.provision.clients, &demand).await?,
            None => WorkloadPods::default(),
        };
        self.warnings.extend(pods.warning.take());
        self.pods = Some(pods);
        Ok(())
    }

    async fn unannotate_pods(&mut self, control: &Control) -> Result<(), ProvisionError> {
        self.read_pods().await?;
        if let (Some(pods), Some(demand)) = (&self.pods, self.workload.demand()) {
            pods.unannotate(
                &self.provision.clients,
                &demand,
                &self.own_request_names(control),
            )
            .await?;
        }
        Ok(())
    }

    fn starting_status(&mut self) -> Status {
        let now = self.provision.clients.connection.now();
        let first = self.requests.iter().flatten().next();
        let left =
            first.and_then(|request| request.booking_end()?.duration_since(now).try_into().ok());
        let age =
            provreq_api::conditions::BOOKING_DURATION.saturating_sub(left.unwrap_or_default());
        // The booking and its pods count twice until the hand-over, which can keep other requests waiting.
        let look_again = (age / 4).clamp(Duration::from_millis(250), Duration::from_secs(10));
        Status {
            current: first.map(Attempt::of),
            pods: self.pods.take().and_then(|pods| pods.counts),
            ..Status::at(Stage::Starting, look_again)
        }
    }

    /// Has the workload own the requests that were made before it existed, so that they go when it does.
    async fn keep_requests(&mut self, control: &Control) -> Result<Status, ProvisionError> {
        let clients = &self.provision.clients;
        let requests = self.requests.take().unwrap_or_default();
        for request in requests
            .iter()
            .filter(|request| marks::controller(*request).is_none())
        {
            let mut owners = request.owner_references().to_vec();
            owners.extend(self.workload.reference());
            let metadata =
                json!({ "resourceVersion": request.resource_version(), "ownerReferences": owners });
            let patch = Patch::Merge(json!({ "metadata": metadata }));
            match clients
                .requests
                .patch(&request.name_any(), &Default::default(), &patch)
                .await
            {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(Error::Conflict { .. }) => {
                    return Err(Error::Contended(request.name_any()).into());
                }
                Err(error) if error.is_transient() => return Err(error.into()),
                Err(error) => {
                    let message =
                        format!("the request will stay when the workload is deleted: {error}");
                    self.warnings.push(not_checked(
                        "owner",
                        message,
                        "allow `patch` on provisioningrequests",
                    ));
                }
            }
        }
        let revocation = requests
            .iter()
            .filter_map(ProvisioningRequest::revocation_time)
            .min();
        let look_again = match revocation
            .map(|at| Duration::try_from(at.duration_since(clients.connection.now())))
        {
            None => IDLE_RESYNC,
            Some(Ok(left)) if !left.is_zero() => left.min(IDLE_RESYNC),
            // It is for the autoscaler to say more.
            Some(_) => RESYNC,
        };
        Ok(Status {
            current: requests.first().map(Attempt::of),
            ..Status::at(stage_of(control), look_again)
        })
    }
}

/// The stage of a workload that is not waiting for us.
fn stage_of(control: &Control) -> Stage {
    match (&control.life, &control.manager) {
        (Life::Finished, _) => Stage::Finished,
        (Life::Failed(why), _) => Stage::Failed(why.clone()),
        _ if control.is_being_deleted => Stage::Deleted,
        (_, Some(manager)) => Stage::ManagedBy(manager.clone()),
        (Life::Suspended, None) => Stage::Suspended,
        (Life::Active, None) => Stage::Started,
    }
}
