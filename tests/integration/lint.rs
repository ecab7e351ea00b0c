//! Warnings that the recorded manifests do not reach.

use provreq_api::{
    annotations::{CLASS_NAME, CONSUME_REQUEST},
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING},
    kueue::{v1beta1, v1beta2::ProvisioningRequestConfig},
    manifest,
};
use provreq_workload::lint::{self, review};
use serde_json::{Value, json};

use crate::support::{request, shared};

fn codes(objects: &[Value]) -> String {
    lint::objects(objects)
        .iter()
        .flatten()
        .map(|warning| warning.code.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn parameters_are_judged_by_class_in_requests_and_configs() {
    for (class, key, value, expected) in [
        (CHECK_CAPACITY, "noRetry", "true", ""),
        (CHECK_CAPACITY, "noRetry", "True", "bad-parameter"),
        (CHECK_CAPACITY, "noretry", "true", "bad-parameter"),
        (CHECK_CAPACITY, "somethingNew", "1", ""),
        (
            BEST_EFFORT_ATOMIC_SCALE_UP,
            "noRetry",
            "true",
            "bad-parameter",
        ),
        (
            GKE_QUEUED_PROVISIONING,
            "ValidUntilSeconds",
            "0",
            "bad-parameter",
        ),
        (
            GKE_QUEUED_PROVISIONING,
            "validUntilSeconds",
            "9",
            "bad-parameter",
        ),
        (
            GKE_QUEUED_PROVISIONING,
            "capacitySearchStrategy",
            "obtainability",
            "bad-parameter",
        ),
        ("reserved.example.com", "noretry", "maybe", ""),
    ] {
        let request = request("r")
            .provisioning_class(class)
            .parameter(key, value)
            .build();
        let config = ProvisioningRequestConfig::builder("c")
            .provisioning_class(class)
            .parameter(key, value)
            .build();
        assert_eq!(
            [codes(&[json!(request)]), codes(&[json!(config)])],
            [expected; 2],
            "{class} {key}"
        );
        assert_eq!(
            [lint::request(&request), lint::config(&config)].to_vec(),
            lint::objects(&[json!(request), json!(config)])
        );
    }
    let older = v1beta1::ProvisioningRequestConfig::from(
        ProvisioningRequestConfig::builder("c")
            .provisioning_class("check-capacity")
            .build(),
    );
    assert_eq!(codes(&[json!(older)]), "deprecated-version misspelt-class");
}

#[test]
fn templates_are_matched_by_namespace_and_name() {
    let template = |namespace: Option<&str>| {
        let spec = json!({ "nodeSelector": { "topology.kubernetes.io/zone": "a" } });
        json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "workers", "namespace": namespace }, "template": { "spec": spec } })
    };
    let queued = request("r")
        .namespace("ml")
        .provisioning_class(GKE_QUEUED_PROVISIONING);
    let anywhere = json!(
        queued
            .clone()
            .parameter("capacitySearchStrategy", "OBTAINABILITY")
            .build()
    );
    assert_eq!(
        codes(&[template(Some("ml")), json!(queued.clone().build())]),
        ""
    );
    assert_eq!(
        codes(&[template(Some("other")), anywhere.clone()]),
        "missing-template"
    );
    assert_eq!(codes(&[template(None), anywhere]), "unsupported-on-gke");
    assert_eq!(
        codes(&[json!(queued.pod_set("more", 1).build())]),
        "unsupported-on-gke"
    );
}

#[test]
fn annotations_are_found_at_any_depth() {
    let old = "cluster-autoscaler.kubernetes.io/consume-provisioning-request";
    let holder = |keys: &[&str], spec: Value| json!({ "metadata": { "annotations": keys.iter().map(|key| (*key, "x")).collect::<Value>() }, "spec": spec });
    let pod = |keys: &[&str]| holder(keys, json!({ "containers": [] }));
    let job = |own: &[&str], pods: &[&str]| holder(own, json!({ "template": pod(pods) }));
    assert_eq!(
        codes(&[
            pod(&[CONSUME_REQUEST]),
            job(&[CONSUME_REQUEST], &[CONSUME_REQUEST]),
            holder(&[CONSUME_REQUEST], json!({}))
        ]),
        ""
    );
    assert_eq!(
        codes(&[pod(&[old]), job(&[], &[old])]),
        "deprecated-annotation deprecated-annotation"
    );
    assert_eq!(codes(&[job(&[CLASS_NAME], &[])]), "misplaced-annotation");
    let cron_job = holder(&[], json!({ "jobTemplate": job(&[CONSUME_REQUEST], &[]) }));
    assert_eq!(
        lint::objects([&cron_job])[0][0].path,
        format!("spec.jobTemplate.metadata.annotations.{CONSUME_REQUEST}")
    );
}

fn pod_needing(requests: Value) -> Value {
    json!({ "spec": { "containers": [{ "name": "c", "resources": { "requests": requests } }] } })
}

fn template_of(name: &str, pod: Value) -> Value {
    json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": name }, "template": pod })
}

fn job_of(pods: i32, mut pod: Value, annotations: Value) -> Value {
    pod["metadata"]["annotations"] = annotations;
    json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "j" }, "spec": { "parallelism": pods, "template": pod } })
}

#[test]
fn pods_are_held_to_the_request_that_they_name() {
    let gpus = |count| pod_needing(json!({ "nvidia.com/gpu": count }));
    let tied = json!({ CONSUME_REQUEST: "r" });
    let mut elsewhere = job_of(2, gpus(4), tied.clone());
    elsewhere["metadata"]["namespace"] = "other".into();
    for (job, expected) in [
        (job_of(2, gpus(4), tied.clone()), ""),
        (job_of(8, gpus(1), tied.clone()), ""),
        (
            job_of(
                2,
                pod_needing(json!({ "nvidia.com/gpu": 4, "cpu": 1 })),
                tied.clone(),
            ),
            "",
        ),
        (job_of(3, gpus(4), tied.clone()), "workload-mismatch"),
        (job_of(1, gpus(5), tied.clone()), "workload-mismatch"),
        (
            job_of(1, pod_needing(json!({ "amd.com/gpu": 1 })), tied.clone()),
            "workload-mismatch",
        ),
        (
            job_of(3, pod_needing(json!({})), tied.clone()),
            "workload-mismatch",
        ),
        (
            job_of(
                2,
                gpus(4),
                json!({ CONSUME_REQUEST: "r", CLASS_NAME: GKE_QUEUED_PROVISIONING }),
            ),
            "workload-mismatch",
        ),
        (
            job_of(2, gpus(4), json!({ CLASS_NAME: CHECK_CAPACITY })),
            "workload-mismatch workload-mismatch",
        ),
        (elsewhere, "unknown-request"),
    ] {
        let objects = [
            template_of("workers", gpus(4)),
            json!(request("r").namespace("ml").build()),
            job,
        ];
        assert_eq!(codes(&objects), expected, "{}", objects[2]);
    }
    assert_eq!(codes(&[job_of(2, gpus(4), tied)]), "");
}

#[test]
fn parameter_annotations_are_judged_with_the_config_if_there_is_one() {
    const DURATION: &str = "provreq.kueue.x-k8s.io/maxRunDurationSeconds";
    let config = |class| {
        json!(
            ProvisioningRequestConfig::builder("c")
                .provisioning_class(class)
                .build()
        )
    };
    let job = |own: Value, on_pods: Value, deadline: Option<i32>| {
        let mut job = job_of(1, pod_needing(json!({})), on_pods.clone());
        if on_pods[CONSUME_REQUEST].is_null() {
            job["metadata"]["labels"] = json!({ "kueue.x-k8s.io/queue-name": "q" });
        }
        job["metadata"]["annotations"] = own;
        job["spec"]["activeDeadlineSeconds"] = deadline.into();
        job
    };
    let hour = json!({ DURATION: "3600" });
    let none = Value::Null;
    for (objects, expected) in [
        (vec![job(hour.clone(), hour.clone(), Some(3600))], ""),
        (
            vec![job(hour.clone(), none.clone(), Some(3601))],
            "short-run-duration",
        ),
        (
            vec![job(none.clone(), json!({ DURATION: "599" }), None)],
            "misplaced-annotation bad-parameter",
        ),
        (
            vec![job(json!({ DURATION: 3600 }), none.clone(), None)],
            "bad-parameter",
        ),
        (
            vec![job(
                json!({ DURATION.to_lowercase(): "3600" }),
                none.clone(),
                None,
            )],
            "bad-parameter",
        ),
        (
            vec![
                config(CHECK_CAPACITY),
                job(hour.clone(), none.clone(), Some(9000)),
            ],
            "bad-parameter",
        ),
        (
            vec![
                config("reserved.example.com"),
                job(json!({ DURATION: "1h" }), none.clone(), None),
            ],
            "",
        ),
    ] {
        assert_eq!(codes(&objects), expected, "{objects:?}");
    }
    let queued = request("r")
        .provisioning_class(GKE_QUEUED_PROVISIONING)
        .parameter("maxRunDurationSeconds", "600");
    let tied = json!({ CONSUME_REQUEST: "r", CLASS_NAME: GKE_QUEUED_PROVISIONING });
    assert_eq!(
        codes(&[json!(queued.build()), job(none, tied, Some(601))]),
        "short-run-duration"
    );
}

#[test]
fn templates_that_never_get_room_are_found() {
    let with = |field: &str, value: Value| {
        let mut pod = pod_needing(json!({}));
        pod["metadata"] = json!({ "labels": { "app": "train" } });
        pod["spec"][field] = value;
        pod
    };
    let near = |term: Value| {
        with(
            "affinity",
            json!({ "podAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term] } }),
        )
    };
    for (pod, expected) in [
        (
            with("resourceClaims", json!([{ "resourceClaimName": "c" }])),
            "",
        ),
        (
            with(
                "resourceClaims",
                json!([{ "resourceClaimTemplateName": "c" }]),
            ),
            "unschedulable-template",
        ),
        (
            near(json!({ "labelSelector": { "matchLabels": { "app": "train" } } })),
            "",
        ),
        (
            near(json!({ "labelSelector": { "matchLabels": { "job-name": "train" } } })),
            "unschedulable-template",
        ),
        (
            near(
                json!({ "labelSelector": { "matchExpressions": [{ "key": "x", "operator": "Exists" }] } }),
            ),
            "unschedulable-template",
        ),
        (
            near(
                json!({ "labelSelector": { "matchLabels": { "app": "cache" } }, "namespaces": ["infra"] }),
            ),
            "",
        ),
    ] {
        assert_eq!(
            codes(&[
                template_of("workers", pod.clone()),
                json!(request("r").build())
            ]),
            expected,
            "{pod}"
        );
    }

    let in_pool = |name, pool| template_of(name, with("nodeSelector", json!({ "pool": pool })));
    for (class, pool, expected) in [
        (BEST_EFFORT_ATOMIC_SCALE_UP, "b", "several-node-groups"),
        (BEST_EFFORT_ATOMIC_SCALE_UP, "a", ""),
        (CHECK_CAPACITY, "b", ""),
    ] {
        let request = json!(
            request("r")
                .provisioning_class(class)
                .pod_set("leader", 1)
                .build()
        );
        assert_eq!(
            codes(&[in_pool("workers", "a"), in_pool("leader", pool), request]),
            expected
        );
    }
}

#[test]
fn our_kinds_are_refused_in_a_near_group_and_pass_in_an_unrelated_one() {
    for (api_version, is_refused) in [
        ("autoscaling.k8s.io/v1", true),
        ("autoscaling/v1", true),
        ("v1", true),
        ("kueue.x-k8s.io/v1beta2", true),
        ("autoscaling.kubernetes.io/v1", true),
        ("clcm.openshift.io/v1alpha1", false),
        ("autoscaling.example.com/v1", false),
    ] {
        let text = json!({ "apiVersion": api_version, "kind": "ProvisioningRequest" }).to_string();
        assert_eq!(
            manifest::read("f", text.as_bytes()).is_err(),
            is_refused,
            "{api_version}"
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_template_is_malformed_when_kubectl_refuses_it() {
    let with = |field: &str, value: Value| json!({ "spec": { "containers": [{ "name": "c", "image": "i", field: value }] } });
    for pod in [
        with(
            "resources",
            json!({ "limits": { "cpu": 0.5, "nvidia.com/gpu": 1 } }),
        ),
        with("resources", json!({ "limit": { "cpu": 1 } })),
        with("resources", json!({ "limits": { "cpu": "two" } })),
        with("args", json!([1])),
        with("args", json!([])),
        with("env", Value::Null),
        with("ports", json!([{ "containerPort": "80" }])),
        with("readinessProbe", json!({ "httpGet": { "port": 80 } })),
        json!({ "containers": [] }),
        json!({}),
    ] {
        let text = template_of("t", pod).to_string();
        let review = review::validate(manifest::read_each("f", text.as_bytes()), None);
        let verdict = shared().kubectl(&["create", "--dry-run=server", "-f", "-"], &text);
        assert_eq!(
            review.findings.is_empty(),
            verdict.is_ok(),
            "{text}: {review:?} {verdict:?}"
        );
    }
}

#[test]
fn dumps_and_unknown_consumers_raise_no_false_alarm() {
    let live = |mut object: Value| {
        object["metadata"]["uid"] = "1".into();
        object
    };
    let template = template_of("workers", pod_needing(json!({})));
    let finished = job_of(
        1,
        pod_needing(json!({})),
        json!({ CONSUME_REQUEST: "gone" }),
    );
    assert_eq!(
        codes(&[json!(request("r").build()), template, finished].map(live)),
        ""
    );

    let workflow = json!({ "kind": "Workflow", "spec": { "podMetadata": { "annotations": { CONSUME_REQUEST: "r" } } } });
    assert_eq!(
        codes(&[
            json!(request("r").build()),
            workflow,
            job_of(1, pod_needing(json!({})), Value::Null)
        ]),
        ""
    );
}
