//! The kinds that are known, each as one record.

mod apps;
mod batch;
mod kubeflow;
mod ray;
pub(crate) mod trainer;

use serde_json::Value;

use super::{error::WorkloadError, field::Field, kind::Kind};
use crate::inventory;

const KINDS: [&Kind; 16] = [
    &batch::POD,
    &batch::JOB,
    &apps::DEPLOYMENT,
    &apps::STATEFUL_SET,
    &apps::LEADER_WORKER_SET,
    &batch::JOB_SET,
    &ray::CLUSTER,
    &ray::JOB,
    &ray::SERVICE,
    &kubeflow::PYTORCH_JOB,
    &kubeflow::MPI_JOB,
    &kubeflow::TF_JOB,
    &kubeflow::JAX_JOB,
    &kubeflow::XGBOOST_JOB,
    &kubeflow::PADDLE_JOB,
    &trainer::TRAIN_JOB,
];

impl Kind {
    /// The kind of an object, or of the one that a reference names.
    #[doc(hidden)]
    pub fn of(object: &Value) -> Option<&'static Self> {
        Self::find(inventory::type_of(object))
    }

    pub(crate) fn find(type_: inventory::Type) -> Option<&'static Self> {
        KINDS.into_iter().find(|kind| kind.is_that_of(type_))
    }

    /// The kind that kubectl knows by this word in lower case.
    pub(crate) fn called(word: &str) -> Option<&'static Self> {
        KINDS.into_iter().find(|kind| kind.is_called(word))
    }

    /// Every kind, named as kubectl would.
    pub(crate) fn names() -> String {
        KINDS.map(Self::qualified).join(", ")
    }

    /// The object's kind, which has to be the `given` one or, without that, a known one.
    #[doc(hidden)]
    pub fn required(
        object: &Value,
        given: Option<&'static Self>,
    ) -> Result<&'static Self, WorkloadError> {
        let api_version = Field::root(object).get("apiVersion").required()?;
        let kind = Field::root(object).get("kind").required()?;
        let found = given
            .or_else(|| Self::of(object))
            .filter(|found| found.is_that_of(inventory::type_of(object)));
        let known = || given.map_or_else(Self::names, Self::qualified);
        found.ok_or_else(|| WorkloadError::UnknownKind {
            api_version,
            kind,
            known: known(),
        })
    }
}
