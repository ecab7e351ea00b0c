//! How a provision ends without capacity.

use std::fmt;

use provreq_schema::internal::text::Plain;
use provreq_workload::explain::Report;

/// How an attempt ended, when no other follows it.
///
/// It displays as one line that does not change with time, and so suits a status or an annotation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The autoscaler gave up.
    Failed(Box<Report>),
    /// The booking ran out before the workload started.
    BookingExpired(Box<Report>),
    /// GKE took the nodes back.
    Revoked(Box<Report>),
    /// Somebody deleted the request during a wait.
    #[non_exhaustive]
    Deleted {
        /// The provision's namespace and name.
        name: String,
    },
    /// An earlier call gave up, and wrote this in the workload's annotation `provreq/gave-up`. Remove that to try again.
    Recorded(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(ended) | Self::BookingExpired(ended) | Self::Revoked(ended) => {
                let separator = if ended.message.is_empty() { "" } else { ": " };
                write!(
                    f,
                    "{}/{} ended as {} ({}{separator}{})",
                    ended.namespace.as_deref().unwrap_or_default(),
                    ended.name,
                    ended.phase,
                    Plain(&ended.reason),
                    Plain(&ended.message)
                )
            }
            Self::Recorded(text) => write!(f, "{}", Plain(text)),
            Self::Deleted { name } => write!(f, "the request for {name} was deleted"),
        }
    }
}

impl std::error::Error for Outcome {}
