//! Why an object cannot be taken as a workload.

use provreq_schema::internal::text::Plain;

/// Why a workload cannot be read, attached or detached.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WorkloadError {
    /// The object is of another kind, or of another group's kind with the same name.
    #[error(
        "{kind:?} of {api_version:?} is not a known kind of workload; give its pod sets one by one, or use one of {known}"
    )]
    #[non_exhaustive]
    UnknownKind {
        /// The object's `apiVersion`.
        api_version: String,
        /// The object's `kind`.
        kind: String,
        /// The kinds that would do.
        known: String,
    },
    /// A field is missing, or its value cannot be used.
    #[error("the workload's {path} {}", Plain(problem))]
    #[non_exhaustive]
    BadField {
        /// Where the field is, as in `spec.replicatedJobs[0].name`.
        path: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The RayJob has a `clusterSelector`.
    #[error(
        "the RayJob runs on a cluster that it selects, so ask for capacity for that RayCluster"
    )]
    NoClusterOfItsOwn,
    /// The manifest's `managedBy` leaves it to another controller, which may run it in another cluster.
    #[error(
        "the workload is managed by {controller:?}, so its pods may never run here; remove managedBy, or leave its capacity to that controller"
    )]
    #[non_exhaustive]
    ManagedBy {
        /// The value of `managedBy`.
        controller: String,
    },
    /// The workload exists, and its kind does not allow the change to its templates.
    #[error(
        "a {kind} that exists does not allow this change to its pods; delete it, and start from its manifest"
    )]
    #[non_exhaustive]
    Immutable {
        /// Its kind, as kubectl would name it.
        kind: String,
    },
    /// The template of a Job that has started was to be changed.
    #[error("the Job has started, so its template cannot change; suspend it first")]
    NotSuspended,
    /// A CronJob was to be started.
    #[error(
        "a CronJob starts its Jobs itself; suspend its jobTemplate, and start each Job that it makes"
    )]
    OnlyForPlanning,
    /// A TrainJob was given without the runtime that it names.
    #[error(
        "the TrainJob's pods are described in the {} {name:?}, so give that too",
        Plain(kind)
    )]
    #[non_exhaustive]
    NeedsRuntime {
        /// The runtime's kind.
        kind: String,
        /// Its name.
        name: String,
    },
    /// The Rust type does not convert to JSON and back. The text is serde's.
    #[error("the workload does not convert to JSON and back: {0}")]
    NotJson(String),
    /// The capacity does not fit one of the pod templates.
    #[error(transparent)]
    Attach(#[from] AttachError),
}

/// Why updates cannot be written to a template.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttachError {
    /// The workload has no such pod set.
    #[error("there is no pod set {name:?}; the capacity is for {known:?}")]
    UnknownPodSet {
        /// The name that was given.
        name: String,
        /// The pod sets that the request is for.
        known: Vec<String>,
    },
    /// The template already selects other nodes.
    #[error("{}", Plain(format!("the template selects {key}={existing}, but the capacity is on nodes with {key}={wanted}")))]
    SelectorConflict {
        /// The node label.
        key: String,
        /// The template's value.
        existing: String,
        /// The request's value.
        wanted: String,
    },
}
