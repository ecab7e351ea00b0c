//! Describing the capacity that is wanted.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::PodTemplateSpec, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::Resource;
use provreq_api::{
    classes::parameters,
    forecast::Forecast,
    kueue::{
        PARAMETER_ANNOTATION_PREFIX, PodSet, QUEUE_LABEL, Workload, queue_name,
        v1beta2::{ProvisioningRequestConfig, RetryStrategy},
    },
    workload::{self, Demand, Kind, WorkloadError},
};
use serde::Serialize;
use serde_json::Value;

use super::{
    clients::Clients,
    description::{Description, Unusable},
    dry_run::DryRun,
};

/// The capacity that one workload needs. Start with [`Clientset::provision`](crate::Clientset::provision).
///
/// It holds no state: whatever has happened so far is read from the cluster, so the same description can
/// be made again after a restart. Attempt `n` is the request `<name>-<n>`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Provision {
    pub(super) clients: Clients,
    pub(super) description: Description,
}

impl Provision {
    /// Sets the provisioning class, in place of the config's.
    pub fn class(mut self, class: impl Into<String>) -> Self {
        self.description.class = Some(class.into());
        self
    }

    /// Takes the class, parameters, managed resources, merge policy, pod updates and retries from a config.
    pub fn config(mut self, config: &ProvisioningRequestConfig) -> Self {
        self.description.config = Some(config.clone());
        self
    }

    /// Sets the retries, in place of the config's. With neither, there is one attempt.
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
        self.description
            .workload
            .pod_sets
            .push(PodSet::new(name, count, template));
        self
    }

    /// Takes all that a Job or [another workload](provreq_api::workload) says about itself: its pod sets,
    /// and the parameters in its annotations. If it was read from the cluster, it is also the
    /// [owner](Self::owner). An owner or a parameter that you set yourself wins, in whichever order.
    ///
    /// The request is for the pods that will exist: as many as the workload's controller makes and its status still
    /// calls for, with the labels that they will get, and without volumes whose claims come only with them.
    ///
    /// The description is the same before and after [`Capacity::attach_workload`](super::Capacity::attach_workload).
    /// If the object cannot be used, the next call fails with [`ProvisionError::Workload`](super::ProvisionError::Workload).
    ///
    /// ```no_run
    /// # async fn example(clients: provreq_client::Clientset, mut job: k8s_openapi::api::batch::v1::Job) -> Result<(), Box<dyn std::error::Error>> {
    /// # use std::time::Duration;
    /// # use provreq_client::api::classes;
    /// let provision = clients.provision("ml", "train").class(classes::CHECK_CAPACITY).workload(&job);
    /// provision.wait(Duration::from_mins(30)).await?.attach_workload(&mut job)?;
    /// # Ok(()) }
    /// ```
    pub fn workload(self, object: &impl Serialize) -> Self {
        self.with_workload(object, None, Ok)
    }

    /// As [`workload`](Self::workload), for an object of a [kind that you describe](Kind).
    pub fn workload_of_kind(mut self, kind: &'static Kind, object: &impl Serialize) -> Self {
        self.description.own_kind = Some(kind);
        self.with_workload(object, Some(kind), Ok)
    }

    /// As [`workload`](Self::workload), for a TrainJob and the runtime that it names.
    pub fn train_job(self, train_job: &impl Serialize, runtime: &impl Serialize) -> Self {
        self.with_workload(train_job, None, |train_job| {
            workload::job_set_of(&train_job, &to_json(runtime)?)
        })
    }

    /// `runner_of` gives the object that has the workload's templates.
    fn with_workload(
        mut self,
        object: &impl Serialize,
        kind: Option<&'static Kind>,
        runner_of: impl FnOnce(Value) -> Result<Value, WorkloadError>,
    ) -> Self {
        let object = to_json(object);
        // Even a workload that cannot be read has to be the owner, or a release would not spare another's.
        if self.description.owner.is_none()
            && let Some((reference, namespace)) = object.as_ref().ok().and_then(stored_identity)
        {
            self = self.owned_by(Some(reference), namespace.as_deref());
        }
        self.description.queue = object
            .as_ref()
            .ok()
            .and_then(queue_name)
            .map(Into::into)
            .or(self.description.queue);
        let added = object
            .and_then(runner_of)
            .and_then(|runner| self.add_pod_sets(&runner, kind));
        if let Err(error) = added {
            self.description.unusable = Some(Unusable::Unreadable(error));
        }
        self
    }

    fn add_pod_sets(
        &mut self,
        object: &Value,
        kind: Option<&'static Kind>,
    ) -> Result<(), WorkloadError> {
        let kind = Kind::required(object, kind)?;
        let Workload {
            namespace,
            annotations,
            pod_sets,
            ..
        } = kind.read(object)?;
        let description = &mut self.description;
        if let Some(namespace) = namespace.filter(|namespace| namespace != description.namespace())
        {
            description.unusable = Some(Unusable::InNamespace(namespace));
            return Ok(());
        }
        description.forecast.extend(Forecast::of(kind, object)?);
        description.source = Demand::of_kind(kind, object);
        description.workload.pod_sets.extend(pod_sets);
        for (key, value) in annotations {
            description.workload.annotations.entry(key).or_insert(value);
        }
        Ok(())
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
    /// Do not give a Kueue Workload: Kueue deletes every request that one owns and that it did not make.
    pub fn owner<K: Resource<DynamicType = ()>>(mut self, owner: &K) -> Self {
        let queue = owner
            .meta()
            .labels
            .as_ref()
            .and_then(|labels| labels.get(QUEUE_LABEL));
        self.description.queue = queue
            .filter(|name| !name.is_empty())
            .cloned()
            .or(self.description.queue);
        self.owned_by(
            owner.controller_owner_ref(&()),
            owner.meta().namespace.as_deref(),
        )
    }

    fn owned_by(mut self, reference: Option<OwnerReference>, namespace: Option<&str>) -> Self {
        let reference = match reference {
            _ if namespace.is_some_and(|namespace| namespace != self.description.namespace()) => {
                Err("is in another namespace, so the garbage collector would delete the request")
            }
            // Blocking the owner's deletion would need the right to update its finalizers.
            Some(reference) => Ok(OwnerReference {
                block_owner_deletion: None,
                ..reference
            }),
            None => Err("has no name or uid; use the object that the server returned"),
        };
        self.description.owner = Some(reference);
        self
    }

    /// Says whether an earlier call gave up, by the text of its [`Outcome`](super::Outcome) as you stored it.
    ///
    /// The last request is the only trace of giving up, and the autoscaler deletes it after seven days.
    /// The provision would then start again. With `Some`, it makes no call and ends with
    /// [`Outcome::Recorded`](super::Outcome::Recorded). [`release`](Self::release) still works.
    ///
    /// ```
    /// use k8s_openapi::api::batch::v1::Job;
    /// use kube::ResourceExt;
    /// use provreq_client::provision::Provision;
    ///
    /// fn remembering(provision: Provision, job: &Job) -> Provision {
    ///     provision.gave_up(job.annotations().get("example.com/no-capacity"))
    /// }
    /// ```
    pub fn gave_up(mut self, record: Option<impl Into<String>>) -> Self {
        self.description.gave_up = record.map(Into::into);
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

/// The reference to an object that the server returned, and its namespace. `None` for any other.
fn stored_identity(object: &Value) -> Option<(OwnerReference, Option<String>)> {
    let text = |pointer| {
        Some(object.pointer(pointer)?.as_str()?.to_owned()).filter(|text| !text.is_empty())
    };
    let reference = OwnerReference {
        uid: text("/metadata/uid")?,
        // With a part missing, it still tells our objects from others'.
        api_version: text("/apiVersion").unwrap_or_default(),
        kind: text("/kind").unwrap_or_default(),
        name: text("/metadata/name").unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: None,
    };
    Some((reference, text("/metadata/namespace")))
}

fn to_json(object: &impl Serialize) -> Result<Value, WorkloadError> {
    serde_json::to_value(object).map_err(|error| WorkloadError::NotJson(error.to_string()))
}

fn seconds(duration: Duration) -> String {
    duration.as_nanos().div_ceil(1_000_000_000).to_string()
}
