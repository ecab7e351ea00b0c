//! What pods need in order to use a provisioned request.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodTemplateSpec, Toleration};
use provreq_api::internal::{ANNOTATION_KEYS, REQUEST_KEYS};

use super::{error::AttachError, kind::Kind};

/// The annotations and node selector for the pods of a provisioned request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodUpdates {
    /// The workload's pod sets that get them, merged ones included.
    pub pod_sets: Vec<String>,
    /// The annotations that name the request and its class. Without any, the pods are to name no request.
    pub annotations: BTreeMap<String, String>,
    /// The entries that the config takes from the request's details.
    pub node_selector: BTreeMap<String, String>,
    /// The details that the config asks for and the request lacks. Their entries are left out.
    pub missing_details: Vec<String>,
    pub(crate) skipped: Vec<String>,
    /// By pod set, how the pods that were asked for differ from the workload's.
    pub(crate) placements: BTreeMap<String, Placement>,
    /// The workload's kind, if the caller has described it.
    pub(crate) kind: Option<&'static Kind>,
}

/// A change to which nodes pods may go to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// These replace the pods' own values.
    pub node_selector: BTreeMap<String, String>,
    /// These are added to the pods' own.
    pub tolerations: Vec<Toleration>,
}

impl Eq for Placement {}

impl Placement {
    /// A toleration that is there already is not added.
    pub fn apply_to(&self, template: &mut PodTemplateSpec) {
        for (key, value) in &self.node_selector {
            let pod = template.spec.get_or_insert_default();
            let selector = pod.node_selector.get_or_insert_default();
            selector.insert(key.clone(), value.clone());
        }
        for toleration in &self.tolerations {
            let pod = template.spec.get_or_insert_default();
            let all = pod.tolerations.get_or_insert_default();
            if !all.contains(toleration) {
                all.push(toleration.clone());
            }
        }
    }
}

impl PodUpdates {
    /// Writes the updates to the template of the named pod set. A set that needed no capacity is left
    /// as it is, and so is the template on an error. Older annotations that name another request are removed.
    ///
    /// # Errors
    ///
    /// If there is no such pod set, or the template already selects other nodes.
    pub fn attach(&self, pod_set: &str, template: &mut PodTemplateSpec) -> Result<(), AttachError> {
        if self.skips(pod_set) {
            return Ok(());
        }
        if !self.pod_sets.iter().any(|name| name == pod_set) {
            return Err(AttachError::UnknownPodSet {
                name: pod_set.into(),
                known: self.pod_sets.clone(),
            });
        }
        let mut placed = template.clone();
        if let Some(placement) = self.placements.get(pod_set) {
            placement.apply_to(&mut placed);
        }
        self.check_node_selector(&placed)?;
        *template = placed;
        if self.annotations.is_empty() {
            provreq_api::annotations::remove(template);
        } else {
            let metadata = template.metadata.get_or_insert_default();
            self.annotate(metadata.annotations.get_or_insert_default());
        }
        if !self.node_selector.is_empty() {
            let pod = template.spec.get_or_insert_default();
            pod.node_selector
                .get_or_insert_default()
                .extend(self.node_selector.clone());
        }
        Ok(())
    }

    /// Fails if the template selects another value for a label that the updates select.
    fn check_node_selector(&self, template: &PodTemplateSpec) -> Result<(), AttachError> {
        let Some(pod) = &template.spec else {
            return Ok(());
        };
        for (key, existing) in pod.node_selector.iter().flatten() {
            if let Some(wanted) = self.node_selector.get(key)
                && wanted != existing
            {
                return Err(AttachError::SelectorConflict {
                    key: key.clone(),
                    existing: existing.clone(),
                    wanted: wanted.clone(),
                });
            }
        }
        Ok(())
    }

    pub(crate) fn skips(&self, pod_set: &str) -> bool {
        self.skipped.iter().any(|name| name == pod_set)
    }

    /// Older keys stay only where they name this request, as after [`annotations::set`] with both spellings.
    fn annotate(&self, existing: &mut BTreeMap<String, String>) {
        let (consume, older_consume) = REQUEST_KEYS;
        let keeps_older = existing.get(older_consume) == self.annotations.get(consume);
        for (current, older) in ANNOTATION_KEYS {
            existing.remove(older);
            if keeps_older && let Some(value) = self.annotations.get(current) {
                existing.insert(older.into(), value.clone());
            }
        }
        existing.extend(self.annotations.clone());
    }
}
