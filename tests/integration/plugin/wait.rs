//! `wait` for a workload, without Kueue.

use std::time::Duration;

use provreq_api::classes;
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Provision, Stage},
};
use provreq_control_plane::User;
use provreq_examples::sample;
use serde_json::json;
use tokio::{task::JoinHandle, time::sleep};

use crate::{
    provision::retries,
    support::{
        Cluster, PATIENCE, eventually,
        pods::{Is, pod_of},
        program::{Run, plugin, run},
        shared,
    },
};

fn wait(cluster: &Cluster, arguments: &str) -> JoinHandle<Run> {
    let mut command = plugin(&format!("wait {arguments} -n {}", cluster.namespace));
    command.env("KUBECONFIG", shared().kubeconfig(User::Admin));
    tokio::task::spawn_blocking(move || run(&mut command, ""))
}

async fn suspended_job(cluster: &Cluster) -> Provision {
    cluster.add_job(1, 1).await;
    let job = cluster
        .jobs()
        .modify("train", |job| {
            job.spec.as_mut().unwrap().suspend = Some(true)
        })
        .await
        .unwrap();
    cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(classes::CHECK_CAPACITY)
        .workload(&job)
        .retry(retries(1, 4))
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn it_waits_for_a_request_to_be_made_and_follows_a_retry_to_running_pods() {
    let cluster = shared().cluster().await;
    let provision = suspended_job(&cluster).await;
    let [provisioned, running] =
        ["job/train", "job/train --for=running"].map(|it| wait(&cluster, it));
    sleep(Duration::from_secs(2)).await;
    provision.submit().await.unwrap();
    let by_name = wait(&cluster, "train");
    let _autoscaler = cluster.autoscale(
        ScriptedAutoscaler::new(Script::new().fail("Expired", "")).then(Script::new().provision()),
    );
    provision.wait(PATIENCE).await.unwrap();
    for waited in [provisioned.await.unwrap(), by_name.await.unwrap()] {
        assert!(
            waited.code == 0 && waited.stdout.contains("train-2"),
            "{}",
            waited.stderr
        );
    }
    assert!(!running.is_finished());

    let job = cluster
        .jobs()
        .modify("train", |job| {
            job.spec.as_mut().unwrap().suspend = Some(false)
        })
        .await
        .unwrap();
    cluster
        .add_pod(pod_of(&job, "a", "train-2"), Is::Ready)
        .await;
    assert_eq!(running.await.unwrap().code, 0);
    provision.release().await.unwrap();
    assert_eq!(
        wait(&cluster, "job/train --timeout 0").await.unwrap().code,
        0
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn it_ends_early_only_on_the_last_attempt_or_where_no_request_is_needed() {
    let cluster = shared().cluster().await;
    // Without the workload, the last request stays for as long as the plugin takes to see it.
    drop(suspended_job(&cluster).await);
    let provision = cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(classes::CHECK_CAPACITY)
        .pod_set("main", 1, sample::pod_template())
        .owner(&cluster.job().await)
        .retry(retries(1, 4));
    let waiting = wait(&cluster, "job/train");
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().fail("Expired", "")));
    eventually("it has given up", async || {
        let stage = provision.advance().await.unwrap().stage;
        matches!(stage, Stage::GaveUp(_))
    })
    .await;
    let waited = waiting.await.unwrap();
    assert!(
        waited.code == 1 && waited.stdout.contains("train-2"),
        "{}",
        waited.stderr
    );

    let plain = json!(sample::job(
        &cluster.namespace,
        "plain",
        1,
        sample::pod_template()
    ));
    shared()
        .kubectl(&["create", "-f", "-"], plain.to_string())
        .unwrap();
    for (arguments, code) in [
        ("job/plain", 0),
        ("job/plain --for running --timeout 0", 1),
        ("job/absent", 1),
        ("train --for running", 2),
    ] {
        assert_eq!(
            wait(&cluster, arguments).await.unwrap().code,
            code,
            "{arguments}"
        );
    }
}

#[tokio::test]
async fn nothing_of_kueues_is_read_for_a_workload_that_is_in_no_queue() {
    let cluster = Cluster::fake();
    suspended_job(&cluster).await.submit().await.unwrap();
    let watched = cluster.through(|call| {
        assert!(!call.head.uri.path().contains("kueue"), "{}", call.head.uri);
        call.send()
    });
    let mut query: provreq_workload::explain::inspect::Query = "job/train".parse().unwrap();
    query.namespace = Some("ml".into());
    assert_eq!(
        watched
            .clients
            .gather(&query)
            .await
            .unwrap()
            .select(&query)
            .len(),
        1
    );
}
