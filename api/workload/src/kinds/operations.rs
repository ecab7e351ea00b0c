//! Reading a whole workload, attaching it to requests, and detaching it.

use kube::core::ObjectMeta;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    attachment, control,
    error::WorkloadError,
    field::Field,
    kind::{Kind, ParametersOn},
    known::{kind_of, runtime_patches},
    pod_set::Workload,
    updates::PodUpdates,
};

/// The name, annotations and pod sets of a workload. They are the same before and after [`attach`].
///
/// The annotations, which may hold parameters, are the object's own. For a Deployment they are its pods',
/// since that is where Kueue looks.
///
/// # Errors
///
/// If the kind is not one of [those known](crate), or a field that is needed is missing or of the wrong type.
pub fn read(object: &impl Serialize) -> Result<Workload, WorkloadError> {
    read_as(None, object)
}

/// As [`read`], for an object of the `kind` given, if one is.
///
/// # Errors
///
/// As [`read`].
pub fn read_as(
    kind: Option<&'static Kind>,
    object: &impl Serialize,
) -> Result<Workload, WorkloadError> {
    let mut object = to_json(object)?;
    let kind = kind_of(&object, kind)?;
    detach_all(kind, &mut object)?;
    let root = Field::root(&object);
    let metadata: ObjectMeta = root.get("metadata").optional()?.unwrap_or_default();
    let annotated = match kind.parameters {
        ParametersOn::Pods => root.get("spec").get("template"),
        ParametersOn::Top | ParametersOn::Either => root.clone(),
    };
    let annotations = annotated.get("metadata").get("annotations").optional()?;
    let mut pod_sets = Vec::new();
    for info in kind.pod_set_infos(&object)? {
        pod_sets.push(info.pod_set(&root)?);
    }
    Ok(Workload {
        namespace: metadata.namespace.filter(|namespace| !namespace.is_empty()),
        name: metadata.name.unwrap_or_default(),
        annotations: annotations.unwrap_or_default(),
        pod_sets,
    })
}

/// Writes the annotations and node selectors to each of the workload's pod templates that needed capacity.
/// `parts` has the updates of each of its requests. An earlier attachment is undone first.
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
    parts: &[PodUpdates],
) -> Result<(), WorkloadError> {
    edit(object, |object| {
        let kind = kind_of(object, parts.first().and_then(|part| part.kind))?;
        detach_if_allowed(kind, object)?;
        if kind.runs_as.is_some() {
            return runtime_patches::attach(object, parts);
        }
        for info in kind.pod_set_infos(object)? {
            for updates in parts {
                attachment::attach(object, &info, updates)?;
            }
        }
        Ok(())
    })
}

/// Undoes exactly what [`attach`] did, and keeps every other change. It needs only the object, so another
/// process can do it later. That holds for a [kind of your own](Kind) too. A workload that is not attached stays as it is.
///
/// A TrainJob that exists keeps an entry in its `runtimePatches`, with one annotation that has no effect on its pods.
///
/// # Errors
///
/// As [`read`], and if the workload exists and cannot lose what it was given, like a Pod its node selector. The object is then unchanged.
pub fn detach<T: Serialize + DeserializeOwned>(object: &mut T) -> Result<(), WorkloadError> {
    edit(object, |object| match Kind::of_plannable(object) {
        Some(kind) => detach_if_allowed(kind, object),
        None => attachment::detach_below(object),
    })
}

fn detach_if_allowed(kind: &Kind, object: &mut Value) -> Result<(), WorkloadError> {
    let spec = object["spec"].clone();
    detach_all(kind, object)?;
    if object["spec"] == spec {
        return Ok(());
    }
    control::check_change(kind, object, control::Change::Spec)
}

fn detach_all(kind: &Kind, object: &mut Value) -> Result<(), WorkloadError> {
    if kind.runs_as.is_some() {
        runtime_patches::detach(object);
        return Ok(());
    }
    kind.pod_set_infos(object)?
        .iter()
        .try_for_each(|info| attachment::detach(object, info))
}

fn edit<T: Serialize + DeserializeOwned>(
    object: &mut T,
    change: impl FnOnce(&mut Value) -> Result<(), WorkloadError>,
) -> Result<(), WorkloadError> {
    let mut json = to_json(object)?;
    change(&mut json)?;
    *object =
        serde_json::from_value(json).map_err(|error| WorkloadError::NotJson(error.to_string()))?;
    Ok(())
}

fn to_json(object: &impl Serialize) -> Result<Value, WorkloadError> {
    serde_json::to_value(object).map_err(|error| WorkloadError::NotJson(error.to_string()))
}
