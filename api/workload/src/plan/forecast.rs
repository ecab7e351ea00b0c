//! The pods that will really exist, where those differ from the ones that Kueue would ask for.
//!
//! A plan is made by Kueue's rules with the right counts, and its templates are corrected afterwards. So pod sets merge
//! just as they would under Kueue.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::{PodSpec, PodTemplate};
use kube::ResourceExt;
use provreq_api::{
    classes::GKE_QUEUED_PROVISIONING, kueue::v1beta2::ProvisioningRequestConfig,
    resources::Resources,
};
use serde_json::Value;

use super::{
    error::PlanError,
    exclusive,
    kueue::{self, Plan},
    labels, volumes,
};
use crate::kinds::{
    Kind, PodSet, Workload, WorkloadError, exclusive::ExclusivePlacement, pod_set_info::Claim,
    progress::unsigned, templates::template_nodes,
};

/// With this label, GKE works out what a template needs of a node as it does for a real pod.
const GKE_POLICIES_LABEL: &str = "cloud.google.com/apply-warden-policies";

/// What controllers will make of some pod sets, by name. A set that is not here is taken as it was given.
#[derive(Clone, Debug, Default)]
pub struct Forecast(pub(crate) BTreeMap<String, SetForecast>);

/// Which of a workload's pods to count.
#[derive(Clone, Copy)]
pub enum Counting {
    /// All pods that run at once according to its spec.
    All,
    /// The pods that it needs for the work that is left.
    Wanted,
    /// The wanted pods that do not run already.
    Missing,
}

#[derive(Clone, Debug)]
pub(crate) struct SetForecast {
    pub kind: &'static Kind,
    /// Where its template is in the workload.
    pub path: String,
    pub all: i32,
    pub wanted: i32,
    pub lacking: i32,
    /// Whether `lacking` is only an upper bound.
    pub may_lack_fewer: bool,
    pub labels: BTreeMap<String, String>,
    pub exclusive: Vec<ExclusivePlacement>,
    pub claims: Arc<[Claim]>,
    pub outlives_booking: bool,
    pub starts_late: bool,
}

impl Forecast {
    /// # Errors
    ///
    /// If the object's pod sets cannot be read.
    pub fn of(kind: &'static Kind, object: &Value) -> Result<Self, WorkloadError> {
        let outlives_booking = (kind.outlives_booking)(object);
        let is_attached = template_nodes(object)
            .iter()
            .any(|template_node| template_node.request().is_some());
        let mut sets = BTreeMap::new();
        for info in kind.pod_set_infos(object)? {
            let wanted = info.goal.wanted(unsigned(info.count), &[]);
            // A pod that names no request gets a node by itself.
            let placed = if is_attached {
                info.running.ready
            } else {
                info.running.live
            };
            let lacking = wanted.saturating_sub(placed);
            let set = SetForecast {
                kind,
                path: info.path.dotted(),
                all: info.count,
                wanted: wanted.try_into().unwrap_or(info.count),
                lacking: lacking.try_into().unwrap_or(info.count),
                may_lack_fewer: info.may_have_more,
                labels: labels::added(kind, object, &info),
                exclusive: info.exclusive,
                claims: info.claims,
                outlives_booking,
                starts_late: info.starts_late,
            };
            sets.insert(info.name, set);
        }
        Ok(Self(sets))
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Notes that the pods will not name the request, so it does not matter if the workload outlives the booking.
    pub fn unattached(&mut self) {
        for set in self.0.values_mut() {
            set.outlives_booking = false;
        }
    }

    /// Leaves the operators' rules of exclusive placement out of later plans.
    pub fn ignore_exclusive_placement(&mut self) {
        for set in self.0.values_mut() {
            set.exclusive.clear();
        }
    }

    /// Makes later plans skip the set, as if it needed no capacity.
    pub fn leave_out(&mut self, set: &mut PodSet) {
        self.0.remove(&set.name);
        set.count = set.count.min(0);
    }

    pub fn count(&self, set: &PodSet, counting: Counting) -> i32 {
        let Some(forecast) = self.0.get(&set.name) else {
            return set.count;
        };
        match counting {
            Counting::All => forecast.all,
            Counting::Wanted => forecast.wanted,
            Counting::Missing => forecast.lacking,
        }
    }

    /// As [`kueue::plan`], for the pods that will exist.
    ///
    /// # Errors
    ///
    /// As [`kueue::plan`].
    pub fn plan(
        &self,
        config: &ProvisioningRequestConfig,
        workload: &Workload,
        check: &str,
        attempt: u32,
        counting: Counting,
    ) -> Result<Option<Plan>, PlanError> {
        let mut counted = workload.clone();
        for set in &mut counted.pod_sets {
            set.count = self.count(set, counting);
        }
        let Some(mut plan) = kueue::plan(config, &counted, check, attempt)? else {
            return Ok(None);
        };
        for planned in &mut plan.pod_sets {
            let given = workload
                .pod_sets
                .iter()
                .find(|set| set.name == planned.sources[0]);
            if let Some(pod) = given.and_then(|set| set.template.spec.as_ref()) {
                restore_pod_requests(&mut planned.template, pod);
            }
            if plan.request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING {
                planned
                    .template
                    .labels_mut()
                    .insert(GKE_POLICIES_LABEL.into(), "true".into());
            }
            let sources: Vec<_> = planned
                .sources
                .iter()
                .filter_map(|name| self.0.get(name))
                .collect();
            if sources.iter().any(|set| set.may_lack_fewer) {
                plan.plan_error = Some(PlanError::UnknownShortfall);
            }
            if let Some(first) = sources.first() {
                let labels_of_sets: Vec<_> = sources.iter().map(|set| &set.labels).collect();
                labels::add(&mut planned.template, &labels_of_sets);
                volumes::leave_out(&mut planned.template, &first.claims);
            }
        }
        let mut rules = BTreeMap::new();
        for (name, set) in &self.0 {
            rules.insert(name.as_str(), set.exclusive.as_slice());
        }
        exclusive::add_to_plan(&mut plan, &rules, &counted);
        Ok(Some(plan))
    }
}

/// Kueue fills a pod's own request from its limit. The server fills it from the containers' requests, if they have any.
fn restore_pod_requests(planned: &mut PodTemplate, given: &PodSpec) {
    let Some(own) = &given.resources else { return };
    let Ok(of_containers) = Resources::of_pod(&PodSpec {
        resources: None,
        overhead: None,
        ..given.clone()
    }) else {
        return;
    };
    let pod = planned
        .template
        .as_mut()
        .and_then(|template| template.spec.as_mut());
    let Some(requests) = pod.and_then(|pod| pod.resources.as_mut()?.requests.as_mut()) else {
        return;
    };
    for (resource, amount) in requests {
        let was_filled = own
            .requests
            .as_ref()
            .is_none_or(|given| !given.contains_key(resource));
        // Huge pages cannot be overcommitted, so their request is their limit.
        if was_filled
            && !resource.starts_with("hugepages-")
            && let Some(sum) = of_containers.get(resource)
        {
            *amount = sum;
        }
    }
}
