//! Failures are told as what they are, and only safe calls are repeated.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use provreq_api::classes;
use provreq_client::{
    Clientset, Connection, Error,
    fake::{Script, ScriptedAutoscaler},
    provision::{Progress, Provision, ProvisionError},
};
use provreq_examples::sample;
use provreq_schema::text::with_causes;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::{Server, kubeconfig};
use crate::support::{Cluster, PATIENCE, intercept::Fate, next};

/// A server that answers every call with this status line and these headers, or without one hangs up.
async fn refusing(answer: Option<&'static str>) -> Server {
    Server::start(move |_, mut socket| async move {
        if let Some(answer) = answer {
            let text = format!("HTTP/1.1 {answer}\r\nconnection: close\r\ncontent-length: 2\r\n\r\nno");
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
        let maps = Connection::from_config(server.config.clone()).unwrap().namespaced::<ConfigMap>("ml");
        let unnamed = serde_json::from_value(json!({ "metadata": { "generateName": "map-" } })).unwrap();
        let error = maps.create(&Default::default(), &unnamed).await.unwrap_err();
        assert_eq!(server.take_heads().len(), calls, "{answer:?}");
        let is_throttled = answer.is_some_and(|answer| answer.starts_with("429"));
        assert_eq!(
            [error.is_throttled(), error.to_string().contains("throttling")],
            [is_throttled; 2],
            "{error}"
        );
    }
}

#[tokio::test]
async fn retries_end_before_the_timeout_so_that_the_cause_is_told() {
    for answer in [Some("429 Too Many Requests\r\nretry-after: 1"), None] {
        let server = refusing(answer).await;
        let connection =
            Connection::from_config(server.config.clone()).unwrap().with_timeout(Duration::from_millis(3900));
        let error = connection.namespaced::<ConfigMap>("ml").get("map").await.unwrap_err();
        assert!(error.is_transient() && !matches!(error, Error::Timeout { .. }), "{error}");
        assert!((2..=4).contains(&server.take_heads().len()));
    }
}

fn provision(clients: &Clientset) -> Provision {
    clients.provision("ml", "train").class(classes::CHECK_CAPACITY).pod_set("w", 1, sample::pod_template())
}

/// How a wait fails if this happens once the client is built.
async fn failure_after(kubeconfig: Value, happening: impl FnOnce()) -> String {
    let kubeconfig = serde_json::from_value(kubeconfig).unwrap();
    let clients =
        Clientset::from(Connection::from_kubeconfig(kubeconfig, &Default::default()).await.unwrap());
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
    fs::write(&authority, rcgen::generate_simple_self_signed(["other".into()]).unwrap().cert.pem()).unwrap();
    let mut distrustful = kubeconfig();
    distrustful["clusters"][0]["cluster"]["certificate-authority"] = json!(authority);
    let cause = failure_after(distrustful, || {}).await;
    assert!(cause.contains("invalid peer certificate"), "{cause}");

    // It gives a token that has expired while the client is built, and fails once that is done.
    let status = json!({ "token": "t", "expirationTimestamp": "2020-01-01T00:00:00Z" });
    let credential = json!({ "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status });
    let logged_out = folder.path().join("logged-out");
    let script =
        format!("if [ -e {logged_out:?} ]; then echo please log in >&2; exit 1; fi; echo '{credential}'");
    let mut expiring = kubeconfig();
    let exec = json!({ "apiVersion": credential["apiVersion"], "command": "sh", "args": ["-c", script], "interactiveMode": "Never" });
    expiring["users"][0]["user"] = json!({ "exec": exec });
    let cause = failure_after(expiring, || fs::write(&logged_out, "").unwrap()).await;
    assert!(cause.contains("auth exec command") && cause.contains("stderr: \"please log in"), "{cause}");
}

#[tokio::test(start_paused = true)]
async fn trouble_with_a_call_or_with_the_watch_shows_in_the_progress_once() {
    let cluster = Cluster::fake();
    let is_down = Arc::new(AtomicBool::new(true));
    let switch = is_down.clone();
    let flaky = cluster.through(move |call| {
        let fate = match (switch.load(Ordering::Relaxed), call.has_option("watch=true")) {
            (true, _) => Fate::Refuse(429),
            (false, true) => Fate::Refuse(503),
            (false, false) => Fate::Send,
        };
        call.meet(fate)
    });
    let mut progress = provision(&flaky.clients).progress(Duration::from_hours(1));
    assert!(
        matches!(next(&mut progress).await, Ok(Progress::Trouble(cause)) if cause.contains("throttling"))
    );
    assert!(tokio::time::timeout(Duration::from_mins(1), progress.next()).await.is_err());

    is_down.store(false, Ordering::Relaxed);
    assert!(matches!(next(&mut progress).await, Ok(Progress::Update(_))));
    assert!(
        matches!(next(&mut progress).await, Ok(Progress::Trouble(cause)) if cause.contains("cannot watch"))
    );
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let rest: Vec<_> = progress.map(Result::unwrap).collect().await;
    assert!(matches!(rest[..], [Progress::Update(_), Progress::Ready(_)]), "{rest:?}");
}
