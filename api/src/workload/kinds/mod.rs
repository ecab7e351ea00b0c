//! The kinds that are known, each as one record.

mod apps;
mod batch;
mod kubeflow;
mod ray;

use serde_json::Value;

use super::{error::WorkloadError, field::Field, kind::Kind};
use crate::inventory;

const KINDS: [&Kind; 9] = [
    &batch::POD,
    &batch::JOB,
    &apps::DEPLOYMENT,
    &apps::STATEFUL_SET,
    &batch::JOB_SET,
    &ray::CLUSTER,
    &ray::JOB,
    &kubeflow::PYTORCH_JOB,
    &kubeflow::MPI_JOB,
];

impl Kind {
    /// The kind of an object, or of the one that a reference names.
    pub fn of(object: &Value) -> Option<&'static Self> {
        Self::find(inventory::type_of(object))
    }

    pub(crate) fn find(type_: inventory::Type) -> Option<&'static Self> {
        KINDS.into_iter().find(|kind| (kind.group, kind.name) == type_)
    }

    /// The kind that kubectl knows by this word in lower case.
    pub(crate) fn called(word: &str) -> Option<&'static Self> {
        KINDS.into_iter().find(|kind| kind.is_called(word))
    }

    /// Every kind, named as kubectl would.
    pub(crate) fn names() -> String {
        let qualified =
            |kind: &Self| format!("{}.{}", kind.name, kind.group).trim_end_matches('.').to_owned();
        KINDS.map(qualified).join(", ")
    }

    pub(super) fn required(root: &Field) -> Result<&'static Self, WorkloadError> {
        let api_version = root.get("apiVersion").required()?;
        let kind = root.get("kind").required()?;
        Self::of(root.value).ok_or_else(|| WorkloadError::UnknownKind {
            api_version,
            kind,
            known: Self::names(),
        })
    }
}
