//! The parts of a workload that planning reads.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::newer_fields::NewerFields;

/// A named group of pod sets that need capacity together.
///
/// It deserializes from a Kueue Workload object, of which it keeps the metadata and `spec.podSets`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "WorkloadObject")]
#[non_exhaustive]
pub struct Workload {
    /// The namespace of the planned objects. `None` leaves it to whoever creates them.
    pub namespace: Option<String>,
    /// The start of the request's name.
    pub name: String,
    /// Those under [`PARAMETER_ANNOTATION_PREFIX`](provreq_api::kueue::PARAMETER_ANNOTATION_PREFIX) override parameters.
    pub annotations: BTreeMap<String, String>,
    /// The pod sets, with the counts and selectors that the pods will really have.
    pub pod_sets: Vec<PodSet>,
}

impl Workload {
    /// A workload with no pod sets yet.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: Some(namespace.into()),
            name: name.into(),
            ..Self::default()
        }
    }

    /// Adds a pod set.
    #[must_use]
    pub fn pod_set(mut self, pod_set: PodSet) -> Self {
        self.pod_sets.push(pod_set);
        self
    }

    /// Adds an annotation.
    #[must_use]
    pub fn annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }
}

/// A named number of identical pods.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "PodSetObject")]
#[non_exhaustive]
pub struct PodSet {
    /// Unique within the workload, and the end of the PodTemplate's name.
    pub name: String,
    /// How many pods. A set with none is left out of the request.
    pub count: i32,
    /// The pods' template.
    pub template: PodTemplateSpec,
    pub(crate) newer_fields: NewerFields,
}

impl PodSet {
    /// `count` pods made from `template`.
    pub fn new(name: impl Into<String>, count: i32, template: PodTemplateSpec) -> Self {
        Self {
            name: name.into(),
            count,
            template,
            newer_fields: NewerFields::default(),
        }
    }
}

#[derive(Deserialize)]
struct WorkloadObject {
    metadata: ObjectMeta,
    spec: WorkloadSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadSpec {
    pod_sets: Vec<PodSet>,
}

#[derive(Deserialize)]
struct PodSetObject {
    name: Option<String>,
    count: Option<i32>,
    template: Value,
}

impl From<WorkloadObject> for Workload {
    fn from(WorkloadObject { metadata, spec }: WorkloadObject) -> Self {
        Self {
            namespace: metadata.namespace,
            name: metadata.name.unwrap_or_default(),
            annotations: metadata.annotations.unwrap_or_default(),
            pod_sets: spec.pod_sets,
        }
    }
}

impl TryFrom<PodSetObject> for PodSet {
    type Error = String;

    fn try_from(written: PodSetObject) -> Result<Self, String> {
        let template = PodTemplateSpec::deserialize(&written.template)
            .map_err(|error| format!("template: {error}"))?;
        let newer_fields = match &template.spec {
            Some(spec) => NewerFields::between(&written.template["spec"], spec),
            None => NewerFields::default(),
        };
        Ok(Self {
            name: written
                .name
                .unwrap_or_else(|| provreq_api::kueue::DEFAULT_POD_SET_NAME.into()),
            count: written.count.unwrap_or(1),
            newer_fields,
            template,
        })
    }
}
