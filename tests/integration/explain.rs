//! Explaining a request.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use provreq_api::{
    annotations,
    buffer::{self, v1beta1::CapacityBuffer},
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, GKE_QUEUED_PROVISIONING},
    conditions::{self, ACCEPTED, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED},
    quota,
    validation::Validate,
};
use provreq_client::provision::{ATTEMPT_ANNOTATION, PROVISION_LABEL};
use provreq_workload::explain::{
    Code::{self, *},
    Report, explain,
    inspect::Dump,
};
use serde_json::{Value, json};

use crate::support::{Cluster, request};

#[test]
fn each_state_has_its_cause_and_next_step() {
    let with = |type_, status, reason| {
        request("r").condition(conditions::new(type_, status, reason, "why"))
    };
    let class = |class| request("r").provisioning_class(class);
    for (request, causes, words) in [
        (
            request("r"),
            &[AutoscalerNotEnabled][..],
            "--enable-provisioning-requests",
        ),
        (
            class("check-capacity.kubernetes.io"),
            &[RetiredClass],
            "use \"check-capacity.autoscaling.x-k8s.io\"",
        ),
        (
            class("queued-provisoning.gke.io"),
            &[MisspeltClass],
            GKE_QUEUED_PROVISIONING,
        ),
        (
            class("reserved.example.com"),
            &[AutoscalerNotEnabled],
            "vendor",
        ),
        (
            request("r").parameter("processorInstance", "blue"),
            &[AutoscalerNotEnabled],
            "\"blue\"",
        ),
        (
            class(BEST_EFFORT_ATOMIC_SCALE_UP).parameter("ValidUntilSeconds", "9"),
            &[AutoscalerNotEnabled, BadParameter],
            "no effect",
        ),
        (with(ACCEPTED, true, "Accepted"), &[InProgress], "wait"),
        (
            with(ACCEPTED, false, "NotAccepted"),
            &[InProgress],
            "has yet to queue it",
        ),
        (
            with(ACCEPTED, false, "Quota"),
            &[NotAccepted],
            "GKE says \"Quota: why\"",
        ),
        (
            with(PROVISIONED, false, "CapacityIsNotFound"),
            &[NoCapacity],
            "keeps trying",
        ),
        (
            with(PROVISIONED, true, "CapacityIsFound"),
            &[Booked],
            "booked until",
        ),
        (
            with(BOOKING_EXPIRED, true, "CapacityReservationTimeExpired"),
            &[BookingExpired],
            "if they never started",
        ),
        (
            with(BOOKING_EXPIRED, true, "CapacityBookingConsumed"),
            &[BookingConsumed],
            "were scheduled",
        ),
        (
            with(CAPACITY_REVOKED, true, "R"),
            &[Revoked],
            "maxRunDurationSeconds",
        ),
        (
            with(FAILED, true, "FailedToCreatePods"),
            &[MissingTemplate],
            "create the templates",
        ),
        (
            with(FAILED, true, "Expired"),
            &[Failed],
            "says \"Expired: why\"",
        ),
    ] {
        let explanation = explain(&request.build(), &[], jiff::Timestamp::now());
        assert_eq!(
            explanation
                .findings
                .iter()
                .map(|finding| finding.code)
                .collect::<Vec<_>>(),
            causes
        );
        assert!(explanation.to_string().contains(words), "{explanation}");
    }
}

#[test]
fn a_booking_whose_time_is_up_is_not_offered() {
    let booked = request("r")
        .condition(conditions::new(PROVISIONED, true, "CapacityIsFound", ""))
        .build();
    let later = jiff::Timestamp::now() + conditions::BOOKING_DURATION * 2;
    assert_eq!(
        explain(&booked, &[], later).findings[0].code,
        BookingExpired
    );
}

#[tokio::test]
async fn the_clientset_looks_for_missing_templates() {
    let cluster = Cluster::fake();
    cluster.create(request("r")).await;
    let text = cluster
        .clients
        .explain("ml", "r")
        .await
        .unwrap()
        .to_string();
    assert!(
        text.contains("PodTemplate \"workers\" does not exist"),
        "{text}"
    );
}

on_both!(a_provision_is_explained_by_its_last_attempt);

async fn a_provision_is_explained_by_its_last_attempt(cluster: Cluster) {
    let explained = async |name: &str| {
        let explanation = cluster.clients.explain(&cluster.namespace, name).await;
        explanation.map(|it| it.name)
    };
    for attempt in ["9", "10"] {
        let mut marked = request(&format!("train-{attempt}")).build();
        marked
            .labels_mut()
            .insert(PROVISION_LABEL.into(), "train".into());
        marked
            .annotations_mut()
            .insert(ATTEMPT_ANNOTATION.into(), attempt.into());
        cluster
            .requests()
            .create(&Default::default(), &marked)
            .await
            .unwrap();
    }
    assert_eq!(explained("train").await.unwrap(), "train-10");
    assert_eq!(explained("train-9").await.unwrap(), "train-9");
    assert!(matches!(
        explained("other").await,
        Err(provreq_client::Error::NotFound { .. })
    ));
    cluster.create(request("train")).await;
    assert_eq!(explained("train").await.unwrap(), "train");

    let long = "n".repeat(300);
    let provision = cluster
        .clients
        .provision(&cluster.namespace, &long)
        .class(provreq_api::classes::CHECK_CAPACITY);
    let shortened = provision
        .pod_set("w", 1, provreq_examples::sample::pod_template())
        .submit()
        .await
        .unwrap();
    assert_eq!(
        explained(&long).await.unwrap(),
        shortened.unwrap().name_any()
    );
}

#[test]
fn each_of_gkes_reasons_has_a_step_of_its_own_while_waiting_and_after_failing() {
    let step = |type_, status, reason| {
        let request = request("r").provisioning_class(GKE_QUEUED_PROVISIONING);
        let request = request
            .condition(conditions::new(type_, status, reason, ""))
            .build();
        explain(&request, &[], jiff::Timestamp::now())
            .findings
            .remove(0)
            .fix
    };
    let reasons = [
        "NodepoolSizeReached",
        "ProvisioningRequestNotSchedulableInNodepool",
        "NoQueuedNodepoolAvailable",
        "MultiplePodSetsUnsupported",
        "MissingPodTemplates",
        "QuotaExceeded",
        "ResourcePoolExhausted",
        "IPSpaceExhausted",
        "WaitTimeExceeded",
        "SomethingNew",
    ];
    for (type_, status) in [(FAILED, true), (ACCEPTED, false), (PROVISIONED, false)] {
        let steps: HashSet<_> = reasons
            .iter()
            .map(|reason| step(type_, status, reason))
            .collect();
        assert_eq!(steps.len(), reasons.len(), "{steps:?}");
    }
    assert_eq!(step(PROVISIONED, false, "NotProvisioned"), "wait");
}

#[test]
fn a_waiting_requests_age_counts_from_its_creation() {
    let mut stuck = request("r")
        .condition(conditions::new(ACCEPTED, true, "Accepted", ""))
        .build();
    let now = jiff::Timestamp::now();
    stuck.metadata.creation_timestamp = Some(Time(now - jiff::SignedDuration::from_secs(491)));
    assert_eq!(
        explain(&stuck, &[], now).summary,
        "r has been waiting for 8m, and is Accepted"
    );
}

fn report_on(subject: &str, objects: &[Value]) -> Report {
    let dump = Dump::new(objects.to_vec());
    dump.explain(&subject.parse().unwrap(), jiff::Timestamp::now())
        .remove(0)
}

fn causes_in(subject: &str, objects: &[Value]) -> Vec<Code> {
    let findings = report_on(subject, objects).findings;
    findings.iter().map(|finding| finding.code).collect()
}

fn stuck_scale_up() -> Value {
    let stuck = request("r")
        .namespace("ml")
        .provisioning_class(BEST_EFFORT_ATOMIC_SCALE_UP);
    let mut stuck = json!(
        stuck
            .condition(conditions::new(
                PROVISIONED,
                false,
                "CapacityIsNotFound",
                ""
            ))
            .build()
    );
    stuck["metadata"]["creationTimestamp"] = "2026-03-02T09:00:00Z".into();
    stuck
}

#[test]
fn only_the_events_of_this_very_object_are_quoted() {
    let event = |kind, namespace, name: &str, uid: &str, hour| {
        json!({
            "apiVersion": "events.k8s.io/v1", "kind": "Event", "reason": "NotTriggerScaleUp", "note": "No.",
            "regarding": { "kind": kind, "namespace": namespace, "name": name, "uid": uid },
            "eventTime": format!("2026-03-02T{hour}:00:00.000000Z"),
        })
    };
    for (event, is_quoted) in [
        (event("Pod", "ml", "r-0-12", "ml/r-0-12", "10"), true),
        (event("Pod", "ml", "r-0-12", "ml/r-0-12", "08"), false),
        (event("Pod", "other", "r-0-12", "other/r-0-12", "10"), false),
        (event("Pod", "ml", "r-1-0-12", "ml/r-1-0-12", "10"), false),
        (event("Pod", "ml", "r-0-12", "6f1c", "10"), false),
        (event("CapacityBuffer", "ml", "r", "6f1c", "10"), false),
    ] {
        assert_eq!(
            report_on("r", &[stuck_scale_up(), event.clone()])
                .to_string()
                .contains("says \"No.\""),
            is_quoted,
            "{event}"
        );
    }
    let buffer = CapacityBuffer::builder("r").pod_template("t").replicas(1);
    let buffer = json!(
        buffer
            .condition(conditions::new(
                buffer::PROVISIONING,
                true,
                "FakePodsInjected",
                ""
            ))
            .build()
    );
    assert_eq!(
        causes_in(
            "buffer/r",
            &[
                buffer.clone(),
                event("CapacityBuffer", "ml", "r", "6f1c", "10")
            ]
        ),
        [NoCapacity, InEffect]
    );

    // A refusal is old once a group has grown, or a node that suits the pods has joined.
    let refusal = event("CapacityBuffer", "ml", "r", "6f1c", "10");
    let pod =
        json!({ "containers": [{ "name": "c", "resources": { "requests": { "cpu": "2" } } }] });
    let template = json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "t" }, "template": { "spec": pod } });
    let grown = |hour| {
        let mut grown = event("CapacityBuffer", "ml", "r", "6f1c", hour);
        grown["reason"] = "TriggeredScaleUp".into();
        grown
    };
    let node = |cpus: &str| {
        let metadata = json!({ "name": "n", "creationTimestamp": "2026-03-02T11:00:00Z" });
        json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": { "allocatable": { "cpu": cpus } } })
    };
    for (other, lead) in [
        (grown("09"), NoCapacity),
        (grown("11"), InEffect),
        (node("1"), NoCapacity),
        (node("4"), InEffect),
    ] {
        assert_eq!(
            causes_in(
                "buffer/r",
                &[buffer.clone(), template.clone(), refusal.clone(), other]
            )[0],
            lead
        );
    }
}

#[test]
fn karpenters_clause_on_a_pools_limit_is_dropped_only_if_the_pods_name_another() {
    let message = "no tolerated taint; types exceed limits (NodePool=batch); incompatible requirements, key zone";
    let failed = conditions::new(
        buffer::PROVISIONING,
        false,
        "RequiresNewCapacity",
        "0/1 pods required new capacity, 1 failed",
    );
    let buffer = json!(
        CapacityBuffer::builder("b")
            .pod_template("t")
            .replicas(1)
            .condition(failed)
            .build()
    );
    let about = json!({ "kind": "Pod", "name": "capacity-buffer-b-1", "uid": "u-1" });
    let event = json!({ "apiVersion": "v1", "kind": "Event", "reason": "FailedScheduling", "involvedObject": about, "message": message });
    for (selector, is_kept) in [
        (json!({}), true),
        (json!({ "team": "ml" }), true),
        (json!({ "karpenter.sh/nodepool": "gpu" }), false),
    ] {
        let pod = json!({ "spec": { "nodeSelector": selector, "containers": [{ "name": "c" }] } });
        let template = json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "t" }, "template": pod });
        let dump = Dump::new([buffer.clone(), event.clone(), template]);
        let said =
            dump.explain(&"buffer/b".parse().unwrap(), jiff::Timestamp::now())[0].to_string();
        assert_eq!(
            [said.contains("NodePool=batch"), said.contains("key zone")],
            [is_kept, false],
            "{said}"
        );
    }
}

#[test]
fn a_quota_is_named_unless_it_can_be_ruled_out() {
    let pod = json!({ "nodeSelector": { "pool": "a" }, "containers": [{ "name": "c", "resources": { "requests": { "cpu": "1" } } }] });
    let template = json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "workers" }, "template": { "spec": pod } });
    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "labels": { "pool": "a" } }, "status": { "capacity": { "cpu": "8" } } });
    let limiting = |resource, limit| {
        let quota = quota::v1beta1::CapacityQuota::builder("q")
            .limit(resource, limit)
            .used(resource, "0");
        quota.condition(conditions::new(quota::VALID, true, "Valid", ""))
    };
    for (quota, is_named) in [
        (limiting("nodes", "1"), true),
        (limiting("nodes", "2"), false),
        (limiting("nodes", "1").match_label("pool", "b"), false),
        (limiting("nodes", "1").match_label("team", "b"), true),
        (
            limiting("nodes", "1").condition(conditions::new(quota::VALID, false, "Invalid", "")),
            false,
        ),
        (limiting("cpu", "15"), true),
        (limiting("cpu", "16"), false),
        (limiting("nvidia.com/gpu", "0"), false),
    ] {
        let quota = json!(quota.build());
        let found = causes_in(
            "r",
            &[
                stuck_scale_up(),
                template.clone(),
                node.clone(),
                quota.clone(),
            ],
        );
        assert_eq!(found.contains(&CapacityQuota), is_named, "{quota}");
    }
}

#[test]
fn the_time_left_is_that_to_the_next_deadline() {
    let start = conditions::new(PROVISIONED, true, "Provisioned", "");
    let queued = request("r")
        .provisioning_class(GKE_QUEUED_PROVISIONING)
        .parameter("maxRunDurationSeconds", "3600");
    let dump = Dump::new([json!(queued.condition(start.clone()).build())]);
    let left = [1, 30, 90].map(|minutes| {
        let now = start.last_transition_time.0 + jiff::SignedDuration::from_mins(minutes);
        dump.table(&Default::default(), now).rows[0].pop().unwrap()
    });
    assert_eq!(left, ["9m", "30m", "-"]);
}

#[test]
fn what_the_libraries_display_has_no_control_characters() {
    let hostile = request("r").parameter("\u{1b}", "x".repeat(300));
    let hostile = hostile
        .condition(conditions::new(FAILED, true, "R", "\u{1b}[2J\nforged"))
        .build();
    let explanation = explain(&hostile, &[], jiff::Timestamp::now()).to_string();
    assert!(explanation.contains(r"\u{1b}[2J\nforged"), "{explanation}");
    assert!(
        hostile
            .validate()
            .unwrap_err()
            .to_string()
            .starts_with(r"spec.parameters.\u{1b}: ")
    );
}

#[test]
fn a_pod_is_stranded_only_without_a_node_and_keeps_its_annotation_on_gke() {
    let expired = |class| {
        let ended = conditions::new(BOOKING_EXPIRED, true, "CapacityReservationTimeExpired", "");
        json!(
            request("r")
                .provisioning_class(class)
                .condition(ended)
                .build()
        )
    };
    let pod = |node: Option<&str>, class| {
        let annotations =
            json!({ annotations::CONSUME_REQUEST: "r", annotations::CLASS_NAME: class });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "p", "annotations": annotations }, "spec": { "containers": [], "nodeName": node } })
    };
    for class in [BEST_EFFORT_ATOMIC_SCALE_UP, GKE_QUEUED_PROVISIONING] {
        assert_eq!(
            causes_in("pod/p", &[expired(class), pod(Some("n"), class)]),
            [PodsNotReady]
        );
        let reports = Dump::new([expired(class), pod(None, class)])
            .explain(&"pod/p".parse().unwrap(), jiff::Timestamp::now());
        let first = &reports[0].findings[0];
        assert_eq!(
            (first.code, first.fix.contains("remove")),
            (Stranded, class != GKE_QUEUED_PROVISIONING)
        );
    }
}

#[test]
fn a_new_request_is_not_blamed_on_a_missing_flag() {
    let now = jiff::Timestamp::now();
    for (age, cause) in [(2, InProgress), (60, AutoscalerNotEnabled)] {
        let mut request = json!(request("r").build());
        request["metadata"]["creationTimestamp"] =
            json!(now - jiff::SignedDuration::from_secs(age));
        let findings = explain(&serde_json::from_value(request).unwrap(), &[], now).findings;
        assert!(
            findings.iter().map(|found| found.code).eq([cause]),
            "{findings:?}"
        );
    }
}

#[test]
fn without_its_pods_a_job_is_judged_by_its_status_and_no_request_by_its_name() {
    let mut job = json!(provreq_examples::sample::job(
        "ml",
        "train",
        4,
        provreq_examples::sample::pod_template()
    ));
    let owner = json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "name": "job-train-1a2b3", "uid": "1" });
    let named_alike = request("train")
        .label("provreq/provision", "train")
        .owner(serde_json::from_value(owner).unwrap());
    let named_alike = json!(named_alike.build());
    for (status, cause) in [
        (json!({}), NoRequest),
        (json!({ "active": 1, "ready": 1 }), PodsNotCreated),
        (json!({ "active": 4, "ready": 1 }), PodsNotReady),
        (json!({ "active": 1, "ready": 1, "succeeded": 3 }), Running),
    ] {
        job["status"] = status;
        assert_eq!(
            causes_in("job/train", &[job.clone(), named_alike.clone()]),
            [cause]
        );
    }
}

#[test]
fn the_autoscaler_is_blamed_only_if_it_has_touched_no_request_for_longer_than_its_backoff() {
    let tried = |name: &str, minutes_ago| {
        let mut request = stuck_scale_up();
        let time = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes_ago);
        request["metadata"]["name"] = json!(name);
        request["status"]["conditions"][0]["lastTransitionTime"] = json!(Time(time));
        request
    };
    for (requests, lead) in [
        (vec![tried("r", 11)], NoCapacity),
        (vec![tried("r", 20)], AutoscalerNotEnabled),
        (vec![tried("r", 20), tried("other", 1)], NoCapacity),
    ] {
        assert_eq!(causes_in("r", &requests)[0], lead);
    }
}

#[test]
fn a_job_is_headed_by_its_own_state_and_shows_the_warnings_that_still_hold() {
    let mut job = json!(provreq_examples::sample::job(
        "ml",
        "train",
        1,
        provreq_examples::sample::pod_template()
    ));
    let event = |name: &str, type_: &str, reason: &str| {
        let about = json!({ "kind": "Job", "name": name, "namespace": "ml" });
        json!({ "apiVersion": "v1", "kind": "Event", "involvedObject": about, "type": type_, "reason": reason, "message": "Why." })
    };
    let events = [
        event("train", "Warning", "Odd"),
        event("train", "Normal", "Fine"),
        event("other", "Warning", "Theirs"),
    ];
    let failed = json!({ "conditions": [{ "type": "Failed", "status": "True" }] });
    for (status, summary, shown) in [
        (
            json!({ "active": 1, "ready": 1 }),
            "job/train is running",
            0,
        ),
        (
            json!({ "active": 1 }),
            "job/train has pods that are not ready",
            1,
        ),
        (failed, "job/train has failed", 1),
    ] {
        job["status"] = status;
        let report = report_on("job/train", &[&events[..], &[job.clone()]].concat());
        assert_eq!(report.summary, summary);
        assert_eq!(report.events, ["Odd on job/train: Why."][..shown]);
    }
}
