//! Workloads as people write them: their pod sets, and tying their pods to a request.
//!
//! The functions take JSON, or any type that serializes to a whole object. They know these kinds, and give
//! their pod sets the names and counts that Kueue does:
//!
//! | Kind | Pod sets | Pods in a set |
//! |---|---|---|
//! | Pod | `main` | 1 |
//! | Job | `main` | `parallelism`, or `completions` if that is less |
//! | Deployment, StatefulSet | `main` | `replicas` |
//! | LeaderWorkerSet | `leader` and `worker`, or without a leader's template `main` | `replicas` times those in a group |
//! | JobSet | One for each replicated job | Its `replicas`, times the pods of its Job |
//! | RayCluster, RayService | `head`, and one for each worker group | 1; `replicas` times `numOfHosts` |
//! | RayJob | Those of its cluster, and `submitter` in `K8sJobMode` | The same; 1 |
//! | PyTorchJob, TFJob, JAXJob, XGBoostJob, PaddleJob, MPIJob | One for each role | `replicas` |
//! | TrainJob | Those of the JobSet that its runtime gives. It can be attached and detached, but not read by itself | |
//!
//! A number that is left out is 1, and names are in lower case. The flow and `plan --class` correct those counts
//! where a controller does otherwise. For a kind of your own, make a [`Kind`].
//!
//! ```
//! use provreq_api::{classes, kueue::{self, v1beta2::ProvisioningRequestConfig}, workload};
//!
//! let mut job = serde_json::json!({
//!     "apiVersion": "batch/v1",
//!     "kind": "Job",
//!     "metadata": { "name": "train" },
//!     "spec": { "parallelism": 8, "template": { "spec": { "containers": [{ "name": "trainer" }] } } },
//! });
//! let as_written = job.clone();
//!
//! let config = ProvisioningRequestConfig::builder("gpus").provisioning_class(classes::CHECK_CAPACITY).build();
//! let plan = kueue::plan(&config, &workload::read(&job)?, "", 1)?.expect("the Job has pods");
//! assert_eq!(plan.request.spec.pod_sets[0].count, 8);
//!
//! workload::attach(&mut job, &plan.pod_updates(&plan.request))?;
//! assert_ne!(job, as_written);
//! workload::detach(&mut job)?;
//! assert_eq!(job, as_written);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attachment;
mod demand;
mod error;
mod field;
mod kind;
pub(crate) mod kinds;
pub(crate) mod progress;
pub(crate) mod slot;
pub(crate) mod templates;

pub use demand::Demand;
pub use error::WorkloadError;
use field::Field;
pub(crate) use kind::ParametersOn;
pub use kind::{Kind, TemplateAt};
use kinds::trainer;
pub use kinds::trainer::job_set_of;
use kube::core::ObjectMeta;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::kueue::{PodUpdates, Workload};

/// The name, annotations and pod sets of a workload. They are the same before and after [`attach`].
///
/// The annotations, which may hold parameters, are the object's own. For a Deployment they are its pods',
/// since that is where Kueue looks. Pod fields that the chosen k8s-openapi version lacks are dropped.
///
/// # Errors
///
/// If the kind is not one of [those known](self), or a field that is needed is missing or of the wrong type.
pub fn read(object: &impl Serialize) -> Result<Workload, WorkloadError> {
    read_as(None, object)
}

fn read_as(
    kind: Option<&'static Kind>,
    object: &impl Serialize,
) -> Result<Workload, WorkloadError> {
    let mut object = to_json(object)?;
    let kind = Kind::required(&object, kind)?;
    detach_all(kind, &mut object)?;
    let root = Field::root(&object);
    let metadata: ObjectMeta = root.get("metadata").optional()?.unwrap_or_default();
    let holder = match kind.parameters {
        ParametersOn::Pods => root.get("spec").get("template"),
        ParametersOn::Top | ParametersOn::Either => root.clone(),
    };
    let annotations = holder.get("metadata").get("annotations").optional()?;
    Ok(Workload {
        namespace: metadata.namespace.filter(|namespace| !namespace.is_empty()),
        name: metadata.name.unwrap_or_default(),
        annotations: annotations.unwrap_or_default(),
        pod_sets: kind
            .slots_of(&object)?
            .into_iter()
            .map(|slot| slot.pod_set(&root))
            .collect::<Result<_, _>>()?,
    })
}

/// Writes the annotations and node selectors to each of the workload's pod templates that needed capacity.
/// An earlier attachment is undone first.
///
/// Each such template also gets the annotation `provreq/attached`, which tells [`detach`] what to undo.
/// A RayJob that leaves its submitter's template to KubeRay is given that template. A TrainJob gets an entry in its
/// `runtimePatches` instead, which takes Trainer 2.2.
///
/// # Errors
///
/// As [`read`], and if the updates do not fit the workload. The object is then unchanged.
pub fn attach<T: Serialize + DeserializeOwned>(
    object: &mut T,
    updates: &PodUpdates,
) -> Result<(), WorkloadError> {
    attach_parts(None, object, &[updates])
}

/// As [`attach`], with the updates of several requests that are for different pod sets.
#[doc(hidden)]
pub fn attach_parts<T: Serialize + DeserializeOwned>(
    kind: Option<&'static Kind>,
    object: &mut T,
    parts: &[&PodUpdates],
) -> Result<(), WorkloadError> {
    edit(kind, object, |kind, object| {
        detach_all(kind, object)?;
        if kind.runs_as.is_some() {
            return trainer::attach(object, parts);
        }
        for slot in kind.slots_of(object)? {
            parts
                .iter()
                .try_for_each(|updates| attachment::attach(object, &slot, updates))?;
        }
        Ok(())
    })
}

/// Undoes exactly what [`attach`] did, and keeps every other change. It needs only the object, so another
/// process can do it later. A workload that is not attached stays as it is.
///
/// # Errors
///
/// As [`read`]. The object is then unchanged.
pub fn detach<T: Serialize + DeserializeOwned>(object: &mut T) -> Result<(), WorkloadError> {
    edit(None, object, detach_all)
}

impl Kind {
    /// As [`read`], for an object of this kind.
    ///
    /// # Errors
    ///
    /// As [`read`].
    pub fn read(&'static self, object: &impl Serialize) -> Result<Workload, WorkloadError> {
        read_as(Some(self), object)
    }

    /// As [`attach`], for an object of this kind.
    ///
    /// # Errors
    ///
    /// As [`attach`].
    pub fn attach<T: Serialize + DeserializeOwned>(
        &'static self,
        object: &mut T,
        updates: &PodUpdates,
    ) -> Result<(), WorkloadError> {
        attach_parts(Some(self), object, &[updates])
    }

    /// As [`detach`], for an object of this kind.
    ///
    /// # Errors
    ///
    /// As [`detach`].
    pub fn detach<T: Serialize + DeserializeOwned>(
        &'static self,
        object: &mut T,
    ) -> Result<(), WorkloadError> {
        edit(Some(self), object, detach_all)
    }
}

fn detach_all(kind: &Kind, object: &mut Value) -> Result<(), WorkloadError> {
    if kind.runs_as.is_some() {
        trainer::detach(object);
        return Ok(());
    }
    kind.slots_of(object)?
        .iter()
        .try_for_each(|slot| attachment::detach(object, slot))
}

fn edit<T: Serialize + DeserializeOwned>(
    kind: Option<&'static Kind>,
    object: &mut T,
    change: impl FnOnce(&Kind, &mut Value) -> Result<(), WorkloadError>,
) -> Result<(), WorkloadError> {
    let mut json = to_json(object)?;
    change(Kind::required(&json, kind)?, &mut json)?;
    *object =
        serde_json::from_value(json).map_err(|error| WorkloadError::NotJson(error.to_string()))?;
    Ok(())
}

fn to_json(object: &impl Serialize) -> Result<Value, WorkloadError> {
    serde_json::to_value(object).map_err(|error| WorkloadError::NotJson(error.to_string()))
}
