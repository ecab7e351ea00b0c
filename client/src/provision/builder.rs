//! Describing the capacity that is wanted.

use std::time::Duration;

use k8s_openapi::{api::core::v1::PodTemplateSpec, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use provreq_api::{
    classes::parameters,
    kueue::{
        self, PARAMETER_ANNOTATION_PREFIX, Plan, PodSet,
        v1beta2::{ProvisioningRequestConfig, RetryStrategy},
    },
    validation::Validate,
};

use super::{ATTEMPT_ANNOTATION, Clients, PROVISION_LABEL, ProvisionError, marks};

/// The capacity that one workload needs. Start with [`Clientset::provision`](crate::Clientset::provision).
///
/// It holds no state: whatever has happened so far is read from the cluster, so the same description can
/// be made again after a restart. Attempt `n` is the request `<name>-<n>`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Provision {
    pub(super) clients: Clients,
    pub(super) workload: kueue::Workload,
    config: Option<ProvisioningRequestConfig>,
    class: Option<String>,
    retry: Option<RetryStrategy>,
    owner: Option<Result<OwnerReference, &'static str>>,
}

impl Provision {
    pub(super) fn new(clients: Clients, namespace: &str, name: &str) -> Self {
        let workload = kueue::Workload::new(namespace, name);
        Self { clients, workload, config: None, class: None, retry: None, owner: None }
    }

    /// Sets the provisioning class, in place of the config's.
    pub fn class(self, class: impl Into<String>) -> Self {
        Self { class: Some(class.into()), ..self }
    }

    /// Takes the class, parameters, managed resources, merge policy, pod updates and retries from a config.
    pub fn config(self, config: &ProvisioningRequestConfig) -> Self {
        Self { config: Some(config.clone()), ..self }
    }

    /// Sets the retries, in place of the config's. With neither, there is one attempt.
    pub fn retry(self, strategy: RetryStrategy) -> Self {
        Self { retry: Some(strategy), ..self }
    }

    /// Adds `count` pods made from `template`.
    pub fn pod_set(mut self, name: impl Into<String>, count: i32, template: PodTemplateSpec) -> Self {
        self.workload.pod_sets.push(PodSet::new(name, count, template));
        self
    }

    /// Makes an object that was read from the cluster own the request, which is then deleted with it.
    pub fn owner<K: Resource<DynamicType = ()>>(self, owner: &K) -> Self {
        let owner = match owner.controller_owner_ref(&()) {
            _ if owner.meta().namespace.is_some() && owner.meta().namespace != self.workload.namespace => {
                Err("is in another namespace, so the garbage collector would delete the request")
            }
            // Blocking the owner's deletion would need the right to update its finalizers.
            Some(reference) => Ok(OwnerReference { block_owner_deletion: None, ..reference }),
            None => Err("has no name or uid; use the object that the server returned"),
        };
        Self { owner: Some(owner), ..self }
    }

    /// Sets a parameter, in place of the config's.
    pub fn parameter(mut self, key: &str, value: impl Into<String>) -> Self {
        self.workload.annotations.insert(format!("{PARAMETER_ANNOTATION_PREFIX}{key}"), value.into());
        self
    }

    /// Sets [`parameters::NO_RETRY`].
    pub fn no_retry(self, no_retry: bool) -> Self {
        self.parameter(parameters::NO_RETRY, no_retry.to_string())
    }

    /// Sets [`parameters::PROCESSOR_INSTANCE`].
    pub fn processor_instance(self, instance: impl Into<String>) -> Self {
        self.parameter(parameters::PROCESSOR_INSTANCE, instance)
    }

    /// Sets [`parameters::VALID_UNTIL_SECONDS`], rounded up to whole seconds.
    pub fn valid_for(self, duration: Duration) -> Self {
        self.parameter(parameters::VALID_UNTIL_SECONDS, seconds(duration))
    }

    /// Sets [`parameters::MAX_RUN_DURATION_SECONDS`], rounded up to whole seconds.
    pub fn max_run_duration(self, duration: Duration) -> Self {
        self.parameter(parameters::MAX_RUN_DURATION_SECONDS, seconds(duration))
    }

    /// Sets [`parameters::CAPACITY_SEARCH_STRATEGY`] so that GKE chooses the zone.
    pub fn any_zone(self) -> Self {
        self.parameter(parameters::CAPACITY_SEARCH_STRATEGY, parameters::OBTAINABILITY)
    }

    /// `namespace/name`.
    pub(super) fn qualified(&self, name: &str) -> String {
        format!("{}/{name}", self.workload.namespace.as_deref().unwrap_or_default())
    }

    pub(super) fn strategy(&self) -> RetryStrategy {
        let from_config =
            self.config.as_ref().map(|config| config.spec.as_ref().and_then(|spec| spec.retry_strategy));
        let single_attempt = RetryStrategy { backoff_limit_count: Some(0), ..RetryStrategy::default() };
        self.retry.or(from_config.map(Option::unwrap_or_default)).unwrap_or(single_attempt)
    }

    pub(super) fn owner_reference(&self) -> Result<Option<OwnerReference>, ProvisionError> {
        self.owner.clone().transpose().map_err(ProvisionError::BadOwner)
    }

    /// Whether this provision has an owner, and the object is controlled by somebody else.
    pub(super) fn is_anothers(&self, object: &impl Resource) -> bool {
        let Some(Ok(ours)) = &self.owner else { return false };
        object.owner_references().iter().any(|owner| owner.controller == Some(true) && owner.uid != ours.uid)
    }

    /// The valid, marked objects of one attempt. `None` if no pod set needs capacity.
    pub(super) fn plan(&self, attempt: u32) -> Result<Option<Plan>, ProvisionError> {
        if self.workload.pod_sets.is_empty() {
            return Err(ProvisionError::NoPodSets);
        } else if let Some(set) = self.workload.pod_sets.iter().find(|set| set.count < 0) {
            return Err(ProvisionError::NegativeCount(set.name.clone()));
        } else if self.config.is_none() && self.class.is_none() {
            return Err(ProvisionError::NoClass);
        }
        let mut config = self.config.clone().unwrap_or_default();
        if let Some(class) = &self.class {
            config.spec.get_or_insert_default().provisioning_class_name.clone_from(class);
        }
        let owner = self.owner_reference()?;
        let Some(mut plan) = kueue::plan(&config, &self.workload, "", attempt)? else { return Ok(None) };
        let mark = |metadata: &mut ObjectMeta| {
            metadata.labels =
                Some([(PROVISION_LABEL.into(), marks::label_value(&self.workload.name))].into());
            metadata.owner_references = owner.clone().map(|owner| vec![owner]);
        };
        mark(&mut plan.request.metadata);
        plan.request.annotations_mut().insert(ATTEMPT_ANNOTATION.into(), attempt.to_string());
        for template in plan.pod_sets.iter_mut().map(|set| &mut set.template) {
            mark(&mut template.metadata);
            template.metadata.annotations =
                Some([(marks::DIGEST_ANNOTATION.into(), marks::digest(template))].into());
        }
        plan.request.validate().map_err(ProvisionError::Invalid)?;
        Ok(Some(plan))
    }
}

fn seconds(duration: Duration) -> String {
    duration.as_nanos().div_ceil(1_000_000_000).to_string()
}
