//! Bounds on calls and on time.

use std::{
    fs,
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, future::join_all, stream};
use k8s_openapi::api::core::v1::PodTemplate;
use provreq_api::conditions::{self, PROVISIONED};
use provreq_client::Error;
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::{Server, user_with_plugin};
use crate::support::{
    Cluster,
    program::{Run, plugin, run},
    request,
};

#[tokio::test(start_paused = true)]
async fn calls_take_turns_for_as_long_as_the_server_answers_and_watches_take_none() {
    for (setting, expected) in [(None, 32), (NonZeroUsize::new(2), 2)] {
        let [running, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let peak = most.clone();
        let slow = Cluster::fake().through(move |call| {
            let (running, peak) = (running.clone(), peak.clone());
            async move {
                if call.is("GET", "podtemplates/") {
                    peak.fetch_max(
                        running.fetch_add(1, Ordering::Relaxed) + 1,
                        Ordering::Relaxed,
                    );
                    sleep(Duration::from_secs(10)).await;
                    running.fetch_sub(1, Ordering::Relaxed);
                }
                call.send().await
            }
        });
        let mut connection = slow.clients.connection().clone();
        if let Some(setting) = setting {
            connection = connection.with_max_calls_in_flight(setting);
        }
        let templates = connection.namespaced::<PodTemplate>("ml");
        let params = Default::default();
        let watches = join_all((0..50).map(|_| templates.watch(&params, "0"))).await;
        let reads = join_all((0..200).map(|_| templates.get_opt("absent"))).await;
        assert!(watches.iter().all(Result::is_ok) && reads.iter().all(Result::is_ok));
        assert_eq!(most.load(Ordering::Relaxed), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_nobody_polls_holds_up_no_other() {
    let templates = Cluster::fake().templates();
    let mut reads = stream::iter(0..200)
        .map(|_| templates.get_opt("absent"))
        .buffered(100);
    while let Some(read) = reads.next().await {
        assert_eq!(
            [read.unwrap(), templates.get_opt("other").await.unwrap()],
            [None, None]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_queue_behind_a_silent_server_times_out_as_a_whole() {
    let silent = Cluster::fake().through(|_| std::future::pending());
    let (templates, started) = (silent.templates(), Instant::now());
    let reads = join_all((0..500).map(|_| templates.get("any"))).await;
    assert!(
        reads
            .iter()
            .all(|read| matches!(read, Err(Error::Timeout { .. })))
    );
    assert!(started.elapsed() <= Duration::from_mins(1));
}

/// Runs `wait` against a server that answers so many reads of the request, and whose watch shows `watched`. It
/// never answers anything else, and calls have no timeout, so only the command's own can end it.
async fn wait_against(answers: usize, watched: Option<Value>, user: Value, timeout: &str) -> Run {
    let pending = json!(request("r").namespace("ml").build());
    let reads = Arc::new(AtomicUsize::new(0));
    let server = Server::start(move |head, mut socket| {
        let list = |items| json!({ "metadata": { "resourceVersion": "1" }, "items": items });
        let version = json!({ "groupVersion": "autoscaling.x-k8s.io/v1", "version": "v1" });
        let body = match head
            .split([' ', '?'])
            .nth(1)
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
        {
            "r" => (reads.fetch_add(1, Ordering::Relaxed) < answers).then(|| pending.clone()),
            "workers" => Some(json!({ "metadata": {} })),
            "autoscaling.x-k8s.io" => {
                Some(json!({ "name": "autoscaling.x-k8s.io", "versions": [version] }))
            }
            "v1" => Some(json!({ "resources": [{ "name": "provisioningrequests" }] })),
            "provisioningrequests" if !head.contains("watch=true") => {
                watched.clone().map(|it| list([it]))
            }
            _ => None,
        };
        async move {
            let Some(body) = body else {
                return std::future::pending().await;
            };
            let answer = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
            socket.write_all(answer.as_bytes()).await.unwrap();
        }
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    fs::write(
        &file,
        json!({ "users": [{ "name": "u", "user": user }] }).to_string(),
    )
    .unwrap();
    // A plugin runs only for a server with TLS.
    let scheme = if user["exec"].is_null() {
        "http"
    } else {
        "https"
    };
    let url = format!(
        "{scheme}://{}",
        server.config.cluster_url.authority().unwrap()
    );
    let mut command = plugin(&format!(
        "wait r -n ml -s {url} --user u --request-timeout 0 --timeout {timeout}"
    ));
    spawn_blocking(move || run(command.env("KUBECONFIG", file), ""))
        .await
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_timeout_bounds_the_whole_wait_and_a_success_once_seen_stands() {
    let booked = json!(
        request("r")
            .namespace("ml")
            .condition(conditions::new(PROVISIONED, true, "Why", ""))
            .build()
    );
    // It ends when the program that waits for it has gone.
    let hanging = user_with_plugin("while echo; do sleep 1; done");
    let (silent, stuck, stalling, seen) = tokio::join!(
        wait_against(0, None, json!({}), "1s"),
        wait_against(1, None, hanging, "1s"),
        wait_against(1, None, json!({}), "1s"),
        wait_against(1, Some(booked), json!({}), "60s"),
    );
    for ended in [silent, stuck] {
        assert!(
            ended.code == 1 && ended.stderr.contains("no answer from the cluster"),
            "{}",
            ended.stderr
        );
    }
    let is_explained = stalling.stdout.contains("ml/r") && stalling.stderr.contains("as last seen");
    assert!(stalling.code == 1 && is_explained, "{}", stalling.stderr);
    assert_eq!(seen.code, 0, "{}", seen.stderr);
}
