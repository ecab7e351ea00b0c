//! The kinds that are known, each as one record.

mod app_wrapper;
pub(crate) mod apps;
mod batch;
mod kubeflow;
mod ray;
pub(super) mod runtime_patches;
pub(crate) mod trainer;
mod volcano;

use serde_json::Value;

use super::{error::WorkloadError, field::Field, kind::Kind};
use crate::inventory;

const KINDS: [&Kind; 18] = [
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
    &volcano::JOB,
    &app_wrapper::APP_WRAPPER,
];

impl Kind {
    /// The kind of an object, or of the one that a reference names, if it is a known one.
    pub fn of(object: &Value) -> Option<&'static Self> {
        Self::find(inventory::type_of(object))
    }

    /// As [`of`](Self::of), and also a CronJob, whose next Job can be planned for.
    pub(crate) fn of_plannable(object: &Value) -> Option<&'static Self> {
        if batch::CRON_JOB.has_type(inventory::type_of(object)) {
            return Some(&batch::CRON_JOB);
        }
        Self::of(object)
    }

    pub(crate) fn find(type_: inventory::Type) -> Option<&'static Self> {
        KINDS.into_iter().find(|kind| kind.has_type(type_))
    }

    /// The kind that kubectl knows by this word in lower case.
    pub(crate) fn by_kubectl_name(word: &str) -> Option<&'static Self> {
        KINDS.into_iter().find(|kind| kind.is_called(word))
    }

    /// Every kind, named as kubectl would.
    pub(crate) fn names() -> String {
        KINDS.map(Self::qualified).join(", ")
    }
}

/// The object's kind, which has to be the `given` one or, without that, a known one.
///
/// # Errors
///
/// If it is neither.
pub fn kind_of(
    object: &Value,
    given: Option<&'static Kind>,
) -> Result<&'static Kind, WorkloadError> {
    let api_version = Field::root(object).get("apiVersion").required()?;
    let kind = Field::root(object).get("kind").required()?;
    if let Some(found) = given.or_else(|| Kind::of_plannable(object))
        && found.has_type(inventory::type_of(object))
    {
        return Ok(found);
    }
    let known = match given {
        Some(given) => given.qualified(),
        None => Kind::names(),
    };
    Err(WorkloadError::UnknownKind {
        api_version,
        kind,
        known,
    })
}
