//! Informers on a bad network.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;
use provreq_client::{
    Clientset, Connection, Verb,
    fake::{FakeCluster, Fault},
    informer::{ByClass, ByPodTemplate, InformerConfig},
};
use tokio::time::sleep;

use super::{Objects, describe, label, owner, replay};
use crate::support::{
    Cluster, PATIENCE, Plane, eventually, pick,
    proxy::{Damage, Proxy},
    request,
};

#[tokio::test(start_paused = true)]
async fn what_vanished_or_was_recreated_during_an_outage_is_reported() {
    let fake = FakeCluster::new();
    let watched = Cluster::new(fake.client(), "ml");
    let cluster = Cluster::new(fake.unobserved_client(), "ml");
    for name in ["changed", "recreated", "same", "vanished"] {
        cluster.create(request(name)).await;
    }
    let mut events = watched.requests().informer().events().skip(4);
    sleep(Duration::from_secs(1)).await;

    fake.inject(Fault::delay(Duration::from_secs(10)).verb(Verb::Watch));
    fake.cut_watches::<ProvisioningRequest>();
    sleep(Duration::from_secs(1)).await;
    label(&cluster, "changed", "a").await;
    for name in ["recreated", "vanished"] {
        cluster
            .requests()
            .delete(name, &Default::default())
            .await
            .unwrap();
    }
    cluster.create(request("recreated")).await;
    fake.expire_watches::<ProvisioningRequest>();

    let seen: Vec<_> = events
        .by_ref()
        .take_until(sleep(PATIENCE))
        .map(describe)
        .collect()
        .await;
    assert_eq!(
        seen,
        [
            "updated changed",
            "deleted recreated",
            "added recreated",
            "deleted vanished"
        ]
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn cache_indexes_and_events_end_equal_to_the_server_after_faults_and_a_restart() {
    const WATCH_DAMAGE: [Damage; 4] = [
        Damage::CutWatch,
        Damage::Stall,
        Damage::ExpireAtStart,
        Damage::ExpireInStream,
    ];
    const VALUES: [&str; 3] = ["a", "b", "c"];
    let mut plane = Plane::with_crds();
    let cluster = plane.cluster().await;
    let mut damage_rng = fastrand::Rng::with_seed(2);
    let mut deck = Vec::new();
    let mut lists = 0;
    let proxy = Proxy::start(cluster.client.clone(), move |is_watch| {
        if !is_watch {
            lists += 1;
            return if lists % 3 == 2 {
                Damage::CutList
            } else {
                Damage::None
            };
        }
        if deck.is_empty() {
            deck = [&WATCH_DAMAGE[..], &[Damage::None; 4]].concat();
            damage_rng.shuffle(&mut deck);
        }
        deck.pop().unwrap()
    })
    .await;
    let clients =
        Clientset::from(Connection::new(proxy.client.clone()).with_timeout(Duration::from_secs(1)));
    let config = InformerConfig::default().watch_timeout(Duration::from_secs(1));
    let informer = clients
        .autoscaling_v1()
        .provisioning_requests(&cluster.namespace)
        .informer_with(config);
    let lister = informer.lister();
    let mut events = informer.events();
    let mut replayed = Objects::new();
    let template = |value: &str| format!("{}/{value}", cluster.namespace);
    let indexed = |value| {
        [
            lister.by_index::<ByClass>(value),
            lister.by_index::<ByPodTemplate>(&template(value)),
            lister.by_owner(value),
        ]
    };
    assert!(indexed("a").iter().all(Vec::is_empty));

    let mut rng = fastrand::Rng::with_seed(1);
    let mut existing = BTreeSet::new();
    let requests = cluster.requests();
    for half in 1..=2 {
        let write = async || {
            let name = format!("r{}", rng.u8(..20));
            let value = pick(&mut rng, &VALUES);
            if existing.insert(name.clone()) {
                cluster
                    .create(
                        request(&name)
                            .provisioning_class(value)
                            .pod_set(pick(&mut rng, &VALUES), 1),
                    )
                    .await;
            } else if rng.u8(..3) == 0 {
                existing.remove(&name);
                requests.delete(&name, &Default::default()).await.unwrap();
            } else {
                requests
                    .modify(&name, |live| {
                        live.metadata.owner_references = Some(vec![owner(value)])
                    })
                    .await
                    .unwrap();
            }
            replay(&mut events, &mut replayed);
            WATCH_DAMAGE
                .iter()
                .chain(&[Damage::CutList])
                .all(|damage| proxy.count(*damage) >= half)
        };
        eventually("every sort of damage was done", write).await;
        if half == 1 {
            plane = plane.restarted().await;
        }
    }
    proxy.heal();

    let mut truth = requests.list(&Default::default()).await.unwrap().items;
    for object in &mut truth {
        object.metadata.managed_fields = None;
    }
    let truth: Vec<_> = truth.into_iter().map(Arc::new).collect();
    eventually("the cache equals the server", async || {
        lister.list() == truth
    })
    .await;
    replay(&mut events, &mut replayed);
    assert!(!truth.is_empty() && replayed.into_values().eq(truth.clone()));
    for value in VALUES {
        let having = |test: &dyn Fn(&ProvisioningRequest) -> bool| {
            truth
                .iter()
                .filter(|found| test(found))
                .cloned()
                .collect::<Vec<_>>()
        };
        let expected = [
            having(&|found| found.spec.provisioning_class_name == value),
            having(&|found| found.template_names().any(|name| name == value)),
            having(&|found| {
                found
                    .owner_references()
                    .iter()
                    .any(|owner| owner.uid == value)
            }),
        ];
        assert_eq!(indexed(value), expected);
    }
}
