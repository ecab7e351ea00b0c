//! `kubectl provreq` on the real server.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use kube::ResourceExt;
use provreq_api::{
    RequestBuilder,
    annotations::CONSUME_REQUEST,
    buffer::v1beta1::CapacityBuffer,
    classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    conditions::{self, FAILED, PROVISIONED, reasons},
    quota::{self, v1beta1::CapacityQuota},
};
use provreq_control_plane::{Binaries, User};
use provreq_examples::sample;
use serde_json::{Value, json};

use super::causes;
use crate::support::{
    Cluster, Plane, eventually,
    program::{Run, programs_dir, run},
    request,
};

/// Nodes, quotas and roles are seen from every namespace, so each test has a control plane of its own.
struct World {
    plane: Plane,
    cluster: Cluster,
}

impl World {
    async fn new() -> Self {
        let plane = Plane::with_crds();
        let world = Self { cluster: plane.cluster().await, plane };
        let template = sample::pod_template();
        world.create(json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "workers" }, "template": template }));
        world
    }

    fn create(&self, object: Value) {
        self.plane
            .kubectl(&["create", "-n", &self.cluster.namespace, "-f", "-"], object.to_string())
            .unwrap();
    }

    async fn stuck(&self, request: RequestBuilder) {
        let name = self.cluster.create(request).await.name_any();
        self.set(&name, PROVISIONED, false, reasons::CAPACITY_IS_NOT_FOUND).await;
    }

    async fn set(&self, name: &str, type_: &str, status: bool, reason: &str) {
        let condition = conditions::new(type_, status, reason, "");
        self.cluster
            .requests()
            .modify_status(name, |live| _ = live.set_condition(condition.clone()))
            .await
            .unwrap();
    }

    fn command(&self, user: User, arguments: &str) -> Command {
        let mut kubectl = Command::new(Binaries::find().unwrap().dir().join("kubectl"));
        kubectl.args(["provreq", "-n", &self.cluster.namespace]).args(arguments.split(' '));
        kubectl.env("PATH", programs_dir()).env("KUBECONFIG", self.plane.kubeconfig(user));
        kubectl
    }

    fn run(&self, user: User, arguments: &str) -> Run {
        run(&mut self.command(user, arguments), "")
    }

    fn explain(&self, user: User, subject: &str) -> Value {
        let found = self.run(user, &format!("explain -o json {subject}"));
        assert_eq!(found.code, 0, "{}", found.stderr);
        found.lines().remove(0)
    }
}

/// The cells of each row, without the titles and the age.
fn rows(table: &Run) -> Vec<String> {
    let cells = |line: &str| line.split_whitespace().map(String::from).collect::<Vec<_>>();
    let mut lines = table.stdout.lines().map(cells);
    let age = lines.next().expect(&table.stderr).iter().position(|title| title == "AGE").unwrap();
    lines.map(|row| [&row[..age], &row[age + 1..]].concat().join(" ")).collect()
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn each_user_learns_what_their_rights_allow() {
    let world = World::new().await;
    let namespace = &world.cluster.namespace;
    let room = json!({ "allocatable": { sample::GPU: "1" } });
    world.create(
        json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "small" }, "status": room }),
    );
    world.stuck(request("check").label("team", "a")).await;
    let owner = json!({ "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "name": "job-train-1a2b3", "uid": "1" });
    world
        .stuck(
            request("grow")
                .provisioning_class(BEST_EFFORT_ATOMIC_SCALE_UP)
                .owner(serde_json::from_value(owner).unwrap()),
        )
        .await;
    let phantom = json!({ "kind": "Pod", "namespace": namespace, "name": "grow-0-1", "uid": format!("{namespace}/grow-0-1") });
    world.create(json!({
        "apiVersion": "v1", "kind": "Event", "metadata": { "name": "e" },
        "involvedObject": phantom, "reason": "NotTriggerScaleUp", "message": "No group has room.",
    }));
    let quota = CapacityQuota::builder("few").limit(quota::NODES, "1").used(quota::NODES, "1");
    let quota = quota.condition(conditions::new(quota::VALID, true, "Valid", "")).build();
    world.create(json!(quota));
    world
        .cluster
        .clients
        .autoscaling()
        .capacity_quotas()
        .modify_status("few", |live| live.status = quota.status.clone())
        .await
        .unwrap();
    world.create(json!(CapacityBuffer::builder("spare").pod_template("absent").replicas(1).build()));

    assert_eq!(causes(&world.explain(User::Admin, "check")), "too-few-nodes still-retrying pod-needs");
    assert_eq!(causes(&world.explain(User::Admin, "grow")), "scale-up-refused still-retrying capacity-quota");
    assert_eq!(world.explain(User::Admin, "grow -A")["unread"], json!([]));
    assert_eq!(world.explain(User::Admin, "buffer/spare")["phase"], "Unnoticed");
    assert_eq!(rows(&world.run(User::Admin, "get -l team=a")), ["check Pending CapacityIsNotFound 2 2 -"]);
    assert_eq!(rows(&world.run(User::Admin, "get buffers -A")), [format!("{namespace} spare Unnoticed - ?")]);
    assert_eq!(rows(&world.run(User::Admin, "get quotas")), ["few Enforced nodes=1 nodes=0"]);

    let refused = world.run(User::Restricted, "get");
    assert!(refused.code == 1 && refused.stderr.contains("forbidden to list"), "{}", refused.stderr);
    for line in [
        "create role reader --verb=get,list,watch --resource=provisioningrequests",
        "create rolebinding reader --role=reader --user=restricted",
    ] {
        world
            .plane
            .kubectl(&[&line.split(' ').collect::<Vec<_>>()[..], &["-n", namespace]].concat(), "")
            .unwrap();
    }
    eventually("the role is in effect", async || world.run(User::Restricted, "get").code == 0).await;
    assert_eq!(rows(&world.run(User::Restricted, "get check")), ["check Pending CapacityIsNotFound 2 ? -"]);
    for (subject, unread) in [
        ("check", "podtemplates nodes"),
        ("grow", "podtemplates events capacityquotas"),
        ("job/train", "jobs podtemplates pods events capacityquotas"),
    ] {
        let report = world.explain(User::Restricted, subject);
        assert_eq!(causes(&report), "still-retrying");
        assert_eq!(
            report["unread"],
            unread.split(' ').map(|what| format!("{what} (forbidden)")).collect::<Value>()
        );
    }
    assert!(
        world
            .run(User::Restricted, "explain check")
            .stdout
            .contains("could not read podtemplates (forbidden), nodes")
    );
    assert!(world.run(User::Restricted, "explain job/other").stderr.contains("forbidden to get jobs"));
    assert!(world.run(User::Restricted, "wait check --timeout 1s").stderr.contains("timed out after 1s"));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn workloads_lead_to_their_requests_and_one_bad_object_stops_no_other() {
    let world = World::new().await;
    world.create(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "any" } }));
    world.cluster.create(request("over")).await;
    world.set("over", FAILED, true, reasons::EXPIRED).await;
    let mut huge = json!(request("huge").build());
    huge["spec"]["podSets"][0]["count"] = 3_000_000_000_u64.into();
    world.create(huge);
    for (name, request) in [("late", "over"), ("lost", "absent")] {
        let metadata = json!({ "name": name, "annotations": { CONSUME_REQUEST: request } });
        world.create(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": sample::pod_template().spec }));
    }
    world.create(json!(sample::job(&world.cluster.namespace, "plain", 1, sample::pod_template())));

    assert_eq!(causes(&world.explain(User::Admin, "pod/late")), "failed pod-needs stranded");
    assert_eq!(causes(&world.explain(User::Admin, "pod/lost")), "unknown-request");
    assert_eq!(causes(&world.explain(User::Admin, "job/plain")), "no-request");
    let mut job = json!(sample::job(&world.cluster.namespace, "tied", 1, sample::pod_template()));
    job["spec"]["template"]["metadata"] = json!({ "annotations": { CONSUME_REQUEST: "over" } });
    let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": "tied", "uid": "1" });
    let metadata = json!({ "name": "tied-0", "labels": { "job-name": "tied" }, "ownerReferences": [owner] });
    world.create(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": job["spec"]["template"]["spec"] }));
    world.create(job);
    assert_eq!(causes(&world.explain(User::Admin, "job/tied")), "failed pod-needs stranded");
    let all = world.run(User::Admin, "explain -o json");
    assert_eq!((all.code, all.lines().len(), &*causes(&all.lines()[0])), (1, 2, "undecodable"));
    assert_eq!(
        rows(&world.run(User::Admin, "get")),
        ["huge Undecodable ? ? ? ?", "over Failed Expired 2 2 -"]
    );

    let mut by_flag = world.command(User::Restricted, "get over --kubeconfig");
    assert_eq!(run(by_flag.arg(world.plane.kubeconfig(User::Admin)), "").code, 0);
    let unknown = world.run(User::Admin, "get --context absent");
    assert!(unknown.code == 1 && unknown.stderr.contains("absent"), "{}", unknown.stderr);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn wait_and_watch_follow_changes() {
    let world = World::new().await;
    for (name, ending, code) in [("good", Some(PROVISIONED), 0), ("bad", Some(FAILED), 1), ("gone", None, 1)]
    {
        world.stuck(request(name)).await;
        let mut wait = world.command(User::Admin, &format!("wait {name} --timeout 90s"));
        let mut wait = wait.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(wait.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(progress.next().unwrap().contains("there is no room yet"));
        match ending {
            Some(type_) => world.set(name, type_, true, "Why").await,
            None => drop(world.cluster.requests().delete(name, &Default::default()).await.unwrap()),
        }
        let rest: String = progress.collect();
        assert!(wait.wait().unwrap().code() == Some(code) && !rest.contains("timed out"), "{name}: {rest}");
    }
    assert_eq!(world.run(User::Admin, "wait good --timeout 0").code, 0);

    let mut watch = world.command(User::Admin, "get --watch").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut next = || lines.next().unwrap().split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    assert_eq!([next(), next(), next()], ["NAME PHASE", "bad Failed", "good Provisioned"]);
    world.cluster.requests().delete("bad", &Default::default()).await.unwrap();
    assert_eq!(next(), "bad Deleted");
    drop(lines);
    assert_eq!(watch.wait().unwrap().code(), Some(0));
}
