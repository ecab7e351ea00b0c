//! Exact amounts of CPU, memory, GPUs and other resources, and what a pod needs of them.
//!
//! ```
//! use provreq_api::resources::Resources;
//!
//! let pod = serde_json::from_value(serde_json::json!({
//!     "containers": [{ "name": "trainer", "resources": { "limits": { "cpu": "1500m", "nvidia.com/gpu": 2 } } }],
//!     "overhead": { "cpu": "500m" },
//! }))?;
//! assert_eq!(Resources::of_pod(&pod)?.to_string(), "cpu=2, nvidia.com/gpu=2");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod amounts;
pub(crate) mod pod;
pub(crate) mod units;

use std::{collections::BTreeMap, fmt};

use k8s_openapi::{
    api::core::v1::{Container, PodSpec, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use provreq_schema::{internal::text::Plain, quantity};

use self::units::format_quantity;

/// An amount for each of some resources. It displays as in `cpu=500m, memory=4Gi`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources(pub(crate) BTreeMap<String, i128>);

/// A resource's amount is not a quantity, or is beyond 10^29.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the amount of {resource:?} is {text:?}, which is not a quantity")]
#[non_exhaustive]
pub struct QuantityError {
    /// The resource's name.
    pub resource: String,
    /// The amount as written.
    pub text: String,
}

impl Resources {
    /// The exact values of these quantities.
    ///
    /// # Errors
    ///
    /// If one is malformed.
    pub fn parse<'a>(
        quantities: impl IntoIterator<Item = (&'a String, &'a Quantity)>,
    ) -> Result<Self, QuantityError> {
        let mut amounts = BTreeMap::new();
        for (name, Quantity(text)) in quantities {
            let Some(nanos) = quantity::nanos(text) else {
                return Err(QuantityError {
                    resource: name.clone(),
                    text: text.clone(),
                });
            };
            amounts.insert(name.clone(), nanos);
        }
        Ok(Self(amounts))
    }

    /// What the scheduler sets aside for a pod: its busiest moment, and its overhead.
    ///
    /// A limit stands in for a missing request. Init containers run one at a time, beside the sidecars that started
    /// before them. A request for the pod as a whole replaces those of its containers. What admission would add, such as
    /// a LimitRange's defaults, is not known here.
    ///
    /// # Errors
    ///
    /// If a quantity is malformed.
    pub fn of_pod(pod: &PodSpec) -> Result<Self, QuantityError> {
        let mut running = Self::default();
        let mut init_peak = Self::default();
        for container in pod.init_containers.iter().flatten() {
            let while_it_runs = running.clone().plus(&Self::of_container(container)?);
            init_peak = init_peak.combine(&while_it_runs, i128::max);
            // A sidecar keeps running beside everything that starts after it.
            if container.restart_policy.as_deref() == Some("Always") {
                running = while_it_runs;
            }
        }
        for container in &pod.containers {
            running = running.plus(&Self::of_container(container)?);
        }
        let of_containers = running.combine(&init_peak, i128::max);
        let of_pod = of_containers.with_requirements(&pod.resources)?;
        let overhead = Self::parse(pod.overhead.iter().flatten())?;
        Ok(of_pod.plus(&overhead))
    }

    /// The amount of one resource.
    pub fn get(&self, resource: &str) -> Option<Quantity> {
        self.0
            .get(resource)
            .map(|nanos| Quantity(format_quantity(*nanos)))
    }

    /// Each resource with its amount in billionths, in order of name.
    pub fn nanos(&self) -> impl Iterator<Item = (&str, i128)> {
        self.0.iter().map(|(name, nanos)| (name.as_str(), *nanos))
    }

    /// The sum of both.
    #[must_use]
    pub fn plus(self, other: &Self) -> Self {
        self.combine(other, i128::saturating_add)
    }

    /// Whether `room` has at least this much of each resource.
    pub fn fits_in(&self, room: &Self) -> bool {
        self.nanos()
            .all(|(name, amount)| amount <= room.0.get(name).copied().unwrap_or(0))
    }

    /// The requests of one container, with limits in place of missing ones.
    fn of_container(container: &Container) -> Result<Self, QuantityError> {
        Self::default().with_requirements(&container.resources)
    }

    /// For each resource: its request if there is one, or else the amount here, or else its limit.
    fn with_requirements(
        self,
        resources: &Option<ResourceRequirements>,
    ) -> Result<Self, QuantityError> {
        let Some(resources) = resources else {
            return Ok(self);
        };
        let limits = Self::parse(resources.limits.iter().flatten())?;
        let requests = Self::parse(resources.requests.iter().flatten())?;
        let mut amounts = limits.0;
        amounts.extend(self.0);
        amounts.extend(requests.0);
        Ok(Self(amounts))
    }

    fn combine(mut self, other: &Self, combine: fn(i128, i128) -> i128) -> Self {
        for (name, amount) in &other.0 {
            let ours = self.0.entry(name.clone()).or_default();
            *ours = combine(*ours, *amount);
        }
        self
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts: Vec<_> = self
            .nanos()
            .map(|(name, nanos)| format!("{}={}", Plain(name), format_quantity(nanos)))
            .collect();
        f.pad(&amounts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_needs_its_busiest_moment_and_its_overhead() {
        let cpu = |amount| json!({ "name": "c", "resources": { "requests": { "cpu": amount } } });
        let limited = json!({ "limits": { "cpu": "5" } });
        let mut sidecar = cpu("1");
        sidecar["restartPolicy"] = "Always".into();
        for (pod, expected) in [
            (json!({ "containers": [cpu("1"), cpu("500m")] }), "1500m"),
            (
                json!({ "containers": [cpu("1"), { "name": "d", "resources": limited }] }),
                "6",
            ),
            (
                json!({ "containers": [cpu("1")], "initContainers": [cpu("3"), cpu("2")] }),
                "3",
            ),
            (
                json!({ "containers": [cpu("1")], "initContainers": [sidecar] }),
                "2",
            ),
            (
                json!({ "containers": [cpu("1")], "initContainers": [sidecar, cpu("3")] }),
                "4",
            ),
            (
                json!({ "containers": [cpu("1")], "initContainers": [cpu("3"), sidecar] }),
                "3",
            ),
            (
                json!({ "containers": [cpu("1")], "overhead": { "cpu": "250m" } }),
                "1250m",
            ),
            (
                json!({ "containers": [cpu("1")], "resources": { "requests": { "cpu": "5" } } }),
                "5",
            ),
            (
                json!({ "containers": [cpu("1")], "resources": limited }),
                "1",
            ),
            (
                json!({ "containers": [{ "name": "c" }], "resources": limited }),
                "5",
            ),
        ] {
            let needed = Resources::of_pod(&serde_json::from_value(pod.clone()).unwrap()).unwrap();
            assert_eq!(needed.get("cpu").unwrap().0, expected, "{pod}");
        }
        let pod = serde_json::from_value(json!({ "containers": [cpu("lots")] })).unwrap();
        assert_eq!(Resources::of_pod(&pod).unwrap_err().text, "lots");
    }

    #[test]
    fn an_amount_is_spelled_exactly() {
        for text in [
            "0", "1", "1024", "1536Mi", "48Gi", "2Ti", "100m", "1500u", "1n", "-3",
        ] {
            assert_eq!(format_quantity(quantity::nanos(text).unwrap()), text);
        }
    }
}
