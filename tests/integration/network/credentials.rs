//! Credentials change and servers restart under a wait.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, config::Kubeconfig};
use provreq_api::classes;
use provreq_client::{
    Clientset, Connection,
    fake::{Script, ScriptedAutoscaler},
};
use provreq_control_plane::{Binaries, ControlPlane, User};
use provreq_examples::sample;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::sleep};

use super::{kubeconfig, user_with_plugin};
use crate::support::{
    Cluster, PATIENCE, Plane, eventually,
    pods::{Is, pod_of},
    program::{plugin, run},
    shared,
};

fn with_user(plane: &ControlPlane, user: Value) -> Value {
    let mut config = json!(Kubeconfig::read_from(plane.kubeconfig(User::Admin)).unwrap());
    config["users"][0]["user"] = user;
    config
}

async fn connect(config: &Value) -> Clientset {
    let config = serde_json::from_value(config.clone()).unwrap();
    Connection::from_kubeconfig(config, &Default::default())
        .await
        .unwrap()
        .into()
}

/// A plugin that gives the user's present token, with no expiry, and notes each run.
fn giving_the_token_of(plane: &Plane, user: User, runs: &Path) -> Value {
    let token = format!(
        r#"$(sed -n "s/.*token: '\(.*\)'.*/\1/p" {:?})"#,
        plane.kubeconfig(user)
    );
    user_with_plugin(&format!(
        r#"echo >> {runs:?}; credential "{{\"token\":\"{token}\"}}""#
    ))
}

fn count(runs: &Path) -> usize {
    fs::read(runs).unwrap().len()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn a_wait_of_each_sort_outlasts_a_restart_and_a_rotated_token() {
    let plane = Plane::with_crds();
    let admin = plane.cluster().await;
    let namespace = admin.namespace.clone();
    plane
        .kubectl(
            &[
                "create",
                "clusterrolebinding",
                "user",
                "--clusterrole=cluster-admin",
                "--user=restricted",
            ],
            "",
        )
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [runs, file] = ["runs", "config"].map(|name| folder.path().join(name));
    fs::write(
        &file,
        with_user(
            &plane,
            giving_the_token_of(&plane, User::Restricted, &folder.path().join("others")),
        )
        .to_string(),
    )
    .unwrap();
    let user = connect(&with_user(
        &plane,
        giving_the_token_of(&plane, User::Restricted, &runs),
    ))
    .await;
    let requests = user.autoscaling().provisioning_requests(&namespace);
    eventually("the role is in effect", async || {
        requests.list(&Default::default()).await.is_ok()
    })
    .await;

    let job = admin.add_job(1, 1).await;
    let provision = user
        .provision(&namespace, "train")
        .class(classes::CHECK_CAPACITY)
        .pod_set("main", 1, job.spec.clone().unwrap().template)
        .owner(&job);
    let other = user
        .provision(&namespace, "other")
        .class(classes::CHECK_CAPACITY);
    let other = other.pod_set("w", 1, sample::pod_template());
    provision.submit().await.unwrap();
    let command = |arguments: &str| {
        let mut command = plugin(&format!("{arguments} -n {namespace}"));
        command.env("KUBECONFIG", &file);
        command
    };
    let programs = [
        "wait provreq train-1",
        "wait train",
        "wait job/train --for running",
    ]
    .map(|line| {
        let mut command = command(&format!("{line} --timeout 4m"));
        spawn_blocking(move || run(&mut command, ""))
    });
    let mut watch = command("get --watch")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();

    let long = PATIENCE * 3;
    let running = user.provision(&namespace, "running").workload(&job);
    let meanwhile = async {
        sleep(Duration::from_secs(5)).await;
        plane.rotate_tokens().unwrap();
        let plane = plane.restarted().await;
        let admin = Cluster::new(plane.client(User::Admin), &namespace);
        let autoscaler = admin.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
        admin.add_pod(pod_of(&job, "a", "train-1"), Is::Ready).await;
        (plane, autoscaler)
    };
    let (booked, found, running, _up) = tokio::join!(
        provision.wait(long),
        other.wait(long),
        running.wait_until_running(long),
        meanwhile
    );
    assert!(
        booked.is_ok() && found.is_ok() && running.is_ok(),
        "{booked:?} {found:?} {running:?}"
    );
    for program in programs {
        let ended = program.await.unwrap();
        assert_eq!(ended.code, 0, "{}", ended.stderr);
    }
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    assert!(
        spawn_blocking(move || lines.any(|line| line.unwrap().contains("Provisioned")))
            .await
            .unwrap()
    );
    watch.wait().unwrap();
    assert!((2..=4).contains(&count(&runs)), "{} runs", count(&runs));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_command_runs_the_plugin_once_and_a_write_names_its_program() {
    let folder = tempfile::tempdir().unwrap();
    let [runs, file] = ["runs", "config"].map(|name| folder.path().join(name));
    let config = with_user(shared(), giving_the_token_of(shared(), User::Admin, &runs));
    fs::write(&file, config.to_string()).unwrap();
    assert_eq!(run(plugin("get -A").env("KUBECONFIG", &file), "").code, 0);
    assert_eq!(count(&runs), 1);

    let maps = connect(&config)
        .await
        .connection()
        .namespaced::<ConfigMap>(&shared().cluster().await.namespace);
    let map =
        serde_json::from_value(json!({ "metadata": { "name": "map" }, "data": { "a": "b" } }))
            .unwrap();
    let stored = maps.create(&Default::default(), &map).await.unwrap();
    assert!(
        stored.managed_fields()[0]
            .manager
            .as_ref()
            .unwrap()
            .starts_with("integration")
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_provision_that_was_begun_without_a_user_agent_is_resumed() {
    let cluster = shared().cluster().await;
    let train = |clients: &Clientset| {
        let provision = clients
            .provision(&cluster.namespace, "train")
            .class(classes::CHECK_CAPACITY);
        provision.pod_set("w", 1, sample::pod_template())
    };
    let begun = train(&cluster.clients).submit().await.unwrap().unwrap();
    assert_eq!(
        begun.managed_fields()[0].manager.as_deref(),
        Some("unknown")
    );
    let resumed = train(&connect(&kubeconfig()).await);
    assert_eq!(resumed.submit().await.unwrap(), Some(begun));
    resumed.release().await.unwrap();
    assert!(
        cluster
            .templates()
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .is_empty()
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_token_file_is_read_again_after_a_refusal() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("token");
    fs::write(&file, "stale").unwrap();
    let clients = connect(&with_user(shared(), json!({ "tokenFile": file }))).await;
    let list = async || {
        clients
            .connection()
            .namespaced::<ConfigMap>("default")
            .list(&Default::default())
            .await
    };
    assert_eq!(list().await.unwrap_err().status().unwrap().code, 401);
    fs::write(
        &file,
        kubeconfig()["users"][0]["user"]["token"].as_str().unwrap(),
    )
    .unwrap();
    list().await.unwrap();
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_certificate_is_renewed_when_a_plugins_expires_or_its_files_change() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [trusted, status] = ["ca.crt", "status"].map(|name| folder.path().join(name));
    fs::write(&trusted, authority.pem()).unwrap();
    let issue = |group: &str, expiry: &str| {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, "user");
        params
            .distinguished_name
            .push(DnType::OrganizationName, group);
        let certificate = params.signed_by(&key, &authority).unwrap().pem();
        let issued = json!({ "clientCertificateData": certificate, "clientKeyData": key.serialize_pem(), "expirationTimestamp": expiry });
        fs::write(&status, issued.to_string()).unwrap();
    };
    let trusting = format!("--client-ca-file={}", trusted.display());
    let plane = ControlPlane::start_with(&Binaries::find().unwrap(), &[&trusting]).unwrap();

    issue("guests", "2020-01-01T00:00:00Z");
    let clients = connect(&with_user(
        &plane,
        user_with_plugin(&format!(r#"credential "$(cat {status:?})""#)),
    ))
    .await;
    let list = async || {
        clients
            .connection()
            .namespaced::<ConfigMap>("default")
            .list(&Default::default())
            .await
    };
    assert!(
        list()
            .await
            .unwrap_err()
            .to_string()
            .contains("User \"user\" cannot list")
    );
    issue("system:masters", "2100-01-01T00:00:00Z");
    list().await.unwrap();
    let trusted_one: Value = serde_json::from_slice(&fs::read(&status).unwrap()).unwrap();
    fs::remove_file(&status).unwrap();
    list().await.unwrap();

    let [certificate, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    let unknown = rcgen::generate_simple_self_signed(["user".into()]).unwrap();
    fs::write(&certificate, unknown.cert.pem()).unwrap();
    fs::write(&key, unknown.signing_key.serialize_pem()).unwrap();
    let clients = connect(&with_user(
        &plane,
        json!({ "client-certificate": certificate, "client-key": key }),
    ))
    .await;
    let maps = clients.connection().namespaced::<ConfigMap>("default");
    for (file, field) in [
        (&certificate, "clientCertificateData"),
        (&key, "clientKeyData"),
    ] {
        let error = maps.get_opt("absent").await.unwrap_err();
        assert_eq!(error.status().unwrap().code, 401);
        fs::write(file, trusted_one[field].as_str().unwrap()).unwrap();
    }
    maps.get_opt("absent").await.unwrap();
}
