//! The request's types and helpers.

use k8s_openapi::{
    api::core::v1::{Pod, PodTemplate},
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
};
use kube::ResourceExt;
use proptest::{collection, option, prelude::*};
use provreq_api::{
    annotations::{self, Spelling},
    classes::{self, BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY, GKE_QUEUED_PROVISIONING},
    conditions::{self, ACCEPTED, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED, Phase},
    v1, v1beta1,
};
use serde_json::json;

use crate::support::{program, request, seeded};

const OLD_CONSUME: &str = "cluster-autoscaler.kubernetes.io/consume-provisioning-request";
const OLD_CLASS: &str = "cluster-autoscaler.kubernetes.io/provisioning-class-name";

fn pod(annotations: &[(&str, &str)]) -> Pod {
    let mut pod = Pod::default();
    pod.annotations_mut().extend(
        annotations
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string())),
    );
    pod
}

fn at(second: i64, condition: Condition) -> Condition {
    Condition {
        last_transition_time: Time(jiff::Timestamp::from_second(second).unwrap()),
        ..condition
    }
}

#[test]
fn the_current_annotation_wins_even_when_empty() {
    let both = pod(&[
        (OLD_CONSUME, "old"),
        (annotations::CONSUME_REQUEST, ""),
        (OLD_CLASS, "class"),
    ]);
    assert_eq!(
        (annotations::request(&both), annotations::class(&both)),
        (Some(""), Some("class"))
    );
    assert_eq!(annotations::request(&Pod::default()), None);
}

#[test]
fn annotations_go_on_the_pods_of_a_template_under_the_chosen_spellings() {
    let mut template = PodTemplate::default();
    let keys =
        |template: &PodTemplate| json!(template)["template"]["metadata"]["annotations"].take();
    annotations::set(&mut template, "a", "c", Spelling::Both);
    let both = json!({ annotations::CONSUME_REQUEST: "a", annotations::CLASS_NAME: "c", OLD_CONSUME: "a", OLD_CLASS: "c" });
    assert_eq!(
        (keys(&template), &template.metadata.annotations),
        (both, &None)
    );
    annotations::set(&mut template, "b", "c", Spelling::Current);
    assert_eq!(
        keys(&template),
        json!({ annotations::CONSUME_REQUEST: "b", annotations::CLASS_NAME: "c" })
    );
}

#[test]
fn upgrading_moves_older_keys_and_keeps_current_values() {
    let mut mixed = pod(&[
        (OLD_CONSUME, "old"),
        (annotations::CONSUME_REQUEST, "new"),
        (OLD_CLASS, "class"),
    ]);
    assert!(annotations::upgrade(&mut mixed));
    assert_eq!(
        mixed,
        pod(&[
            (annotations::CONSUME_REQUEST, "new"),
            (annotations::CLASS_NAME, "class")
        ])
    );
    assert!(!annotations::upgrade(&mut mixed));
}

#[test]
fn near_misses_get_a_suggestion_and_vendors_do_not() {
    for (class, expected) in [
        ("check-capacty.autoscaling.x-k8s.io", Some(CHECK_CAPACITY)),
        ("check-capacity.autoscaling.k8s.io", Some(CHECK_CAPACITY)),
        ("check-capacity", Some(CHECK_CAPACITY)),
        (
            "best-effort-atomic.autoscaling.x-k8s.io",
            Some(BEST_EFFORT_ATOMIC_SCALE_UP),
        ),
        (
            "best-effort-atomic-scaleup.autoscaling.x-k8s.io",
            Some(BEST_EFFORT_ATOMIC_SCALE_UP),
        ),
        ("queue-provisioning.gke.io", Some(GKE_QUEUED_PROVISIONING)),
        ("queued-provisioning.gke.com", Some(GKE_QUEUED_PROVISIONING)),
        ("queued-provisioning.eks.io", None),
        ("check-capacity.karpenter.sh", None),
        ("reserved.autoscaling.x-k8s.io", None),
        ("atomic-scale-up.kubernetes.io", None),
        (CHECK_CAPACITY, None),
        ("", None),
    ] {
        assert_eq!(classes::suggestion(class), expected, "{class}");
    }
}

#[test]
fn the_phase_is_the_highest_true_condition() {
    let order = [
        ACCEPTED,
        PROVISIONED,
        BOOKING_EXPIRED,
        CAPACITY_REVOKED,
        FAILED,
    ];
    for mask in 0..32_usize {
        let list = order
            .iter()
            .enumerate()
            .map(|(bit, type_)| conditions::new(type_, mask >> bit & 1 == 1, type_, "why"));
        let list: Vec<_> = list.collect();
        let found = conditions::phase(&list);
        let expected = mask.checked_ilog2().map(|bit| order[bit as usize]);
        assert_eq!(
            (found.phase.to_string().as_str(), found.reason),
            (expected.unwrap_or("Pending"), expected.unwrap_or(""))
        );
    }
    assert_eq!(request("r").build().phase().phase, Phase::Pending);
}

#[test]
fn the_transition_time_moves_only_with_the_status() {
    let mut list = vec![at(1, conditions::new(PROVISIONED, false, "A", ""))];
    assert!(!conditions::set(
        &mut list,
        at(2, conditions::new(PROVISIONED, false, "A", ""))
    ));
    assert!(conditions::set(
        &mut list,
        at(3, conditions::new(PROVISIONED, false, "B", ""))
    ));
    assert_eq!(list, [at(1, conditions::new(PROVISIONED, false, "B", ""))]);
    assert!(conditions::set(
        &mut list,
        at(4, conditions::new(PROVISIONED, true, "B", ""))
    ));
    assert_eq!(list, [at(4, conditions::new(PROVISIONED, true, "B", ""))]);
}

#[test]
fn booking_and_revocation_count_from_provisioning() {
    let provisioned = request("r").condition(at(100, conditions::new(PROVISIONED, true, "A", "")));
    let times = |builder: provreq_api::RequestBuilder| {
        let request = builder.build();
        [request.booking_end(), request.revocation_time()]
            .map(|time| time.map(|time| time.as_second()))
    };
    let queued = provisioned
        .clone()
        .provisioning_class(GKE_QUEUED_PROVISIONING);
    assert_eq!(times(request("r")), [None, None]);
    assert_eq!(times(provisioned), [Some(700), None]);
    assert_eq!(times(queued.clone()), [Some(700), Some(604_900)]);
    assert_eq!(
        times(queued.clone().parameter("maxRunDurationSeconds", "50")),
        [Some(700), Some(150)]
    );
    assert_eq!(
        times(queued.parameter("maxRunDurationSeconds", i64::MAX.to_string())),
        [Some(700), None]
    );
}

#[test]
fn what_go_clients_and_older_crds_leave_behind_decodes() {
    let request: v1::ProvisioningRequest = serde_json::from_value(json!({
        "metadata": { "name": "r" },
        "spec": { "provisioningClassName": "x", "parameters": null, "podSets": [{ "count": 1, "podTemplateRef": {} }], "later": 1 },
        "status": { "conditions": null, "provisioningClassDetails": null },
    }))
    .unwrap();
    assert_eq!(
        json!(request.spec),
        json!({ "provisioningClassName": "x", "podSets": [{ "count": 1, "podTemplateRef": {} }] })
    );
    assert!(request.conditions().is_empty());
}

#[test]
fn the_api_crate_links_no_runtime_http_client_or_tls() {
    let tree = program::run(
        &mut program::cargo("tree -p provreq-api --all-features -e normal --prefix none"),
        "",
    );
    let crates: Vec<_> = tree
        .stdout
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(crates.contains(&"kube-core"), "{}", tree.stderr);
    for heavy in ["tokio", "hyper", "rustls", "openssl", "serde_yaml"] {
        assert!(!crates.contains(&heavy), "{heavy}");
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn versions_round_trip_with_nothing_lost(
        name in ".*",
        class in ".*",
        pod_sets in collection::vec((".*", any::<i32>()), 0..4),
        parameters in option::of(collection::btree_map(".*", ".*", 0..3)),
        details in collection::btree_map(".*", ".*", 0..3),
        states in collection::vec((".*", any::<bool>(), ".*", 0..4_000_000_000_i64), 0..3),
    ) {
        let mut builder = v1::ProvisioningRequest::builder(&name).label("name", &name).provisioning_class(class);
        builder = pod_sets.into_iter().fold(builder, |builder, (name, count)| builder.pod_set(name, count));
        builder = details.into_iter().fold(builder, |builder, (key, value)| builder.detail(key, value));
        for (type_, status, text, second) in states {
            builder = builder.condition(at(second, conditions::new(&type_, status, &text, &text)));
        }
        let mut original = builder.build();
        original.spec.parameters = parameters;

        let older = v1beta1::ProvisioningRequest::from(original.clone());
        let mut relabelled = json!(original);
        relabelled["apiVersion"] = "autoscaling.x-k8s.io/v1beta1".into();
        prop_assert_eq!(json!(older), relabelled.clone());
        prop_assert_eq!(&serde_json::from_value::<v1beta1::ProvisioningRequest>(relabelled).unwrap(), &older);
        prop_assert_eq!(v1::ProvisioningRequest::from(older), original);
    }
}

#[test]
fn a_request_refuses_a_condition_that_would_stop_it_on_gke() {
    let of_class = |class| {
        provreq_api::v1::ProvisioningRequest::builder("r")
            .provisioning_class(class)
            .build()
    };
    let mut unknown = conditions::new(conditions::ACCEPTED, true, "R", "");
    unknown.status = "Unknown".into();
    for condition in [conditions::new("CapacityReady", true, "R", ""), unknown] {
        let mut request = of_class(provreq_api::classes::GKE_QUEUED_PROVISIONING);
        assert!(request.set_condition(condition.clone()).is_err());
        assert_eq!(request.status, None);
        assert_eq!(
            of_class("example.com/own").set_condition(condition),
            Ok(true)
        );
    }
}
