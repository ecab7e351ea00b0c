//! Explaining buffers and quotas.

use super::{
    evidence::Evidence,
    quotas,
    report::{self, Report},
};
use crate::{
    buffer::{State, v1beta1::CapacityBuffer},
    explain::{Cause, finding, words},
    inventory::Entry,
    lint::Code,
    quota::v1beta1::CapacityQuota,
};

fn cause_of(code: Code) -> Option<Cause> {
    match code {
        Code::DeprecatedVersion => None,
        Code::MissingTemplate => Some(Cause::MissingTemplate),
        Code::IgnoredPercentage => Some(Cause::IneffectiveParameter),
        _ => Some(Cause::BadSpec),
    }
}

pub(super) fn explain_buffer(evidence: &Evidence, entry: Entry) -> Report {
    let buffer: CapacityBuffer = match report::decode(entry.object) {
        Ok(buffer) => buffer,
        Err(report) => return *report,
    };
    let detail = buffer.state();
    let mut findings = evidence.mistakes(entry, cause_of);
    let refusals = evidence.events().refusals(entry.object);
    let is_refused = !refusals.is_empty();
    findings.extend(refusals);
    findings.push(match detail.state {
        State::Unnoticed => finding(
            Cause::AutoscalerNotEnabled,
            "no autoscaler has acted on it",
            "check that one runs with --capacity-buffer-controller-enabled",
        ),
        State::NotReady => finding(
            Cause::BadSpec,
            format!("the autoscaler cannot use it ({})", words(detail.reason, detail.message)),
            "mend what that names",
        ),
        State::Resolved => finding(
            Cause::InProgress,
            "the autoscaler does not count its pods yet",
            "if that lasts, check that it runs with --capacity-buffer-pod-injection-enabled",
        ),
        State::Empty => finding(
            Cause::InEffect,
            "its size is 0",
            "raise its replicas, percentage or limits to keep any room",
        ),
        State::Requested => finding(
            Cause::InEffect,
            "the autoscaler counts its pods, which does not mean that the room exists",
            "look at the nodes to be sure",
        ),
    });
    if let Some(message) = detail.limited_by_quotas {
        findings.push(finding(Cause::LimitedByQuotas, message, "raise the namespace's ResourceQuota"));
    }
    if is_refused {
        findings.extend(quotas::in_the_way(evidence, &[]));
    }
    findings.extend(evidence.events().scale_ups(entry.object));
    Report {
        phase: detail.state.to_string(),
        reason: detail.reason.into(),
        message: detail.message.into(),
        findings,
        ..Report::on(entry.object, &format!("is {}", detail.state), &evidence.dump.unread)
    }
}

pub(super) fn enforcement(quota: &CapacityQuota) -> &'static str {
    if quota.is_enforced() { "Enforced" } else { "NotEnforced" }
}

pub(super) fn explain_quota(evidence: &Evidence, entry: Entry) -> Report {
    let quota: CapacityQuota = match report::decode(entry.object) {
        Ok(quota) => quota,
        Err(report) => return *report,
    };
    let (reason, message) =
        quota.validity().map(|it| (it.reason.clone(), it.message.clone())).unwrap_or_default();
    let mut findings = evidence.mistakes(entry, cause_of);
    findings.push(if quota.is_enforced() {
        let left = quota.remaining().ok().flatten();
        let description =
            left.map_or("its nodes have not been counted".into(), |left| format!("it has {left} left"));
        finding(Cause::InEffect, description, "raise its limits to allow more")
    } else if quota.validity().is_some() {
        finding(
            Cause::BadSpec,
            format!("the autoscaler finds it invalid ({})", words(&reason, &message)),
            "mend what that names",
        )
    } else {
        finding(
            Cause::AutoscalerNotEnabled,
            "no autoscaler has checked it",
            "check that one runs with --capacity-quotas-enabled",
        )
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
