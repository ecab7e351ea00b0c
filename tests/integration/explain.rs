//! Explaining a request.

use kube::ResourceExt;
use provreq_api::{
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, GKE_QUEUED_PROVISIONING},
    conditions::{self, ACCEPTED, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED},
    explain::{Cause::*, explain},
};
use provreq_client::provision::{ATTEMPT_ANNOTATION, PROVISION_LABEL};

use crate::support::{Cluster, request};

#[test]
fn each_state_has_its_cause_and_next_step() {
    let with = |type_, status, reason| request("r").condition(conditions::new(type_, status, reason, "why"));
    let class = |class| request("r").provisioning_class(class);
    for (request, causes, words) in [
        (request("r"), &[AutoscalerNotEnabled][..], "--enable-provisioning-requests"),
        (
            class("check-capacity.kubernetes.io"),
            &[RetiredClass],
            "use \"check-capacity.autoscaling.x-k8s.io\"",
        ),
        (class("queued-provisoning.gke.io"), &[MisspeltClass], GKE_QUEUED_PROVISIONING),
        (class("reserved.example.com"), &[UnknownClass, AutoscalerNotEnabled], "vendor"),
        (
            request("r").parameter("processorInstance", "blue"),
            &[ProcessorInstance, AutoscalerNotEnabled],
            "\"blue\"",
        ),
        (
            class(BEST_EFFORT_ATOMIC_SCALE_UP).parameter("ValidUntilSeconds", "9"),
            &[AutoscalerNotEnabled, IneffectiveParameter],
            "no effect",
        ),
        (with(ACCEPTED, true, "Accepted"), &[InProgress], "wait"),
        (with(ACCEPTED, false, "NotAccepted"), &[InProgress], "has yet to queue it"),
        (with(ACCEPTED, false, "Quota"), &[NotAccepted], "(Quota: why); GKE fails"),
        (with(PROVISIONED, false, "CapacityIsNotFound"), &[StillRetrying], "keeps trying"),
        (with(PROVISIONED, true, "CapacityIsFound"), &[Booked], "booked until"),
        (
            with(BOOKING_EXPIRED, true, "CapacityReservationTimeExpired"),
            &[BookingExpired],
            "if they never started",
        ),
        (with(BOOKING_EXPIRED, true, "CapacityBookingConsumed"), &[BookingConsumed], "nothing needs doing"),
        (with(CAPACITY_REVOKED, true, "R"), &[Revoked], "maxRunDurationSeconds"),
        (with(FAILED, true, "FailedToCreatePods"), &[MissingTemplate], "create the templates"),
        (with(FAILED, true, "Expired"), &[Failed], "(Expired: why)"),
    ] {
        let explanation = explain(&request.build(), &[], jiff::Timestamp::now());
        assert_eq!(explanation.findings.iter().map(|finding| finding.cause).collect::<Vec<_>>(), causes);
        assert!(explanation.to_string().contains(words), "{explanation}");
    }
}

#[test]
fn a_booking_whose_time_is_up_is_not_offered() {
    let booked = request("r").condition(conditions::new(PROVISIONED, true, "CapacityIsFound", "")).build();
    let later = jiff::Timestamp::now() + conditions::BOOKING_DURATION * 2;
    assert_eq!(explain(&booked, &[], later).findings[0].cause, BookingExpired);
}

#[tokio::test]
async fn the_clientset_looks_for_missing_templates() {
    let cluster = Cluster::fake();
    cluster.create(request("r")).await;
    let text = cluster.clients.explain("ml", "r").await.unwrap().to_string();
    assert!(text.contains("PodTemplate \"workers\" does not exist"), "{text}");
}

on_both!(a_provision_is_explained_by_its_last_attempt);

async fn a_provision_is_explained_by_its_last_attempt(cluster: Cluster) {
    let explained = async |name: &str| {
        let explanation = cluster.clients.explain(&cluster.namespace, name).await;
        explanation.map(|it| it.request.split_once('/').unwrap().1.to_owned())
    };
    for attempt in ["9", "10"] {
        let mut marked = request(&format!("train-{attempt}")).build();
        marked.labels_mut().insert(PROVISION_LABEL.into(), "train".into());
        marked.annotations_mut().insert(ATTEMPT_ANNOTATION.into(), attempt.into());
        cluster.requests().create(&Default::default(), &marked).await.unwrap();
    }
    assert_eq!(explained("train").await.unwrap(), "train-10");
    assert_eq!(explained("train-9").await.unwrap(), "train-9");
    assert!(matches!(explained("other").await, Err(provreq_client::Error::NotFound { .. })));
    cluster.create(request("train")).await;
    assert_eq!(explained("train").await.unwrap(), "train");

    let long = "n".repeat(300);
    let provision =
        cluster.clients.provision(&cluster.namespace, &long).class(provreq_api::classes::CHECK_CAPACITY);
    let shortened =
        provision.pod_set("w", 1, provreq_examples::sample::pod_template()).submit().await.unwrap();
    assert_eq!(explained(&long).await.unwrap(), shortened.unwrap().name_any());
}
