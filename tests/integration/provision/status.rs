//! What a reconciler is told for its status.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::ResourceExt;
use provreq_api::{
    RequestBuilder, classes,
    conditions::{self, Phase},
    kueue::v1beta2::ProvisioningRequestConfig,
    validation::Validate,
};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Coverage, Provision, Status, Step, WorkloadState},
};
use provreq_examples::sample;
use serde_json::json;
use tokio::time::sleep;

use super::{cost::calls, failing, provision, retries};
use crate::support::{Cluster, PATIENCE, request};

on_both!(a_started_workload_is_told_when_it_has_outgrown_its_request);

const MINUTE: Duration = Duration::from_mins(1);

fn minutes(status: &Status) -> Option<u64> {
    status.look_again.map(|after| (after.as_secs() + 30) / 60)
}

#[tokio::test(start_paused = true)]
async fn the_status_follows_the_attempts_and_says_when_to_look_again() {
    use WorkloadState::{Started, Waiting};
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

    let nothing = provision.reconcile(Started).await.unwrap();
    assert_eq!(
        (nothing.current, nothing.look_again, nothing.coverage),
        (None, None, Coverage::NoRequest)
    );
    for (wait, workload, expected) in [
        (0, Waiting, ("train-1", 1, Phase::Pending, "", Some(1))),
        (
            1,
            Waiting,
            ("train-1", 1, Phase::Failed, "Expired", Some(4)),
        ),
        (5, Waiting, ("train-2", 2, Phase::Pending, "", Some(1))),
        (
            1,
            Waiting,
            ("train-2", 2, Phase::Accepted, "NotProvisioned", Some(1)),
        ),
        (
            4,
            Waiting,
            ("train-2", 2, Phase::Provisioned, "Provisioned", Some(7)),
        ),
        (
            0,
            Started,
            ("train-2", 2, Phase::Provisioned, "Provisioned", Some(57)),
        ),
        (
            60,
            Started,
            (
                "train-2",
                2,
                Phase::CapacityRevoked,
                "CapacityRevoked",
                None,
            ),
        ),
    ] {
        sleep(MINUTE * wait).await;
        let status = provision.reconcile(workload).await.unwrap();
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
        assert_eq!(status.coverage, Coverage::Covered);
    }
}

async fn a_started_workload_is_told_when_it_has_outgrown_its_request(cluster: Cluster) {
    let config = ProvisioningRequestConfig::builder("c")
        .provisioning_class(classes::CHECK_CAPACITY)
        .node_selector_from_detail("pool", "Pool")
        .build();
    let describe = |it: &Cluster, count, template: PodTemplateSpec| -> Provision {
        it.clients
            .provision(&it.namespace, "p")
            .config(&config)
            .pod_set("workers", count, template)
    };
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(
        Script::new().detail("Pool", "gpus").provision(),
    ));
    let capacity = describe(&cluster, 8, sample::pod_template())
        .wait(PATIENCE)
        .await
        .unwrap();
    let mut attached = sample::pod_template();
    capacity.attach("workers", &mut attached).unwrap();
    let changed = |pointer: &str, value| {
        let mut template = json!(attached);
        *template.pointer_mut(pointer).unwrap() = value;
        serde_json::from_value::<PodTemplateSpec>(template).unwrap()
    };
    let gpus = "/spec/containers/0/resources/limits/nvidia.com~1gpu";

    let covered = "the request covers the pod sets";
    let other_pods = r#"pod set "workers" now needs other nodes than the request is for"#;
    let grown = r#"pod set "workers" has grown to 64, and the request is for 8"#;
    for (count, template, expected) in [
        (8, attached.clone(), covered),
        (4, attached.clone(), covered),
        (
            8,
            changed("/spec/containers/0/image", json!("example.com/trainer:2")),
            covered,
        ),
        (8, changed(gpus, json!("1000m")), covered),
        (64, attached.clone(), grown),
        (8, changed(gpus, json!("2")), other_pods),
        (
            8,
            changed("/spec/nodeSelector", json!({ "zone": "b" })),
            other_pods,
        ),
    ] {
        let check = async |it: &Cluster| {
            let status = describe(it, count, template)
                .reconcile(WorkloadState::Started)
                .await
                .unwrap();
            assert_eq!(status.coverage.to_string(), expected);
            assert!(matches!(status.step, Step::Ready(_)));
        };
        assert!(calls(&cluster, check).await.len() <= 2);
    }
    let coverage = async |provision: Provision| {
        provision
            .reconcile(WorkloadState::Started)
            .await
            .unwrap()
            .coverage
    };
    let with_another_set =
        describe(&cluster, 8, attached.clone()).pod_set("new", 1, attached.clone());
    assert!(matches!(
        coverage(with_another_set).await,
        Coverage::MorePods {
            wanted: 1,
            booked: 0,
            ..
        }
    ));

    // The first release wrote no digest of the needs, so its requests show only the counts.
    let forget = |live: &mut provreq_api::v1::ProvisioningRequest| {
        live.annotations_mut()
            .remove("provreq/needs-digests")
            .unwrap();
    };
    cluster.requests().modify("p-1", forget).await.unwrap();
    assert_eq!(
        coverage(describe(&cluster, 8, changed(gpus, json!("2")))).await,
        Coverage::Covered
    );
    assert_eq!(
        coverage(describe(&cluster, 64, attached.clone()))
            .await
            .to_string(),
        grown
    );
}

#[tokio::test(start_paused = true)]
async fn the_conditions_change_only_when_the_state_does() {
    let cluster = Cluster::fake();
    let script = Script::new().no_capacity().wait(MINUTE * 3).provision();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
    provision(&cluster).submit().await.unwrap();
    let mut stored = Vec::new();
    let mut changes = Vec::new();
    for _ in 0..16 {
        sleep(MINUTE).await;
        for condition in provision(&cluster)
            .reconcile(WorkloadState::Waiting)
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
            "CapacityCoversPods=True Covered",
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

#[tokio::test]
async fn the_conditions_fit_the_standard_schema_whatever_the_autoscaler_wrote() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(
        Script::new().fail("Why", &"é".repeat(32_768)),
    ));
    provision(&cluster).wait(PATIENCE).await.unwrap_err();
    let conditions = provision(&cluster)
        .reconcile(WorkloadState::Waiting)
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
