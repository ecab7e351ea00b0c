//! A request's own explanation, with what other objects add to it.

use kube::ResourceExt;
use provreq_api::{
    classes::CHECK_CAPACITY,
    conditions::{self, reasons},
    v1::ProvisioningRequest,
};

use super::{
    backoff,
    evidence::Evidence,
    fit, quotas,
    report::{self, Reach, Report},
};
use crate::{
    diagnose::{Autoscaler, Booking, Ending},
    explain,
    finding::{Cause, Finding, finding},
    inventory::Entry,
    marks,
};

pub(super) fn explain(evidence: &Evidence, entry: Entry) -> Report {
    let request: ProvisioningRequest = match report::decode(entry.object) {
        Ok(request) => request,
        Err(report) => return *report,
    };
    let own = explain::explain(
        &request,
        &evidence.missing_templates(&request),
        evidence.now,
    );
    let mut findings = own.findings;
    if request.conditions().is_empty() && evidence.autoscaler() == Autoscaler::Karpenter {
        findings.retain(|found| {
            !matches!(found.cause, Cause::AutoscalerNotEnabled | Cause::InProgress)
        });
        let next_step = "unless Cluster Autoscaler runs too, start the pods without one, and Karpenter adds their nodes";
        findings.push(finding(
            Cause::AutoscalerNotEnabled,
            "the cluster has Karpenter, which never acts on a request",
            next_step,
        ));
    }
    let booking = Booking::of(&request, evidence.now);
    match booking {
        Booking::Held { .. }
        | Booking::Consumed
        | Booking::Ended {
            how: Ending::Expired | Ending::Used,
            ..
        } => findings.extend(evidence.events().scale_ups(entry.object)),
        Booking::Ended {
            how: Ending::Revoked,
            ..
        } => {}
        // What stopped the last try no longer holds.
        Booking::Waiting if let Some(idle) = backoff::idle_room(evidence, &request) => {
            findings.retain(|found| found.cause != Cause::StillRetrying);
            findings.splice(
                ..0,
                evidence
                    .mistakes(entry, Cause::of_obstacle)
                    .into_iter()
                    .chain([idle]),
            );
        }
        Booking::Waiting
        | Booking::Ended {
            how: Ending::Failed,
            ..
        } => {
            let Obstacles { certain, possible } = obstacles(evidence, entry, &request);
            // What has stopped a request from being looked at comes first.
            let is_earlier = |found: &Finding| {
                request.conditions().is_empty() || found.cause == Cause::MissingTemplate
            };
            let position = findings
                .iter()
                .take_while(|found| is_earlier(found))
                .count();
            findings.splice(position..position, certain);
            findings.extend(possible);
        }
    }
    let is_retried = request
        .annotations()
        .contains_key(marks::RETRIED_ANNOTATION);
    let reach = match booking {
        Booking::Held { .. } | Booking::Consumed => Reach::Provisioned,
        Booking::Waiting => Reach::Waiting,
        Booking::Ended { how, .. } if how != Ending::Revoked && is_retried => Reach::Waiting,
        Booking::Ended { .. } => Reach::Hopeless,
    };
    let findings = findings
        .into_iter()
        .map(|found| explain::advised_for(&request, found))
        .collect();
    Report {
        reach,
        phase: own.phase.to_string(),
        reason: own.reason,
        message: own.message,
        summary: own.summary,
        findings,
        booking: Some(booking),
        ..Report::on(entry.object, "", &evidence.dump.unread)
    }
}

struct Obstacles {
    certain: Vec<Finding>,
    possible: Vec<Finding>,
}

fn obstacles(evidence: &Evidence, entry: Entry, request: &ProvisioningRequest) -> Obstacles {
    let mut certain = evidence.mistakes(entry, Cause::of_obstacle);
    let refusals = evidence.events().refusals(entry.object);
    let is_quota_named = refusals
        .iter()
        .any(|found| found.cause == Cause::CapacityQuota);
    certain.extend(refusals);

    let sets = evidence.pod_sets(request);
    let reason = conditions::obstacle(request.conditions())
        .map_or(request.phase().reason, |found| &found.reason);
    let found_no_room = [reasons::CAPACITY_IS_NOT_FOUND, reasons::EXPIRED].contains(&reason);
    let mut possible = Vec::new();
    if request.spec.provisioning_class_name == CHECK_CAPACITY {
        if let Some(pools) = evidence.pools() {
            certain.extend(sets.iter().filter_map(|set| fit::too_few_nodes(pools, set)));
        }
        if found_no_room {
            possible.extend(sets.iter().map(fit::pod_needs));
        }
    } else if found_no_room && !is_quota_named {
        possible = quotas::in_the_way(evidence, &sets);
    }
    Obstacles { certain, possible }
}
