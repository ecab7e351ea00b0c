//! Workloads that their queue or their namespace cannot admit.
//!
//! These checks are only for a workload that is yet to be applied. For a live one, Kueue's own status says more.

use std::fmt;

use provreq_api::{
    internal::{Amounts, format_quantity},
    kueue::{PARAMETER_ANNOTATION_PREFIX, QUEUE_LABEL},
};
use serde_json::Value;

use super::{
    Code, Finding,
    kueue::PRIORITY_LABEL,
    queues::{check_reference, unknown_reference},
};
use crate::{
    diagnose::{
        kueue_objects::{ClusterQueue, Queues, makes_requests, queue_name},
        limit_ranges::LimitRanges,
        quota::{AdmissionUnit, FlavorMismatch, Inadmissible},
    },
    inventory::{
        self, ADMISSION_CHECK, CONFIG, Inventory, LIMIT_RANGE, LOCAL_QUEUE, Type, items, text,
    },
    kinds::{Kind, templates::TemplateNode},
};

const PRIORITY_CLASS: Type = ("scheduling.k8s.io", "PriorityClass");
const WORKLOAD_PRIORITY_CLASS: Type = ("kueue.x-k8s.io", "WorkloadPriorityClass");
const ELASTIC_ANNOTATION: &str = "kueue.x-k8s.io/elastic-job";

/// Checks one workload's manifest.
pub(super) struct WorkloadChecker<'i, 'a> {
    pub all: &'i Inventory<'a>,
    pub object: &'a Value,
    pub template_nodes: &'i [TemplateNode<'a>],
}

impl<'a> WorkloadChecker<'_, 'a> {
    pub fn check(&self, purpose: Purpose) -> Vec<Finding> {
        if inventory::is_live(self.object) {
            return Vec::new();
        }
        let mut warnings = Vec::from_iter(self.priority_class());
        warnings.extend(self.limit_range());
        match (Queues::of(self.all, self.object), purpose) {
            (None, Purpose::Apply) => warnings.extend(
                self.queue_annotation()
                    .or_else(|| self.parameter_without_queue()),
            ),
            (None, Purpose::PlanForKueue | Purpose::PlanWithClass) => {
                warnings.extend(self.queue_annotation())
            }
            (Some(queues), Purpose::PlanWithClass) => {
                warnings.extend(self.duplicate_request(queues))
            }
            (Some(queues), Purpose::Apply | Purpose::PlanForKueue) => {
                warnings.extend(self.in_queue(queues))
            }
        }
        warnings
    }

    fn in_queue(&self, queues: Queues<'a>) -> Vec<Finding> {
        let mut warnings = Vec::new();
        let has_others = !self
            .all
            .all_in(LOCAL_QUEUE, inventory::namespace(self.object))
            .is_empty();
        if queues.local.is_none() && has_others {
            warnings.push(unknown_reference(
                LOCAL_QUEUE,
                queues.local_name,
                &label_path(QUEUE_LABEL),
            ));
        }
        if let Some(class) = self.object["metadata"]["labels"][PRIORITY_LABEL].as_str() {
            warnings.extend(check_reference(
                self.all,
                WORKLOAD_PRIORITY_CLASS,
                class,
                &label_path(PRIORITY_LABEL),
            ));
        }
        warnings.extend(self.own_request(queues));
        warnings.extend(self.autoscaling_ray());
        if let Some(queue) = queues.cluster {
            warnings.extend(self.inadmissible(queue));
            warnings.extend(self.unmanaged_device(queue));
        }
        warnings
    }

    fn pods(&self) -> impl Iterator<Item = &TemplateNode<'a>> {
        self.template_nodes
            .iter()
            .filter(|template_node| template_node.is_pod())
    }

    fn priority_class(&self) -> Option<Finding> {
        for pod in self.pods() {
            let class = text(&pod.value["spec"]["priorityClassName"]);
            // Every cluster has the system's own classes.
            if class.is_empty() || class.starts_with("system-") {
                continue;
            }
            let path = pod.path_of("spec.priorityClassName");
            if let Some(warning) = check_reference(self.all, PRIORITY_CLASS, class, &path) {
                return Some(warning);
            }
        }
        None
    }

    fn limit_range(&self) -> Option<Finding> {
        if !self.all.has_any(LIMIT_RANGE) {
            return None;
        }
        let ranges = LimitRanges::of(self.all, inventory::namespace(self.object));
        let unit = AdmissionUnit::of(self.all, self.object);
        let found = unit
            .sets()
            .iter()
            .find_map(|set| ranges.violation(&set.pod))?;
        let message = format!(
            "a container has {} of {}, and the LimitRange {:?} allows at {} {}",
            format_quantity(found.amount),
            found.resource,
            found.range,
            if found.amount > found.bound {
                "most"
            } else {
                "least"
            },
            format_quantity(found.bound),
        );
        Some(Finding::in_field(
            Code::WorkloadInvalid,
            "spec",
            message,
            "change the container, or the LimitRange",
        ))
    }

    fn queue_annotation(&self) -> Option<Finding> {
        self.object["metadata"]["annotations"][QUEUE_LABEL].as_str()?;
        Some(Finding::in_field(
            Code::MisplacedAnnotation,
            format!("metadata.annotations.{QUEUE_LABEL}"),
            "Kueue reads the queue's name only from a label, so this runs outside any queue",
            "make it a label",
        ))
    }

    fn parameter_without_queue(&self) -> Option<Finding> {
        Kind::of_plannable(self.object)?;
        let path = self.template_nodes.iter().find_map(|template_node| {
            let (key, _) = template_node
                .annotations()
                .find(|(key, _)| key.starts_with(PARAMETER_ANNOTATION_PREFIX))?;
            Some(template_node.path_of_annotation(key))
        })?;
        Some(Finding::in_field(
            Code::NoRequest,
            path,
            "this is a parameter for Kueue's request, and the workload names no queue, so Kueue makes none",
            format!(
                "add the label {QUEUE_LABEL}, unless `run` or a LocalQueue named default is to start it"
            ),
        ))
    }

    /// Warns that a request of the workload's own would duplicate the one that Kueue makes.
    fn duplicate_request(&self, queues: Queues) -> Option<Finding> {
        Kind::of_plannable(self.object)?;
        let name = queues.local_name;
        let outermost_labelled = self.template_nodes.iter().rfind(|template_node| {
            !template_node.value["metadata"]["labels"][QUEUE_LABEL].is_null()
        });
        let path;
        let why;
        if queue_name(self.object).is_none() {
            path = "metadata".to_owned();
            why = "the LocalQueue named default makes Kueue manage this unlabelled workload"
                .to_owned();
        } else if let Some(template) = outermost_labelled
            && !template.is_root()
        {
            path = template.path_of(&label_path(QUEUE_LABEL));
            why = format!(
                "the template has the label of the queue {name:?}, so Kueue may queue each pod"
            );
        } else {
            path = label_path(QUEUE_LABEL);
            why = format!("Kueue manages it in the queue {name:?}");
        }
        let message =
            format!("{why}, and a request of its own would ask for its nodes a second time");
        Some(Finding::in_field(
            Code::QueuedWithRequest,
            path,
            message,
            "leave its request to Kueue, or take it out of the queue",
        ))
    }

    fn own_request(&self, queues: Queues<'a>) -> Option<Finding> {
        // Without a provisioning check, Kueue leaves the annotation alone.
        if queues
            .cluster
            .is_some_and(|queue| !queue.may_make_requests(self.all))
        {
            return None;
        }
        let (pod, (key, name)) = self.pods().find_map(|pod| Some((pod, pod.request()?)))?;
        Some(Finding::in_field(
            Code::QueuedWithRequest,
            pod.path_of_annotation(key),
            format!(
                "the pods name the request {name:?}, so Kueue could not tie them to its own, and would never start them"
            ),
            "remove the annotation, or the queue's label",
        ))
    }

    fn autoscaling_ray(&self) -> Option<Finding> {
        let path = match inventory::type_of(self.object) {
            ("ray.io", "RayCluster") => "spec.enableInTreeAutoscaling",
            ("ray.io", "RayJob") => "spec.rayClusterSpec.enableInTreeAutoscaling",
            ("ray.io", "RayService") => "spec.rayClusterConfig.enableInTreeAutoscaling",
            _ => return None,
        };
        let enabled = path.split('.').fold(self.object, |value, key| &value[key]);
        let is_elastic = self.object["metadata"]["annotations"][ELASTIC_ANNOTATION] == "true";
        if *enabled != true || is_elastic {
            return None;
        }
        Some(Finding::in_field(
            Code::WorkloadInvalid,
            path,
            "Kueue refuses an autoscaling Ray cluster that is not marked as an elastic job",
            format!("turn autoscaling off, or add the annotation {ELASTIC_ANNOTATION}: \"true\""),
        ))
    }

    fn inadmissible(&self, queue: ClusterQueue<'a>) -> Option<Finding> {
        let inadmissible = Inadmissible::of(self.all, queue, self.object)?;
        let (code, fix) = match inadmissible {
            Inadmissible::NotCovered { .. } => (
                Code::ResourceNotCovered,
                "add it to the queue's resourceGroups, unless Kueue's configuration excludes or transforms it",
            ),
            Inadmissible::ExceedsQuota { .. } => (
                Code::ExceedsQuota,
                "raise its nominalQuota, or ask for less",
            ),
            Inadmissible::NoFlavor { .. } => (
                Code::FlavorMismatch,
                "change the pods or the ResourceFlavor",
            ),
        };
        let mut message = format!(
            "the ClusterQueue {:?} cannot admit it, since {inadmissible}",
            queue.name()
        );
        if let Inadmissible::NotCovered { resource } = &inadmissible
            && let Some(range) = LimitRanges::of(self.all, inventory::namespace(self.object))
                .default_source(resource)
        {
            message += &format!("; the LimitRange {range:?} gives them that");
        }
        Some(Finding::in_field(
            code,
            label_path(QUEUE_LABEL),
            message,
            fix,
        ))
    }

    /// Warns of a pod set that needs a device, if none of the queue's provisioning checks would make a request for it.
    fn unmanaged_device(&self, queue: ClusterQueue<'a>) -> Option<Finding> {
        let managed = self.managed_resources(queue)?;
        let unit = AdmissionUnit::of(self.all, self.object);
        for set in unit.sets() {
            let resources = &set.needs.resources;
            if resources
                .nanos()
                .any(|(name, _)| managed.iter().any(|it| *it == name))
            {
                continue;
            }
            let claims = set.pod.resource_claims.as_deref().unwrap_or_default();
            let what;
            let fix;
            if let Some((device, _)) = resources.devices().next() {
                what = format!("need {device}, which no config of the queue manages");
                fix = "add it to the config's managedResources";
            } else if !claims.is_empty() {
                what = "take their devices through a claim, which managedResources does not see"
                    .to_owned();
                fix = "leave managedResources out, or list a resource that the pods request";
            } else {
                continue;
            }
            let message = format!("the pods {what}, so Kueue admits them with no request");
            return Some(Finding::in_field(
                Code::UnmanagedAccelerator,
                label_path(QUEUE_LABEL),
                message,
                fix,
            ));
        }
        None
    }

    /// The `managedResources` of all of the queue's provisioning checks.
    ///
    /// `None` if the queue has no such check, if a check or its config is not in the input, or if a config manages
    /// every resource.
    fn managed_resources(&self, queue: ClusterQueue<'a>) -> Option<Vec<&'a Value>> {
        let mut managed = Vec::new();
        for rule in queue.checks() {
            if makes_requests(self.all, rule.name) == Some(false) {
                continue;
            }
            let check = self.all.find(ADMISSION_CHECK, None, rule.name)?.object;
            let config_name = text(&check["spec"]["parameters"]["name"]);
            let config = self.all.find(CONFIG, None, config_name)?.object;
            let listed = items(&config["spec"]["managedResources"]);
            // A config without the list manages everything.
            if listed.is_empty() {
                return None;
            }
            managed.extend(listed);
        }
        if managed.is_empty() {
            return None;
        }
        Some(managed)
    }
}

fn label_path(key: &str) -> String {
    format!("metadata.labels.{key}")
}

impl fmt::Display for Inadmissible {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotCovered { resource } => {
                write!(f, "the pods need {resource}, which it does not cover")
            }
            Self::ExceedsQuota {
                resource,
                needed,
                quota,
            } => {
                write!(
                    f,
                    "the pods need {} of {resource}, and its quota is {}",
                    format_quantity(*needed),
                    format_quantity(*quota)
                )
            }
            Self::NoFlavor { flavor, mismatch } => {
                write!(f, "no flavor suits the pods: of {flavor:?}, ")?;
                match mismatch {
                    FlavorMismatch::Taint(taint) => {
                        write!(f, "the pods do not tolerate its taint {}", taint.key)
                    }
                    FlavorMismatch::Label { key, has, selected } => write!(
                        f,
                        "it has {key}={has}, and the pods select {key}={selected}"
                    ),
                }
            }
        }
    }
}

/// What is to be done with the objects.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(all(feature = "manifest", feature = "validation")),
    expect(dead_code, reason = "only manifests are planned for")
)]
pub(super) enum Purpose {
    Apply,
    /// Kueue is to make the requests, whether or not the workloads name a queue.
    PlanForKueue,
    /// The workloads are to get requests of their own.
    PlanWithClass,
}
