//! The codes of all findings.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

/// What a finding is about, for programs. It displays and serializes in kebab case, as in `missing-template`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// All pods that a workload wants are ready.
    Running,
    /// A workload has done its work.
    Finished,
    /// A controller is at work on it, and has reported no problem.
    InProgress,
    /// The capacity is booked.
    Booked,
    /// The booking is over, since its pods were scheduled.
    BookingConsumed,
    /// A buffer or a quota is in effect. That does not mean that a buffer's room exists.
    InEffect,
    /// The objects that were read show no cause.
    Unknown,
    /// The workload has failed, or the autoscaler has stopped trying.
    Failed,
    /// A workload has fewer pods than it wants.
    PodsNotCreated,
    /// A pod has no node.
    NotScheduled,
    /// Pods have nodes, and are not ready.
    PodsNotReady,
    /// A pod has no node, and the request that it names holds no room for it.
    Stranded,
    /// A workload has no request, or would get none.
    NoRequest,
    /// Pods name a request that does not exist.
    UnknownRequest,
    /// A workload is tied to its request wrongly, or needs more than the request asks for.
    WorkloadMismatch,
    /// The autoscaler has found no room, and keeps trying.
    NoCapacity,
    /// There is capacity now, and the autoscaler has not tried again yet.
    BackingOff,
    /// The matching nodes could not hold a pod set even if they were empty, and the class adds none.
    TooFewNodes,
    /// A CapacityQuota stops the scale-up, or may.
    CapacityQuota,
    /// The booking ran out, whether or not the pods had started.
    BookingExpired,
    /// GKE refuses the request, and will fail it.
    NotAccepted,
    /// GKE took the nodes back.
    Revoked,
    /// No autoscaler acts on it.
    AutoscalerNotEnabled,
    /// No autoscaler acts on this class any more.
    RetiredClass,
    /// The class is close to a known name.
    MisspeltClass,
    /// A parameter has no effect, or a value that the class cannot use.
    BadParameter,
    /// GKE takes the nodes back before the workload's deadline.
    ShortRunDuration,
    /// GKE's queue refuses or ignores something in the request or its templates.
    UnsupportedOnGke,
    /// A PodTemplate does not exist, or comes only after its request.
    MissingTemplate,
    /// A template has something for which the autoscaler never finds room.
    UnschedulableTemplate,
    /// The pods need different node groups, and one scale-up uses one.
    SeveralNodeGroups,
    /// The object does not fit its type.
    Undecodable,
    /// Kueue has made no Workload for a queued object.
    WorkloadNotCreated,
    /// Kueue refuses the workload as it is written.
    WorkloadInvalid,
    /// The LocalQueue that a workload names does not exist.
    LocalQueueMissing,
    /// Its LocalQueue leads to no ClusterQueue.
    ClusterQueueMissing,
    /// Its ClusterQueue lacks a flavor or a working check.
    ClusterQueueInactive,
    /// A queue is on hold.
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
    /// Kueue admits nothing until the pods of another workload are ready.
    AdmissionBlocked,
    /// Kueue has evicted it for another workload.
    Preempted,
    /// Its request has ended, and Kueue waits before it makes the next.
    RetryBackoff,
    /// Kueue has evicted it, since its pods were not ready in time.
    PodsReadyTimeout,
    /// An admission check that makes no request has yet to pass it.
    OtherCheckPending,
    /// Kueue has found it no place in a topology.
    TopologyPending,
    /// Kueue has given up on it, and deactivated its Workload.
    RetriesExhausted,
    /// Its Workload has been deactivated for another reason.
    Deactivated,
    /// Its Workload is active again, and Kueue has not put it back in the queue.
    NotRequeued,
    /// Kueue has admitted it, and could not start it.
    FailedToStart,
    /// The next step is Kueue's, and is overdue.
    KueueNotActing,
    /// A workload that Kueue manages has a request of its own.
    QueuedWithRequest,
    /// No config of a workload's queue manages its accelerator.
    UnmanagedAccelerator,
    /// A buffer, a quota, a queue or a check has a mistake for which it never works.
    BadSpec,
    /// A ResourceQuota has made a buffer smaller.
    LimitedByQuotas,
    /// A buffer's pod has an accelerator only under its limits, which Karpenter does not count.
    UncountedAccelerator,
    /// A reference names no object of its kind in the input.
    UnknownReference,
    /// Nothing in the input says which ProvisioningRequestConfig applies.
    MissingConfig,
    /// An annotation is where nothing reads it.
    MisplacedAnnotation,
    /// The API version is deprecated, or no longer served.
    DeprecatedVersion,
    /// A pod uses an older annotation key.
    DeprecatedAnnotation,
    /// A workload goes on making pods after its booking, and they would be stranded.
    OutlivesBooking,
    /// A required rule between pods goes by a label whose value is not known before they exist.
    UnpredictableLabel,
    /// Volumes were left out of a template, and their zones are not known.
    VolumesLeftOut,
    /// Something could not be read or tried, so less is known than usual.
    NotChecked,
    /// The input holds nothing to work on.
    NoObjects,
    /// An object with pods is left out of the plan.
    SkippedWorkload,
    /// The workload names another namespace than the one that was given.
    OtherNamespace,
    /// Kueue may make other requests than the planned ones.
    DependsOnAdmission,
    /// No request can be made for the workload.
    Unplannable,

    // The rest are the kinds of errors of the manifest reader and of the validator.
    /// The file is not text.
    Encoding,
    /// The file is neither YAML nor JSON.
    Syntax,
    /// The input is past a limit.
    Limit,
    /// A document is no Kubernetes object.
    NotAnObject,
    /// A kind is misspelt, or in the wrong group.
    UnknownKind,
    /// The kind has no such version.
    UnknownVersion,
    /// The object does not fit the type that was asked for.
    Decode,
    /// The object's type or metadata cannot be decoded.
    Malformed,
    /// The kind has no such field.
    UnknownField,
    /// A field is missing.
    Required,
    /// A value has the wrong type or format.
    WrongType,
    /// A value is none of those allowed.
    NotInEnum,
    /// A string is too long.
    TooLong,
    /// A list or a map has too many entries.
    TooMany,
    /// An item repeats an earlier one.
    Duplicate,
    /// The change is not allowed now.
    Forbidden,
    /// A value breaks a pattern, a range or a rule.
    Invalid,
    /// The value cannot be judged offline.
    Unsupported,
}

impl Code {
    /// The code as it is printed.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the code describes a state and not a problem.
    pub(super) fn is_note(self) -> bool {
        matches!(
            self,
            Self::Running
                | Self::Finished
                | Self::InProgress
                | Self::Booked
                | Self::BookingConsumed
                | Self::InEffect
        )
    }
}
