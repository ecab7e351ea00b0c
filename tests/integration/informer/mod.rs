//! Informers and listers.

mod recovery;
mod settings;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Resource, ResourceExt,
    api::{ObjectMeta, Patch},
    core::Selector,
    runtime::controller::Action,
};
use provreq_api::{classes, v1::ProvisioningRequest};
use provreq_client::{
    Error, Verb,
    fake::{FakeCluster, Fault},
    informer::{ByClass, ByPodTemplate, Event, Events, InformerConfig},
};
use serde_json::json;
use tokio::time::sleep;

use crate::support::{Cluster, PATIENCE, eventually, next, raw, request};

on_both!(
    filters_decide_what_enters_and_leaves,
    listers_follow_changes,
    an_undecodable_object_is_reported_and_skipped
);

type Objects = BTreeMap<String, Arc<ProvisioningRequest>>;

fn names(objects: Vec<Arc<ProvisioningRequest>>) -> Vec<String> {
    objects.iter().map(|object| object.name_any()).collect()
}

fn owner(uid: &str) -> OwnerReference {
    OwnerReference {
        api_version: "other.example.com/v1".into(),
        kind: "K".into(),
        name: uid.into(),
        uid: uid.into(),
        ..Default::default()
    }
}

fn describe(event: Event<ProvisioningRequest>) -> String {
    let verb = match event {
        Event::Added(_) => "added",
        Event::Updated { .. } => "updated",
        Event::Deleted(_) => "deleted",
    };
    format!("{verb} {}", event.object().name_any())
}

/// Plays the waiting events onto `state`, checking that each fits what came before it.
fn replay(events: &mut Events<ProvisioningRequest>, state: &mut Objects) {
    let version =
        |object: &ProvisioningRequest| object.resource_version().unwrap().parse::<u64>().unwrap();
    while let Some(Some(event)) = events.next().now_or_never() {
        let name = event.object().name_any();
        match event {
            Event::Added(new) => assert_eq!(state.insert(name, new), None),
            Event::Updated { old, new } => {
                assert!(
                    version(&new) > version(&old) && new.uid() == old.uid(),
                    "went from {old:?} to {new:?}"
                );
                assert_eq!(state.insert(name, new), Some(old));
            }
            Event::Deleted(last) => assert_eq!(state.remove(&name).unwrap().uid(), last.uid()),
        }
    }
}

async fn label(cluster: &Cluster, name: &str, value: &str) {
    let patch = Patch::Merge(json!({ "metadata": { "labels": { "team": value } } }));
    cluster
        .requests()
        .patch(name, &Default::default(), &patch)
        .await
        .unwrap();
}

async fn filters_decide_what_enters_and_leaves(cluster: Cluster) {
    let config = InformerConfig::default()
        .labels("team in (a,b)")
        .fields("metadata.name!=hidden");
    let mut events = cluster.requests().informer_with(config).events();
    cluster
        .clients
        .informers()
        .wait_for_sync(PATIENCE)
        .await
        .unwrap();
    cluster.create(request("hidden").label("team", "a")).await;
    cluster.create(request("r")).await;
    for team in ["a", "b", "c"] {
        label(&cluster, "r", team).await;
    }
    assert_eq!(describe(next(&mut events).await), "added r");
    assert!(
        matches!(next(&mut events).await, Event::Updated { old, new } if old.labels()["team"] == "a" && new.labels()["team"] == "b")
    );
    assert_eq!(describe(next(&mut events).await), "deleted r");
}

async fn listers_follow_changes(cluster: Cluster) {
    cluster
        .create(request("a").label("team", "x").owner(owner("one")))
        .await;
    cluster
        .create(
            request("b")
                .provisioning_class("other.example.com")
                .pod_set("launcher", 1)
                .owner(owner("one")),
        )
        .await;
    let lister = cluster.requests().informer().lister();
    let namespace = &cluster.namespace;
    eventually("both are cached", async || lister.len() == 2).await;
    assert_eq!(lister.get(namespace, "a").unwrap().name_any(), "a");
    assert_eq!(
        (
            lister.by_namespace(namespace).len(),
            lister.by_namespace(&namespace[..1]).len()
        ),
        (2, 0)
    );
    assert_eq!(
        names(lister.by_labels(&Selector::from_iter([("team", "x")]))),
        ["a"]
    );
    assert_eq!(
        names(lister.by_index::<ByClass>(classes::CHECK_CAPACITY)),
        ["a"]
    );
    assert_eq!(
        names(lister.by_index::<ByPodTemplate>(&format!("{namespace}/launcher"))),
        ["b"]
    );
    assert_eq!(names(lister.by_owner("one")), ["a", "b"]);

    cluster
        .requests()
        .modify("b", |live| {
            live.metadata.owner_references = Some(vec![owner("two")])
        })
        .await
        .unwrap();
    cluster
        .requests()
        .delete("a", &Default::default())
        .await
        .unwrap();
    eventually("a is gone", async || lister.len() == 1).await;
    assert_eq!(
        [lister.by_owner("one"), lister.by_owner("two")].map(names),
        [vec![], vec!["b"]]
    );
    assert!(
        lister
            .by_index::<ByClass>(classes::CHECK_CAPACITY)
            .is_empty()
    );
}

/// A view of requests that cannot decode one with parameters.
#[derive(Clone, Debug, Resource, serde::Serialize, serde::Deserialize)]
#[resource(inherit = ProvisioningRequest)]
struct Picky {
    metadata: ObjectMeta,
    spec: PickySpec,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct PickySpec {
    parameters: Option<BTreeMap<String, u8>>,
}

async fn an_undecodable_object_is_reported_and_skipped(cluster: Cluster) {
    cluster
        .create(request("listed").parameter("k", "text"))
        .await;
    cluster.create(request("good")).await;
    let informer = cluster
        .clients
        .connection()
        .namespaced::<Picky>(&cluster.namespace)
        .informer();
    informer.wait_for_sync(PATIENCE).await.unwrap();
    let bad = || {
        informer
            .undecodable()
            .into_iter()
            .map(|found| found.name)
            .collect::<Vec<_>>()
    };
    assert_eq!((informer.lister().len(), bad()), (1, vec!["listed".into()]));

    let mut events = informer.events();
    cluster
        .requests()
        .modify("good", |live| {
            live.spec.parameters = Some([("k".into(), "text".into())].into())
        })
        .await
        .unwrap();
    cluster
        .requests()
        .modify("listed", |live| live.spec.parameters = None)
        .await
        .unwrap();
    assert!(matches!(next(&mut events).await, Event::Added(found) if found.name_any() == "good"));
    assert!(matches!(next(&mut events).await, Event::Deleted(found) if found.name_any() == "good"));
    assert!(matches!(next(&mut events).await, Event::Added(found) if found.name_any() == "listed"));
    assert_eq!(bad(), ["good"]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_count_beyond_int32_does_not_stop_the_sync() {
    let cluster = crate::support::shared().cluster().await;
    let mut huge = json!(request("huge").build());
    huge["spec"]["podSets"][0]["count"] = 2_147_483_648_u32.into();
    assert_eq!(
        raw::call(
            &cluster.client,
            "POST",
            &raw::collection(&huge, &cluster.namespace),
            raw::JSON,
            &huge
        )
        .await
        .code,
        201
    );
    cluster.create(request("fine")).await;
    let informer = cluster.requests().informer();
    eventually("the good one is cached", async || {
        informer.lister().len() == 1
    })
    .await;
    assert!(informer.undecodable()[0].problem.contains("2147483648"));
    assert!(matches!(
        cluster.requests().list(&Default::default()).await,
        Err(Error::Decode { .. })
    ));
}

#[tokio::test]
async fn a_list_decodes_however_it_is_cut_into_chunks() {
    let tricky = r#"{"managedFields":[{"\"]}\\"#;
    let items = [
        request("a").annotation("managedFields", tricky).build(),
        request("b").annotation("big", "é".repeat(100_000)).build(),
    ];
    let mut list =
        json!({ "apiVersion": "v1", "metadata": { "resourceVersion": "7" }, "items": items });
    list["items"][0]["metadata"]["managedFields"] =
        json!([{ "manager": tricky, "fieldsV1": { "k:{\"a\":\"]\"}": {} } }]);
    for (text, size) in [
        (list.to_string(), 1),
        (list.to_string(), 70_001),
        (format!("{list:#}"), 4096),
    ] {
        let server = tower::service_fn(move |request: http::Request<_>| {
            let is_watch = request.uri().to_string().contains("watch");
            let body = if is_watch { "" } else { text.as_str() };
            let chunks: Vec<_> = body
                .as_bytes()
                .chunks(size)
                .map(bytes::Bytes::copy_from_slice)
                .collect();
            let frames = stream::iter(chunks)
                .map(|chunk| std::io::Result::Ok(http_body::Frame::data(chunk)));
            std::future::ready(std::io::Result::Ok(http::Response::new(
                http_body_util::StreamBody::new(frames),
            )))
        });
        let informer = Cluster::new(kube::Client::new(server, "ml"), "ml")
            .clients
            .autoscaling_v1()
            .all_provisioning_requests()
            .informer();
        informer.wait_for_sync(PATIENCE).await.unwrap();
        assert_eq!(informer.lister().list(), items.clone().map(Arc::new));
    }
}

#[tokio::test(start_paused = true)]
async fn consumers_share_one_watch_until_it_is_shut_down_or_unused() {
    let fake = FakeCluster::new();
    let cluster = Cluster::new(fake.client(), "ml");
    let watches = || {
        fake.calls()
            .iter()
            .filter(|logged| logged.call.verb == Verb::Watch)
            .count()
    };
    let mut streams: Vec<_> = (0..10)
        .map(|_| cluster.requests().informer().events())
        .collect();
    cluster.create(request("r")).await;
    sleep(Duration::from_secs(1)).await;
    cluster.clients.informers().shutdown().await;
    for events in &mut streams {
        assert_eq!(events.map(describe).collect::<Vec<_>>().await, ["added r"]);
    }
    assert_eq!(watches(), 1);

    let again = cluster.requests().informer();
    sleep(Duration::from_secs(1)).await;
    drop(again);
    sleep(Duration::from_hours(1)).await;
    assert_eq!(watches(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_failing_informer_backs_off_and_says_why_it_has_not_synced() {
    let fake = FakeCluster::new();
    fake.inject(Fault::fail(403).times(usize::MAX));
    let informer = Cluster::new(fake.client(), "ml").requests().informer();
    let Err(Error::NotSynced { source, .. }) = informer.wait_for_sync(Duration::from_mins(5)).await
    else {
        panic!()
    };
    assert!(matches!(*source.unwrap(), Error::Forbidden { .. }));
    assert!(
        (10..30).contains(&fake.calls().len()),
        "{} calls",
        fake.calls().len()
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_consumer_has_a_bounded_backlog_and_ends_in_the_right_state() {
    let cluster = Cluster::fake();
    let informer = cluster.requests().informer();
    informer.wait_for_sync(PATIENCE).await.unwrap();
    let mut slow = informer.events();
    let mut quick = informer.events();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut quick_events = 0;
    for round in 0..1600 {
        let name = format!("r{}", rng.u8(..8));
        match informer.lister().get("ml", &name) {
            None => drop(cluster.create(request(&name)).await),
            Some(_) if rng.u8(..4) == 0 => drop(
                cluster
                    .requests()
                    .delete(&name, &Default::default())
                    .await
                    .unwrap(),
            ),
            Some(_) => label(&cluster, &name, &round.to_string()).await,
        }
        quick_events += usize::from(next(&mut quick).await.object().name_any() == name);
    }
    assert!(
        quick_events == 1600 && slow.backlog() <= 1024 + 8,
        "{quick_events} {}",
        slow.backlog()
    );
    let mut state = Objects::new();
    replay(&mut slow, &mut state);
    assert_eq!(
        state.into_values().collect::<Vec<_>>(),
        informer.lister().list()
    );
}

#[tokio::test(start_paused = true)]
async fn informers_drive_a_controller_with_one_watch_each() {
    let fake = FakeCluster::new();
    let cluster = Cluster::new(fake.client(), "ml");
    let parent = cluster.create(request("parent")).await;
    let requests = cluster.requests().informer();
    let templates = cluster.templates().informer();
    let controller = requests
        .controller()
        .owns_shared_stream(templates.touched_objects());
    let reconcile = async |_, _| Ok::<_, Error>(Action::await_change());
    let mut reconciled = controller
        .run(reconcile, |_, _, _| Action::await_change(), Arc::new(()))
        .boxed();
    assert_eq!(next(&mut reconciled).await.unwrap().0.name, "parent");

    let metadata = ObjectMeta {
        name: Some("child".into()),
        owner_references: Some(vec![parent.owner_ref(&()).unwrap()]),
        ..Default::default()
    };
    cluster
        .templates()
        .create(
            &Default::default(),
            &PodTemplate {
                metadata,
                template: None,
            },
        )
        .await
        .unwrap();
    assert_eq!(next(&mut reconciled).await.unwrap().0.name, "parent");
    assert_eq!(
        fake.calls()
            .iter()
            .filter(|logged| logged.call.verb == Verb::Watch)
            .count(),
        2
    );
}
