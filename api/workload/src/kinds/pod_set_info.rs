//! One pod template within a workload.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec, Volume};
use kube::core::ObjectMeta;
use provreq_api::{annotations, internal::all_containers_mut};
use serde_json::Value;

use super::{
    error::WorkloadError,
    exclusive::ExclusivePlacement,
    field::{Field, Path},
    newer_fields::NewerFields,
    pod_set::PodSet,
    progress::{Goal, StatusCounts},
};

/// Where a workload keeps a pod template, and what its controller makes of it.
pub(crate) struct PodSetInfo {
    pub name: String,
    pub count: i32,
    /// The count that Kueue would use. It can differ, since Kueue ignores some of the controller's defaults and limits.
    pub count_for_kueue: i32,
    /// The pods that it has already, for a kind that can grow while it runs.
    pub running: StatusCounts,
    /// Whether `running` is only a lower bound, because the status does not count each set separately.
    pub may_have_more: bool,
    pub goal: Goal,
    pub path: Path,
    /// What the controller uses when the template is left out.
    pub default: Option<Value>,
    /// The priority class that the controller gives a pod which has none.
    pub priority_class: Option<String>,
    /// The containers that the controller adds.
    pub sidecars: Vec<Container>,
    /// The volumes that the controller adds, whose claims exist.
    pub volumes: Vec<Volume>,
    /// The volumes that the controller adds with their claims.
    pub claims: Arc<[Claim]>,
    /// The labels that the controller adds, beside those in the kind's record.
    pub labels: BTreeMap<String, String>,
    /// The rules of exclusive placement that the controller adds, from the widest groups to the narrowest.
    pub exclusive: Vec<ExclusivePlacement>,
    /// Whether its pods are made only once those of another set have finished.
    pub starts_late: bool,
}

/// A volume whose claim does not exist before the workload does.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub volume: String,
    /// `None` for the default StorageClass.
    pub class: Option<String>,
    /// Whether one claim serves all pods that mount it. Otherwise every pod gets one.
    pub is_shared: bool,
}

impl Claim {
    pub(super) fn of_templates(list: &Field) -> Result<Vec<Self>, WorkloadError> {
        let mut claims = Vec::new();
        for template in list.items()? {
            let class = template.value["spec"]["storageClassName"].as_str();
            claims.push(Self {
                volume: template.descend("metadata.name").required()?,
                class: class.map(Into::into),
                is_shared: false,
            });
        }
        Ok(claims)
    }
}

impl PodSetInfo {
    pub fn new(name: &str, count: i32, template: &Field) -> Self {
        Self {
            name: name.to_lowercase(),
            count,
            count_for_kueue: count,
            running: StatusCounts::default(),
            may_have_more: false,
            goal: Goal::Forever,
            path: template.path.clone(),
            default: None,
            priority_class: None,
            sidecars: Vec::new(),
            volumes: Vec::new(),
            claims: Arc::default(),
            labels: BTreeMap::new(),
            exclusive: Vec::new(),
            starts_late: false,
        }
    }

    pub fn label(mut self, key: &str, value: impl ToString) -> Self {
        self.labels.insert(key.into(), value.to_string());
        self
    }

    pub fn with_goal(self, goal: Goal) -> Self {
        Self { goal, ..self }
    }

    /// The template as written, or else the default.
    pub fn template<'a>(&'a self, root: &Field<'a>) -> Result<Field<'a>, WorkloadError> {
        let mut template = root.at(&self.path);
        if let Some(default) = &self.default
            && !template.is_set()
        {
            template.value = default;
        }
        template.object()
    }

    /// The pod set as planning sees it: the template, with what the controller adds and without any request's annotations.
    pub fn pod_set(self, root: &Field) -> Result<PodSet, WorkloadError> {
        let written = self.template(root)?;
        let mut template = PodTemplateSpec {
            metadata: written.get("metadata").optional()?,
            spec: Some(written.get("spec").required()?),
        };
        if written.value["kind"] == "Pod" {
            // The rest of a Pod's metadata is about that one object.
            let ObjectMeta {
                labels,
                annotations,
                ..
            } = template.metadata.unwrap_or_default();
            template.metadata = Some(ObjectMeta {
                labels,
                annotations,
                ..ObjectMeta::default()
            });
        }
        annotations::remove(&mut template);

        let pod = template.spec.get_or_insert_default();
        let newer_fields = NewerFields::between(written.get("spec").value, pod);
        if pod.containers.is_empty() {
            return Err(written
                .get("spec")
                .get("containers")
                .fault("is missing or empty"));
        }
        // The server refuses a template that mounts a volume it lacks, and the claims may not exist yet.
        let per_pod: HashSet<_> = self
            .claims
            .iter()
            .filter(|claim| !claim.is_shared)
            .map(|claim| &claim.volume)
            .collect();
        drop_mounts(pod, |name| per_pod.contains(name));
        if pod.priority_class_name.as_deref().is_none_or(str::is_empty)
            && self.priority_class.is_some()
        {
            pod.priority_class_name = self.priority_class;
        }
        pod.containers.extend(self.sidecars);
        for volume in self.volumes {
            pod.volumes.get_or_insert_default().push(volume);
        }
        Ok(PodSet {
            newer_fields,
            ..PodSet::new(self.name, self.count_for_kueue, template)
        })
    }
}

pub(crate) fn drop_mounts(pod: &mut PodSpec, is_dropped: impl Fn(&String) -> bool) {
    for container in all_containers_mut(pod) {
        if let Some(mounts) = &mut container.volume_mounts {
            mounts.retain(|mount| !is_dropped(&mount.name));
        }
        if let Some(devices) = &mut container.volume_devices {
            devices.retain(|device| !is_dropped(&device.name));
        }
    }
}
