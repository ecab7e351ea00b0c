//! What the plugin sends beside what kubectl sends, to servers that only listen.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use provreq_control_plane::Binaries;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpListener,
    task::block_in_place,
};

use super::user_with_plugin;
use crate::support::{
    program::{plugin, run},
    webhook,
};

/// It serves TLS and plain HTTP on one port, and has no requests.
struct Listener {
    address: String,
    certificate: String,
    /// The namespace and the identity of each call for requests.
    calls: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    async fn start() -> Self {
        const TLS_HANDSHAKE: u8 = 0x16;
        let (acceptor, certificate) = webhook::acceptor();
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listener = Self {
            address: socket.local_addr().unwrap().to_string(),
            certificate,
            calls: Arc::default(),
        };
        let calls = listener.calls.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                let mut first = [0];
                let _ = stream.peek(&mut first).await;
                if first != [TLS_HANDSHAKE] {
                    answer(stream, &calls).await;
                } else if let Ok(stream) = acceptor.accept(stream).await {
                    answer(stream, &calls).await;
                }
            }
        });
        listener
    }

    /// What kubectl and the plugin send with this kubeconfig. `launch` may wrap each command.
    fn hear(
        &self,
        kubeconfig: &Value,
        flags: &str,
        launch: impl Fn(Command) -> Command,
    ) -> [String; 2] {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let other = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        for (name, text) in [
            ("config", kubeconfig.to_string()),
            ("ca", self.certificate.clone()),
            ("other-ca", other.cert.pem()),
            ("token", "filed".into()),
        ] {
            fs::write(dir.join(name), text).unwrap();
        }
        let mut kubectl = Command::new(Binaries::find().unwrap().dir().join("kubectl"));
        kubectl.args(["get", "provisioningrequests"]);
        [kubectl, plugin("get")].map(|mut command| {
            command.args(flags.split_whitespace());
            let mut command = launch(command);
            command
                .current_dir(dir)
                .env("HOME", dir)
                .env("KUBECONFIG", dir.join("config"));
            block_in_place(|| run(&mut command, ""));
            let mut calls = std::mem::take(&mut *self.calls.lock().unwrap());
            calls.dedup();
            calls.join(" | ")
        })
    }

    fn kubeconfig(&self, scheme: &str, mut cluster: Value, user: Value) -> Value {
        cluster["server"] = format!("{scheme}{}", self.address).into();
        json!({
            "current-context": "c",
            "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "u" } }],
            "clusters": [{ "name": "c", "cluster": cluster }],
            "users": [{ "name": "u", "user": user }],
        })
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, calls: &Mutex<Vec<String>>) {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n")
        && stream.read_line(&mut head).await.is_ok_and(|read| read > 0)
    {}
    let head = head.to_lowercase();
    let path = head.split([' ', '?']).nth(1).unwrap_or_default();
    let version = json!({ "groupVersion": "autoscaling.x-k8s.io/v1", "version": "v1" });
    let group = json!({ "name": "autoscaling.x-k8s.io", "versions": [version], "preferredVersion": version });
    let resource = json!({ "name": "provisioningrequests", "kind": "ProvisioningRequest", "namespaced": true, "verbs": ["list"] });
    let body = match path {
        "/api" => json!({ "versions": [] }),
        "/apis" => json!({ "groups": [group] }),
        "/apis/autoscaling.x-k8s.io" => group,
        "/apis/autoscaling.x-k8s.io/v1" => {
            json!({ "groupVersion": version["groupVersion"], "resources": [resource] })
        }
        _ => {
            json!({ "apiVersion": version["groupVersion"], "kind": "ProvisioningRequestList", "metadata": {}, "items": [] })
        }
    };
    if let Some(namespace) = path
        .strip_suffix("/provisioningrequests")
        .and_then(|path| path.rsplit('/').next())
    {
        let is_identity =
            |line: &&str| line.starts_with("authorization") || line.starts_with("impersonate");
        let mut words: Vec<_> = head.lines().filter(is_identity).collect();
        words.sort_unstable();
        words.insert(0, namespace);
        calls.lock().unwrap().push(words.join(", "));
    }
    let answer = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{body}"
    );
    let _ = stream.write_all(answer.as_bytes()).await;
    let _ = stream.shutdown().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl"]
async fn credentials_go_only_where_kubectl_sends_them() {
    const NOTHING: &str = "";
    const ANONYMOUS: &str = "default";
    const TOKEN: &str = "default, authorization: bearer t";
    let listener = Listener::start().await;
    let trusting = || json!({ "certificate-authority": "ca" });
    let insecure = || json!({ "insecure-skip-tls-verify": true });
    let token = || json!({ "token": "t" });
    let issuing = |status: Value| user_with_plugin(&format!("credential '{status}'"));
    let basic = || json!({ "username": "a", "password": "b" });
    let impersonating = json!({ "token": "t", "as": "a", "as-uid": "1", "as-groups": ["g"], "as-user-extra": { "k": ["v"] } });
    let impersonated =
        "impersonate-extra-k: v, impersonate-group: g, impersonate-uid: 1, impersonate-user: a";
    let mut differences = Vec::new();
    for (scheme, cluster, user, flags, expected) in [
        ("https://", trusting(), token(), "", TOKEN),
        ("https://", insecure(), token(), "", TOKEN),
        (
            "https://",
            trusting(),
            token(),
            "--insecure-skip-tls-verify",
            TOKEN,
        ),
        ("https://", json!({}), token(), "", NOTHING),
        (
            "https://",
            json!({ "certificate-authority": "other-ca" }),
            token(),
            "",
            NOTHING,
        ),
        (
            "https://",
            json!({ "certificate-authority": "other-ca", "insecure-skip-tls-verify": true }),
            token(),
            "",
            NOTHING,
        ),
        (
            "https://",
            json!({}),
            token(),
            "--certificate-authority other-ca --insecure-skip-tls-verify",
            NOTHING,
        ),
        ("http://", json!({}), token(), "", ANONYMOUS),
        (
            "http://",
            trusting(),
            json!({ "tokenFile": "token" }),
            "",
            ANONYMOUS,
        ),
        ("http://", json!({}), issuing(token()), "", ANONYMOUS),
        ("http://", json!({}), basic(), "", ANONYMOUS),
        ("http://", json!({}), json!({}), "--token t", ANONYMOUS),
        ("", json!({}), token(), "", ANONYMOUS),
        (
            "http://",
            json!({}),
            impersonating.clone(),
            "",
            &format!("{ANONYMOUS}, {impersonated}"),
        ),
        (
            "https://",
            trusting(),
            impersonating,
            "",
            &format!("{TOKEN}, {impersonated}"),
        ),
        (
            "https://",
            trusting(),
            json!({ "token": "t", "as-groups": ["g"] }),
            "",
            NOTHING,
        ),
        (
            "https://",
            trusting(),
            json!({ "token": "t", "as-uid": "1" }),
            "",
            NOTHING,
        ),
        (
            "https://",
            trusting(),
            basic(),
            "",
            "default, authorization: basic ytpi",
        ),
        ("https://", trusting(), basic(), "--token t", NOTHING),
        (
            "https://",
            trusting(),
            json!({ "tokenFile": "token" }),
            "--token t",
            "default, authorization: bearer filed",
        ),
        ("https://", trusting(), issuing(token()), "", TOKEN),
        (
            "https://",
            trusting(),
            issuing(json!({ "token": "" })),
            "",
            NOTHING,
        ),
        (
            "https://",
            trusting(),
            issuing(json!({ "clientCertificateData": "c" })),
            "",
            NOTHING,
        ),
    ] {
        let kubeconfig = listener.kubeconfig(scheme, cluster, user);
        let heard = listener.hear(&kubeconfig, flags, |command| command);
        if heard != [expected; 2] {
            differences.push(format!(
                "{} {} {flags}: {heard:?}",
                kubeconfig["clusters"], kubeconfig["users"]
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// The command with a service account of the namespace `own`, in a mount namespace of its own.
fn in_a_pod(command: &Command) -> Command {
    let script = "mount -t tmpfs tmpfs /var/run && d=/var/run/secrets/kubernetes.io/serviceaccount && mkdir -p $d \
                  && echo pod >$d/token && echo own >$d/namespace && exec \"$@\"";
    let mut wrapped = Command::new("unshare");
    wrapped.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    wrapped
        .arg(Path::new(command.get_program()))
        .args(command.get_args());
    wrapped.envs([
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("KUBERNETES_SERVICE_PORT", "1"),
    ]);
    wrapped
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kubectl"]
async fn in_a_pod_a_context_without_a_namespace_has_the_pods() {
    if !in_a_pod(&Command::new("true"))
        .status()
        .is_ok_and(|status| status.success())
    {
        return eprintln!("SKIPPED: this user cannot make a mount namespace");
    }
    let listener = Listener::start().await;
    for (of_context, variable, expected) in [
        ("", "", "own"),
        ("", "named", "named"),
        ("default", "named", "default"),
    ] {
        let mut kubeconfig = listener.kubeconfig("http://", json!({}), json!({}));
        kubeconfig["contexts"][0]["context"]["namespace"] = of_context.into();
        let launch = |command| {
            let mut wrapped = in_a_pod(&command);
            wrapped.env("POD_NAMESPACE", variable);
            wrapped
        };
        assert_eq!(listener.hear(&kubeconfig, "", launch), [expected; 2]);
    }
}
