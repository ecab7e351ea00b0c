//! What only the fake has: seeding, the call log, faults and its limits.

use std::{fs, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::PodTemplate};
use kube::{
    Api, ResourceExt,
    api::{ListParams, WatchEvent},
    runtime::{Controller, controller::Action},
};
use provreq_api::{conditions::Phase, crds, manifest::ErrorKind, v1::ProvisioningRequest};
use provreq_client::{
    Error, Verb,
    fake::{self, FakeCluster, Fault, SetupError},
};
use provreq_examples::{generated, widgets};
use serde_json::json;
use tokio::time::Instant;

use crate::support::{Cluster, case, gadget_crd, next, raw, request};

fn start() -> (FakeCluster, Cluster) {
    let fake = FakeCluster::new();
    (fake.clone(), Cluster::new(fake.client(), "ml"))
}

#[tokio::test]
async fn a_dump_seeds_objects_with_their_status_and_bad_seeds_are_refused() {
    let (fake, cluster) = start();
    fake.seed_manifest(fs::read(case("manifests/queued-dump.yaml")).unwrap())
        .unwrap();
    let seeded = cluster.requests().get("train").await.unwrap();
    assert_eq!(
        (seeded.phase().phase, json!(seeded.creation_timestamp())),
        (Phase::Provisioned, json!("2026-03-02T08:00:00Z"))
    );
    fake.seed_manifest(fs::read(case("gadgets.yaml")).unwrap())
        .unwrap();
    for (object, cause) in [
        (json!(seeded), "already exists"),
        (
            json!(request("r").pod_set("t", 0).build()),
            "spec.podSets[1].count",
        ),
        (
            json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": 1 }),
            "metadata",
        ),
        (
            json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": [] }),
            "metadata",
        ),
        (json!(Deployment::default()), "add_builtin"),
        (json!(7), "add_builtin"),
    ] {
        let error = fake.seed(&object).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn faults_strike_the_chosen_calls_and_the_log_shows_them() {
    let (fake, cluster) = start();
    fake.inject(Fault::fail(500).on::<PodTemplate>());
    fake.inject(
        Fault::fail(503)
            .on::<ProvisioningRequest>()
            .verb(Verb::Get)
            .after(1)
            .times(2),
    );
    fake.inject(Fault::lose_reply().verb(Verb::Create));
    fake.inject(Fault::disconnect().verb(Verb::Delete));
    fake.inject(Fault::delay(Duration::from_secs(7)).verb(Verb::List));

    let requests = cluster.requests();
    let started = Instant::now();
    assert!(
        requests
            .create(&Default::default(), &request("r").build())
            .await
            .unwrap_err()
            .is_transient()
    );
    assert!(
        requests
            .delete("r", &Default::default())
            .await
            .unwrap_err()
            .is_transient()
    );
    for _ in 0..4 {
        let _ = requests.get("r").await;
    }
    assert_eq!(
        requests
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .len(),
        1
    );
    assert_eq!(started.elapsed().as_secs(), 7);
    let calls = fake.calls();
    let codes: Vec<_> = calls
        .iter()
        .map(|logged| logged.code.unwrap_or(0))
        .collect();
    assert_eq!(codes, [0, 0, 200, 503, 503, 200, 200]);
    assert!(
        calls[0].is::<ProvisioningRequest>() && calls[0].body == Some(json!(request("r").build()))
    );
}

#[tokio::test(start_paused = true)]
async fn watches_can_be_cut_and_history_expired() {
    let (fake, cluster) = start();
    let version = cluster
        .create(request("a"))
        .await
        .resource_version()
        .unwrap();
    let requests = cluster.requests();
    let mut events = requests.watch(&Default::default(), &version).await.unwrap();
    fake.cut_watches::<ProvisioningRequest>();
    assert!(matches!(
        next(&mut events).await,
        Err(Error::Transport { .. })
    ));

    cluster.create(request("b")).await;
    let mut pages = requests.list_stream(&ListParams::default().limit(1));
    next(&mut pages).await.unwrap();
    fake.expire_watches::<ProvisioningRequest>();
    assert_eq!(
        next(&mut pages).await.unwrap_err().status().unwrap().code,
        410
    );
    let mut events = requests.watch(&Default::default(), &version).await.unwrap();
    assert!(
        matches!(next(&mut events).await, Ok(WatchEvent::Error(status)) if status.code == 410 && status.reason == "Expired")
    );
    assert!(events.next().await.is_none());
}

#[tokio::test]
async fn the_served_versions_can_be_chosen() {
    let missing = Cluster::new(FakeCluster::without_crds().client(), "ml")
        .requests()
        .get("r")
        .await;
    assert!(matches!(missing, Err(Error::CrdNotInstalled { .. })));
    let (fake, cluster) = start();
    assert!(fake.serve_only::<ProvisioningRequest>(&["v2"]).is_err());
    fake.serve_only::<ProvisioningRequest>(&["v1beta1"])
        .unwrap();
    cluster.create(request("r")).await;
    assert_eq!(fake.calls()[0].version, "v1beta1");
    assert!(matches!(
        cluster
            .clients
            .autoscaling_v1()
            .provisioning_requests("ml")
            .get("r")
            .await,
        Err(Error::VersionNotServed { .. })
    ));
}

#[tokio::test]
async fn what_is_not_supported_says_so() {
    let (fake, cluster) = start();
    fake.add_crd(&generated::crds::widgets()).unwrap();
    let connection = cluster.clients.connection();
    let templates = cluster.templates();
    let errors = [
        connection
            .namespaced::<Deployment>("ml")
            .get_opt("d")
            .await
            .err(),
        connection
            .namespaced::<widgets::v1beta1::Widget>("ml")
            .get_opt("w")
            .await
            .err(),
        templates
            .watch(&kube::api::WatchParams::streaming_lists(), "")
            .await
            .err(),
    ];
    let errors = errors.map(Option::unwrap);
    assert!(
        errors[0].to_string().contains("deployments.apps"),
        "{}",
        errors[0]
    );
    for error in errors {
        assert!(
            error.status().unwrap().code == 501
                && !error.is_transient()
                && error.to_string().contains("does not support"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_check_that_cannot_be_made_passes_only_when_allowed() {
    let (fake, cluster) = start();
    let mut crd = json!(gadget_crd());
    let properties = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    properties["odd"] = json!({ "type": "string", "pattern": r"\Qa\E", "maxLength": 1 });
    fake.add_crd(&serde_json::from_value(crd).unwrap()).unwrap();
    let create = async |value: &str| {
        let gadget = json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": { "name": "g" }, "odd": value });
        raw::call(
            &cluster.client,
            "POST",
            &raw::collection(&gadget, "ml"),
            raw::JSON,
            &gadget,
        )
        .await
        .code
    };
    assert_eq!(create("a").await, 501);
    fake.allow_unsupported();
    assert_eq!([create("aa").await, create("a").await], [422, 201]);
}

#[tokio::test(start_paused = true)]
async fn a_plain_controller_runs_and_timestamps_follow_paused_time() {
    let (_, cluster) = start();
    let api = Api::<ProvisioningRequest>::namespaced(cluster.client.clone(), "ml");
    let reconcile = async |_, _| Ok::<_, Error>(Action::await_change());
    let mut reconciled = Controller::new(api, Default::default())
        .run(reconcile, |_, _, _| Action::await_change(), Arc::new(()))
        .boxed();
    let before = fake::now().0;
    tokio::time::sleep(Duration::from_hours(2)).await;
    let created = cluster.create(request("r")).await;
    assert!(
        (7199..=7201).contains(
            &created
                .creation_timestamp()
                .unwrap()
                .0
                .duration_since(before)
                .as_secs()
        )
    );
    assert_eq!(next(&mut reconciled).await.unwrap().0.name, "r");
}

#[tokio::test]
async fn a_version_that_we_do_not_list_is_seeded_and_applied_once_its_crd_is_added() {
    let object = |version: &str| {
        json!({
            "apiVersion": format!("kueue.x-k8s.io/{version}"),
            "kind": "ProvisioningRequestConfig",
            "metadata": { "name": "gpus" },
        })
    };
    let fake = FakeCluster::new();
    let refusal = fake.seed_manifest(object("v1").to_string()).unwrap_err();
    assert!(
        matches!(refusal, SetupError::Manifest(error) if error.kind == ErrorKind::UnknownVersion)
    );

    let mut crd = crds::provisioning_request_configs();
    crd.spec.versions[1].name = "v1".into();
    fake.add_crd(&crd).unwrap();
    fake.seed_manifest(object("v1").to_string()).unwrap();
    let url = "/apis/kueue.x-k8s.io/v1/provisioningrequestconfigs/gpus?fieldManager=m";
    let answer = raw::call(&fake.client(), "PATCH", url, raw::APPLY, &object("v1")).await;
    assert_eq!(answer.code, 200, "{}", answer.body);
}

#[tokio::test(start_paused = true)]
async fn watches_that_lag_show_a_reconciler_that_trusts_its_cache() {
    for (lag, made) in [(Duration::ZERO, 1), (Duration::from_millis(3500), 4)] {
        let (fake, cluster) = start();
        fake.delay_watches::<ProvisioningRequest>(lag).unwrap();
        let informer = cluster.requests().informer();
        informer
            .wait_for_sync(Duration::from_secs(1))
            .await
            .unwrap();
        // Long enough for the watch to be renewed, which must lose nothing.
        tokio::time::sleep(Duration::from_secs(28)).await;
        for second in 0..10 {
            if informer.lister().is_empty() {
                cluster.create(request(&format!("made-{second}"))).await;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let stored = cluster
            .requests()
            .list(&ListParams::default())
            .await
            .unwrap();
        assert_eq!([stored.items.len(), informer.lister().len()], [made; 2]);
    }
    assert!(
        FakeCluster::new()
            .delay_watches::<Deployment>(Duration::ZERO)
            .is_err()
    );
}
