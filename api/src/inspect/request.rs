//! A request's own explanation, with what other objects add to it.

use jiff::{SignedDuration, Timestamp};

use super::{Report, evidence::Evidence, fit, quotas, report};
use crate::{
    classes::CHECK_CAPACITY,
    conditions::{self, Phase, reasons},
    explain::{self, Cause, Finding},
    inventory::Entry,
    lint::Code,
    v1::ProvisioningRequest,
};

pub(super) fn explain(evidence: &Evidence, entry: Entry) -> Report {
    let request: ProvisioningRequest = match report::decode(entry.object) {
        Ok(request) => request,
        Err(report) => return *report,
    };
    let own = explain::explain(&request, &evidence.missing_templates(&request), evidence.now);
    let mut findings = own.findings;
    match own.phase {
        Phase::Provisioned | Phase::BookingExpired => {
            findings.extend(evidence.events().scale_ups(entry.object))
        }
        Phase::CapacityRevoked => {}
        Phase::Pending | Phase::Accepted | Phase::Failed => {
            let Obstacles { certain, possible } = obstacles(evidence, entry, &request);
            // What has stopped a request from being looked at comes first.
            let is_earlier =
                |found: &Finding| request.conditions().is_empty() || found.cause == Cause::MissingTemplate;
            let position = findings.iter().take_while(|found| is_earlier(found)).count();
            findings.splice(position..position, certain);
            findings.extend(possible);
            if findings[0].cause == Cause::AutoscalerNotEnabled && is_new(&request, evidence.now) {
                let description = "it is new, and an autoscaler takes some seconds to look";
                findings.insert(0, explain::finding(Cause::InProgress, description, "wait"));
            }
        }
    }
    Report {
        phase: own.phase.to_string(),
        reason: own.reason,
        message: own.message,
        summary: own.summary,
        findings,
        ..Report::on(entry.object, "", &evidence.dump.unread)
    }
}

fn is_new(request: &ProvisioningRequest, now: Timestamp) -> bool {
    let created = request.metadata.creation_timestamp.as_ref();
    created.is_some_and(|created| now.duration_since(created.0) < SignedDuration::from_secs(30))
}

struct Obstacles {
    certain: Vec<Finding>,
    possible: Vec<Finding>,
}

fn obstacles(evidence: &Evidence, entry: Entry, request: &ProvisioningRequest) -> Obstacles {
    let mut certain = evidence.mistakes(entry, |code| match code {
        Code::UnschedulableTemplate => Some(Cause::UnschedulableTemplate),
        Code::SeveralNodeGroups => Some(Cause::SeveralNodeGroups),
        _ => None,
    });
    certain.extend(evidence.events().refusals(entry.object));

    let sets = evidence.pod_sets(request);
    let reason =
        conditions::obstacle(request.conditions()).map_or(request.phase().reason, |found| &found.reason);
    let found_no_room = [reasons::CAPACITY_IS_NOT_FOUND, reasons::EXPIRED].contains(&reason);
    let mut possible = Vec::new();
    if request.spec.provisioning_class_name == CHECK_CAPACITY {
        if let Some(nodes) = evidence.nodes() {
            certain.extend(sets.iter().filter_map(|set| fit::too_few_nodes(nodes, set)));
        }
        if found_no_room {
            possible.extend(sets.iter().map(fit::pod_needs));
        }
    } else if found_no_room {
        possible = quotas::in_the_way(evidence, &sets);
    }
    Obstacles { certain, possible }
}
