//! Bookings that have run out, clocks that disagree, and caches that are wrong.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use jiff::{SignedDuration, fmt::rfc2822::DateTimePrinter};
use provreq_api::conditions::{BOOKING_EXPIRED, FAILED, PROVISIONED, Phase, reasons};
use provreq_client::{
    fake::{self, Script, ScriptedAutoscaler},
    informer::InformerConfig,
    provision::{Outcome, PROVISION_LABEL, ProvisionError, Stage},
};
use tokio::time::{Instant, sleep};

use super::{assert_only, book, mark_at, objects, provision, retries, step};
use crate::support::{
    Cluster,
    intercept::{Call, Fate},
    request,
};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

on_both!(a_booking_past_its_end_is_expired_for_a_waiting_workload);

async fn a_booking_past_its_end_is_expired_for_a_waiting_workload(cluster: Cluster) {
    for (age, is_consumed) in [(HOUR, false), (HOUR * 72, true)] {
        let provision = provision(&cluster);
        provision.release().await.unwrap();
        provision.submit().await.unwrap();
        let then = fake::now().0 - age;
        mark_at(
            &cluster,
            "train-1",
            PROVISIONED,
            reasons::CAPACITY_IS_FOUND,
            then,
        )
        .await;
        if is_consumed {
            mark_at(
                &cluster,
                "train-1",
                BOOKING_EXPIRED,
                reasons::CAPACITY_BOOKING_CONSUMED,
                then + MINUTE,
            )
            .await;
        }

        let Stage::GaveUp(outcome @ Outcome::BookingExpired(_)) = step(&provision).await else {
            panic!("{age:?}")
        };
        assert!(
            outcome
                .to_string()
                .contains("train-1 ended as BookingExpired"),
            "{outcome}"
        );
        assert!(matches!(
            step(&provision.retry(retries(1, 60))).await,
            Stage::Waiting
        ));
        assert_only(&cluster, "train-2").await;
    }
}

/// The cluster as a process sees it whose own clock is `behind` the server's.
fn with_server_clock(cluster: &Cluster, behind: SignedDuration) -> Cluster {
    cluster.through(move |call| async move {
        let mut answer = call.send().await?;
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&(fake::now().0 + behind))?;
        answer
            .headers_mut()
            .insert(http::header::DATE, date.parse()?);
        Ok(answer)
    })
}

#[tokio::test(start_paused = true)]
async fn the_backoff_goes_by_the_servers_clock() {
    for skew in [
        SignedDuration::from_hours(1),
        SignedDuration::from_hours(-1),
    ] {
        let cluster = with_server_clock(&Cluster::fake(), skew);
        let provision = provision(&cluster).retry(retries(1, 120));
        provision.submit().await.unwrap();
        mark_at(&cluster, "train-1", FAILED, "Expired", fake::now().0 + skew).await;

        sleep(MINUTE).await;
        let halfway = provision.advance().await.unwrap();
        assert!(
            (58..=61).contains(&halfway.look_again.as_secs()),
            "{skew}: {halfway:?}"
        );
        assert_only(&cluster, "train-1").await;
        sleep(MINUTE + Duration::from_secs(2)).await;
        assert!(matches!(step(&provision).await, Stage::Waiting));
        assert_only(&cluster, "train-2").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_stamp_from_the_future_does_not_stretch_a_wait() {
    let fake = fake::FakeCluster::new();
    let mut failed = provision(&Cluster::fake()).submit().await.unwrap().unwrap();
    let mut failure = provreq_api::conditions::new(FAILED, true, "Expired", "");
    failure.last_transition_time.0 = fake::now().0 + HOUR;
    failed.set_condition(failure).unwrap();
    // Without them, nothing in the cluster says when the failure was really written.
    failed.metadata.managed_fields = None;
    fake.seed(&failed).unwrap();

    let cluster = Cluster::new(fake.client(), "ml");
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let started = Instant::now();
    provision(&cluster)
        .retry(retries(1, 150))
        .wait(HOUR * 2)
        .await
        .unwrap();
    assert!(
        (149..=152).contains(&started.elapsed().as_secs()),
        "{:?}",
        started.elapsed()
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_stamp_from_the_future_does_not_hold_up_a_reconciler() {
    let cluster = crate::support::shared().cluster().await;
    let provision = provision(&cluster).retry(retries(1, 1));
    provision.submit().await.unwrap();
    mark_at(&cluster, "train-1", FAILED, "Expired", fake::now().0 + HOUR).await;
    sleep(Duration::from_secs(2)).await;
    assert!(matches!(step(&provision).await, Stage::Waiting));
    assert_only(&cluster, "train-2").await;
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_deleted_before_the_subscription_is_noticed_soon() {
    let cluster = Cluster::fake();
    let started = Instant::now();
    let is_the_informers_list = |call: &Call| call.has_option("labelSelector=provreq%2Fprovision");
    let delete = async || {
        cluster
            .requests()
            .delete("train-1", &Default::default())
            .await
            .unwrap();
        Fate::Send
    };
    let ended = cluster
        .interleave(
            is_the_informers_list,
            async |it| provision(it).wait(HOUR).await,
            delete,
        )
        .await;
    assert!(matches!(
        ended,
        Err(ProvisionError::Ended(Outcome::Deleted { .. }))
    ));
    assert!(
        started.elapsed() < Duration::from_secs(2),
        "{:?}",
        started.elapsed()
    );
    assert_eq!(objects(&cluster).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn after_a_restore_the_wait_backs_off_and_the_informer_lists_again() {
    // The same objects in two stores. The one that is lost has gone further, and keeps the open watch.
    let lost = Cluster::fake();
    let restored = fake::FakeCluster::new();
    restored
        .seed(&provision(&lost).submit().await.unwrap().unwrap())
        .unwrap();
    for template in lost.templates().list(&Default::default()).await.unwrap() {
        restored.seed(&template).unwrap();
    }
    for index in 0..20 {
        lost.create(request(&format!("other-{index}"))).await;
    }
    book(&lost, "train-1").await;

    let is_restored = Arc::new(AtomicBool::new(false));
    let calls = Arc::new(AtomicUsize::new(0));
    let cluster = lost.through({
        let is_restored = is_restored.clone();
        let calls = calls.clone();
        let restored = restored.client();
        move |mut call| {
            assert!(calls.fetch_add(1, Ordering::Relaxed) < 60, "the wait spins");
            if is_restored.load(Ordering::Relaxed) {
                call.upstream = restored.clone();
            }
            call.send()
        }
    });
    let informer = cluster
        .requests()
        .informer_with(InformerConfig::default().labels(PROVISION_LABEL));
    sleep(Duration::from_secs(1)).await;
    let cached_phase = || {
        informer
            .lister()
            .get("ml", "train-1")
            .unwrap()
            .phase()
            .phase
    };
    assert_eq!(cached_phase(), Phase::Provisioned);
    is_restored.store(true, Ordering::Relaxed);

    let started = Instant::now();
    let book_again = async {
        sleep(Duration::from_secs(10)).await;
        assert_eq!(cached_phase(), Phase::Pending);
        book(&Cluster::new(restored.client(), "ml"), "train-1").await;
    };
    let provision = provision(&cluster);
    tokio::join!(provision.wait(MINUTE), book_again).0.unwrap();
    assert_eq!(started.elapsed().as_secs(), 10);
}
