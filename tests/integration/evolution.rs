//! Versions that differ, the conversion webhook, storage migration, and an API built from outside.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionSpec,
};
use kube::{ResourceExt, api::PatchParams};
use provreq_api::{conditions, crds, v1::ProvisioningRequest};
use provreq_client::{
    Error,
    apply::{ApplyConfiguration, ExtractError},
    crd::{self, CrdError},
    fake::FakeCluster,
};
use provreq_examples::{
    generated::{self, apply::widgets_v1, clientset::Clientset, webhooks::convert_widget},
    widgets::{v1alpha1, v1beta1},
};
use serde_json::{Value, json};
use tokio::time::sleep;
use vitess_topo::{
    apply::topo_v1beta1::{DataApply, VitessTopoNodeApply, VitessTopoNodeBodyApply},
    v1beta1::VitessTopoNode,
};

use crate::support::{
    Cluster, Plane, eventually, next, only_v1beta1, program::example, raw, request, root,
};

on_both!(a_kind_without_a_spec_is_applied_extracted_and_watched);

/// One widget in each version: `v1alpha1`, `v1beta1` and `v1`.
fn widget() -> [Value; 3] {
    let object = |version, spec| json!({ "apiVersion": format!("widgets.example.com/{version}"), "kind": "Widget", "metadata": { "name": "w" }, "spec": spec });
    let path = json!({ "path": ["a", "b"] });
    let name = json!({ "name": "a/b" });
    let newer = |size: &str| json!({ size: 3, "timeout": { "seconds": 9 }, "paused": false, "finish": "Gloss", "parts": [name], "spares": { "top": [name] }, "mount": { "bracket": name } });
    let oldest = json!({ "size": 3, "timeoutSeconds": 9, "debug": false, "finish": "Shiny", "parts": [path], "spares": { "top": [path] }, "mount": { "bracket": path } });
    [
        object("v1alpha1", oldest),
        object("v1beta1", newer("size")),
        object("v1", newer("replicas")),
    ]
}

fn review(desired: &str, objects: &[Value]) -> Value {
    let request = json!({ "uid": "id", "desiredAPIVersion": desired, "objects": objects });
    let review = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request });
    json!(convert_widget(serde_json::from_value(review).unwrap()))["response"].take()
}

#[test]
fn every_version_converts_to_every_other() {
    for expected in widget() {
        let response = review(expected["apiVersion"].as_str().unwrap(), &widget());
        assert_eq!(
            (&response["uid"], &response["convertedObjects"]),
            (&json!("id"), &json!([expected, expected, expected]))
        );
    }
    let mut oldest: v1alpha1::Widget = serde_json::from_value(widget()[0].clone()).unwrap();
    oldest.spec.mount = Some(v1alpha1::Mount::Screws { count: 4 }.into());
    assert_eq!(
        v1alpha1::Widget::from(v1beta1::Widget::from(oldest.clone())),
        oldest
    );
    oldest.spec.debug = true;
    assert_eq!(
        v1alpha1::Widget::from(v1beta1::Widget::from(oldest.clone())),
        oldest
    );
}

#[test]
fn an_unknown_version_or_a_malformed_object_is_a_failure() {
    let with = |field: &str, value: Value| {
        let [mut object, ..] = widget();
        object[field] = value;
        object
    };
    for (desired, object, cause) in [
        (
            "widgets.example.com/v2",
            with("status", json!({})),
            "unknown version \"widgets.example.com/v2\"",
        ),
        (
            "widgets.example.com/v1",
            with("apiVersion", json!("v0")),
            "unknown version \"v0\"",
        ),
        (
            "widgets.example.com/v1",
            with("spec", json!({ "size": "big" })),
            "cannot convert \"w\": invalid type",
        ),
        ("widgets.example.com/v1", json!(7), "its kind is null"),
    ] {
        let response = review(desired, &[widget()[2].clone(), object]);
        assert_eq!(
            (
                &response["result"]["status"],
                &response["uid"],
                &response["convertedObjects"]
            ),
            (&json!("Failure"), &json!("id"), &json!([]))
        );
        assert!(
            response["result"]["message"]
                .as_str()
                .unwrap()
                .contains(cause),
            "{response}"
        );
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A server that converts widgets through the example.
async fn with_webhook() -> (Running, Plane) {
    let mut webhook = Running(
        example("webhook --listen 127.0.0.1:0")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let client_config = BufReader::new(webhook.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let mut crd = generated::crds::widgets();
    crd.spec
        .conversion
        .as_mut()
        .unwrap()
        .webhook
        .as_mut()
        .unwrap()
        .client_config = serde_json::from_str(&client_config).unwrap();
    let plane = Plane::empty();
    plane.install(&crd).await;
    (webhook, plane)
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn applies_in_any_two_versions_merge_and_prune_as_in_one() {
    let (_webhook, plane) = with_webhook().await;
    check_applies_in_any_two_versions(plane.cluster().await).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_renamed_version_is_retired_with_its_owners_and_no_apply_fails_meanwhile() {
    const NAME: &str = "widgets.widgets.example.com";
    let (webhook, plane) = with_webhook().await;
    let cluster = plane.cluster().await;
    let connection = cluster.clients.connection();
    let apply = async |name: &str, manager: &str, object: &Value| {
        let mut object = object.clone();
        object["metadata"]["name"] = name.into();
        let url = format!(
            "{}/{name}?fieldManager={manager}",
            raw::collection(&object, &cluster.namespace)
        );
        raw::call(&cluster.client, "PATCH", &url, raw::APPLY, &object).await
    };
    let crds = connection.cluster_scoped::<Crd>();
    let edit = async |change: fn(&mut CustomResourceDefinitionSpec)| {
        crds.modify(NAME, |crd| change(&mut crd.spec))
            .await
            .unwrap();
        sleep(Duration::from_secs(2)).await;
    };
    edit(|spec| {
        spec.versions
            .iter_mut()
            .for_each(|version| version.storage = version.name == "v1beta1")
    })
    .await;
    let [oldest, middle, stored] = widget();
    for (name, object) in [("old", &oldest), ("middle", &middle), ("busy", &middle)] {
        assert_eq!(apply(name, "a", object).await.code, 201);
    }

    let labelled = |value: usize| json!({ "apiVersion": stored["apiVersion"], "kind": "Widget", "metadata": { "labels": { "round": value.to_string() } } });
    let applying = async {
        for round in 0.. {
            let answer = apply("busy", "b", &labelled(round)).await;
            assert_eq!(answer.code, 200, "{}", answer.body);
            sleep(Duration::from_millis(250)).await;
        }
    };
    let retiring = async {
        edit(|spec| {
            spec.versions
                .iter_mut()
                .for_each(|version| version.storage = version.name == "v1")
        })
        .await;
        let migrate =
            || crd::migrate_storage(connection, NAME, |_| {}).with_handler(convert_widget);
        assert_eq!(migrate().await.unwrap().rewritten, 3);
        edit(|spec| {
            spec.versions
                .iter_mut()
                .for_each(|version| version.served = version.storage)
        })
        .await;
        migrate().await.unwrap();
        edit(|spec| {
            spec.versions.retain(|version| version.storage);
            spec.conversion = None;
        })
        .await;
        drop(webhook);
        sleep(Duration::from_secs(1)).await;
    };
    tokio::select! {
        () = applying => {}
        () = retiring => {}
    }

    for name in ["old", "middle"] {
        let mut other = stored.clone();
        other["spec"] = json!({ "replicas": 4, "timeout": { "seconds": 1 } });
        let conflict = apply(name, "b", &other).await;
        let message = conflict.body["message"].as_str().unwrap();
        assert!(
            conflict.code == 409
                && message.contains(".spec.replicas")
                && message.contains(".spec.timeout"),
            "{message}"
        );

        let mut fewer = stored.clone();
        fewer["spec"].as_object_mut().unwrap().remove("finish");
        assert_eq!(apply(name, "a", &fewer).await.body["spec"], fewer["spec"]);
    }
}

#[tokio::test]
async fn the_fake_converts_with_the_generated_handler() {
    let fake = FakeCluster::without_crds();
    assert!(
        fake.convert_with::<v1beta1::Widget>(convert_widget)
            .is_err()
    );
    fake.add_crd(&generated::crds::widgets()).unwrap();
    fake.convert_with::<v1beta1::Widget>(convert_widget)
        .unwrap();
    check_applies_in_any_two_versions(Cluster::new(fake.client(), "ml")).await;
}

async fn check_applies_in_any_two_versions(cluster: Cluster) {
    let send = async |method, name: &str, query: &str, object: &Value| {
        let url = format!(
            "{}/{name}?{query}",
            raw::collection(object, &cluster.namespace)
        );
        let mut object = object.clone();
        object["metadata"]["name"] = name.into();
        let content_type = if method == "PATCH" {
            raw::APPLY
        } else {
            raw::JSON
        };
        let answer = raw::call(&cluster.client, method, &url, content_type, &object).await;
        assert!(answer.code < 300, "{name}: {}", answer.body);
        answer.body
    };
    let with_spec = |like: &Value, spec: Value| json!({ "apiVersion": like["apiVersion"], "kind": "Widget", "spec": spec });
    let [oldest, _, stored] = widget();

    for (from, first) in widget().iter().enumerate() {
        for (to, second) in widget().iter().enumerate() {
            let name = &format!("w{from}{to}");
            send("PATCH", name, "fieldManager=a", first).await;
            // Another manager owns a part of a struct that is converted by hand, and a field that is carried.
            let part = with_spec(
                &oldest,
                json!({ "mount": oldest["spec"]["mount"], "debug": true }),
            );
            send("PATCH", name, "fieldManager=b&force=true", &part).await;

            let mut fewer = second.clone();
            fewer["spec"]
                .as_object_mut()
                .unwrap()
                .retain(|name, _| !["finish", "mount", "debug"].contains(&name.as_str()));
            send("PATCH", name, "fieldManager=a", &fewer).await;
            let mut expected = oldest["spec"].clone();
            expected.as_object_mut().unwrap().remove("finish");
            expected["debug"] = true.into();
            assert_eq!(
                send("GET", name, "", &oldest).await["spec"],
                expected,
                "{name}"
            );
        }
    }

    send(
        "PATCH",
        "w00",
        "fieldManager=c&force=true",
        &with_spec(&stored, json!({ "paused": true })),
    )
    .await;
    let mut read = send("GET", "w00", "", &oldest).await;
    read["spec"]["size"] = 4.into();
    assert_eq!(send("PUT", "w00", "", &read).await["spec"]["debug"], true);
    let live = send("GET", "w00", "", &stored).await;
    assert_eq!(
        (&live["spec"]["replicas"], &live["spec"]["paused"]),
        (&json!(4), &json!(true))
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_server_calls_the_example_webhook() {
    let (_webhook, plane) = with_webhook().await;
    let cluster = plane.cluster().await;
    let clients = Clientset::new(cluster.client);
    let namespace = cluster.namespace;
    let [oldest, middle, stored] = widget();

    let created = clients
        .widgets_v1alpha1()
        .widgets(&namespace)
        .create(
            &Default::default(),
            &serde_json::from_value(oldest.clone()).unwrap(),
        )
        .await;
    assert_eq!(json!(created.unwrap().spec), oldest["spec"]);
    assert_eq!(
        json!(
            clients
                .widgets_v1beta1()
                .widgets(&namespace)
                .get("w")
                .await
                .unwrap()
                .spec
        ),
        middle["spec"]
    );
    let widgets = clients.widgets_v1().widgets(&namespace);
    assert_eq!(json!(widgets.get("w").await.unwrap().spec), stored["spec"]);

    // An atomic struct is extracted whole, and only in the version that applied it.
    let spec = widgets_v1::WidgetSpecApply::default()
        .with_timeout(widgets_v1::TimeoutApply::default().with_seconds(1));
    widgets
        .apply(
            &PatchParams::apply("m").force(),
            &widgets_v1::WidgetApply::new("w").with_spec(spec.clone()),
        )
        .await
        .unwrap();
    assert_eq!(
        widgets
            .extract::<widgets_v1::WidgetApply>("w", "m")
            .await
            .unwrap()
            .spec,
        Some(spec)
    );
    let older = clients.widgets_v1beta1().widgets(&namespace);
    let other = older
        .extract::<generated::apply::widgets_v1beta1::WidgetApply>("w", "m")
        .await;
    assert!(matches!(other, Err(ExtractError::OtherVersion(_))));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn objects_stored_as_v1beta1_survive_the_upgrade_and_its_removal() {
    const NAME: &str = "provisioningrequests.autoscaling.x-k8s.io";
    let plane = Plane::empty();
    plane.install(&only_v1beta1()).await;
    let clusters = [plane.cluster().await, plane.cluster().await];
    let create = async |index: usize| {
        let cluster = &clusters[index % 2];
        let name = format!("r{index:03}");
        let mut live = cluster
            .create(request(&name).parameter("index", index.to_string()))
            .await;
        live.set_condition(conditions::new(
            conditions::ACCEPTED,
            true,
            "Accepted",
            &name,
        ))
        .unwrap();
        cluster
            .requests()
            .replace_status(&name, &Default::default(), &live)
            .await
    };
    let mut before: Vec<_> = stream::iter(0..300)
        .map(create)
        .buffered(8)
        .try_collect()
        .await
        .unwrap();
    plane.apply_crds(&root().join("api/crds")).unwrap();
    let stored_versions = || {
        plane
            .kubectl(
                &[
                    "get",
                    "crd",
                    NAME,
                    "-o",
                    "jsonpath={.status.storedVersions}",
                ],
                "",
            )
            .unwrap()
    };
    let connection = clusters[0].clients.connection();

    // A policy refuses one object, so the first run must not trim the list.
    let rule = json!({ "apiGroups": ["autoscaling.x-k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"] });
    let policy = |kind, spec| {
        json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": "p" }, "spec": spec }).to_string()
    };
    let policy = policy(
        "ValidatingAdmissionPolicy",
        json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [{ "expression": "object.metadata.name != 'r000'" }] }),
    ) + &policy(
        "ValidatingAdmissionPolicyBinding",
        json!({ "policyName": "p", "validationActions": ["Deny"] }),
    );
    plane.kubectl(&["create", "-f", "-"], &policy).unwrap();
    // Between the two pages, one object of the second is written and another deleted.
    let mut reports = Vec::new();
    let meddle = |progress: crd::Migration| {
        if reports.is_empty() {
            plane
                .kubectl(
                    &[
                        "label",
                        "provreq",
                        "r297",
                        "written=meanwhile",
                        "-n",
                        &clusters[1].namespace,
                    ],
                    "",
                )
                .unwrap();
            plane
                .kubectl(
                    &["delete", "provreq", "r299", "-n", &clusters[1].namespace],
                    "",
                )
                .unwrap();
        }
        reports.push((progress.rewritten, progress.vanished, progress.failed));
    };
    assert!(matches!(
        crd::migrate_storage(connection, NAME, meddle).await,
        Err(CrdError::Incomplete { .. })
    ));
    assert_eq!(
        (reports, stored_versions()),
        (vec![(249, 0, 1), (298, 1, 1)], r#"["v1beta1","v1"]"#.into())
    );

    plane.kubectl(&["delete", "-f", "-"], &policy).unwrap();
    assert_eq!(
        crd::migrate_storage(connection, NAME, |_| {})
            .await
            .unwrap()
            .rewritten,
        299
    );
    assert_eq!(stored_versions(), r#"["v1"]"#);
    assert_eq!(
        crd::migrate_storage(connection, NAME, |_| {})
            .await
            .unwrap()
            .rewritten,
        299
    );

    let mut only_v1 = crds::provisioning_requests();
    only_v1.spec.versions.truncate(1);
    plane.install(&only_v1).await;
    let older = clusters[0]
        .clients
        .autoscaling_v1beta1()
        .all_provisioning_requests();
    eventually("v1beta1 is gone", async || {
        matches!(
            older.list(&Default::default()).await,
            Err(Error::VersionNotServed { .. })
        )
    })
    .await;
    // After a restart, nothing can come from a cache.
    let _plane = plane.restarted().await;
    let mut after: Vec<ProvisioningRequest> = clusters[0]
        .clients
        .autoscaling()
        .all_provisioning_requests()
        .list_stream(&Default::default())
        .try_collect()
        .await
        .unwrap();
    after.sort_by_key(ResourceExt::name_any);
    before.pop();
    assert!(
        after
            .iter()
            .map(|found| (&found.spec, &found.status))
            .eq(before.iter().map(|found| (&found.spec, &found.status)))
    );
    assert!(
        after
            .iter()
            .zip(&before)
            .all(|(after, before)| after.resource_version() != before.resource_version())
    );
    assert_eq!(after[297].labels()["written"], "meanwhile");
    let applied = provreq_client::apply::autoscaling_v1::ProvisioningRequestApply::new("r000")
        .with_label("a", "b");
    let live = clusters[0]
        .requests()
        .apply(&PatchParams::apply("m"), &applied)
        .await
        .unwrap();
    assert_eq!(
        live.managed_fields().len(),
        3,
        "the earlier owners are kept"
    );
}

#[test]
fn a_key_is_named_by_its_fnv_1a_hash() {
    assert_eq!(
        vitess_topo::object_name("a"),
        format!("vt-{}", 0xaf63_dc4c_8601_ec8c_u64)
    );
}

async fn a_kind_without_a_spec_is_applied_extracted_and_watched(cluster: Cluster) {
    let nodes = vitess_topo::Clientset::new(cluster.client)
        .topo_v1beta1()
        .vitess_topo_nodes(&cluster.namespace);
    let body = |value| {
        VitessTopoNodeBodyApply::default()
            .with_data(DataApply::default().with_key("/a/b").with_value(value))
    };
    let node =
        |value| VitessTopoNodeApply::new(&vitess_topo::object_name("/a/b")).with_spec(body(value));
    let live = nodes
        .apply(&PatchParams::apply("m"), &node("aGk="))
        .await
        .unwrap();
    assert_eq!(
        (json!(live)["data"]["key"].as_str(), &live.spec),
        (Some("/a/b"), &VitessTopoNode::holding("/a/b", b"hi").spec)
    );
    assert_eq!(
        nodes
            .extract::<VitessTopoNodeApply>(&vitess_topo::object_name("/a/b"), "m")
            .await
            .unwrap()
            .spec,
        Some(body("aGk="))
    );
    assert_eq!(
        next(&mut nodes.informer().events())
            .await
            .object()
            .value()
            .unwrap(),
        b"hi"
    );
    assert!(matches!(
        nodes.apply(&PatchParams::apply("m"), &node("aGk")).await,
        Err(Error::Invalid { .. })
    ));
}
