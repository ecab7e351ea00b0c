//! Mistakes in buffers and quotas.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::PodSpec;
use provreq_api::{
    buffer::{ACTIVE_CAPACITY, GKE_STANDBY_CAPACITY, v1beta1::CapacityBufferSpec},
    internal::{Amounts, parse_selector, without_limits},
    quota::NODES,
    resources::Resources,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Code, Finding,
    truncate::{MAX_LABEL_KEY, truncate},
};
use crate::{
    diagnose::Autoscaler,
    inventory::{self, Entry, Inventory, LIMIT_RANGE, POD_TEMPLATE, Type, members, text},
};

pub(super) fn check_quota(quota: &Value) -> Vec<Finding> {
    let mut warnings = Vec::new();
    if let Ok(written) = Deserialize::deserialize(&quota["spec"]["selector"])
        && let Err(problem) = parse_selector(&written)
    {
        let message = format!("{problem}, so the quota is never enforced");
        warnings.push(Finding::in_field(
            Code::BadSpec,
            "spec.selector",
            message,
            "correct the selector",
        ));
    }
    for (name, _) in members(&quota["spec"]["limits"]["resources"]) {
        let meant = match name {
            "node" => NODES,
            "gpu" | "gpus" => "the device's full name, such as nvidia.com/gpu",
            _ if let Some(rest) = name
                .strip_prefix("requests.")
                .or(name.strip_prefix("limits.")) =>
            {
                rest
            }
            _ => continue,
        };
        let name = truncate(name, MAX_LABEL_KEY);
        let meant = truncate(meant, MAX_LABEL_KEY);
        let message = format!("no node has {name}, so this limits nothing");
        warnings.push(Finding::in_field(
            Code::BadSpec,
            "spec.limits.resources",
            message,
            format!("write {meant}"),
        ));
    }
    warnings
}

/// Checks buffers against the objects that they refer to.
///
/// A mistake that matters to only one of Cluster Autoscaler and Karpenter is not reported if the other is in use.
pub(super) struct BufferChecker<'i, 'a> {
    all: &'i Inventory<'a>,
    autoscaler: Autoscaler,
    /// What the pods of each such object request, by its position. This is cached, since many buffers may share one.
    requests: HashMap<usize, Option<PodRequests>>,
}

struct PodRequests {
    /// With limits in place of missing requests, as Cluster Autoscaler counts them.
    with_limits: Resources,
    /// Only the requests, as Karpenter counts them.
    as_written: Resources,
}

impl PodRequests {
    /// `None` if the object's pod is malformed.
    fn of(source: &Value) -> Option<Self> {
        let pod = PodSpec::deserialize(pod_of(source)).ok()?;
        Some(Self {
            with_limits: Resources::of_pod(&pod).ok()?,
            as_written: Resources::of_pod(&without_limits(&pod)).ok()?,
        })
    }
}

impl<'i, 'a> BufferChecker<'i, 'a> {
    pub fn new(all: &'i Inventory<'a>) -> Self {
        Self {
            all,
            autoscaler: Autoscaler::detect(all),
            requests: HashMap::new(),
        }
    }

    pub fn check(&mut self, buffer: &'a Value) -> Vec<Finding> {
        let Ok(spec) = CapacityBufferSpec::deserialize(&buffer["spec"]) else {
            return Vec::new();
        };
        let autoscaler = self.autoscaler.of_buffer(buffer);
        let mut warnings = check_spec(&spec, autoscaler);
        let (type_, name) = source_of(buffer);
        let source = self.all.find(type_, inventory::namespace(buffer), name);
        if source.is_none() && self.all.has_any(type_) && !name.is_empty() {
            let (code, path) = match type_ {
                POD_TEMPLATE => (Code::MissingTemplate, "spec.podTemplateRef.name"),
                _ => (Code::UnknownReference, "spec.scalableRef.name"),
            };
            let message = format!(
                "{} {name:?} is not among these objects, and the buffer needs it",
                type_.1
            );
            warnings.push(Finding::in_field(
                code,
                path,
                message,
                "add it in the buffer's namespace, or correct the name",
            ));
        }
        // Cluster Autoscaler lets admission add to a buffer's pod, so a LimitRange can change its requests.
        let may_get_defaults = self.all.has_any(LIMIT_RANGE);
        let mut known_requests = None;
        if let Some(source) = source
            && let Some(requests) = self.requests_of(source)
        {
            if autoscaler != Autoscaler::Cluster {
                warnings.extend(check_device_without_request(requests));
            }
            if !may_get_defaults {
                known_requests = Some(&requests.with_limits);
            }
        }
        warnings.extend(check_limits(&spec, known_requests, autoscaler));
        warnings
    }

    fn requests_of(&mut self, source: Entry) -> Option<&PodRequests> {
        let cached = self.requests.entry(source.position);
        cached
            .or_insert_with(|| PodRequests::of(source.object))
            .as_ref()
    }
}

/// The type and the name of the object that has a buffer's pod. Karpenter treats an absent group as `apps`.
pub(crate) fn source_of(buffer: &Value) -> (Type<'_>, &str) {
    if let Some(name) = buffer["spec"]["podTemplateRef"]["name"].as_str() {
        return (POD_TEMPLATE, name);
    }
    let scalable = &buffer["spec"]["scalableRef"];
    let type_ = match (text(&scalable["apiGroup"]), text(&scalable["kind"])) {
        ("", kind) if kind != "ReplicationController" => ("apps", kind),
        type_ => type_,
    };
    (type_, text(&scalable["name"]))
}

/// The pod spec in a PodTemplate, or in a scalable object such as a Deployment.
pub(crate) fn pod_of(source: &Value) -> &Value {
    let template = source
        .get("template")
        .unwrap_or(&source["spec"]["template"]);
    &template["spec"]
}

fn check_device_without_request(requests: &PodRequests) -> Option<Finding> {
    let mut devices = requests.with_limits.devices();
    let (device, _) = devices.find(|(name, _)| requests.as_written.amount(name).is_none())?;
    let message = format!(
        "the pod has {device} only under limits, so Karpenter keeps room for pods without it"
    );
    Some(Finding::in_field(
        Code::UncountedAccelerator,
        "spec",
        message,
        "write it under requests too",
    ))
}

fn check_limits(
    spec: &CapacityBufferSpec,
    requests: Option<&Resources>,
    autoscaler: Autoscaler,
) -> Option<Finding> {
    let limits = spec.limits.as_ref()?;
    let may_apply = match requests {
        Some(requests) => limits.keys().any(|name| requests.amount(name) > Some(0)),
        None => !limits.is_empty(),
    };
    if may_apply {
        return None;
    }
    let effect = match (spec.replicas.or(spec.percentage), autoscaler) {
        (Some(_), Autoscaler::Karpenter) => return None,
        (Some(_), _) => {
            "Cluster Autoscaler gives the buffer no size, though Karpenter ignores them"
        }
        (None, _) => "the buffer gets no size",
    };
    let message =
        format!("the limits name none of the resources that the pod requests, so {effect}");
    let fix = "limit a resource that the pod requests, or remove the limits";
    Some(Finding::in_field(
        Code::BadSpec,
        "spec.limits",
        message,
        fix,
    ))
}

fn check_spec(spec: &CapacityBufferSpec, autoscaler: Autoscaler) -> Vec<Finding> {
    let mut warnings = Vec::new();
    let strategy = spec.provisioning_strategy.as_deref().unwrap_or_default();
    if !["", ACTIVE_CAPACITY, GKE_STANDBY_CAPACITY].contains(&strategy)
        && autoscaler != Autoscaler::Karpenter
    {
        let message = format!(
            "Cluster Autoscaler does not know the strategy {strategy:?}, and gives the buffer no status, though Karpenter takes any"
        );
        warnings.push(Finding::in_field(
            Code::BadSpec,
            "spec.provisioningStrategy",
            message,
            format!("use {ACTIVE_CAPACITY:?}"),
        ));
    }
    match (&spec.pod_template_ref, &spec.scalable_ref) {
        (None, None) => {
            let message = "the buffer names no pod to keep room for, so no autoscaler can use it";
            warnings.push(Finding::in_field(
                Code::BadSpec,
                "spec",
                message,
                "add podTemplateRef or scalableRef",
            ));
        }
        (Some(_), _) if spec.percentage.is_some() => {
            let message = "a percentage has no effect beside podTemplateRef";
            warnings.push(Finding::in_field(
                Code::BadSpec,
                "spec.percentage",
                message,
                "remove it, or use scalableRef",
            ));
        }
        (Some(_), _) => {}
        (None, Some(scalable)) => {
            if spec.replicas.is_none() && spec.percentage.is_none() && spec.limits.is_none() {
                warnings.push(Finding::in_field(
                    Code::BadSpec,
                    "spec",
                    "the buffer has no size",
                    "add replicas, percentage or limits",
                ));
            }
            let group = scalable.api_group.as_deref().unwrap_or_default();
            let is_absent = group.is_empty() && scalable.kind != "ReplicationController";
            if group.contains('/') || (is_absent && autoscaler != Autoscaler::Karpenter) {
                let message = if is_absent {
                    format!(
                        "Cluster Autoscaler finds no kind {:?} without a group, though Karpenter takes that for apps",
                        scalable.kind
                    )
                } else {
                    format!(
                        "no autoscaler finds the kind {:?} in the group {group:?}",
                        scalable.kind
                    )
                };
                let fix = "give apiGroup without a version, as in \"apps\"";
                warnings.push(Finding::in_field(
                    Code::BadSpec,
                    "spec.scalableRef.apiGroup",
                    message,
                    fix,
                ));
            }
        }
    }
    warnings
}
