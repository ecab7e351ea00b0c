//! How far a workload's pods have come.

use std::fmt;

/// How many names a line of text lists.
const NAMED: usize = 3;

/// The state of a workload's pods. It displays as one line.
///
/// Pods that have failed or are being deleted are not counted. One that has succeeded counts as ready.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodReport {
    /// How many have to run.
    pub wanted: usize,
    /// How many exist.
    pub created: usize,
    /// How many have a node.
    pub scheduled: usize,
    /// How many are ready.
    pub ready: usize,
    /// What holds up those that are furthest behind. `None` once they all run.
    pub obstacle: Option<Obstacle>,
    /// The Pending pods for which no node will come. Their booking is over, too small or taken, and their
    /// annotation keeps them from triggering a scale-up.
    pub stranded: Vec<String>,
    /// The pods whose annotation this call has [removed](super::Pods::rescue_stranded).
    pub rescued: Vec<String>,
}

/// Why pods do not run yet. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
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
}

impl PodReport {
    /// Whether enough pods exist, and all of them are ready.
    pub fn is_running(&self) -> bool {
        self.obstacle.is_none()
    }
}

impl fmt::Display for PodReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wanted, created, scheduled, ready, .. } = self;
        write!(f, "{ready} of {wanted} pods are ready ({created} created, {scheduled} scheduled)")?;
        if let Some(obstacle) = &self.obstacle {
            write!(f, ": {obstacle}")?;
        }
        if !self.rescued.is_empty() {
            write!(f, "; removed the request's annotation from {}", Names(&self.rescued))?;
        } else if !self.stranded.is_empty() {
            write!(
                f,
                "; no node will be added for {} while annotated with the request",
                Names(&self.stranded)
            )?;
        }
        Ok(())
    }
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
        }
    }
}

struct Names<'a>(&'a [String]);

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
