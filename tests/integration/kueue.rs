//! Configs, planning, pod updates and the retry schedule.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::ResourceExt;
use proptest::prelude::*;
use provreq_api::{
    annotations::{self, Spelling},
    classes,
    kueue::{
        ConfigBuilder, v1beta1,
        v1beta2::{PodSetMergePolicy, PodSetUpdates, ProvisioningRequestConfig, RetryStrategy},
    },
    validation::Validate,
};
use provreq_workload::{AttachError, PlanError, PodSet, Workload};
use serde_json::{Value, json};

use crate::support::{self, Cluster, case_rows, seeded};

on_both!(a_config_reads_back_in_the_other_version_as_our_conversion);

fn config() -> ConfigBuilder {
    ProvisioningRequestConfig::builder("gpus").provisioning_class(classes::CHECK_CAPACITY)
}

fn workload(sets: impl IntoIterator<Item = (String, i32)>) -> Workload {
    let add = |workload: Workload, (name, count)| {
        workload.pod_set(PodSet::new(name, count, PodTemplateSpec::default()))
    };
    sets.into_iter().fold(Workload::new("ml", "train"), add)
}

fn merges(policy: PodSetMergePolicy, a: Value, b: Value) -> bool {
    let set = |name, template| PodSet::new(name, 1, serde_json::from_value(template).unwrap());
    let workload = Workload::new("ml", "train")
        .pod_set(set("a", a))
        .pod_set(set("b", b));
    provreq_workload::plan(
        &config().pod_set_merge_policy(policy).build(),
        &workload,
        "prov",
        1,
    )
    .unwrap()
    .unwrap()
    .pod_sets
    .len()
        == 1
}

#[test]
fn plans_match_what_kueue_created() {
    let rows = case_rows("kueue-plan.jsonl");
    assert_eq!(rows.len(), 14);
    for row in rows {
        let config = serde_json::from_value(row["config"].clone()).unwrap();
        let workload = serde_json::from_value(row["workload"].clone()).unwrap();
        let plan = provreq_workload::plan(
            &config,
            &workload,
            row["check"].as_str().unwrap(),
            row["attempt"].as_u64().unwrap() as u32,
        );
        let found = plan.unwrap().map(|plan| {
            assert!(plan.request.validate().is_ok() && plan.request.labels().is_empty());
            let sets = plan.request.spec.pod_sets.iter().zip(plan.templates()).map(|(set, template)| {
                assert_eq!(set.pod_template_ref.name, template.name_any());
                let containers = &template.template.as_ref().unwrap().spec.as_ref().unwrap().containers;
                let requests: Vec<_> = containers.iter().map(|c| &c.resources.as_ref().unwrap().requests).collect();
                json!({ "templateName": template.name_any(), "count": set.count, "requests": requests })
            });
            let parameters = plan.request.spec.parameters.clone().unwrap_or_default();
            json!({ "requestName": plan.request.name_any(), "parameters": parameters, "podSets": sets.collect::<Value>() })
        });
        assert_eq!(json!(found), row["expect"], "{}", row["name"]);
    }
}

#[test]
fn quantities_compare_by_value_wherever_they_occur() {
    let places: [fn(&str) -> Value; 5] = [
        |q| json!({ "containers": [{ "name": "c", "resources": { "limits": { "cpu": q } } }] }),
        |q| json!({ "containers": [{ "name": "c", "env": [{ "name": "e", "valueFrom": { "resourceFieldRef": { "resource": "r", "divisor": q } } }] }] }),
        |q| json!({ "overhead": { "memory": q } }),
        |q| json!({ "volumes": [{ "name": "v", "emptyDir": { "sizeLimit": q } }] }),
        |q| json!({ "volumes": [{ "name": "v", "ephemeral": { "volumeClaimTemplate": { "spec": { "resources": { "requests": { "storage": q } } } } } }] }),
    ];
    for (a, b, is_equal) in [
        ("1", "1000m", true),
        ("1e9", "1G", true),
        ("1Gi", "1024Mi", true),
        ("1.5Gi", "1610612736", true),
        (".5", "500m", true),
        ("1E", "1E18", true),
        ("0.1n", "1n", true),
        ("1e-2147483648", "1n", true),
        ("1G", "1Gi", false),
        ("9007199254740993", "9007199254740992", false),
        ("1e2147483647", "1e2147483646", false),
        ("-1", "1", false),
        ("lots", "1", false),
    ] {
        for place in places {
            let [a, b] = [a, b].map(|quantity| json!({ "spec": place(quantity) }));
            assert_eq!(
                merges(
                    PodSetMergePolicy::IdenticalPodTemplates,
                    a.clone(),
                    b.clone()
                ),
                is_equal,
                "{a} {b}"
            );
        }
    }
}

#[test]
fn each_policy_sees_what_kueues_does() {
    let term = |term: Value| json!({ "affinity": { "podAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [term] } } });
    let container =
        |resources: Value| json!({ "containers": [{ "name": "c", "resources": resources }] });
    for (a, b, [whole, scheduling]) in [
        (
            json!({ "nodeSelector": {}, "tolerations": [], "hostNetwork": false }),
            json!({}),
            [true, true],
        ),
        (
            container(json!({ "requests": {} })),
            container(json!(null)),
            [true, true],
        ),
        (
            container(json!({ "limits": { "cpu": "1" } })),
            container(json!({ "limits": { "cpu": "2" } })),
            [false, true],
        ),
        (
            container(json!({ "limits": { "cpu": "1" } })),
            container(json!({ "requests": { "cpu": "1" } })),
            [false, false],
        ),
        (
            json!({ "nodeSelector": { "sizeLimit": "1" } }),
            json!({ "nodeSelector": { "sizeLimit": "1000m" } }),
            [false, false],
        ),
        (
            json!({ "nodeSelector": { "pool": "" } }),
            json!({}),
            [false, false],
        ),
        (
            json!({ "automountServiceAccountToken": false }),
            json!({}),
            [false, true],
        ),
        (
            json!({ "resources": { "limits": { "cpu": "1" } } }),
            json!({ "resources": { "limits": { "cpu": "2" } } }),
            [false, false],
        ),
        (
            term(json!({ "topologyKey": "z", "labelSelector": {} })),
            term(json!({ "topologyKey": "z" })),
            [false, false],
        ),
    ] {
        let [a, b] = [a, b].map(|spec| json!({ "spec": spec }));
        let policies = [
            PodSetMergePolicy::IdenticalPodTemplates,
            PodSetMergePolicy::IdenticalWorkloadSchedulingRequirements,
        ];
        assert_eq!(
            policies.map(|policy| merges(policy, a.clone(), b.clone())),
            [whole, scheduling],
            "{a} {b}"
        );
    }
    assert!(!merges(
        PodSetMergePolicy::IdenticalPodTemplates,
        json!({ "metadata": { "labels": { "a": "b" } } }),
        json!({})
    ));
    assert!(!merges(
        PodSetMergePolicy::Other("Later".into()),
        json!({}),
        json!({})
    ));
}

#[test]
fn what_cannot_be_planned_names_its_cause() {
    let many = |count| workload((0..count).map(|index| (format!("set{index}"), 1)));
    let merging = config()
        .pod_set_merge_policy(PodSetMergePolicy::IdenticalPodTemplates)
        .build();
    let error = |config: &_, workload: &_, attempt| {
        provreq_workload::plan(config, workload, "prov", attempt).unwrap_err()
    };
    assert!(
        provreq_workload::plan(&config().build(), &many(32), "prov", 1).is_ok()
            && provreq_workload::plan(&merging, &many(33), "prov", 1).is_ok()
    );
    assert_eq!(
        error(&config().build(), &many(33), 1),
        PlanError::TooManyPodSets
    );
    assert_eq!(error(&merging, &many(1), 0), PlanError::AttemptZero);
    assert_eq!(
        error(
            &merging,
            &workload([("a".into(), i32::MAX), ("b".into(), 1)]),
            1
        ),
        PlanError::CountOverflow("a".into())
    );
    assert_eq!(
        error(&merging, &workload([("a".into(), 1), ("a".into(), 1)]), 1),
        PlanError::DuplicatePodSet("a".into())
    );
    assert!(matches!(
        error(&Default::default(), &many(1), 1),
        PlanError::NoSpec(_)
    ));
    for name in [
        "Upper".into(),
        "é".repeat(200),
        format!("{}.aaaaaaaa", "a".repeat(229)),
    ] {
        assert!(matches!(
            error(&merging, &workload([(name, 1)]), 1),
            PlanError::InvalidName {
                kind: "PodTemplate",
                ..
            }
        ));
    }
}

#[test]
fn pod_updates_reach_merged_sets_and_report_missing_details() {
    let config = config()
        .pod_set_merge_policy(PodSetMergePolicy::IdenticalPodTemplates)
        .node_selector_from_detail("pool", "NodePoolName")
        .node_selector_from_detail("zone", "SelectedZone");
    let sets = workload([("a".into(), 1), ("idle".into(), 0), ("b".into(), 2)]);
    let plan = provreq_workload::plan(&config.build(), &sets, "prov", 1)
        .unwrap()
        .unwrap();
    assert_eq!(plan.pod_sets[0].sources, ["a", "b"]);
    let updates = plan.pod_updates(
        &support::request("train-prov-1")
            .detail("NodePoolName", "gpu")
            .build(),
    );
    assert_eq!(updates.missing_details, ["SelectedZone"]);

    let mut template = PodTemplateSpec::default();
    updates.attach("idle", &mut template).unwrap();
    assert_eq!(template, PodTemplateSpec::default());
    assert!(matches!(
        updates.attach("typo", &mut template),
        Err(AttachError::UnknownPodSet { .. })
    ));
    updates.attach("b", &mut template).unwrap();
    assert_eq!(
        (
            annotations::request(&template),
            annotations::class(&template)
        ),
        (Some("train-prov-1"), Some(classes::CHECK_CAPACITY))
    );
    assert_eq!(
        json!(template)["spec"]["nodeSelector"],
        json!({ "pool": "gpu" })
    );

    let mut elsewhere =
        serde_json::from_value(json!({ "spec": { "nodeSelector": { "pool": "cpu" } } })).unwrap();
    assert!(matches!(
        updates.attach("a", &mut elsewhere),
        Err(AttachError::SelectorConflict { .. })
    ));
    assert_eq!(annotations::request(&elsewhere), None);
}

#[test]
fn attaching_removes_older_keys_unless_they_name_this_request() {
    let plan = provreq_workload::plan(&config().build(), &workload([("a".into(), 1)]), "prov", 1)
        .unwrap()
        .unwrap();
    let updates = plan.pod_updates(&support::request("train-prov-1").build());
    for (earlier, spelling) in [
        ("stale", Spelling::Current),
        ("train-prov-1", Spelling::Both),
    ] {
        let mut template = PodTemplateSpec::default();
        annotations::set(&mut template, earlier, "another-class", Spelling::Both);
        let mut expected = template.clone();
        annotations::set(
            &mut expected,
            "train-prov-1",
            classes::CHECK_CAPACITY,
            spelling,
        );
        updates.attach("a", &mut template).unwrap();
        assert_eq!(template, expected);
    }
}

fn strategy([limit, base, max]: [i32; 3]) -> RetryStrategy {
    RetryStrategy {
        backoff_limit_count: Some(limit),
        backoff_base_seconds: Some(base),
        backoff_max_seconds: Some(max),
    }
}

#[test]
fn the_retry_schedule_is_kueues() {
    for (settings, expected) in [
        ([4, 60, 200], &[0, 60, 120, 200, 200][..]),
        ([2, 600, 100], &[0, 600, 100]),
        ([3, 10, 0], &[0, 10, 20, 40]),
        ([2, 0, 100], &[0, 0, 0]),
        ([0, 60, 100], &[0]),
        ([-1, -1, -1], &[0]),
    ] {
        let delays = (1..).map_while(|attempt| strategy(settings).delay_before(attempt));
        assert_eq!(
            delays.map(|delay| delay.as_secs()).collect::<Vec<_>>(),
            expected,
            "{settings:?}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn delays_never_overflow_or_shrink(settings: [i32; 3], attempt in prop_oneof![3..80_u32, 3..u32::MAX]) {
        let [delay, later] = [attempt, attempt + 1].map(|attempt| strategy(settings).delay_before(attempt));
        prop_assert_eq!(delay.is_some(), i64::from(attempt) <= i64::from(settings[0]) + 1);
        prop_assert!(later.is_none() || later >= delay);
    }
}

#[test]
fn whatever_a_server_holds_is_written_back_unchanged() {
    let selector = json!({ "key": "a", "valueFromProvisioningClassDetail": "d" });
    for spec in [
        None,
        Some(
            json!({ "provisioningClassName": "x", "retryStrategy": { "backoffBaseSeconds": 0, "backoffLimitCount": -1 } }),
        ),
        Some(
            json!({ "provisioningClassName": "x", "podSetUpdates": { "nodeSelector": [selector, selector] } }),
        ),
        Some(json!({ "provisioningClassName": "x", "podSetMergePolicy": "FromALaterKueue" })),
        Some(
            json!({ "provisioningClassName": "x", "parameters": {}, "managedResources": [], "podSetUpdates": {} }),
        ),
    ] {
        let mut object = json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ProvisioningRequestConfig", "metadata": { "name": "c" } });
        object
            .as_object_mut()
            .unwrap()
            .extend(spec.map(|spec| ("spec".into(), spec)));
        let decoded: ProvisioningRequestConfig = serde_json::from_value(object.clone()).unwrap();
        assert_eq!(
            json!(ProvisioningRequestConfig::from(
                v1beta1::ProvisioningRequestConfig::from(decoded)
            )),
            object
        );
    }
}

#[test]
fn whole_setters_replace_and_single_ones_add() {
    let built = config()
        .parameter("dropped", "x")
        .parameters([("a", "1")])
        .parameter("b", "2")
        .managed_resources(["cpu"])
        .managed_resource("gpu")
        .managed_resource("gpu")
        .retry_strategy(strategy([1, 2, 3]))
        .backoff_max_seconds(0)
        .node_selector_from_detail("dropped", "x")
        .pod_set_updates(PodSetUpdates::default());
    let expected = json!({
        "provisioningClassName": classes::CHECK_CAPACITY,
        "parameters": { "a": "1", "b": "2" },
        "managedResources": ["cpu", "gpu"],
        "retryStrategy": { "backoffLimitCount": 1, "backoffBaseSeconds": 2, "backoffMaxSeconds": 0 },
        "podSetUpdates": {},
    });
    assert_eq!(json!(built.build().spec), expected);
}

async fn a_config_reads_back_in_the_other_version_as_our_conversion(cluster: Cluster) {
    let newer = cluster
        .clients
        .kueue_v1beta2()
        .provisioning_request_configs();
    let older = cluster
        .clients
        .kueue_v1beta1()
        .provisioning_request_configs();
    let full = config()
        .parameter("a", "b")
        .managed_resource("gpu")
        .backoff_base_seconds(0)
        .node_selector_from_detail("a", "d");
    let named = |builder: ConfigBuilder, name: &str| {
        let mut config = builder
            .pod_set_merge_policy(PodSetMergePolicy::IdenticalPodTemplates)
            .build();
        config.metadata.name = Some(name.into());
        config
    };

    let sent = named(full.clone(), "written-newer");
    let written = newer.create(&Default::default(), &sent).await.unwrap();
    assert_eq!(written.spec, sent.defaulted().unwrap().spec);
    assert_eq!(older.get("written-newer").await.unwrap(), written.into());

    // Duplicate keys are valid only in the older version, yet the newer one can read and update them.
    let duplicated = named(full.node_selector_from_detail("a", "d"), "written-older");
    assert!(duplicated.validate().is_err());
    let written = older
        .create(&Default::default(), &duplicated.into())
        .await
        .unwrap();
    let read = newer.get("written-older").await.unwrap();
    assert_eq!(read, written.into());
    read.validate_update(&read).unwrap();
    assert_eq!(
        newer
            .replace("written-older", &Default::default(), &read)
            .await
            .unwrap(),
        read
    );

    let empty = ProvisioningRequestConfig {
        spec: None,
        ..named(config(), "no-spec")
    };
    assert_eq!(
        newer
            .create(&Default::default(), &empty)
            .await
            .unwrap()
            .spec,
        None
    );
}
