//! The parts of a workload's report other than its findings: the summary, the chain and the Events.

use std::{cmp::Reverse, collections::HashSet};

use kube::ResourceExt;

use super::{format::short_duration, report::PodSummary, workload_case::WorkloadCase};
use crate::{
    diagnose::{PodState, Problem, State, kueue_objects::Queues, usage::assigned_flavors},
    finding::{Code, Finding, shortened, title},
    inventory::{self, WORKLOAD},
};

const MAX_EVENTS: usize = 3;

/// Returns the report's first line. `cause` is the code of the first finding.
pub(super) fn summary(case: &WorkloadCase, cause: Code) -> String {
    let name = title(case.subject.object);
    let has_failed = match &case.diagnosis {
        Some(diagnosis) => matches!(
            diagnosis.state,
            State::Stopped(Problem::WorkloadFailed { .. })
        ),
        None => case.request.is_none(),
    };
    let state = match cause {
        Code::Running => return format!("{name} is running"),
        Code::Finished => return format!("{name} has finished"),
        Code::Failed if has_failed => return format!("{name} has failed"),
        Code::WaitingForQuota | Code::Preempted => {
            match queues(case).and_then(|it| it.cluster_name) {
                Some(queue) => format!("is waiting for quota in ClusterQueue {queue}"),
                None => "is waiting for quota".into(),
            }
        }
        Code::NoCapacity
        | Code::BackingOff
        | Code::TooFewNodes
        | Code::CapacityQuota
        | Code::RetryBackoff => "is waiting for capacity".into(),
        Code::InProgress | Code::Booked => "is on its way".into(),
        Code::NotScheduled | Code::Stranded => "has pods without a node".into(),
        Code::PodsNotReady => "has pods that are not ready".into(),
        Code::PodsNotCreated => "lacks pods".into(),
        Code::Deactivated | Code::RetriesExhausted => "is deactivated".into(),
        // Only the request is known, and it would look the same if the pods were running.
        Code::BookingConsumed | Code::BookingExpired if case.diagnosis.is_none() => {
            "has pods that were not read".into()
        }
        Code::Unknown if case.diagnosis.is_none() => "may not be running".into(),
        _ => "is not running".into(),
    };
    match inventory::created(case.subject.object) {
        Some(created) => format!(
            "{name} {state} ({})",
            short_duration(case.evidence.now.duration_since(created))
        ),
        None => format!("{name} {state}"),
    }
}

pub(super) fn chain(case: &WorkloadCase, pods: Option<PodSummary>) -> Vec<String> {
    let mut links = Vec::new();
    let kueue_workload = case.related.kueue_workload.map(|entry| entry.object);
    if let Some(workload) = kueue_workload {
        links.push(format!("{} {}", WORKLOAD.1, inventory::name(workload)));
    }
    if let Some(queues) = queues(case) {
        links.push(format!("LocalQueue {}", queues.local_name));
        if let Some(name) = queues.cluster_name {
            links.push(format!("ClusterQueue {name}"));
        }
    }
    let flavors = kueue_workload.map(assigned_flavors).unwrap_or_default();
    if !flavors.is_empty() {
        links.push(format!("flavor {}", flavors.join(", ")));
    }
    if let Some(case) = &case.request {
        let (phase, ..) = case.booking.phase(&case.request);
        links.push(format!("request {} ({phase})", case.request.name_any()));
        links.extend(case.provision_progress());
    }
    let live = case.own_pods().iter().filter(|pod| pod.is_live());
    let nodes: HashSet<_> = live.filter_map(|pod| pod.node()).collect();
    if !nodes.is_empty() {
        links.push(format!("{} node(s)", nodes.len()));
    }
    if let Some(pods) = pods.filter(|pods| pods.wanted > 0) {
        links.push(format!("{}/{} pods ready", pods.ready, pods.wanted));
    }
    links
}

/// Returns the newest warning Event for each reason. It skips pods that are ready, since their warnings are out of
/// date.
pub(super) fn events(case: &WorkloadCase, findings: &[Finding]) -> Vec<String> {
    if matches!(findings[0].code, Code::Running | Code::Finished) {
        return Vec::new();
    }
    let evidence = case.evidence;
    let mut objects = evidence.children(case.subject.object);
    objects.retain(|child| ![WORKLOAD, inventory::POD].contains(&inventory::type_of(child)));
    objects.push(case.subject.object);
    let unready = case
        .own_pods()
        .iter()
        .filter(|pod| !matches!(pod.state, PodState::Ready | PodState::Succeeded));
    objects.extend(unready.filter_map(|pod| evidence.object_of(pod)));

    let mut events = Vec::new();
    for object in objects {
        for event in evidence.events().warnings(object) {
            events.push((object, event));
        }
    }
    events.sort_by_key(|(_, event)| Reverse(event.time));
    // We skip FailedScheduling, because the pod's condition already has the scheduler's latest message.
    let mut seen_reasons = HashSet::from(["FailedScheduling"]);
    let mut lines = Vec::new();
    for (object, event) in events {
        if !seen_reasons.insert(event.reason) {
            continue;
        }
        let message = shortened(event.message);
        let is_quoted = findings
            .iter()
            .flat_map(|it| &it.details)
            .any(|line| line.contains(&message));
        if !is_quoted && lines.len() < MAX_EVENTS {
            let age = event.time.map(|time| {
                format!(
                    ", {} ago",
                    short_duration(evidence.now.duration_since(time))
                )
            });
            lines.push(format!(
                "{} on {}{}: {message}",
                event.reason,
                title(object),
                age.unwrap_or_default()
            ));
        }
    }
    lines
}

fn queues<'a>(case: &WorkloadCase<'_, 'a>) -> Option<Queues<'a>> {
    let object = case.related.kueue_workload.unwrap_or(case.subject).object;
    Queues::of(&case.evidence.all, object)
}
