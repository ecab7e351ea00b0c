use jiff::{SignedDuration, Timestamp};
use provreq_api::{annotations::CONSUME_REQUEST, v1::ProvisioningRequest};
use serde_json::{Value, json};

use super::{
    Diagnosis, Expected, NodeInfo, NodesAndPods, PodInfo, PodInventory, Requests, State,
    Suitability,
};
use crate::{kinds::Demand, plan::needs::Needs};

/// So many minutes after the request was made and provisioned.
fn minute(minutes: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_mins(minutes)
}

fn decode<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn request(reason: &str, counts: &[i32]) -> ProvisioningRequest {
    let provisioned = json!({ "type": "Provisioned", "status": "True", "reason": reason, "message": "", "lastTransitionTime": minute(0) });
    let sets: Vec<_> = counts
        .iter()
        .map(|count| json!({ "count": count, "podTemplateRef": { "name": "t" } }))
        .collect();
    decode(json!({
        "metadata": { "name": "p-2", "creationTimestamp": minute(0) },
        "spec": { "provisioningClassName": "c", "podSets": sets },
        "status": { "conditions": [provisioned] },
    }))
}

fn pod(name: &str, created: i64, cpus: &str, more: Value) -> Value {
    let mut pod = json!({
        "metadata": {
            "name": name,
            "namespace": "ml",
            "uid": name,
            "creationTimestamp": minute(created),
            "annotations": { CONSUME_REQUEST: "p-2" },
        },
        "spec": { "containers": [{ "name": "c", "resources": { "requests": { "cpu": cpus } } }] },
    });
    merge(&mut pod, more);
    pod
}

fn merge(into: &mut Value, more: Value) {
    match more {
        Value::Object(fields) => fields
            .into_iter()
            .for_each(|(key, value)| merge(&mut into[key], value)),
        other => *into = other,
    }
}

fn with(mut object: Value, more: Value) -> Value {
    merge(&mut object, more);
    object
}

fn pending(name: &str, created: i64) -> Value {
    let condition = json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no" });
    pod(
        name,
        created,
        "3",
        json!({ "status": { "conditions": [condition] } }),
    )
}

fn consuming(request: Option<&str>, mut pod: Value) -> Value {
    pod["metadata"]["annotations"] =
        json!(request.map(|request| json!({ CONSUME_REQUEST: request })));
    pod
}

fn running(name: &str) -> Value {
    let status = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
    pod(
        name,
        1,
        "3",
        json!({ "spec": { "nodeName": "n1" }, "status": status }),
    )
}

fn ended(name: &str, created: i64, phase: &str) -> Value {
    pod(
        name,
        created,
        "3",
        json!({ "spec": { "nodeName": "n1" }, "status": { "phase": phase } }),
    )
}

fn node(name: &str, joined: i64, ready: &str) -> Value {
    json!({
        "metadata": { "name": name, "creationTimestamp": minute(joined), "labels": { "pool": "gpus" } },
        "status": { "allocatable": { "cpu": "4" }, "conditions": [{ "type": "Ready", "status": ready }] },
    })
}

fn members(pods: &[Value]) -> Vec<PodInfo> {
    pods.iter()
        .map(|pod| PodInfo::of(&decode(pod.clone())))
        .collect()
}

/// All that a diagnosis goes by. `p-1` is an earlier request, and `q-1` another's.
#[derive(Clone)]
struct Scene {
    pods: Vec<Value>,
    request: Option<ProvisioningRequest>,
    workload: Option<Value>,
    nodes: Option<Vec<Value>>,
    strangers: Vec<Value>,
    now: i64,
}

/// Two pods were booked on new nodes two minutes ago.
fn scene(pods: &[Value]) -> Scene {
    let request = Some(request("CapacityIsProvisioned", &[2]));
    Scene {
        pods: pods.into(),
        request,
        workload: None,
        nodes: None,
        strangers: Vec::new(),
        now: 2,
    }
}

impl Scene {
    fn at(self, now: i64) -> Self {
        Self { now, ..self }
    }

    fn on(self, nodes: &[Value]) -> Self {
        Self {
            nodes: Some(nodes.into()),
            ..self
        }
    }

    fn beside(self, strangers: &[Value]) -> Self {
        Self {
            strangers: strangers.into(),
            ..self
        }
    }

    fn booked(self, reason: &str, counts: &[i32]) -> Self {
        Self {
            request: Some(request(reason, counts)),
            ..self
        }
    }

    fn judge<T>(&self, read: impl FnOnce(Diagnosis) -> T) -> T {
        let gone = ["p-1"]
            .into_iter()
            .chain(self.request.is_none().then_some("p-2"));
        let requests = Requests {
            own: Vec::from_iter(self.request.clone()),
            gone: gone.map(Into::into).collect(),
            foreign: ["q-1".into()].into(),
        };
        let demand = self
            .workload
            .as_ref()
            .map(|workload| Demand::of(workload).unwrap());
        let expected = demand
            .as_ref()
            .map_or(Expected::Count(2), Expected::Workload);
        let pods = members(&self.pods);
        let all_pods = members(&[&self.pods[..], &self.strangers].concat());
        let nodes: Vec<_> = self
            .nodes
            .iter()
            .flatten()
            .map(|node| NodeInfo::of(decode(node.clone())))
            .collect();
        let cluster = self.nodes.is_some().then_some(NodesAndPods {
            nodes: &nodes,
            pods: &all_pods,
        });
        read(PodInventory::new(&pods, expected, &requests, minute(self.now)).diagnose(cluster))
    }

    /// As in `1/2 NotCreated`, for the pods that are ready and wanted.
    fn summary(&self) -> String {
        self.judge(|found| {
            let state = match &found.state {
                State::Stopped(problem) => <&str>::from(problem).into(),
                other => format!("{other:?}"),
            };
            format!("{}/{} {state}", found.ready, found.created + found.missing)
        })
    }

    /// The problem's name, and those of the stranded pods.
    fn stranded(&self) -> String {
        self.judge(|found| {
            let State::Stopped(problem) = &found.state else {
                return "none".into();
            };
            found
                .stranded
                .iter()
                .fold(<&str>::from(problem).to_owned(), |line, pod| {
                    format!("{line} {}", pod.name)
                })
        })
    }
}

#[test]
fn without_a_workload_pods_are_counted_against_the_pod_sets() {
    let leaving = pod(
        "x",
        1,
        "1",
        json!({ "metadata": { "deletionTimestamp": minute(2) } }),
    );
    let starting = pod("x", 1, "1", json!({ "spec": { "nodeName": "n1" } }));
    let done = |name| ended(name, 1, "Succeeded");
    for (pods, expected) in [
        (vec![running("a"), running("b")], "2/2 Running"),
        (vec![running("a"), done("b")], "2/2 Running"),
        (
            vec![running("a"), running("b"), done("c"), done("d")],
            "2/2 Running",
        ),
        (
            vec![ended("a", -5, "Succeeded"), ended("b", -5, "Succeeded")],
            "0/2 NotCreated",
        ),
        (
            vec![running("a"), ended("b", -5, "Succeeded")],
            "2/2 Running",
        ),
        (
            vec![running("a"), ended("b", 1, "Failed"), leaving],
            "1/2 NotCreated",
        ),
        (
            vec![running("a"), consuming(Some("q-1"), running("b"))],
            "1/2 NotCreated",
        ),
        (vec![running("a"), starting], "1/2 NotReady"),
        (vec![pod("a", 1, "1", json!({}))], "0/2 NotScheduled"),
    ] {
        assert_eq!(scene(&pods).summary(), expected, "{pods:?}");
    }
}

fn workload(type_: (&str, &str), spec: Value, status: Value) -> Value {
    let metadata = json!({ "name": "w", "uid": "w" });
    json!({ "apiVersion": type_.0, "kind": type_.1, "metadata": metadata, "spec": spec, "status": status })
}

fn job(parallelism: i32, completions: Option<i32>, status: Value) -> Value {
    workload(
        ("batch/v1", "Job"),
        json!({ "parallelism": parallelism, "completions": completions }),
        status,
    )
}

fn owned(kind: &str, uid: &str, pod: Value) -> Value {
    let owner =
        json!({ "apiVersion": "v1", "kind": kind, "name": "w", "uid": uid, "controller": true });
    with(pod, json!({ "metadata": { "ownerReferences": [owner] } }))
}

fn condition(type_: &str) -> Value {
    json!({ "conditions": [{ "type": type_, "status": "True" }] })
}

#[test]
fn a_job_wants_what_it_has_left_to_do() {
    let runs = |name| owned("Job", "w", running(name));
    let done = |name| owned("Job", "w", ended(name, -5, "Succeeded"));
    let succeeded = |count: u32| json!({ "succeeded": count });
    for (case, job, pods, expected) in [
        (
            "a second wave",
            job(2, Some(6), succeeded(2)),
            vec![done("a"), done("b"), runs("c"), runs("d")],
            "2/2 Running",
        ),
        (
            "between waves",
            job(2, Some(6), succeeded(2)),
            vec![done("a"), done("b")],
            "0/2 NotCreated",
        ),
        (
            "one left",
            job(4, Some(4), succeeded(3)),
            vec![runs("d")],
            "1/1 Running",
        ),
        (
            "its status lags",
            job(2, Some(2), succeeded(0)),
            vec![done("a"), runs("b")],
            "1/1 Running",
        ),
        (
            "indexes have failed",
            job(5, Some(5), json!({ "failedIndexes": "0,2-4" })),
            vec![runs("b")],
            "1/1 Running",
        ),
        (
            "one index has",
            job(2, Some(2), json!({ "failedIndexes": "0" })),
            vec![done("b")],
            "0/0 WorkloadFailed",
        ),
        (
            "a queue drains",
            job(3, None, succeeded(1)),
            vec![runs("b")],
            "1/1 Running",
        ),
        (
            "a queue is empty",
            job(3, None, succeeded(3)),
            vec![],
            "0/0 Finished",
        ),
        (
            "all are done",
            job(2, Some(2), succeeded(1)),
            vec![done("a"), done("b")],
            "0/0 Finished",
        ),
        (
            "it is complete",
            job(2, Some(9), condition("Complete")),
            vec![],
            "0/0 Finished",
        ),
        (
            "it is about to fail",
            job(2, Some(2), condition("FailureTarget")),
            vec![runs("a")],
            "1/1 WorkloadFailed",
        ),
        (
            "an older Job's pods",
            job(1, Some(1), json!({})),
            vec![owned("Job", "old", running("a"))],
            "0/1 NotCreated",
        ),
    ] {
        assert_eq!(
            Scene {
                workload: Some(job),
                ..scene(&pods)
            }
            .summary(),
            expected,
            "{case}"
        );
    }
}

#[test]
fn each_pod_set_of_the_other_kinds_is_followed_apart() {
    let labelled = |owner, labels: Value| {
        let pod = with(
            running(&labels.to_string()),
            json!({ "metadata": { "labels": labels } }),
        );
        owned(owner, "w", pod)
    };
    let jobs = json!([{ "name": "lead", "template": { "spec": {} } }, { "name": "work", "replicas": 2, "template": { "spec": {} } }]);
    let job_set = |status| {
        workload(
            ("jobset.x-k8s.io/v1alpha2", "JobSet"),
            json!({ "replicatedJobs": jobs }),
            status,
        )
    };
    let of_job = |set: &str, name: &str| {
        labelled(
            "Job",
            json!({ "jobset.sigs.k8s.io/jobset-name": set, "jobset.sigs.k8s.io/replicatedjob-name": name }),
        )
    };
    let lead_is_done = json!({ "replicatedJobsStatus": [{ "name": "lead", "succeeded": 1 }] });
    let roles = json!({ "pytorchReplicaSpecs": { "Master": {}, "Worker": { "replicas": 2 } } });
    let torch = |status| workload(("kubeflow.org/v1", "PyTorchJob"), roles.clone(), status);
    let in_role = |role| {
        labelled(
            "PyTorchJob",
            json!({ "training.kubeflow.org/replica-type": role }),
        )
    };
    let one_worker_is_done = json!({ "replicaStatuses": { "Worker": { "succeeded": 1 } } });
    let cluster = json!({ "rayClusterSpec": { "workerGroupSpecs": [{ "groupName": "GPU" }] }, "submissionMode": "HTTPMode" });
    let ray = |status| workload(("ray.io/v1", "RayJob"), cluster.clone(), status);
    let of_ray = |kind, group| {
        labelled(
            "RayCluster",
            json!({ "ray.io/cluster": "w-x", "ray.io/node-type": kind, "ray.io/group": group }),
        )
    };
    let on_cluster = || json!({ "rayClusterName": "w-x", "jobStatus": "FAILED", "jobDeploymentStatus": "Retrying" });
    let spec = json!({ "replicas": 1, "selector": { "matchLabels": { "app": "w" } } });
    let deployment = workload(("apps/v1", "Deployment"), spec, json!({}));

    let mut of_canary = labelled(
        "ReplicaSet",
        json!({ "app": "w", "pod-template-hash": "7f" }),
    );
    of_canary["metadata"]["ownerReferences"][0]["name"] = "w-canary-7f".into();
    let waves = json!([{ "name": "work", "replicas": 2, "template": { "spec": { "parallelism": 2, "completions": 4 } } }]);
    let in_waves = with(
        job_set(json!({})),
        json!({ "spec": { "replicatedJobs": waves } }),
    );
    let succeeded = with(
        of_job("w", "work"),
        json!({ "status": { "phase": "Succeeded" } }),
    );

    let workers = || vec![of_job("w", "work"); 2];
    for (workload, pods, expected) in [
        (job_set(json!({})), workers(), "2/3 NotCreated"),
        (
            job_set(json!({})),
            vec![of_job("w", "work"); 3],
            "3/4 NotCreated",
        ),
        (
            job_set(json!({})),
            [workers(), vec![of_job("other", "lead")]].concat(),
            "2/3 NotCreated",
        ),
        (job_set(lead_is_done), workers(), "2/2 Running"),
        (job_set(condition("Completed")), vec![], "0/0 Finished"),
        (
            torch(one_worker_is_done.clone()),
            vec![in_role("master"), in_role("worker")],
            "2/2 Running",
        ),
        (
            torch(one_worker_is_done),
            vec![in_role("worker"); 2],
            "2/3 NotCreated",
        ),
        (torch(condition("Failed")), vec![], "0/0 WorkloadFailed"),
        (
            ray(on_cluster()),
            vec![of_ray("head", "headgroup"), of_ray("worker", "GPU")],
            "2/2 Running",
        ),
        (
            ray(on_cluster()),
            vec![of_ray("worker", "GPU"); 2],
            "2/3 NotCreated",
        ),
        (
            ray(json!({ "jobDeploymentStatus": "Complete", "jobStatus": "FAILED" })),
            vec![],
            "0/0 WorkloadFailed",
        ),
        (
            ray(json!({ "jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED" })),
            vec![],
            "0/0 Finished",
        ),
        (
            deployment.clone(),
            vec![labelled("ReplicaSet", json!({ "app": "w" }))],
            "1/1 Running",
        ),
        (deployment.clone(), vec![of_canary], "0/1 NotCreated"),
        (
            in_waves,
            [workers(), vec![of_job("w", "work")], vec![succeeded; 3]].concat(),
            "3/3 Running",
        ),
        (
            deployment,
            vec![labelled("ReplicaSet", json!({ "app": "other" }))],
            "0/1 NotCreated",
        ),
    ] {
        assert_eq!(
            Scene {
                workload: Some(workload.clone()),
                ..scene(&pods)
            }
            .summary(),
            expected,
            "{workload}"
        );
    }
}

#[test]
fn each_problem_is_told_from_the_others() {
    let n1 = || node("n1", 1, "True");
    let one_short = || scene(&[running("a"), pending("b", 1)]);
    let found = || one_short().booked("CapacityIsFound", &[2]);
    let two_more = || {
        scene(&[
            pending("d", 3),
            pending("c", 2),
            pending("b", 1),
            running("a"),
        ])
        .at(4)
    };
    let gated = with(
        pending("a", 1),
        json!({ "spec": { "schedulingGates": [{ "name": "g" }] } }),
    );
    let small = |name| {
        with(
            pending(name, 3),
            json!({ "spec": { "containers": [{ "name": "c" }] } }),
        )
    };
    let grown = |pods: &[Value]| scene(pods).booked("CapacityIsFound", &[1, 2]).at(4);
    let earlier = |name| {
        with(
            running(name),
            json!({ "metadata": { "creationTimestamp": minute(-5) } }),
        )
    };
    for (case, scene, expected) in [
        (
            "a node boots",
            one_short().on(&[n1(), node("n2", 1, "False")]),
            "NodesMissing",
        ),
        (
            "it never did",
            one_short().on(&[n1(), node("n2", 1, "False")]).at(11),
            "NodesMissing b",
        ),
        (
            "it was counted on",
            found().on(&[node("n2", -3, "False")]),
            "NodesMissing",
        ),
        (
            "the only one that was counted on is full",
            found().on(&[n1()]),
            "NodesMissing",
        ),
        (
            "it is long broken",
            found().on(&[node("n2", -600, "Unknown")]),
            "NotScheduled",
        ),
        (
            "none has joined",
            one_short().on(&[node("old", -600, "True")]),
            "NodesMissing",
        ),
        (
            "only one has",
            one_short().on(&[n1()]).at(11),
            "NodesMissing b",
        ),
        (
            "one is left empty",
            one_short().on(&[n1(), node("n2", 1, "True")]),
            "NotScheduled",
        ),
        ("nodes are hidden", one_short(), "NotScheduled"),
        ("hidden, and later", one_short().at(11), "BookingEnded b"),
        (
            "a node was lost",
            scene(&[pending("b", 20)])
                .on(&[node("n2", 1, "Unknown")])
                .at(21),
            "BookingEnded b",
        ),
        (
            "the request is gone",
            Scene {
                request: None,
                ..one_short()
            },
            "BookingEnded b",
        ),
        (
            "an earlier attempt's",
            scene(&[consuming(Some("p-1"), pending("a", 1))]),
            "BookingEnded a",
        ),
        (
            "a request that was not read",
            scene(&[consuming(Some("x"), pending("a", 1))]).at(11),
            "NotScheduled",
        ),
        (
            "rescued already",
            scene(&[consuming(None, pending("a", 1))]).at(11),
            "NotScheduled",
        ),
        ("gated", scene(&[gated]).at(11), "NotScheduled"),
        (
            "yet to be tried",
            scene(&[pod("a", 1, "1", json!({}))]).at(11),
            "NotScheduled",
        ),
        ("it has grown", two_more(), "MorePodsThanBooked c d"),
        (
            "grown, and later",
            two_more().at(11),
            "MorePodsThanBooked b c d",
        ),
        (
            "grown, and rescued",
            scene(&[
                running("a"),
                pending("b", 1),
                consuming(None, pending("c", 2)),
            ]),
            "NotScheduled",
        ),
        (
            "beside another's",
            scene(&[
                consuming(Some("q-1"), running("x")),
                running("a"),
                pending("b", 1),
            ]),
            "NotScheduled",
        ),
        (
            "beside an older request's",
            scene(&[earlier("x"), earlier("y"), pending("a", 1)]),
            "NotScheduled",
        ),
        (
            "one set has grown",
            grown(&[
                pending("a", 1),
                pending("b", 1),
                pending("c", 2),
                small("z"),
            ]),
            "MorePodsThanBooked c",
        ),
        (
            "either may have",
            grown(&[pending("a", 1), pending("b", 1), small("y"), small("z")]),
            "MorePodsThanBooked",
        ),
        (
            "its Job has failed",
            Scene {
                workload: Some(job(2, Some(2), condition("Failed"))),
                ..one_short().at(11)
            },
            "WorkloadFailed",
        ),
    ] {
        assert_eq!(scene.stranded(), expected, "{case}");
    }
}

#[test]
fn nodes_are_taken_only_by_newcomers_that_leave_no_room() {
    let other = |created, cpus, more| {
        with(
            consuming(None, pod("x", created, cpus, more)),
            json!({ "spec": { "nodeName": "n1" } }),
        )
    };
    let large = || other(1, "2", json!({}));
    let scheduled = json!({ "status": { "conditions": [{ "type": "PodScheduled", "status": "True", "lastTransitionTime": minute(1) }] } });
    let n1 = || node("n1", 1, "True");
    let waiting = || scene(&[pending("a", 1), pending("b", 1)]).on(&[n1()]);
    let tainted = with(
        n1(),
        json!({ "spec": { "taints": [{ "key": "theirs", "effect": "NoSchedule" }] } }),
    );
    let on_old_node = || waiting().on(&[node("n1", -60, "True")]).beside(&[large()]);
    for (case, scene, expected) in [
        (
            "a large newcomer",
            waiting().beside(&[large()]),
            "NodesTaken",
        ),
        (
            "one that waited for the node",
            waiting().beside(&[other(-5, "2", scheduled)]),
            "NodesTaken",
        ),
        (
            "another request's pod",
            waiting().beside(&[consuming(Some("q-1"), large())]),
            "NodesTaken",
        ),
        (
            "a small newcomer",
            waiting().beside(&[other(1, "1", json!({}))]),
            "NotScheduled",
        ),
        (
            "an old resident",
            waiting().beside(&[other(-5, "2", json!({}))]),
            "NotScheduled",
        ),
        (
            "a daemon",
            waiting().beside(&[owned("DaemonSet", "d", large())]),
            "NotScheduled",
        ),
        (
            "one that has finished",
            waiting().beside(&[ended("x", 1, "Succeeded")]),
            "NotScheduled",
        ),
        (
            "a node that ours cannot use",
            waiting().on(&[tainted]).beside(&[large()]),
            "NodesMissing",
        ),
        (
            "another node boots",
            waiting()
                .on(&[n1(), node("n2", 1, "False")])
                .beside(&[large()]),
            "NodesMissing",
        ),
        (
            "an old node, where new ones were ordered",
            on_old_node(),
            "NodesMissing",
        ),
        (
            "an old node, where room was found",
            on_old_node().booked("CapacityIsFound", &[2]),
            "NodesTaken",
        ),
    ] {
        assert_eq!(scene.stranded(), expected, "{case}");
    }
}

#[test]
fn a_node_suits_a_pod_if_any_term_of_its_affinity_holds() {
    let term = |key: &str, operator: &str, value: &str| json!({ "matchExpressions": [{ "key": key, "operator": operator, "values": [value] }] });
    for (terms, suits) in [
        (json!([term("pool", "In", "gpus")]), true),
        (json!([term("pool", "In", "cpus")]), false),
        (
            json!([term("pool", "In", "cpus"), term("pool", "Exists", "")]),
            true,
        ),
        (json!([term("pool", "NotIn", "gpus")]), false),
        (json!([term("zone", "NotIn", "a")]), true),
        (json!([term("pool", "DoesNotExist", "")]), false),
    ] {
        let affinity = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } });
        let needs =
            Needs::of(&decode(json!({ "affinity": { "nodeAffinity": affinity } }))).unwrap();
        let room = NodeInfo::of(decode(node("n1", 1, "True")));
        assert_eq!(
            room.suitability(&needs) == Suitability::Suits,
            suits,
            "{terms}"
        );
    }
}
