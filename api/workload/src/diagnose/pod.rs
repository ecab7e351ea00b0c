//! The fields of a Pod that a diagnosis reads.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{ContainerStatus, Pod, PodCondition},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::ResourceExt;
use provreq_api::{annotations, internal::ANNOTATION_KEYS};
use serde_json::{Map, Value, json};

use crate::plan::needs::Needs;

/// The fields of a Pod that a diagnosis reads. It takes much less memory than the Pod.
#[derive(Clone, Debug)]
pub struct PodInfo {
    pub namespace: String,
    pub name: String,
    pub uid: Option<String>,
    pub(super) resource_version: Option<String>,
    /// The request that it names.
    pub request: Option<String>,
    /// The class that it names.
    pub class: Option<String>,
    /// Its controller, or else its first owner.
    pub owner: Option<OwnerReference>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(super) created: Option<Timestamp>,
    pub(super) binding: Option<Binding>,
    pub(crate) needs: Needs,
    pub(crate) state: PodState,
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub node: String,
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PodState {
    /// The pod has a scheduling gate, or the scheduler has not tried it yet. This holds the scheduler's message, if
    /// any.
    NotAttempted(String),
    /// The scheduler has found no node for the pod. This holds the scheduler's message.
    Unschedulable(String),
    /// The pod has a node and is not ready. This holds the problem of a container, if there is one.
    Starting(Option<String>),
    Ready,
    Succeeded,
    Failed,
    /// It is being deleted.
    Terminating,
}

impl PodInfo {
    /// Whether the scheduler has refused the pod before it looked at any node, as it does for a missing claim.
    ///
    /// For every other reason, the scheduler's message counts nodes, as in `0/5 nodes are available: 5 Insufficient
    /// cpu.`
    pub fn failed_prefilter(&self) -> bool {
        let PodState::Unschedulable(message) = &self.state else {
            return false;
        };
        message
            .split_once(" nodes are available: ")
            .is_some_and(|(_, reasons)| reasons.starts_with(char::is_alphabetic))
    }

    pub fn of(pod: &Pod) -> Self {
        let created = pod.creation_timestamp().map(|time| time.0);
        let node = pod
            .spec
            .as_ref()
            .and_then(|spec| spec.node_name.clone())
            .filter(|name| !name.is_empty());
        let scheduled = condition(pod, "PodScheduled").filter(|found| found.status == "True");
        let since = scheduled
            .and_then(|found| Some(found.last_transition_time.as_ref()?.0))
            .or(created);
        let owners = pod.owner_references();
        Self {
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
            uid: pod.uid(),
            resource_version: pod.resource_version(),
            request: annotations::request(pod).map(Into::into),
            class: annotations::class(pod).map(Into::into),
            owner: owners
                .iter()
                .find(|owner| owner.controller == Some(true))
                .or(owners.first())
                .cloned(),
            labels: pod.labels().clone(),
            created,
            state: PodState::of(pod, node.as_deref()),
            binding: node.map(|node| Binding { node, since }),
            needs: pod.spec.as_ref().and_then(Needs::of).unwrap_or_default(),
        }
    }

    pub fn node(&self) -> Option<&str> {
        self.binding.as_ref().map(|binding| binding.node.as_str())
    }

    /// The labels that its node must have.
    pub fn node_selector(&self) -> &BTreeMap<String, String> {
        &self.needs.node_selector
    }

    /// Returns the merge patch that removes the pod's request annotations. The server rejects it if the pod has
    /// changed since it was read.
    pub fn remove_request_patch(&self) -> Value {
        let keys = ANNOTATION_KEYS.into_iter().flat_map(<[&str; 2]>::from);
        let annotations: Map<_, _> = keys.map(|key| (key.to_owned(), Value::Null)).collect();
        json!({ "metadata": { "resourceVersion": self.resource_version, "annotations": annotations } })
    }

    /// Whether it has neither ended nor been deleted.
    pub fn is_live(&self) -> bool {
        !matches!(
            self.state,
            PodState::Succeeded | PodState::Failed | PodState::Terminating
        )
    }

    /// Whether the scheduler has found no node for it.
    pub fn is_refused(&self) -> bool {
        matches!(self.state, PodState::Unschedulable(_))
    }
}

impl PodState {
    fn of(pod: &Pod, node: Option<&str>) -> Self {
        match pod
            .status
            .as_ref()
            .and_then(|status| status.phase.as_deref())
        {
            Some("Succeeded") => Self::Succeeded,
            Some("Failed") => Self::Failed,
            _ if pod.metadata.deletion_timestamp.is_some() => Self::Terminating,
            _ if node.is_none() => Self::without_node(pod),
            _ if condition(pod, "Ready").is_some_and(|ready| ready.status == "True") => Self::Ready,
            _ => Self::Starting(container_problem(pod)),
        }
    }

    fn without_node(pod: &Pod) -> Self {
        let scheduled = condition(pod, "PodScheduled");
        let message = scheduled
            .and_then(|found| found.message.clone())
            .unwrap_or_default();
        let gates = pod
            .spec
            .as_ref()
            .and_then(|spec| spec.scheduling_gates.as_ref());
        let is_gated = gates.is_some_and(|gates| !gates.is_empty());
        let is_refused = match scheduled {
            Some(found) => found.reason.as_deref() == Some("Unschedulable"),
            // A pod without a uid comes from a manifest. The user wants to know what happens if it finds no node.
            None => pod.metadata.uid.is_none(),
        };
        if is_refused && !is_gated {
            Self::Unschedulable(message)
        } else {
            Self::NotAttempted(message)
        }
    }
}

fn container_problem(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let init_containers = status.init_container_statuses.iter().flatten();
    let containers = status.container_statuses.iter().flatten();
    init_containers
        .chain(containers)
        .find_map(problem_of_container)
}

fn problem_of_container(container: &ContainerStatus) -> Option<String> {
    let state = container.state.as_ref()?;
    let (reason, message) = match (&state.waiting, &state.terminated) {
        (Some(waiting), _) => (waiting.reason.as_deref()?, &waiting.message),
        (_, Some(ended)) if ended.exit_code != 0 => {
            (ended.reason.as_deref().unwrap_or("Error"), &ended.message)
        }
        _ => return None,
    };
    if matches!(reason, "ContainerCreating" | "PodInitializing") {
        return None;
    }
    let detail = message
        .as_ref()
        .map(|message| format!(": {message}"))
        .unwrap_or_default();
    Some(format!(
        "the container {} is in {reason}{detail}",
        container.name
    ))
}

fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status
        .as_ref()?
        .conditions
        .iter()
        .flatten()
        .find(|found| found.type_ == type_)
}
