//! Building a config in one expression.

use kube::core::ObjectMeta;

use super::v1beta2::{
    NodeSelectorUpdate, PodSetMergePolicy, PodSetUpdates, ProvisioningRequestConfig,
    ProvisioningRequestConfigSpec, RetryStrategy,
};

impl ProvisioningRequestConfig {
    /// Starts a config with this name.
    ///
    /// ```
    /// use provreq_api::{classes, kueue::v1beta2::ProvisioningRequestConfig};
    ///
    /// let base = ProvisioningRequestConfig::builder("gpus")
    ///     .provisioning_class(classes::CHECK_CAPACITY)
    ///     .managed_resource("nvidia.com/gpu");
    /// let impatient = base.clone().backoff_limit_count(0).build();
    /// assert_ne!(impatient, base.build());
    /// ```
    pub fn builder(name: impl Into<String>) -> ConfigBuilder {
        ConfigBuilder {
            name: name.into(),
            spec: ProvisioningRequestConfigSpec::default(),
        }
    }
}

/// Builds a [`ProvisioningRequestConfig`]. It checks nothing, so that tests can build bad ones too.
#[derive(Clone, Debug)]
#[must_use]
pub struct ConfigBuilder {
    name: String,
    spec: ProvisioningRequestConfigSpec,
}

impl ConfigBuilder {
    /// Sets the class: one of [`classes`](crate::classes), or a vendor's own.
    pub fn provisioning_class(mut self, class: impl Into<String>) -> Self {
        self.spec.provisioning_class_name = class.into();
        self
    }

    /// Replaces all parameters.
    pub fn parameters(
        mut self,
        all: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.spec.parameters = Some(
            all.into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        );
        self
    }

    /// Adds one parameter.
    pub fn parameter(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.spec
            .parameters
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// Replaces all managed resources.
    pub fn managed_resources(mut self, all: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.managed_resources = Some(all.into_iter().map(Into::into).collect());
        self
    }

    /// Adds one managed resource, unless it is already there.
    pub fn managed_resource(mut self, resource: impl Into<String>) -> Self {
        let all = self.spec.managed_resources.get_or_insert_default();
        let resource = resource.into();
        if !all.contains(&resource) {
            all.push(resource);
        }
        self
    }

    /// Replaces the whole retry strategy.
    pub fn retry_strategy(mut self, strategy: RetryStrategy) -> Self {
        self.spec.retry_strategy = Some(strategy);
        self
    }

    /// Sets how many retries may follow the first attempt.
    pub fn backoff_limit_count(mut self, count: i32) -> Self {
        self.spec
            .retry_strategy
            .get_or_insert_default()
            .backoff_limit_count = Some(count);
        self
    }

    /// Sets the wait before the first retry.
    pub fn backoff_base_seconds(mut self, seconds: i32) -> Self {
        self.spec
            .retry_strategy
            .get_or_insert_default()
            .backoff_base_seconds = Some(seconds);
        self
    }

    /// Sets the cap on later waits.
    pub fn backoff_max_seconds(mut self, seconds: i32) -> Self {
        self.spec
            .retry_strategy
            .get_or_insert_default()
            .backoff_max_seconds = Some(seconds);
        self
    }

    /// Replaces all pod set updates.
    pub fn pod_set_updates(mut self, updates: PodSetUpdates) -> Self {
        self.spec.pod_set_updates = Some(updates);
        self
    }

    /// Adds one pod set update: select nodes whose label `key` equals the request's `detail`.
    pub fn node_selector_from_detail(
        mut self,
        key: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        let update = NodeSelectorUpdate {
            key: key.into(),
            value_from_provisioning_class_detail: detail.into(),
        };
        self.spec
            .pod_set_updates
            .get_or_insert_default()
            .node_selector
            .get_or_insert_default()
            .push(update);
        self
    }

    /// Sets which pod sets are folded into one.
    pub fn pod_set_merge_policy(mut self, policy: PodSetMergePolicy) -> Self {
        self.spec.pod_set_merge_policy = Some(policy);
        self
    }

    /// The config.
    pub fn build(self) -> ProvisioningRequestConfig {
        let metadata = ObjectMeta {
            name: Some(self.name),
            ..ObjectMeta::default()
        };
        ProvisioningRequestConfig {
            metadata,
            spec: Some(self.spec),
        }
    }
}
