//! Building a quota in one expression.

use k8s_openapi::apimachinery::pkg::{
    api::resource::Quantity,
    apis::meta::v1::{Condition, LabelSelector},
};

use super::v1beta1::CapacityQuota;
use crate::conditions;

impl CapacityQuota {
    /// Starts a quota with this name. See the [module](super) for an example.
    pub fn builder(name: impl Into<String>) -> QuotaBuilder {
        QuotaBuilder(Self::new(&name.into(), Default::default()))
    }
}

/// Builds a [`CapacityQuota`]. It checks nothing, so that tests can build bad ones too.
#[derive(Clone, Debug)]
#[must_use]
pub struct QuotaBuilder(CapacityQuota);

impl QuotaBuilder {
    /// Counts only the nodes that have this label.
    pub fn match_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let selector = self.0.spec.selector.get_or_insert_default();
        selector
            .match_labels
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// Replaces the whole selector.
    pub fn selector(mut self, selector: impl Into<LabelSelector>) -> Self {
        self.0.spec.selector = Some(selector.into());
        self
    }

    /// Caps one resource, or with [`NODES`](super::NODES) the number of nodes.
    pub fn limit(mut self, resource: impl Into<String>, quantity: impl Into<String>) -> Self {
        self.0
            .spec
            .limits
            .resources
            .insert(resource.into(), Quantity(quantity.into()));
        self
    }

    /// Sets how much of a resource is used, in the status. The server ignores the status on create.
    pub fn used(mut self, resource: impl Into<String>, quantity: impl Into<String>) -> Self {
        let used = self
            .0
            .status
            .get_or_insert_default()
            .used
            .get_or_insert_default();
        used.resources
            .insert(resource.into(), Quantity(quantity.into()));
        self
    }

    /// Sets a condition in the status.
    pub fn condition(mut self, condition: Condition) -> Self {
        conditions::set(
            self.0
                .status
                .get_or_insert_default()
                .conditions
                .get_or_insert_default(),
            condition,
        );
        self
    }

    /// The quota.
    pub fn build(self) -> CapacityQuota {
        self.0
    }
}
