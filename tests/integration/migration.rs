//! Storage migration beside other writers.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
    client::Body,
};
use provreq_client::{Connection, crd};
use serde_json::{Value, json};

use crate::support::{Cluster, Plane, only_v1beta1, request, root};

const CRD: &str = "provisioningrequests.autoscaling.x-k8s.io";

/// A cluster that stored the request `busy` as v1beta1, and now stores v1.
async fn upgraded() -> (Plane, Cluster) {
    let plane = Plane::empty();
    plane.install(&only_v1beta1()).await;
    let old = plane.cluster().await;
    old.create(request("busy")).await;
    plane.apply_crds(&root().join("api/crds")).unwrap();

    (plane, Cluster::new(old.client, old.namespace))
}

fn label(value: u128) -> Patch<Value> {
    Patch::Merge(json!({ "metadata": { "labels": { "at": value.to_string() } } }))
}

/// A client whose every patch of the request comes second to another writer's, until `burst` has passed.
fn outrun_for(burst: Duration, cluster: &Cluster) -> kube::Client {
    let cluster = cluster.clone();
    let first_patch = Arc::new(OnceLock::new());
    let service = tower::service_fn(move |call: http::Request<Body>| {
        let cluster = cluster.clone();
        let first_patch = first_patch.clone();
        async move {
            if call.method() == http::Method::PATCH && call.uri().path().ends_with("/busy") {
                let elapsed = first_patch.get_or_init(Instant::now).elapsed();
                if elapsed < burst {
                    let change = label(elapsed.as_nanos());
                    cluster
                        .requests()
                        .patch("busy", &PatchParams::default(), &change)
                        .await
                        .unwrap();
                }
            }
            cluster.client.send(call).await
        }
    });
    kube::Client::new(service, "default")
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_migration_outlasts_a_burst_of_conflicts_and_loses_no_write() {
    let (_plane, cluster) = upgraded().await;
    let connection = Connection::new(outrun_for(Duration::from_secs(1), &cluster));
    assert_eq!(
        crd::migrate_storage(&connection, CRD, |_| {})
            .await
            .unwrap()
            .rewritten,
        1
    );

    let migrated = cluster.requests().get("busy").await.unwrap();
    assert!(migrated.labels().contains_key("at"));
    for entry in migrated.managed_fields() {
        assert_eq!(
            entry.api_version.as_deref(),
            Some("autoscaling.x-k8s.io/v1")
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_object_that_is_written_twenty_times_a_second_is_migrated() {
    let (_plane, cluster) = upgraded().await;
    let requests = cluster.requests();
    let writer = async {
        let mut ticks = tokio::time::interval(Duration::from_millis(50));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        for count in 0..2000 {
            ticks.tick().await;
            requests
                .patch("busy", &PatchParams::default(), &label(count))
                .await
                .unwrap();
        }
    };
    tokio::select! {
        migration = crd::migrate_storage(cluster.clients.connection(), CRD, |_| {}) => {
            assert_eq!(migration.unwrap().rewritten, 1);
        }
        () = writer => panic!("the migration did not end"),
    }
}
