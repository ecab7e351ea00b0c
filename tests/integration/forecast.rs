//! Asking for the pods that will exist, from the flow and from `plan --class`.

use std::{fs, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::PostParams};
use provreq_api::{
    annotations::CONSUME_REQUEST,
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, GKE_QUEUED_PROVISIONING},
    kueue::v1beta2::ProvisioningRequestConfig,
    manifest,
    v1::ProvisioningRequest,
};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Provision, ProvisionError, Until},
};
use provreq_workload::{
    self as workload, Kind, TemplateAt,
    explain::Code,
    lint::review::{self, PlanOptions, Review},
};
use serde_json::{Value, json};

use crate::support::{Cluster, PATIENCE, case, shared};

on_both!(
    progress_while_waiting_replaces_nothing_and_growth_does,
    a_kind_of_ones_own_and_a_train_job_are_attached
);

const ZONES: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/0/values";
const MOUNTS: &str = "/spec/containers/0/volumeMounts/0";

/// Each file of `tests/cases/forecast`, with its warnings, its counts, and one place in its last template.
fn cases() -> [(&'static str, &'static str, Value, &'static str, Value); 11] {
    [
        (
            "deployment",
            "outlives-booking",
            json!([2]),
            "/metadata/labels",
            json!({ "app": "web" }),
        ),
        (
            "job-anti-affinity",
            "",
            json!([3]),
            "/metadata/labels/batch.kubernetes.io~1job-name",
            json!("spread"),
        ),
        (
            "job-ephemeral-volume",
            "volumes-left-out",
            json!([3]),
            "/spec/volumes",
            Value::Null,
        ),
        (
            "job-nearly-done",
            "",
            json!([1]),
            "/metadata/labels/job-name",
            json!("tail"),
        ),
        (
            "job-pod-level-limit",
            "",
            json!([3]),
            "/spec/resources/requests/cpu",
            json!("1"),
        ),
        (
            "job-zone-spread",
            "several-node-groups",
            json!([4]),
            "/metadata/labels/app",
            json!("zones"),
        ),
        (
            "jobset-anti-affinity",
            "",
            json!([3]),
            "/metadata/labels/jobset.sigs.k8s.io~1jobset-name",
            json!("ring"),
        ),
        (
            "jobset-claims",
            "volumes-left-out",
            json!([2]),
            MOUNTS,
            Value::Null,
        ),
        (
            "ray-autoscaling",
            "outlives-booking",
            json!([1, 1]),
            "/metadata/labels/ray.io~1group",
            json!("gpu"),
        ),
        (
            "ray-min-replicas",
            "",
            json!([1, 4]),
            "/metadata/labels/ray.io~1cluster",
            json!("floor"),
        ),
        (
            "statefulset-zonal-claims",
            "outlives-booking",
            json!([2]),
            ZONES,
            json!(["b"]),
        ),
    ]
}

/// A file's objects, in no namespace. The workload is the last.
fn objects(file: &str) -> Vec<Value> {
    let text = fs::read_to_string(case(&format!("{file}.yaml"))).unwrap();
    let text = text
        .replace(", namespace: ml", "")
        .replace("  namespace: ml\n", "");
    manifest::read(file, text.as_bytes())
        .unwrap()
        .into_iter()
        .map(manifest::Document::into_value)
        .collect()
}

fn workload_of(name: &str) -> Value {
    objects(&format!("forecast/{name}")).pop().unwrap()
}

fn plan(class: &str, objects: &[Value]) -> Review {
    let input: String = objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect();
    let mut options = PlanOptions::default();
    options.class = Some(class.into());
    review::plan(
        &manifest::read("input", input.as_bytes()).unwrap(),
        &options,
    )
}

fn codes(review: &Review) -> String {
    review
        .findings
        .iter()
        .map(|found| found.code.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

fn counts(request: &Value) -> Value {
    request["spec"]["podSets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|set| set["count"].clone())
        .collect()
}

fn provision(cluster: &Cluster) -> Provision {
    cluster
        .clients
        .provision(&cluster.namespace, "p")
        .class(ATOMIC)
}

#[test]
fn plan_gives_each_case_its_stated_result() {
    assert_eq!(
        fs::read_dir(case("forecast")).unwrap().count(),
        cases().len()
    );
    for (name, warnings, expected, pointer, value) in cases() {
        let review = plan(ATOMIC, &objects(&format!("forecast/{name}")));
        let [.., template, request] = &review.objects[..] else {
            panic!("{name}: {}", codes(&review))
        };
        let warnings = warnings.trim_end_matches("outlives-booking");
        assert_eq!(
            (&*codes(&review), counts(request)),
            (warnings, expected),
            "{name}"
        );
        assert_eq!(
            json!(template["template"].pointer(pointer)),
            value,
            "{name}"
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_flow_gives_each_case_its_stated_result() {
    for (name, warnings, expected, pointer, value) in cases() {
        let cluster = shared().cluster().await;
        let mut objects = objects(&format!("forecast/{name}"));
        let provision = provision(&cluster).workload(&objects.pop().unwrap());
        for class in objects {
            shared()
                .kubectl(&["create", "-f", "-"], class.to_string())
                .unwrap();
        }
        let status = crate::provision::first_status(&provision).await;
        // The flow hands a workload over, so its later pods need no booking.
        let warnings = warnings.trim_end_matches("outlives-booking");
        let found: Vec<_> = status
            .warnings
            .iter()
            .map(|warning| warning.code.as_str())
            .collect();
        let request = provision.submit().await.unwrap().unwrap();
        assert_eq!(
            (&*found.join(" "), counts(&json!(request))),
            (warnings, expected),
            "{name}"
        );
        let template = cluster
            .templates()
            .get(request.template_names().last().unwrap())
            .await
            .unwrap();
        assert_eq!(
            json!(json!(template.template).pointer(pointer)),
            value,
            "{name}"
        );
    }
}

/// A release asked for the pod sets of Kueue's plan, and did not mark the request's format.
#[tokio::test]
async fn no_correction_outdates_what_a_release_asked_for() {
    for (name, ..) in cases() {
        let cluster = Cluster::fake();
        let object = workload_of(name);
        let config = ProvisioningRequestConfig::builder("c")
            .provisioning_class(ATOMIC)
            .build();
        let plan = provreq_workload::plan(&config, &workload::read(&object).unwrap(), "", 1)
            .unwrap()
            .unwrap();
        let mut as_released = provision(&cluster);
        for (set, asked) in plan.pod_sets.into_iter().zip(plan.request.spec.pod_sets) {
            as_released =
                as_released.pod_set(&set.sources[0], asked.count, set.template.template.unwrap());
        }
        as_released.submit().await.unwrap();
        let unmark =
            |live: &mut ProvisioningRequest| drop(live.annotations_mut().remove("provreq/format"));
        let request = cluster.requests().modify("p-1", unmark).await.unwrap();
        assert_eq!(
            provision(&cluster)
                .workload(&object)
                .submit()
                .await
                .unwrap(),
            Some(request),
            "{name}"
        );
    }
}

#[test]
fn plan_warns_of_what_it_cannot_foresee() {
    const RULE: &str = "/spec/template/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/labelSelector";
    let by = |key| json!({ "matchExpressions": [{ "key": key, "operator": "Exists" }] });
    for (name, pointer, value, expected) in [
        (
            "job-anti-affinity",
            RULE,
            by("batch.kubernetes.io/controller-uid"),
            "unpredictable-label",
        ),
        (
            "job-anti-affinity",
            RULE,
            by("example.com/of-other-pods"),
            "",
        ),
        (
            "job-anti-affinity",
            "/metadata",
            json!({ "generateName": "spread-" }),
            "unpredictable-label",
        ),
        ("job-zone-spread", "/spec/parallelism", json!(1), ""),
        (
            "ray-autoscaling",
            "/spec/enableInTreeAutoscaling",
            json!(false),
            "unsupported-on-gke",
        ),
        (
            "statefulset-zonal-claims",
            "/spec/replicas",
            json!(2),
            "volumes-left-out outlives-booking",
        ),
    ] {
        let mut object = workload_of(name);
        *object.pointer_mut(pointer).unwrap() = value;
        // Only there do the pods name the request.
        let class = if name.starts_with("job-") {
            ATOMIC
        } else {
            GKE_QUEUED_PROVISIONING
        };
        assert_eq!(codes(&plan(class, &[object])), expected, "{name} {pointer}");
    }
}

#[test]
fn plan_warns_of_later_stages_refuses_exclusive_zones_and_names_what_it_skips() {
    let mut staged = workload_of("jobset-anti-affinity");
    staged["spec"]["replicatedJobs"][0]["dependsOn"] =
        json!([{ "name": "fetch", "status": "Complete" }]);
    assert_eq!(codes(&plan(ATOMIC, &[staged])), "outlives-booking");

    let mut groups = objects("field/plan-lws").remove(0);
    groups["spec"]["replicas"] = 2.into();
    groups["metadata"]["annotations"] =
        json!({ "leaderworkerset.sigs.k8s.io/exclusive-topology": "zone" });
    assert_eq!(codes(&plan(ATOMIC, &[groups])), "unplannable");

    let mut idle = workload_of("deployment");
    idle["spec"]["replicas"] = 0.into();
    let train_job = objects("field/plan-trainjob").pop().unwrap();
    let review = plan(ATOMIC, &[idle, train_job.clone()]);
    assert_eq!(
        (&*codes(&review), review.objects),
        ("queued-with-request skipped-workload no-request", vec![])
    );
    assert_eq!(
        codes(&plan(ATOMIC, &[train_job])),
        "queued-with-request unplannable"
    );
}

#[test]
fn only_templates_of_gkes_class_ask_for_its_policies() {
    for (class, expected) in [
        (GKE_QUEUED_PROVISIONING, json!("true")),
        (ATOMIC, Value::Null),
    ] {
        let template = plan(class, &[workload_of("job-anti-affinity")])
            .objects
            .remove(0);
        assert_eq!(
            template["metadata"]["labels"]["cloud.google.com/apply-warden-policies"],
            expected
        );
    }
}

#[test]
fn a_live_deployment_asks_only_for_the_pods_that_it_lacks() {
    let mut web = workload_of("deployment");
    web["status"] = json!({ "replicas": 2, "readyReplicas": 2 });
    assert_eq!(codes(&plan(ATOMIC, &[web.clone()])), "no-request");
    web["spec"]["replicas"] = 5.into();
    assert_eq!(counts(&plan(ATOMIC, &[web]).objects[1]), json!([3]));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn plan_fails_on_just_those_quantities_that_the_server_refuses() {
    let cluster = shared().cluster().await;
    let both = |name: &str, request: Value, limit: Value| json!({ "requests": { name: request }, "limits": { name: limit } });
    let amounts = json!([
        "16GB", "16Gi", "1e3", "1K", "1k", "", " 1", "-1", 0.5, "1.", ".5", "+1", "1 Gi", "1mi",
        true
    ]);
    let of_memory = amounts
        .as_array()
        .unwrap()
        .iter()
        .map(|amount| json!({ "requests": { "memory": amount } }));
    for resources in of_memory.chain([
        both("cpu", json!(2), json!(1)),
        both("cpu", json!("500m"), json!(1)),
        both("nvidia.com/gpu", json!(1), json!(2)),
        both("nvidia.com/gpu", json!("1000m"), json!(1)),
        both("nvidia.com/gpu", json!(0.5), json!(0.5)),
    ]) {
        let container = json!({ "name": "c", "image": "i", "resources": resources });
        let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "p" }, "spec": { "containers": [container] } });
        let stored = shared().kubectl(
            &[
                "create",
                "--dry-run=server",
                "-n",
                &cluster.namespace,
                "-f",
                "-",
            ],
            pod.to_string(),
        );
        assert_eq!(
            plan(ATOMIC, &[pod]).objects.is_empty(),
            stored.is_err(),
            "{resources}: {stored:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_pods_own_request_is_filled_in_as_the_server_does_it() {
    let cluster = shared().cluster().await;
    for of_container in [
        json!({ "requests": { "cpu": "1" } }),
        json!({ "limits": { "cpu": "2" } }),
        json!({}),
    ] {
        let mut job = workload_of("job-pod-level-limit");
        let spec = &mut job["spec"]["template"]["spec"];
        spec["containers"][0]["resources"] = of_container;
        let pod: Pod =
            serde_json::from_value(json!({ "metadata": { "name": "p" }, "spec": spec })).unwrap();
        let real = cluster
            .pods()
            .create(
                &PostParams {
                    dry_run: true,
                    ..Default::default()
                },
                &pod,
            )
            .await
            .unwrap();
        assert_eq!(
            plan(ATOMIC, &[job]).objects[0]["template"]["spec"]["resources"],
            json!(real)["spec"]["resources"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_gives_each_warning_once_and_again_at_its_deadline() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let provision = provision(&cluster).workload(&workload_of("job-zone-spread"));
    let mut items: Vec<_> = provision
        .progress(Until::Booked, Duration::from_secs(100))
        .collect()
        .await;

    let Some(Err(ProvisionError::TimedOut {
        explanation: Some(explanation),
        ..
    })) = items.pop()
    else {
        panic!()
    };
    assert_eq!(
        (&*explanation.name, explanation.findings[0].code),
        ("p-1", Code::SeveralNodeGroups)
    );
    let last = items.pop().unwrap().unwrap();
    let codes: Vec<_> = last.warnings.iter().map(|it| it.code.as_str()).collect();
    assert_eq!(codes, ["several-node-groups"]);
}

async fn progress_while_waiting_replaces_nothing_and_growth_does(cluster: Cluster) {
    let with = |succeeded: i32, parallelism: i32| {
        let mut job = workload_of("job-nearly-done");
        job["status"]["succeeded"] = succeeded.into();
        job["spec"]["parallelism"] = parallelism.into();
        provision(&cluster).workload(&job)
    };
    let request = with(2, 4).submit().await.unwrap();
    assert_eq!(counts(&json!(request)), json!([3]));
    assert_eq!(with(3, 4).submit().await.unwrap(), request);
    for (succeeded, parallelism, count) in [(0, 4, 4), (2, 2, 2)] {
        let replaced = with(succeeded, parallelism).submit().await.unwrap();
        assert_eq!(counts(&json!(replaced)), json!([count]));
    }
    with(5, 4).release().await.unwrap();
    assert_eq!(with(5, 4).submit().await.unwrap(), None);
}

async fn a_kind_of_ones_own_and_a_train_job_are_attached(cluster: Cluster) {
    static RENDER: Kind = Kind::new("example.com", "Render")
        .templates(&[TemplateAt::new("workers", "spec.pods").replicas("spec.count")])
        .name_label("example.com/render");
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));

    let on_gke = provision(&cluster).class(provreq_api::classes::GKE_QUEUED_PROVISIONING);
    let spec = json!({ "count": 6, "pods": workload_of("deployment")["spec"]["template"] });
    let written = json!({ "apiVersion": "example.com/v1", "kind": "Render", "metadata": { "name": "r" }, "spec": spec });
    let capacity = on_gke
        .clone()
        .workload_of_kind(&RENDER, &written)
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!(counts(&json!(capacity.request())), json!([6]));
    let template = json!(
        cluster
            .templates()
            .get("ppt-p-1-workers")
            .await
            .unwrap()
            .template
    );
    assert_eq!(template["metadata"]["labels"]["example.com/render"], "r");
    let mut render = written.clone();
    capacity.attach_workload(&mut render).unwrap();
    assert_eq!(
        render["spec"]["pods"]["metadata"]["annotations"][CONSUME_REQUEST],
        "p-1"
    );
    workload::detach(&mut render).unwrap();
    assert_eq!(render, written);
    capacity.release().await.unwrap();

    let [_, runtime, written] = &objects("field/plan-trainjob")[..] else {
        panic!()
    };
    let mut train_job = written.clone();
    train_job["metadata"]["labels"].take();
    let written = train_job.clone();
    let alone = on_gke
        .clone()
        .workload(&written)
        .submit()
        .await
        .unwrap_err();
    assert!(alone.to_string().contains("tune-rt"), "{alone}");
    let capacity = on_gke
        .clone()
        .train_job(&train_job, runtime)
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!(counts(&json!(capacity.request())), json!([4]));
    capacity.attach_workload(&mut train_job).unwrap();
    let job = &train_job["spec"]["runtimePatches"][0]["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
        [0];
    assert_eq!(
        job["template"]["spec"]["template"]["metadata"]["annotations"][CONSUME_REQUEST],
        "p-1"
    );
    let again = on_gke
        .clone()
        .train_job(&train_job, runtime)
        .submit()
        .await
        .unwrap();
    assert_eq!(again.as_ref(), capacity.request());
    workload::detach(&mut train_job).unwrap();
    assert_eq!(train_job, written);
}
