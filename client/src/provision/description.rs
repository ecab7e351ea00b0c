//! What a caller wants, and the objects that follow from it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use provreq_api::{
    classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    internal::is_autoscaler_class,
    kueue::v1beta2::{ProvisioningRequestConfig, ProvisioningRequestConfigSpec, RetryStrategy},
    v1::ProvisioningRequest,
};
use provreq_workload::{
    Kind, Plan, PodSet, WorkloadError,
    internal::{
        Change, Counting, Forecast, Placement,
        marks::{PARENT_LABEL, PARTS_ANNOTATION},
    },
};

use super::{checkpoint::Checkpoint, dry_run::DryRun, error::ProvisionError, marks};

/// A longer name is the result of shortening.
const MAX_UNSHORTENED_NAME: usize = 247;

/// What the caller has asked for: a whole provision, or one part of it under one alternative.
#[derive(Clone, Debug)]
pub(super) struct Description {
    /// The pod sets as they were written.
    pub workload: provreq_workload::Workload,
    pub forecast: Forecast,
    /// The workload's kind, if the caller has described that.
    pub custom_kind: Option<&'static Kind>,
    pub managed_resources: Vec<String>,
    pub config: Option<ProvisioningRequestConfig>,
    pub class: Option<String>,
    pub retry: Option<RetryStrategy>,
    /// An error says why the object that was given cannot be an owner.
    pub owner: Option<Result<OwnerReference, &'static str>>,
    pub dry_run: DryRun,
    /// Why the object that was given as the workload cannot be used.
    pub unusable: Option<Unusable>,
    /// By pod set, what an alternative has changed in the pods.
    pub placements: BTreeMap<String, Placement>,
    /// The label of the provision that this is a part of. For the first part it is its own.
    pub parent_label: String,
    pub checkpoint: Checkpoint,
    /// How many parts of that provision need a request.
    pub part_count: usize,
    /// Whether another alternative follows if its request fails.
    pub has_next_alternative: bool,
    /// All parts' pod sets, if those are to be checked before this part's templates are made.
    pub all_parts: Option<Box<Description>>,
    /// The queue that the workload or the owner names.
    pub queue: Option<String>,
    pub ignores_queue: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Unusable {
    Unreadable(WorkloadError),
    InNamespace(String),
}

impl Description {
    pub fn new(namespace: &str, name: &str) -> Self {
        let workload = provreq_workload::Workload::new(namespace, name);
        Self {
            workload,
            forecast: Forecast::default(),
            custom_kind: None,
            managed_resources: Vec::new(),
            config: None,
            class: None,
            retry: None,
            owner: None,
            dry_run: DryRun::default(),
            unusable: None,
            placements: BTreeMap::new(),
            parent_label: marks::label_value(name),
            checkpoint: Checkpoint::default(),
            part_count: 1,
            has_next_alternative: false,
            all_parts: None,
            queue: None,
            ignores_queue: false,
        }
    }

    /// `namespace/name`.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace())
    }

    pub fn namespace(&self) -> &str {
        self.workload.namespace.as_deref().unwrap_or_default()
    }

    pub fn label(&self) -> String {
        marks::label_value(&self.workload.name)
    }

    /// Whether the object has this part's labels. Another provision may have the same name as a part, and only
    /// requests have the label that tells them apart.
    pub fn has_our_labels(&self, object: &impl Resource) -> bool {
        let labels = object.labels();
        labels.get(marks::PROVISION_LABEL) == Some(&self.label())
            && labels
                .get(PARENT_LABEL)
                .is_none_or(|whole| *whole == self.parent_label)
    }

    /// The part with this name, which asks only for these pod sets.
    pub fn part(&self, name: String, pod_sets: &[String]) -> Self {
        let mut part = self.clone();
        part.workload.name = name;
        for set in &mut part.workload.pod_sets {
            if !pod_sets.contains(&set.name) {
                part.forecast.leave_out(set);
            }
        }
        part
    }

    /// The pod sets that a request for all of the workload's pods would have.
    pub fn sets_with_pods(&self) -> Vec<PodSet> {
        let skipped = match self.plan_counting(1, Counting::All) {
            Ok(Some(plan)) => plan.skipped,
            Ok(None) | Err(_) => return Vec::new(),
        };
        let sets = self.workload.pod_sets.iter();
        sets.filter(|set| !skipped.contains(&set.name))
            .cloned()
            .collect()
    }

    /// The plan for the missing pods that are in none of these sets, whether or not they need capacity.
    pub fn plan_of_other_pods(&self, pod_sets: &[&String]) -> Result<Option<Plan>, ProvisionError> {
        let names = self.workload.pod_sets.iter().map(|set| set.name.clone());
        let others: Vec<_> = names.filter(|name| !pod_sets.contains(&name)).collect();
        let mut rest = self.part(self.workload.name.clone(), &others);
        rest.managed_resources.clear();
        if let Some(spec) = rest.config.as_mut().and_then(|config| config.spec.as_mut()) {
            spec.managed_resources = None;
        }
        rest.plan_counting(1, Counting::Missing)
    }

    pub fn class_name(&self) -> &str {
        let of_config = self
            .config_spec()
            .map(|spec| spec.provisioning_class_name.as_str());
        self.class
            .as_deref()
            .or(of_config)
            .unwrap_or(BEST_EFFORT_ATOMIC_SCALE_UP)
    }

    /// What attaching its capacity may change in a template.
    pub fn change(&self) -> Change {
        if self
            .config_spec()
            .is_some_and(|spec| spec.pod_set_updates.is_some())
        {
            Change::Spec
        } else if is_autoscaler_class(self.class_name()) {
            Change::Nothing
        } else {
            Change::Annotations
        }
    }

    fn config_spec(&self) -> Option<&ProvisioningRequestConfigSpec> {
        self.config.as_ref()?.spec.as_ref()
    }

    pub fn has_other_owner(&self, object: &impl Resource) -> bool {
        marks::controller(object).is_some_and(|owner| !self.is_owner(owner))
    }

    pub fn is_ours(&self, request: &ProvisioningRequest) -> bool {
        self.has_our_labels(request) && !self.has_other_owner(request)
    }

    /// Whether one of the provision's attempts has, had or would have this name.
    pub fn names_an_attempt(&self, request: &str) -> bool {
        /// A shortened name has lost its number, so this many attempts are tried.
        const MAX_TRIED: u32 = 100;
        if let Some((_, suffix)) = request.rsplit_once('-')
            && let Ok(attempt) = suffix.parse()
            && self.attempt_has_name(attempt, request)
        {
            return true;
        }
        request.len() > MAX_UNSHORTENED_NAME
            && (1..=MAX_TRIED).any(|attempt| self.attempt_has_name(attempt, request))
    }

    fn attempt_has_name(&self, attempt: u32, name: &str) -> bool {
        matches!(self.plan(attempt), Ok(Some(plan)) if plan.request.name_any() == name)
    }

    /// `None` if the caller has given neither retries nor a config.
    pub fn user_strategy(&self) -> Option<RetryStrategy> {
        if self.retry.is_some() || self.config.is_none() {
            return self.retry;
        }
        let of_config = self.config_spec().and_then(|spec| spec.retry_strategy);
        Some(of_config.unwrap_or_default())
    }

    pub fn strategy(&self) -> RetryStrategy {
        self.user_strategy().unwrap_or(RetryStrategy {
            backoff_limit_count: Some(0),
            ..RetryStrategy::default()
        })
    }

    /// Checks that asking for capacity is not Kueue's job.
    pub fn check_unqueued(&self) -> Result<(), ProvisionError> {
        match &self.queue {
            Some(queue) if !self.ignores_queue => Err(ProvisionError::Queued {
                queue: queue.clone(),
            }),
            _ => Ok(()),
        }
    }

    pub fn set_owner(&mut self, reference: Option<OwnerReference>, namespace: Option<&str>) {
        self.owner = Some(match reference {
            _ if namespace.is_some_and(|namespace| namespace != self.namespace()) => {
                Err("is in another namespace, so the garbage collector would delete the request")
            }
            Some(owner)
                if owner.kind == "Workload" && owner.api_version.starts_with("kueue.x-k8s.io/") =>
            {
                Err(
                    "is a Kueue Workload, and Kueue deletes every request that one owns and that it did not make",
                )
            }
            // Blocking the owner's deletion would need the permission to update its finalizers.
            Some(reference) => Ok(OwnerReference {
                block_owner_deletion: None,
                ..reference
            }),
            None => Err("has no name or uid; use the object that the server returned"),
        });
    }

    pub fn owner_reference(&self) -> Result<Option<OwnerReference>, ProvisionError> {
        self.owner
            .clone()
            .transpose()
            .map_err(ProvisionError::BadOwner)
    }

    pub fn is_owner(&self, reference: &OwnerReference) -> bool {
        matches!(&self.owner, Some(Ok(ours)) if ours.uid == reference.uid)
    }

    /// The objects of one attempt, with their labels and annotations. `None` if no pod set needs capacity.
    ///
    /// If no pod is missing, the plan is for all pods, so that a request from when some were missing can be
    /// found.
    pub fn plan(&self, attempt: u32) -> Result<Option<Plan>, ProvisionError> {
        for counting in [Counting::Missing, Counting::All] {
            if let Some(plan) = self.plan_counting(attempt, counting)? {
                return Ok(Some(plan));
            }
        }
        self.plan_as_written(attempt)
    }

    pub fn plan_counting(
        &self,
        attempt: u32,
        counting: Counting,
    ) -> Result<Option<Plan>, ProvisionError> {
        let config = self.effective_config()?;
        let mut plan = self
            .forecast
            .plan(&config, &self.workload, "", attempt, counting)?;
        if let Some(plan) = &mut plan {
            marks::write_format(&mut plan.request);
        }
        self.marked(plan, &config, attempt)
    }

    /// The plan by Kueue's rules alone, with no correction for the pods that will exist.
    pub fn plan_as_written(&self, attempt: u32) -> Result<Option<Plan>, ProvisionError> {
        let config = self.effective_config()?;
        self.marked(
            provreq_workload::plan(&config, &self.workload, "", attempt)?,
            &config,
            attempt,
        )
    }

    /// Adds the provision's labels, annotations and owner to the objects of a plan.
    fn marked(
        &self,
        plan: Option<Plan>,
        config: &ProvisioningRequestConfig,
        attempt: u32,
    ) -> Result<Option<Plan>, ProvisionError> {
        let owner = self.owner_reference()?;
        let Some(mut plan) = plan else {
            return Ok(None);
        };
        plan.request
            .labels_mut()
            .insert(PARENT_LABEL.into(), self.parent_label.clone());
        if self.part_count > 1 {
            let annotations = plan.request.annotations_mut();
            annotations.insert(PARTS_ANNOTATION.into(), self.part_count.to_string());
        }
        if self.checkpoint != Checkpoint::default() {
            self.checkpoint.write_to(&mut plan.request);
        }
        if let Some(alternative) = &self.checkpoint.alternative {
            marks::name_templates_for(alternative, &mut plan);
        }
        let has_retry = self
            .strategy()
            .delay_before(attempt.saturating_add(1))
            .is_some();
        if self.has_next_alternative || has_retry {
            marks::mark_as_retried(&mut plan.request);
        }
        let mark = |metadata: &mut ObjectMeta| {
            metadata
                .labels
                .get_or_insert_default()
                .insert(marks::PROVISION_LABEL.into(), self.label());
            metadata.owner_references = owner.clone().map(|owner| vec![owner]);
        };
        for set in &mut plan.pod_sets {
            mark(&mut set.template.metadata);
            marks::write_template_digest(&mut set.template);
        }
        mark(&mut plan.request.metadata);
        marks::write_request_digests(&mut plan, attempt);
        marks::write_needs_digests(&mut plan, config);
        Ok(Some(plan))
    }

    fn effective_config(&self) -> Result<ProvisioningRequestConfig, ProvisionError> {
        match self.unusable.clone() {
            Some(Unusable::Unreadable(error)) => return Err(error.into()),
            Some(Unusable::InNamespace(namespace)) => {
                return Err(ProvisionError::WorkloadElsewhere(namespace));
            }
            None => {}
        }
        if self.workload.pod_sets.is_empty() {
            return Err(ProvisionError::NoPodSets);
        }
        if let Some(set) = self.workload.pod_sets.iter().find(|set| set.count < 0) {
            return Err(ProvisionError::NegativeCount(set.name.clone()));
        }
        let mut config = self.config.clone().unwrap_or_default();
        // A config without a spec is a mistake, which the plan reports.
        if self.class.is_some() || self.config.is_none() {
            config.spec.get_or_insert_default().provisioning_class_name = self.class_name().into();
        }
        if !self.managed_resources.is_empty() {
            config.spec.get_or_insert_default().managed_resources =
                Some(self.managed_resources.clone());
        }
        Ok(config)
    }
}
