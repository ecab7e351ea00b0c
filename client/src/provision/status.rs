//! Where a provision stands.

use std::{fmt, time::Duration};

use kube::ResourceExt;
use provreq_api::{
    conditions::{self, Phase},
    v1::ProvisioningRequest,
};
use provreq_schema::internal::text::Plain;
use provreq_workload::{
    internal::{Demand, Diagnosis, obstacle},
    lint::Finding,
};

use super::{capacity::Capacity, checkpoint::Checkpoint, outcome::Outcome};

/// How soon to look again at a request when nothing is due. A watch on it tells sooner.
pub(super) const RESYNC: Duration = Duration::from_mins(1);
/// How soon to check again when only a change to the workload can change the answer.
pub(super) const IDLE_RESYNC: Duration = Duration::from_hours(12);

/// How soon to check again on pods, or a workload, that are terminating.
pub(super) const STOPPING_RESYNC: Duration = Duration::from_secs(5);

/// Where a provision stands. It displays as one line, which holds no times.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// How far it has come.
    pub stage: Stage,
    /// The request that it waits for or, once all are booked, the first. `None` if there is none.
    pub current: Option<Attempt>,
    /// The workload's pods, if this call has counted them.
    pub pods: Option<PodCounts>,
    /// When to call again, unless the workload or its request changes sooner.
    pub look_again: Duration,
    /// What will go wrong with the request, and what could not be checked.
    pub warnings: Vec<Finding>,
    /// In a wait, the failure that is being retried.
    pub trouble: Option<String>,
}

/// How far a provision has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stage {
    /// There is no room yet, and no pod.
    Waiting,
    /// The room is booked for a caller that makes its own pods.
    Booked(Capacity),
    /// The workload has been created or resumed. The booking holds its room until the scheduler has seen its pods.
    Starting,
    /// The workload has been handed over to the scheduler and the autoscaler.
    Started,
    /// All of its pods are ready. Only a wait for that finds it out.
    Running,
    /// Its user has suspended it since it started.
    Suspended,
    /// It has done its work.
    Finished,
    /// It has failed, with its controller's reason and message.
    Failed(String),
    /// It is gone, or is being deleted.
    Deleted,
    /// The controller with this name starts it, so nothing is asked for.
    ManagedBy(String),
    /// There will be no capacity.
    GaveUp(Outcome),
}

/// One request of a provision. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The request's name.
    pub request: String,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// The name of the [alternative](super::Alternative) that the request is for.
    pub alternative: Option<String>,
    /// The request's phase.
    pub phase: Phase,
    /// The reason for the phase or, while the request waits, for what holds it up.
    pub reason: String,
    /// The message that goes with the reason.
    pub message: String,
}

/// A workload's pods, but for those that have ended or are being deleted. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodCounts {
    /// How many have to run now.
    pub wanted: usize,
    /// How many exist.
    pub created: usize,
    /// How many have a node.
    pub scheduled: usize,
    /// How many are ready.
    pub ready: usize,
    /// What holds up those that are furthest behind.
    pub obstacle: Option<Finding>,
    /// What is wrong with a container of one pod that is not ready, such as `ImagePullBackOff`.
    pub container_trouble: Option<String>,
}

impl Status {
    pub(super) fn at(stage: Stage, look_again: Duration) -> Self {
        Self {
            stage,
            current: None,
            pods: None,
            look_again,
            warnings: Vec::new(),
            trouble: None,
        }
    }
}

impl Attempt {
    pub(super) fn of(request: &ProvisioningRequest) -> Self {
        let detail = request.phase();
        let (reason, message) = match conditions::obstacle(request.conditions()) {
            Some(obstacle) => (obstacle.reason.as_str(), obstacle.message.as_str()),
            None => (detail.reason, detail.message),
        };
        let checkpoint = Checkpoint::of(request);
        Self {
            request: request.name_any(),
            attempt: checkpoint.attempt_of(request),
            alternative: checkpoint.alternative,
            phase: detail.phase,
            reason: reason.into(),
            message: message.into(),
        }
    }
}

impl PodCounts {
    pub(super) fn of(diagnosis: &Diagnosis, demand: &Demand, were_pods_listed: bool) -> Self {
        Self {
            wanted: diagnosis.created.saturating_add(diagnosis.missing),
            created: diagnosis.created,
            scheduled: diagnosis.scheduled,
            ready: diagnosis.ready,
            obstacle: obstacle(diagnosis, demand, were_pods_listed),
            container_trouble: diagnosis.trouble.clone(),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.stage, &self.current) {
            (Stage::Waiting | Stage::Booked(_), Some(current)) => write!(f, "{current}")?,
            (Stage::Waiting, None) => f.write_str("waiting for the workload's old pods to go")?,
            (Stage::Booked(_), None) => f.write_str("no pod needs capacity")?,
            (Stage::Starting, _) => f.write_str("the workload is starting")?,
            (Stage::Started, _) => f.write_str("the workload has started")?,
            (Stage::Running, _) => f.write_str("the workload is running")?,
            (Stage::Suspended, _) => f.write_str("the workload was suspended after it started")?,
            (Stage::Finished, _) => f.write_str("the workload has finished")?,
            (Stage::Failed(why), _) if why.is_empty() => f.write_str("the workload has failed")?,
            (Stage::Failed(why), _) => write!(f, "the workload has failed ({})", Plain(why))?,
            (Stage::Deleted, _) => f.write_str("the workload was deleted")?,
            (Stage::ManagedBy(name), _) => write!(f, "the workload is managed by {}", Plain(name))?,
            (Stage::GaveUp(outcome), _) => write!(f, "{outcome}")?,
        }
        match (&self.stage, &self.pods) {
            (Stage::Finished | Stage::Failed(_), _) | (_, None) => Ok(()),
            (_, Some(pods)) => write!(f, ": {pods}"),
        }
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.request)?;
        if let Some(name) = &self.alternative {
            write!(f, " ({})", Plain(name))?;
        }
        write!(f, ": {}", self.phase)?;
        for text in [&self.reason, &self.message] {
            if !text.is_empty() && *text != self.phase.to_string() {
                write!(f, ": {}", Plain(text))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for PodCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            wanted,
            created,
            scheduled,
            ready,
            ..
        } = self;
        write!(
            f,
            "{ready} of {wanted} pods are ready ({created} created, {scheduled} scheduled)"
        )?;
        let Some(obstacle) = &self.obstacle else {
            return Ok(());
        };
        write!(f, ": {}", Plain(obstacle.with_details()))
    }
}
