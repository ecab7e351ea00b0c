//! One way of getting a workload its nodes.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::Toleration;
use provreq_api::kueue::PARAMETER_ANNOTATION_PREFIX;
use provreq_workload::internal::Placement;

use crate::provision::description::Description;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

/// A change to a provision's pods or class, and how long to wait for it. See [`Provision::alternative`](crate::provision::Provision::alternative).
///
/// It can change the pods' node selector and tolerations, which a suspended Job allows too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Alternative {
    pub(super) name: String,
    pub(super) patience: Duration,
    pub(super) class: Option<String>,
    parameters: BTreeMap<String, String>,
    placement: Placement,
    pub(super) pod_sets: Vec<String>,
}

impl Alternative {
    /// An alternative that changes nothing yet. Its name is stored, and later says which alternative won.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            patience: DEFAULT_TIMEOUT,
            class: None,
            parameters: BTreeMap::new(),
            placement: Placement::default(),
            pod_sets: Vec::new(),
        }
    }

    /// Goes on to the next alternative if this has no booking after this long. The default is five minutes.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Sets the class, in place of the provision's.
    pub fn class(mut self, class: impl Into<String>) -> Self {
        self.class = Some(class.into());
        self
    }

    /// Sets a parameter, in place of the provision's.
    pub fn parameter(mut self, key: &str, value: impl Into<String>) -> Self {
        self.parameters
            .insert(format!("{PARAMETER_ANNOTATION_PREFIX}{key}"), value.into());
        self
    }

    /// Has the pods select nodes with this label, in place of their own value for it.
    pub fn node_selector(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.placement
            .node_selector
            .insert(key.into(), value.into());
        self
    }

    /// Adds a toleration to the pods.
    pub fn toleration(mut self, mut toleration: Toleration) -> Self {
        // The server drops empty fields, and detaching would then not recognize the toleration.
        let Toleration {
            key,
            operator,
            value,
            effect,
            ..
        } = &mut toleration;
        for field in [key, operator, value, effect] {
            field.take_if(|text| text.is_empty());
        }
        self.placement.tolerations.push(toleration);
        self
    }

    /// Changes only the pods of this set, and of others given here. By default it changes all that need capacity.
    pub fn only_for(mut self, pod_set: impl Into<String>) -> Self {
        self.pod_sets.push(pod_set.into());
        self
    }

    pub(super) fn changes_the_request(&self) -> bool {
        self.class.is_some() || !self.parameters.is_empty()
    }

    /// Whether it changes where the pods of this set go.
    pub(super) fn changes_placement_of(&self, pod_set: &str) -> bool {
        self.placement != Placement::default()
            && (self.pod_sets.is_empty() || self.pod_sets.iter().any(|name| name == pod_set))
    }

    pub(super) fn apply_to(&self, description: &mut Description) {
        if self.class.is_some() {
            description.class = self.class.clone();
        }
        description
            .workload
            .annotations
            .extend(self.parameters.clone());
        for set in &mut description.workload.pod_sets {
            if !self.pod_sets.is_empty() && !self.pod_sets.contains(&set.name) {
                continue;
            }
            self.placement.apply_to(&mut set.template);
            let mut placement = self.placement.clone();
            // A TrainJob's patch replaces the whole list.
            if !placement.tolerations.is_empty() {
                let all = set
                    .template
                    .spec
                    .iter()
                    .flat_map(|pod| pod.tolerations.iter().flatten());
                placement.tolerations = all.cloned().collect();
            }
            description.placements.insert(set.name.clone(), placement);
        }
    }
}
