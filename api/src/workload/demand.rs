//! Which pods a workload wants now.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::{
    kind::Kind,
    progress::{Goal, Stage, Tally, reported, unsigned},
};
use crate::inventory::{self, members, text};

const LONGEST_NAME: usize = 253;

/// What a workload asks of the cluster, by its spec and its status.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Demand {
    pub kind: &'static Kind,
    pub api_version: String,
    pub name: String,
    /// `None` for a manifest.
    pub uid: Option<String>,
    /// Each of its pods matches one of these.
    pub selectors: Vec<Selector>,
    pub(crate) stage: Stage,
    pub(crate) sets: Vec<SetDemand>,
    /// `None` if its kind has none, or its controller has written no status.
    pub(crate) tally: Option<Tally>,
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

    pub fn of_kind(kind: &'static Kind, object: &Value) -> Option<Self> {
        let slots = kind.slots_of(object).ok()?.into_iter();
        let status = &object["status"];
        let has_status = members(status).next().is_some();
        let tally = |(live, ready): (&str, &str)| Tally {
            live: reported(&status[live]),
            ready: reported(&status[ready]),
        };
        Some(Self {
            kind,
            api_version: text(&object["apiVersion"]).into(),
            name: inventory::name(object).into(),
            uid: object["metadata"]["uid"].as_str().map(Into::into),
            selectors: (kind.selectors)(kind, object),
            stage: (kind.stage)(kind, object),
            sets: slots
                .map(|slot| SetDemand {
                    name: slot.name,
                    count: unsigned(slot.count),
                    goal: slot.goal,
                })
                .collect(),
            tally: kind.tally.filter(|_| has_status).map(tally),
        })
    }

    /// Whether a pod with these labels is its own, by way of this controller.
    pub(crate) fn makes_through(
        &self,
        maker: &OwnerReference,
        labels: &BTreeMap<String, String>,
    ) -> bool {
        // Deployments' selectors may overlap. A ReplicaSet has its Deployment's name, cut to fit, and a hash.
        let stem = labels
            .get("pod-template-hash")
            .and_then(|hash| maker.name.strip_suffix(hash)?.strip_suffix('-'));
        let is_cut = |stem: &str| maker.name.len() == LONGEST_NAME && self.name.starts_with(stem);
        self.kind.makes_through.contains(&&*maker.kind)
            && self
                .selectors
                .iter()
                .any(|selector| selector.matches(labels))
            && stem.is_none_or(|stem| stem == self.name || is_cut(stem))
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.stage == Stage::Suspended
    }

    /// How many pods its spec has run together, whatever is left to do.
    pub fn at_once(&self) -> usize {
        self.sets
            .iter()
            .map(|set| set.count)
            .fold(0, usize::saturating_add)
    }
}
