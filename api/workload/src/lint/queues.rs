//! Mistakes in how Kueue's queues are wired, and workloads that their queue cannot admit.
//!
//! An object may be in the cluster already, so a name leads nowhere only if the input has others of that kind.

use provreq_api::{internal::Amounts, kueue::QUEUE_LABEL};
use serde_json::Value;

use super::{Code, Warning};
use crate::{
    diagnose::{
        quota::{Misfit, admitted_together},
        views::{ClusterQueue, Queues, is_stopped, makes_requests},
    },
    inventory::{
        self, ADMISSION_CHECK, CLUSTER_QUEUE, CONFIG, FLAVOR, Inventory, LOCAL_QUEUE, Type, items,
        text,
    },
    kinds::templates::Holder,
};

const MULTI_KUEUE: &str = "kueue.x-k8s.io/multikueue";

pub(super) fn check_local_queue<'a>(all: &Inventory<'a>, queue: &'a Value) -> Vec<Warning> {
    let unknown = unknown(
        all,
        CLUSTER_QUEUE,
        text(&queue["spec"]["clusterQueue"]),
        "spec.clusterQueue",
    );
    unknown.into_iter().chain(stopped(queue)).collect()
}

pub(super) fn check_cluster_queue<'a>(
    all: &Inventory<'a>,
    queue: ClusterQueue<'a>,
) -> Vec<Warning> {
    const CHECKS: &str = "spec.admissionChecksStrategy";
    let mut warnings = Vec::from_iter(stopped(queue.0));
    let flavors = queue.groups().flat_map(|group| group.flavors());
    warnings.extend(flavors.filter_map(|name| unknown(all, FLAVOR, name, "spec.resourceGroups")));
    warnings.extend(
        queue
            .checks()
            .filter_map(|rule| unknown(all, ADMISSION_CHECK, rule.name, CHECKS)),
    );
    let mut warn = |code, path, message, fix| warnings.push(Warning::new(code, path, message, fix));
    if queue.0["spec"]["namespaceSelector"].is_null() {
        let message = "without a selector, the queue admits nothing from any namespace";
        warn(
            Code::NoNamespaceSelector,
            "spec.namespaceSelector",
            message,
            "set it to {} to take all",
        );
    }
    if queue.has_dropped_checks() {
        let message =
            "only v1beta1 has this field, so the queue is refused, or has none of these checks";
        warn(
            Code::OldChecksField,
            "spec.admissionChecks",
            message,
            "list them under admissionChecksStrategy.admissionChecks",
        );
    }
    let mut checks = queue
        .checks()
        .filter_map(|rule| all.find(ADMISSION_CHECK, None, rule.name));
    if checks.any(|check| check.object["spec"]["controllerName"] == MULTI_KUEUE)
        && queue
            .checks()
            .any(|rule| makes_requests(all, rule.name) == Some(true))
    {
        let message = "a queue with both a MultiKueue check and a provisioning check is inactive";
        warn(
            Code::ConflictingChecks,
            CHECKS,
            message,
            "move the provisioning check to the worker clusters' queues",
        );
    }
    warnings
}

/// Only for a workload that is yet to be applied: of any other, Kueue's own verdict says more.
pub(super) fn check_workload<'a>(
    all: &Inventory<'a>,
    object: &'a Value,
    holders: &[Holder<'a>],
) -> Vec<Warning> {
    let path = format!("metadata.labels.{QUEUE_LABEL}");
    if inventory::is_live(object) {
        return Vec::new();
    }
    let Some(queues) = Queues::of(all, object) else {
        let message =
            "Kueue reads the queue's name only from a label, so this runs outside any queue";
        let warning = Warning::new(
            Code::MisplacedQueueName,
            format!("metadata.annotations.{QUEUE_LABEL}"),
            message,
            "make it a label",
        );
        return Vec::from_iter(
            object["metadata"]["annotations"][QUEUE_LABEL]
                .is_string()
                .then_some(warning),
        );
    };
    let mut warnings = Vec::new();
    if queues.local.is_none() && all.has_any_in(LOCAL_QUEUE, inventory::namespace(object)) {
        warnings.push(leads_nowhere(LOCAL_QUEUE, queues.local_name, &path));
    }
    // Without a provisioning check, Kueue leaves the annotation alone.
    let may_be_checked = queues.cluster.is_none_or(|queue| {
        queue
            .checks()
            .any(|rule| makes_requests(all, rule.name) != Some(false))
    });
    if let Some((pod, (key, name))) = holders
        .iter()
        .filter(|holder| holder.is_pod() && may_be_checked)
        .find_map(|pod| Some((pod, pod.request()?)))
    {
        let message = format!(
            "the pods name the request {name:?}, so Kueue could not tie them to its own, and would never start them"
        );
        warnings.push(Warning::new(
            Code::QueuedWithRequest,
            pod.path_of_annotation(key),
            message,
            "remove the annotation, or the queue's label",
        ));
    }
    let Some(queue) = queues.cluster else {
        return warnings;
    };
    if let Some(misfit) = Misfit::of(all, queue, object) {
        let (code, fix) = match misfit {
            Misfit::NotCovered { .. } => (
                Code::ResourceNotCovered,
                "add it to the queue's resourceGroups, unless Kueue's configuration excludes or transforms it",
            ),
            Misfit::ExceedsQuota { .. } => (
                Code::ExceedsQuota,
                "raise its nominalQuota, or ask for less",
            ),
            Misfit::NoFlavor { .. } => (
                Code::FlavorMismatch,
                "change the pods or the ResourceFlavor",
            ),
        };
        let message = format!(
            "the ClusterQueue {:?} cannot admit it, since {misfit}",
            queue.name()
        );
        warnings.push(Warning::new(code, &path, message, fix));
    }
    if let Some(device) = unmanaged_device(all, queue, object) {
        let message = format!(
            "the pods need {device}, which no config of the queue manages, so Kueue admits them with no request"
        );
        warnings.push(Warning::new(
            Code::UnmanagedAccelerator,
            path,
            message,
            "add it to the config's managedResources",
        ));
    }
    warnings
}

/// A device of a pod set for which none of the queue's provisioning checks would ask.
fn unmanaged_device<'a>(
    all: &Inventory<'a>,
    queue: ClusterQueue<'a>,
    object: &Value,
) -> Option<String> {
    let managed = |name| {
        let check = all.find(ADMISSION_CHECK, None, name)?.object;
        let config = all
            .find(CONFIG, None, text(&check["spec"]["parameters"]["name"]))?
            .object;
        Some(items(&config["spec"]["managedResources"])).filter(|managed| !managed.is_empty())
    };
    let rules = queue
        .checks()
        .filter(|rule| makes_requests(all, rule.name) != Some(false));
    let lists: Vec<_> = rules
        .map(|rule| managed(rule.name))
        .collect::<Option<_>>()
        .filter(|lists: &Vec<_>| !lists.is_empty())?;
    admitted_together(object)
        .into_iter()
        .find_map(|(_, needs)| {
            let is_managed = needs
                .resources
                .nanos()
                .any(|(name, _)| lists.iter().any(|list| list.iter().any(|it| it == name)));
            needs
                .resources
                .devices()
                .next()
                .filter(|_| !is_managed)
                .map(|(name, _)| name.into())
        })
}

fn stopped(queue: &Value) -> Option<Warning> {
    is_stopped(queue).then(|| {
        Warning::new(
            Code::QueueStopped,
            "spec.stopPolicy",
            "the queue admits nothing while it is on hold",
            "set it to None",
        )
    })
}

fn unknown<'a>(all: &Inventory<'a>, type_: Type<'a>, name: &'a str, path: &str) -> Option<Warning> {
    (all.has_any(type_) && all.find(type_, None, name).is_none())
        .then(|| leads_nowhere(type_, name, path))
}

fn leads_nowhere((_, kind): Type, name: &str, path: &str) -> Warning {
    let message = format!(
        "the {kind} {name:?} is not among these objects, and without it nothing is admitted"
    );
    Warning::new(
        Code::UnknownReference,
        path,
        message,
        "add it, or correct the name",
    )
}
