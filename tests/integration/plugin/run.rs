//! `run`, with the test in the roles of the autoscaler and the Job controller.

use std::{
    io::{self, BufRead, BufReader},
    process::Stdio,
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch},
};
use provreq_api::{annotations, classes::GKE_QUEUED_PROVISIONING, conditions};
use provreq_client::fake::{self, Script, ScriptedAutoscaler};
use provreq_control_plane::User;
use serde_json::{Value, json};

use crate::{
    operators,
    provision::mark_at,
    support::{
        Cluster, Plane, eventually,
        pods::{Is, ended_as},
        program::{self, Run, plugin},
        running::Running,
        shared,
    },
};

fn start(cluster: &Cluster, flags: &str, input: &[Value]) -> Running {
    Running::start(
        shared(),
        User::Admin,
        &cluster.namespace,
        &format!("--timeout 90s {flags}"),
        input,
    )
}

async fn run(cluster: &Cluster, flags: &str, input: &[Value]) -> Run {
    start(cluster, flags, input).end().await
}

fn provreq(cluster: &Cluster, arguments: &str) -> Run {
    let mut command = plugin(&format!("{arguments} -n {}", cluster.namespace));
    program::run(
        command.env("KUBECONFIG", shared().kubeconfig(User::Admin)),
        "",
    )
}

fn settings(data: Value) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "settings" }, "data": data })
}

async fn stored_settings(cluster: &Cluster) -> Value {
    let maps = cluster
        .clients
        .connection()
        .namespaced::<ConfigMap>(&cluster.namespace);
    json!(maps.get_opt("settings").await.unwrap())["data"].take()
}

async fn requests(cluster: &Cluster) -> Vec<String> {
    let all = cluster.requests().list(&Default::default()).await.unwrap();
    all.iter().map(ResourceExt::name_any).collect()
}

async fn until_asked(cluster: &Cluster, count: usize) {
    eventually("it has asked", async || {
        requests(cluster).await.len() == count
    })
    .await;
}

async fn has_job(cluster: &Cluster) -> bool {
    !cluster
        .jobs()
        .list(&Default::default())
        .await
        .unwrap()
        .items
        .is_empty()
}

async fn book(cluster: &Cluster, name: &str, minutes_ago: i64) {
    let time = fake::now().0 - jiff::SignedDuration::from_mins(minutes_ago);
    mark_at(
        cluster,
        name,
        conditions::PROVISIONED,
        "CapacityIsFound",
        time,
    )
    .await;
}

/// Runs the input, which has the Job `train`, and makes the pods of that.
async fn run_with_pods(cluster: &Cluster, flags: &str, input: &[Value]) -> Running {
    let old = cluster
        .jobs()
        .get_opt("train")
        .await
        .unwrap()
        .and_then(|job| job.uid());
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let running = start(cluster, flags, input);
    eventually("the Job is made", async || {
        let job = cluster.jobs().get_opt("train").await.unwrap();
        job.is_some_and(|job| job.uid() != old)
    })
    .await;
    for name in ["a", "b"] {
        let job = cluster.job().await;
        cluster
            .add_pod_of(&job, &format!("{name}-{}", job.uid().unwrap()), Is::Ready)
            .await;
    }
    running
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn every_fault_of_the_input_is_named_and_nothing_is_written() {
    let cluster = shared().cluster().await;
    let job = json!(cluster.manifest());
    let mut misspelt = job.clone();
    misspelt["spec"]["paralelism"] = json!(2);
    let unknown =
        json!({ "apiVersion": "example.com/v9", "kind": "Render", "metadata": { "name": "r" } });
    let refused = run(&cluster, "", &[settings(json!({})), misspelt, unknown]).await;
    for words in [
        "job/train: ",
        "spec.paralelism",
        "render/r: cannot find the kind",
        "nothing was changed",
    ] {
        refused.assert(1, words);
    }
    assert!(!refused.stderr.contains("Status {"), "{}", refused.stderr);

    let input = [settings(json!({ "a": "1" })), job.clone()];
    run(&cluster, "--dry-run", &input)
        .await
        .assert(0, "job/train created once it has room (dry run)");
    run(&cluster, "", &input[..1])
        .await
        .assert(1, "holds no workload");
    run(&cluster, "", &[operators::workload("job-managed-by")])
        .await
        .assert(1, "is managed by");
    for (field, value, words) in [
        ("annotations", json!(["a"]), "its metadata cannot be read"),
        (
            "name",
            json!("../secrets/a"),
            "cannot be a part of an object's address",
        ),
    ] {
        let mut malformed = settings(json!({}));
        malformed["metadata"][field] = value;
        run(&cluster, "", &[malformed, job.clone()])
            .await
            .assert(1, words);
    }
    let mut elsewhere = job;
    elsewhere["metadata"]["namespace"] = json!("other");
    run(&cluster, "", &[elsewhere])
        .await
        .assert(2, "in the namespace \"other\"");
    assert_eq!(stored_settings(&cluster).await, Value::Null);
    assert_eq!(
        (has_job(&cluster).await, requests(&cluster).await.len()),
        (false, 0)
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn objects_are_applied_as_by_kubectl_and_a_workload_is_replaced_only_if_asked() {
    let cluster = shared().cluster().await;
    let mut job = json!(cluster.manifest());
    job["spec"]["suspend"] = json!(true);
    let flags = "--class check --parameter team=ml -o json";
    let first = run_with_pods(
        &cluster,
        flags,
        &[job.clone(), settings(json!({ "a": "1", "b": "2" }))],
    )
    .await;
    let first = first.end().await;
    first.assert(0, "job/train is running");
    let last = first.lines().pop().unwrap();
    assert_eq!(
        (&last["stage"], &last["pods"]["ready"]),
        (&json!("running"), &json!(2))
    );
    let uid = cluster.job().await.uid();

    let maps = cluster
        .clients
        .connection()
        .namespaced::<ConfigMap>(&cluster.namespace);
    let by_another = Patch::Merge(json!({ "data": { "a": "0", "c": "3" } }));
    maps.patch("settings", &Default::default(), &by_another)
        .await
        .unwrap();
    job["metadata"]["labels"] = json!({ "team": "ml" });
    run(
        &cluster,
        "--replace",
        &[job.clone(), settings(json!({ "a": "1" }))],
    )
    .await
    .assert(0, "job/train configured");
    assert_eq!(
        stored_settings(&cluster).await,
        json!({ "a": "1", "c": "3" })
    );
    let live = cluster.job().await;
    assert_eq!((live.uid(), &*live.labels()["team"]), (uid.clone(), "ml"));
    assert_eq!(live.spec.unwrap().suspend, Some(false));

    job["spec"]["template"]["spec"]["containers"][0]["image"] = json!("example.com/new:2");
    let input = [job, settings(json!({ "a": "9" }))];
    run(&cluster, "", &input)
        .await
        .assert(1, "cannot be changed (spec.template); --replace");
    assert_eq!(stored_settings(&cluster).await["a"], "1");
    run_with_pods(&cluster, "--replace", &input)
        .await
        .end()
        .await
        .assert(0, "job/train deleted");
    assert_ne!(cluster.job().await.uid(), uid);
    assert_eq!(
        stored_settings(&cluster).await,
        json!({ "a": "9", "c": "3" })
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn with_finished_the_exit_code_is_the_workloads_result() {
    for (ending, code, words) in [("Complete", 0, "has finished"), ("Failed", 1, "has failed")] {
        let cluster = shared().cluster().await;
        let input = [json!(cluster.manifest())];
        let running = run_with_pods(&cluster, "--for finished", &input).await;
        eventually("it is handed over", async || {
            requests(&cluster).await.is_empty()
        })
        .await;
        assert_eq!(
            provreq(&cluster, "wait job/train --for finished --timeout 0").code,
            1
        );
        cluster.report_on_job(ended_as(ending)).await;
        running.end().await.assert(code, words);
        assert_eq!(
            provreq(&cluster, "wait job/train --for finished").code,
            code
        );
        run(&cluster, "", &input)
            .await
            .assert(1, "--replace deletes it");
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn no_workload_is_created_before_all_have_room() {
    let cluster = shared().cluster().await;
    let first = json!(cluster.manifest());
    let mut second = first.clone();
    second["metadata"]["name"] = json!("tune");
    let input = [first, second];
    let running = start(&cluster, "", &input);
    until_asked(&cluster, 2).await;
    book(&cluster, "train-1", 0).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(!has_job(&cluster).await);
    running.interrupt();
    running.end().await.assert(1, "Nothing is left");
    until_asked(&cluster, 0).await;

    let _running = start(&cluster, "", &input);
    until_asked(&cluster, 2).await;
    book(&cluster, "train-1", 0).await;
    book(&cluster, "tune-1", 0).await;
    eventually("both exist", async || {
        cluster
            .jobs()
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .len()
            == 2
    })
    .await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_workload_may_need_another_object_of_its_input() {
    let cluster = shared().cluster().await;
    let name = format!("{}-own", cluster.namespace);
    let namespace =
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
    let mut job = json!(cluster.manifest());
    job["metadata"]["namespace"] = json!(name);
    let own = Cluster::new(cluster.client.clone(), name);
    run_with_pods(&own, "", &[namespace, job])
        .await
        .end()
        .await
        .assert(0, "is running");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn get_names_the_requests_that_may_serve_nobody() {
    let cluster = shared().cluster().await;
    let killed = start(&cluster, "", &[json!(cluster.manifest())]);
    until_asked(&cluster, 1).await;
    drop(killed);
    provreq(&cluster, "get").assert(0, "train-1 has no workload");

    book(&cluster, "train-1", 11).await;
    let listed = provreq(&cluster, "get");
    let row: Vec<_> = listed
        .stdout
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .take(3)
        .collect();
    assert_eq!(row, ["train-1", "BookingExpired", "Unused"]);
    let command = listed
        .stderr
        .trim_end()
        .rsplit_once(": kubectl ")
        .unwrap()
        .1;
    shared()
        .kubectl(&command.split(' ').collect::<Vec<_>>(), "")
        .unwrap();
    until_asked(&cluster, 0).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn get_names_a_request_that_has_outlived_its_workload() {
    // This one collects no garbage, so the request stays.
    let plane = Plane::with_crds();
    let cluster = plane.cluster().await;
    let get = || {
        let mut command = plugin(&format!("get -n {}", cluster.namespace));
        program::run(command.env("KUBECONFIG", plane.kubeconfig(User::Admin)), "")
    };
    let job = cluster.add_suspended_job().await;
    let provision = cluster.clients.provision(&cluster.namespace, "train");
    provision.workload(&job).submit().await.unwrap();
    assert_eq!(get().stderr, "");

    let background = DeleteParams::background();
    cluster.jobs().delete("train", &background).await.unwrap();
    let listed = get();
    listed.assert(0, "train-1 belongs to a workload that is gone");
    assert!(listed.stdout.contains("WorkloadGone"), "{}", listed.stdout);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn under_gkes_class_the_pods_name_the_request_and_the_workload_comes_to_own_it() {
    let cluster = shared().cluster().await;
    let running = run_with_pods(&cluster, "--class gke", &[json!(cluster.manifest())]).await;
    running.end().await.assert(0, "job/train is running");
    let job = cluster.job().await;
    let request = cluster.requests().get("train-1").await.unwrap();
    assert_eq!(Some(request.owner_references()[0].uid.clone()), job.uid());
    assert_eq!(
        request.spec.provisioning_class_name,
        GKE_QUEUED_PROVISIONING
    );
    let template = job.spec.unwrap().template;
    assert_eq!(annotations::request(&template), Some("train-1"));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_workload_of_each_kind_is_created_only_once_it_is_booked() {
    let plane = Plane::with_crds();
    for crd in operators::crds() {
        plane.install(&crd).await;
    }
    for (input, counts) in operators::one_of_each_kind() {
        let cluster = plane.cluster().await;
        let workload = input.last().unwrap();
        let (kind, name) = (
            &workload["kind"],
            workload["metadata"]["name"].as_str().unwrap(),
        );
        let exists = async || {
            cluster
                .api_of(workload)
                .get_opt(name)
                .await
                .unwrap()
                .is_some()
        };
        let _running = Running::start(&plane, User::Admin, &cluster.namespace, "", &input);
        until_asked(&cluster, 1).await;
        assert_eq!(operators::counts(&cluster).await, json!([counts]), "{kind}");
        assert!(!exists().await, "{kind}");
        book(&cluster, &format!("{name}-1"), 0).await;
        eventually(&format!("the {kind} exists"), exists).await;
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn progress_counts_the_nodes_that_join_for_the_pods() {
    let plane = Plane::with_crds();
    let cluster = plane.cluster().await;
    let mut job = json!(cluster.manifest());
    job["spec"]["template"]["spec"]["nodeSelector"] = json!({ "pool": "a" });
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let run = Running::start(&plane, User::Admin, &cluster.namespace, "", &[job]);
    eventually("the Job exists", async || has_job(&cluster).await).await;
    let job = cluster.job().await;
    cluster.add_pod_of(&job, "a", Is::Refused).await;

    let mut wait = plugin(&format!(
        "wait job/train --for running -o json -n {}",
        cluster.namespace
    ));
    wait.env("KUBECONFIG", plane.kubeconfig(User::Admin));
    let mut wait = wait.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(wait.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    let first = next();
    assert_eq!(
        (&first["subject"], &first["pods"]["wanted"]),
        (&json!("train"), &json!(2))
    );

    // Only nodes that join after the watch has begun are counted.
    tokio::time::sleep(Duration::from_secs(3)).await;
    for (name, pool, is_ready) in [
        ("a1", "a", "True"),
        ("a2", "a", "False"),
        ("b1", "b", "True"),
    ] {
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": { "pool": pool } },
            "status": { "conditions": [{ "type": "Ready", "status": is_ready }] },
        });
        plane
            .kubectl(&["create", "-f", "-"], node.to_string())
            .unwrap();
    }
    tokio::time::sleep(Duration::from_secs(3)).await;
    cluster.delete_pods().await;
    for name in ["b", "c"] {
        cluster.add_pod_of(&job, name, Is::Ready).await;
    }
    run.end().await.assert(0, "nodes 1/2, pods 0/2");
    while next()["nodes"] != json!({ "joined": 2, "ready": 1 }) {}
    assert!(wait.wait().unwrap().success());
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_provision_is_ready_only_once_all_its_parts_are() {
    let cluster = shared().cluster().await;
    let job = cluster.add_suspended_job().await;
    let mut provision = cluster
        .clients
        .provision(&cluster.namespace, "train")
        .owner(&job);
    for pool in ["a", "b"] {
        let mut pods = job.spec.clone().unwrap().template;
        pods.spec.as_mut().unwrap().node_selector = Some([("pool".into(), pool.into())].into());
        provision = provision.pod_set(pool, 1, pods);
    }
    let codes = || {
        ["train", "job/train", "train-1"]
            .map(|what| provreq(&cluster, &format!("wait {what} --timeout 0")).code)
    };
    provision.advance().await.unwrap();
    book(&cluster, "train-1", 0).await;
    assert_eq!(codes(), [1, 1, 0]);
    let second = provision.advance().await.unwrap().current.unwrap().request;
    assert_eq!(codes(), [1, 1, 0]);
    let said = provreq(&cluster, "explain train").stdout;
    assert!(
        said.contains("only 1 of") && said.contains(&second),
        "{said}"
    );
    book(&cluster, &second, 0).await;
    assert_eq!(codes(), [0, 0, 0]);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_wait_that_fails_does_so_although_nobody_reads_it() {
    let cluster = shared().cluster().await;
    let provision = cluster.clients.provision(&cluster.namespace, "train");
    provision
        .workload(&cluster.manifest())
        .submit()
        .await
        .unwrap();
    let code = |flags: &str| {
        let (_, writer) = io::pipe().unwrap();
        let mut command = plugin(&format!("wait train-1 {flags} -n {}", cluster.namespace));
        command
            .env("KUBECONFIG", shared().kubeconfig(User::Admin))
            .stdin(Stdio::null());
        command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap()
            .code()
    };
    assert_eq!(
        [code("--timeout 1s"), code("--timeout 1s -o json")],
        [Some(1); 2]
    );
    mark_at(
        &cluster,
        "train-1",
        conditions::FAILED,
        "Expired",
        fake::now().0,
    )
    .await;
    assert_eq!(code(""), Some(1));
}
