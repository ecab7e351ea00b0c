//! CapacityQuota: a cap on the nodes that Cluster Autoscaler adds.
//!
//! ```
//! use provreq_api::quota::{self, v1beta1::CapacityQuota};
//!
//! let quota = CapacityQuota::builder("gpus").match_label("pool", "a100").limit(quota::NODES, "8");
//! let quota = quota.used(quota::NODES, "6").build();
//! assert!(quota.matches(&[("pool".into(), "a100".into())].into())?);
//! assert_eq!(quota.remaining()?.expect("its nodes were counted").to_string(), "nodes=2");
//! assert!(!quota.is_enforced());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
pub(crate) mod selector;

use std::collections::BTreeMap;

pub use builder::QuotaBuilder;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::SelectorExt;
pub use selector::SelectorError;
use v1beta1::CapacityQuota;

pub use crate::types::quota::{v1alpha1, v1beta1};
use crate::{
    conditions,
    resources::{QuantityError, Resources, amounts::Amounts},
};

/// The resource that stands for the number of nodes.
pub const NODES: &str = "nodes";

/// The condition for whether the quota is valid, and so enforced.
pub const VALID: &str = "cluster-autoscaler.kubernetes.io/valid";
/// The name of [`VALID`] in Cluster Autoscaler 1.36.
pub const LEGACY_VALID: &str = "Valid";
/// The condition for whether the quota's nodes could be counted.
pub const RECONCILED: &str = "Reconciled";

impl CapacityQuota {
    /// Whether an autoscaler has found the quota valid. Until then it limits nothing.
    pub fn is_enforced(&self) -> bool {
        self.validity().is_some_and(|valid| valid.status == "True")
    }

    /// The condition that says whether the quota is valid, under either of its names.
    pub fn validity(&self) -> Option<&Condition> {
        let all = self.status.as_ref()?.conditions.as_deref()?;
        conditions::find(all, VALID).or_else(|| conditions::find(all, LEGACY_VALID))
    }

    /// Whether a node with these labels counts against the quota.
    ///
    /// # Errors
    ///
    /// If the selector is malformed, which the server allows. Such a quota is not enforced.
    pub fn matches(&self, node_labels: &BTreeMap<String, String>) -> Result<bool, SelectorError> {
        match &self.spec.selector {
            Some(selector) => Ok(selector::parse(selector)?.matches(node_labels)),
            None => Ok(true),
        }
    }

    /// How much is left under each limit, as of the last count. `None` if the nodes have not been counted for
    /// every limit.
    ///
    /// # Errors
    ///
    /// If a quantity is malformed.
    pub fn remaining(&self) -> Result<Option<Resources>, QuantityError> {
        let limits = &self.spec.limits.resources;
        let Some(used) = self.status.as_ref().and_then(|status| status.used.as_ref()) else {
            return Ok(None);
        };
        if !limits
            .keys()
            .all(|resource| used.resources.contains_key(resource))
        {
            return Ok(None);
        }
        let limits = Resources::parse(limits)?;
        let used = Resources::parse(&used.resources)?;
        Ok(Some(limits.saturating_sub(&used)))
    }
}
