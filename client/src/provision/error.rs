//! How asking for capacity can end without it.

use provreq_workload::{PlanError, WorkloadError, explain::Report};

use super::{outcome::Outcome, status::Status};
use crate::Error;

/// Why there is no capacity.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProvisionError {
    /// The last attempt ended without usable capacity.
    #[error(transparent)]
    Ended(#[from] Outcome),
    /// The deadline passed before there was room.
    #[error("timed out waiting for capacity{}", explanation.as_ref().map(|e| format!(": {e}")).unwrap_or_default())]
    #[non_exhaustive]
    TimedOut {
        /// The request's state. `None` if it could not be submitted in time.
        explanation: Option<Box<Report>>,
        /// The failure that was being retried, if any.
        source: Option<Box<Error>>,
    },
    /// The deadline passed after the workload had started. The status says what is in the way of its pods.
    #[error("timed out waiting for the pods: {0}")]
    PodsNotRunning(Box<Status>),
    /// The workload has failed, or was deleted.
    #[error("{0}")]
    WorkloadFailed(Box<Status>),
    /// A ResourceQuota cannot hold all of the pods. No request was made.
    #[error("the ResourceQuota {quota} has {left} of {resource} left, and the pods need {needed}")]
    #[non_exhaustive]
    OverQuota {
        /// Its namespace and name.
        quota: String,
        /// The limit that is too low, such as `requests.cpu`.
        resource: String,
        /// How much of it is not in use.
        left: String,
        /// How much the pods need.
        needed: String,
    },
    /// In a [dry run](super::DryRun), the server did not take a pod. No request was made.
    #[error("the dry run of a pod for {template} failed: {refusal}")]
    #[non_exhaustive]
    DryRunFailed {
        /// The namespace and name of the template that was to be made.
        template: String,
        /// The server's answer.
        refusal: Box<Error>,
    },
    /// The object that was given as the workload cannot be read.
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    /// The workload is in this namespace, which is not the provision's.
    #[error(
        "the workload is in the namespace {0:?}, and its pods can use only a request in the same one"
    )]
    WorkloadElsewhere(String),
    /// The workload is Kueue's, which asks for its capacity once it has quota. Nothing was created.
    #[error(
        "the workload is in Kueue's queue {queue:?}, so a request of its own would buy nodes twice or outside its quota; leave it to Kueue, or call even_if_queued"
    )]
    #[non_exhaustive]
    Queued {
        /// The LocalQueue that it names.
        queue: String,
    },
    /// No request can be made from the pod sets and config.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// There is no workload to start.
    #[error("there is no workload to start: give one, or call `wait` and make the pods yourself")]
    NoWorkload,
    /// The workload has no name, so it could not be found again.
    #[error("the workload has no metadata.name, so a second call would create it twice")]
    UnnamedWorkload,
    /// One of the alternatives cannot be used.
    #[error("the alternative {name:?} {problem}")]
    #[non_exhaustive]
    BadAlternative {
        /// Its name.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// No pod set was given.
    #[error("there is nothing to provision: add a pod set")]
    NoPodSets,
    /// The pod set with this name has a count below 0.
    #[error("pod set {0:?} has a negative count")]
    NegativeCount(String),
    /// The owner cannot own anything in the namespace.
    #[error("the owner {0}")]
    BadOwner(&'static str),
    /// An object with the planned name exists, and is not the planned one. It was left untouched.
    #[error("{kind} {name} already exists and {difference}; {advice}")]
    #[non_exhaustive]
    Occupied {
        /// The object's kind.
        kind: &'static str,
        /// Its namespace and name.
        name: String,
        /// Why it is in the way, for programs.
        reason: OccupiedReason,
        /// How it differs, for people.
        difference: &'static str,
        /// What to do about it.
        advice: String,
    },
    /// A ResourceQuota has no room for the next attempt's request beside the one that has ended.
    #[error(
        "cannot create {name}: a retry needs quota for two requests for a moment, so raise the quota by one"
    )]
    #[non_exhaustive]
    NoQuotaToRetry {
        /// The namespace and name of the request that was refused.
        name: String,
        /// The refusal.
        source: Box<Error>,
    },
    /// A call failed. If the error [is transient](Error::is_transient), the same call picks up from there.
    #[error(transparent)]
    Client(#[from] Error),
}

impl ProvisionError {
    /// Whether it is found before any call is made.
    pub(super) fn is_about_the_description(&self) -> bool {
        matches!(
            self,
            Self::Workload(_)
                | Self::WorkloadElsewhere(_)
                | Self::Queued { .. }
                | Self::Plan(_)
                | Self::NoWorkload
                | Self::UnnamedWorkload
                | Self::BadAlternative { .. }
                | Self::NoPodSets
                | Self::NegativeCount(_)
                | Self::BadOwner(_)
        )
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Client(error) => error.is_transient(),
            other => matches!(other, Self::TimedOut { .. } | Self::PodsNotRunning(_)),
        }
    }
}

/// Why an object stands in a provision's way. See [`ProvisionError::Occupied`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OccupiedReason {
    /// It is this provision's own, and was made for other pod sets, another class or other parameters.
    /// It would have been replaced, but pods run on its nodes, or another process has just made it.
    Outdated,
    /// It is this provision's own, and somebody has since edited it, or it cannot be decoded. A release
    /// clears it, but whatever changed it may do so again.
    Altered,
    /// It is being deleted. Try again later.
    BeingDeleted,
    /// Somebody else controls it, such as an earlier Job of the same name that is yet to be collected.
    OtherOwner,
    /// Another provision has it, because the two give an object the same name. One has to be renamed.
    OtherProvision,
    /// No provision made it, and it differs from the planned one.
    Foreign,
}
