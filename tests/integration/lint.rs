//! Warnings that the recorded manifests do not reach.

use provreq_api::{
    annotations::{CLASS_NAME, CONSUME_REQUEST},
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING},
    kueue::{v1beta1, v1beta2::ProvisioningRequestConfig},
    lint,
};
use serde_json::{Value, json};

use crate::support::request;

fn codes(objects: &[Value]) -> String {
    lint::objects(objects).iter().flatten().map(|warning| warning.code.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn parameters_are_judged_by_class_in_requests_and_configs() {
    for (class, key, value, expected) in [
        (CHECK_CAPACITY, "noRetry", "true", ""),
        (CHECK_CAPACITY, "noRetry", "True", "bad-parameter"),
        (CHECK_CAPACITY, "noretry", "true", "ignored-parameter"),
        (CHECK_CAPACITY, "somethingNew", "1", ""),
        (BEST_EFFORT_ATOMIC_SCALE_UP, "noRetry", "true", "ignored-parameter"),
        (GKE_QUEUED_PROVISIONING, "ValidUntilSeconds", "0", "bad-parameter"),
        (GKE_QUEUED_PROVISIONING, "validUntilSeconds", "9", "ignored-parameter"),
        (GKE_QUEUED_PROVISIONING, "capacitySearchStrategy", "obtainability", "bad-parameter"),
        ("reserved.example.com", "noretry", "maybe", ""),
    ] {
        let request = request("r").provisioning_class(class).parameter(key, value).build();
        let config =
            ProvisioningRequestConfig::builder("c").provisioning_class(class).parameter(key, value).build();
        assert_eq!([codes(&[json!(request)]), codes(&[json!(config)])], [expected; 2], "{class} {key}");
        assert_eq!(
            [lint::request(&request), lint::config(&config)].to_vec(),
            lint::objects(&[json!(request), json!(config)])
        );
    }
    let older = v1beta1::ProvisioningRequestConfig::from(
        ProvisioningRequestConfig::builder("c").provisioning_class("check-capacity").build(),
    );
    assert_eq!(codes(&[json!(older)]), "deprecated-version misspelt-class");
}

#[test]
fn templates_are_matched_by_namespace_and_name() {
    let template = |namespace: Option<&str>| {
        let spec = json!({ "nodeSelector": { "topology.kubernetes.io/zone": "a" } });
        json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "workers", "namespace": namespace }, "template": { "spec": spec } })
    };
    let queued = request("r").namespace("ml").provisioning_class(GKE_QUEUED_PROVISIONING);
    let anywhere = json!(queued.clone().parameter("capacitySearchStrategy", "OBTAINABILITY").build());
    assert_eq!(codes(&[template(Some("ml")), json!(queued.clone().build())]), "");
    assert_eq!(codes(&[template(Some("other")), anywhere.clone()]), "missing-template");
    assert_eq!(codes(&[template(None), anywhere]), "zone-with-obtainability");
    assert_eq!(codes(&[json!(queued.pod_set("more", 1).build())]), "multiple-pod-sets");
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
    assert_eq!(codes(&[pod(&[old]), job(&[], &[old])]), "deprecated-annotation deprecated-annotation");
    assert_eq!(codes(&[job(&[CLASS_NAME], &[])]), "misplaced-annotation");
    let cron_job = holder(&[], json!({ "jobTemplate": job(&[CONSUME_REQUEST], &[]) }));
    assert_eq!(
        lint::objects([&cron_job])[0][0].path,
        format!("spec.jobTemplate.metadata.annotations.{CONSUME_REQUEST}")
    );
}
