//! Which pods a workload wants now.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::{
    kind::{ANY_KIND, Kind},
    progress::{Goal, Life, Tally, reported, unsigned},
    slot::Slot,
};
use crate::inventory::{self, members, text};

const LONGEST_NAME: usize = 253;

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

    /// For a workload that runs as another object, and has ended by its own status. That object may be gone.
    pub(crate) fn of_ended(object: &Value) -> Option<Self> {
        let kind = Kind::of(object).filter(|kind| kind.runs_as.is_some())?;
        Some(Self::of_slots(kind, object, Vec::new())).filter(|demand| demand.stage.is_over())
    }

    pub fn of_kind(kind: &'static Kind, object: &Value) -> Option<Self> {
        Some(Self::of_slots(kind, object, kind.slots_of(object).ok()?))
    }

    fn of_slots(kind: &'static Kind, object: &Value, slots: Vec<Slot>) -> Self {
        let status = &object["status"];
        let has_status = members(status).next().is_some();
        let tally = |(live, ready): (&str, &str)| Tally {
            live: reported(&status[live]),
            ready: reported(&status[ready]),
        };
        Self {
            kind,
            api_version: text(&object["apiVersion"]).into(),
            name: inventory::name(object).into(),
            uid: object["metadata"]["uid"].as_str().map(Into::into),
            selectors: (kind.selectors)(kind, object),
            stage: (kind.stage)(kind, object),
            sets: slots
                .into_iter()
                .map(|slot| SetDemand {
                    name: slot.name,
                    count: unsigned(slot.count),
                    goal: slot.goal,
                })
                .collect(),
            tally: kind.tally.filter(|_| has_status).map(tally),
        }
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
        let is_its_maker = self.kind.makes_through.contains(&&*maker.kind)
            && stem.is_none_or(|stem| stem == self.name || is_cut(stem));
        let mut selectors = self.selectors.iter();
        (is_its_maker || self.kind.makes_through == ANY_KIND)
            && selectors.any(|selector| selector.matches(labels))
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.stage == Life::Suspended
    }

    /// How many pods its spec has run together, whatever is left to do.
    pub fn at_once(&self) -> usize {
        self.sets
            .iter()
            .map(|set| set.count)
            .fold(0, usize::saturating_add)
    }
}
