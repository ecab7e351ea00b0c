//! Buffers and quotas.

use k8s_openapi::{api::core::v1::PodSpec, apimachinery::pkg::api::resource::Quantity};
use kube::{
    ResourceExt,
    api::{PatchParams, PostParams},
};
use provreq_api::{
    buffer::{self, BufferBuilder, SizeError, SizeRule, State, v1beta1::CapacityBuffer},
    conditions, crds, manifest,
    quota::{self, v1beta1::CapacityQuota},
    resources::Resources,
    validation::Validate,
};
use provreq_client::{
    Error,
    apply::autoscaling_v1beta1::{
        CapacityBufferApply, CapacityBufferSpecApply, LocalObjectRefApply,
    },
    fake::FakeCluster,
};
use provreq_workload::lint;
use serde_json::{Value, from_value, json};

use crate::support::{Cluster, PATIENCE, next, raw, shared};

on_both!(
    a_buffer_is_applied_watched_and_read_in_either_version,
    a_quota_is_checked_and_its_numbers_decode,
);

fn of_template() -> BufferBuilder {
    CapacityBuffer::builder("spare").pod_template("shape")
}

fn of_deployment() -> BufferBuilder {
    CapacityBuffer::builder("spare").scalable("apps", "Deployment", "web")
}

fn pod() -> PodSpec {
    let resources = json!({ "requests": { "cpu": "500m" }, "limits": { "nvidia.com/gpu": 2 } });
    from_value(json!({ "containers": [{ "name": "c", "resources": resources }] })).unwrap()
}

async fn a_buffer_is_applied_watched_and_read_in_either_version(cluster: Cluster) {
    let buffers = cluster
        .clients
        .autoscaling()
        .capacity_buffers(&cluster.namespace);
    let informer = buffers.informer();
    informer.wait_for_sync(PATIENCE).await.unwrap();
    let mut events = informer.events();

    let template = LocalObjectRefApply::default().with_name("shape");
    let spec = CapacityBufferSpecApply::default()
        .with_pod_template_ref(template)
        .with_replicas(2);
    let applied = CapacityBufferApply::new("spare").with_spec(spec);
    let stored = buffers
        .apply(&PatchParams::apply("test"), &applied)
        .await
        .unwrap();
    assert_eq!(
        stored.spec,
        of_template()
            .replicas(2)
            .strategy(buffer::ACTIVE_CAPACITY)
            .build()
            .spec
    );
    assert_eq!(next(&mut events).await.object().spec, stored.spec);

    let older = cluster
        .clients
        .autoscaling_v1alpha1()
        .capacity_buffers(&cluster.namespace);
    assert_eq!(
        CapacityBuffer::from(older.get("spare").await.unwrap()),
        stored
    );

    for bad in [
        of_template(),
        of_deployment().pod_template("shape").replicas(1),
        of_deployment().replicas(-1),
    ] {
        let bad = bad.build();
        assert!(bad.validate().is_err());
        let refusal = buffers.create(&Default::default(), &bad).await;
        assert!(matches!(refusal, Err(Error::Invalid { .. })), "{refusal:?}");
    }
}

async fn a_quota_is_checked_and_its_numbers_decode(cluster: Cluster) {
    let quotas = cluster.clients.autoscaling().capacity_quotas();
    let mut written = json!(
        CapacityQuota::builder(&cluster.namespace)
            .limit("memory", "4Gi")
            .build()
    );
    written["spec"]["limits"]["resources"]["nodes"] = 2.into();
    assert_eq!(
        raw::call(
            &cluster.client,
            "POST",
            &raw::collection(&written, ""),
            raw::JSON,
            &written
        )
        .await
        .code,
        201
    );
    assert_eq!(
        quotas
            .get(&cluster.namespace)
            .await
            .unwrap()
            .spec
            .limits
            .resources["nodes"],
        Quantity("2".into())
    );

    let dry_run = PostParams {
        dry_run: true,
        ..Default::default()
    };
    for (amount, is_valid) in [
        ("0", true),
        ("2k", true),
        ("500m", false),
        ("-1", false),
        ("lots", false),
    ] {
        let quota = CapacityQuota::builder("tried").limit("cpu", amount).build();
        assert_eq!(quota.validate().is_ok(), is_valid, "{amount}");
        assert_eq!(
            quotas.create(&dry_run, &quota).await.is_ok(),
            is_valid,
            "{amount}"
        );
    }
}

#[tokio::test]
async fn quotas_are_found_where_only_the_older_version_is_served() {
    let mut crd = crds::capacity::capacity_quotas();
    crd.spec
        .versions
        .retain(|version| version.name == "v1alpha1");
    crd.spec.versions[0].storage = true;
    let fake = FakeCluster::without_crds();
    fake.add_crd(&crd).unwrap();

    let clients = fake.clientset();
    let quota = CapacityQuota::builder("gpus")
        .limit(quota::NODES, "8")
        .build();
    let created = clients
        .autoscaling()
        .capacity_quotas()
        .create(&Default::default(), &quota)
        .await
        .unwrap();
    assert_eq!(created.spec, quota.spec);
    assert!(
        clients
            .autoscaling_v1beta1()
            .capacity_quotas()
            .get("gpus")
            .await
            .is_err()
    );
}

#[test]
fn the_usual_crds_leave_these_kinds_out() {
    let names = |crds: Vec<_>| {
        crds.iter()
            .map(ResourceExt::name_any)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        names(crds::all()),
        "provisioningrequests.autoscaling.x-k8s.io provisioningrequestconfigs.kueue.x-k8s.io \
         capacitybuffers.autoscaling.x-k8s.io capacityquotas.autoscaling.x-k8s.io"
    );
    assert_eq!(
        names(crds::capacity::all()),
        "capacitybuffers.autoscaling.x-k8s.io capacityquotas.autoscaling.x-k8s.io"
    );
}

#[test]
fn a_buffers_size_follows_each_rule() {
    for (buffer, current, older) in [
        (of_template().replicas(3), Ok(3), Ok(3)),
        (of_template().replicas(1).percentage(50), Ok(1), Ok(1)),
        (of_deployment().percentage(25), Ok(3), Ok(2)),
        (of_deployment().percentage(25).replicas(1), Ok(3), Ok(1)),
        (of_deployment().percentage(25).replicas(9), Ok(9), Ok(2)),
        (of_template().limit("cpu", "1750m"), Ok(3), Ok(3)),
        (
            of_template()
                .replicas(9)
                .limit("cpu", "4")
                .limit("nvidia.com/gpu", "5"),
            Ok(2),
            Ok(2),
        ),
        (
            of_template().replicas(1).limit("memory", "1Gi"),
            Err(SizeError::UnrelatedLimits),
            Err(SizeError::UnrelatedLimits),
        ),
        (
            of_deployment(),
            Err(SizeError::NotGiven),
            Err(SizeError::NotGiven),
        ),
    ] {
        let buffer = buffer.build();
        let sizes = [SizeRule::Current, SizeRule::Autoscaler136]
            .map(|rule| buffer.size(&pod(), Some(10), rule));
        assert_eq!(sizes, [current, older], "{:?}", buffer.spec);
    }
    let share = of_deployment().percentage(i32::MAX).build();
    assert_eq!(
        share.size(&pod(), None, SizeRule::Current),
        Err(SizeError::ReplicasNeeded)
    );
    assert_eq!(
        share.size(&pod(), Some(i32::MAX), SizeRule::Current),
        Ok(i32::MAX)
    );
}

#[test]
fn a_buffer_that_is_no_longer_ready_is_not_requested() {
    let with = |ready| {
        of_template().condition(conditions::new(
            buffer::READY_FOR_PROVISIONING,
            ready,
            "Why",
            "",
        ))
    };
    let injected = conditions::new(
        buffer::PROVISIONING,
        true,
        buffer::reasons::FAKE_PODS_INJECTED,
        "",
    );
    let buffers = [
        of_template(),
        with(true),
        with(true).condition(injected.clone()),
        with(false).condition(injected),
    ];
    assert_eq!(
        buffers.map(|buffer| buffer.build().state().state),
        [
            State::Unnoticed,
            State::Resolved,
            State::Requested,
            State::NotReady
        ]
    );
}

#[test]
fn a_quota_is_enforced_under_either_name_of_its_condition_and_never_has_less_than_nothing_left() {
    let quota = CapacityQuota::builder("gpus")
        .limit("cpu", "8")
        .limit(quota::NODES, "2")
        .used("cpu", "12");
    for name in [quota::VALID, quota::LEGACY_VALID] {
        let with = |status| {
            quota
                .clone()
                .condition(conditions::new(name, status, "Why", ""))
                .build()
        };
        assert_eq!(
            [with(true).is_enforced(), with(false).is_enforced()],
            [true, false]
        );
    }
    assert_eq!(quota.clone().build().remaining(), Ok(None));
    assert_eq!(
        quota
            .used(quota::NODES, "1")
            .build()
            .remaining()
            .unwrap()
            .unwrap()
            .to_string(),
        "cpu=0, nodes=1"
    );
}

#[test]
fn each_mistake_that_the_server_accepts_has_a_code() {
    let mut template = json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "shape" }, "template": { "spec": pod() } });
    let as_usual = lint::objects([&template, &json!(of_template().replicas(1).build())]).concat();
    assert_eq!(as_usual[0].code, lint::Code::UncountedAccelerator);
    for container in template["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
    {
        container["resources"]["requests"]["nvidia.com/gpu"] =
            container["resources"]["limits"]["nvidia.com/gpu"].clone();
    }
    let buffer = |builder: BufferBuilder| json!(builder.build());
    let selecting = |operator: &str, values: Value| {
        let selector = json!({ "matchExpressions": [{ "key": "pool", "operator": operator, "values": values }] });
        let mut quota = json!(CapacityQuota::builder("q").limit("cpu", "1").build());
        quota["spec"]["selector"] = selector;
        quota
    };
    for (object, expected) in [
        (
            buffer(of_template().replicas(1).limit("nvidia.com/gpu", "8")),
            "",
        ),
        (
            buffer(of_deployment().percentage(10).limit("memory", "1Gi")),
            "",
        ),
        (buffer(CapacityBuffer::builder("b").replicas(1)), "bad-spec"),
        (
            buffer(of_template().replicas(1).strategy("active-capacity")),
            "bad-spec",
        ),
        (buffer(of_deployment()), "bad-spec"),
        (
            buffer(
                of_deployment()
                    .scalable("", "Deployment", "web")
                    .replicas(1),
            ),
            "bad-spec",
        ),
        (
            buffer(
                of_deployment()
                    .scalable("apps/v1", "Deployment", "web")
                    .replicas(1),
            ),
            "bad-spec",
        ),
        (buffer(of_template().limit("memory", "1Gi")), "bad-spec"),
        (
            buffer(of_template().pod_template("other").replicas(1)),
            "missing-template",
        ),
        (buffer(of_template().replicas(1).percentage(10)), "bad-spec"),
        (selecting("In", json!(["a"])), ""),
        (selecting("Near", json!(["a"])), "bad-spec"),
        (selecting("In", json!([])), "bad-spec"),
        (selecting("Exists", json!(["a"])), "bad-spec"),
    ] {
        provreq_api::validation::Validator::for_object(&object)
            .unwrap()
            .create(object.clone())
            .unwrap();
        let warnings = lint::objects([&template, &object]).concat();
        assert_eq!(
            warnings
                .iter()
                .map(|warning| warning.code.as_str())
                .collect::<String>(),
            expected,
            "{object}"
        );
    }
}

#[test]
fn a_manifest_is_converted_where_the_kind_has_the_version() {
    let text = json!(of_template().replicas(1).build()).to_string();
    for (version, expected) in [
        (Some("v1alpha1"), "v1alpha1"),
        (Some("v1"), "v1beta1"),
        (None, "v1beta1"),
    ] {
        let mut document = manifest::read("f", text.as_bytes()).unwrap().remove(0);
        document.convert(version).unwrap();
        assert_eq!(
            document.value()["apiVersion"],
            format!("autoscaling.x-k8s.io/{expected}")
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_pod_needs_the_same_before_and_after_the_servers_defaults() {
    let cluster = shared().cluster().await;
    let container = |name, resources| json!({ "name": name, "image": "i", "resources": resources });
    let limits = |cpu| json!({ "limits": { "cpu": cpu } });
    for spec in [
        json!({ "containers": [container("a", limits("2"))], "initContainers": [container("b", limits("3"))] }),
        json!({ "containers": [container("a", json!({}))], "resources": limits("5") }),
        json!({ "containers": [container("a", limits("2"))], "resources": limits("5") }),
    ] {
        let pod =
            json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "p" }, "spec": spec });
        let url = raw::collection(&pod, &cluster.namespace) + "?dryRun=All";
        let stored = raw::call(&cluster.client, "POST", &url, raw::JSON, &pod)
            .await
            .body;
        let [written, defaulted] = [&pod, &stored]
            .map(|pod| Resources::of_pod(&from_value(pod["spec"].clone()).unwrap()).unwrap());
        assert_eq!(written, defaulted, "{stored}");
    }
}
