//! Which pod sets share a request, and the order of the requests.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::ResourceExt;
use provreq_api::{
    annotations,
    classes::{
        BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING as GKE,
    },
    conditions,
    kueue::v1beta2::ProvisioningRequestConfig,
    v1::ProvisioningRequest,
};
use provreq_client::{
    fake::{self, Script, ScriptedAutoscaler},
    provision::{Alternative, Outcome, Provision, ProvisionError, Stage},
};
use provreq_workload::{PodSet, Workload, lint};
use serde_json::{Value, json};

use super::{book, fail, mark_at, named, objects, restore};
use crate::support::{Cluster, PATIENCE};

on_both!(
    fake = fake_with_workloads;
    each_part_waits_for_those_before_it_and_is_attached_to_its_own,
    a_part_that_has_failed_for_good_ends_the_whole,
    a_provision_with_a_parts_name_leaves_the_part_alone,
);

const MINUTE: Duration = Duration::from_mins(1);

/// A template with these of `gpus`, `tolerates` and `key=value` selectors.
fn pods(words: &str) -> PodTemplateSpec {
    let mut pod = json!({ "containers": [{ "name": "c", "image": "i" }] });
    for word in words.split_whitespace() {
        match word.split_once('=') {
            Some((key, value)) => pod["nodeSelector"][key] = json!(value),
            None if word == "gpus" => {
                pod["containers"][0]["resources"] = json!({ "limits": { "nvidia.com/gpu": "8" } })
            }
            None => pod["tolerations"] = json!([{ "key": "dedicated", "operator": "Exists" }]),
        }
    }
    serde_json::from_value(json!({ "spec": pod })).unwrap()
}

fn both(cluster: &Cluster, launcher: &str, workers: &str) -> Provision {
    let provision = cluster.clients.provision(&cluster.namespace, "train");
    provision
        .pod_set("launcher", 1, pods(launcher))
        .pod_set("workers", 2, pods(workers))
}

async fn requests(cluster: &Cluster) -> Vec<ProvisioningRequest> {
    cluster
        .requests()
        .list(&Default::default())
        .await
        .unwrap()
        .items
}

#[tokio::test(start_paused = true)]
async fn sets_share_a_request_where_one_group_serves_them_and_lint_agrees() {
    for (class, launcher, workers, counts, needs_two_groups) in [
        (ATOMIC, "pool=a", "pool=a", json!([[1, 2]]), false),
        (ATOMIC, "pool=a", "pool=a gpus", json!([[1, 2]]), false),
        (ATOMIC, "", "pool=a", json!([[1, 2]]), false),
        (ATOMIC, "pool=a", "pool=b", json!([[1], [2]]), true),
        (ATOMIC, "role=a", "pool=b", json!([[1], [2]]), true),
        (ATOMIC, "", "tolerates", json!([[1, 2]]), false),
        (ATOMIC, "", "tolerates pool=b", json!([[1], [2]]), true),
        (
            ATOMIC,
            "pool=a gpus",
            "pool=b gpus",
            json!([[1], [2]]),
            true,
        ),
        (ATOMIC, "pool=a", "pool=b gpus", json!([[2]]), true),
        (ATOMIC, "", "tolerates gpus", json!([[2]]), true),
        // Admission may add the toleration.
        (ATOMIC, "", "gpus", json!([[2]]), false),
        (
            ATOMIC,
            "topology.kubernetes.io/zone=a",
            "topology.kubernetes.io/zone=a gpus",
            json!([[2]]),
            false,
        ),
        (
            CHECK_CAPACITY,
            "pool=a",
            "pool=b gpus",
            json!([[1, 2]]),
            false,
        ),
    ] {
        let cluster = Cluster::fake();
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
        let capacity = both(&cluster, launcher, workers)
            .class(class)
            .wait(MINUTE)
            .await
            .unwrap();
        let counts_of = |request: &ProvisioningRequest| {
            request.spec.pod_sets.iter().map(|set| set.count).collect()
        };
        assert_eq!(
            json!(capacity.requests().map(counts_of).collect::<Vec<Vec<_>>>()),
            counts,
            "{launcher}, {workers}"
        );

        let config = ProvisioningRequestConfig::builder("c")
            .provisioning_class(class)
            .build();
        let workload = Workload::new("ml", "w")
            .pod_set(PodSet::new("a", 1, pods(launcher)))
            .pod_set(PodSet::new("b", 2, pods(workers)));
        let plan = provreq_workload::plan(&config, &workload, "", 1)
            .unwrap()
            .unwrap();
        let as_one: Vec<Value> = plan
            .templates()
            .map(|template| json!(template))
            .chain([json!(plan.request)])
            .collect();
        let warns = lint::objects(&as_one)
            .iter()
            .flatten()
            .any(|warning| warning.code == lint::Code::SeveralNodeGroups);
        assert_eq!(warns, needs_two_groups, "{launcher}, {workers}");
    }
}

async fn each_part_waits_for_those_before_it_and_is_attached_to_its_own(cluster: Cluster) {
    let provision = both(&cluster, "pool=a", "pool=b").class(GKE);
    let mut names = Vec::new();
    for count in [1, 2] {
        let status = provision.advance().await.unwrap();
        assert!(matches!(status.stage, Stage::Waiting));
        assert_eq!(requests(&cluster).await.len(), count);
        let name = status.current.unwrap().request;
        let report = |live: &mut ProvisioningRequest| {
            live.status
                .get_or_insert_default()
                .provisioning_class_details = Some([("Of".into(), name.clone())].into());
        };
        cluster
            .requests()
            .modify_status(&name, report)
            .await
            .unwrap();
        book(&cluster, &name).await;
        names.push(name);
    }
    let capacity = provision.wait(PATIENCE).await.unwrap();
    assert!(
        capacity
            .details()
            .map(|(_, details)| &details["Of"])
            .eq(&names)
    );
    for (set, name) in ["launcher", "workers"].into_iter().zip(&names) {
        let mut template = pods("");
        capacity.attach(set, &mut template).unwrap();
        assert_eq!(annotations::request(&template), Some(&**name));
    }
    capacity.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_part_that_has_failed_for_good_ends_the_whole(cluster: Cluster) {
    let provision = both(&cluster, "pool=a", "pool=b");
    provision.advance().await.unwrap();
    book(&cluster, "train-1").await;
    let second = provision.advance().await.unwrap().current.unwrap().request;
    fail(&cluster, &second).await;
    assert!(matches!(
        provision.advance().await.unwrap().stage,
        Stage::GaveUp(Outcome::Failed(_))
    ));
}

async fn a_provision_with_a_parts_name_leaves_the_part_alone(cluster: Cluster) {
    restore(&cluster, "format-3/one-part-booked").await;
    let before = objects(&cluster).await;
    let namesake = named(&cluster, "train-launcher");
    assert!(matches!(
        namesake.wait(PATIENCE).await,
        Err(ProvisionError::Occupied { .. })
    ));
    namesake.release().await.unwrap();
    // Nor does one of the same name without the owner.
    named(&cluster, "train").release().await.unwrap();
    assert_eq!(objects(&cluster).await, before);
}

#[tokio::test(start_paused = true)]
async fn todays_parts_have_no_name_that_a_provision_would() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    both(&cluster, "pool=a", "pool=b")
        .wait(MINUTE)
        .await
        .unwrap();
    named(&cluster, "train-workers").wait(MINUTE).await.unwrap();
    assert_eq!(requests(&cluster).await.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_launcher_without_room_does_not_move_the_workers_on() {
    let cluster = Cluster::fake();
    let on = |gpu| {
        Alternative::new(gpu)
            .node_selector("gpu", gpu)
            .only_for("workers")
            .patience(MINUTE)
    };
    let provision = both(&cluster, "pool=a", "pool=b")
        .alternative(on("h100"))
        .alternative(on("a100"));
    let mut alternatives = Vec::new();
    let autoscaler = async {
        loop {
            for request in requests(&cluster).await {
                if request.name_any() == "train-1" && request.conditions().is_empty() {
                    alternatives.push(request.annotations()["provreq/place"].contains("h100"));
                    mark_at(
                        &cluster,
                        "train-1",
                        conditions::PROVISIONED,
                        "CapacityIsFound",
                        fake::now().0,
                    )
                    .await;
                }
            }
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
    };
    tokio::select! {
        result = provision.wait(25 * MINUTE) => assert!(matches!(result, Err(ProvisionError::TimedOut { .. }))),
        _ = autoscaler => {}
    }
    // Each booking runs out after ten minutes, and is asked for again on the nodes that were bought.
    assert_eq!(alternatives, [true; 3]);
    assert_eq!(objects(&cluster).await, [""; 0]);
}
