//! From a template as given to one that shows the pods as admission will make them.

use json_patch::{Patch, PatchOperation};
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, PodTemplate};
use kube::{ResourceExt, api::ObjectMeta};
use provreq_workload::internal::LEADER_WORKER_SET_LABEL;
use serde_json::json;

use super::marks::Digest;

/// The annotation on a template that holds what the dry run changed in it, as a JSON patch.
const CHANGES: &str = "provreq/dry-run-changes";
/// The server's refusals name the pod, so with a fixed name they read the same each time.
pub(super) const POD_NAME: &str = "provreq-dry-run";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Whether each template is built from a Pod that the server has made in a dry run.
///
/// The autoscaler takes a template as it stands. Real pods also get LimitRange defaults, RuntimeClass
/// overhead and injected sidecars, and then may not fit the nodes that were bought for them. A dry run shows
/// those, stores nothing, and needs the permission to create pods. It is made once for each template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DryRun {
    /// Fail with [`DryRunFailed`](super::ProvisionError::DryRunFailed) if the server refuses the pod. Without the permission
    /// to try, or if a webhook is silent for 15 seconds, use the template as given and warn.
    #[default]
    BestEffort,
    /// Fail in those cases too.
    Strict,
    /// Make no dry run.
    Off,
}

/// A pod as a controller would make it from the template.
pub(super) fn pod_for(given: &PodTemplate) -> Pod {
    let template = given.template.clone().unwrap_or_default();
    let ObjectMeta {
        mut labels,
        annotations,
        ..
    } = template.metadata.unwrap_or_default();
    // That operator's webhook adds nothing that the template lacks and a node has to provide.
    if let Some(labels) = &mut labels {
        labels.remove(LEADER_WORKER_SET_LABEL);
    }
    let metadata = ObjectMeta {
        name: Some(POD_NAME.into()),
        labels,
        annotations,
        ..ObjectMeta::default()
    };
    Pod {
        metadata,
        spec: template.spec,
        status: None,
    }
}

/// The template for pods like the one that the server has admitted.
pub(super) fn template_from_pod(admitted: Pod, given: &PodTemplate) -> PodTemplate {
    let mut result = given.clone();
    let template = result.template.get_or_insert_default();
    let ObjectMeta {
        mut labels,
        annotations,
        ..
    } = admitted.metadata;
    let given_labels = template.metadata.as_ref().and_then(|it| it.labels.as_ref());
    if let Some((key, name)) = given_labels.and_then(|it| it.get_key_value(LEADER_WORKER_SET_LABEL))
    {
        labels
            .get_or_insert_default()
            .insert(key.clone(), name.clone());
    }
    if labels.is_some() || annotations.is_some() || template.metadata.is_some() {
        let others = template.metadata.take().unwrap_or_default();
        template.metadata = Some(ObjectMeta {
            labels,
            annotations,
            ..others
        });
    }
    let given_spec = template.spec.take().unwrap_or_default();
    template.spec = admitted
        .spec
        .map(|spec| without_per_pod_fields(spec, &given_spec));
    result
}

/// Adds an annotation that says how the template differs from the given one.
pub(super) fn with_change_annotation(mut result: PodTemplate, given: &PodTemplate) -> PodTemplate {
    let changes = json_patch::diff(&json!(given.template), &json!(result.template));
    if !changes.is_empty() {
        result
            .annotations_mut()
            .insert(CHANGES.into(), json!(changes).to_string());
    }
    result
}

/// Removes what applies only to that one pod, or only until a controller ungates it.
fn without_per_pod_fields(mut admitted: PodSpec, given: &PodSpec) -> PodSpec {
    admitted.scheduling_gates = None;
    admitted.node_name.clone_from(&given.node_name);

    let is_given = |name: &String| {
        given
            .volumes
            .iter()
            .flatten()
            .any(|volume| volume.name == *name)
    };
    let mut tokens = Vec::new();
    for container in containers(&mut admitted) {
        let mounts = container.volume_mounts.iter().flatten();
        let generated =
            mounts.filter(|mount| mount.mount_path == TOKEN_PATH && !is_given(&mount.name));
        tokens.extend(generated.map(|mount| mount.name.clone()));
    }
    for container in containers(&mut admitted) {
        retain(&mut container.volume_mounts, |mount| {
            !tokens.contains(&mount.name)
        });
    }
    retain(&mut admitted.volumes, |volume| {
        !tokens.contains(&volume.name)
    });
    admitted
}

pub(super) fn containers(pod: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    pod.containers
        .iter_mut()
        .chain(pod.init_containers.iter_mut().flatten())
}

fn retain<T>(list: &mut Option<Vec<T>>, keeps: impl Fn(&T) -> bool) {
    list.get_or_insert_default().retain(keeps);
    list.take_if(|left| left.is_empty());
}

/// Applies to `wanted` the admission changes that are recorded on `live`. That needs no dry run, and does not
/// depend on what admission does today.
pub(super) fn with_changes_of(live: &PodTemplate, wanted: &PodTemplate) -> PodTemplate {
    let changes = live
        .annotations()
        .get(CHANGES)
        .and_then(|text| serde_json::from_str::<Patch>(text).ok());
    let has_same_digest = Digest::Pods.matches(wanted, live);
    let mut pods = json!(wanted.template);
    for change in changes.unwrap_or_default().0 {
        // If the pods differ, a change may only add a missing field, so that it cannot hide a value of the
        // user's.
        let fills_a_gap = matches!(&change, PatchOperation::Add(add) if pods.pointer(add.path.as_str()).is_none());
        if (has_same_digest || fills_a_gap) && json_patch::patch(&mut pods, &[change]).is_err() {
            return wanted.clone();
        }
    }
    let template = serde_json::from_value(pods).unwrap_or_else(|_| wanted.template.clone());
    PodTemplate {
        metadata: wanted.metadata.clone(),
        template,
    }
}
