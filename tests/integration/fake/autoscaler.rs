//! The condition sequences of the scripted autoscaler.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::PodTemplate;
use kube::api::ObjectMeta;
use provreq_api::classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING};
use provreq_client::fake::{Script, ScriptedAutoscaler};
use tokio::time::{Instant, sleep};

use crate::support::{Cluster, request};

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
            "0 Accepted=True Accepted, 0 Provisioned=False CapacityIsNotFound, 1 Provisioned=True CapacityIsProvisioned, \
             11 BookingExpired=True CapacityReservationTimeExpired",
        ),
        (
            class(GKE_QUEUED_PROVISIONING),
            whole.clone(),
            "0 Accepted=True SuccessfullyQueued, 0 Provisioned=False CapacityIsNotFound, 1 Provisioned=True Provisioned, \
             11 BookingExpired=True CapacityReservationTimeExpired, 12 CapacityRevoked=True CapacityRevoked",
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
            "0 Accepted=False Quota, 2 Failed=True Quota",
        ),
        (class(CHECK_CAPACITY).pod_set("missing", 1), whole.clone(), "0 Failed=True FailedToCreatePods"),
        (class(CHECK_CAPACITY).parameter("processorInstance", "other"), whole.clone(), ""),
        (class("atomic-scale-up.kubernetes.io"), whole.clone(), ""),
    ] {
        let cluster = Cluster::fake();
        let started = Instant::now();
        let metadata = ObjectMeta { name: Some("workers".into()), ..Default::default() };
        cluster
            .templates()
            .create(&Default::default(), &PodTemplate { metadata, template: None })
            .await
            .unwrap();
        cluster.create(request).await;
        let events = cluster.requests().informer().events();
        sleep(Duration::from_secs(1)).await;
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));

        let mut events = std::pin::pin!(events.take_until(sleep(minute * 60)));
        let mut known = Vec::new();
        let mut seen = Vec::new();
        while let Some(event) = events.next().await {
            for new in event.object().conditions().iter().filter(|condition| !known.contains(*condition)) {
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
