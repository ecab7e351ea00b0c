//! What a caller wants, and the objects that follow from it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use provreq_api::{
    forecast::{Counting, Forecast},
    kueue::{
        self, Placement, Plan,
        v1beta2::{ProvisioningRequestConfig, RetryStrategy},
    },
    lint::Warning,
    v1::ProvisioningRequest,
    validation::Validate,
    workload::{Demand, Kind, WorkloadError},
};

use super::{
    dry_run::DryRun,
    error::ProvisionError,
    marks,
    place::{Place, SEARCH_LABEL},
};

/// A longer name is the result of shortening.
const LONGEST_WHOLE_NAME: usize = 247;

#[derive(Clone, Debug)]
pub(super) struct Description {
    /// The pod sets as they were written.
    pub workload: kueue::Workload,
    pub forecast: Forecast,
    /// The workload's kind, if the caller has described that.
    pub own_kind: Option<&'static Kind>,
    pub managed_resources: Vec<String>,
    /// The object that was last given as the workload, as it was then.
    pub source: Option<Demand>,
    pub config: Option<ProvisioningRequestConfig>,
    pub class: Option<String>,
    pub retry: Option<RetryStrategy>,
    /// An error says why the object that was given cannot be an owner.
    pub owner: Option<Result<OwnerReference, &'static str>>,
    pub gave_up: Option<String>,
    pub dry_run: DryRun,
    /// Why the object that was given as the workload cannot be used.
    pub unusable: Option<Unusable>,
    /// By pod set, what an alternative has changed in the pods.
    pub placements: BTreeMap<String, Placement>,
    pub searching: Option<Searching>,
    /// The queue that the workload or the owner names.
    pub queue: Option<String>,
    pub ignores_queue: bool,
}

/// What a part of a search writes on its requests.
#[derive(Clone, Debug)]
pub(super) struct Searching {
    pub label: String,
    pub place: Place,
    pub has_next_alternative: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Unusable {
    Unreadable(WorkloadError),
    InNamespace(String),
}

impl Description {
    pub fn new(namespace: &str, name: &str) -> Self {
        let workload = kueue::Workload::new(namespace, name);
        Self {
            workload,
            forecast: Forecast::default(),
            own_kind: None,
            managed_resources: Vec::new(),
            source: None,
            config: None,
            class: None,
            retry: None,
            owner: None,
            gave_up: None,
            dry_run: DryRun::default(),
            unusable: None,
            placements: BTreeMap::new(),
            searching: None,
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

    pub fn has_labelled(&self, object: &impl Resource) -> bool {
        object.labels().get(marks::PROVISION_LABEL) == Some(&self.label())
    }

    pub fn class_name(&self) -> Option<&str> {
        let of_config = || {
            Some(
                self.config
                    .as_ref()?
                    .spec
                    .as_ref()?
                    .provisioning_class_name
                    .as_str(),
            )
        };
        self.class.as_deref().or_else(of_config)
    }

    /// The pods of all sets, whether or not they need capacity.
    pub fn pod_count(&self) -> usize {
        let counts = self
            .workload
            .pod_sets
            .iter()
            .map(|set| self.forecast.count(set, Counting::All));
        let counts = counts.map(|count| usize::try_from(count).unwrap_or_default());
        counts.fold(0, usize::saturating_add)
    }

    pub fn has_other_owner(&self, object: &impl Resource) -> bool {
        marks::controller(object).is_some_and(|owner| !self.is_owner(owner))
    }

    pub fn is_ours(&self, request: &ProvisioningRequest) -> bool {
        self.has_labelled(request) && !self.has_other_owner(request)
    }

    /// Whether one of the provision's attempts has, had or would have this name.
    pub fn names_an_attempt(&self, request: &str) -> bool {
        /// A shortened name has lost its number, so the first few are tried.
        const TRIED: u32 = 100;
        let is_of = |attempt| matches!(self.plan(attempt), Ok(Some(plan)) if plan.request.name_any() == request);
        let number = request
            .rsplit_once('-')
            .and_then(|(_, number)| number.parse().ok());
        number.is_some_and(is_of) || (request.len() > LONGEST_WHOLE_NAME && (1..=TRIED).any(is_of))
    }

    pub fn strategy(&self) -> RetryStrategy {
        match (self.retry, &self.config) {
            (Some(strategy), _) => strategy,
            (None, Some(config)) => config
                .spec
                .as_ref()
                .and_then(|spec| spec.retry_strategy)
                .unwrap_or_default(),
            (None, None) => RetryStrategy {
                backoff_limit_count: Some(0),
                ..RetryStrategy::default()
            },
        }
    }

    /// Checks that asking for capacity is not Kueue's job.
    pub fn check_unqueued(&self) -> Result<(), ProvisionError> {
        match self.queue.clone().filter(|_| !self.ignores_queue) {
            Some(queue) => Err(ProvisionError::Queued { queue }),
            None => Ok(()),
        }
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

    /// The valid, marked objects of one attempt. `None` if no pod set needs capacity.
    ///
    /// Where no pod is lacking, they are for finding a request that was made while some were.
    pub fn plan(&self, attempt: u32) -> Result<Option<Plan>, ProvisionError> {
        for counting in [Counting::Lacking, Counting::All] {
            if let Some(plan) = self.plan_counting(attempt, counting)? {
                return Ok(Some(plan));
            }
        }
        self.plan_as_written(attempt)
    }

    /// The plan to hold an existing request to.
    pub fn plan_of(&self, request: &ProvisioningRequest) -> Result<Option<Plan>, ProvisionError> {
        let attempt = marks::number(request);
        if !marks::is_forecast(request)
            && let Some(plan) = self.plan_as_written(attempt)?
        {
            return Ok(Some(plan));
        }
        self.plan(attempt)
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
            marks::mark_as_forecast(&mut plan.request);
        }
        self.marked(plan, &config, attempt)
    }

    /// What formats 1 and 2 hold for this description.
    pub fn plan_as_written(&self, attempt: u32) -> Result<Option<Plan>, ProvisionError> {
        let config = self.effective_config()?;
        self.marked(
            kueue::plan(&config, &self.workload, "", attempt)?,
            &config,
            attempt,
        )
    }

    /// What will go wrong with a request, as far as the description shows.
    pub fn warnings(&self, request: &ProvisioningRequest) -> Vec<Warning> {
        let Ok(Some(plan)) = self.plan_of(request) else {
            return Vec::new();
        };
        [Forecast::of_plan(&plan), self.forecast.of_workload(&plan)].concat()
    }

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
        if let Some(Searching { label, place, .. }) = &self.searching {
            plan.request
                .labels_mut()
                .insert(SEARCH_LABEL.into(), label.clone());
            place.write_to(&mut plan.request);
            if let Some(alternative) = &place.alternative {
                marks::name_templates_for(alternative, &mut plan);
            }
        }
        let has_next_alternative = self
            .searching
            .as_ref()
            .is_some_and(|it| it.has_next_alternative);
        if has_next_alternative
            || self
                .strategy()
                .delay_before(attempt.saturating_add(1))
                .is_some()
        {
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
            marks::describe_template(&mut set.template);
        }
        mark(&mut plan.request.metadata);
        marks::describe_request(&mut plan, attempt);
        marks::describe_needs(&mut plan, config);
        plan.request.validate().map_err(ProvisionError::Invalid)?;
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
        if self.config.is_none() && self.class.is_none() {
            return Err(ProvisionError::NoClass);
        }
        let mut config = self.config.clone().unwrap_or_default();
        if let Some(class) = &self.class {
            config
                .spec
                .get_or_insert_default()
                .provisioning_class_name
                .clone_from(class);
        }
        if !self.managed_resources.is_empty() {
            config.spec.get_or_insert_default().managed_resources =
                Some(self.managed_resources.clone());
        }
        Ok(config)
    }
}
