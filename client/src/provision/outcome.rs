//! How a provision ends without capacity.

use std::fmt;

use provreq_api::explain::Explanation;
use provreq_schema::text::Plain;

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
    ///
    /// For a workload that has started this is normal after a release, and after a week, when the autoscaler
    /// deletes the request.
    #[non_exhaustive]
    Deleted {
        /// The provision's namespace and name.
        name: String,
        /// Whether the workload had started, and so may have no more need of a request.
        has_started: bool,
    },
    /// Somebody deleted the request and made another of the same name.
    #[non_exhaustive]
    Replaced {
        /// The provision's namespace and name.
        name: String,
    },
    /// An earlier call gave up, and this is the text that was passed to [`gave_up`](super::Provision::gave_up).
    Recorded(String),
    /// The patience of a [search's](super::Search) last alternative has run out. It has no request left.
    #[non_exhaustive]
    OutOfAlternatives {
        /// The search's namespace and name.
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
                    ended.request,
                    ended.phase,
                    Plain(&ended.reason),
                    Plain(&ended.message)
                )
            }
            Self::Recorded(text) => write!(f, "{}", Plain(text)),
            Self::Deleted {
                name,
                has_started: true,
            } => write!(
                f,
                "there is no request for {name}, which is normal once a workload has run for seven days: \
                 the autoscaler then deletes it"
            ),
            Self::Deleted {
                name,
                has_started: false,
            } => {
                write!(
                    f,
                    "there is no request for {name}: it was deleted, or never made"
                )
            }
            Self::OutOfAlternatives { name } => {
                write!(f, "no alternative for {name} was booked in its time")
            }
            Self::Replaced { name } => {
                write!(
                    f,
                    "the request for {name} was replaced by another of the same name"
                )
            }
        }
    }
}

impl std::error::Error for Outcome {}
