//! The typed client: versions, errors, warnings, deadlines and URLs.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream};
use http_body_util::StreamBody;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams, WatchEvent},
};
use provreq_api::{
    conditions::{self, Phase},
    crds, v1, v1beta1,
};
use provreq_client::{
    Clientset, Connection, Error, Verb,
    apply::{ApplyConfiguration, autoscaling_v1::ProvisioningRequestApply},
    crd::{self, CrdError, IfExists, Installed},
    fake::{FakeCluster, Fault},
    provision::ProvisionError,
};
use provreq_control_plane::User;
use serde_json::json;
use tokio::time::error::Elapsed;

use crate::support::{Cluster, Plane, eventually, next, only_v1beta1, request, root, shared};

on_both!(
    each_version_reads_watches_and_updates_the_other,
    a_spec_change_is_refused_with_its_field,
    warnings_arrive_once_each,
    concurrent_modifications_all_land,
);

async fn each_version_reads_watches_and_updates_the_other(cluster: Cluster) {
    let newer = cluster
        .clients
        .autoscaling_v1()
        .provisioning_requests(&cluster.namespace);
    let older = cluster
        .clients
        .autoscaling_v1beta1()
        .provisioning_requests(&cluster.namespace);
    let start = newer
        .list(&Default::default())
        .await
        .unwrap()
        .metadata
        .resource_version
        .unwrap();
    let accepted = conditions::new(conditions::ACCEPTED, true, "Accepted", "");

    let mut events = newer.watch(&Default::default(), &start).await.unwrap();
    let created = older
        .create(
            &Default::default(),
            &request("a").parameter("k", "v").build().into(),
        )
        .await
        .unwrap();
    let mut read = newer.get("a").await.unwrap();
    assert_eq!(read, created.into());
    assert!(matches!(next(&mut events).await.unwrap(), WatchEvent::Added(seen) if seen == read));
    read.set_condition(accepted.clone()).unwrap();
    let updated = newer
        .replace_status("a", &Default::default(), &read)
        .await
        .unwrap();
    assert_eq!(updated.phase().phase, Phase::Accepted);
    assert!(
        matches!(next(&mut events).await.unwrap(), WatchEvent::Modified(seen) if seen == updated)
    );

    let mut events = older
        .watch(&Default::default(), &updated.resource_version().unwrap())
        .await
        .unwrap();
    let created = newer
        .create(&Default::default(), &request("b").build())
        .await
        .unwrap();
    let read = older.get_status("b").await.unwrap();
    assert_eq!(read, v1beta1::ProvisioningRequest::from(created));
    assert!(matches!(next(&mut events).await.unwrap(), WatchEvent::Added(seen) if seen == read));
    let patch = Patch::Merge(
        json!({ "status": { "conditions": [accepted], "provisioningClassDetails": { "k": "v" } } }),
    );
    let updated = older
        .patch_status("b", &Default::default(), &patch)
        .await
        .unwrap();
    assert!(
        matches!(next(&mut events).await.unwrap(), WatchEvent::Modified(seen) if seen == updated)
    );
    assert_eq!(newer.api().unwrap().get("b").await.unwrap(), updated.into());
}

async fn a_spec_change_is_refused_with_its_field(cluster: Cluster) {
    let mut live = cluster.create(request("r")).await;
    live.spec.pod_sets[0].count += 1;
    let Err(Error::Invalid { causes, .. }) = cluster
        .requests()
        .replace("r", &Default::default(), &live)
        .await
    else {
        panic!()
    };
    assert!(
        causes.len() == 1
            && causes[0].field == "spec.podSets"
            && causes[0].message.contains("immutable"),
        "{causes:?}"
    );
}

async fn warnings_arrive_once_each(cluster: Cluster) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let connection = Connection::new(cluster.client)
        .with_warning_handler(move |text| record.lock().unwrap().push(text.to_owned()));
    let requests = Clientset::from(connection)
        .autoscaling_v1beta1()
        .provisioning_requests(&cluster.namespace);
    requests
        .api()
        .unwrap()
        .create(&Default::default(), &request("r").build().into())
        .await
        .unwrap();
    assert_eq!(seen.lock().unwrap().len(), 1);
    for _ in 0..2 {
        requests
            .patch(
                "r",
                &Default::default(),
                &Patch::Merge(json!({ "typo": 1 })),
            )
            .await
            .unwrap();
    }
    let deprecation = "autoscaling.x-k8s.io/v1beta1 ProvisioningRequest is deprecated; use autoscaling.x-k8s.io/v1";
    assert_eq!(
        *seen.lock().unwrap(),
        [deprecation, "unknown field \"typo\""]
    );
}

async fn concurrent_modifications_all_land(cluster: Cluster) {
    cluster.create(request("r")).await;
    let requests = cluster.requests();
    let add = |type_: &'static str| {
        requests.modify_status("r", move |live| {
            _ = live
                .set_condition(conditions::new(type_, true, "R", ""))
                .unwrap()
        })
    };
    futures::future::try_join_all(
        [
            conditions::ACCEPTED,
            conditions::PROVISIONED,
            conditions::FAILED,
            conditions::BOOKING_EXPIRED,
        ]
        .map(add),
    )
    .await
    .unwrap();
    assert_eq!(requests.get("r").await.unwrap().conditions().len(), 4);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn follows_a_cluster_from_no_crd_through_each_served_version() {
    let plane = Plane::empty();
    let cluster = plane.cluster().await;
    let negotiating = cluster.requests();
    let fixed = cluster
        .clients
        .autoscaling_v1()
        .provisioning_requests(&cluster.namespace);
    for client in [&negotiating, &fixed] {
        let error = client.get_opt("r").await.unwrap_err();
        assert!(
            matches!(error, Error::CrdNotInstalled { .. })
                && error.to_string().contains("kubectl apply"),
            "{error}"
        );
    }

    let install = async |crd| {
        crd::install(cluster.clients.connection(), &crd, IfExists::Keep)
            .await
            .unwrap()
    };
    assert_eq!(install(only_v1beta1()).await, Installed::Created);
    assert_eq!(
        install(crds::provisioning_requests()).await,
        Installed::Kept
    );
    assert!(
        matches!(fixed.get("r").await, Err(Error::VersionNotServed { served, .. }) if served == ["v1beta1"])
    );
    let created: v1::ProvisioningRequest = cluster.create(request("r")).await;
    let replaced = negotiating
        .replace("r", &Default::default(), &created)
        .await
        .unwrap();
    let applied = ProvisioningRequestApply::new("r").with_label("a", "b");
    assert_eq!(
        negotiating
            .apply(&PatchParams::apply("m"), &applied)
            .await
            .unwrap()
            .spec,
        replaced.spec
    );
    assert_eq!(
        negotiating.api_version().await.unwrap(),
        "autoscaling.x-k8s.io/v1beta1"
    );
    let mut events = negotiating.informer().events();
    assert_eq!(next(&mut events).await.object().labels()["a"], "b");

    let mut newer = crds::provisioning_requests();
    newer.spec.versions[1].served = false;
    plane.install(&newer).await;
    eventually("v1 is chosen", async || {
        negotiating.get("r").await.is_ok()
            && negotiating.api_version().await.unwrap().ends_with("/v1")
    })
    .await;
    negotiating.delete("r", &Default::default()).await.unwrap();
    assert!(matches!(
        next(&mut events).await,
        provreq_client::informer::Event::Deleted(_)
    ));
    plane.apply_crds(&root().join("api/crds")).unwrap();
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn kubectl_shows_the_printer_columns() {
    let cluster = shared().cluster().await;
    cluster.create(request("r")).await;
    let wait = |live: &mut v1::ProvisioningRequest| {
        live.set_condition(conditions::new(conditions::ACCEPTED, true, "R", ""))
            .unwrap();
        live.set_condition(conditions::new(conditions::PROVISIONED, false, "R", ""))
            .unwrap();
    };
    cluster.requests().modify_status("r", wait).await.unwrap();
    let table = shared()
        .kubectl(&["get", "provreq", "-n", &cluster.namespace], "")
        .unwrap();
    let words: Vec<_> = table.split_whitespace().take(10).collect();
    assert_eq!(
        words.join(" "),
        "NAME CLASS ACCEPTED PROVISIONED FAILED AGE r check-capacity.autoscaling.x-k8s.io True False"
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn forbidden_names_the_verb_and_resource_and_a_missing_namespace_is_not_found() {
    let error = Cluster::new(shared().client(User::Restricted), "default")
        .requests()
        .get_status("r")
        .await
        .unwrap_err();
    assert!(matches!(&error, Error::Forbidden { call, .. } if call.verb == Verb::Get));
    assert!(
        error.to_string().starts_with(
            "forbidden to get provisioningrequests.autoscaling.x-k8s.io/status default/r"
        ),
        "{error}"
    );

    let nowhere = Cluster::new(shared().client(User::Admin), "nowhere").requests();
    let error = nowhere
        .create(&Default::default(), &request("r").build())
        .await
        .unwrap_err();
    assert!(
        matches!(error, Error::NotFound { .. })
            && error.to_string().contains("namespaces \"nowhere\""),
        "{error}"
    );
}

#[tokio::test]
async fn no_name_or_namespace_changes_the_url() {
    let fake = FakeCluster::new();
    let client = |namespace: &str| {
        fake.clientset()
            .autoscaling_v1()
            .provisioning_requests(namespace)
    };
    for bad in [
        "",
        ".",
        "..",
        "a/status",
        "../other",
        "a?watch=true",
        "a%2Fb",
    ] {
        for (namespace, name) in [("ml", bad), (bad, "r")] {
            let client = client(namespace);
            let patch = Patch::Merge(json!({}));
            let errors = [
                client.get_opt(name).await.err(),
                client.delete(name, &Default::default()).await.err(),
                client
                    .patch_status(name, &Default::default(), &patch)
                    .await
                    .err(),
                client
                    .replace(name, &Default::default(), &request("r").build())
                    .await
                    .err(),
            ];
            assert!(
                errors
                    .iter()
                    .all(|error| matches!(error, Some(Error::InvalidName { .. }))),
                "{namespace:?} {name:?}"
            );
        }
        assert!(
            matches!(
                client(bad).api(),
                Err(Error::InvalidName {
                    what: "namespace",
                    ..
                })
            ),
            "{bad:?}"
        );
        let deleted = client(bad)
            .delete_collection(&Default::default(), &Default::default())
            .await;
        assert!(
            matches!(
                deleted,
                Err(Error::InvalidName {
                    what: "namespace",
                    ..
                })
            ),
            "{bad:?}"
        );
    }
    assert_eq!(fake.calls(), []);
    assert_eq!(client("ml").get_opt("a#b c").await.unwrap(), None);
    assert_eq!(fake.calls()[0].call.name.as_deref(), Some("a#b c"));
}

#[tokio::test(start_paused = true)]
async fn no_call_waits_for_ever_on_a_silent_server() {
    for sends_headers in [false, true] {
        let silent = tower::service_fn(move |_| async move {
            if !sends_headers {
                std::future::pending::<()>().await;
            }
            let body = StreamBody::new(stream::pending::<
                std::io::Result<http_body::Frame<bytes::Bytes>>,
            >());
            std::io::Result::Ok(http::Response::new(body))
        });
        let clients = Clientset::from(
            Connection::new(kube::Client::new(silent, "ml")).with_timeout(Duration::from_secs(3)),
        );
        let requests = clients.autoscaling_v1().provisioning_requests("ml");
        let watch = async {
            requests
                .watch(&Default::default(), "0")
                .await?
                .next()
                .await
                .unwrap()
                .map(drop)
        };
        let negotiate = clients
            .autoscaling()
            .provisioning_requests("ml")
            .get("r")
            .await
            .map(drop);
        for result in [requests.get("r").await.map(drop), negotiate, watch.await] {
            assert!(matches!(result, Err(Error::Timeout { .. })), "{result:?}");
        }
        let started = tokio::time::Instant::now();
        let plain = requests.api().unwrap().get("r").await;
        assert!(
            matches!(&plain, Err(kube::Error::Service(cause)) if cause.is::<Elapsed>()),
            "{plain:?}"
        );
        assert_eq!(started.elapsed(), Duration::from_secs(3));
    }
}

#[tokio::test(start_paused = true)]
async fn modify_gives_up_after_ten_conflicts_and_writes_nothing_for_no_change() {
    let fake = FakeCluster::new();
    fake.seed(&request("r").namespace("ml").build()).unwrap();
    fake.inject(Fault::fail(409).verb(Verb::Patch).times(100));
    let requests = fake
        .clientset()
        .autoscaling_v1()
        .provisioning_requests("ml");
    requests.modify("r", |_| {}).await.unwrap();
    let result = requests
        .modify("r", |live| live.finalizers_mut().push("a/b".into()))
        .await;
    assert!(matches!(result, Err(Error::Conflict { .. })));
    assert_eq!(
        fake.calls()
            .iter()
            .filter(|logged| logged.call.verb == Verb::Patch)
            .count(),
        10
    );
}

#[tokio::test]
async fn futures_can_be_spawned() {
    let clients = FakeCluster::new().clientset();
    let task = tokio::spawn(async move {
        let connection = clients.connection();
        let requests = clients.autoscaling().provisioning_requests("ml");

        crd::install(connection, &crds::provisioning_requests(), IfExists::Keep)
            .await
            .unwrap();
        let migrated = crd::migrate_storage(connection, "absent", |_| {}).await;
        assert!(
            matches!(migrated, Err(CrdError::Client(Error::NotFound { .. }))),
            "{migrated:?}"
        );

        let applied = requests
            .apply(
                &PatchParams::apply("m"),
                &ProvisioningRequestApply::new("r"),
            )
            .await;
        assert!(matches!(applied, Err(Error::Invalid { .. })));
        assert!(matches!(
            requests.modify("r", |_| {}).await,
            Err(Error::NotFound { .. })
        ));
        assert!(matches!(
            clients.explain("ml", "r").await,
            Err(Error::NotFound { .. })
        ));
        assert!(matches!(
            clients.provision("ml", "r").submit().await,
            Err(ProvisionError::NoPodSets)
        ));
    });
    task.await.unwrap();
}
