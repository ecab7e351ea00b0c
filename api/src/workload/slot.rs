//! One pod template within a workload.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use kube::core::ObjectMeta;
use serde_json::Value;

use super::{
    error::WorkloadError,
    field::{Field, Path},
    progress::{Goal, Tally},
};
use crate::{annotations, kueue::PodSet};

/// Where a workload keeps a pod template, and what its controller makes of it.
pub(crate) struct Slot {
    pub name: String,
    pub count: i32,
    /// Kueue knows less of the controller's defaults and limits.
    pub count_for_kueue: i32,
    /// The pods that it has already, for a kind that outlives a booking.
    pub running: Tally,
    pub goal: Goal,
    pub path: Path,
    /// What the controller uses when the template is left out.
    pub default: Option<Value>,
    /// The containers that the controller adds.
    pub sidecars: Vec<Container>,
    /// The volumes that the controller adds.
    pub claims: Arc<[Claim]>,
    /// The labels that the controller adds, beside those in the kind's record.
    pub labels: BTreeMap<String, String>,
    /// The label of a required rule that the controller adds.
    pub hidden_rule: Option<&'static str>,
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
        let claim = |template: &Field| {
            let class = template.value["spec"]["storageClassName"]
                .as_str()
                .map(Into::into);
            Ok(Self {
                volume: template.descend("metadata.name").required()?,
                class,
                is_shared: false,
            })
        };
        list.items()?.iter().map(claim).collect()
    }
}

impl Slot {
    pub fn new(name: &str, count: i32, template: &Field) -> Self {
        Self {
            name: name.to_lowercase(),
            count,
            count_for_kueue: count,
            running: Tally::default(),
            goal: Goal::Forever,
            path: template.path.clone(),
            default: None,
            sidecars: Vec::new(),
            claims: Arc::default(),
            labels: BTreeMap::new(),
            hidden_rule: None,
            starts_late: false,
        }
    }

    pub fn label(mut self, key: &str, value: impl ToString) -> Self {
        self.labels.insert(key.into(), value.to_string());
        self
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
        pod.containers.extend(self.sidecars);
        Ok(PodSet::new(self.name, self.count_for_kueue, template))
    }
}

pub(crate) fn drop_mounts(pod: &mut PodSpec, is_dropped: impl Fn(&String) -> bool) {
    for container in pod
        .containers
        .iter_mut()
        .chain(pod.init_containers.iter_mut().flatten())
    {
        if let Some(mounts) = &mut container.volume_mounts {
            mounts.retain(|mount| !is_dropped(&mount.name));
        }
        if let Some(devices) = &mut container.volume_devices {
            devices.retain(|device| !is_dropped(&device.name));
        }
    }
}
