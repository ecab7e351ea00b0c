//! Smaller caches, consistent lists, counters, and lists that are not as they should be.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::TryStreamExt;
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{ResourceExt, core::PartialObjectMeta};
use provreq_client::{
    Error,
    informer::{Event, InformerConfig},
};
use serde_json::json;

use crate::support::{Cluster, PATIENCE, eventually, intercept::Fate, next, request};

on_both!(
    fake = fake_with_builtins;
    an_informer_of_metadata_downloads_nothing_else,
    a_transform_trims_what_is_cached_and_keeps_its_identity,
    the_first_list_is_consistent_on_request,
    the_counters_follow_lists_events_and_errors,
);

async fn an_informer_of_metadata_downloads_nothing_else(cluster: Cluster) {
    let secrets = cluster
        .clients
        .connection()
        .namespaced::<Secret>(&cluster.namespace);
    let create = async |name| {
        let secret = json!({ "metadata": { "name": name }, "data": { "key": "dG9wc2VjcmV0" } });
        secrets
            .create(
                &Default::default(),
                &serde_json::from_value(secret).unwrap(),
            )
            .await
            .unwrap();
    };
    create("listed").await;

    let received = Arc::new(Mutex::new(String::new()));
    let log = received.clone();
    let upstream = cluster.client.clone();
    let tap = tower::service_fn(move |request| {
        let upstream = upstream.clone();
        let log = log.clone();
        async move {
            let note = move |chunk: &bytes::Bytes| {
                log.lock()
                    .unwrap()
                    .push_str(&String::from_utf8_lossy(chunk))
            };
            let tapped = |body: kube::client::Body| {
                http_body_util::StreamBody::new(
                    body.into_data_stream()
                        .inspect_ok(note)
                        .map_ok(http_body::Frame::data),
                )
            };
            upstream
                .send(request)
                .await
                .map(|response| response.map(tapped))
        }
    });
    let tapped = Cluster::new(kube::Client::new(tap, "default"), &cluster.namespace);
    let informer = tapped
        .clients
        .connection()
        .namespaced::<PartialObjectMeta<Secret>>(&cluster.namespace)
        .informer();
    let mut events = informer.events();
    assert_eq!(next(&mut events).await.object().name_any(), "listed");
    create("watched").await;
    assert_eq!(next(&mut events).await.object().name_any(), "watched");
    let received = received.lock().unwrap();
    assert!(
        received.contains("watched") && !received.contains("dG9wc2VjcmV0"),
        "{received}"
    );
}

async fn a_transform_trims_what_is_cached_and_keeps_its_identity(cluster: Cluster) {
    cluster.create(request("listed").label("a", "b")).await;
    let whole = cluster.requests().informer();
    let trimmed = cluster
        .requests()
        .informer_with_transform(Default::default(), |it| *it = Default::default());
    let mut events = trimmed.events();
    let listed = next(&mut events).await.object().clone();
    cluster.create(request("watched")).await;
    let watched = next(&mut events).await.object().clone();
    cluster
        .requests()
        .delete("listed", &Default::default())
        .await
        .unwrap();
    let Event::Deleted(deleted) = next(&mut events).await else {
        panic!("it was not deleted")
    };

    for (object, name) in [
        (listed, "listed"),
        (watched, "watched"),
        (deleted, "listed"),
    ] {
        assert!(object.name_any() == name && object.uid().is_some());
        assert!(object.spec.pod_sets.is_empty() && object.labels().is_empty());
    }
    assert_eq!(
        next(&mut whole.events()).await.object().spec.pod_sets.len(),
        1
    );
}

async fn the_first_list_is_consistent_on_request(cluster: Cluster) {
    for (config, is_from_cache) in [
        (InformerConfig::default(), true),
        (InformerConfig::default().consistent_first_list(), false),
    ] {
        let urls = Arc::new(Mutex::new(Vec::new()));
        let log = urls.clone();
        let observed = cluster.through(move |call| {
            log.lock().unwrap().push(call.head.uri.to_string());
            call.send()
        });
        observed
            .requests()
            .informer_with(config)
            .wait_for_sync(PATIENCE)
            .await
            .unwrap();
        let urls = urls.lock().unwrap();
        let list = urls
            .iter()
            .find(|url| url.contains("/namespaces/"))
            .unwrap();
        assert_eq!(list.contains("resourceVersion"), is_from_cache, "{list}");
    }
}

async fn the_counters_follow_lists_events_and_errors(cluster: Cluster) {
    let fates = Mutex::new(vec![Fate::Refuse(500)]);
    let flaky = cluster.through(move |call| {
        let fate = if call.has_option("watch=true") {
            fates.lock().unwrap().pop()
        } else {
            None
        };
        call.meet(fate.unwrap_or(Fate::Send))
    });
    let informer = flaky.requests().informer();
    assert_eq!(informer.stats().last_contact, None);
    assert_eq!(informer.next_error().await.status().unwrap().code, 500);
    let listed = informer.stats();

    cluster.create(request("r")).await;
    cluster
        .requests()
        .delete("r", &Default::default())
        .await
        .unwrap();
    eventually("both events are counted", async || {
        informer.stats().events == 2
    })
    .await;
    let stats = informer.stats();
    assert_eq!((stats.lists, stats.errors), (1, 1));
    assert!(listed.last_contact.is_some() && stats.last_contact > listed.last_contact);
}

#[tokio::test(start_paused = true)]
async fn no_object_of_a_list_goes_missing_in_silence() {
    let item = json!({ "metadata": { "name": "s" } });
    for (members, expected) in [
        (format!(r#""items":[{item}]"#), Some(1)),
        (r#""items":null"#.into(), Some(0)),
        (format!(r#""items":[null,{item}]"#), None),
        (format!(r#""items":[{item},7,{item}]"#), None),
        (format!(r#""\u0069tems":[{item}]"#), None),
        (format!(r#""items":[],"items":[{item}]"#), None),
        (format!(r#""items":{{"a":{item}}}"#), None),
        (
            r#""items":[{"\u006detadata":{"name":"s"}}]"#.into(),
            Some(1),
        ),
    ] {
        let body = format!(r#"{{"metadata":{{"resourceVersion":"1"}},{members}}}"#);
        let cluster = Cluster::fake_with_builtins().through(move |call| {
            let list = http::Response::new(body.clone().into_bytes().into());
            async move {
                if call.has_option("watch=true") {
                    call.send().await
                } else {
                    Ok(list)
                }
            }
        });
        let informer = cluster
            .clients
            .connection()
            .all_namespaces::<Secret>()
            .informer();
        let synced = informer.wait_for_sync(Duration::from_secs(1)).await;
        assert_eq!(
            synced.ok().map(|()| informer.lister().len()),
            expected,
            "{members}"
        );
        assert!(
            expected.is_some()
                || matches!(informer.last_error().as_deref(), Some(Error::Decode { .. }))
        );
    }
}
