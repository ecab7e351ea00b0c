//! The causes that an explanation can give.

use std::fmt;

use serde::Serialize;

use crate::finding::Code;

/// What accounts for an object's state. It displays and serializes in kebab case, as in `missing-template`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// No autoscaler acts on the class any more.
    RetiredClass,
    /// The class is close to a known name.
    MisspeltClass,
    /// The class is a vendor's, and its controller has not acted.
    UnknownClass,
    /// The request is meant for a particular autoscaler instance, which has not acted.
    ProcessorInstance,
    /// No autoscaler with provisioning requests turned on has acted.
    AutoscalerNotEnabled,
    /// A PodTemplate does not exist.
    MissingTemplate,
    /// The autoscaler has the request and has reported no obstacle.
    InProgress,
    /// There is no capacity yet, and the autoscaler keeps trying.
    StillRetrying,
    /// Accepted is False for a fault, which on GKE is how a failure first shows.
    NotAccepted,
    /// The capacity is booked.
    Booked,
    /// The pods were scheduled.
    BookingConsumed,
    /// The booking ran out, whether or not the pods had started.
    BookingExpired,
    /// GKE took the nodes back.
    Revoked,
    /// The autoscaler has stopped trying, or the workload has failed.
    Failed,
    /// A parameter has no effect, or a value that the class cannot use.
    IneffectiveParameter,
    /// The matching nodes could not hold a pod set even if they were empty, and the class adds none.
    TooFewNodes,
    /// What one pod needs, to compare with the room on the nodes.
    PodNeeds,
    /// An Event of the autoscaler's says why it adds no nodes.
    ScaleUpRefused,
    /// An Event of the autoscaler's says which nodes it has ordered.
    ScaleUpTriggered,
    /// A CapacityQuota may stop the scale-up.
    CapacityQuota,
    /// A template has something for which the autoscaler never finds room.
    UnschedulableTemplate,
    /// The pod sets need different node groups, and one scale-up uses one.
    SeveralNodeGroups,
    /// The object does not fit its type.
    Undecodable,
    /// A workload has no request.
    NoRequest,
    /// A workload names a request that does not exist.
    UnknownRequest,
    /// A workload is tied to its request wrongly, or needs more than the request asks for.
    WorkloadMismatch,
    /// A pod has no node, and the request that it names holds no room for it.
    Stranded,
    /// The scheduler says why a pod has no node.
    NotScheduled,
    /// A buffer or a quota has a mistake for which it never works.
    BadSpec,
    /// A ResourceQuota has made a buffer smaller.
    LimitedByQuotas,
    /// A buffer or a quota is in effect. That does not mean that a buffer's room exists.
    InEffect,
    /// A workload has fewer pods than it wants.
    PodsNotCreated,
    /// Some of a workload's pods are not ready.
    PodsNotReady,
    /// All pods that a workload wants are ready.
    Running,
    /// A workload has done its work.
    Finished,
    /// The plan for the request has a warning, which may or may not be the cause.
    PlanWarning,
    /// There is room for the request by now, and the autoscaler has yet to look at it again.
    BackingOff,
    /// The LocalQueue that a workload names does not exist.
    LocalQueueMissing,
    /// Its LocalQueue leads to no ClusterQueue.
    ClusterQueueMissing,
    /// Its ClusterQueue lacks a flavor or a working check.
    ClusterQueueInactive,
    /// One of its queues is on hold.
    QueueStopped,
    /// Its ClusterQueue does not select its namespace.
    NamespaceNotAllowed,
    /// It needs more than its ClusterQueue could ever give.
    ExceedsQuota,
    /// It needs a resource for which its ClusterQueue has no quota.
    ResourceNotCovered,
    /// Its pods can use none of its ClusterQueue's flavors.
    FlavorMismatch,
    /// Other workloads have the quota, or come first.
    WaitingForQuota,
    /// Its request has ended, and Kueue waits before it makes the next.
    RetryBackoff,
    /// Kueue has given up on it, and deactivated its Workload.
    RetriesExhausted,
    /// Its Workload has been deactivated for another reason.
    Deactivated,
    /// Kueue has evicted it for another workload.
    Preempted,
    /// Kueue has evicted it, since its pods were not ready in time.
    PodsReadyTimeout,
    /// An admission check that makes no request has yet to pass it.
    OtherCheckPending,
    /// Its checks have passed, and Kueue has yet to find it a place in a topology.
    TopologyPending,
    /// Kueue has admitted it, and could not start it.
    FailedToStart,
    /// Karpenter does not count the accelerator of a buffer's pod.
    UncountedAccelerator,
    /// Karpenter has found no place for some of a buffer's pods.
    NoRoom,
}

impl Cause {
    /// The cause for a warning that keeps a request from ever getting room.
    pub(crate) fn of_obstacle(code: Code) -> Option<Self> {
        match code {
            Code::UnschedulableTemplate => Some(Self::UnschedulableTemplate),
            Code::SeveralNodeGroups => Some(Self::SeveralNodeGroups),
            _ => None,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
