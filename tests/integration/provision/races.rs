//! Two processes at work on one provision, with one call held up while the other goes on.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::TryStreamExt;
use kube::ResourceExt;
use provreq_client::{
    Error,
    provision::{Outcome, Provision, ProvisionError, Stage, Until},
};

use super::{assert_only, book, fail, objects, provision, retries, step};
use crate::support::{
    Cluster, PATIENCE, eventually,
    intercept::{Call, Fate, REQUESTS, TEMPLATES},
};

on_both!(
    an_undo_spares_the_templates_of_another_process,
    a_release_at_any_point_of_a_step_leaves_nothing_broken,
    a_step_at_any_point_of_a_release_leaves_nothing_broken,
    a_retired_attempt_that_comes_back_gets_no_capacity,
    a_retired_attempt_is_removed_though_its_creator_died,
    a_late_retry_does_not_displace_a_fresh_start,
    a_late_retry_does_not_outlive_a_release,
    a_release_catches_up_with_a_retry,
);

fn retrying(cluster: &Cluster) -> Provision {
    provision(cluster).retry(retries(3, 0))
}

fn creates_a_request(call: &Call) -> bool {
    call.is("POST", REQUESTS)
}

fn nth_call(position: usize) -> impl Fn(&Call) -> bool {
    let count = AtomicUsize::new(0);
    move |call| {
        call.head.uri.path().contains("/namespaces/")
            && count.fetch_add(1, Ordering::Relaxed) == position
    }
}

async fn assert_whole_or_gone(cluster: &Cluster) {
    if !objects(cluster).await.is_empty() {
        assert_only(cluster, "train-1").await;
    }
}

/// Takes the provision to its second attempt.
async fn reach_the_second_attempt(cluster: &Cluster) {
    retrying(cluster).submit().await.unwrap();
    fail(cluster, "train-1").await;
    assert!(matches!(step(&retrying(cluster)).await, Stage::Waiting));
    assert_only(cluster, "train-2").await;
}

async fn an_undo_spares_the_templates_of_another_process(cluster: Cluster) {
    let meanwhile = async || {
        provision(&cluster).submit().await.unwrap();
        Fate::Refuse(422)
    };
    let slow = cluster.interleave(
        creates_a_request,
        async |slow| provision(slow).submit().await,
        meanwhile,
    );
    assert!(matches!(
        slow.await,
        Err(ProvisionError::Client(Error::Invalid { .. }))
    ));
    assert_only(&cluster, "train-1").await;

    // The same, before the other process has handed the templates over.
    provision(&cluster).release().await.unwrap();
    let meanwhile = async || {
        let killed = cluster.through(|call| {
            let fate = if call.is("PATCH", TEMPLATES) {
                Fate::Disconnect
            } else {
                Fate::Send
            };
            call.meet(fate)
        });
        assert!(
            provision(&killed)
                .submit()
                .await
                .unwrap_err()
                .is_transient()
        );
        Fate::Refuse(422)
    };
    let slow = cluster.interleave(
        creates_a_request,
        async |slow| provision(slow).submit().await,
        meanwhile,
    );
    assert!(matches!(
        slow.await,
        Err(ProvisionError::Client(Error::Invalid { .. }))
    ));
    assert_eq!(
        objects(&cluster).await,
        ["train-1", "ppt-train-1-leader", "ppt-train-1-workers"]
    );
}

async fn a_release_at_any_point_of_a_step_leaves_nothing_broken(cluster: Cluster) {
    for position in 0..super::cost::calls(&cluster, async |it| drop(step(&provision(it)).await))
        .await
        .len()
    {
        provision(&cluster).release().await.unwrap();
        let release = async || {
            provision(&cluster).release().await.unwrap();
            Fate::Send
        };
        let stepped = cluster.interleave(
            nth_call(position),
            async |slow| step(&provision(slow)).await,
            release,
        );
        assert!(matches!(stepped.await, Stage::Waiting));
        assert_whole_or_gone(&cluster).await;
    }
}

async fn a_step_at_any_point_of_a_release_leaves_nothing_broken(cluster: Cluster) {
    // A call that was killed leaves templates, which the release and the step then both want.
    let leave_templates = async || {
        provision(&cluster).release().await.unwrap();
        let killed = cluster.through(|call| {
            let fate = if creates_a_request(&call) {
                Fate::Disconnect
            } else {
                Fate::Send
            };
            call.meet(fate)
        });
        assert!(
            provision(&killed)
                .submit()
                .await
                .unwrap_err()
                .is_transient()
        );
    };
    let release = async |it: &Cluster| provision(it).release().await.unwrap();
    leave_templates().await;
    for position in 0..super::cost::calls(&cluster, release).await.len() {
        leave_templates().await;
        let meanwhile = async || {
            assert!(matches!(step(&provision(&cluster)).await, Stage::Waiting));
            Fate::Send
        };
        cluster
            .interleave(nth_call(position), release, meanwhile)
            .await;
        assert_whole_or_gone(&cluster).await;
    }
}

async fn a_retired_attempt_that_comes_back_gets_no_capacity(cluster: Cluster) {
    let meanwhile = async || {
        reach_the_second_attempt(&cluster).await;
        book(&cluster, "train-2").await;
        Fate::Send
    };
    let wait = async |slow: &Cluster| retrying(slow).wait(PATIENCE / 6).await;
    let capacity = cluster
        .interleave(creates_a_request, wait, meanwhile)
        .await
        .unwrap();
    assert_eq!(capacity.request().unwrap().name_any(), "train-2");
    assert_only(&cluster, "train-2").await;
}

async fn a_retired_attempt_is_removed_though_its_creator_died(cluster: Cluster) {
    let meanwhile = async || {
        reach_the_second_attempt(&cluster).await;
        Fate::LoseReply
    };
    let died = cluster.interleave(
        creates_a_request,
        async |slow| retrying(slow).submit().await,
        meanwhile,
    );
    assert!(died.await.unwrap_err().is_transient());
    book(&cluster, "train-1").await;

    assert!(matches!(step(&retrying(&cluster)).await, Stage::Waiting));
    assert_only(&cluster, "train-2").await;
}

async fn a_late_retry_does_not_displace_a_fresh_start(cluster: Cluster) {
    retrying(&cluster).submit().await.unwrap();
    fail(&cluster, "train-1").await;
    let meanwhile = async || {
        retrying(&cluster).release().await.unwrap();
        retrying(&cluster).submit().await.unwrap();
        book(&cluster, "train-1").await;
        Fate::Send
    };
    let late = cluster
        .interleave(
            creates_a_request,
            async |slow| step(&retrying(slow)).await,
            meanwhile,
        )
        .await;
    assert!(matches!(late, Stage::Booked(_)));
    eventually("the late attempt is gone", async || {
        objects(&cluster).await.len() == 3
    })
    .await;
    assert_only(&cluster, "train-1").await;
    assert!(matches!(step(&retrying(&cluster)).await, Stage::Booked(_)));
}

async fn a_late_retry_does_not_outlive_a_release(cluster: Cluster) {
    retrying(&cluster).submit().await.unwrap();
    let wait = async |slow: &Cluster| {
        let mut progress = retrying(slow).progress(Until::Booked, PATIENCE / 6);
        // The request fails only once the wait follows it.
        progress.try_next().await.unwrap();
        fail(&cluster, "train-1").await;
        progress.try_collect::<Vec<_>>().await
    };
    let release = async || {
        retrying(&cluster).release().await.unwrap();
        Fate::Send
    };
    let ended = cluster.interleave(creates_a_request, wait, release).await;
    assert!(
        matches!(ended, Err(ProvisionError::Ended(Outcome::Deleted { .. }))),
        "{ended:?}"
    );
    eventually("nothing is left", async || {
        objects(&cluster).await.is_empty()
    })
    .await;
}

async fn a_release_catches_up_with_a_retry(cluster: Cluster) {
    retrying(&cluster).submit().await.unwrap();
    let retry = async || {
        reach_the_second_attempt(&cluster).await;
        Fate::Send
    };
    let release = async |slow: &Cluster| retrying(slow).release().await;
    cluster
        .interleave(|call| call.is("DELETE", REQUESTS), release, retry)
        .await
        .unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}
