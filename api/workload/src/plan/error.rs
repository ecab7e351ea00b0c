//! Why planning fails.

use provreq_api::{internal::MAX_POD_SETS, names::NameError};

/// Why no request can be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The config with this name has no `spec`.
    #[error("ProvisioningRequestConfig {0:?} has no spec, so it names no provisioning class")]
    NoSpec(String),
    /// The attempt was 0.
    #[error("attempts are numbered from 1")]
    AttemptZero,
    /// Two pod sets have this name.
    #[error("two pod sets are named {0:?}; give each its own name")]
    DuplicatePodSet(String),
    /// Too many pod sets are left after merging.
    #[error(
        "a request holds at most {MAX_POD_SETS} pod sets; merge some, or narrow managedResources"
    )]
    TooManyPodSets,
    /// The workload runs and lacks some pods, and its status does not say in which of its pod sets.
    #[error(
        "the workload's status does not say which of its groups lack pods; give the new pods as pod sets"
    )]
    UnknownShortfall,
    /// Groups of pods each need a domain of this topology to themselves, and one request adds to one node group.
    #[error(
        "exclusive placement needs several values of the node label {0:?}, and a request buys nodes of one group; make each group of pods a workload of its own, or start it without a request"
    )]
    SeveralDomains(String),
    /// More groups of pods each need a domain to themselves than a request can tell apart.
    #[error(
        "exclusive placement needs a pod set for each group of pods, and a request holds at most {MAX_POD_SETS}; start it without a request"
    )]
    TooManyExclusiveGroups,
    /// The counts merged into the pod set with this name add up to more than an `i32` holds.
    #[error("the counts merged into pod set {0:?} overflow: their sum is more than {max}", max = i32::MAX)]
    CountOverflow(String),
    /// The server would refuse an object's name.
    #[error("the {kind} would be named {name:?}, which is invalid: a name {rule}")]
    InvalidName {
        /// The object's kind.
        kind: &'static str,
        /// The name, after shortening.
        name: String,
        /// The rule it breaks.
        rule: NameError,
    },
}
