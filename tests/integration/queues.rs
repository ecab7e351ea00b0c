//! Kueue's queues, in `validate` and `plan`, and the flow's refusal to go round them.

use std::fs;

use k8s_openapi::api::batch::v1::Job;
use provreq_api::{classes, kueue::QUEUE_LABEL, manifest};
use provreq_client::provision::ProvisionError;
use provreq_workload::{
    explain::{Code, inspect::Dump},
    internal::{self, Readiness},
    lint::{
        self,
        review::{self, PlanOptions},
    },
};
use serde_json::{Value, json};

use crate::support::{Cluster, case, request};

const FLAVOR: usize = 0;
const CONFIG: usize = 1;
const CHECK: usize = 2;
const CLUSTER_QUEUE: usize = 3;
const LOCAL_QUEUE: usize = 4;
const JOB: usize = 5;

type Edit = (usize, &'static str, Value);

/// A queue that admits its Job of 16 GPUs, after these edits. Each sets the field at a dotted path.
fn set_up(edits: &[Edit]) -> Vec<Value> {
    let documents = manifest::read(
        "f",
        &fs::read(case("field/plan-flavor-of-queue.yaml")).unwrap(),
    )
    .unwrap();
    let mut objects: Vec<_> = documents
        .into_iter()
        .map(manifest::Document::into_value)
        .collect();
    for (position, path, value) in edits {
        let mut field = &mut objects[*position];
        for key in path.split('.') {
            field = if let Ok(index) = key.parse::<usize>() {
                &mut field[index]
            } else {
                &mut field[key]
            };
        }
        *field = value.clone();
    }
    objects
}

const QUOTA: &str = "spec.resourceGroups.0.flavors.0.resources.0.nominalQuota";
const CHECKS: &str = "spec.admissionChecksStrategy.admissionChecks";

fn two_flavors() -> Edit {
    let flavor = |name| json!({ "name": name, "resources": [{ "name": "nvidia.com/gpu", "nominalQuota": 500 }] });
    (
        CLUSTER_QUEUE,
        "spec.resourceGroups.0.flavors",
        json!([flavor("h100"), flavor("spot")]),
    )
}

fn as_deployment() -> [Edit; 3] {
    [
        (JOB, "apiVersion", json!("apps/v1")),
        (JOB, "kind", json!("Deployment")),
        (JOB, "spec.replicas", json!(3)),
    ]
}

#[test]
fn validate_finds_what_cannot_admit_the_job_and_is_silent_where_it_may() {
    let small = || (CLUSTER_QUEUE, QUOTA, json!("8"));
    let taint = || {
        (
            FLAVOR,
            "spec.nodeTaints",
            json!([{ "key": "spot", "effect": "NoSchedule" }]),
        )
    };
    let names_a_request = || {
        (
            JOB,
            "spec.template.metadata.annotations",
            json!({ "autoscaling.x-k8s.io/consume-provisioning-request": "own" }),
        )
    };
    let parameter = || {
        (
            JOB,
            "metadata.annotations",
            json!({ "provreq.kueue.x-k8s.io/team": "a" }),
        )
    };
    let rows: Vec<(Vec<Edit>, &str)> = vec![
        (vec![], ""),
        (
            vec![(LOCAL_QUEUE, "metadata.name", json!("qq"))],
            "unknown-reference",
        ),
        (
            vec![(
                LOCAL_QUEUE,
                "metadata",
                json!({ "name": "qq", "namespace": "other" }),
            )],
            "",
        ),
        (
            vec![(LOCAL_QUEUE, "spec.clusterQueue", json!("bog"))],
            "unknown-reference",
        ),
        (
            vec![(FLAVOR, "metadata.name", json!("a100"))],
            "unknown-reference",
        ),
        (vec![(FLAVOR, "kind", json!("Other"))], ""),
        (
            vec![(CHECK, "metadata.name", json!("other"))],
            "unknown-reference",
        ),
        (
            vec![(
                CHECK,
                "spec.controllerName",
                json!("kueue.x-k8s.io/provisioning"),
            )],
            "bad-spec",
        ),
        (
            vec![(
                CHECK,
                "spec.controllerName",
                json!("example.com/provisioning"),
            )],
            "",
        ),
        (
            vec![(CLUSTER_QUEUE, "spec.namespaceSelector", Value::Null)],
            "namespace-not-allowed",
        ),
        (
            vec![(CLUSTER_QUEUE, "spec.stopPolicy", json!("Hold"))],
            "queue-stopped",
        ),
        (
            vec![(LOCAL_QUEUE, "spec.stopPolicy", json!("HoldAndDrain"))],
            "queue-stopped",
        ),
        (
            vec![(CLUSTER_QUEUE, "spec.admissionChecks", json!(["prov"]))],
            "unknown-field",
        ),
        (
            vec![
                (CLUSTER_QUEUE, "spec.admissionChecks", json!(["prov"])),
                (CLUSTER_QUEUE, "apiVersion", json!("kueue.x-k8s.io/v1beta1")),
            ],
            "deprecated-version",
        ),
        (vec![small()], "exceeds-quota"),
        (
            vec![small(), (CLUSTER_QUEUE, "spec.cohortName", json!("all"))],
            "",
        ),
        (
            vec![
                small(),
                (
                    JOB,
                    "metadata.annotations",
                    json!({ "kueue.x-k8s.io/job-min-parallelism": "1" }),
                ),
            ],
            "",
        ),
        ([&[small()][..], &as_deployment()].concat(), ""),
        (
            vec![(
                JOB,
                "spec.template.spec.containers.0.resources.limits.cpu",
                json!(1),
            )],
            "resource-not-covered",
        ),
        (
            vec![
                small(),
                (JOB, "metadata.labels", Value::Null),
                (
                    JOB,
                    "spec.template.metadata.labels",
                    json!({ QUEUE_LABEL: "q" }),
                ),
            ],
            "",
        ),
        (vec![taint()], "flavor-mismatch"),
        (
            vec![taint(), (FLAVOR, "spec.tolerations.0.key", json!("spot"))],
            "",
        ),
        (vec![taint(), two_flavors()], "unknown-reference"),
        (
            vec![(
                JOB,
                "spec.template.spec.nodeSelector",
                json!({ "example.com/pool": "l4" }),
            )],
            "flavor-mismatch",
        ),
        (
            vec![(CONFIG, "spec.managedResources", json!(["amd.com/gpu"]))],
            "unmanaged-accelerator",
        ),
        (vec![(CONFIG, "spec.managedResources", json!([]))], ""),
        (
            vec![(
                CONFIG,
                "spec.managedResources",
                json!(["nvidia.com/gpu", "nvida.com/gpu", "gpu", "example.com/fpga"]),
            )],
            "unmanaged-accelerator unmanaged-accelerator",
        ),
        (
            vec![(LOCAL_QUEUE, "spec.stoppolicy", json!("Hold"))],
            "unknown-field",
        ),
        (
            vec![(
                CLUSTER_QUEUE,
                "spec.resourceGroups.0.flavors.0.resources.0.borowingLimit",
                json!(1),
            )],
            "unknown-field",
        ),
        (vec![(CLUSTER_QUEUE, "spec.somethingNew", json!(1))], ""),
        (
            vec![
                (CLUSTER_QUEUE, "spec.cohortName", json!("all")),
                (CLUSTER_QUEUE, "spec.namespaceSelector", Value::Null),
            ],
            "namespace-not-allowed",
        ),
        (
            vec![(JOB, "metadata.labels", Value::Null), parameter()],
            "no-request",
        ),
        (
            vec![
                (JOB, "metadata.labels", Value::Null),
                parameter(),
                (LOCAL_QUEUE, "metadata.name", json!("default")),
                small(),
            ],
            "exceeds-quota",
        ),
        (vec![names_a_request()], "queued-with-request"),
        (
            vec![names_a_request(), (JOB, "metadata.uid", json!("1"))],
            "",
        ),
    ];
    for (edits, expected) in rows {
        let warnings = lint::objects(&set_up(&edits));
        let codes: Vec<_> = warnings
            .iter()
            .flatten()
            .map(|warning| warning.code.as_str())
            .collect();
        assert_eq!(codes.join(" "), expected, "{edits:?}");
    }
}

/// What `validate` says of the objects, as codes.
fn validated(objects: &[Value]) -> String {
    let input: String = objects.iter().map(|it| format!("---\n{it}\n")).collect();
    let review = review::validate(manifest::read_each("f", input.as_bytes()), None);
    let codes: Vec<_> = review.findings.iter().map(|it| it.code.as_str()).collect();
    codes.join(" ")
}

#[test]
fn validate_uses_the_other_objects_of_its_input() {
    let object = |api_version: &str, kind: &str| json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "high" } });
    let limit_range = |rule: Value| {
        let metadata =
            json!({ "name": "l", "namespace": set_up(&[])[JOB]["metadata"]["namespace"] });
        json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": { "limits": [rule] } })
    };
    let configured = |resources: Value| {
        let text = format!(
            "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\nresources: {resources}\n"
        );
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "k" }, "data": { "config.yaml": text } })
    };
    let of_workloads = || object("kueue.x-k8s.io/v1beta2", "WorkloadPriorityClass");
    let of_pods = || object("scheduling.k8s.io/v1", "PriorityClass");
    let labelled = |class| {
        (
            JOB,
            "metadata.labels",
            json!({ QUEUE_LABEL: "q", "kueue.x-k8s.io/priority-class": class }),
        )
    };
    let with_class = |class| (JOB, "spec.template.spec.priorityClassName", json!(class));
    let cpu = || {
        (
            JOB,
            "spec.template.spec.containers.0.resources.limits.cpu",
            json!(1),
        )
    };
    let transformed =
        |strategy| json!({ "transformations": [{ "input": "cpu", "strategy": strategy }] });
    for (edit, other, expected) in [
        (labelled("hihg"), of_workloads(), "unknown-reference"),
        (labelled("high"), of_workloads(), ""),
        (labelled("hihg"), of_pods(), ""),
        (with_class("nightly"), of_pods(), "unknown-reference"),
        (with_class("system-node-critical"), of_pods(), ""),
        (
            with_class("high"),
            limit_range(json!({ "type": "Container", "max": { "nvidia.com/gpu": 1 } })),
            "workload-invalid",
        ),
        (
            with_class("high"),
            limit_range(json!({ "type": "Container", "max": { "nvidia.com/gpu": 8 } })),
            "",
        ),
        (
            with_class("high"),
            limit_range(json!({ "type": "Container", "default": { "cpu": 1 } })),
            "resource-not-covered",
        ),
        (
            with_class("high"),
            limit_range(json!({ "type": "PersistentVolumeClaim", "max": { "storage": 1 } })),
            "",
        ),
        (cpu(), configured(transformed("Replace")), ""),
        (
            cpu(),
            configured(transformed("Retain")),
            "resource-not-covered",
        ),
        (
            cpu(),
            configured(json!({ "quotaCheckStrategy": "IgnoreUndeclared" })),
            "",
        ),
    ] {
        let objects = [set_up(&[edit]), vec![other.clone()]].concat();
        assert_eq!(validated(&objects), expected, "{other}");
    }
}

#[test]
fn an_object_is_judged_by_the_crd_that_comes_with_it() {
    let mut crd = json!(crate::operators::crds()[0]);
    let spec = json!({ "type": "object", "required": ["queue"], "properties": { "queue": { "type": "string" } } });
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({ "type": "object", "properties": { "spec": spec } });
    for (version, spec, expected) in [
        ("v1alpha1", json!({ "queue": "a" }), ""),
        ("v1alpha1", json!({ "queue": 1 }), "wrong-type"),
        (
            "v1alpha1",
            json!({ "queue": "a", "tsaks": [] }),
            "unknown-field",
        ),
        ("v9", json!({ "queue": "a" }), "unknown-version"),
    ] {
        let api_version = format!("batch.volcano.sh/{version}");
        let job = json!({ "apiVersion": api_version, "kind": "Job", "metadata": { "name": "j" }, "spec": spec });
        assert_eq!(validated(&[job.clone(), crd.clone()]), expected, "{job}");
        assert_eq!(validated(&[job]), "");
    }
    crd["spec"]["versions"] = json!("none");
    assert_eq!(validated(&[crd]), "decode");
}

#[test]
fn a_plan_with_a_class_has_the_defaults_of_the_inputs_limit_range() {
    let mut options = PlanOptions::default();
    options.class = Some(classes::CHECK_CAPACITY.into());
    let input = fs::read(case("field/limit-range-uncovered.yaml")).unwrap();
    let planned = review::plan(&manifest::read("f", &input).unwrap(), &options);
    let resources = &planned.objects[0]["template"]["spec"]["containers"][0]["resources"];
    assert_eq!(
        resources["requests"],
        json!({ "ephemeral-storage": "200Mi", "nvidia.com/gpu": "8" })
    );
}

#[test]
fn plan_follows_the_queue_and_says_where_admission_decides() {
    let on = |flavor| {
        (
            CLUSTER_QUEUE,
            CHECKS,
            json!([{ "name": "prov", "onFlavors": [flavor] }]),
        )
    };
    let pod = set_up(&[])[JOB]["spec"]["template"].take();
    let as_groups = vec![
        (JOB, "apiVersion", json!("leaderworkerset.x-k8s.io/v1")),
        (JOB, "kind", json!("LeaderWorkerSet")),
        (
            JOB,
            "spec",
            json!({ "replicas": 2, "leaderWorkerTemplate": { "size": 4, "workerTemplate": pod } }),
        ),
    ];
    let rows: Vec<(Vec<Edit>, &str, &str)> = vec![
        (vec![], "fit-prov-1=2", ""),
        (vec![(CLUSTER_QUEUE, CHECKS, json!([]))], "", "no-request"),
        (
            vec![(CHECK, "spec.controllerName", json!("example.com/budget"))],
            "",
            "no-request",
        ),
        (
            vec![
                (CHECK, "kind", json!("Other")),
                (CLUSTER_QUEUE, CHECKS, json!([{ "name": "theirs" }])),
            ],
            "fit-theirs-1=2",
            "",
        ),
        (
            vec![(
                CLUSTER_QUEUE,
                CHECKS,
                json!([{ "name": "prov" }, { "name": "absent" }]),
            )],
            "fit-prov-1=2",
            "unknown-reference unknown-reference",
        ),
        (vec![on("h100")], "fit-prov-1=2", ""),
        (vec![on("other")], "", "unknown-reference no-request"),
        (
            vec![two_flavors()],
            "fit-prov-1=2",
            "unknown-reference depends-on-admission",
        ),
        (
            vec![two_flavors(), on("spot")],
            "fit-prov-1=2",
            "unknown-reference depends-on-admission depends-on-admission",
        ),
        (
            vec![(
                JOB,
                "metadata.annotations",
                json!({ "kueue.x-k8s.io/job-min-parallelism": "1" }),
            )],
            "fit-prov-1=2",
            "depends-on-admission",
        ),
        (
            as_deployment().into(),
            "fit-0-prov-1=1 fit-1-prov-1=1 fit-2-prov-1=1",
            "depends-on-admission",
        ),
        (
            as_groups,
            "fit-0-prov-1=4 fit-1-prov-1=4",
            "depends-on-admission",
        ),
    ];
    for (edits, expected, codes) in rows {
        let input: String = set_up(&edits)
            .iter()
            .map(|object| format!("---\n{object}\n"))
            .collect();
        let planned = review::plan(
            &manifest::read("f", input.as_bytes()).unwrap(),
            &PlanOptions::default(),
        );
        let requests = planned
            .objects
            .iter()
            .filter(|object| object["kind"] == "ProvisioningRequest");
        let requests: Vec<_> = requests
            .map(|it| {
                format!(
                    "{}={}",
                    it["metadata"]["name"].as_str().unwrap(),
                    it["spec"]["podSets"][0]["count"]
                )
            })
            .collect();
        let found: Vec<_> = planned
            .findings
            .iter()
            .map(|found| found.code.as_str())
            .collect();
        assert_eq!(
            (&*requests.join(" "), &*found.join(" ")),
            (expected, codes),
            "{edits:?}"
        );
    }
}

#[test]
fn a_workload_has_come_only_as_far_as_its_last_check_or_pod_and_ends_without_its_owner_too() {
    let owned_by = |api_version: &str, kind: &str, name: &str| json!({ "apiVersion": api_version, "kind": kind, "name": name, "uid": name });
    let holds = |type_: &str, reason: &str| json!({ "type": type_, "status": "True", "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" });
    let workload = |status: Value| {
        let metadata = json!({ "name": "w", "uid": "w", "ownerReferences": [owned_by("v1", "Pod", "p0"), owned_by("v1", "Pod", "p1")] });
        json!({ "apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "Workload", "metadata": metadata, "status": status })
    };
    let request_with = |name: &str, condition: Value| {
        let mut request = json!(request(name).build());
        request["metadata"]["ownerReferences"] =
            json!([owned_by("kueue.x-k8s.io/v1beta1", "Workload", "w")]);
        request["status"]["conditions"] = json!([condition]);
        request
    };
    let pod = |name: &str, status: Value| {
        let spec = json!({ "nodeName": "n", "containers": [{ "name": "c" }] });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name, "uid": name }, "spec": spec, "status": status })
    };
    let updates = json!([{ "annotations": { "autoscaling.x-k8s.io/consume-provisioning-request": "w-b-1" } }]);
    let checks = json!([{ "name": "a", "state": "Pending" }, { "name": "b", "state": "Ready", "podSetUpdates": updates }]);
    let reserved = holds("QuotaReserved", "");
    for (objects, cause, readiness) in [
        (
            vec![workload(
                json!({ "conditions": [holds("Finished", "Failed")] }),
            )],
            Code::Failed,
            Readiness::Failed,
        ),
        (
            vec![workload(
                json!({ "conditions": [holds("Finished", "Succeeded")] }),
            )],
            Code::Finished,
            Readiness::Finished,
        ),
        (
            vec![
                workload(json!({ "conditions": [reserved], "admissionChecks": checks })),
                request_with("w-a-1", holds("Accepted", "")),
                request_with("w-b-1", holds("Provisioned", "")),
            ],
            Code::InProgress,
            Readiness::Waiting,
        ),
        (
            vec![
                workload(json!({ "conditions": [reserved, holds("Admitted", "")] })),
                pod(
                    "p0",
                    json!({ "phase": "Running", "conditions": [holds("Ready", "")] }),
                ),
                pod("p1", json!({ "phase": "Pending" })),
            ],
            Code::PodsNotReady,
            Readiness::Provisioned,
        ),
    ] {
        let report = Dump::new(objects)
            .explain(
                &"workload/w".parse().unwrap(),
                "2026-01-01T00:01:00Z".parse().unwrap(),
            )
            .remove(0);
        assert_eq!(
            (report.findings[0].code, internal::readiness(&report)),
            (cause, readiness),
            "{report}"
        );
    }
}

#[tokio::test]
async fn the_flow_refuses_a_queued_workload_unless_told_and_still_releases() {
    let cluster = Cluster::fake();
    let job: Job = serde_json::from_value(set_up(&[]).remove(JOB)).unwrap();
    let job = cluster
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    assert!(
        job.metadata
            .labels
            .as_ref()
            .unwrap()
            .contains_key(QUEUE_LABEL)
    );
    let bare = || {
        cluster
            .clients
            .provision("ml", "fit")
            .class(classes::CHECK_CAPACITY)
    };
    let template = job.spec.clone().unwrap().template;
    let templates = async || {
        cluster
            .templates()
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .len()
    };
    for provision in [
        bare().workload(&job),
        bare().pod_set("main", 2, template).owner(&job),
    ] {
        let by_search = provision.clone().advance().await;
        for error in [
            provision.submit().await.unwrap_err(),
            by_search.unwrap_err(),
        ] {
            assert!(matches!(error, ProvisionError::Queued { queue, .. } if queue == "q"));
        }
        assert_eq!(templates().await, 0);
        provision.clone().even_if_queued().submit().await.unwrap();
        assert_eq!(templates().await, 1);
        provision.release().await.unwrap();
    }
}
