//! The condition sequences of the scripted autoscaler.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, PodTemplate};
use kube::api::ObjectMeta;
use provreq_api::{
    RequestBuilder,
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING},
};
use provreq_client::fake::{Script, ScriptedAutoscaler};
use provreq_examples::sample;
use tokio::time::{Instant, sleep};

use crate::support::{Cluster, eventually, request};

async fn submit(cluster: &Cluster, request: RequestBuilder) {
    let metadata = ObjectMeta {
        name: Some("workers".into()),
        ..Default::default()
    };
    let template = PodTemplate {
        metadata,
        template: Some(sample::pod_template()),
    };
    cluster
        .templates()
        .create(&Default::default(), &template)
        .await
        .unwrap();
    cluster.create(request).await;
}

#[tokio::test(start_paused = true)]
async fn each_class_goes_through_its_own_conditions() {
    let minute = Duration::from_mins(1);
    let whole = Script::new()
        .no_capacity()
        .wait(minute)
        .provision()
        .wait(minute * 10)
        .expire_booking()
        .wait(minute)
        .revoke();
    let class = |class| request("r").provisioning_class(class);
    for (request, script, expected) in [
        (
            class(BEST_EFFORT_ATOMIC_SCALE_UP),
            whole.clone(),
            "0 Accepted=True Accepted, 0 Provisioned=False CapacityIsNotFound, 1 Accepted=True Accepted, \
             1 Provisioned=True CapacityIsProvisioned, \
             11 BookingExpired=True CapacityReservationTimeExpired",
        ),
        (
            class(GKE_QUEUED_PROVISIONING),
            whole.clone(),
            "0 Accepted=False NotAccepted, 0 Accepted=True SuccessfullyQueued, 0 Provisioned=False NotProvisioned, \
             1 Provisioned=True Provisioned, 11 BookingExpired=True BookingExpired, 12 CapacityRevoked=True CapacityRevoked",
        ),
        (
            class(CHECK_CAPACITY),
            Script::new().wait(minute).provision().consume_booking(),
            "1 Accepted=True Accepted, 1 Provisioned=True CapacityIsFound, 1 BookingExpired=True CapacityBookingConsumed",
        ),
        (
            class(CHECK_CAPACITY).parameter("noRetry", "true"),
            whole.clone(),
            "0 Accepted=True Accepted, 0 Failed=True CapacityIsNotFound",
        ),
        (
            class(GKE_QUEUED_PROVISIONING),
            Script::new().reject("Quota", ""),
            "0 Accepted=False NotAccepted, 0 Accepted=False Quota, 2 Failed=True Quota",
        ),
        (
            class(GKE_QUEUED_PROVISIONING).pod_set("missing", 1),
            whole.clone(),
            "0 Accepted=False NotAccepted, 0 Accepted=False MissingPodTemplates, 2 Failed=True MissingPodTemplates",
        ),
        (
            class(GKE_QUEUED_PROVISIONING),
            Script::new().provision().revoke(),
            "0 Accepted=False NotAccepted, 0 Accepted=True SuccessfullyQueued, 0 Provisioned=True Provisioned, \
             0 BookingExpired=True BookingExpired, 0 CapacityRevoked=True CapacityRevoked",
        ),
        (
            class(BEST_EFFORT_ATOMIC_SCALE_UP),
            Script::new()
                .accept()
                .wait(minute)
                .no_capacity()
                .wait(minute)
                .no_capacity()
                .find_capacity(),
            "0 Accepted=True Accepted, 1 Provisioned=False CapacityIsNotFound, 2 Accepted=True Accepted, \
             2 Provisioned=False CapacityIsNotFound, 2 Provisioned=True CapacityIsFound",
        ),
        (
            class(CHECK_CAPACITY).pod_set("missing", 1),
            whole.clone(),
            "0 Failed=True FailedToCreatePods",
        ),
        (
            class(CHECK_CAPACITY).parameter("processorInstance", "other"),
            whole.clone(),
            "",
        ),
        (class("atomic-scale-up.kubernetes.io"), whole.clone(), ""),
    ] {
        let cluster = Cluster::fake();
        let started = Instant::now();
        submit(&cluster, request).await;
        let events = cluster.requests().informer().events();
        sleep(Duration::from_secs(1)).await;
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));

        let mut events = std::pin::pin!(events.take_until(sleep(minute * 60)));
        let mut known = Vec::new();
        let mut seen = Vec::new();
        while let Some(event) = events.next().await {
            for new in event
                .object()
                .conditions()
                .iter()
                .filter(|condition| !known.contains(*condition))
            {
                assert_eq!(new.observed_generation, Some(1));
                seen.push(format!(
                    "{} {}={} {}",
                    started.elapsed().as_secs() / 60,
                    new.type_,
                    new.status,
                    new.reason
                ));
            }
            known = event.object().conditions().to_vec();
        }
        assert_eq!(seen.join(", "), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_template_that_goes_fails_the_request_only_while_upstream_needs_it() {
    let minute = Duration::from_mins(1);
    let booking = Script::new().provision();
    for (class, script, minutes, reason) in [
        (CHECK_CAPACITY, booking.clone(), 5, "FailedToBookCapacity"),
        (
            CHECK_CAPACITY,
            booking.clone().wait(minute * 10).expire_booking(),
            5,
            "FailedToBookCapacity",
        ),
        (
            CHECK_CAPACITY,
            booking.clone().wait(minute).consume_booking(),
            5,
            "CapacityBookingConsumed",
        ),
        (CHECK_CAPACITY, booking.clone(), 11, "CapacityIsFound"),
        (
            CHECK_CAPACITY,
            Script::new().no_capacity().wait(minute * 10).provision(),
            5,
            "FailedToCreatePods",
        ),
        (GKE_QUEUED_PROVISIONING, booking, 5, "Provisioned"),
    ] {
        let cluster = Cluster::fake();
        submit(&cluster, request("r").provisioning_class(class)).await;
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
        sleep(minute * minutes).await;
        cluster
            .templates()
            .delete("workers", &Default::default())
            .await
            .unwrap();
        sleep(minute * 30).await;
        assert_eq!(
            cluster.requests().get("r").await.unwrap().phase().reason,
            reason
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_is_deleted_a_week_after_it_was_provisioned_or_failed() {
    let day = Duration::from_hours(24);
    let after_a_day = Script::new().wait(day);
    for (script, is_deleted) in [
        (
            after_a_day
                .clone()
                .provision()
                .wait(day)
                .expire_booking()
                .delete_after_a_week(),
            true,
        ),
        (
            after_a_day
                .clone()
                .fail("Expired", "")
                .delete_after_a_week(),
            true,
        ),
        (
            after_a_day.clone().no_capacity().delete_after_a_week(),
            false,
        ),
        (after_a_day.provision(), false),
    ] {
        let cluster = Cluster::fake();
        submit(&cluster, request("r")).await;
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
        for stretch in [day, day, day * 6 - Duration::from_mins(1)] {
            // Sleeping through it all would renew the autoscaler's watch thousands of times.
            let moment = Duration::from_secs(1);
            sleep(moment).await;
            tokio::time::advance(stretch - moment * 2).await;
            sleep(moment).await;
        }
        cluster.requests().get("r").await.unwrap();
        sleep(Duration::from_mins(2)).await;
        assert_eq!(
            cluster.requests().get_opt("r").await.unwrap().is_none(),
            is_deleted
        );
    }
}

on_both!(events_go_to_pods_that_do_not_exist);

async fn events_go_to_pods_that_do_not_exist(cluster: Cluster) {
    submit(
        &cluster,
        request("r")
            .provisioning_class(BEST_EFFORT_ATOMIC_SCALE_UP)
            .pod_set("workers", 1),
    )
    .await;
    cluster.create(request("checked")).await;
    let script = Script::new()
        .pod_events("NotTriggerScaleUp", "no group has GPUs")
        .no_capacity();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
    eventually("both are answered", async || {
        cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .iter()
            .all(|it| it.conditions().len() == 2)
    })
    .await;

    let events = cluster
        .clients
        .connection()
        .namespaced::<Event>(&cluster.namespace);
    let describe = |event: Event| {
        let pod = event.involved_object;
        [pod.kind, pod.name, pod.uid, event.reason, event.message]
            .map(Option::unwrap)
            .join(" ")
    };
    let mut found: Vec<_> = events
        .list(&Default::default())
        .await
        .unwrap()
        .into_iter()
        .map(describe)
        .collect();
    found.sort();
    let expected = |pod| {
        format!(
            "Pod {pod} {}/{pod} NotTriggerScaleUp no group has GPUs",
            cluster.namespace
        )
    };
    assert_eq!(found, ["r-0-0", "r-0-1", "r-1-0"].map(expected));
}
