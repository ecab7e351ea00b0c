//! Explains CapacityBuffers and CapacityQuotas.

use k8s_openapi::api::core::v1::PodSpec;
use provreq_api::{
    buffer::{State, StateDetail, reasons, v1beta1::CapacityBuffer},
    quota::v1beta1::CapacityQuota,
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    capacity_quotas,
    evidence::Evidence,
    format::reason_and_message,
    no_scale_up::{self, NoScaleUp},
    report::{self, Report},
};
use crate::{
    diagnose::Autoscaler,
    finding::{Code, Finding},
    inventory::{self, Entry},
    lint::capacity::{pod_of, source_of},
    plan::needs::Needs,
};

/// The lint warnings that affect how a buffer or a quota works.
const RELEVANT_WARNINGS: [Code; 4] = [
    Code::BadSpec,
    Code::MissingTemplate,
    Code::UnknownReference,
    Code::UncountedAccelerator,
];

pub(super) fn explain_buffer(evidence: &Evidence, entry: Entry) -> Report {
    let buffer: CapacityBuffer = match report::decode(entry.object) {
        Ok(buffer) => buffer,
        Err(report) => return *report,
    };
    let detail = buffer.state();
    let autoscaler = evidence.autoscaler().of_buffer(entry.object);
    let lint_warnings = evidence.lint_warnings(entry, &RELEVANT_WARNINGS);
    let needs = buffer_pod_needs(evidence, entry.object);
    let ScaleUpFailures { current, stale } =
        scale_up_failures(evidence, entry.object, needs.as_ref(), detail.state);
    let may_be_a_quota = detail.state != State::NoRoom
        && current
            .iter()
            .any(|finding| finding.code == Code::NoCapacity);
    let state = vec![
        buffer_state_finding(detail, autoscaler)
            .quote("the autoscaler", evidence.events().scale_up(entry.object)),
    ];
    // If the autoscaler has computed a size of 0, that is the cause, and the warnings only explain it.
    let mut findings = if detail.state == State::Empty {
        [state, lint_warnings].concat()
    } else {
        [lint_warnings, current, state].concat()
    };
    if let Some(message) = detail.limited_by_quotas {
        findings.push(
            Finding::new(Code::LimitedByQuotas, message)
                .advise("check the namespace's ResourceQuota"),
        );
    }
    if may_be_a_quota {
        findings.extend(capacity_quotas::possibly_selecting(
            evidence,
            needs.as_ref(),
        ));
    }
    findings.extend(stale);
    Report {
        phase: detail.state.to_string(),
        reason: detail.reason.into(),
        message: detail.message.into(),
        findings,
        ..Report::on(
            entry.object,
            &format!("is {}", detail.state),
            &evidence.dump.unread,
        )
    }
}

/// What Events say about nodes that were not added for a buffer. Events remain after the capacity has arrived.
#[derive(Default)]
struct ScaleUpFailures {
    current: Vec<Finding>,
    /// Nodes have been added since these, though perhaps too few.
    stale: Vec<Finding>,
}

fn scale_up_failures(
    evidence: &Evidence,
    buffer: &Value,
    needs: Option<&Needs>,
    state: State,
) -> ScaleUpFailures {
    let events = evidence.events();
    let mut failures = ScaleUpFailures::default();
    // Only Karpenter reports this state.
    if state == State::NoRoom {
        if let Some(message) = events.newest(buffer, "FailedScheduling") {
            let selector = needs.cloned().unwrap_or_default().node_selector;
            failures
                .current
                .push(no_scale_up::of_karpenter(message, &selector));
        }
        return failures;
    }

    let mut last_node_joined = None;
    if let Some(needs) = needs {
        for node in evidence.nodes().unwrap_or_default() {
            if node.pods_that_fit(needs, &[]) > 0 {
                last_node_joined = last_node_joined.max(node.joined);
            }
        }
    }
    let finding = NoScaleUp::of(evidence, buffer, needs.as_slice()).finding();
    if events.is_no_scale_up_stale(buffer, last_node_joined) {
        failures.stale.extend(finding);
    } else {
        failures.current.extend(finding);
    }
    failures
}

/// Returns what one of the buffer's pods needs, if its template or workload is in the dump.
fn buffer_pod_needs(evidence: &Evidence, buffer: &Value) -> Option<Needs> {
    let (type_, name) = source_of(buffer);
    let source = evidence
        .all
        .find(type_, inventory::namespace(buffer), name)?;
    let pod = PodSpec::deserialize(pod_of(source.object)).ok()?;
    Needs::of(&pod)
}

fn buffer_state_finding(detail: StateDetail, autoscaler: Autoscaler) -> Finding {
    let condition = reason_and_message(detail.reason, detail.message);
    match (detail.state, detail.reason) {
        (State::Unnoticed, _) => {
            let advice = setup_advice(
                autoscaler,
                "--capacity-buffer-controller-enabled",
                "runs with the feature gate CapacityBuffer=true, and has a NodePool",
            );
            Finding::new(Code::AutoscalerNotEnabled, "no autoscaler has acted on it").advise(advice)
        }
        (State::NotReady, _) => {
            let message = format!("the autoscaler cannot use it ({condition})");
            Finding::new(Code::BadSpec, message).advise("check what the message names")
        }
        (State::Resolved, _) => {
            let advice = setup_advice(
                autoscaler,
                "--capacity-buffer-pod-injection-enabled",
                "has a NodePool",
            );
            let message = "the autoscaler does not count its pods yet";
            Finding::new(Code::InProgress, message).advise(format!("if that lasts, {advice}"))
        }
        (State::OutOfDate, _) => {
            let message = "its status is for an earlier version of its spec";
            Finding::new(Code::InProgress, message).advise("wait for the autoscaler's next pass")
        }
        (State::Empty, _) => Finding::new(Code::InEffect, "its size is 0")
            .advise("raise its replicas, percentage or limits to keep any room"),
        (State::NoRoom, _) => {
            let message =
                format!("Karpenter has found no place for some of its pods ({condition})");
            let advice = "it keeps trying, so check whether the pods' NodePool is full for now, or too small";
            Finding::new(Code::NoCapacity, message).advise(advice)
        }
        (State::Requested, reasons::REQUIRES_NEW_CAPACITY) => {
            let message = format!("Karpenter is adding nodes for it ({condition})");
            Finding::new(Code::InProgress, message).advise("wait")
        }
        (State::Requested, reasons::FITS_EXISTING_CAPACITY) => {
            let message = "Karpenter has a place for its pods, also on nodes that are only launching, which does not mean that the room exists";
            Finding::new(Code::InEffect, message).advise("check the nodes to be sure")
        }
        _ => {
            let message =
                "the autoscaler counts its pods, which does not mean that the room exists";
            Finding::new(Code::InEffect, message).advise("check the nodes to be sure")
        }
    }
}

/// Says what to check in the autoscaler's setup. If the autoscaler is unknown, the advice covers both.
fn setup_advice(autoscaler: Autoscaler, flag: &str, on_karpenter: &str) -> String {
    match autoscaler {
        Autoscaler::Cluster => format!("check that Cluster Autoscaler runs with {flag}"),
        Autoscaler::Karpenter => format!("check that Karpenter {on_karpenter}"),
        Autoscaler::Unknown => format!(
            "check that Cluster Autoscaler runs with {flag}, or that Karpenter {on_karpenter}"
        ),
    }
}

pub(super) fn enforcement(quota: &CapacityQuota) -> &'static str {
    if quota.is_enforced() {
        "Enforced"
    } else {
        "NotEnforced"
    }
}

pub(super) fn explain_quota(evidence: &Evidence, entry: Entry) -> Report {
    let quota: CapacityQuota = match report::decode(entry.object) {
        Ok(quota) => quota,
        Err(report) => return *report,
    };
    let (reason, message) = quota
        .validity()
        .map(|it| (it.reason.clone(), it.message.clone()))
        .unwrap_or_default();
    let mut findings = evidence.lint_warnings(entry, &RELEVANT_WARNINGS);
    findings.push(quota_state_finding(evidence, &quota));
    let phase = enforcement(&quota);
    Report {
        phase: phase.into(),
        reason,
        message,
        findings,
        ..Report::on(entry.object, &format!("is {phase}"), &evidence.dump.unread)
    }
}

fn quota_state_finding(evidence: &Evidence, quota: &CapacityQuota) -> Finding {
    if quota.is_enforced() {
        let message = match quota.remaining() {
            Ok(Some(left)) => format!("it has {left} left"),
            _ => "its nodes have not been counted".into(),
        };
        return Finding::new(Code::InEffect, message);
    }
    if let Some(validity) = quota.validity() {
        let condition = reason_and_message(&validity.reason, &validity.message);
        let message = format!("the autoscaler finds it invalid ({condition})");
        return Finding::new(Code::BadSpec, message).advise("check what the message names");
    }
    if evidence.autoscaler() == Autoscaler::Karpenter {
        let message = "the cluster has Karpenter, which reads no CapacityQuota";
        return Finding::new(Code::AutoscalerNotEnabled, message)
            .advise("set limits on a NodePool instead");
    }
    let advice =
        "check that Cluster Autoscaler runs with --capacity-quotas-enabled; Karpenter reads none";
    Finding::new(Code::AutoscalerNotEnabled, "no autoscaler has checked it").advise(advice)
}
