//! Explaining buffers and quotas.

use k8s_openapi::api::core::v1::PodSpec;
use provreq_api::{
    buffer::{State, StateDetail, reasons, v1beta1::CapacityBuffer},
    quota::v1beta1::CapacityQuota,
};
use serde::Deserialize;

use super::{
    capacity_quotas,
    evidence::Evidence,
    format::reason_and_message,
    no_scale_up,
    report::{self, Report},
};
use crate::{
    diagnose::{Autoscaler, Room},
    finding::{Code, Finding},
    inventory::{self, Entry},
    lint::capacity::{pod_of, source_of},
    plan::needs::Needs,
};

/// The warnings that bear on how a buffer or a quota works.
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
    let Refusals {
        current: refusals,
        old,
    } = refusals(evidence, entry, detail.state);
    let may_be_a_quota = detail.state != State::NoRoom
        && refusals.iter().any(|found| found.code == Code::NoCapacity);
    let own = vec![
        of_state(detail, autoscaler)
            .quote("the autoscaler", evidence.events().scale_up(entry.object)),
    ];
    // Where the autoscaler has come to a size of 0, the mistakes only say why.
    let mut findings = if detail.state == State::Empty {
        [own, lint_warnings].concat()
    } else {
        [lint_warnings, refusals, own].concat()
    };
    if let Some(message) = detail.limited_by_quotas {
        findings.push(
            Finding::new(Code::LimitedByQuotas, message)
                .advise("check the namespace's ResourceQuota"),
        );
    }
    if may_be_a_quota {
        findings.extend(capacity_quotas::possibly_exceeded(evidence, &[]));
    }
    findings.extend(old);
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

/// Events stay after the room has come.
#[derive(Default)]
struct Refusals {
    current: Vec<Finding>,
    /// Nodes have come since, though perhaps too few.
    old: Vec<Finding>,
}

fn refusals(evidence: &Evidence, Entry { object, .. }: Entry, state: State) -> Refusals {
    let (type_, name) = source_of(object);
    let source = evidence.all.find(type_, inventory::namespace(object), name);
    let needs =
        source.and_then(|source| Needs::of(&PodSpec::deserialize(pod_of(source.object)).ok()?));
    if state == State::NoRoom {
        let selector = needs.unwrap_or_default().node_selector;
        let message = evidence.events().newest(object, "FailedScheduling");
        return Refusals {
            current: Vec::from_iter(
                message.map(|message| no_scale_up::of_karpenter(message, &selector)),
            ),
            old: Vec::new(),
        };
    }
    let suits = |node: &&Room| {
        needs
            .as_ref()
            .is_some_and(|needs| node.pods_that_fit(needs, &[]) > 0)
    };
    let last_node = evidence
        .nodes()
        .unwrap_or_default()
        .iter()
        .filter(suits)
        .filter_map(|node| node.joined)
        .max();
    let all = Vec::from_iter(evidence.events().no_scale_up(object).finding());
    if evidence.events().is_no_scale_up_stale(object, last_node) {
        Refusals {
            old: all,
            ..Refusals::default()
        }
    } else {
        Refusals {
            current: all,
            ..Refusals::default()
        }
    }
}

fn of_state(detail: StateDetail, autoscaler: Autoscaler) -> Finding {
    let check = |flag: &str, on_karpenter: &str| match autoscaler {
        Autoscaler::Cluster => format!("check that Cluster Autoscaler runs with {flag}"),
        Autoscaler::Karpenter => format!("check that Karpenter {on_karpenter}"),
        Autoscaler::Unknown => {
            format!(
                "check that Cluster Autoscaler runs with {flag}, or that Karpenter {on_karpenter}"
            )
        }
    };
    let message = reason_and_message(detail.reason, detail.message);
    match (detail.state, detail.reason) {
        (State::Unnoticed, _) => Finding::new(Code::AutoscalerNotEnabled, "no autoscaler has acted on it").advise(check(
                "--capacity-buffer-controller-enabled",
                "runs with the feature gate CapacityBuffer=true, and has a NodePool",
            )),
        (State::NotReady, _) => Finding::new(Code::BadSpec, format!("the autoscaler cannot use it ({message})")).advise("check what that names"),
        (State::Resolved, _) => Finding::new(Code::InProgress, "the autoscaler does not count its pods yet").advise(format!(
                "if that lasts, {}",
                check("--capacity-buffer-pod-injection-enabled", "has a NodePool")
            )),
        (State::OutOfDate, _) => Finding::new(Code::InProgress, "its status is for an earlier version of its spec").advise("wait for the autoscaler's next pass"),
        (State::Empty, _) => Finding::new(Code::InEffect, "its size is 0").advise("raise its replicas, percentage or limits to keep any room"),
        (State::NoRoom, _) => Finding::new(Code::NoCapacity, format!("Karpenter has found no place for some of its pods ({message})")).advise("it keeps trying, so check whether the pods' NodePool is full for now, or too small"),
        (State::Requested, reasons::REQUIRES_NEW_CAPACITY) => Finding::new(Code::InProgress, format!("Karpenter is adding nodes for it ({message})")).advise("wait"),
        (State::Requested, reasons::FITS_EXISTING_CAPACITY) => Finding::new(Code::InEffect, "Karpenter has a place for its pods, also on nodes that are only launching, which does not mean that the room exists").advise("check the nodes to be sure"),
        _ => Finding::new(Code::InEffect, "the autoscaler counts its pods, which does not mean that the room exists").advise("check the nodes to be sure"),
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
    findings.push(if quota.is_enforced() {
        let left = quota.remaining().ok().flatten();
        let description =
            left.map_or("its nodes have not been counted".into(), |left| format!("it has {left} left"));
        Finding::new(Code::InEffect, description)
    } else if quota.validity().is_some() {
        Finding::new(Code::BadSpec, format!("the autoscaler finds it invalid ({})", reason_and_message(&reason, &message))).advise("check what that names")
    } else if evidence.autoscaler() == Autoscaler::Karpenter {
        Finding::new(Code::AutoscalerNotEnabled, "the cluster has Karpenter, which reads no CapacityQuota").advise("set limits on a NodePool instead")
    } else {
        Finding::new(Code::AutoscalerNotEnabled, "no autoscaler has checked it").advise("check that Cluster Autoscaler runs with --capacity-quotas-enabled; Karpenter reads none")
    });
    let phase = enforcement(&quota);
    Report {
        phase: phase.into(),
        reason,
        message,
        findings,
        ..Report::on(entry.object, &format!("is {phase}"), &evidence.dump.unread)
    }
}
