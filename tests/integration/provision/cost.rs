//! What a step costs the server.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use kube::ResourceExt;
use provreq_api::classes;
use provreq_client::provision::{Provision, Stage};
use provreq_examples::sample;

use super::{book, fail, provision, retries, step};
use crate::support::{
    Cluster,
    intercept::{REQUESTS, TEMPLATES},
};

on_both!(
    a_step_with_nothing_to_do_reads_three_objects_at_most,
    a_later_attempt_is_found_without_a_list_from_etcd,
    many_templates_are_made_at_once_and_all_before_the_request,
    a_change_to_any_one_of_many_pod_sets_is_noticed,
);

/// The URLs that a new process calls to do the work, discovery included.
async fn all_calls(cluster: &Cluster, work: impl AsyncFnOnce(&Cluster)) -> Vec<http::Uri> {
    let log = Arc::new(Mutex::new(Vec::new()));
    let writer = log.clone();
    work(&cluster.through(move |call| {
        writer.lock().unwrap().push(call.head.uri.clone());
        call.send()
    }))
    .await;
    log.lock().unwrap().clone()
}

/// The same without discovery.
pub async fn calls(cluster: &Cluster, work: impl AsyncFnOnce(&Cluster)) -> Vec<http::Uri> {
    let mut calls = all_calls(cluster, work).await;
    calls.retain(|uri| uri.path().contains("/namespaces/"));
    calls
}

fn is_list(uri: &http::Uri) -> bool {
    uri.path().ends_with(REQUESTS) || uri.path().ends_with(TEMPLATES)
}

fn with_sets(cluster: &Cluster, sets: usize, changed: Option<usize>) -> Provision {
    let name = format!("sets-{sets}");
    let mut provision = cluster
        .clients
        .provision(&cluster.namespace, &name)
        .class(classes::CHECK_CAPACITY);
    for set in 0..sets {
        let mut template = sample::pod_template();
        if changed == Some(set) {
            template.spec.as_mut().unwrap().hostname = Some("changed".into());
        }
        provision = provision.pod_set(format!("set-{set}"), 1, template);
    }
    provision
}

async fn a_step_with_nothing_to_do_reads_three_objects_at_most(cluster: Cluster) {
    for sets in [1, 2, 3, 32] {
        let request = with_sets(&cluster, sets, None)
            .submit()
            .await
            .unwrap()
            .unwrap();
        let check = async |expected: fn(&Stage) -> bool| {
            let work = async |it: &Cluster| {
                assert!(expected(
                    &with_sets(it, sets, None).advance().await.unwrap().stage
                ))
            };
            let calls = all_calls(&cluster, work).await;
            assert!(
                calls.len() <= 3 && !calls.iter().any(is_list),
                "{sets} sets: {calls:?}"
            );
        };
        check(|step| matches!(step, Stage::Waiting)).await;
        book(&cluster, &request.name_any()).await;
        check(|step| matches!(step, Stage::Booked(_))).await;
    }
}

async fn a_later_attempt_is_found_without_a_list_from_etcd(cluster: Cluster) {
    let retrying = |it: &Cluster| provision(it).retry(retries(1, 0));
    retrying(&cluster).submit().await.unwrap();
    fail(&cluster, "train-1").await;
    assert!(matches!(step(&retrying(&cluster)).await, Stage::Waiting));

    let is_from_etcd =
        |uri: &http::Uri| is_list(uri) && !uri.query().unwrap().contains("resourceVersion=0");
    // The server's cache takes a moment to catch up.
    crate::support::eventually("a step spares etcd", async || {
        let work =
            async |it: &Cluster| assert!(matches!(step(&retrying(it)).await, Stage::Waiting));
        !calls(&cluster, work).await.iter().any(is_from_etcd)
    })
    .await;
}

async fn a_change_to_any_one_of_many_pod_sets_is_noticed(cluster: Cluster) {
    for changed in 0..5 {
        let before = with_sets(&cluster, 5, None)
            .submit()
            .await
            .unwrap()
            .unwrap();
        with_sets(&cluster, 5, Some(changed))
            .advance()
            .await
            .unwrap();
        let after = cluster.requests().get(&before.name_any()).await.unwrap();
        assert_ne!(after.uid(), before.uid(), "{changed}");
    }
}

async fn many_templates_are_made_at_once_and_all_before_the_request(cluster: Cluster) {
    // Each call, with how many others were under way when it began.
    let log = Arc::new(Mutex::new((0, Vec::new())));
    let writer = log.clone();
    let slow = cluster.through(move |call| {
        let log = writer.clone();
        async move {
            let what = [
                ("POST", TEMPLATES),
                ("POST", REQUESTS),
                ("PATCH", TEMPLATES),
            ]
            .into_iter()
            .position(|(method, plural)| call.is(method, plural));
            {
                let (under_way, calls) = &mut *log.lock().unwrap();
                calls.extend(what.map(|what| (what, *under_way)));
                *under_way += 1;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
            let answer = call.send().await;
            log.lock().unwrap().0 -= 1;
            answer
        }
    });
    with_sets(&slow, 32, None).submit().await.unwrap();

    let calls = log.lock().unwrap().1.clone();
    assert!(
        calls.len() == 65 && calls.is_sorted_by_key(|(what, _)| *what),
        "{calls:?}"
    );
    // The second create waits for the first, the request for all, and the last hand-over for the others.
    assert_eq!([calls[1].1, calls[32].1, calls[64].1], [0; 3]);
    let most = calls.iter().map(|(_, others)| others + 1).max().unwrap();
    assert!((2..=16).contains(&most), "{calls:?}");
}
