use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use provreq_api::{
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, GKE_QUEUED_PROVISIONING as GKE},
    conditions::{self, ACCEPTED, CAPACITY_REVOKED, PROVISIONED},
    v1::ProvisioningRequest,
};
use provreq_workload::internal::{Control, Life};

use super::{
    decide::{Move, Situation},
    mark::Mark,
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

/// The next move for a workload of which these words are true.
fn next_move(facts: &str) -> Move {
    let has = |word: &str| facts.split(' ').any(|fact| fact == word);
    let lives = [
        ("suspended", Life::Suspended),
        ("finished", Life::Finished),
        ("failed", Life::Failed(String::new())),
    ];
    let control = Control {
        life: lives
            .into_iter()
            .find(|(word, _)| has(word))
            .map_or(Life::Active, |(_, life)| life),
        is_being_deleted: has("deleted"),
        manager: has("managed").then(String::new),
        can_be_held: !has("unholdable"),
        has_stopped: !has("has-pods"),
        has_start_time: has("ran"),
        is_attached: has("gke") || has("annotated"),
        ..Control::default()
    };
    let class = if has("gke") { GKE } else { ATOMIC };
    let requests = [
        ("no-request", vec![]),
        ("unanswered", vec![request(class, ACCEPTED, 0)]),
        ("booked", vec![request(class, PROVISIONED, 9)]),
        ("expired", vec![request(class, PROVISIONED, 10)]),
        ("revoked", vec![request(class, CAPACITY_REVOKED, 0)]),
    ];
    let situation = Situation {
        control: &control,
        mark: facts.split(' ').find_map(|fact| fact.parse::<Mark>().ok()),
        is_fresh: !has("cached"),
        changes_templates: has("alternatives"),
        needs_its_request: has("gke"),
        has_stale_annotation: has("annotated"),
        may_have_leftovers: has("leftovers"),
        requests: requests
            .iter()
            .find(|(word, _)| has(word))
            .map(|(_, requests)| &requests[..]),
        are_pods_seen: (has("seen") || has("unseen")).then(|| has("seen")),
        now: NOW,
    };
    situation.next_move()
}

fn check(rows: &[(&str, Move)]) {
    for (facts, expected) in rows {
        assert_eq!(next_move(facts), *expected, "{facts}");
    }
}

#[test]
fn only_a_suspended_workload_that_has_not_started_is_booked_for() {
    check(&[
        ("suspended", Move::Book),
        ("suspended ran has-pods", Move::Book),
        ("suspended managed", Move::Nothing),
        ("suspended started", Move::Nothing),
        ("suspended starting booked", Move::HandOver),
        ("suspended annotated no-request", Move::RescuePods),
        ("suspended deleted", Move::HandOver),
        ("failed", Move::HandOver),
        ("finished cached", Move::ReadWorkload),
        ("no-request", Move::HandOver),
    ]);
}

#[test]
fn a_template_is_changed_only_once_the_server_allows_it() {
    check(&[
        (
            "suspended alternatives ran has-pods",
            Move::WaitUntilStopped,
        ),
        ("suspended alternatives ran", Move::ClearStartTime),
        ("suspended alternatives", Move::Book),
        ("suspended waiting gke ran", Move::ClearStartTime),
        ("suspended waiting gke", Move::Detach),
    ]);
}

#[test]
fn a_booking_is_kept_until_the_scheduler_has_seen_the_pods() {
    check(&[
        ("starting", Move::ReadRequests),
        ("starting booked", Move::ReadPods),
        ("starting booked unseen", Move::WaitForScheduler),
        ("starting booked seen cached", Move::ReadWorkload),
        ("starting booked seen", Move::HandOver),
        ("starting expired", Move::HandOver),
        ("unanswered", Move::HandOver),
        ("started cached", Move::Nothing),
        ("started leftovers", Move::Release),
        ("annotated booked unseen", Move::WaitForScheduler),
        ("annotated booked seen", Move::Release),
        ("annotated no-request", Move::RescuePods),
    ]);
}

#[test]
fn only_a_revocation_stops_pods() {
    check(&[
        ("starting gke booked", Move::KeepRequest),
        ("starting gke expired", Move::KeepRequest),
        ("starting gke no-request", Move::KeepRequest),
        ("starting gke revoked", Move::Hold),
        ("gke revoked", Move::Hold),
        ("starting gke revoked unholdable", Move::KeepRequest),
        ("starting gke revoked suspended", Move::KeepRequest),
        ("starting gke finished", Move::HandOver),
    ]);
}
