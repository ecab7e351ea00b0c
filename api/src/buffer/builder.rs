//! Building a buffer in one expression.

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Condition};

use super::v1beta1::{CapacityBuffer, LocalObjectRef, ScalableRef};
use crate::conditions;

impl CapacityBuffer {
    /// Starts a buffer with this name. See the [module](super) for an example.
    pub fn builder(name: impl Into<String>) -> BufferBuilder {
        BufferBuilder(Self::new(&name.into(), Default::default()))
    }
}

/// Builds a [`CapacityBuffer`]. It checks nothing, so that tests can build bad ones too.
#[derive(Clone, Debug)]
#[must_use]
pub struct BufferBuilder(CapacityBuffer);

impl BufferBuilder {
    /// Sets the namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.0.metadata.namespace = Some(namespace.into());
        self
    }

    /// Keeps room for copies of the PodTemplate with this name.
    pub fn pod_template(mut self, name: impl Into<String>) -> Self {
        self.0.spec.pod_template_ref = Some(LocalObjectRef { name: name.into() });
        self
    }

    /// Keeps room for more pods of an object with replicas. The core group is `""`.
    pub fn scalable(
        mut self,
        group: &str,
        kind: impl Into<String>,
        name: impl Into<String>,
    ) -> Self {
        let api_group = (!group.is_empty()).then(|| group.into());
        self.0.spec.scalable_ref = Some(ScalableRef {
            api_group,
            kind: kind.into(),
            name: name.into(),
        });
        self
    }

    /// Sets the number of pods.
    pub fn replicas(mut self, replicas: i32) -> Self {
        self.0.spec.replicas = Some(replicas);
        self
    }

    /// Sets the number of pods as a share of the scalable object's.
    pub fn percentage(mut self, percentage: i32) -> Self {
        self.0.spec.percentage = Some(percentage);
        self
    }

    /// Caps what the pods request of one resource, together.
    pub fn limit(mut self, resource: impl Into<String>, quantity: impl Into<String>) -> Self {
        self.0
            .spec
            .limits
            .get_or_insert_default()
            .insert(resource.into(), Quantity(quantity.into()));
        self
    }

    /// Sets the strategy, which is otherwise [`ACTIVE_CAPACITY`](super::ACTIVE_CAPACITY).
    pub fn strategy(mut self, strategy: impl Into<String>) -> Self {
        self.0.spec.provisioning_strategy = Some(strategy.into());
        self
    }

    /// Sets a condition in the status. The server ignores the status on create.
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

    /// The buffer.
    pub fn build(self) -> CapacityBuffer {
        self.0
    }
}
