//! How far a workload's pods have come.

use std::{collections::BTreeMap, fmt};

use provreq_api::diagnose::{Diagnosis, Names, Obstacle, State};
use provreq_schema::text::Plain;

/// The state of a workload's pods. It displays as one line.
///
/// Pods that have failed or are being deleted are not counted. Nor are those that have succeeded, which
/// only lower how many are wanted. Where the workload's status is not known, they count as ready instead, once a
/// pod has got its node since the current request was made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodReport {
    /// How many have to run now. It is at least as many as exist.
    pub wanted: usize,
    /// How many exist.
    pub created: usize,
    /// How many have a node.
    pub scheduled: usize,
    /// How many are ready.
    pub ready: usize,
    /// What holds up those that are furthest behind. `None` once they all run, or the workload has finished.
    pub obstacle: Option<Obstacle>,
    /// Whether the workload has done its work.
    pub has_finished: bool,
    /// What is wrong with a container of one pod that is not ready, such as `ImagePullBackOff`.
    pub container_trouble: Option<String>,
    /// The Pending pods for which no node will come. Their booking is over, too small or taken, and their
    /// annotation keeps them from triggering a scale-up.
    pub stranded: Vec<String>,
    /// The pods whose annotation this call has [removed](super::Pods::rescue_stranded).
    pub rescued: Vec<String>,
    /// The pods whose rescue failed, each with the error. After a timeout or a lost connection, the annotation
    /// may be gone all the same.
    pub not_rescued: BTreeMap<String, String>,
}

impl PodReport {
    pub(super) fn of(diagnosis: &Diagnosis) -> Self {
        Self {
            wanted: diagnosis.created.saturating_add(diagnosis.missing),
            created: diagnosis.created,
            scheduled: diagnosis.scheduled,
            ready: diagnosis.ready,
            obstacle: match &diagnosis.state {
                State::Running | State::Finished => None,
                State::Stopped(obstacle) => Some(obstacle.clone()),
            },
            has_finished: diagnosis.state == State::Finished,
            container_trouble: diagnosis.trouble.clone(),
            stranded: diagnosis
                .stranded
                .iter()
                .map(|pod| pod.name.clone())
                .collect(),
            rescued: Vec::new(),
            not_rescued: BTreeMap::new(),
        }
    }

    /// Whether enough pods exist and all of them are ready, or the workload has finished.
    pub fn is_running(&self) -> bool {
        self.obstacle.is_none()
    }

    /// The line, without what this call did.
    pub(in crate::provision) fn state(&self) -> String {
        let Self {
            wanted,
            created,
            scheduled,
            ready,
            ..
        } = self;
        let counts = format!(
            "{ready} of {wanted} pods are ready ({created} created, {scheduled} scheduled)"
        );
        match (&self.obstacle, &self.container_trouble) {
            _ if self.has_finished => "the workload has finished".into(),
            (None, _) => counts,
            (Some(failure @ Obstacle::WorkloadFailed { .. }), _) => failure.to_string(),
            (Some(Obstacle::NotReady), Some(trouble)) => format!("{counts}: {}", Plain(trouble)),
            (Some(obstacle), _) => format!("{counts}: {obstacle}"),
        }
    }
}

impl fmt::Display for PodReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.state())?;
        if !self.rescued.is_empty() {
            write!(
                f,
                "; removed the request's annotation from {}",
                Names(&self.rescued)
            )?;
        } else if !self.stranded.is_empty() {
            write!(
                f,
                "; no node will be added for {} while annotated with the request",
                Names(&self.stranded)
            )?;
        }
        if let Some((_, error)) = self.not_rescued.first_key_value() {
            let names: Vec<_> = self.not_rescued.keys().cloned().collect();
            write!(f, "; could not rescue {} ({})", Names(&names), Plain(error))?;
        }
        Ok(())
    }
}
