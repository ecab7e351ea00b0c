//! How each kind is held and started, and when it has stopped or ended.

use k8s_openapi::api::batch::v1::Job;
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Alternative, ProvisionError, Stage},
};
use provreq_workload::{
    Kind, WorkloadError,
    explain::inspect::{Dump, Query},
    internal::{Life, RunState},
};
use serde_json::{Value, json};

use super::{cluster, counts, provision, stored, templates, train_job, until_started, workload};
use crate::support::{PATIENCE, pods::Is};

fn control(name: &str, status: &Value) -> RunState {
    let mut object = workload(name);
    object["status"] = status.clone();
    RunState::of(Kind::of(&object).unwrap(), &object)
}

#[test]
fn each_kind_says_in_its_own_way_that_it_has_stopped() {
    let running = |status| json!({ "conditions": [{ "type": "Running", "status": status }] });
    let jobs = |active| json!({ "replicatedJobsStatus": [{ "active": active }] });
    let deployed = |stage| json!({ "jobDeploymentStatus": stage });
    for (name, with_pods, without) in [
        (
            "app-wrapper",
            json!({ "phase": "Suspending" }),
            json!({ "phase": "Suspended" }),
        ),
        ("jobset-exclusive-one", jobs(1), jobs(0)),
        ("mpi-two-keys", running("True"), running("False")),
        (
            "ray-scale-up",
            json!({ "state": "ready" }),
            json!({ "state": "suspended" }),
        ),
        (
            "rayjob-suspended",
            deployed("Suspending"),
            deployed("Suspended"),
        ),
        (
            "volcano",
            json!({ "pending": 1 }),
            json!({ "succeeded": 4 }),
        ),
    ] {
        assert!(!control(name, &with_pods).has_stopped, "{name}");
        assert!(control(name, &without).has_stopped, "{name}");
    }
}

#[test]
fn the_new_kinds_end_by_their_phases() {
    let state = |phase| json!({ "state": { "phase": phase, "reason": "Why" } });
    let unhealthy = json!([{ "type": "Unhealthy", "status": "True", "reason": "Why" }]);
    for (name, status, life) in [
        ("volcano", state("Restarting"), Life::Active),
        ("volcano", state("Completed"), Life::Finished),
        ("volcano", state("Terminated"), Life::Failed("Why".into())),
        ("app-wrapper", json!({ "phase": "Resetting" }), Life::Active),
        (
            "app-wrapper",
            json!({ "phase": "Succeeded" }),
            Life::Finished,
        ),
        (
            "app-wrapper",
            json!({ "phase": "Failed", "conditions": unhealthy }),
            Life::Failed("Why".into()),
        ),
    ] {
        assert_eq!(control(name, &status).life, life, "{name}: {status}");
    }
}

#[tokio::test]
async fn a_kind_that_cannot_be_held_is_created_once_it_is_booked_and_never_suspended() {
    let mut ray_job = workload("rayjob-suspended");
    ray_job["spec"].as_object_mut().unwrap().remove("suspend");
    for manifest in [ray_job, workload("volcano")] {
        let cluster = cluster();
        let provision = provision(&cluster).workload(&manifest);
        assert!(matches!(
            provision.advance().await.unwrap().stage,
            Stage::Waiting
        ));
        let all = cluster
            .api_of(&manifest)
            .list(&Default::default())
            .await
            .unwrap();
        assert_eq!(all.items.len(), 0);

        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
        until_started(&provision).await;
        assert_eq!(stored(&cluster, &manifest).await["spec"], manifest["spec"]);
    }
}

#[tokio::test]
async fn a_manifest_for_another_controller_and_a_cron_job_are_not_started() {
    let cluster = cluster();
    let start = async |name| {
        provision(&cluster)
            .workload(&workload(name))
            .start(PATIENCE)
            .await
    };
    assert!(matches!(
        start("job-managed-by").await,
        Err(ProvisionError::Workload(WorkloadError::ManagedBy { .. }))
    ));
    assert!(matches!(
        start("cron-job").await,
        Err(ProvisionError::Workload(WorkloadError::OnlyForPlanning))
    ));
    assert_eq!(counts(&cluster).await, json!([]));
}

#[tokio::test]
async fn the_suspended_job_of_a_cron_job_is_started() {
    let cluster = cluster();
    let cron_job = cluster.create_any(&workload("cron-job")).await;
    let mut spec = cron_job["spec"]["jobTemplate"]["spec"].clone();
    spec["suspend"] = json!(true);
    let owner = super::owner(&cron_job);
    let job =
        json!({ "metadata": { "name": "nightly-1", "ownerReferences": [owner] }, "spec": spec });
    let job: Job = serde_json::from_value(job).unwrap();
    let job = cluster
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    provision(&cluster).workload(&job).advance().await.unwrap();
    assert_eq!(counts(&cluster).await, json!([[3]]));
}

#[tokio::test]
async fn an_app_wrapper_runs_once_the_pods_of_all_its_components_do() {
    let cluster = cluster();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let mut wrapper = workload("app-wrapper");
    wrapper["spec"]["suspend"] = json!(true);
    let wrapper = cluster.create_any(&wrapper).await;
    let provision = provision(&cluster).workload(&wrapper);
    until_started(&provision).await;

    let makers = ["Job", "Job", "Render", "Render", "Render", "Render"];
    let makers = makers.map(
        |kind| json!({ "apiVersion": "example.com/v1", "kind": kind, "name": "m", "uid": kind }),
    );
    for (index, owner) in makers
        .into_iter()
        .chain([super::owner(&wrapper)])
        .enumerate()
    {
        assert!(matches!(
            provision.advance().await.unwrap().stage,
            Stage::Starting
        ));
        let labels = json!({ "workload.codeflare.dev/appwrapper": "w" });
        let pod = json!({
            "metadata": { "name": format!("pod-{index}"), "labels": labels, "ownerReferences": [owner] },
            "spec": wrapper["spec"]["components"][2]["template"]["spec"],
        });
        cluster.add_pod(pod, Is::Ready).await;
    }
    provision.wait_until_running(PATIENCE).await.unwrap();
    assert_eq!(counts(&cluster).await, json!([]));
}

#[tokio::test]
async fn a_workload_that_could_not_take_the_change_buys_nothing() {
    let mut wrapper = workload("app-wrapper");
    wrapper["spec"]["suspend"] = json!(true);
    let mut pod = wrapper["spec"]["components"][2]["template"].clone();
    pod["spec"]["schedulingGates"] = json!([{ "name": "example.com/room" }]);
    for (manifest, expected) in [(wrapper, json!([[2, 1, 4]])), (pod, json!([[1]]))] {
        let cluster = cluster();
        let held = provision(&cluster).workload(&cluster.create_any(&manifest).await);
        let on_b = held
            .clone()
            .alternative(Alternative::new("b").node_selector("pool", "b"));
        let error = on_b.submit().await.unwrap_err();
        assert!(
            matches!(
                error,
                ProvisionError::Workload(WorkloadError::Immutable { .. })
            ),
            "{error}"
        );
        if manifest["kind"] == "AppWrapper" {
            assert_eq!(
                on_b.advance().await.unwrap_err().to_string(),
                error.to_string()
            );
        }
        assert_eq!(counts(&cluster).await, json!([]));
        held.submit().await.unwrap();
        assert_eq!(counts(&cluster).await, expected);
    }
}

#[tokio::test]
async fn a_train_job_is_asked_for_by_the_runtime_that_it_was_made_with() {
    const POOL: &str = "/spec/template/spec/replicatedJobs/0/template/spec/template/spec";
    let cluster = cluster();
    let [mut train_job, mut runtime] = train_job();
    train_job["spec"]["suspend"] = json!(true);
    let train_job = cluster.create_any(&train_job).await;
    runtime.pointer_mut(POOL).unwrap()["nodeSelector"] = json!({ "pool": "old" });
    let snapshot = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "name": "tune-runtime-snapshot", "ownerReferences": [super::owner(&train_job)] },
        "data": { "runtime": provreq_api::manifest::to_yaml([&runtime]).unwrap() },
    });
    cluster.create_any(&snapshot).await;
    runtime.pointer_mut(POOL).unwrap()["nodeSelector"] = json!({ "pool": "new" });

    let provision = provision(&cluster).train_job(&train_job, &runtime);
    provision.advance().await.unwrap();
    assert_eq!(
        templates(&cluster).await[0]["spec"]["nodeSelector"]["pool"],
        "old"
    );
    provision.release().await.unwrap();
    provision.submit().await.unwrap();
    assert_eq!(
        templates(&cluster).await[0]["spec"]["nodeSelector"]["pool"],
        "old"
    );
}

#[tokio::test]
async fn a_train_job_has_failed_when_it_says_so_although_its_job_set_is_gone() {
    let cluster = cluster();
    let [mut train_job, runtime] = train_job();
    let failed = json!({ "type": "Failed", "status": "True", "reason": "DeadlineExceeded" });
    train_job["status"]["conditions"] = json!([failed]);
    let train_job = cluster.create_any(&train_job).await;
    let provision = provision(&cluster).train_job(&train_job, &runtime);
    let error = provision.wait_until_running(PATIENCE).await.unwrap_err();
    assert!(error.to_string().contains("DeadlineExceeded"), "{error}");

    let dump = Dump::new([train_job]);
    let query: Query = "trainjob/tune".parse().unwrap();
    let reports = dump.explain(&query, provreq_client::fake::now().0);
    assert!(
        format!("{reports:?}").contains("DeadlineExceeded"),
        "{reports:?}"
    );
}
