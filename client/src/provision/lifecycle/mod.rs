//! Taking a workload from waiting to started. `decide` chooses each action, and this file executes it.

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
use provreq_api::{internal::is_autoscaler_class, v1::ProvisioningRequest};
use provreq_workload::{
    Kind, WorkloadError,
    internal::{Change, Life, Problem, RunState, State, not_checked, queue_name, set_suspended},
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

/// Far more actions than a workload takes from waiting to started, even with a conflict at every write.
const MAX_ACTIONS: usize = 40;
/// How soon to check again for new pods that get the annotation. Each stays Pending until then.
const UNANNOTATE_RESYNC: Duration = Duration::from_secs(30);

/// One call's work on a workload.
pub(super) struct Lifecycle<'a> {
    provision: &'a Provision,
    caller: Caller,
    client: WorkloadClient,
    workload: WorkloadObject,
    /// Whether `workload` was read from the server during this call, or the caller has no permission to read it.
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

    /// Executes actions until the workload has to wait for something, or needs nothing more.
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

    /// Executes one action. Returns `None` if the next one should follow at once.
    async fn run_next_action(&mut self) -> Result<Option<StatusUpdate>, ProvisionError> {
        if self.is_gone {
            return Ok(Some(Status::at(Stage::Deleted, IDLE_RESYNC).into()));
        }
        let control = self.workload.control()?;
        // A manifest is created only once its capacity is booked.
        if self.workload.uid().is_none() {
            return Box::pin(self.book()).await;
        }
        match self.state(&control).next_action() {
            WorkloadAction::Book => return Box::pin(self.book()).await,
            WorkloadAction::ReadWorkload => self.read_workload().await?,
            WorkloadAction::ReadRequests => {
                self.requests = Some(self.booker().read_requests().await?)
            }
            WorkloadAction::ReadPods => self.read_pods().await?,
            WorkloadAction::ClearStartTime => {
                let written = self.client.clear_start_time(&self.workload).await?;
                self.record_write(written).await?;
            }
            WorkloadAction::Detach => {
                let mut wanted = self.workload.object.clone();
                provreq_workload::detach(&mut wanted)?;
                // Templates that were annotated one by one have no record of the attachment for `detach` to use.
                provreq_workload::internal::remove_annotations(&mut wanted);
                self.write(&wanted).await?;
            }
            WorkloadAction::Suspend => {
                tracing::info!(
                    workload = self.workload.name(),
                    "the nodes were revoked, so it is suspended"
                );
                self.write(&self.suspended_object()?).await?;
            }
            WorkloadAction::Release => self.release().await?,
            WorkloadAction::HandOver => {
                self.release().await?;
                if control.is_being_deleted {
                    return Ok(Some(Status::at(Stage::Deleted, IDLE_RESYNC).into()));
                }
                let mut wanted = self.workload.object.clone();
                StageMark::Started.write_to(&mut wanted);
                self.write(&wanted).await?;
            }

            // After each of these there is nothing more to do for now.
            WorkloadAction::UnannotatePods => {
                self.unannotate_pods(&control).await?;
                return Ok(Some(
                    Status::at(stage_of(&control), UNANNOTATE_RESYNC).into(),
                ));
            }
            WorkloadAction::WaitUntilStopped => {
                return Ok(Some(Status::at(Stage::Waiting, STOPPING_RESYNC).into()));
            }
            WorkloadAction::WaitForScheduler => return Ok(Some(self.starting_status().into())),
            WorkloadAction::KeepRequest => {
                return Ok(Some(self.keep_requests(&control).await?.into()));
            }
            WorkloadAction::Nothing => {
                return Ok(Some(Status::at(stage_of(&control), IDLE_RESYNC).into()));
            }
        }
        Ok(None)
    }

    fn booker(&self) -> Booker<'a> {
        Booker::new(self.provision, Some(&self.workload), self.caller)
    }

    fn state<'s>(&'s self, control: &'s RunState) -> WorkloadState<'s> {
        let description = &self.provision.description;
        let class = control.class.as_deref().unwrap_or(description.class_name());
        let names_our_request = !self.own_request_names(control).is_empty();
        WorkloadState {
            control,
            mark: StageMark::of(&self.workload),
            is_fresh: self.is_fresh,
            changes_templates: self.provision.change() > Change::Nothing,
            nodes_belong_to_request: names_our_request && !is_autoscaler_class(class),
            has_legacy_consume_annotation: names_our_request && is_autoscaler_class(class),
            may_have_orphaned_requests: self.may_have_orphaned_requests,
            requests: self.requests.as_deref(),
            are_pods_seen: self.pods.as_ref().map(|pods| pods.are_seen),
            now: self.provision.clients.connection.now(),
        }
    }

    /// The provision's requests that the templates name. The name alone proves little: `train-2024` may be anybody's.
    fn own_request_names(&self, control: &RunState) -> Vec<String> {
        let is_ours = |name: &&String| {
            control.has_attached_annotation || self.booker().description().names_an_attempt(name)
        };
        control.requests.iter().filter(is_ours).cloned().collect()
    }

    /// Books capacity for a workload that is waiting, and starts it once that has succeeded.
    /// Returns `None` if the next action should follow at once.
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
            None if !self.is_fresh => {
                self.read_workload().await?;
                return Ok(None);
            }
            None => {
                let snapshot = booker.read().await?;
                if snapshot.is_empty() && !self.can_start_as_read().await? {
                    self.read_workload().await?;
                    return Ok(None);
                }
                let update = Box::pin(booker.advance_from(snapshot)).await;
                let may_have_created_request = match &update {
                    Ok(update) => update.may_have_created_request,
                    Err(_) => true,
                };
                // Another process may have started the workload meanwhile, and then nobody else would delete the request.
                if may_have_created_request && self.has_changed().await? {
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
            // The outcome is recorded on the workload. If that does not exist, the last request stays as the
            // only record.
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

    /// Checks by a dry run that the workload can be started, and is not Kueue's. Returns false if it has changed
    /// since it was read.
    async fn can_start_as_read(&self) -> Result<bool, ProvisionError> {
        let description = &self.provision.description;
        self.workload.check_usable(self.provision.change())?;
        // Nothing is booked yet, so the dry run attaches no capacity.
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
            // The workload's controller recreates the Jobs at once, so its templates have to be attached first.
            let mut attached = self.suspended_object()?;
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

    /// The workload as it is written to start it: resumed, marked as starting, and attached to the capacity.
    fn started_object(&self, capacity: &Capacity) -> Result<Value, ProvisionError> {
        let mut wanted = self.workload.object.clone();
        set_suspended(self.workload.kind()?, &mut wanted, false);
        StageMark::Starting.write_to(&mut wanted);
        capacity.attach_workload(&mut wanted)?;
        Ok(wanted)
    }

    /// The workload, suspended and marked as waiting.
    fn suspended_object(&self) -> Result<Value, ProvisionError> {
        let mut wanted = self.workload.object.clone();
        set_suspended(self.workload.kind()?, &mut wanted, true);
        StageMark::Waiting.write_to(&mut wanted);
        Ok(wanted)
    }

    async fn write(&mut self, wanted: &Value) -> Result<(), ProvisionError> {
        let written = self
            .client
            .write(&self.workload, wanted, WriteMode::Real)
            .await?;
        self.record_write(written).await
    }

    /// Keeps the object that a write returned. `None` means that the write had a conflict, and the workload is
    /// read again.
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

    /// Reads the workload again, and says whether it has changed or is gone.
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

    async fn unannotate_pods(&mut self, control: &RunState) -> Result<(), ProvisionError> {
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
        let end = first.and_then(ProvisioningRequest::booking_end);
        let left = match end {
            Some(end) => Duration::try_from(end.duration_since(now)).unwrap_or_default(),
            None => Duration::ZERO,
        };
        let age = provreq_api::conditions::BOOKING_DURATION.saturating_sub(left);
        // The booking and its pods count twice until the hand-over, which can keep other requests waiting.
        let look_again = (age / 4).clamp(Duration::from_millis(250), Duration::from_secs(10));
        Status {
            current: first.map(Attempt::of),
            pods: self.pods.take().and_then(|pods| pods.counts),
            ..Status::at(Stage::Starting, look_again)
        }
    }

    /// Makes the workload the owner of the requests that were created before it, so that they are deleted with
    /// it.
    async fn keep_requests(&mut self, control: &RunState) -> Result<Status, ProvisionError> {
        let clients = &self.provision.clients;
        let requests = self.requests.take().unwrap_or_default();
        for request in &requests {
            if marks::controller(request).is_some() {
                continue;
            }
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
        let look_again = match revocation {
            None => IDLE_RESYNC,
            Some(at) => match Duration::try_from(at.duration_since(clients.connection.now())) {
                Ok(left) if !left.is_zero() => left.min(IDLE_RESYNC),
                // The time has passed, and the autoscaler has yet to report the revocation.
                _ => RESYNC,
            },
        };
        Ok(Status {
            current: requests.first().map(Attempt::of),
            ..Status::at(stage_of(control), look_again)
        })
    }
}

/// The stage of a workload that is not waiting for us.
fn stage_of(control: &RunState) -> Stage {
    match (&control.life, &control.manager) {
        (Life::Finished, _) => Stage::Finished,
        (Life::Failed(why), _) => Stage::Failed(why.clone()),
        _ if control.is_being_deleted => Stage::Deleted,
        (_, Some(manager)) => Stage::ManagedBy(manager.clone()),
        (Life::Suspended, None) => Stage::Suspended,
        (Life::Active, None) => Stage::Started,
    }
}
