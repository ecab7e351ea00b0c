//! What the fake and the real server must both do.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use k8s_openapi::api::{batch::v1::Job, core::v1::PodTemplate};
use kube::{
    Resource, ResourceExt,
    api::{
        DeleteParams, ListParams, ObjectMeta, Patch, PostParams, Preconditions, WatchEvent,
        WatchParams,
    },
    core::{GroupVersion, PartialObjectMeta},
};
use provreq_api::{conditions, v1::ProvisioningRequest};
use provreq_client::Error;
use provreq_examples::sample;
use serde_json::{Value, json};

use crate::support::{Cluster, eventually, next, raw, request};

on_both!(
    create_generates_metadata_and_drops_the_status,
    a_dry_run_stores_nothing,
    stale_writes_conflict_and_empty_ones_keep_the_version,
    the_status_subresource_is_apart_from_the_rest,
    selectors_filter_lists,
    pages_show_one_moment,
    objects_enter_and_leave_a_watch_which_ends_with_a_bookmark,
    finalizers_hold_an_object,
    delete_collection_takes_what_matches,
    dependents_follow_the_propagation_policy,
    discovery_lists_versions_and_subresources,
    bad_calls_get_the_same_code_and_reason,
    a_built_in_kind_has_its_status_subresource,
);

async fn names(cluster: &Cluster, params: &ListParams) -> Vec<String> {
    cluster
        .requests()
        .list(params)
        .await
        .unwrap()
        .iter()
        .map(ResourceExt::name_any)
        .collect()
}

async fn create_generates_metadata_and_drops_the_status(cluster: Cluster) {
    let mut sent = request("").detail("k", "v").build();
    sent.metadata.generate_name = Some("p".repeat(70));
    sent.metadata.uid = Some("mine".into());
    let created = cluster
        .requests()
        .create(&Default::default(), &sent)
        .await
        .unwrap();
    let ObjectMeta {
        name,
        uid,
        generation,
        creation_timestamp,
        ..
    } = created.metadata.clone();
    assert_eq!(
        (
            name.unwrap().len(),
            uid.unwrap().len(),
            generation,
            &created.status
        ),
        (63, 36, Some(1), &None)
    );
    assert!(
        jiff::Timestamp::now()
            .duration_since(creation_timestamp.unwrap().0)
            .as_secs()
            < 90
    );
    let again = cluster
        .requests()
        .create(&Default::default(), &request(&created.name_any()).build())
        .await;
    assert!(matches!(again, Err(Error::AlreadyExists { .. })));
    let partial = kube::Api::<PartialObjectMeta<ProvisioningRequest>>::namespaced(
        cluster.client,
        &cluster.namespace,
    );
    assert_eq!(
        partial.list(&Default::default()).await.unwrap().items[0].metadata,
        created.metadata
    );
}

async fn a_dry_run_stores_nothing(cluster: Cluster) {
    let dry_run = PostParams {
        dry_run: true,
        ..Default::default()
    };
    assert!(
        cluster
            .requests()
            .create(&dry_run, &request("r").build())
            .await
            .unwrap()
            .uid()
            .is_some()
    );
    assert_eq!(cluster.requests().get_opt("r").await.unwrap(), None);
    let created = cluster.create(request("r")).await;
    cluster
        .requests()
        .delete("r", &DeleteParams::default().dry_run())
        .await
        .unwrap();
    assert_eq!(cluster.requests().get("r").await.unwrap(), created);
}

async fn stale_writes_conflict_and_empty_ones_keep_the_version(cluster: Cluster) {
    let created = cluster.create(request("r")).await;
    let requests = cluster.requests();
    assert_eq!(
        requests
            .replace("r", &Default::default(), &created)
            .await
            .unwrap(),
        created
    );
    let changed = requests
        .modify("r", |live| live.spec.parameters = Some(Default::default()))
        .await
        .unwrap();
    assert_eq!(changed.metadata.generation, Some(2));
    assert!(matches!(
        requests.replace("r", &Default::default(), &created).await,
        Err(Error::Conflict { .. })
    ));
    for (uid, resource_version) in [
        (Some("other".into()), None),
        (None, created.resource_version()),
    ] {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid,
            resource_version,
        });
        assert!(matches!(
            requests.delete("r", &params).await,
            Err(Error::Conflict { .. })
        ));
    }
}

async fn the_status_subresource_is_apart_from_the_rest(cluster: Cluster) {
    let mut live = cluster.create(request("r")).await;
    let requests = cluster.requests();
    live.set_condition(conditions::new(conditions::ACCEPTED, true, "R", ""))
        .unwrap();
    live.labels_mut().insert("a".into(), "b".into());
    live = requests
        .replace_status("r", &Default::default(), &live)
        .await
        .unwrap();
    assert_eq!(
        (
            live.conditions().len(),
            live.labels().len(),
            live.metadata.generation
        ),
        (1, 0, Some(1))
    );
    live.status = None;
    assert_eq!(
        requests
            .replace("r", &Default::default(), &live)
            .await
            .unwrap()
            .conditions()
            .len(),
        1
    );
}

async fn selectors_filter_lists(cluster: Cluster) {
    for (name, team) in [("a", "x"), ("b", "y"), ("c", "")] {
        cluster.create(request(name).label("team", team)).await;
    }
    cluster.create(request("d")).await;
    for (selector, expected) in [
        ("team", "abc"),
        ("!team", "d"),
        ("team=", "c"),
        (" team == x ", "a"),
        ("team!=x", "bcd"),
        ("team in (x, y),team notin (y)", "a"),
    ] {
        assert_eq!(
            names(&cluster, &ListParams::default().labels(selector))
                .await
                .concat(),
            expected,
            "{selector}"
        );
    }
    assert_eq!(
        names(
            &cluster,
            &ListParams::default().fields("metadata.name!=a,metadata.name!=b\\,c")
        )
        .await,
        ["b", "c", "d"]
    );

    let gadget = json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": { "name": "g" }, "spec": {} });
    let url = raw::collection(&gadget, &cluster.namespace);
    raw::call(&cluster.client, "POST", &url, raw::JSON, &gadget).await;
    for (colour, count) in [("red", 1), ("green", 0)] {
        let list = raw::call(
            &cluster.client,
            "GET",
            &format!("{url}?fieldSelector=spec.colour%3D{colour}"),
            raw::JSON,
            &Value::Null,
        )
        .await;
        assert_eq!(list.body["items"].as_array().unwrap().len(), count);
    }
}

async fn pages_show_one_moment(cluster: Cluster) {
    for name in ["a", "b", "c", "d", "e"] {
        cluster.create(request(name)).await;
    }
    let mut stream = cluster
        .requests()
        .list_stream(&ListParams::default().limit(2));
    assert_eq!(next(&mut stream).await.unwrap().name_any(), "a");
    cluster
        .requests()
        .delete("d", &Default::default())
        .await
        .unwrap();
    cluster.create(request("f")).await;
    assert_eq!(
        stream
            .map_ok(|found| found.name_any())
            .try_collect::<String>()
            .await
            .unwrap(),
        "bcde"
    );
}

async fn objects_enter_and_leave_a_watch_which_ends_with_a_bookmark(cluster: Cluster) {
    let start = cluster
        .create(request("r"))
        .await
        .resource_version()
        .unwrap();
    let requests = cluster.requests();
    for labels in [json!({ "in": "1" }), json!({ "in": "2" }), json!(null)] {
        requests
            .patch(
                "r",
                &Default::default(),
                &Patch::Merge(json!({ "metadata": { "labels": labels } })),
            )
            .await
            .unwrap();
    }
    let describe = |event| match event {
        WatchEvent::<ProvisioningRequest>::Bookmark(_) => "bookmark".to_owned(),
        event => format!(
            "{} {}",
            json!(event)["type"],
            json!(event)["object"]["metadata"]["labels"]["in"]
        )
        .replace('"', ""),
    };
    let mut attempt = 0;
    // A busy server can miss the moment for its bookmark.
    eventually("a watch ends with a bookmark", async || {
        let events = requests
            .watch(&WatchParams::default().labels("in").timeout(5), &start)
            .await
            .unwrap();
        // The real server sends a bookmark only for a version later than the changes that it replayed.
        attempt += 1;
        cluster
            .create(request(&format!("unselected-{attempt}")))
            .await;
        let mut seen: Vec<_> = events.map_ok(describe).try_collect().await.unwrap();
        seen.dedup();
        assert_eq!(seen[..3], ["ADDED 1", "MODIFIED 2", "DELETED 2"]);
        seen[3..] == ["bookmark"]
    })
    .await;
}

async fn finalizers_hold_an_object(cluster: Cluster) {
    cluster.create(request("r")).await;
    let requests = cluster.requests();
    requests
        .modify("r", |live| {
            live.finalizers_mut().push("example.com/a".into())
        })
        .await
        .unwrap();
    let held = requests
        .delete("r", &Default::default())
        .await
        .unwrap()
        .unwrap();
    assert!(held.metadata.deletion_timestamp.is_some() && held.metadata.generation == Some(2));
    let added = requests
        .modify("r", |live| {
            live.finalizers_mut().push("example.com/b".into())
        })
        .await;
    assert!(matches!(added, Err(Error::Invalid { .. })));
    requests
        .modify("r", |live| live.finalizers_mut().clear())
        .await
        .unwrap();
    assert!(matches!(
        requests.get("r").await,
        Err(Error::NotFound { .. })
    ));
}

async fn delete_collection_takes_what_matches(cluster: Cluster) {
    for (name, team) in [("a", "x"), ("b", "y"), ("c", "x")] {
        cluster.create(request(name).label("team", team)).await;
    }
    cluster
        .requests()
        .delete_collection(&Default::default(), &ListParams::default().labels("team=x"))
        .await
        .unwrap();
    assert_eq!(names(&cluster, &Default::default()).await, ["b"]);
}

async fn dependents_follow_the_propagation_policy(cluster: Cluster) {
    let keeper = cluster
        .create(request("keeper"))
        .await
        .owner_ref(&())
        .unwrap();
    let policies = [
        ("background", DeleteParams::background()),
        ("foreground", DeleteParams::foreground()),
        ("orphan", DeleteParams::orphan()),
    ];
    for (name, params) in policies {
        let mut owner = cluster.create(request(name)).await.owner_ref(&()).unwrap();
        owner.block_owner_deletion = Some(true);
        let child = cluster
            .create(request(&format!("{name}-child")).owner(owner.clone()))
            .await
            .owner_ref(&())
            .unwrap();
        cluster
            .create(
                request(&format!("{name}-shared"))
                    .owner(owner)
                    .owner(keeper.clone()),
            )
            .await;
        let metadata = ObjectMeta {
            name: Some(name.into()),
            owner_references: Some(vec![child]),
            ..Default::default()
        };
        cluster
            .templates()
            .create(
                &Default::default(),
                &PodTemplate {
                    metadata,
                    template: Some(sample::pod_template()),
                },
            )
            .await
            .unwrap();
        // The real collector orphans only the dependents that it has heard of.
        tokio::time::sleep(std::time::Duration::from_secs(if name == "orphan" {
            2
        } else {
            0
        }))
        .await;
        assert_eq!(
            cluster
                .requests()
                .delete(name, &params)
                .await
                .unwrap()
                .is_some(),
            name != "background"
        );
    }
    let expected = [
        ("background-shared", 1),
        ("foreground-shared", 1),
        ("keeper", 0),
        ("orphan-child", 0),
        ("orphan-shared", 1),
    ];
    eventually("the collector has finished", async || {
        let requests = cluster.requests().list(&Default::default()).await.unwrap();
        let templates = cluster.templates().list(&Default::default()).await.unwrap();
        requests
            .iter()
            .map(|found| (found.name_any(), found.owner_references().len()))
            .eq(expected.map(|(name, n)| (name.to_owned(), n)))
            && templates.iter().map(ResourceExt::name_any).eq(["orphan"])
    })
    .await;
}

async fn discovery_lists_versions_and_subresources(cluster: Cluster) {
    let group = kube::discovery::group(&cluster.client, "autoscaling.x-k8s.io")
        .await
        .unwrap();
    assert_eq!(
        (
            group.versions().collect::<Vec<_>>(),
            group.preferred_version()
        ),
        (vec!["v1", "v1beta1", "v1alpha1"], Some("v1"))
    );
    let (resource, capabilities) = group.recommended_kind("ProvisioningRequest").unwrap();
    assert_eq!(
        (resource.plural.as_str(), capabilities.subresources.len()),
        ("provisioningrequests", 1)
    );
    assert_eq!(
        capabilities
            .operations
            .iter()
            .collect::<BTreeSet<_>>()
            .len(),
        8
    );
    assert!(
        kube::discovery::pinned_group(
            &cluster.client,
            &GroupVersion::gv("autoscaling.x-k8s.io", "v2")
        )
        .await
        .is_err()
    );
}

async fn bad_calls_get_the_same_code_and_reason(cluster: Cluster) {
    let live = json!(cluster.create(request("r")).await);
    let with = |pointer: &str, value: Value| {
        let mut object = json!(
            request("new")
                .namespace(&cluster.namespace)
                .label("a", "b")
                .build()
        );
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        object.pointer_mut(parent).unwrap()[name] = value;
        object
    };
    let none = Value::Null;
    let empty = json!({});
    for (method, path, content_type, body, expected) in [
        ("GET", "/absent", raw::JSON, &none, "404 NotFound"),
        (
            "GET",
            "?labelSelector=a+b",
            raw::JSON,
            &none,
            "400 BadRequest",
        ),
        (
            "GET",
            "?fieldSelector=spec.count%3D1",
            raw::JSON,
            &none,
            "400 BadRequest",
        ),
        (
            "GET",
            "?continue=nonsense",
            raw::JSON,
            &none,
            "400 BadRequest",
        ),
        (
            "GET",
            "?resourceVersionMatch=Exact",
            raw::JSON,
            &none,
            "422 Invalid",
        ),
        (
            "POST",
            "",
            raw::JSON,
            &with("/metadata/namespace", json!("other")),
            "400 BadRequest",
        ),
        (
            "POST",
            "",
            raw::JSON,
            &with("/apiVersion", json!("autoscaling.x-k8s.io/v1beta1")),
            "400 BadRequest",
        ),
        (
            "POST",
            "",
            raw::JSON,
            &with("/metadata/labels/a", json!(1)),
            "400 BadRequest",
        ),
        (
            "POST",
            "",
            raw::JSON,
            &with("/metadata/resourceVersion", json!("1")),
            "500 ",
        ),
        (
            "POST",
            "",
            raw::JSON,
            &with("/metadata", json!(null)),
            "422 Invalid",
        ),
        (
            "POST",
            "",
            raw::JSON,
            &with("/spec/x", json!("x".repeat(4 << 20))),
            "413 RequestEntityTooLarge",
        ),
        (
            "POST",
            "?fieldValidation=Strict",
            raw::JSON,
            &with("/spec/typo", json!(1)),
            "400 BadRequest",
        ),
        (
            "POST",
            "?dryRun=Some",
            raw::JSON,
            &with("/spec/typo", json!(1)),
            "422 Invalid",
        ),
        ("POST", "/r", raw::JSON, &live, "500 "),
        ("PUT", "/other", raw::JSON, &live, "400 BadRequest"),
        (
            "PUT",
            "/new",
            raw::JSON,
            &with("/status", json!({})),
            "404 NotFound",
        ),
        (
            "PATCH",
            "/r",
            "application/strategic-merge-patch+json",
            &empty,
            "415 UnsupportedMediaType",
        ),
        (
            "PATCH",
            "/r",
            raw::MERGE,
            &json!({ "metadata": { "name": "other" } }),
            "400 BadRequest",
        ),
        (
            "PATCH",
            "/r",
            raw::MERGE,
            &json!({ "metadata": { "uid": "other" } }),
            "422 Invalid",
        ),
        (
            "PATCH",
            "/r",
            raw::MERGE,
            &json!({ "metadata": { "labels": 1 } }),
            "422 Invalid",
        ),
        ("PATCH", "/r?force=true", raw::MERGE, &empty, "422 Invalid"),
        ("PATCH", "/r", raw::JSON_PATCH, &empty, "400 BadRequest"),
        ("PATCH", "/r", raw::APPLY, &live, "422 Invalid"),
        (
            "PATCH",
            "/r?fieldManager=m",
            raw::APPLY,
            &live,
            "400 BadRequest",
        ),
        (
            "PATCH",
            "/new?fieldManager=m",
            raw::APPLY,
            &with("/spec/typo", json!(1)),
            "500 ",
        ),
        (
            "PATCH",
            "/new?fieldManager=m",
            raw::APPLY,
            &with("/metadata/uid", json!("u")),
            "409 Conflict",
        ),
        (
            "DELETE",
            "/r",
            raw::JSON,
            &json!({ "propagationPolicy": "Sideways" }),
            "422 Invalid",
        ),
    ] {
        let url = raw::collection(&live, &cluster.namespace) + path;
        let answer = raw::call(&cluster.client, method, &url, content_type, body).await;
        let found = format!(
            "{} {}",
            answer.code,
            answer.body["reason"].as_str().unwrap_or_default()
        );
        assert_eq!(
            found,
            expected,
            "{method} {path} {:.300}: {:.300}",
            body.to_string(),
            answer.body.to_string()
        );
    }
}

async fn a_built_in_kind_has_its_status_subresource(cluster: Cluster) {
    let jobs = cluster
        .clients
        .connection()
        .namespaced::<Job>(&cluster.namespace);
    jobs.create(
        &Default::default(),
        &sample::job(&cluster.namespace, "j", 1, sample::pod_template()),
    )
    .await
    .unwrap();
    let patch = Patch::Strategic(json!({ "spec": { "suspend": true }, "status": { "active": 1 } }));
    let summary = |job: Job| {
        (
            job.spec.unwrap().suspend,
            job.status.unwrap().active,
            job.metadata.generation,
        )
    };
    assert_eq!(
        summary(jobs.patch("j", &Default::default(), &patch).await.unwrap()),
        (Some(true), None, Some(2))
    );
    assert_eq!(
        summary(
            jobs.patch_status("j", &Default::default(), &patch)
                .await
                .unwrap()
        ),
        (Some(true), Some(1), Some(2))
    );
}
