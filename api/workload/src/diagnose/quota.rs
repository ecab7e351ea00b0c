//! Whether a ClusterQueue could ever admit a workload, by their specs. What is in doubt counts as fitting.

use std::fmt;

use k8s_openapi::api::core::v1::{Taint, Toleration};
use provreq_api::{
    internal::{Amounts, spell},
    kueue::QUEUE_LABEL,
};
use provreq_schema::quantity;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    diagnose::views::{ClusterQueue, ResourceGroup},
    inventory::{self, FLAVOR, Inventory, WORKLOAD, items, members, text},
    kinds::{self, Workload},
    plan::needs::Needs,
};

/// With it, Kueue may admit a Job with fewer pods.
const PARTIAL_ANNOTATION: &str = "kueue.x-k8s.io/job-min-parallelism";

pub(crate) enum Misfit {
    NotCovered {
        resource: String,
    },
    ExceedsQuota {
        resource: String,
        needed: i128,
        quota: i128,
    },
    /// With why the first of the flavors does not suit.
    NoFlavor {
        flavor: String,
        reason: String,
    },
}

/// The pods that Kueue admits together: each set's count, and what one pod needs.
pub(crate) fn admitted_together(object: &Value) -> Vec<(i128, Needs)> {
    let read = match inventory::type_of(object) {
        WORKLOAD => Workload::deserialize(object).ok(),
        _ => kinds::read(object).ok(),
    };
    let parts = i128::from(
        separate_admissions(object)
            .map_or(1, |(_, count)| count)
            .max(1),
    );
    let sets = read
        .into_iter()
        .flat_map(|read| read.pod_sets)
        .filter(|set| set.count > 0);
    sets.filter_map(|set| {
        Some((
            i128::from(set.count) / parts,
            Needs::of(set.template.spec.as_ref()?)?,
        ))
    })
    .collect()
}

/// For a kind that Kueue admits a part at a time, the word for one part and how many there are.
pub(crate) fn separate_admissions(object: &Value) -> Option<(&'static str, i32)> {
    let part = match text(&object["kind"]) {
        "Deployment" => "pod",
        "LeaderWorkerSet" => "group",
        _ => return None,
    };
    Some((
        part,
        i32::deserialize(&object["spec"]["replicas"]).unwrap_or(1),
    ))
}

pub(crate) fn may_be_admitted_in_part(object: &Value) -> bool {
    // With the label only on its pods, each is admitted by itself.
    let is_on_pods_only = object["spec"]["template"]["metadata"]["labels"][QUEUE_LABEL].is_string()
        && object["metadata"]["labels"][QUEUE_LABEL].is_null();
    (is_on_pods_only && separate_admissions(object).is_none())
        || object["metadata"]["annotations"][PARTIAL_ANNOTATION].is_string()
        || items(&object["spec"]["podSets"])
            .iter()
            .any(|set| set["minCount"].is_number())
}

impl Misfit {
    pub fn of<'a>(all: &Inventory<'a>, queue: ClusterQueue<'a>, object: &Value) -> Option<Self> {
        let is_quota_final = !queue.can_borrow() && !may_be_admitted_in_part(object);
        let sets = admitted_together(object);
        for (count, needs) in &sets {
            for (resource, amount) in needs.resources.nanos().filter(|(_, amount)| *amount > 0) {
                let Some(group) = queue.groups().find(|group| group.covers(resource)) else {
                    return Some(Self::NotCovered {
                        resource: resource.into(),
                    });
                };
                let of_all = sets.iter().map(|(count, needs)| {
                    needs
                        .resources
                        .amount(resource)
                        .unwrap_or(0)
                        .saturating_mul(*count)
                });
                let beyond = exceeds(
                    group,
                    resource,
                    amount.saturating_mul(*count),
                    of_all.fold(0, i128::saturating_add),
                );
                if let Some(misfit) = beyond
                    .filter(|_| is_quota_final)
                    .or_else(|| no_flavor(all, group, needs))
                {
                    return Some(misfit);
                }
            }
        }
        None
    }
}

/// One pod set has to fit one flavor, and all of them all flavors.
fn exceeds(group: ResourceGroup, resource: &str, of_one: i128, of_all: i128) -> Option<Misfit> {
    let nanos = |written: &Value| {
        quantity::nanos(
            &written
                .as_str()
                .map_or_else(|| written.to_string(), Into::into),
        )
    };
    let quotas: Vec<_> = group.quotas(resource).map(nanos).collect::<Option<_>>()?;
    let limits = [
        (of_one, *quotas.iter().max()?),
        (of_all, quotas.iter().copied().fold(0, i128::saturating_add)),
    ];
    let (needed, quota) = limits.into_iter().find(|(needed, quota)| needed > quota)?;
    Some(Misfit::ExceedsQuota {
        resource: resource.into(),
        needed,
        quota,
    })
}

fn no_flavor<'a>(all: &Inventory<'a>, group: ResourceGroup<'a>, needs: &Needs) -> Option<Misfit> {
    let unsuited = |name| {
        Some((
            name,
            why_not(&all.find(FLAVOR, None, name)?.object["spec"], needs)?,
        ))
    };
    let (flavor, reason) = group
        .flavors()
        .map(unsuited)
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .next()?;
    Some(Misfit::NoFlavor {
        flavor: flavor.into(),
        reason,
    })
}

fn why_not(flavor: &Value, needs: &Needs) -> Option<String> {
    let mut needs = needs.clone();
    needs.tolerations.extend(
        items(&flavor["tolerations"])
            .iter()
            .flat_map(Toleration::deserialize),
    );
    let mut taints = items(&flavor["nodeTaints"])
        .iter()
        .flat_map(Taint::deserialize);
    if let Some(taint) =
        taints.find(|taint| taint.effect != "PreferNoSchedule" && !needs.tolerates(taint))
    {
        return Some(format!("the pods do not tolerate its taint {}", taint.key));
    }
    members(&flavor["nodeLabels"]).find_map(|(key, value)| {
        let selected = needs
            .node_selector
            .get(key)
            .filter(|selected| *selected != text(value))?;
        Some(format!(
            "it has {key}={}, and the pods select {key}={selected}",
            text(value)
        ))
    })
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotCovered { resource } => {
                write!(f, "the pods need {resource}, which it does not cover")
            }
            Self::ExceedsQuota {
                resource,
                needed,
                quota,
            } => {
                write!(
                    f,
                    "the pods need {} of {resource}, and its quota is {}",
                    spell(*needed),
                    spell(*quota)
                )
            }
            Self::NoFlavor { flavor, reason } => {
                write!(f, "no flavor suits the pods: of {flavor:?}, {reason}")
            }
        }
    }
}
