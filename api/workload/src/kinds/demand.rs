//! Which pods a workload wants now.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::{
    kind::{ANY_KIND, Kind},
    pod_set_info::PodSetInfo,
    progress::{Goal, Life, StatusCounts, reported, unsigned},
};
use crate::inventory::{self, members, text};

const MAX_NAME_LENGTH: usize = 253;

/// What a workload asks of the cluster, by its spec and its status.
#[derive(Clone, Debug)]
pub struct Demand {
    pub kind: &'static Kind,
    pub api_version: String,
    pub name: String,
    /// `None` for a manifest.
    pub uid: Option<String>,
    /// Each of its pods matches one of these.
    pub selectors: Vec<Selector>,
    pub(crate) stage: Life,
    pub(crate) sets: Vec<SetDemand>,
    /// The pod counts in its status. `None` if its kind has none, or its controller has written no status.
    pub(crate) status_counts: Option<StatusCounts>,
}

#[derive(Clone, Debug)]
pub(crate) struct SetDemand {
    pub name: String,
    pub count: usize,
    pub goal: Goal,
}

impl Demand {
    /// `None` for an object of another kind, or one whose pod sets cannot be read.
    pub fn of(object: &Value) -> Option<Self> {
        Self::of_kind(Kind::of(object)?, object)
    }

    /// For a workload that runs as another object, such as a TrainJob, if its own status says that it has ended.
    /// The other object may be gone by then.
    pub(crate) fn of_ended(object: &Value) -> Option<Self> {
        let kind = Kind::of(object)?;
        let demand = Self::of_pod_sets(kind, object, Vec::new());
        if kind.runs_as.is_some() && demand.stage.is_over() {
            Some(demand)
        } else {
            None
        }
    }

    pub fn of_kind(kind: &'static Kind, object: &Value) -> Option<Self> {
        Some(Self::of_pod_sets(
            kind,
            object,
            kind.pod_set_infos(object).ok()?,
        ))
    }

    fn of_pod_sets(kind: &'static Kind, object: &Value, infos: Vec<PodSetInfo>) -> Self {
        let status = &object["status"];
        let has_status = members(status).next().is_some();
        let status_counts = match kind.status_counts {
            Some((live, ready)) if has_status => Some(StatusCounts {
                live: reported(&status[live]),
                ready: reported(&status[ready]),
            }),
            _ => None,
        };
        Self {
            kind,
            api_version: text(&object["apiVersion"]).into(),
            name: inventory::name(object).into(),
            uid: object["metadata"]["uid"].as_str().map(Into::into),
            selectors: (kind.selectors)(kind, object),
            stage: (kind.life)(kind, object),
            sets: infos
                .into_iter()
                .map(|info| SetDemand {
                    name: info.name,
                    count: unsigned(info.count),
                    goal: info.goal,
                })
                .collect(),
            status_counts,
        }
    }

    /// Whether a pod with these labels, and with this controller as its owner, belongs to the workload.
    pub(crate) fn makes_through(
        &self,
        owner: &OwnerReference,
        labels: &BTreeMap<String, String>,
    ) -> bool {
        if self.kind.makes_through != ANY_KIND && !self.may_have_made(owner, labels) {
            return false;
        }
        self.selectors
            .iter()
            .any(|selector| selector.matches(labels))
    }

    /// Whether the workload may have made the owner of a pod with these labels.
    fn may_have_made(&self, owner: &OwnerReference, labels: &BTreeMap<String, String>) -> bool {
        if !self.kind.makes_through.contains(&owner.kind.as_str()) {
            return false;
        }
        // The selectors of two Deployments may overlap, so compare names too. A ReplicaSet is named
        // `<deployment>-<pod-template-hash>`, with the Deployment's name truncated to fit.
        let Some(hash) = labels.get("pod-template-hash") else {
            return true;
        };
        let Some(prefix) = owner
            .name
            .strip_suffix(hash)
            .and_then(|rest| rest.strip_suffix('-'))
        else {
            return true;
        };
        let may_be_truncated = owner.name.len() == MAX_NAME_LENGTH;
        prefix == self.name || (may_be_truncated && self.name.starts_with(prefix))
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.stage == Life::Suspended
    }

    /// How many pods run at once according to its spec, however much work is left.
    pub fn at_once(&self) -> usize {
        self.sets
            .iter()
            .map(|set| set.count)
            .fold(0, usize::saturating_add)
    }
}
