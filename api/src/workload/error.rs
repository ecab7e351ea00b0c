//! Why an object cannot be taken as a workload.

use provreq_schema::text::Plain;

use crate::kueue::AttachError;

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
        #[doc(hidden)]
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
