//! Waiting, retrying and stepping.

use std::time::Duration;

use futures::TryStreamExt;
use provreq_api::{
    annotations, classes, conditions::reasons, kueue::v1beta2::ProvisioningRequestConfig,
};
use provreq_client::{
    Error, Verb,
    fake::{self, FakeCluster, Fault, Script, ScriptedAutoscaler},
    provision::{Outcome, ProvisionError, Stage, Until},
};
use provreq_examples::sample;
use provreq_workload::explain::Code;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{assert_only, failing, named, objects, provision, retries};
use crate::support::{Cluster, request};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

#[tokio::test(start_paused = true)]
async fn progress_shows_each_change_and_the_capacity_can_be_attached() {
    let cluster = Cluster::fake();
    let start = Script::new()
        .wait(MINUTE / 6)
        .no_capacity()
        .wait(MINUTE / 6);
    let _autoscaler = cluster.autoscale(
        ScriptedAutoscaler::new(start.clone().fail("Expired", "")).then(start.provision()),
    );
    let config = ProvisioningRequestConfig::builder("gpus")
        .node_selector_from_detail("pool", "NodePoolName")
        .node_selector_from_detail("z", "SelectedZone");
    let provision = provision(&cluster)
        .config(&config.build())
        .class(classes::GKE_QUEUED_PROVISIONING)
        .max_run_duration(HOUR);
    let items: Vec<_> = provision
        .progress(Until::Booked, HOUR)
        .try_collect()
        .await
        .unwrap();

    let Stage::Booked(capacity) = items.last().unwrap().stage.clone() else {
        panic!()
    };
    assert_eq!(items[0].warnings[0].code.as_str(), "unsupported-on-gke");
    let lines = items.iter().map(ToString::to_string);
    let attempt = |n, end| {
        [
            "Pending",
            "Pending: NotAccepted",
            "Accepted: NotProvisioned: There is no room yet.",
            end,
        ]
        .map(|text| format!("train-{n}: {text}"))
    };
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            &attempt(1, "Failed: Expired")[..],
            &attempt(2, "Provisioned")
        ]
        .concat()
    );

    let minutes = |time: Option<jiff::Timestamp>| {
        (time.unwrap().duration_since(fake::now().0).as_secs() + 30) / 60
    };
    assert_eq!(
        (
            minutes(capacity.booking_end()),
            minutes(capacity.revocation_time())
        ),
        (10, 60)
    );
    assert_eq!(
        (
            capacity.details().next().unwrap().1["NodePoolName"].as_str(),
            capacity.missing_details()
        ),
        ("scripted", ["SelectedZone"].into())
    );
    let mut template = sample::pod_template();
    capacity.attach("workers", &mut template).unwrap();
    assert_eq!(
        (
            annotations::request(&template),
            &json!(template)["spec"]["nodeSelector"]
        ),
        (Some("train-2"), &json!({ "pool": "scripted" }))
    );
    assert_only(&cluster, "train-2").await;
}

#[tokio::test(start_paused = true)]
async fn each_ending_is_its_own_outcome() {
    use ProvisionError::{Ended, TimedOut};
    let ending = async |script: Script| {
        let fake = FakeCluster::new();
        // So that the wait sees only how the script ends.
        fake.delay_watches::<provreq_api::v1::ProvisioningRequest>(Duration::from_secs(1))
            .unwrap();
        let cluster = Cluster::new(fake.client(), "ml");
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
        let provision = provision(&cluster).class(classes::GKE_QUEUED_PROVISIONING);
        let result = provision.retry(retries(0, 0)).wait(HOUR).await;
        assert_eq!(objects(&cluster).await.is_empty(), result.is_err());
        result
    };
    let booked = || Script::new().provision();
    assert!(
        matches!(ending(failing()).await, Err(Ended(Outcome::Failed(why))) if why.message == "no GPUs")
    );
    assert!(matches!(
        ending(booked().expire_booking()).await,
        Err(Ended(Outcome::BookingExpired(_)))
    ));
    assert!(matches!(
        ending(booked().revoke()).await,
        Err(Ended(Outcome::Revoked(_)))
    ));
    assert!(matches!(
        ending(Script::new().no_capacity()).await,
        Err(TimedOut {
            explanation: Some(_),
            ..
        })
    ));
    let consumed = ending(booked().consume_booking()).await.unwrap();
    assert_eq!(
        consumed.request().unwrap().phase().reason,
        reasons::CAPACITY_BOOKING_CONSUMED
    );
}

#[tokio::test(start_paused = true)]
async fn a_deleted_or_replaced_request_is_noticed_at_once_and_not_made_again() {
    for is_replaced in [false, true] {
        let fake = FakeCluster::new();
        // So that the wait does not look between the delete and the create.
        fake.delay_watches::<provreq_api::v1::ProvisioningRequest>(Duration::from_millis(100))
            .unwrap();
        let cluster = Cluster::new(fake.client(), "ml");
        let started = Instant::now();
        let interfere = async {
            sleep(Duration::from_secs(5)).await;
            cluster
                .requests()
                .delete("train-1", &Default::default())
                .await
                .unwrap();
            if is_replaced {
                cluster.create(request("train-1")).await;
            }
        };
        let provision = provision(&cluster).retry(retries(3, 0));
        let (Err(ProvisionError::Ended(outcome)), ()) =
            tokio::join!(provision.wait(HOUR), interfere)
        else {
            panic!()
        };
        assert!(matches!(outcome, Outcome::Deleted { .. }));
        assert_eq!(
            (objects(&cluster).await.len(), started.elapsed().as_secs()),
            (usize::from(is_replaced), 5)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_carries_the_explanation() {
    let result = provision(&Cluster::fake())
        .class("atomic-scale-up.autoscaling.x-k8s.io")
        .wait(MINUTE * 5 + MINUTE / 2)
        .await;
    let Err(ProvisionError::TimedOut {
        explanation: Some(explanation),
        ..
    }) = &result
    else {
        panic!()
    };
    assert_eq!(explanation.findings[0].code, Code::RetiredClass);
    assert_eq!(
        result.unwrap_err().to_string(),
        "timed out waiting for capacity: ml/train-1 has had no status for 5m
  Cause  class \"atomic-scale-up.autoscaling.x-k8s.io\" is retired
         waiting will not help
  Next   use \"best-effort-atomic-scale-up.autoscaling.x-k8s.io\""
    );
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_server_times_out_and_a_lasting_refusal_is_an_error() {
    let fake = FakeCluster::new();
    let provision = provision(&Cluster::new(fake.client(), "ml"));
    fake.inject(Fault::fail(403).verb(Verb::Watch).times(2));
    assert!(
        matches!(
            provision.wait(MINUTE * 5).await,
            Err(ProvisionError::TimedOut { .. })
        ),
        "a passing refusal"
    );
    fake.inject(Fault::fail(403).verb(Verb::Watch).times(usize::MAX));
    assert!(matches!(
        provision.wait(HOUR).await,
        Err(ProvisionError::Client(Error::NotSynced { .. }))
    ));
    fake.inject(Fault::disconnect().times(usize::MAX));
    assert!(matches!(
        provision.wait(HOUR).await,
        Err(ProvisionError::TimedOut {
            explanation: None,
            source: Some(_),
            ..
        })
    ));
}

#[tokio::test(start_paused = true)]
async fn count_and_backoff_survive_restarts_even_with_shortened_names() {
    let fake = FakeCluster::new();
    let name = "n".repeat(250);
    let started = Instant::now();
    let _autoscaler = ScriptedAutoscaler::new(failing()).spawn(fake.unobserved_client());
    let cluster = loop {
        let cluster = Cluster::new(fake.client(), "ml");
        // Dropping the future stands for the process dying.
        if let Ok(result) = timeout(
            Duration::from_secs(25),
            named(&cluster, &name).retry(retries(3, 60)).wait(HOUR),
        )
        .await
        {
            assert!(matches!(
                result,
                Err(ProvisionError::Ended(Outcome::Failed(_)))
            ));
            break cluster;
        }
    };
    // Condition times are whole seconds, so each wait may be up to one short.
    assert!(
        (417..=421).contains(&started.elapsed().as_secs()),
        "{:?}",
        started.elapsed()
    );
    assert_eq!(objects(&cluster).await, [""; 0]);
    let verbs = fake
        .calls()
        .into_iter()
        .filter(|logged| logged.call.resource == "provisioningrequests")
        .map(|logged| logged.call.verb);
    let writes: Vec<_> = verbs
        .filter(|verb| matches!(verb, Verb::Create | Verb::Delete))
        .map(|verb| verb.to_string())
        .collect();
    assert_eq!(
        writes.join(" "),
        "create create delete create delete create delete delete"
    );
}

#[tokio::test(start_paused = true)]
async fn a_booking_that_expires_is_retried() {
    let fake = FakeCluster::new();
    let cluster = Cluster::new(fake.client(), "ml");
    let _autoscaler =
        ScriptedAutoscaler::new(Script::new().provision().wait(MINUTE * 10).expire_booking())
            .spawn(fake.unobserved_client());
    let provision = provision(&cluster).retry(retries(1, 120));
    assert!(matches!(
        provision.advance().await.unwrap().stage,
        Stage::Waiting
    ));
    sleep(MINUTE).await;
    assert!(matches!(
        provision.advance().await.unwrap().stage,
        Stage::Booked(_)
    ));
    sleep(MINUTE * 10).await;
    let left = provision.advance().await.unwrap().look_again;
    assert!((58..=60).contains(&left.as_secs()), "{left:?}");

    sleep(HOUR).await;
    assert!(matches!(
        provision.advance().await.unwrap().stage,
        Stage::Waiting
    ));
    assert_only(&cluster, "train-2").await;
    sleep(HOUR).await;
    assert!(matches!(
        provision.advance().await.unwrap().stage,
        Stage::GaveUp(Outcome::BookingExpired(_))
    ));
}
