//! The real server that users get for their tests.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::ObjectMeta};
use provreq_envtest::{Error, TestCluster};

use crate::support::{eventually, gadget_crd, program::run};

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
