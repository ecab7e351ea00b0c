//! From a config and a workload to the objects that Kueue would create.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{PodTemplate, PodTemplateSpec};
use kube::{ResourceExt, core::ObjectMeta};
use provreq_api::{
    annotations,
    internal::{all_containers, all_requirements_mut},
    kueue::{
        PARAMETER_ANNOTATION_PREFIX,
        v1beta2::{NodeSelectorUpdate, ProvisioningRequestConfig, ProvisioningRequestConfigSpec},
    },
    names,
    v1::ProvisioningRequest,
};

use super::{error::PlanError, merge};
use crate::{
    kinds::{NewerFields, PodSet, PodUpdates, Workload},
    marks,
};

/// The objects for one attempt. Create the templates first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The request.
    pub request: ProvisioningRequest,
    /// What each of the request's pod sets stands for, in the same order.
    pub pod_sets: Vec<PlannedPodSet>,
    /// The workload's pod sets that need no capacity: they have no pods, or no managed resource.
    pub skipped: Vec<String>,
    node_selector: Vec<NodeSelectorUpdate>,
    /// Why the request would not get the pods the nodes that they need.
    pub(crate) plan_error: Option<PlanError>,
}

impl Plan {
    /// The PodTemplates that the request refers to. To create them, use [`manifests`](Self::manifests).
    pub fn templates(&self) -> impl Iterator<Item = &PodTemplate> {
        self.pod_sets.iter().map(|set| &set.template)
    }

    /// The same as JSON, with the pods' fields that your version of k8s-openapi lacks.
    pub fn manifests(&self) -> impl Iterator<Item = serde_json::Value> {
        self.templates().map(NewerFields::to_manifest)
    }

    /// The changes to the workload's pods, given this plan's request as the autoscaler left it.
    pub fn pod_updates(&self, provisioned: &ProvisioningRequest) -> PodUpdates {
        let mut node_selector = BTreeMap::new();
        let mut missing_details = Vec::new();
        for update in &self.node_selector {
            let detail = &update.value_from_provisioning_class_detail;
            match provisioned.detail(detail) {
                Some(value) => {
                    node_selector.insert(update.key.clone(), value.to_owned());
                }
                None => missing_details.push(detail.clone()),
            }
        }
        // Exclusive placement can split one of the workload's sets over several of the request's.
        let mut seen = BTreeSet::new();
        let mut pod_sets = Vec::new();
        for name in self.pod_sets.iter().flat_map(|set| &set.sources) {
            if seen.insert(name) {
                pod_sets.push(name.clone());
            }
        }
        PodUpdates {
            pod_sets,
            annotations: BTreeMap::from([
                (annotations::CONSUME_REQUEST.into(), provisioned.name_any()),
                (
                    annotations::CLASS_NAME.into(),
                    provisioned.spec.provisioning_class_name.clone(),
                ),
            ]),
            node_selector,
            missing_details,
            skipped: self.skipped.clone(),
            placements: BTreeMap::new(),
            kind: None,
        }
    }
}

/// One pod set of a planned request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlannedPodSet {
    /// Its PodTemplate.
    pub template: PodTemplate,
    /// The workload's pod sets that were merged into it. The first gave the name and the template.
    pub sources: Vec<String>,
}

/// Plans attempt number `attempt`, from 1. `None` means that no pod set needs capacity.
///
/// The request is named `<workload>-<check>-<attempt>`, or `<workload>-<attempt>` if `check` is
/// empty.
///
/// ```
/// use k8s_openapi::api::core::v1::PodTemplateSpec;
/// use provreq_api::{classes, kueue::v1beta2::ProvisioningRequestConfig};
/// use provreq_workload::{PodSet, Workload, plan};
///
/// let config = ProvisioningRequestConfig::builder("gpus").provisioning_class(classes::CHECK_CAPACITY).build();
/// let workload = Workload::new("ml", "train").pod_set(PodSet::new("workers", 8, PodTemplateSpec::default()));
///
/// let plan = plan(&config, &workload, "prov", 1)?.expect("a pod set needs capacity");
/// assert_eq!(plan.request.metadata.name.as_deref(), Some("train-prov-1"));
/// assert_eq!(plan.request.template_names().collect::<Vec<_>>(), ["ppt-train-prov-1-workers"]);
/// # Ok::<(), provreq_workload::PlanError>(())
/// ```
///
/// # Errors
///
/// If the config has no spec, or the pod sets give a request that the server would refuse. [`PlanError`]
/// has the cases.
pub fn plan(
    config: &ProvisioningRequestConfig,
    workload: &Workload,
    check: &str,
    attempt: u32,
) -> Result<Option<Plan>, PlanError> {
    let spec = config
        .spec
        .as_ref()
        .ok_or_else(|| PlanError::NoSpec(config.name_any()))?;
    if attempt == 0 {
        return Err(PlanError::AttemptZero);
    }
    let mut seen = BTreeSet::new();
    for set in &workload.pod_sets {
        if !seen.insert(&set.name) {
            return Err(PlanError::DuplicatePodSet(set.name.clone()));
        }
    }
    let managed = spec.managed_resources.as_deref().unwrap_or_default();
    let (needed, skipped): (Vec<_>, Vec<_>) = workload
        .pod_sets
        .iter()
        .partition(|set| needs_capacity(set, managed));
    if needed.is_empty() {
        return Ok(None);
    }

    let (naming, stem) = if check.is_empty() {
        (Naming::Own, workload.name.clone())
    } else {
        (Naming::Kueue, format!("{}-{check}", workload.name))
    };
    let name = object_name(naming, "ProvisioningRequest", format!("{stem}-{attempt}"))?;
    let mut request =
        ProvisioningRequest::builder(&name).provisioning_class(&spec.provisioning_class_name);
    let mut pod_sets = Vec::new();
    for merged in merge::merge(needed, spec.pod_set_merge_policy.as_ref())? {
        let template_name = object_name(
            naming,
            "PodTemplate",
            format!("ppt-{name}-{}", merged.first.name),
        )?;
        request = request.pod_set(&template_name, merged.count);
        let metadata = ObjectMeta {
            name: Some(template_name),
            namespace: workload.namespace.clone(),
            ..Default::default()
        };
        let mut template = PodTemplate {
            metadata,
            template: Some(with_requests(merged.first.template.clone())),
        };
        merged.first.newer_fields.store_on(&mut template);
        pod_sets.push(PlannedPodSet {
            template,
            sources: merged.members,
        });
    }
    let mut request = request.build();
    request.metadata.namespace.clone_from(&workload.namespace);
    let parameters = parameters(spec, workload);
    if !parameters.is_empty() {
        request.spec.parameters = Some(parameters);
    }
    let node_selector = match &spec.pod_set_updates {
        Some(updates) => updates.node_selector.clone().unwrap_or_default(),
        None => Vec::new(),
    };
    Ok(Some(Plan {
        request,
        pod_sets,
        skipped: skipped.into_iter().map(|set| set.name.clone()).collect(),
        node_selector,
        plan_error: None,
    }))
}

/// Whether the set has pods that use a managed resource. An empty list manages every resource.
fn needs_capacity(set: &PodSet, managed: &[String]) -> bool {
    if set.count <= 0 {
        return false;
    }
    if managed.is_empty() {
        return true;
    }
    let Some(pod) = &set.template.spec else {
        return false;
    };
    for container in all_containers(pod) {
        let Some(resources) = &container.resources else {
            continue;
        };
        for amounts in [&resources.requests, &resources.limits]
            .into_iter()
            .flatten()
        {
            if amounts.keys().any(|name| managed.contains(name)) {
                return true;
            }
        }
    }
    false
}

fn parameters(
    spec: &ProvisioningRequestConfigSpec,
    workload: &Workload,
) -> BTreeMap<String, String> {
    let mut parameters = spec.parameters.clone().unwrap_or_default();
    for (key, value) in &workload.annotations {
        if let Some(key) = key.strip_prefix(PARAMETER_ANNOTATION_PREFIX) {
            parameters.insert(key.into(), value.clone());
        }
    }
    parameters
}

/// Fills missing requests from limits, as the server does for pods and autoscalers before 1.31 do not.
fn with_requests(mut template: PodTemplateSpec) -> PodTemplateSpec {
    if let Some(pod) = &mut template.spec {
        for resources in all_requirements_mut(pod) {
            for (name, limit) in resources.limits.iter().flatten() {
                let requests = resources.requests.get_or_insert_default();
                requests
                    .entry(name.clone())
                    .or_insert_with(|| limit.clone());
            }
        }
    }
    template
}

/// Whose rule shortens a long name.
#[derive(Clone, Copy)]
enum Naming {
    /// A dot at the cut makes the name invalid, and Kueue cannot create the object.
    Kueue,
    /// For a request without an AdmissionCheck, which Kueue never makes. A dot at the cut is dropped.
    Own,
}

/// Shortens a long name by truncating it and adding a hash, and checks that the result is valid.
fn object_name(naming: Naming, kind: &'static str, mut name: String) -> Result<String, PlanError> {
    const KEPT_BYTES: usize = 247;
    if name.len() > KEPT_BYTES {
        let digest = marks::hash(&name);
        let mut kept = &name[..name.ceil_char_boundary(KEPT_BYTES)];
        if let Naming::Own = naming {
            kept = kept.strip_suffix('.').unwrap_or(kept);
        }
        name = format!("{kept}-{}", &digest[..5]);
    }
    match names::check_object_name(&name) {
        Ok(()) => Ok(name),
        Err(rule) => Err(PlanError::InvalidName { kind, name, rule }),
    }
}
