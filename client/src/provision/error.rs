//! How asking for capacity can end without it.

use std::fmt;

use provreq_api::{explain::Explanation, kueue::PlanError, validation::Faults};

use crate::Error;

/// Why there is no capacity.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProvisionError {
    /// The last attempt ended without usable capacity.
    #[error(transparent)]
    Ended(#[from] Outcome),
    /// The deadline passed. The request stays in the cluster.
    #[error("timed out waiting for capacity{}", explanation.as_ref().map(|e| format!(": {e}")).unwrap_or_default())]
    #[non_exhaustive]
    TimedOut {
        /// The request's state. `None` if it could not be submitted in time.
        explanation: Option<Box<Explanation>>,
        /// The failure that was being retried, if any.
        source: Option<Box<Error>>,
    },
    /// No request can be made from the pod sets and config.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// No pod set was given.
    #[error("there is nothing to provision: add a pod set")]
    NoPodSets,
    /// The pod set with this name has a count below 0.
    #[error("pod set {0:?} has a negative count")]
    NegativeCount(String),
    /// Neither a class nor a config was given.
    #[error("there is no provisioning class: give a class or a config")]
    NoClass,
    /// The owner cannot own anything in the namespace.
    #[error("the owner {0}")]
    BadOwner(&'static str),
    /// The server would refuse the request. Nothing was sent.
    #[error("the request would be invalid: {0}")]
    Invalid(Faults),
    /// An object with the planned name exists, and is not the planned one. It was left untouched.
    ///
    /// A request cannot be edited, so this is also what follows when the pod sets or the config change.
    #[error(
        "{kind} {name} already exists and {difference}; release the provision or delete it to start over, or use another name"
    )]
    #[non_exhaustive]
    Occupied {
        /// The object's kind.
        kind: &'static str,
        /// Its namespace and name.
        name: String,
        /// How it differs.
        difference: &'static str,
    },
    /// A call failed. If the error [is transient](Error::is_transient), the same call picks up from there.
    #[error(transparent)]
    Client(#[from] Error),
}

impl ProvisionError {
    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Client(error) => error.is_transient(),
            other => matches!(other, Self::TimedOut { .. }),
        }
    }
}

/// How an attempt ended, when no other follows it.
///
/// It displays as one line that does not change with time, and so suits a status or an annotation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The autoscaler gave up.
    Failed(Box<Explanation>),
    /// The booking ran out before the workload started.
    BookingExpired(Box<Explanation>),
    /// GKE took the nodes back.
    Revoked(Box<Explanation>),
    /// Somebody deleted the request, or a workload that has started never had one.
    #[non_exhaustive]
    Deleted {
        /// The provision's namespace and name.
        name: String,
    },
    /// Somebody deleted the request and made another of the same name.
    #[non_exhaustive]
    Replaced {
        /// The provision's namespace and name.
        name: String,
    },
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(ended) | Self::BookingExpired(ended) | Self::Revoked(ended) => {
                let separator = if ended.message.is_empty() { "" } else { ": " };
                write!(
                    f,
                    "{} ended as {} ({}{separator}{})",
                    ended.request, ended.phase, ended.reason, ended.message
                )
            }
            Self::Deleted { name } => {
                write!(f, "there is no request for {name}: it was deleted, or never made")
            }
            Self::Replaced { name } => {
                write!(f, "the request for {name} was replaced by another of the same name")
            }
        }
    }
}

impl std::error::Error for Outcome {}
