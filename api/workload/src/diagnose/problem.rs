//! The problems that keep a workload's pods from running.

/// Why pods do not run yet.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Problem {
    /// Too few pods exist.
    NotCreated,
    /// The booked nodes have not all come. This is normal while they boot. If they never do, the request only expires.
    NodesMissing {
        /// The new nodes that have joined the cluster and are not Ready.
        unready: Vec<String>,
    },
    /// The scheduler has given the room to other pods.
    NodesTaken {
        /// A node that would otherwise have room.
        node: String,
        /// The pods that took it, as `namespace/name`.
        by: Vec<String>,
    },
    /// The booking is over, or its request is gone.
    BookingEnded,
    /// The workload has more pods than its request is for.
    MorePodsThanBooked { booked: usize },
    /// GKE has given a pod the node selector for queued provisioning, and the request's class adds no such nodes.
    PinnedToQueuedNodes,
    /// A pod has no node, and nothing that could be read shows another cause.
    NotScheduled,
    /// Every pod has a node, and some are not ready.
    NotReady,
    /// The workload has failed. This holds its controller's reason and message, if it gave any.
    WorkloadFailed { reason: String },
}
