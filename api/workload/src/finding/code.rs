//! The mistakes that a warning can name.

use strum::{Display, IntoStaticStr};

/// A kind of mistake. It displays as a code that will not change, such as `retired-class`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// No autoscaler acts on this class any more.
    RetiredClass,
    /// The class is close to a known name.
    MisspeltClass,
    /// The API version is deprecated.
    DeprecatedVersion,
    /// A pod uses an older annotation key.
    DeprecatedAnnotation,
    /// An annotation is on a Job or the like, and not on its pod template.
    MisplacedAnnotation,
    /// The input holds PodTemplates, but not one that a request or a buffer names.
    MissingTemplate,
    /// A PodTemplate comes after the request that needs it.
    TemplateAfterRequest,
    /// The class never reads this parameter, or not in this letter case.
    IgnoredParameter,
    /// The class cannot use this parameter's value.
    BadParameter,
    /// GKE's queue may refuse more than one pod set.
    MultiplePodSets,
    /// A template selects a zone while the request leaves that to GKE.
    ZoneWithObtainability,
    /// A buffer names neither a PodTemplate nor a scalable object.
    MissingReference,
    /// No known autoscaler has a buffer's strategy.
    UnknownStrategy,
    /// A buffer for a scalable object has no size.
    MissingSize,
    /// A buffer does not give the group of its scalable object.
    MissingApiGroup,
    /// A buffer's limits name nothing that its pod requests.
    UnrelatedLimits,
    /// A buffer has a percentage beside a PodTemplate.
    IgnoredPercentage,
    /// A quota's selector is malformed.
    BadSelector,
    /// The input holds workloads, and none of their pods names the request.
    UnusedRequest,
    /// The input holds requests, but not the one that pods name.
    UnknownRequest,
    /// Pods name another class than their request's, a class and no request, or no class where GKE needs it.
    ClassAnnotation,
    /// Pods need more than their request asks for.
    PodsExceedRequest,
    /// A parameter's annotation is on a pod template, where Kueue does not look for it.
    MisplacedParameter,
    /// GKE takes the nodes back before the workload's deadline.
    ShortRunDuration,
    /// An AdmissionCheck names no config of the input.
    MissingConfig,
    /// A template has something for which the autoscaler never finds room.
    UnschedulableTemplate,
    /// The pods need different node groups, and one scale-up uses one.
    SeveralNodeGroups,
    /// A workload goes on making pods after its booking, and they would be stranded.
    OutlivesBooking,
    /// A required rule between pods goes by a label whose value is not known before they exist.
    UnpredictableLabel,
    /// Volumes were left out of a template, and where they can be is not known.
    VolumesLeftOut,
    /// A workload or a queue names one of Kueue's objects that is not in the input, which has others of that kind.
    UnknownReference,
    /// An AdmissionCheck refers to a config, and its controller's name is close to that of Kueue's.
    MisspeltController,
    /// A ClusterQueue takes no namespace.
    NoNamespaceSelector,
    /// A queue is on hold.
    QueueStopped,
    /// A ClusterQueue lists its checks in a field that its version lacks.
    OldChecksField,
    /// A ClusterQueue has both a MultiKueue check and a provisioning check.
    ConflictingChecks,
    /// A workload names its queue in an annotation.
    MisplacedQueueName,
    /// A queued workload's pods name a request already.
    QueuedWithRequest,
    /// A workload needs more than its ClusterQueue has.
    ExceedsQuota,
    /// A workload needs a resource that its ClusterQueue does not cover.
    ResourceNotCovered,
    /// A workload's pods can use none of its ClusterQueue's flavors.
    FlavorMismatch,
    /// No config of a workload's queue manages its accelerator.
    UnmanagedAccelerator,
    /// A buffer's pod has an accelerator only under its limits, which Karpenter does not count.
    UncountedAccelerator,
    /// A buffer names an object that is not in the input, which has others of that kind.
    MissingScalable,
    /// A quota limits something that no node has.
    UnknownResource,
    /// Pods select other nodes than their request's templates do.
    OtherNodes,
    /// A template of GKE's queue has an anti-affinity, which that ignores.
    IgnoredAntiAffinity,
    /// Something could not be read or tried, so less is known than usual.
    NotChecked,
}

impl Code {
    /// The stable code.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
