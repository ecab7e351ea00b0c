//! The real server that users get for their tests.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    os::unix::{
        fs::{FileTypeExt, MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::Path,
    process::{Command, Stdio},
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ObjectMeta};
use provreq_control_plane::{Binaries, User};
use provreq_envtest::{Error, TestCluster};
use serde_json::json;

use crate::support::{eventually, gadget_crd, program::run, raw, shared};

/// Set in a copy of this binary that plays a user's test.
const AS_USER: &str = "PROVREQ_TEST_AS_USER";

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn tests_share_a_server_and_its_crds_and_each_has_a_namespace() {
    let crds = [gadget_crd()];
    let (first, second) =
        tokio::try_join!(TestCluster::new(&crds), TestCluster::new(&crds)).unwrap();
    let map = ConfigMap {
        metadata: ObjectMeta {
            name: Some("a".into()),
            ..Default::default()
        },
        ..Default::default()
    };
    for cluster in [&first, &second] {
        Api::default_namespaced(cluster.client())
            .create(&Default::default(), &map)
            .await
            .unwrap();
    }
    Api::<ConfigMap>::namespaced(first.client(), second.namespace())
        .get("a")
        .await
        .unwrap();

    let mut other = gadget_crd();
    other.spec.names.short_names = Some(vec!["other".into()]);
    assert!(matches!(
        TestCluster::new(&[other]).await,
        Err(Error::OtherCrd(_))
    ));
    assert!(matches!(
        first.client_with_roles("").await,
        Err(Error::Roles(_))
    ));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_dropped_cluster_leaves_nothing_for_the_next_test() {
    let next = TestCluster::new(&[]).await.unwrap();
    let cluster = TestCluster::new(&[]).await.unwrap();
    let (client, own) = (cluster.client(), cluster.namespace().to_owned());
    let held = json!({ "generateName": "left-", "finalizers": ["example.com/held"], "labels": { "left": own } });
    let running = json!({ "nodeName": "n", "containers": [{ "name": "c", "image": "i" }] });
    let other = format!("{own}-other");
    for (url, object) in [
        (
            format!("namespaces/{own}/configmaps"),
            json!({ "metadata": held }),
        ),
        (
            format!("namespaces/{own}/pods"),
            json!({ "metadata": held, "spec": running }),
        ),
        ("nodes".into(), json!({ "metadata": held })),
        (
            "namespaces".into(),
            json!({ "metadata": { "name": other, "labels": held["labels"] } }),
        ),
        (
            format!("namespaces/{other}/configmaps"),
            json!({ "metadata": held }),
        ),
    ] {
        let answer = raw::call(
            &client,
            "POST",
            &format!("/api/v1/{url}"),
            raw::JSON,
            &object,
        )
        .await;
        assert_eq!(answer.code, 201, "{}", answer.body);
    }
    let kept = json!({ "metadata": held });
    let url = format!("/api/v1/namespaces/{}/configmaps", next.namespace());
    raw::call(&next.client(), "POST", &url, raw::JSON, &kept).await;
    let count = async |query: String| {
        let answer = raw::call(
            &next.client(),
            "GET",
            &format!("/api/v1/{query}"),
            raw::JSON,
            &json!(null),
        )
        .await;
        answer.body["items"].as_array().unwrap().len()
    };

    drop(cluster);
    for (plural, left) in [
        ("configmaps", 1),
        ("pods", 0),
        ("nodes", 0),
        ("namespaces", 0),
    ] {
        assert_eq!(
            count(format!("{plural}?labelSelector=left={own}")).await,
            left,
            "{plural}"
        );
    }
    drop(client);
    eventually("its namespace is gone", async || {
        count(format!("namespaces?fieldSelector=metadata.name={own}")).await == 0
    })
    .await;
}

#[test]
#[ignore = "needs kube-apiserver"]
fn only_its_owner_can_reach_the_tokens_and_etcd() {
    const NOBODY: u32 = 65534;
    let plane = shared();
    let folder = fs::metadata(plane.dir()).unwrap();
    assert_eq!(folder.mode() & 0o777, 0o700);
    assert!(
        fs::metadata(plane.etcd_socket())
            .unwrap()
            .file_type()
            .is_socket()
    );
    let log = fs::read_to_string(plane.dir().join("etcd.log")).unwrap();
    assert!(
        !log.contains("://127.0.0.1") && !log.contains("://localhost"),
        "{log}"
    );
    if folder.uid() != 0 {
        return eprintln!("SKIPPED the try as another user, which needs root");
    }
    for path in [
        plane.kubeconfig(User::Admin),
        plane.dir().join("tokens.csv"),
        plane.etcd_socket(),
    ] {
        let finds_it = |uid| {
            Command::new("test")
                .arg("-e")
                .arg(&path)
                .uid(uid)
                .gid(uid)
                .status()
                .unwrap()
                .success()
        };
        assert_eq!(
            [0, NOBODY].map(finds_it),
            [true, false],
            "{}",
            path.display()
        );
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn an_etcd_that_cannot_start_is_quoted() {
    let dir = tempfile::tempdir().unwrap();
    let real = Binaries::find().unwrap();
    for name in ["kube-apiserver", "kubectl"] {
        std::os::unix::fs::symlink(real.dir().join(name), dir.path().join(name)).unwrap();
    }
    let etcd = dir.path().join("etcd");
    fs::write(
        &etcd,
        "#!/bin/sh\necho no space left on device >&2; exit 1\n",
    )
    .unwrap();
    fs::set_permissions(&etcd, fs::Permissions::from_mode(0o700)).unwrap();
    let said = run(
        users_test(dir.path()).env("KUBEBUILDER_ASSETS", dir.path()),
        "",
    )
    .stderr;
    assert!(
        said.contains("etcd did not become ready; its log ends:\nno space left on device"),
        "{said}"
    );
}

/// It fails once its standard input is closed.
async fn play_a_users_test() {
    let _cluster = TestCluster::new(&[])
        .await
        .unwrap_or_else(|error| panic!("{error}"));
    println!("\nstarted");
    panic!("{:?}", std::io::stdin().lines().next());
}

fn users_test(temporary: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([
        "--ignored",
        "--nocapture",
        "--exact",
        "envtest::nothing_outlives_a_test_that_panics_or_is_killed",
    ]);
    command.env(AS_USER, "1").env("TMPDIR", temporary);
    command
}

fn processes_in(dir: &Path) -> usize {
    let folders = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|entry| fs::read_link(entry.path().join("cwd")));
    folders.filter(|folder| folder.starts_with(dir)).count()
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn nothing_outlives_a_test_that_panics_or_is_killed() {
    if env::var_os(AS_USER).is_some() {
        return play_a_users_test().await;
    }
    for is_killed in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let mut test = users_test(dir.path());
        let mut test = test
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(test.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "started"));
        assert!(processes_in(dir.path()) >= 2);
        if is_killed {
            test.kill().unwrap();
        }
        assert!(!test.wait().unwrap().success());
        let is_clean = async || {
            processes_in(dir.path()) == 0 && fs::read_dir(dir.path()).unwrap().count() == 0
        };
        eventually("its processes and files are gone", is_clean).await;
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_without_the_programs_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let ran = run(
        users_test(dir.path()).env("KUBEBUILDER_ASSETS", dir.path()),
        "",
    );
    assert!(
        ran.stderr
            .contains(&format!("{} has no etcd", dir.path().display())),
        "{}",
        ran.stderr
    );
}
