//! What makes a provision fail before any node is bought.

use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::Patch};
use provreq_api::kueue::QUEUE_LABEL;
use provreq_client::{
    fake::FakeCluster,
    provision::{Provision, ProvisionError},
};
use provreq_examples::sample;
use serde_json::{Value, json};

use super::{
    admission::{with_quota, with_quota_spec},
    objects,
};
use crate::support::{Cluster, PATIENCE, case_objects, eventually, shared};

fn train(cluster: &Cluster) -> Provision {
    cluster.clients.provision(&cluster.namespace, "train")
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_pod_that_pod_security_refuses_buys_nothing_even_if_it_needs_no_booking() {
    let cluster = shared().cluster().await;
    let enforce =
        json!({ "metadata": { "labels": { "pod-security.kubernetes.io/enforce": "baseline" } } });
    let namespaces = cluster.clients.connection().cluster_scoped::<Namespace>();
    namespaces
        .patch(
            &cluster.namespace,
            &Default::default(),
            &Patch::Merge(enforce),
        )
        .await
        .unwrap();
    let launcher =
        json!({ "spec": { "hostNetwork": true, "containers": [{ "name": "c", "image": "i" }] } });
    let workers = train(&cluster).pod_set("workers", 2, sample::pod_template());
    let both = workers
        .clone()
        .pod_set("launcher", 1, serde_json::from_value(launcher).unwrap());

    eventually("the label is enforced", async || {
        both.submit().await.is_err() || both.release().await.is_err()
    })
    .await;
    let error = both.wait(PATIENCE).await.unwrap_err();
    assert!(
        matches!(error, ProvisionError::DryRunFailed { .. }),
        "{error}"
    );
    assert!(error.to_string().contains("PodSecurity"), "{error}");
    assert_eq!(objects(&cluster).await, [""; 0]);
    workers.submit().await.unwrap();
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_quota_has_to_hold_all_pods() {
    for (limit, fits) in [
        ("pods", 3),
        ("requests.nvidia.com/gpu", 3),
        ("limits.memory", 1),
        ("cpu", 6),
    ] {
        let hard = if limit == "limits.memory" { "3Gi" } else { "3" };
        let cluster = with_quota(json!({ limit: hard })).await;

        let resources = json!({ "requests": { "cpu": "500m", "memory": "1Mi" }, "limits": { "memory": "2Gi", sample::GPU: "1" } });
        let template = json!({ "spec": { "containers": [{ "name": "c", "image": "i", "resources": resources }] } });
        let pods = |count| {
            train(&cluster).pod_set(
                "main",
                count,
                serde_json::from_value(template.clone()).unwrap(),
            )
        };
        let error = pods(fits + 1).submit().await.unwrap_err();
        assert!(
            matches!(&error, ProvisionError::OverQuota { resource, .. } if resource == limit),
            "{error}"
        );
        assert_eq!(objects(&cluster).await, [""; 0]);
        pods(fits).submit().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_quota_with_scopes_counts_the_pods_that_the_server_would() {
    let by_class = |operator, values| {
        let term = json!({ "scopeName": "PriorityClass", "operator": operator, "values": values });
        json!({ "scopeSelector": { "matchExpressions": [term] } })
    };
    let mut answers = Vec::new();
    for mut spec in [
        json!({ "scopes": ["Terminating"] }),
        json!({ "scopes": ["NotTerminating"] }),
        json!({ "scopes": ["BestEffort"] }),
        json!({ "scopes": ["NotBestEffort"] }),
        by_class("In", json!(["system-node-critical"])),
        by_class("In", json!(["low"])),
        by_class("NotIn", json!(["low"])),
        by_class("Exists", json!([])),
        by_class("DoesNotExist", json!([])),
    ] {
        spec["hard"] = json!({ "pods": "1" });
        let cluster = with_quota_spec(spec.clone()).await;
        let container =
            json!({ "name": "c", "image": "i", "resources": { "requests": { "cpu": "1" } } });
        let mut pod = json!({ "spec": { "priorityClassName": "system-node-critical", "containers": [container] } });
        let provision =
            train(&cluster).pod_set("main", 2, serde_json::from_value(pod.clone()).unwrap());
        let is_over_quota = matches!(
            provision.submit().await,
            Err(ProvisionError::OverQuota { .. })
        );

        pod["metadata"] = json!({ "generateName": "p-" });
        let pod = serde_json::from_value(pod).unwrap();
        cluster
            .pods()
            .create(&Default::default(), &pod)
            .await
            .unwrap();
        let second = cluster.pods().create(&Default::default(), &pod).await;
        assert_eq!(is_over_quota, second.is_err(), "{spec}");
        answers.push(is_over_quota);
    }
    assert!(answers.contains(&true) && answers.contains(&false));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_workload_that_the_server_refuses_buys_nothing() {
    let cluster = shared().cluster().await;
    let mut job = cluster.manifest();
    job.spec.as_mut().unwrap().backoff_limit = Some(-1);
    let error = train(&cluster)
        .workload(&job)
        .start(PATIENCE)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("backoffLimit"), "{error}");
    assert_eq!(objects(&cluster).await, [""; 0]);
}

#[tokio::test]
async fn what_kueue_manages_is_refused() {
    let fake = FakeCluster::new();
    fake.add_crd(&<LocalQueue as kube::CustomResourceExt>::crd())
        .unwrap();
    let cluster = Cluster::new(fake.client(), "ml");
    let queue_of = async |provision: Provision| match provision.start(PATIENCE).await {
        Err(ProvisionError::Queued { queue, .. }) => queue,
        other => panic!("{other:?}"),
    };

    let mut job_set: Value = case_objects("forecast/jobset-anti-affinity.yaml").remove(0);
    job_set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["metadata"]["labels"]
        [QUEUE_LABEL] = json!("main");
    assert_eq!(queue_of(train(&cluster).workload(&job_set)).await, "main");

    // Kueue comes while the Job waits.
    let mut job = cluster.add_suspended_job().await;
    train(&cluster).workload(&job).advance().await.unwrap();
    job.labels_mut().insert(QUEUE_LABEL.into(), "late".into());
    assert!(train(&cluster).workload(&job).advance().await.is_err());
    assert_eq!(objects(&cluster).await, [""; 0]);

    cluster
        .create_any(&json!(LocalQueue::new("default", LocalQueueSpec {})))
        .await;
    let provision = train(&cluster).workload(&cluster.manifest());
    assert_eq!(queue_of(provision.clone()).await, "default");
    assert!(matches!(
        provision.submit().await,
        Err(ProvisionError::Queued { .. })
    ));

    let mut owner = Workload::new("w", WorkloadSpec {});
    owner.metadata.uid = Some("uid".into());
    let error = super::provision(&cluster)
        .owner(&owner)
        .submit()
        .await
        .unwrap_err();
    assert!(error.to_string().contains("Kueue Workload"), "{error}");
    assert_eq!(objects(&cluster).await, [""; 0]);
}

#[derive(
    Clone, Debug, kube::CustomResource, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "LocalQueue",
    namespaced
)]
struct LocalQueueSpec {}

#[derive(
    Clone, Debug, kube::CustomResource, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "Workload",
    namespaced
)]
struct WorkloadSpec {}
