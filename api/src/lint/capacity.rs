//! Mistakes in buffers and quotas.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Code, Warning};
use crate::{
    buffer::{ACTIVE_CAPACITY, GKE_STANDBY_CAPACITY, v1beta1::CapacityBufferSpec},
    inventory::{self, Entry, Inventory, LIMIT_RANGE, POD_TEMPLATE, text},
    quota::selector,
    resources::Resources,
};

pub(super) fn check_quota(quota: &Value) -> Option<Warning> {
    let problem = selector::parse(&Deserialize::deserialize(&quota["spec"]["selector"]).ok()?).err()?;
    let message = format!("{problem}, so the quota is never enforced");
    Some(Warning::new(Code::BadSelector, "spec.selector", message, "correct the selector"))
}

/// Checks buffers against the objects that they refer to.
pub(super) struct Buffers<'i, 'a> {
    all: &'i Inventory<'a>,
    /// What the pods of each such object request, by its position. Many buffers may share one.
    requests: HashMap<usize, Option<Resources>>,
}

impl<'i, 'a> Buffers<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        Self { all, requests: HashMap::new() }
    }

    pub fn check(&mut self, buffer: &'a Value) -> Vec<Warning> {
        let Ok(spec) = CapacityBufferSpec::deserialize(&buffer["spec"]) else { return Vec::new() };
        let mut warnings = check_alone(&spec);
        let namespace = inventory::namespace(buffer);
        let source = if let Some(name) = buffer["spec"]["podTemplateRef"]["name"].as_str() {
            let template = self.all.find(POD_TEMPLATE, namespace, name);
            if template.is_none() && self.all.has_any(POD_TEMPLATE) {
                let message =
                    format!("PodTemplate {name:?} is not among these objects, and the buffer needs it");
                let fix = "add it in the buffer's namespace, or correct the name";
                warnings.push(Warning::new(Code::MissingTemplate, "spec.podTemplateRef.name", message, fix));
            }
            template
        } else {
            let scalable = &buffer["spec"]["scalableRef"];
            self.all.find(
                (text(&scalable["apiGroup"]), text(&scalable["kind"])),
                namespace,
                text(&scalable["name"]),
            )
        };
        if let Some(limits) = &spec.limits {
            let requests = source.and_then(|source| self.requests_of(source));
            let is_requested =
                |requests: &Resources, name: &str| requests.amount(name).is_some_and(|amount| amount > 0);
            if limits.is_empty()
                || requests.is_some_and(|requests| !limits.keys().any(|name| is_requested(requests, name)))
            {
                let message =
                    "the limits name none of the resources that the pod requests, so the buffer gets no size";
                let fix = "limit a resource that the pod requests, or remove the limits";
                warnings.push(Warning::new(Code::UnrelatedLimits, "spec.limits", message, fix));
            }
        }
        warnings
    }

    fn requests_of(&mut self, source: Entry) -> Option<&Resources> {
        // The autoscaler lets admission add to a buffer's pod.
        if self.all.has_any(LIMIT_RANGE) {
            return None;
        }
        let read = || {
            let template = source.object.get("template").unwrap_or(&source.object["spec"]["template"]);
            Resources::of_json(&template["spec"])
        };
        self.requests.entry(source.position).or_insert_with(read).as_ref()
    }
}

fn check_alone(spec: &CapacityBufferSpec) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn =
        |code, path, message: &str, fix: &str| warnings.push(Warning::new(code, path, message, fix));
    let strategy = spec.provisioning_strategy.as_deref().unwrap_or_default();
    if !["", ACTIVE_CAPACITY, GKE_STANDBY_CAPACITY].contains(&strategy) {
        let message = format!(
            "no known autoscaler has the strategy {strategy:?}, so the buffer may never get a status"
        );
        warn(
            Code::UnknownStrategy,
            "spec.provisioningStrategy",
            &message,
            &format!("use {ACTIVE_CAPACITY:?}"),
        );
    }
    match (&spec.pod_template_ref, &spec.scalable_ref) {
        (None, None) => {
            let message = "the buffer names no pod to keep room for, so it never gets a status";
            warn(Code::MissingReference, "spec", message, "add podTemplateRef or scalableRef");
        }
        (Some(_), _) if spec.percentage.is_some() => {
            let message = "a percentage has no effect beside podTemplateRef";
            warn(Code::IgnoredPercentage, "spec.percentage", message, "remove it, or use scalableRef");
        }
        (Some(_), _) => {}
        (None, Some(scalable)) => {
            if spec.replicas.is_none() && spec.percentage.is_none() && spec.limits.is_none() {
                warn(
                    Code::MissingSize,
                    "spec",
                    "the buffer has no size",
                    "add replicas, percentage or limits",
                );
            }
            let group = scalable.api_group.as_deref().unwrap_or_default();
            if group.contains('/') || (group.is_empty() && scalable.kind != "ReplicationController") {
                let message =
                    format!("the autoscaler finds no kind {:?} in the group {group:?}", scalable.kind);
                let fix = "give apiGroup without a version, as in \"apps\"";
                warn(Code::MissingApiGroup, "spec.scalableRef.apiGroup", &message, fix);
            }
        }
    }
    warnings
}
