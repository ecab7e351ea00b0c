//! Mistakes in Kueue's queues, and in the references between Kueue's objects.
//!
//! An object may be in the cluster already, so a reference is reported only if the input has other objects of that kind.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Code, Finding, spelling::nearest};
use crate::{
    diagnose::kueue_objects::{ClusterQueue, MULTI_KUEUE, is_stopped, makes_requests},
    inventory::{
        ADMISSION_CHECK, CLUSTER_QUEUE, FLAVOR, Inventory, LOCAL_QUEUE, Type, items, text,
    },
};

const CHECKS: &str = "spec.admissionChecksStrategy";
const COMMON_RESOURCES: [&str; 7] = [
    "amd.com/gpu",
    "aws.amazon.com/neuron",
    "cpu",
    "ephemeral-storage",
    "google.com/tpu",
    "memory",
    "nvidia.com/gpu",
];

/// Checks Kueue's objects one by one.
pub(super) struct QueueChecker<'i, 'a> {
    all: &'i Inventory<'a>,
    /// The ClusterQueues that a LocalQueue names.
    used: HashSet<&'a str>,
    /// The common resources, and those that a ClusterQueue covers.
    resources: BTreeSet<&'a str>,
}

impl<'i, 'a> QueueChecker<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        let mut used = HashSet::new();
        for queue in all.all(LOCAL_QUEUE) {
            used.insert(text(&queue.object["spec"]["clusterQueue"]));
        }
        let mut resources = BTreeSet::from(COMMON_RESOURCES);
        for queue in all.all(CLUSTER_QUEUE) {
            for group in ClusterQueue(queue.object).groups() {
                resources.extend(group.covered());
            }
        }
        Self {
            all,
            used,
            resources,
        }
    }

    pub fn check_local_queue(&self, queue: &'a Value) -> Vec<Finding> {
        let name = text(&queue["spec"]["clusterQueue"]);
        let mut warnings = Vec::new();
        warnings.extend(check_reference(
            self.all,
            CLUSTER_QUEUE,
            name,
            "spec.clusterQueue",
        ));
        warnings.extend(check_stop_policy(queue));
        warnings
    }

    pub fn check_cluster_queue(&self, queue: ClusterQueue<'a>) -> Vec<Finding> {
        let mut warnings = Vec::from_iter(check_stop_policy(queue.0));
        let flavors: Vec<_> = queue
            .groups()
            .flat_map(|group| group.flavors())
            .map(|it| it.name())
            .collect();
        for name in &flavors {
            warnings.extend(check_reference(
                self.all,
                FLAVOR,
                name,
                "spec.resourceGroups",
            ));
        }
        for rule in queue.checks() {
            warnings.extend(check_reference(
                self.all,
                ADMISSION_CHECK,
                rule.name,
                CHECKS,
            ));
            let mut on_flavors = rule.on_flavors.iter().map(text);
            if let Some(missing) = on_flavors.find(|name| !flavors.contains(name)) {
                let message = format!(
                    "onFlavors names the flavor {missing:?}, which the queue lacks, so Kueue refuses the queue or never runs the check {:?} for it",
                    rule.name
                );
                warnings.push(Finding::in_field(
                    Code::UnknownReference,
                    CHECKS,
                    message,
                    "name a flavor of its resourceGroups",
                ));
            }
        }
        // A queue that only lends its quota to its cohort needs no selector.
        let only_lends = queue.cohort().is_some() && !self.used.contains(queue.name());
        if queue.0["spec"]["namespaceSelector"].is_null() && !only_lends {
            warnings.push(Finding::in_field(
                Code::NamespaceNotAllowed,
                "spec.namespaceSelector",
                "without a selector, the queue admits nothing from any namespace",
                "set it to {} to take all",
            ));
        }
        if queue.has_dropped_checks() {
            warnings.push(Finding::in_field(
                Code::UnknownField,
                "spec.admissionChecks",
                "only v1beta1 has this field, so the queue is refused, or has none of these checks",
                "list them under admissionChecksStrategy.admissionChecks",
            ));
        }
        if self.has_conflicting_checks(queue) {
            warnings.push(Finding::in_field(
                Code::BadSpec,
                CHECKS,
                "a queue with both a MultiKueue check and a provisioning check is inactive",
                "move the provisioning check to the worker clusters' queues",
            ));
        }
        warnings
    }

    pub fn check_managed_resources(&self, config: &Value) -> Vec<Finding> {
        let mut warnings = Vec::new();
        let managed = items(&config["spec"]["managedResources"]);
        for (index, name) in managed.iter().map(text).enumerate() {
            if self.resources.contains(name) {
                continue;
            }
            let meant = match name {
                "gpu" | "gpus" => Some("the device's full name, such as nvidia.com/gpu"),
                _ => nearest(name, self.resources.iter().copied()),
            };
            if let Some(meant) = meant {
                warnings.push(Finding::in_field(
                    Code::UnmanagedAccelerator,
                    format!("spec.managedResources[{index}]"),
                    format!(
                        "{name:?} looks misspelt, and pods that do not ask for it get no request"
                    ),
                    format!("write {meant}"),
                ));
            }
        }
        warnings
    }

    fn has_conflicting_checks(&self, queue: ClusterQueue<'a>) -> bool {
        let mut checks = queue
            .checks()
            .filter_map(|rule| self.all.find(ADMISSION_CHECK, None, rule.name));
        checks.any(|check| check.object["spec"]["controllerName"] == MULTI_KUEUE)
            && queue
                .checks()
                .any(|rule| makes_requests(self.all, rule.name) == Some(true))
    }
}

fn check_stop_policy(queue: &Value) -> Option<Finding> {
    if !is_stopped(queue) {
        return None;
    }
    Some(Finding::in_field(
        Code::QueueStopped,
        "spec.stopPolicy",
        "the queue admits nothing while it is on hold",
        "set it to None",
    ))
}

/// Checks a reference to an object of a cluster-scoped kind.
pub(super) fn check_reference<'a>(
    all: &Inventory<'a>,
    type_: Type<'a>,
    name: &'a str,
    path: &str,
) -> Option<Finding> {
    if !all.has_any(type_) || all.find(type_, None, name).is_some() {
        return None;
    }
    Some(unknown_reference(type_, name, path))
}

pub(super) fn unknown_reference((_, kind): Type, name: &str, path: &str) -> Finding {
    let message = format!(
        "the {kind} {name:?} is not among these objects, and without it nothing is admitted"
    );
    Finding::in_field(
        Code::UnknownReference,
        path,
        message,
        "add it, or correct the name",
    )
}
