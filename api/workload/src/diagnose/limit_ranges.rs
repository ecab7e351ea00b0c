//! What the LimitRanges of a namespace do to a pod's containers.

use k8s_openapi::{api::core::v1::PodSpec, apimachinery::pkg::api::resource::Quantity};
use provreq_api::internal::format_quantity;
use provreq_schema::quantity;
use serde_json::Value;

use super::kueue_objects::amount;
use crate::inventory::{self, Inventory, LIMIT_RANGE, items, members};

/// This limit bounds the work for each workload.
const MAX_RULES: usize = 16;
/// The fields that give a container's limit and its request. The server fills each from the next.
const LIMIT_DEFAULTS: [&str; 2] = ["default", "max"];
const REQUEST_DEFAULTS: [&str; 4] = ["defaultRequest", "default", "max", "min"];

/// The limits of type `Container` in a namespace's LimitRanges.
pub(crate) struct LimitRanges<'a>(Vec<Rule<'a>>);

struct Rule<'a> {
    range: &'a str,
    value: &'a Value,
}

/// A container's request or limit that the server refuses.
pub(crate) struct Violation<'a> {
    pub range: &'a str,
    pub resource: &'a str,
    pub amount: i128,
    /// The minimum or maximum that it breaks.
    pub bound: i128,
}

impl<'a> LimitRanges<'a> {
    pub fn of(all: &Inventory<'a>, namespace: Option<&'a str>) -> Self {
        let mut rules = Vec::new();
        for range in all.all_in(LIMIT_RANGE, namespace).iter().take(MAX_RULES) {
            for value in items(&range.object["spec"]["limits"])
                .iter()
                .take(MAX_RULES)
            {
                if value["type"] == "Container" {
                    rules.push(Rule {
                        range: inventory::name(range.object),
                        value,
                    });
                }
            }
        }
        Self(rules)
    }

    /// Fills in the limits and requests that the server would.
    pub fn add_defaults(&self, pod: &mut PodSpec) {
        let init_containers = pod.init_containers.iter_mut().flatten();
        for container in pod.containers.iter_mut().chain(init_containers) {
            for rule in &self.0 {
                let resources = container.resources.get_or_insert_default();
                // A container's own limit comes before any default.
                for (name, limit) in resources.limits.clone().unwrap_or_default() {
                    resources
                        .requests
                        .get_or_insert_default()
                        .entry(name)
                        .or_insert(limit);
                }
                for (name, default) in rule.defaults(&LIMIT_DEFAULTS) {
                    resources
                        .limits
                        .get_or_insert_default()
                        .entry(name)
                        .or_insert(default);
                }
                for (name, default) in rule.defaults(&REQUEST_DEFAULTS) {
                    resources
                        .requests
                        .get_or_insert_default()
                        .entry(name)
                        .or_insert(default);
                }
            }
        }
    }

    /// Returns the name of the first LimitRange that gives containers a default request for this resource.
    pub fn default_source(&self, resource: &str) -> Option<&'a str> {
        for rule in &self.0 {
            if REQUEST_DEFAULTS
                .iter()
                .any(|field| !rule.value[field][resource].is_null())
            {
                return Some(rule.range);
            }
        }
        None
    }

    /// Returns the first request or limit that breaks a rule. The pod must already have its defaults.
    pub fn violation(&self, pod: &PodSpec) -> Option<Violation<'a>> {
        let containers = pod
            .containers
            .iter()
            .chain(pod.init_containers.iter().flatten());
        for resources in containers.filter_map(|container| container.resources.as_ref()) {
            for (name, written) in resources.requests.iter().chain(&resources.limits).flatten() {
                let amount = quantity::nanos(&written.0)?;
                if let Some(found) = self.0.iter().find_map(|rule| rule.violation(name, amount)) {
                    return Some(found);
                }
            }
        }
        None
    }
}

impl<'a> Rule<'a> {
    fn defaults(&self, fields: &[&str]) -> Vec<(String, Quantity)> {
        let mut defaults = Vec::new();
        for field in fields {
            for (name, written) in members(&self.value[field]).take(MAX_RULES) {
                if let Some(amount) = amount(written) {
                    defaults.push((name.into(), Quantity(format_quantity(amount))));
                }
            }
        }
        defaults
    }

    fn violation(&self, resource: &str, amount: i128) -> Option<Violation<'a>> {
        let too_small = self.bound("min", resource).filter(|(_, min)| amount < *min);
        let too_large = self.bound("max", resource).filter(|(_, max)| amount > *max);
        let (resource, bound) = too_small.or(too_large)?;
        Some(Violation {
            range: self.range,
            resource,
            amount,
            bound,
        })
    }

    /// Returns the resource's name, borrowed from the LimitRange, and its amount under `min` or `max`.
    fn bound(&self, field: &str, resource: &str) -> Option<(&'a str, i128)> {
        let (name, written) = self.value[field].as_object()?.get_key_value(resource)?;
        Some((name.as_str(), amount(written)?))
    }
}
