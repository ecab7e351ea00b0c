use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use provreq_api::{
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, GKE_QUEUED_PROVISIONING as GKE},
    conditions::{self, ACCEPTED, CAPACITY_REVOKED, PROVISIONED},
    v1::ProvisioningRequest,
};
use provreq_workload::internal::{Life, RunState};

use super::{
    decide::{WorkloadAction, WorkloadState},
    mark::StageMark,
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn request(class: &str, condition: &str, minutes_ago: i64) -> ProvisioningRequest {
    let mut request = ProvisioningRequest::builder("p-1")
        .provisioning_class(class)
        .build();
    request
        .set_condition(Condition {
            last_transition_time: Time(NOW - SignedDuration::from_mins(minutes_ago)),
            ..conditions::new(condition, true, "Reason", "")
        })
        .unwrap();
    request
}

/// The next action for a workload of which these words are true.
fn next_action(facts: &str) -> WorkloadAction {
    let has = |word: &str| facts.split(' ').any(|fact| fact == word);
    let lives = [
        ("suspended", Life::Suspended),
        ("finished", Life::Finished),
        ("failed", Life::Failed(String::new())),
    ];
    let control = RunState {
        life: lives
            .into_iter()
            .find(|(word, _)| has(word))
            .map_or(Life::Active, |(_, life)| life),
        is_being_deleted: has("deleted"),
        manager: has("managed").then(String::new),
        can_be_suspended: !has("unholdable"),
        has_stopped: !has("has-pods"),
        has_start_time: has("ran"),
        is_attached: has("gke") || has("annotated"),
        ..RunState::default()
    };
    let class = if has("gke") { GKE } else { ATOMIC };
    let requests = [
        ("no-request", vec![]),
        ("unanswered", vec![request(class, ACCEPTED, 0)]),
        ("booked", vec![request(class, PROVISIONED, 9)]),
        ("expired", vec![request(class, PROVISIONED, 10)]),
        ("revoked", vec![request(class, CAPACITY_REVOKED, 0)]),
    ];
    let state = WorkloadState {
        control: &control,
        mark: facts
            .split(' ')
            .find_map(|fact| fact.parse::<StageMark>().ok()),
        is_fresh: !has("cached"),
        changes_templates: has("alternatives"),
        nodes_belong_to_request: has("gke"),
        has_legacy_consume_annotation: has("annotated"),
        may_have_orphaned_requests: has("leftovers"),
        requests: requests
            .iter()
            .find(|(word, _)| has(word))
            .map(|(_, requests)| &requests[..]),
        are_pods_seen: (has("seen") || has("unseen")).then(|| has("seen")),
        now: NOW,
    };
    state.next_action()
}

fn check(rows: &[(&str, WorkloadAction)]) {
    for (facts, expected) in rows {
        assert_eq!(next_action(facts), *expected, "{facts}");
    }
}

#[test]
fn only_a_suspended_workload_that_has_not_started_is_booked_for() {
    check(&[
        ("suspended", WorkloadAction::Book),
        ("suspended ran has-pods", WorkloadAction::Book),
        ("suspended managed", WorkloadAction::Nothing),
        ("suspended started", WorkloadAction::Nothing),
        ("suspended starting booked", WorkloadAction::HandOver),
        (
            "suspended annotated no-request",
            WorkloadAction::UnannotatePods,
        ),
        ("suspended deleted", WorkloadAction::HandOver),
        ("failed", WorkloadAction::HandOver),
        ("finished cached", WorkloadAction::ReadWorkload),
        ("no-request", WorkloadAction::HandOver),
    ]);
}

#[test]
fn a_template_is_changed_only_once_the_server_allows_it() {
    check(&[
        (
            "suspended alternatives ran has-pods",
            WorkloadAction::WaitUntilStopped,
        ),
        ("suspended alternatives ran", WorkloadAction::ClearStartTime),
        ("suspended alternatives", WorkloadAction::Book),
        ("suspended waiting gke ran", WorkloadAction::ClearStartTime),
        ("suspended waiting gke", WorkloadAction::Detach),
    ]);
}

#[test]
fn a_booking_is_kept_until_the_scheduler_has_seen_the_pods() {
    check(&[
        ("starting", WorkloadAction::ReadRequests),
        ("starting booked", WorkloadAction::ReadPods),
        ("starting booked unseen", WorkloadAction::WaitForScheduler),
        ("starting booked seen cached", WorkloadAction::ReadWorkload),
        ("starting booked seen", WorkloadAction::HandOver),
        ("starting expired", WorkloadAction::HandOver),
        ("unanswered", WorkloadAction::HandOver),
        ("started cached", WorkloadAction::Nothing),
        ("started leftovers", WorkloadAction::Release),
        ("annotated booked unseen", WorkloadAction::WaitForScheduler),
        ("annotated booked seen", WorkloadAction::Release),
        ("annotated no-request", WorkloadAction::UnannotatePods),
    ]);
}

#[test]
fn only_a_revocation_stops_pods() {
    check(&[
        ("starting gke booked", WorkloadAction::KeepRequest),
        ("starting gke expired", WorkloadAction::KeepRequest),
        ("starting gke no-request", WorkloadAction::KeepRequest),
        ("starting gke revoked", WorkloadAction::Suspend),
        ("gke revoked", WorkloadAction::Suspend),
        (
            "starting gke revoked unholdable",
            WorkloadAction::KeepRequest,
        ),
        (
            "starting gke revoked suspended",
            WorkloadAction::KeepRequest,
        ),
        ("starting gke finished", WorkloadAction::HandOver),
    ]);
}
