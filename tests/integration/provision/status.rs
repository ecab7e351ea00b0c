//! What a reconciler is told for its status.

use std::time::Duration;

use provreq_api::{
    RequestBuilder, classes,
    conditions::{self, Phase},
    validation::Validate,
};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::Status,
};
use tokio::time::sleep;

use super::{failing, provision, retries};
use crate::support::{Cluster, request};

const MINUTE: Duration = Duration::from_mins(1);

fn minutes(status: &Status) -> u64 {
    (status.look_again.as_secs() + 30) / 60
}

#[tokio::test(start_paused = true)]
async fn the_status_follows_the_attempts_and_says_when_to_look_again() {
    let cluster = Cluster::fake();
    let second = Script::new()
        .no_capacity()
        .wait(MINUTE * 2)
        .provision()
        .wait(MINUTE * 60)
        .revoke();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(failing()).then(second));
    let provision = provision(&cluster)
        .class(classes::GKE_QUEUED_PROVISIONING)
        .max_run_duration(MINUTE * 60)
        .retry(retries(1, 300));

    for (wait, expected) in [
        (0, ("train-1", 1, Phase::Pending, "", 1)),
        (1, ("train-1", 1, Phase::Failed, "Expired", 4)),
        (5, ("train-2", 2, Phase::Pending, "", 1)),
        (1, ("train-2", 2, Phase::Accepted, "NotProvisioned", 1)),
        (4, ("train-2", 2, Phase::Provisioned, "Provisioned", 7)),
        (
            60,
            (
                "train-2",
                2,
                Phase::CapacityRevoked,
                "CapacityRevoked",
                12 * 60,
            ),
        ),
    ] {
        sleep(MINUTE * wait).await;
        let status = provision.advance().await.unwrap();
        let current = status.current.as_ref().unwrap();
        assert_eq!(
            (
                &*current.request,
                current.attempt,
                current.phase,
                &*current.reason,
                minutes(&status)
            ),
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_conditions_change_only_when_the_state_does() {
    let cluster = Cluster::fake();
    let script = Script::new().no_capacity().wait(MINUTE * 3).provision();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
    provision(&cluster).submit().await.unwrap();
    let mut stored = Vec::new();
    let mut changes = Vec::new();
    for _ in 0..16 * 6 {
        sleep(MINUTE / 6).await;
        for condition in provision(&cluster)
            .advance()
            .await
            .unwrap()
            .conditions(Some(7))
        {
            if conditions::set(&mut stored, condition.clone()) {
                changes.push(format!(
                    "{}={} {}",
                    condition.type_, condition.status, condition.reason
                ));
            }
        }
    }
    assert_eq!(
        changes,
        [
            "CapacityReady=False Waiting",
            "CapacityReady=True Booked",
            "CapacityReady=False BookingExpired"
        ]
    );
    assert!(
        stored
            .iter()
            .all(|condition| condition.observed_generation == Some(7))
    );
}

#[tokio::test(start_paused = true)]
async fn the_conditions_fit_the_standard_schema_whatever_the_autoscaler_wrote() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(
        Script::new().fail("Why", &"é".repeat(32_768)),
    ));
    provision(&cluster).submit().await.unwrap();
    sleep(MINUTE).await;
    let conditions = provision(&cluster)
        .advance()
        .await
        .unwrap()
        .conditions(None);
    assert_eq!(conditions[0].reason, "Failed");
    // A request has the standard schema for conditions.
    conditions
        .into_iter()
        .fold(request("r"), RequestBuilder::condition)
        .build()
        .validate()
        .unwrap();
}
