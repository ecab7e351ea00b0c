//! One pod template within a workload.

use k8s_openapi::api::core::v1::{Container, PodTemplateSpec};
use kube::core::ObjectMeta;
use serde_json::Value;

use super::{
    error::WorkloadError,
    field::{Field, Path},
    progress::Goal,
};
use crate::{annotations, kueue::PodSet};

/// Where a workload keeps a pod template, and what its controller makes of it.
pub(super) struct Slot {
    pub name: String,
    pub count: i32,
    pub goal: Goal,
    pub path: Path,
    /// What the controller uses when the template is left out.
    pub default: Option<Value>,
    /// The containers that the controller adds.
    pub sidecars: Vec<Container>,
    /// The volumes that the controller adds, each for one pod only.
    pub volumes_per_pod: Vec<String>,
}

impl Slot {
    pub fn new(name: &str, count: i32, template: &Field) -> Self {
        Self {
            name: name.to_lowercase(),
            count,
            goal: Goal::Forever,
            path: template.path.clone(),
            default: None,
            sidecars: Vec::new(),
            volumes_per_pod: Vec::new(),
        }
    }

    /// For a spec that has `replicas` and a `template`.
    pub fn replicated(name: &str, spec: &Field) -> Result<Self, WorkloadError> {
        Ok(Self::new(name, spec.get("replicas").times(1)?, &spec.get("template")))
    }

    pub fn until(self, goal: Goal) -> Self {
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

    pub fn pod_set(self, root: &Field) -> Result<PodSet, WorkloadError> {
        let written = self.template(root)?;
        let mut template = PodTemplateSpec {
            metadata: written.get("metadata").optional()?,
            spec: Some(written.get("spec").required()?),
        };
        if self.path.split_key().is_none() {
            // The rest of a Pod's metadata is about that one object.
            let ObjectMeta { labels, annotations, .. } = template.metadata.unwrap_or_default();
            template.metadata = Some(ObjectMeta { labels, annotations, ..ObjectMeta::default() });
        }
        annotations::remove(&mut template);

        let pod = template.spec.get_or_insert_default();
        if pod.containers.is_empty() {
            return Err(written.get("spec").get("containers").fault("is missing or empty"));
        }
        // The server refuses a template that mounts a volume it lacks, and the claims may not exist yet.
        for container in pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten()) {
            if let Some(mounts) = &mut container.volume_mounts {
                mounts.retain(|mount| !self.volumes_per_pod.contains(&mount.name));
            }
            if let Some(devices) = &mut container.volume_devices {
                devices.retain(|device| !self.volumes_per_pod.contains(&device.name));
            }
        }
        pod.containers.extend(self.sidecars);
        Ok(PodSet::new(self.name, self.count, template))
    }
}
