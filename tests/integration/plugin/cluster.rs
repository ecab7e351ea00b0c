//! `kubectl provreq` on the real server.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use kube::ResourceExt;
use provreq_api::{
    RequestBuilder,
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
    pods::{Is, pod},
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
        let world = Self {
            cluster: plane.cluster().await,
            plane,
        };
        let template = sample::pod_template();
        world.create(json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "workers" }, "template": template }));
        world
    }

    fn create(&self, object: Value) {
        self.plane
            .kubectl(
                &["create", "-n", &self.cluster.namespace, "-f", "-"],
                object.to_string(),
            )
            .unwrap();
    }

    async fn stuck(&self, request: RequestBuilder) {
        let name = self.cluster.create(request).await.name_any();
        self.set(&name, PROVISIONED, false, reasons::CAPACITY_IS_NOT_FOUND)
            .await;
    }

    async fn set(&self, name: &str, type_: &str, status: bool, reason: &str) {
        let condition = conditions::new(type_, status, reason, "");
        self.cluster
            .requests()
            .modify_status(name, |live| {
                _ = live.set_condition(condition.clone()).unwrap()
            })
            .await
            .unwrap();
    }

    fn command(&self, user: User, arguments: &str) -> Command {
        let mut kubectl = Command::new(Binaries::find().unwrap().dir().join("kubectl"));
        kubectl
            .args(["provreq", "-n", &self.cluster.namespace])
            .args(arguments.split(' '));
        kubectl
            .env("PATH", programs_dir())
            .env("KUBECONFIG", self.plane.kubeconfig(user));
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
    let cells = |line: &str| {
        line.split_whitespace()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let mut lines = table.stdout.lines().map(cells);
    let age = lines
        .next()
        .expect(&table.stderr)
        .iter()
        .position(|title| title == "AGE")
        .unwrap();
    lines
        .map(|row| [&row[..age], &row[age + 1..]].concat().join(" "))
        .collect()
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
    let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "1" });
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
    let quota = CapacityQuota::builder("few")
        .limit(quota::NODES, "1")
        .used(quota::NODES, "1");
    let quota = quota
        .condition(conditions::new(quota::VALID, true, "Valid", ""))
        .build();
    world.create(json!(quota));
    world
        .cluster
        .clients
        .autoscaling()
        .capacity_quotas()
        .modify_status("few", |live| live.status = quota.status.clone())
        .await
        .unwrap();
    world.create(json!(
        CapacityBuffer::builder("spare")
            .pod_template("absent")
            .replicas(1)
            .build()
    ));

    assert_eq!(
        causes(&world.explain(User::Admin, "check")),
        "too-few-nodes no-capacity"
    );
    assert_eq!(
        causes(&world.explain(User::Admin, "grow")),
        "no-capacity capacity-quota"
    );
    assert_eq!(world.explain(User::Admin, "grow -A")["unread"], json!([]));
    assert_eq!(
        world.explain(User::Admin, "buffer/spare")["phase"],
        "Unnoticed"
    );
    assert_eq!(
        rows(&world.run(User::Admin, "get -l team=a")),
        ["check Pending CapacityIsNotFound 2 2 -"]
    );
    assert_eq!(
        rows(&world.run(User::Admin, "get buffers -A")),
        [format!("{namespace} spare Unnoticed - ?")]
    );
    assert_eq!(
        rows(&world.run(User::Admin, "get quotas")),
        ["few Enforced nodes=1 nodes=0"]
    );

    let refused = world.run(User::Restricted, "get");
    assert!(
        refused.code == 1 && refused.stderr.contains("forbidden to list"),
        "{}",
        refused.stderr
    );
    for line in [
        "create role reader --verb=get,list,watch --resource=provisioningrequests",
        "create rolebinding reader --role=reader --user=restricted",
    ] {
        world
            .plane
            .kubectl(
                &[&line.split(' ').collect::<Vec<_>>()[..], &["-n", namespace]].concat(),
                "",
            )
            .unwrap();
    }
    eventually("the role is in effect", async || {
        world.run(User::Restricted, "get").code == 0
    })
    .await;
    assert_eq!(
        rows(&world.run(User::Restricted, "get check")),
        ["check Pending CapacityIsNotFound 2 ? -"]
    );
    for (subject, unread) in [
        ("check", "podtemplates nodes"),
        ("grow", "podtemplates events capacityquotas"),
        ("job/train", "jobs podtemplates events capacityquotas"),
    ] {
        let report = world.explain(User::Restricted, subject);
        assert_eq!(causes(&report), "no-capacity");
        assert_eq!(
            report["unread"],
            unread
                .split(' ')
                .map(|what| format!("{what} (forbidden)"))
                .collect::<Value>()
        );
    }
    assert!(
        world
            .run(User::Restricted, "explain check")
            .stdout
            .contains("Unread podtemplates (forbidden), nodes")
    );
    assert!(
        world
            .run(User::Restricted, "explain job/other")
            .stderr
            .contains("forbidden to get jobs")
    );
    assert!(
        world
            .run(User::Restricted, "wait check --timeout 1s")
            .stderr
            .contains("timed out after 1s")
    );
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
    world
        .cluster
        .add_pod(pod("late", "over"), Is::Refused)
        .await;
    world
        .cluster
        .add_pod(pod("lost", "absent"), Is::Refused)
        .await;
    assert_eq!(
        causes(&world.explain(User::Admin, "pod/late")),
        "failed stranded not-scheduled"
    );
    assert_eq!(
        causes(&world.explain(User::Admin, "po/lost")),
        "unknown-request stranded not-scheduled"
    );

    // The pods that its selector matches are not its own.
    world.cluster.add_job(1, 1).await;
    assert_eq!(
        causes(&world.explain(User::Admin, "job/train")),
        "no-request"
    );
    let listed = world.run(User::Admin, "get job/train");
    assert!(
        listed.code == 1 && listed.stderr.contains("train has no ProvisioningRequest"),
        "{}",
        listed.stderr
    );

    let all = world.run(User::Admin, "explain -o json");
    assert_eq!(
        (all.code, all.lines().len(), &*causes(&all.lines()[0])),
        (1, 2, "undecodable")
    );
    assert_eq!(
        rows(&world.run(User::Admin, "get")),
        ["huge Undecodable ? ? ? ?", "over Failed Expired 2 2 -"]
    );

    let mut by_flag = world.command(User::Restricted, "get over --kubeconfig");
    assert_eq!(
        run(by_flag.arg(world.plane.kubeconfig(User::Admin)), "").code,
        0
    );
    let unknown = world.run(User::Admin, "get --context absent");
    assert!(
        unknown.code == 1 && unknown.stderr.contains("absent"),
        "{}",
        unknown.stderr
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn all_jobs_that_are_not_running_get_a_line_each() {
    let world = World::new().await;
    let namespace = &world.cluster.namespace;
    for (name, state) in [
        ("fine", Is::Ready),
        ("unpulled", Is::Unpulled),
        ("refused", Is::Refused),
    ] {
        let job = sample::job(namespace, name, 1, sample::pod_template());
        let job = world
            .cluster
            .jobs()
            .create(&Default::default(), &job)
            .await
            .unwrap();
        world.cluster.add_pod_of(&job, name, state).await;
    }
    let about = json!({ "kind": "Pod", "namespace": namespace, "name": "unpulled" });
    world.create(json!({
        "apiVersion": "v1", "kind": "Event", "metadata": { "name": "e" }, "involvedObject": about,
        "type": "Warning", "reason": "Failed", "message": "No such image.",
    }));

    let starts = |arguments, count| {
        let listed = world.run(User::Admin, arguments).stdout;
        let start = |line: &str| {
            line.split_whitespace()
                .take(count)
                .collect::<Vec<_>>()
                .join(" ")
        };
        listed.lines().map(start).collect::<Vec<_>>()
    };
    assert_eq!(
        starts("explain jobs", 2),
        [
            "NAME CAUSE",
            "job/refused not-scheduled",
            "job/unpulled pods-not-ready"
        ]
    );
    assert_eq!(
        starts("explain jobs -A", 2)[1],
        format!("{namespace} job/refused")
    );
    assert_eq!(
        world.explain(User::Admin, "job/unpulled")["events"],
        json!(["Failed on pod/unpulled: No such image."])
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn other_kinds_lead_to_their_requests_and_events_through_their_owners() {
    let world = World::new().await;
    let namespace = &world.cluster.namespace;
    for (group, version, kind) in [
        ("jobset.x-k8s.io", "v1alpha2", "JobSet"),
        ("kueue.x-k8s.io", "v1beta1", "Workload"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        let versions =
            json!([{ "name": version, "served": true, "storage": true, "schema": schema }]);
        let metadata = json!({ "name": format!("{plural}.{group}") });
        let spec = json!({ "group": group, "scope": "Namespaced", "names": { "kind": kind, "plural": plural }, "versions": versions });
        world
            .plane
            .install(
                &serde_json::from_value(json!({ "metadata": metadata, "spec": spec })).unwrap(),
            )
            .await;
    }
    // Creates an object, and gives the reference to it.
    let add = |api_version: &str, kind: &str, name: &str, owner: Option<&Value>, spec: Value| {
        let metadata = json!({ "name": name, "ownerReferences": Vec::from_iter(owner) });
        let object =
            json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec });
        let create = [
            "create",
            "-n",
            namespace,
            "-o=jsonpath={.metadata.uid}",
            "-f",
            "-",
        ];
        let uid = world.plane.kubectl(&create, object.to_string()).unwrap();
        json!({ "apiVersion": api_version, "kind": kind, "name": name, "uid": uid })
    };

    let job = json!({ "template": sample::pod_template() });
    let jobs = json!({ "replicatedJobs": [{ "name": "w", "template": { "spec": job } }] });
    let job_set = add("jobset.x-k8s.io/v1alpha2", "JobSet", "ring", None, jobs);
    let job = add("batch/v1", "Job", "ring-w-0", Some(&job_set), job);
    add(
        "v1",
        "Pod",
        "ring-w-0-0",
        Some(&job),
        json!(sample::pod_template().spec),
    );
    let workload = add(
        "kueue.x-k8s.io/v1beta1",
        "Workload",
        "any-name",
        Some(&job_set),
        json!({}),
    );
    world
        .stuck(request("theirs").owner(serde_json::from_value(workload).unwrap()))
        .await;
    for subject in [
        "jobset/ring",
        "jobsets.v1alpha2.jobset.x-k8s.io/ring",
        "job.batch/ring-w-0",
        "pod/ring-w-0-0",
    ] {
        assert_eq!(
            world.explain(User::Admin, subject)["name"],
            "theirs",
            "{subject}"
        );
    }

    let labels = json!({ "app": "web" });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "c", "image": "i" }] } });
    let spec =
        json!({ "replicas": 3, "selector": { "matchLabels": labels }, "template": template });
    let deployment = add("apps/v1", "Deployment", "web", None, spec.clone());
    for (name, owner) in [("web-1", Some(&deployment)), ("web-2", None)] {
        let mut subject = add("apps/v1", "ReplicaSet", name, owner, spec.clone());
        subject["namespace"] = json!(namespace);
        world.create(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": { "name": name }, "type": "Warning",
            "involvedObject": subject, "reason": "FailedCreate", "message": format!("No quota for {name}."),
        }));
    }
    let said = world.run(User::Admin, "explain deploy/web").stdout;
    assert!(
        said.contains("only 0 of 3 pod(s) exist")
            && said.contains("its controller says \"No quota for web-1.\""),
        "{said}"
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn beside_karpenters_nodes_the_advice_is_for_karpenter_and_its_events_are_read() {
    let world = World::new().await;
    let namespace = &world.cluster.namespace;
    let said = |arguments| {
        let found = world.run(User::Admin, arguments);
        format!("{}{}", found.stdout, found.stderr)
    };
    world.create(json!(
        CapacityBuffer::builder("spare")
            .pod_template("workers")
            .replicas(1)
            .build()
    ));
    world.cluster.create(request("unseen")).await;
    assert!(said("explain buffer/spare").contains("controller-enabled, or that Karpenter"));
    let metadata = json!({ "name": "n", "labels": { "karpenter.sh/nodepool": "general" } });
    world.create(json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata }));
    assert!(!said("explain buffer/spare").contains("Cluster Autoscaler"));
    assert!(said("explain unseen").contains("has Karpenter, which never acts on a request"));

    let failed = conditions::new(
        "Provisioning",
        false,
        "RequiresNewCapacity",
        "0/1 virtual pods required new capacity, 1 failed",
    );
    let buffers = world
        .cluster
        .clients
        .autoscaling()
        .capacity_buffers(namespace);
    buffers
        .modify_status("spare", |live| {
            live.status.get_or_insert_default().conditions = Some(vec![failed.clone()])
        })
        .await
        .unwrap();
    for (reason, pod, uid, message) in [
        (
            "FailedScheduling",
            "capacity-buffer-spare-1",
            "u-1",
            "The pool is full.",
        ),
        (
            "NotTriggerScaleUp",
            "plain",
            "u",
            "1 exceeded quota: \"CapacityQuota/few\"",
        ),
    ] {
        if pod == "plain" {
            let mut plain = crate::support::pods::pod(pod, "");
            plain["metadata"]["annotations"].take();
            world.cluster.add_pod(plain, Is::Refused).await;
        }
        let about = json!({ "kind": "Pod", "namespace": namespace, "name": pod, "uid": uid });
        world.create(json!({ "apiVersion": "v1", "kind": "Event", "metadata": { "name": pod }, "involvedObject": about, "reason": reason, "message": message }));
    }
    assert!(said("explain buffer/spare").contains("Karpenter says \"The pool is full.\""));
    assert_eq!(
        causes(&world.explain(User::Admin, "pod/plain")),
        "capacity-quota not-scheduled"
    );

    world
        .plane
        .kubectl(
            &["delete", "crd", "provisioningrequests.autoscaling.x-k8s.io"],
            "",
        )
        .unwrap();
    for said in ["get", "get --watch"].map(said) {
        assert!(
            said.contains("Karpenter, which has made its nodes") && !said.contains("install it"),
            "{said}"
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn wait_and_watch_follow_changes() {
    let world = World::new().await;
    for (name, ending, code) in [
        ("good", Some(PROVISIONED), 0),
        ("bad", Some(FAILED), 1),
        ("gone", None, 1),
    ] {
        world.stuck(request(name)).await;
        let mut wait = world.command(User::Admin, &format!("wait {name} --timeout 90s"));
        let mut wait = wait
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut progress = BufReader::new(wait.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        assert!(progress.next().unwrap().contains("there is no room yet"));
        match ending {
            Some(type_) => world.set(name, type_, true, "Why").await,
            None => drop(
                world
                    .cluster
                    .requests()
                    .delete(name, &Default::default())
                    .await
                    .unwrap(),
            ),
        }
        let rest: String = progress.collect();
        assert!(
            wait.wait().unwrap().code() == Some(code) && !rest.contains("timed out"),
            "{name}: {rest}"
        );
    }
    assert_eq!(world.run(User::Admin, "wait good --timeout 0").code, 0);

    let mut watch = world
        .command(User::Admin, "get --watch")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut next = || {
        lines
            .next()
            .unwrap()
            .split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        [next(), next(), next()],
        ["NAME PHASE", "bad Failed", "good Provisioned"]
    );
    world
        .cluster
        .requests()
        .delete("bad", &Default::default())
        .await
        .unwrap();
    assert_eq!(next(), "bad Deleted");
    drop(lines);
    assert_eq!(watch.wait().unwrap().code(), Some(0));
}
