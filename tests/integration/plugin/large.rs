//! What is read on a large cluster. The benchmarks have the times.

use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::{Event, Node, PodTemplate};
use provreq_api::{
    classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    conditions::{self, PROVISIONED, reasons},
    quota::{self, v1beta1::CapacityQuota},
};
use provreq_client::{fake::FakeCluster, internal::list_and_follow};
use provreq_workload::explain::{Code, inspect::Query};
use serde_json::{Value, from_value, json};

use crate::support::{Cluster, next, request};

type Calls = Arc<Mutex<Vec<String>>>;

/// Forty requests that have found no room, each with a template, a node and Events of its own.
fn crowded() -> (Cluster, Cluster, Calls) {
    let fake = FakeCluster::new();
    fake.add_builtin::<Node>();
    let quota = CapacityQuota::builder("cpus")
        .limit("cpu", "100")
        .used("cpu", "90");
    fake.seed(
        &quota
            .condition(conditions::new(quota::VALID, true, "Valid", ""))
            .build(),
    )
    .unwrap();
    for number in 0..40 {
        let name = format!("r{number}");
        let pod = json!({ "containers": [{ "name": "c" }], "nodeSelector": { "pool": name } });
        let template =
            json!({ "metadata": { "name": name, "namespace": "ml" }, "template": { "spec": pod } });
        fake.seed(&from_value::<PodTemplate>(template).unwrap())
            .unwrap();
        let status = json!({ "capacity": { "cpu": (1 + number % 2 * 7).to_string() }, "images": [{ "names": ["large"] }] });
        let node =
            json!({ "metadata": { "name": name, "labels": { "pool": name } }, "status": status });
        fake.seed(&from_value::<Node>(node).unwrap()).unwrap();
        let no_room = conditions::new(PROVISIONED, false, reasons::CAPACITY_IS_NOT_FOUND, "");
        let mut stuck = request(&name)
            .namespace("ml")
            .provisioning_class(BEST_EFFORT_ATOMIC_SCALE_UP)
            .condition(no_room)
            .build();
        stuck.spec.pod_sets[0]
            .pod_template_ref
            .name
            .clone_from(&name);
        fake.seed(&stuck).unwrap();
        let pod = format!("{name}-0-0");
        let about =
            json!({ "kind": "Pod", "name": pod, "namespace": "ml", "uid": format!("ml/{pod}") });
        let metadata = json!({ "name": pod, "namespace": "ml" });
        let event = json!({ "metadata": metadata, "involvedObject": about, "reason": "NotTriggerScaleUp", "message": name });
        fake.seed(&from_value::<Event>(event).unwrap()).unwrap();
    }
    let admin = Cluster::new(fake.client(), "ml");
    let calls = Calls::default();
    let log = calls.clone();
    let user = admin.through(move |call| {
        log.lock().unwrap().push(call.head.uri.to_string());
        call.send()
    });
    (admin, user, calls)
}

#[tokio::test]
async fn one_request_is_explained_from_its_own_events_and_nodes() {
    let (_, user, _) = crowded();
    for (name, may_exceed_the_quota) in [("r2", false), ("r3", true)] {
        let mut query: Query = name.parse().unwrap();
        query.namespace = Some("ml".into());
        let dump = user.clients.gather(&query).await.unwrap();
        let of_kind = |kind: &str| {
            dump.objects
                .iter()
                .filter(|object| object["kind"] == kind)
                .count()
        };
        assert_eq!([of_kind("Event"), of_kind("Node")], [1, 1]);
        assert!(
            !Value::from(dump.objects.clone())
                .to_string()
                .contains("large")
        );
        let report = dump
            .explain(&query, user.clients.connection().now())
            .remove(0);
        let has = |cause| report.findings.iter().any(|found| found.code == cause);
        assert_eq!(
            [has(Code::NoCapacity), has(Code::CapacityQuota)],
            [true, may_exceed_the_quota],
            "{report}"
        );
    }
}

#[tokio::test]
async fn a_watch_lists_once_and_a_change_of_status_costs_it_no_call() {
    let (admin, user, calls) = crowded();
    let query = Query::default();
    let mut changes = list_and_follow(&user.clients, &query);
    assert_eq!(next(&mut changes).await.unwrap().select(&query).len(), 40);
    for number in 0..40 {
        let booked = conditions::new(PROVISIONED, true, "Why", "");
        admin
            .requests()
            .modify_status(&format!("r{number}"), |live| {
                _ = live.set_condition(booked.clone()).unwrap()
            })
            .await
            .unwrap();
        let table = next(&mut changes)
            .await
            .unwrap()
            .table(&query, jiff::Timestamp::now());
        assert_eq!([&table.rows[0][2], &table.rows[0][5]], ["Provisioned", "0"]);
    }
    let calls = calls.lock().unwrap();
    let count = |part: &str| {
        calls
            .iter()
            .filter(|call| call.contains(part) && !call.contains("watch=true"))
            .count()
    };
    assert_eq!(
        [count("/provisioningrequests"), count("/podtemplates")],
        [1, 1],
        "{calls:?}"
    );
}

#[tokio::test]
async fn a_watch_finds_a_template_that_is_made_after_its_request() {
    let cluster = Cluster::fake();
    cluster.create(request("early")).await;
    let mut changes = cluster.clients.follow(&Query::default());
    assert_eq!(next(&mut changes).await.unwrap().objects.len(), 1);
    let template = from_value(json!({ "metadata": { "name": "workers" } })).unwrap();
    cluster
        .templates()
        .create(&Default::default(), &template)
        .await
        .unwrap();
    let booked = conditions::new(PROVISIONED, true, "Why", "");
    cluster
        .requests()
        .modify_status("early", |live| {
            _ = live.set_condition(booked.clone()).unwrap()
        })
        .await
        .unwrap();
    assert_eq!(next(&mut changes).await.unwrap().objects.len(), 2);
}
