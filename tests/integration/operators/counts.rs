//! Which pods are asked for.

use std::fs;

use k8s_openapi::api::core::v1::Pod;
use provreq_api::{annotations::CONSUME_REQUEST, classes, manifest};
use provreq_client::fake::{Script, ScriptedAutoscaler};
use provreq_workload::lint::{self, review};
use serde_json::{Value, json};

use super::{cluster, counts, provision, stored, templates, workload};
use crate::support::{Cluster, PATIENCE, case};

const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
const APART: &str =
    "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0";
const NEAR: &str = "/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/0";

/// The counts of each request that the flow makes, or its error.
async fn asked_for(object: &Value) -> Result<Value, String> {
    let cluster = cluster();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let mut object = object.clone();
    if object["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("uid")
        .is_some()
    {
        object = cluster.create_any(&object).await;
    }
    let result = provision(&cluster).workload(&object).wait(PATIENCE).await;
    let counts = counts(&cluster).await;
    match result {
        Ok(_) => Ok(counts),
        Err(error) => {
            assert_eq!(counts, json!([]), "{error}");
            Err(error.to_string())
        }
    }
}

fn planned(object: &Value) -> review::Review {
    let mut options = review::PlanOptions::default();
    options.class = Some(classes::BEST_EFFORT_ATOMIC_SCALE_UP.into());
    let documents = manifest::read("input", object.to_string().as_bytes()).unwrap();
    review::plan(&documents, &options)
}

#[tokio::test]
async fn each_case_gives_its_stated_result() {
    let cases = [
        ("app-wrapper", Ok(json!([[2, 1, 4]]))),
        ("cron-job", Ok(json!([[3]]))),
        (
            "job-managed-by",
            Err("managed by \"kueue.x-k8s.io/multikueue\""),
        ),
        ("jobset-exclusive-one", Ok(json!([[1, 1]]))),
        ("lws-subgroup", Ok(json!([[2, 2]]))),
        ("mpi-two-keys", Ok(json!([[4]]))),
        ("pytorch-lower", Ok(json!([[1, 2]]))),
        ("ray-fixed-scale-up", Ok(json!([[2]]))),
        ("ray-scale-up", Ok(json!([[8]]))),
        ("rayjob-suspended", Err("without shutdownAfterJobFinishes")),
        ("volcano", Ok(json!([[1, 3]]))),
    ];
    assert_eq!(
        fs::read_dir(case("workloads")).unwrap().count(),
        cases.len()
    );
    for (name, expected) in cases {
        let object = workload(name);
        let plan = planned(&object);
        match (asked_for(&object).await, expected) {
            (Err(error), Err(words)) => {
                assert!(error.contains(words), "{name}: {error}");
                assert_eq!(plan.objects, [Value::Null; 0], "{name}");
            }
            (found, expected) => {
                assert_eq!(found.unwrap(), expected.unwrap(), "{name}");
                assert!(!plan.objects.is_empty(), "{name}: {:?}", plan.findings);
            }
        }
    }
}

#[tokio::test]
async fn an_exclusive_job_is_kept_together_and_from_all_others() {
    let mut job_set = workload("jobset-exclusive-one");
    job_set["metadata"]["annotations"].take();
    let job = &mut job_set["spec"]["replicatedJobs"][0];
    job["replicas"] = json!(2);
    job["template"]["metadata"]["annotations"][EXCLUSIVE] = json!("kubernetes.io/hostname");
    job["template"]["spec"]["parallelism"] = json!(3);
    job["template"]["spec"]["completions"] = json!(3);
    let cluster = cluster();
    provision(&cluster)
        .workload(&job_set)
        .submit()
        .await
        .unwrap();
    assert_eq!(counts(&cluster).await, json!([[3, 3, 1]]));

    let templates = templates(&cluster).await;
    let keys: Vec<_> = templates
        .iter()
        .map(|pods| &pods["metadata"]["labels"][JOB_KEY])
        .collect();
    assert!(keys[0] != keys[1] && keys[1] != keys[2] && keys[2].is_string());
    for (pods, key) in templates.iter().zip(&keys).take(2) {
        let expressions = |rule| &pods.pointer(rule).unwrap()["labelSelector"]["matchExpressions"];
        let is = |operator| json!({ "key": JOB_KEY, "operator": operator, "values": [key] });
        assert_eq!(*expressions(NEAR), json!([is("In")]));
        assert_eq!(expressions(APART)[1], is("NotIn"));
    }
    assert_eq!(templates[2]["spec"]["affinity"], Value::Null);
}

#[tokio::test]
async fn exclusive_placement_that_no_request_can_express_is_refused() {
    let with = |topology: &str, jobs: i32, pods: i32| {
        let mut job_set = workload("jobset-exclusive-one");
        job_set["metadata"]["annotations"][EXCLUSIVE] = json!(topology);
        let all = job_set["spec"]["replicatedJobs"].as_array_mut().unwrap();
        all.pop();
        all[0]["replicas"] = json!(jobs);
        all[0]["template"]["spec"]["parallelism"] = json!(pods);
        all[0]["template"]["spec"]["completions"] = json!(pods);
        job_set
    };
    let host = "kubernetes.io/hostname";
    assert_eq!(asked_for(&with("pool", 1, 4)).await.unwrap(), json!([[4]]));
    assert_eq!(
        asked_for(&with(host, 500, 1)).await.unwrap(),
        json!([[500]])
    );
    for (job_set, words) in [
        (
            with("pool", 2, 4),
            "several values of the node label \"pool\"",
        ),
        (
            with("pool", 2, 1),
            "several values of the node label \"pool\"",
        ),
        (with(host, 33, 2), "at most 32"),
        (with(host, 1_000_000_000, 2), "at most 32"),
    ] {
        let error = asked_for(&job_set).await.unwrap_err();
        assert!(error.contains(words), "{error}");
        assert!(
            planned(&job_set)
                .findings
                .iter()
                .any(|found| found.to_string().contains(words))
        );
    }
}

#[tokio::test]
async fn a_leader_is_in_the_subgroup_that_its_operator_gives_it() {
    let subgroup = |pods: &Value| {
        pods["metadata"]["labels"]["leaderworkerset.sigs.k8s.io/subgroup-key"].clone()
    };
    for (size, policy, expected, is_with_workers) in [
        (4, "LeaderWorker", json!([[1, 1, 2]]), true),
        (5, "LeaderWorker", json!([[1, 2, 2]]), true),
        (5, "LeaderExcluded", json!([[1, 2, 2]]), false),
    ] {
        let mut set = workload("lws-subgroup");
        let group = &mut set["spec"]["leaderWorkerTemplate"];
        group["size"] = json!(size);
        group["subGroupPolicy"]["subGroupPolicyType"] = json!(policy);
        group["leaderTemplate"] = group["workerTemplate"].clone();
        let cluster = cluster();
        provision(&cluster).workload(&set).submit().await.unwrap();
        assert_eq!(counts(&cluster).await, expected);
        let templates = templates(&cluster).await;
        assert_eq!(
            subgroup(&templates[0]) == subgroup(&templates[1]),
            is_with_workers
        );
        assert_eq!(subgroup(&templates[0]).is_string(), is_with_workers);
        assert_ne!(subgroup(&templates[1]), subgroup(&templates[2]));
    }
}

#[tokio::test]
async fn the_dry_run_of_a_leader_worker_sets_pod_is_not_its_webhooks_business() {
    const LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
    let fake = super::fake();
    let cluster = Cluster::new(fake.client(), "default");
    let provision = provision(&cluster).workload(&workload("lws-subgroup"));
    provision.submit().await.unwrap();
    let calls = fake.calls();
    let dry_runs = calls.iter().filter(|call| call.is::<Pod>());
    let pods: Vec<_> = dry_runs.filter_map(|call| call.body.as_ref()).collect();
    assert_eq!(pods.len(), 2);
    assert!(
        pods.iter()
            .all(|pod| pod["metadata"]["labels"][LABEL].is_null())
    );
    assert_eq!(
        templates(&cluster).await[0]["metadata"]["labels"][LABEL],
        "l"
    );
}

#[tokio::test]
async fn a_ray_cluster_that_has_all_its_workers_or_is_suspended_is_counted_as_such() {
    let mut ray = workload("ray-fixed-scale-up");
    ray["spec"]["workerGroupSpecs"][0]["replicas"] = json!(8);
    assert_eq!(asked_for(&ray).await.unwrap(), json!([]));
    ray["spec"]["suspend"] = json!(true);
    assert_eq!(asked_for(&ray).await.unwrap(), json!([[1, 8]]));
}

#[tokio::test]
async fn a_larger_manifest_of_a_ray_cluster_that_runs_is_asked_for_its_new_workers() {
    let cluster = cluster();
    let mut larger = workload("ray-fixed-scale-up");
    larger["metadata"] = json!({ "name": "r" });
    let mut running = larger.clone();
    running["spec"]["workerGroupSpecs"][0]["replicas"] = json!(8);
    cluster.create_any(&running).await;
    larger["status"].take();
    provision(&cluster)
        .workload(&larger)
        .submit()
        .await
        .unwrap();
    assert_eq!(counts(&cluster).await, json!([[2]]));
}

#[tokio::test]
async fn growth_is_refused_where_the_status_does_not_say_of_which_group() {
    let mut ray = workload("ray-scale-up");
    let mut second = ray["spec"]["workerGroupSpecs"][0].clone();
    second["groupName"] = json!("other");
    ray["spec"]["workerGroupSpecs"]
        .as_array_mut()
        .unwrap()
        .push(second);
    assert!(
        asked_for(&ray)
            .await
            .unwrap_err()
            .contains("which of its groups")
    );
    ray["status"] = json!({ "state": "ready" });
    assert_eq!(asked_for(&ray).await.unwrap(), json!([[10, 10]]));
}

#[tokio::test]
async fn a_role_is_taken_once_and_only_an_mpi_job_has_one_spelling() {
    let mut twice = workload("pytorch-lower");
    let roles = &mut twice["spec"]["pytorchReplicaSpecs"];
    roles["Worker"] = roles["worker"].clone();
    assert!(
        asked_for(&twice)
            .await
            .unwrap_err()
            .contains("the role Worker twice")
    );

    let lower = workload("mpi-two-keys")
        .to_string()
        .replace("Worker", "worker");
    let error = asked_for(&serde_json::from_str(&lower).unwrap())
        .await
        .unwrap_err();
    assert!(error.contains("has the role \"worker\""), "{error}");
}

#[tokio::test]
async fn an_empty_consume_annotation_is_named_and_taken_off() {
    let mut job = workload("job-managed-by");
    job["spec"].as_object_mut().unwrap().remove("managedBy");
    job["spec"]["template"]["metadata"]["annotations"][CONSUME_REQUEST] = json!("");
    let warnings = lint::objects([&job]).concat();
    assert!(
        warnings.iter().any(|it| it.message.contains("is empty")),
        "{warnings:?}"
    );

    let cluster = cluster();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    super::until_started(&provision(&cluster).workload(&job)).await;
    let started = stored(&cluster, &job).await;
    assert_eq!(
        started["spec"]["template"]["metadata"]["annotations"][CONSUME_REQUEST],
        Value::Null
    );
}

#[tokio::test]
async fn the_pods_of_new_kinds_are_as_their_operators_make_them() {
    let of = async |name| {
        let cluster = cluster();
        provision(&cluster)
            .workload(&workload(name))
            .submit()
            .await
            .unwrap();
        templates(&cluster).await
    };
    let volcano = of("volcano").await;
    assert_eq!(
        volcano[1]["metadata"]["labels"]["volcano.sh/task-spec"],
        "default1"
    );
    assert_eq!(
        volcano[1]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"],
        "data"
    );

    assert_eq!(volcano[1]["spec"]["priorityClassName"], "nightly");
    let left_out = &planned(&workload("volcano")).objects[0]["metadata"]["annotations"];
    assert_eq!(
        left_out["provreq/left-out-volumes"],
        r#"{"volcano-claim-1":"fast"}"#
    );

    let wrapped = of("app-wrapper").await;
    let labels = &wrapped[0]["metadata"]["labels"];
    assert_eq!(
        [
            &labels["workload.codeflare.dev/appwrapper"],
            &labels["job-name"]
        ],
        ["w", "train"]
    );
    assert_eq!(wrapped[1]["metadata"]["name"], Value::Null);

    let mut astray = workload("app-wrapper");
    astray["spec"]["components"][3]["podSets"][0]["path"] = json!("template.spec.stages[1].pods");
    let error = asked_for(&astray).await.unwrap_err();
    assert!(
        error.contains("spec.components[3].podSets[0].path leads to no field"),
        "{error}"
    );
}
