//! Whether a ClusterQueue could ever admit a workload, judged by their specs. If we cannot tell, the workload fits.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodSpec, Taint, Toleration};
use provreq_api::{internal::Amounts, kueue::QUEUE_LABEL};
use serde::Deserialize;
use serde_json::Value;

use super::{
    kueue_objects::{ClusterQueue, FlavorQuota, ResourceGroup, ignores_uncovered, is_excluded},
    limit_ranges::LimitRanges,
};
use crate::{
    inventory::{self, FLAVOR, Inventory, WORKLOAD, items, members, text},
    kinds::{self, Workload},
    plan::needs::Needs,
};

/// This annotation lets Kueue admit a Job with fewer pods.
const PARTIAL_ANNOTATION: &str = "kueue.x-k8s.io/job-min-parallelism";

pub(crate) enum Inadmissible {
    NotCovered {
        resource: String,
    },
    ExceedsQuota {
        resource: String,
        needed: i128,
        quota: i128,
    },
    /// No flavor matches the pods. The fields describe the first flavor.
    NoFlavor {
        flavor: String,
        mismatch: FlavorMismatch,
    },
}

/// Why pods cannot use a flavor.
pub(crate) enum FlavorMismatch {
    Taint(Taint),
    Label {
        key: String,
        has: String,
        selected: String,
    },
}

/// The pods that Kueue admits together.
pub(crate) struct AdmissionUnit(Vec<AdmissionPodSet>);

pub(crate) struct AdmissionPodSet {
    pub count: i128,
    /// The pod spec, with the defaults of the namespace's LimitRanges.
    pub pod: PodSpec,
    pub needs: Needs,
}

impl AdmissionUnit {
    pub fn of<'a>(all: &Inventory<'a>, object: &'a Value) -> Self {
        let read = match inventory::type_of(object) {
            WORKLOAD => Workload::deserialize(object).ok(),
            _ => kinds::read(object).ok(),
        };
        let parts = separate_admissions(object).map_or(1, |(_, count)| count.max(1));
        let ranges = LimitRanges::of(all, inventory::namespace(object));
        let mut sets = Vec::new();
        for set in read.into_iter().flat_map(|read| read.pod_sets) {
            let mut pod = set.template.spec.unwrap_or_default();
            ranges.add_defaults(&mut pod);
            if set.count > 0
                && let Some(needs) = Needs::of(&pod)
            {
                sets.push(AdmissionPodSet {
                    count: (set.count / parts).into(),
                    pod,
                    needs,
                });
            }
        }
        Self(sets)
    }

    pub fn sets(&self) -> &[AdmissionPodSet] {
        &self.0
    }

    /// Returns the total request for each resource that counts towards quota.
    pub fn totals(&self, all: &Inventory) -> BTreeMap<&str, i128> {
        let mut totals = BTreeMap::<_, i128>::new();
        for set in &self.0 {
            for (resource, each) in set.needs.resources.nanos() {
                if each > 0 && !is_excluded(all, resource) {
                    let total = totals.entry(resource).or_default();
                    *total = total.saturating_add(each.saturating_mul(set.count));
                }
            }
        }
        totals
    }

    /// Returns the group's flavors that match every pod which requests one of the group's resources.
    pub fn flavors_in<'a>(
        &self,
        all: &Inventory<'a>,
        group: ResourceGroup<'a>,
    ) -> Vec<FlavorQuota<'a>> {
        let users: Vec<_> = self
            .0
            .iter()
            .filter(|set| uses(&set.needs, group))
            .collect();
        let suits = |flavor: &FlavorQuota<'a>| {
            users
                .iter()
                .all(|set| FlavorMismatch::of(all, flavor.name(), &set.needs).is_none())
        };
        group.flavors().filter(suits).collect()
    }
}

pub(crate) fn uses(needs: &Needs, group: ResourceGroup) -> bool {
    let mut resources = needs.resources.nanos();
    resources.any(|(resource, amount)| amount > 0 && group.covers(resource))
}

/// For a kind that Kueue admits one part at a time, returns what a part is called and how many there are.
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
    // If only the pods have the queue label, Kueue admits each pod separately.
    let is_on_pods_only = object["spec"]["template"]["metadata"]["labels"][QUEUE_LABEL].is_string()
        && object["metadata"]["labels"][QUEUE_LABEL].is_null();
    (is_on_pods_only && separate_admissions(object).is_none())
        || object["metadata"]["annotations"][PARTIAL_ANNOTATION].is_string()
        || items(&object["spec"]["podSets"])
            .iter()
            .any(|set| set["minCount"].is_number())
}

impl Inadmissible {
    pub fn of<'a>(all: &Inventory<'a>, queue: ClusterQueue<'a>, object: &'a Value) -> Option<Self> {
        // In a cohort the queue may borrow, and with partial admission the workload may shrink.
        let is_quota_final = queue.cohort().is_none() && !may_be_admitted_in_part(object);
        let unit = AdmissionUnit::of(all, object);
        let totals = unit.totals(all);
        for set in unit.sets() {
            for (&resource, &total) in &totals {
                let each = set.needs.resources.amount(resource).unwrap_or(0);
                if each <= 0 {
                    continue;
                }
                let Some(group) = queue.groups().find(|group| group.covers(resource)) else {
                    if ignores_uncovered(all) {
                        continue;
                    }
                    return Some(Self::NotCovered {
                        resource: resource.into(),
                    });
                };
                let set_total = each.saturating_mul(set.count);
                if is_quota_final
                    && let Some(inadmissible) = exceeds(group, resource, set_total, total)
                {
                    return Some(inadmissible);
                }
                if let Some(inadmissible) = no_flavor(all, group, &set.needs) {
                    return Some(inadmissible);
                }
            }
        }
        None
    }
}

/// A pod set has to fit in one flavor, and all pod sets together have to fit in the sum of the flavors.
fn exceeds(
    group: ResourceGroup,
    resource: &str,
    one_set: i128,
    all_sets: i128,
) -> Option<Inadmissible> {
    let quotas = group.flavors().map(|flavor| flavor.nominal(resource));
    let quotas: Vec<_> = quotas.collect::<Option<_>>()?;
    let largest = *quotas.iter().max()?;
    let sum = quotas.iter().copied().fold(0, i128::saturating_add);
    let (needed, quota) = if one_set > largest {
        (one_set, largest)
    } else if all_sets > sum {
        (all_sets, sum)
    } else {
        return None;
    };
    Some(Inadmissible::ExceedsQuota {
        resource: resource.into(),
        needed,
        quota,
    })
}

fn no_flavor<'a>(
    all: &Inventory<'a>,
    group: ResourceGroup<'a>,
    needs: &Needs,
) -> Option<Inadmissible> {
    let mut first = None;
    for flavor in group.flavors() {
        // This returns early if the flavor suits, since one is enough.
        let mismatch = FlavorMismatch::of(all, flavor.name(), needs)?;
        first.get_or_insert(Inadmissible::NoFlavor {
            flavor: flavor.name().into(),
            mismatch,
        });
    }
    first
}

impl FlavorMismatch {
    /// Returns why the pods cannot use the flavor, or `None` if they can or the flavor was not read.
    pub fn of<'a>(all: &Inventory<'a>, flavor: &'a str, needs: &Needs) -> Option<Self> {
        let flavor = &all.find(FLAVOR, None, flavor)?.object["spec"];
        let mut needs = needs.clone();
        let added = items(&flavor["tolerations"]).iter();
        needs
            .tolerations
            .extend(added.flat_map(Toleration::deserialize));
        for taint in items(&flavor["nodeTaints"])
            .iter()
            .flat_map(Taint::deserialize)
        {
            if taint.effect != "PreferNoSchedule" && !needs.tolerates(&taint) {
                return Some(Self::Taint(taint));
            }
        }
        for (key, value) in members(&flavor["nodeLabels"]) {
            if let Some(selected) = needs.node_selector.get(key)
                && selected != text(value)
            {
                return Some(Self::Label {
                    key: key.into(),
                    has: text(value).into(),
                    selected: selected.clone(),
                });
            }
        }
        None
    }
}
