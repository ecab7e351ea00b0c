//! Describing the capacity that is wanted.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::{Resource, ResourceExt};
use provreq_api::{
    classes::parameters,
    kueue::{
        PARAMETER_ANNOTATION_PREFIX, QUEUE_LABEL,
        v1beta2::{ProvisioningRequestConfig, RetryStrategy},
    },
};
use provreq_workload::{
    Kind, PodSet, WorkloadError,
    internal::{Change, queue_name},
};
use serde::Serialize;
use serde_json::Value;

use super::{
    alternative::Alternative,
    clients::Clients,
    description::{Description, Unusable},
    dry_run::DryRun,
    workload::WorkloadObject,
};

/// The capacity that one workload needs. Start with [`Clientset::provision`](crate::Clientset::provision).
///
/// It holds no state: whatever has happened so far is read from the cluster, so the same description can
/// be made again after a restart. Attempt `n` is the request `<name>-<n>`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Provision {
    pub(super) clients: Clients,
    /// Everything except the workload, which is added for each call because it may have changed.
    pub(super) description: Description,
    pub(super) workload: Option<WorkloadObject>,
    pub(super) alternatives: Vec<Alternative>,
}

impl Provision {
    pub(super) fn new(clients: Clients, namespace: &str, name: &str) -> Self {
        Self {
            clients,
            description: Description::new(namespace, name),
            workload: None,
            alternatives: Vec::new(),
        }
    }

    /// What attaching its capacity may change in a template, under any alternative.
    pub(super) fn change(&self) -> Change {
        if self.alternatives.is_empty() {
            self.description.change()
        } else {
            Change::Spec
        }
    }

    /// Sets the provisioning class, in place of the config's. With neither, it is the atomic scale-up.
    pub fn class(mut self, class: impl Into<String>) -> Self {
        self.description.class = Some(class.into());
        self
    }

    /// Takes the class, parameters, managed resources, merge policy, pod updates and retries from a config.
    pub fn config(mut self, config: &ProvisioningRequestConfig) -> Self {
        self.description.config = Some(config.clone());
        self
    }

    /// Sets the retries, in place of the config's. With neither, a wait ends when its request fails, and
    /// [`advance`](Self::advance) keeps trying for a workload.
    pub fn retry(mut self, strategy: RetryStrategy) -> Self {
        self.description.retry = Some(strategy);
        self
    }

    /// Asks only for the pod sets that use this resource or another given here, in place of the config's.
    pub fn managed_resource(mut self, resource: impl Into<String>) -> Self {
        self.description.managed_resources.push(resource.into());
        self
    }

    /// Adds `count` pods made from `template`.
    pub fn pod_set(
        mut self,
        name: impl Into<String>,
        count: i32,
        template: PodTemplateSpec,
    ) -> Self {
        if let Some(queue) = queue_name(&serde_json::json!(template)) {
            self.description.queue = Some(queue.into());
        }
        self.description
            .workload
            .pod_sets
            .push(PodSet::new(name, count, template));
        self
    }

    /// Sets the Job or [other workload](provreq_workload) to start: a manifest, or an object from the cluster.
    ///
    /// It gives the pod sets, and the parameters in its annotations. Once it exists, it is also the [owner](Self::owner).
    /// An owner or a parameter that you set yourself wins, in whichever order.
    ///
    /// The request is for the pods that will exist: as many as the workload's controller makes and its status still
    /// calls for, with the labels that they will get, and without volumes whose claims come only with them.
    ///
    /// If the object cannot be used, the next call fails with [`ProvisionError::Workload`](super::ProvisionError::Workload).
    pub fn workload(self, object: &impl Serialize) -> Self {
        self.with_workload(to_json(object), None, Ok(None))
    }

    /// As [`workload`](Self::workload), for an object of a [kind that you describe](Kind).
    pub fn workload_of_kind(self, kind: &'static Kind, object: &impl Serialize) -> Self {
        self.with_workload(to_json(object), Some(kind), Ok(None))
    }

    /// As [`workload`](Self::workload), for a TrainJob and the runtime that it names.
    pub fn train_job(self, train_job: &impl Serialize, runtime: &impl Serialize) -> Self {
        self.with_workload(to_json(train_job), None, to_json(runtime).map(Some))
    }

    fn with_workload(
        mut self,
        object: Result<Value, WorkloadError>,
        custom_kind: Option<&'static Kind>,
        runtime: Result<Option<Value>, WorkloadError>,
    ) -> Self {
        match (object, runtime) {
            (Ok(object), Ok(runtime)) => {
                let position = self.description.workload.pod_sets.len();
                self.workload = Some(WorkloadObject {
                    object,
                    custom_kind,
                    runtime,
                    position,
                });
            }
            (Err(error), _) | (_, Err(error)) => {
                self.description.unusable = Some(Unusable::Unreadable(error))
            }
        }
        self
    }

    /// Adds an alternative, which is tried after those before it. The first takes the place of the provision as it is.
    ///
    /// The provision moves on when an alternative [times out](Alternative::patience) or its request fails. After
    /// the last one it starts again with the first.
    pub fn alternative(mut self, alternative: Alternative) -> Self {
        self.alternatives.push(alternative);
        self
    }

    /// Asks for capacity although the workload or the owner has a queue's label, which is otherwise
    /// [an error](super::ProvisionError::Queued). That is right only if no Kueue acts on the label.
    pub fn even_if_queued(mut self) -> Self {
        self.description.ignores_queue = true;
        self
    }

    /// Says whether templates are built from a dry run of their pods. See [`DryRun`].
    pub fn dry_run(mut self, dry_run: DryRun) -> Self {
        self.description.dry_run = dry_run;
        self
    }

    /// Makes an object that was read from the cluster own the request, which is then deleted with it.
    ///
    /// A Kueue Workload is refused: Kueue deletes every request that one owns and that it did not make.
    pub fn owner<K: Resource<DynamicType = ()>>(mut self, owner: &K) -> Self {
        if let Some(queue) = owner.labels().get(QUEUE_LABEL)
            && !queue.is_empty()
        {
            self.description.queue = Some(queue.clone());
        }
        self.description.set_owner(
            owner.controller_owner_ref(&()),
            owner.meta().namespace.as_deref(),
        );
        self
    }

    /// Sets a parameter, in place of the config's.
    pub fn parameter(mut self, key: &str, value: impl Into<String>) -> Self {
        let key = format!("{PARAMETER_ANNOTATION_PREFIX}{key}");
        self.description
            .workload
            .annotations
            .insert(key, value.into());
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
        self.parameter(
            parameters::CAPACITY_SEARCH_STRATEGY,
            parameters::OBTAINABILITY,
        )
    }
}

fn to_json(object: &impl Serialize) -> Result<Value, WorkloadError> {
    serde_json::to_value(object).map_err(|error| WorkloadError::NotJson(error.to_string()))
}

fn seconds(duration: Duration) -> String {
    duration.as_nanos().div_ceil(1_000_000_000).to_string()
}
