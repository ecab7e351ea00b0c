//! What can be in the way of a workload's pods.

use std::fmt;

use provreq_schema::internal::text::Plain;
use strum::IntoStaticStr;

/// How many names a line of text lists.
const NAMED: usize = 3;

/// Why pods do not run yet. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr)]
#[non_exhaustive]
pub enum Obstacle {
    /// Too few pods exist. The workload is suspended, a quota refuses them, or the selector misses them.
    NotCreated,
    /// The booked nodes have not all come. This is normal while they boot, and if they never do, the
    /// request only expires. Telling it takes the right to list nodes.
    #[non_exhaustive]
    NodesMissing {
        /// The new nodes that have joined the cluster and are not Ready.
        unready: Vec<String>,
    },
    /// The scheduler has given the room to other pods. Telling it takes the right to list nodes, and pods
    /// in all namespaces.
    #[non_exhaustive]
    NodesTaken {
        /// A node that would otherwise have room.
        node: String,
        /// The pods that took it, as `namespace/name`.
        by: Vec<String>,
    },
    /// The booking is over, or its request is gone.
    BookingEnded,
    /// The workload has more pods than its request is for.
    #[non_exhaustive]
    MorePodsThanBooked {
        /// How many the request is for.
        booked: usize,
    },
    /// A pod has no node, and nothing that could be read shows another cause.
    #[non_exhaustive]
    NotScheduled {
        /// The scheduler's words. Empty if it has said nothing yet.
        message: String,
    },
    /// Every pod has a node, and some are not ready.
    NotReady,
    /// The workload has failed, so its pods will never run.
    #[non_exhaustive]
    WorkloadFailed {
        /// Its controller's reason and message. Empty if it gave none.
        reason: String,
    },
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotCreated => f.write_str("the others have not been created; see the workload's Events"),
            Self::NodesMissing { unready } if unready.is_empty() => f.write_str(
                "the booked nodes have not all come, or the pods need more than their template says",
            ),
            Self::NodesMissing { unready } => {
                write!(f, "the booked nodes have not become Ready: {}", Names(unready))
            }
            Self::NodesTaken { node, by } => write!(f, "other pods took the room on {node}: {}", Names(by)),
            Self::BookingEnded => f.write_str("the booking has ended"),
            Self::MorePodsThanBooked { booked } => write!(f, "there are more pods than the {booked} booked"),
            Self::NotScheduled { message } if message.is_empty() => {
                f.write_str("the scheduler has yet to look")
            }
            Self::NotScheduled { message } => write!(f, "the scheduler says {message:?}"),
            Self::NotReady => f.write_str("the others are starting, or fail to; see their Events"),
            Self::WorkloadFailed { reason } if reason.is_empty() => f.write_str("the workload has failed"),
            Self::WorkloadFailed { reason } => write!(f, "the workload has failed ({})", Plain(reason)),
        }
    }
}

/// Displays the first few names, and how many more there are.
pub struct Names<'a>(pub &'a [String]);

impl fmt::Display for Names<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (named, others) = self.0.split_at(self.0.len().min(NAMED));
        f.write_str(&named.join(", "))?;
        if !others.is_empty() {
            write!(f, " and {} more", others.len())?;
        }
        Ok(())
    }
}
