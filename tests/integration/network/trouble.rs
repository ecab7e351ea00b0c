//! Failures are told as what they are, and only safe calls are repeated.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::join_all};
use k8s_openapi::api::core::v1::ConfigMap;
use provreq_api::classes;
use provreq_client::{
    Clientset, Connection, Error,
    fake::{Script, ScriptedAutoscaler},
    provision::{Provision, ProvisionError, Stage, Until},
};
use provreq_examples::sample;
use provreq_schema::internal::text::with_causes;
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, sleep},
};

use super::{Server, kubeconfig, user_with_plugin};
use crate::support::{Cluster, PATIENCE, intercept::Fate, next};

/// A server that answers every call with this status line and these headers, or without one hangs up.
async fn refusing(answer: Option<&'static str>) -> Server {
    Server::start(move |_, mut socket| async move {
        if let Some(answer) = answer {
            let text =
                format!("HTTP/1.1 {answer}\r\nconnection: close\r\ncontent-length: 2\r\n\r\nno");
            socket.write_all(text.as_bytes()).await.unwrap();
        }
    })
    .await
}

#[tokio::test]
async fn a_call_is_repeated_only_where_the_server_invites_it() {
    for (answer, calls) in [
        (Some("429 Too Many Requests\r\nretry-after: 0"), 11),
        (Some("503 Service Unavailable\r\nretry-after: 0"), 11),
        (Some("429 Too Many Requests\r\nretry-after: 3600"), 1),
        (Some("429 Too Many Requests"), 1),
        (Some("504 Gateway Timeout"), 1),
        (Some("409 Conflict\r\nretry-after: 0"), 1),
        (None, 1),
    ] {
        let server = refusing(answer).await;
        let maps = Connection::from_config(server.config.clone())
            .unwrap()
            .namespaced::<ConfigMap>("ml");
        let unnamed =
            serde_json::from_value(json!({ "metadata": { "generateName": "map-" } })).unwrap();
        let error = maps
            .create(&Default::default(), &unnamed)
            .await
            .unwrap_err();
        assert_eq!(server.take_heads().len(), calls, "{answer:?}");
        let is_throttled = answer.is_some_and(|answer| answer.starts_with("429"));
        assert_eq!(
            [
                error.is_throttled(),
                error.to_string().contains("throttling")
            ],
            [is_throttled; 2],
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_call_that_waits_out_a_429_lets_others_go_first() {
    let server = Server::start(|head, mut socket| async move {
        let status = if head.contains("/busy") {
            "429 Too Many Requests\r\nretry-after: 20"
        } else {
            "200 OK"
        };
        let text = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{{}}");
        socket.write_all(text.as_bytes()).await.unwrap();
    })
    .await;
    let connection = Connection::from_config(server.config.clone()).unwrap();
    let maps = connection
        .with_max_calls_in_flight(std::num::NonZeroUsize::MIN)
        .namespaced::<ConfigMap>("ml");
    tokio::select! {
        biased;
        busy = maps.get("busy") => panic!("{busy:?}"),
        healthy = maps.get("healthy") => drop(healthy.unwrap()),
    }
    assert_eq!(
        server.take_heads().len(),
        2,
        "the first was not yet sent again"
    );
}

#[tokio::test]
async fn retries_end_before_the_timeout_so_that_the_cause_is_told() {
    for answer in [Some("429 Too Many Requests\r\nretry-after: 1"), None] {
        let server = refusing(answer).await;
        let connection = Connection::from_config(server.config.clone())
            .unwrap()
            .with_timeout(Duration::from_millis(3900));
        let error = connection
            .namespaced::<ConfigMap>("ml")
            .get("map")
            .await
            .unwrap_err();
        assert!(
            error.is_transient() && !matches!(error, Error::Timeout { .. }),
            "{error}"
        );
        assert!((2..=4).contains(&server.take_heads().len()));
    }
}

fn provision(clients: &Clientset) -> Provision {
    clients
        .provision("ml", "train")
        .class(classes::CHECK_CAPACITY)
        .pod_set("w", 1, sample::pod_template())
}

/// How a wait fails if this happens once the client is built.
async fn failure_after(kubeconfig: Value, happening: impl FnOnce()) -> String {
    let kubeconfig = serde_json::from_value(kubeconfig).unwrap();
    let clients = Clientset::from(
        Connection::from_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap(),
    );
    happening();
    match provision(&clients).wait(PATIENCE).await {
        Err(ProvisionError::Client(error)) if !error.is_transient() => with_causes(&error),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_wrong_authority_or_a_failing_credential_plugin_ends_a_wait_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let authority = folder.path().join("other.crt");
    fs::write(
        &authority,
        rcgen::generate_simple_self_signed(["other".into()])
            .unwrap()
            .cert
            .pem(),
    )
    .unwrap();
    let mut distrustful = kubeconfig();
    distrustful["clusters"][0]["cluster"]["certificate-authority"] = json!(authority);
    let cause = failure_after(distrustful, || {}).await;
    assert!(cause.contains("invalid peer certificate"), "{cause}");

    // It gives a token that has expired while the client is built, and fails once that is done.
    let status = json!({ "token": "t", "expirationTimestamp": "2020-01-01T00:00:00Z" });
    let logged_out = folder.path().join("logged-out");
    let mut expiring = kubeconfig();
    expiring["users"][0]["user"] = user_with_plugin(&format!(
        "if [ -e {logged_out:?} ]; then exit 1; fi; credential '{status}'"
    ));
    let cause = failure_after(expiring, || fs::write(&logged_out, "").unwrap()).await;
    assert!(
        cause.contains("auth exec command") && cause.contains("exit status: 1"),
        "{cause}"
    );
}

#[tokio::test(start_paused = true)]
async fn trouble_with_a_call_or_with_the_watch_shows_in_the_progress_once() {
    let cluster = Cluster::fake();
    let is_down = Arc::new(AtomicBool::new(true));
    let switch = is_down.clone();
    let flaky = cluster.through(move |call| {
        let fate = match (
            switch.load(Ordering::Relaxed),
            call.has_option("watch=true"),
        ) {
            (true, _) => Fate::Refuse(429),
            (false, true) => Fate::Refuse(503),
            (false, false) => Fate::Send,
        };
        call.meet(fate)
    });
    let mut progress = provision(&flaky.clients).progress(Until::Booked, Duration::from_hours(1));
    assert!(
        next(&mut progress)
            .await
            .unwrap()
            .trouble
            .unwrap()
            .contains("throttling")
    );
    assert!(
        tokio::time::timeout(Duration::from_mins(1), progress.next())
            .await
            .is_err()
    );

    is_down.store(false, Ordering::Relaxed);
    assert_eq!(next(&mut progress).await.unwrap().trouble, None);
    assert!(
        next(&mut progress)
            .await
            .unwrap()
            .trouble
            .unwrap()
            .contains("cannot watch")
    );
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let rest: Vec<_> = progress.map(|status| status.unwrap().stage).collect().await;
    assert!(matches!(rest[..], [Stage::Booked(_)]), "{rest:?}");
}

#[tokio::test]
async fn an_error_page_is_cut_short_and_no_message_names_a_layer_of_kubes() {
    let page = format!(
        "<html>\n<h1>Bad gateway</h1>\n{}</html>",
        "<p>\u{e9}</p>\n".repeat(10_000)
    );
    for (status, length, words) in [
        ("502 Bad Gateway", page.len(), "<html> <h1>Bad gateway</h1>"),
        ("200 OK", page.len() + 1, "reading a body"),
    ] {
        let answer = format!("HTTP/1.1 {status}\r\ncontent-length: {length}\r\n\r\n{page}");
        let server = Server::start(move |_, mut socket| {
            let answer = answer.clone();
            async move { socket.write_all(answer.as_bytes()).await.unwrap() }
        })
        .await;
        let maps = Connection::from_config(server.config.clone())
            .unwrap()
            .namespaced::<ConfigMap>("ml");
        let said = with_causes(&maps.get("map").await.unwrap_err());
        assert!(
            said.contains(words) && said.len() < 400 && !said.contains("ServiceError"),
            "{said}"
        );
        let of_kube = maps
            .api()
            .unwrap()
            .get("map")
            .await
            .unwrap_err()
            .to_string();
        assert!(!of_kube.contains("ServiceError: ServiceError"), "{of_kube}");
    }
}

#[tokio::test(start_paused = true)]
async fn every_sort_of_wait_puts_up_with_a_spell_of_refusals_and_no_more() {
    for (code, seconds, survives) in [(403, 20, true), (401, 20, true), (403, 120, false)] {
        let cluster = Cluster::fake();
        let is_refusing = Arc::new(AtomicBool::new(false));
        let switch = is_refusing.clone();
        let user = cluster
            .through(move |call| {
                call.meet(if switch.load(Ordering::Relaxed) {
                    Fate::Refuse(code)
                } else {
                    Fate::Send
                })
            })
            .clients;
        let provision = provision(&user);
        let job = cluster.add_suspended_job().await;
        let started = user.provision("ml", "other").workload(&job);
        let long = Duration::from_hours(1);
        let waits = async {
            tokio::select! {
                biased;
                _ = join_all([
                    provision.wait(long).map(drop).boxed(),
                    started.start(long).map(drop).boxed(),
                    user.follow(&Default::default()).count().map(drop).boxed(),
                    ].map(|wait| wait.map(|()| assert!(!survives, "a wait ended after {code}")))) => false,
                () = sleep(Duration::from_mins(10)) => true,
            }
        };
        let trouble = async {
            for (pause, refuses) in [(55, true), (seconds, false)] {
                sleep(Duration::from_secs(pause)).await;
                is_refusing.store(refuses, Ordering::Relaxed);
            }
        };
        assert_eq!(
            tokio::join!(waits, trouble).0,
            survives,
            "{code} for {seconds} s"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_watch_is_noticed_within_45_seconds_and_an_expired_one_is_no_trouble() {
    let cluster = Cluster::fake();
    let watches = Arc::new(AtomicUsize::new(0));
    let count = watches.clone();
    let user = cluster.through(move |call| {
        let number = call
            .has_option("watch=true")
            .then(|| count.fetch_add(1, Ordering::Relaxed));
        async move {
            match number {
                Some(0) => call.meet(Fate::Refuse(410)).await,
                Some(1) => call.stall().await,
                _ => call.send().await,
            }
        }
    });
    let informer = user.requests().informer();
    let started = Instant::now();
    let error = informer.next_error().await;
    assert!(
        matches!(*error, Error::Timeout { .. }) && started.elapsed().as_secs() == 45,
        "{error}"
    );
}
